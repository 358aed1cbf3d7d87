//! The names of the checks that tell two histories apart.

use std::fmt;

/// The check that found two archives, or an archive and a store, to have different histories.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// L1: the first 64 KiB of the packs differ.
    Fingerprint,
    /// L2: the earlier journal is not the start of the later one.
    Journal,
    /// L3: the earlier ref updates are not the start of the later ones.
    Refs,
    /// L4: a push that was archived in part, or before it was journalled, is not a valid git pack.
    PackChecksum,
    /// A range of the pack that both hold has different bytes.
    Overlap,
    /// The store directories or the object formats differ.
    Layout,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fingerprint => "L1",
            Self::Journal => "L2",
            Self::Refs => "L3",
            Self::PackChecksum => "L4",
            Self::Overlap => "overlap",
            Self::Layout => "layout",
        })
    }
}
