//! Oddities that are reported, but do not make a call fail.

use std::fmt;

/// Something odd in a store or an archive that is no reason to refuse it. It prints as a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// A log ends inside a record, as after a crash or during a push. Cuts and restores leave that tail out.
    TornLog {
        /// [`JOURNAL`](crate::JOURNAL) or [`REFS`](crate::REFS).
        log: &'static str,
        /// The length of the tail.
        dropped: u64,
    },
    /// A log in an archive has complete records after an incomplete one. The server cannot reach them, and a restore
    /// leaves them out.
    BrokenLog {
        /// [`JOURNAL`](crate::JOURNAL) or [`REFS`](crate::REFS).
        log: &'static str,
        /// The length from the incomplete record to the end.
        dropped: u64,
    },
    /// A log is not in the store's Arrow format, so it is carried and compared as plain bytes.
    OpaqueLog {
        /// [`JOURNAL`](crate::JOURNAL) or [`REFS`](crate::REFS).
        log: &'static str,
    },
    /// The journal names a push that the archive's pack lacks. The next increment brings it.
    ExtentPastEnd {
        /// Where the last such push ends.
        high_water: u64,
        /// Where the pack ends.
        to_generation: u64,
    },
    /// Pack bytes past the last journalled push were left out of a cut, or dropped from a restore's target.
    UnjournalledTail {
        /// The number of those bytes.
        dropped: u64,
    },
    /// The archive holds pack bytes that belong to no journalled push: one that failed, or one still in flight.
    Gap {
        /// Where the first such range starts.
        offset: u64,
        /// The total length of such ranges.
        len: u64,
    },
}

impl Finding {
    /// Whether a repository restored from the archive would lack pushes that its source had acknowledged.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::BrokenLog { .. } | Self::ExtentPastEnd { .. })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TornLog { log, dropped } => {
                write!(f, "{log} has a torn tail: its last {dropped} bytes are an unfinished record, and are left out")
            }
            Self::BrokenLog { log, dropped } => write!(
                f,
                "{log} is torn before its end; the {dropped} bytes from there on hold records that the server cannot \
                 reach, and are trimmed"
            ),
            Self::OpaqueLog { log } => write!(f, "{log} is not an Arrow log, so it is treated as plain bytes"),
            Self::ExtentPastEnd { high_water, to_generation } => write!(
                f,
                "the archive was made during a push, which ends at {high_water}, past to_generation {to_generation}; \
                 apply the next increment before the server opens this repository"
            ),
            Self::UnjournalledTail { dropped } => {
                write!(f, "the last {dropped} bytes of the pack belong to no finished push, and are left out")
            }
            Self::Gap { offset, len } => write!(
                f,
                "{len} pack bytes, the first at {offset}, belong to no finished push; if one was still running, \
                 the next archive may have to be a full one"
            ),
        }
    }
}
