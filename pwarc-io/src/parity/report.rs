//! What a comparison of a file with its parity is told, and what it finds.

use std::fmt;

/// What a file's own format says about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Soundness {
    /// It passes its own checks. They need not cover every byte: a few changed bytes are still found to be damage.
    Sound,
    /// It fails its own checks.
    Damaged,
    /// It has no checks of its own, or they cannot be run.
    Unknown,
    /// The user has decided that the parity is right, so that every difference is damage.
    Overruled,
}

/// How a file stands to its parity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The file is byte for byte the one that was protected.
    Intact,
    /// The file is damaged, and the parity can repair it.
    Repairable,
    /// The file is damaged beyond what the parity can repair.
    Unrepairable,
    /// The file was rewritten after it was protected. The parity says nothing about its present state.
    Stale,
    /// The file passes its own checks and has its old length, but differs in more than a few bytes. It may have been
    /// rewritten, or be damaged where its own checks do not look. Only the user can tell.
    Doubtful,
}

/// The result of comparing a file with its parity. It prints as a sentence for users.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How the file stands to its parity.
    pub verdict: Verdict,
    /// The size in bytes of the pieces that are checked and repaired as one.
    pub shard_size: u64,
    /// How many pieces of the file are wrong, unreadable or cut off.
    pub damaged_shards: u64,
    /// How many sound pieces the parity holds. Each can replace one damaged piece.
    pub spare_shards: u64,
    /// How many more pieces a repair would need.
    pub missing_shards: u64,
    /// Whether the parity is itself damaged, and should be written anew once the file is intact.
    pub parity_damaged: bool,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pieces = |count: u64| {
            let noun = if count == 1 { "piece" } else { "pieces" };
            format!("{count} {noun} of {} bytes", self.shard_size)
        };
        match self.verdict {
            Verdict::Intact if self.parity_damaged => f.write_str("it is intact, but its parity file is damaged"),
            Verdict::Intact => f.write_str("it matches its parity"),
            Verdict::Repairable if self.damaged_shards == 0 => {
                f.write_str("it has stray bytes after its end, which its parity can repair")
            }
            Verdict::Repairable => {
                write!(f, "it is damaged in {}, which its parity can repair", pieces(self.damaged_shards))
            }
            Verdict::Unrepairable if self.missing_shards == 0 => {
                f.write_str("it is damaged, but its parity cannot tell where")
            }
            Verdict::Unrepairable => write!(
                f,
                "it is damaged in {}, and its parity is {} ({} bytes) short of repairing that",
                pieces(self.damaged_shards),
                self.missing_shards,
                self.missing_shards * self.shard_size,
            ),
            Verdict::Stale => f.write_str("it was rewritten after its parity was made, so the parity is out of date"),
            Verdict::Doubtful => f.write_str(
                "it passes its own checks but differs from its parity: it was either rewritten, or damaged where those \
                 checks do not look",
            ),
        }
    }
}
