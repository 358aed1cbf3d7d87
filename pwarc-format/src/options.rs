//! The codecs, limits and control of readers and writers.

use pwarc_codec::Registry;
use pwarc_core::{Control, Limit};

/// The most content that a block of version 2 may hold. It bounds the memory of a rewrite.
pub(crate) const SHARED_BLOCK: Limit = Limit::new("the size of a shared block", 256 << 20);

/// The longest text of one entry or block in the manifest. Once parsed, it takes many times as much memory.
pub(crate) const RECORD: Limit = Limit::new("the size of one object in the manifest", 4 << 20);

/// The codecs, limits and control of a reader or writer. The default suits almost everyone.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(crate) registry: Registry,
    pub(crate) limits: Limits,
    pub(crate) control: Control,
}

impl Options {
    /// Finds codecs in `registry`.
    #[must_use]
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Refuses what is over `limits`.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Takes threads, memory budget, progress and cancellation from `control`.
    #[must_use]
    pub fn control(self, control: &Control) -> Self {
        Self { control: control.clone(), ..self }
    }
}

/// The largest sizes that are read or written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub(crate) manifest: Limit,
    pub(crate) entry: Limit,
}

impl Limits {
    /// Sets the largest size of the manifest. The default, 256 MiB, holds over half a million entries.
    #[must_use]
    pub fn manifest_bytes(self, max: u64) -> Self {
        Self { manifest: manifest_limit(max), ..self }
    }

    /// Sets the largest size of one entry before compression. The default is 1 TiB.
    #[must_use]
    pub fn entry_bytes(self, max: u64) -> Self {
        Self { entry: entry_limit(max), ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { manifest: manifest_limit(256 << 20), entry: entry_limit(1 << 40) }
    }
}

fn manifest_limit(max: u64) -> Limit {
    // The footer has four bytes for this size.
    Limit::new("the manifest's size", max.min(u32::MAX.into()))
}

fn entry_limit(max: u64) -> Limit {
    Limit::new("the entry's size", max)
}
