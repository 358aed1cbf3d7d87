//! What a caller can choose.

use pwarc_codec::{DEFAULT_CODEC, Registry};
use pwarc_core::{Control, Limit};

use crate::Package;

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

    /// Takes threads, progress and cancellation from `control`.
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

/// No block of version 2 holds more, which bounds the memory of a rewrite.
pub(crate) const SHARED_BLOCK: Limit = Limit::new("the size of a shared block", 256 << 20);

/// A parsed object takes many times the memory of its text.
pub(crate) const RECORD: Limit = Limit::new("the size of one object in the manifest", 4 << 20);

impl Limits {
    /// The manifest's size. The default, 256 MiB, holds over half a million entries.
    #[must_use]
    pub fn manifest_bytes(self, max: u64) -> Self {
        Self { manifest: Limit::new("the manifest's size", max.min(u32::MAX.into())), ..self }
    }

    /// One entry's size before compression. The default is 1 TiB.
    #[must_use]
    pub fn entry_bytes(self, max: u64) -> Self {
        Self { entry: Limit::new("the entry's size", max), ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { manifest: SHARED_BLOCK, entry: SHARED_BLOCK }.manifest_bytes(256 << 20).entry_bytes(1 << 40)
    }
}

/// How a writer compresses. The default is what pi-web reads: version 1, with brotli.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compression {
    pub(crate) codec: String,
    pub(crate) level: Option<i32>,
    pub(crate) shared_block: Option<u64>,
}

impl Default for Compression {
    fn default() -> Self {
        Self { codec: DEFAULT_CODEC.to_owned(), level: None, shared_block: None }
    }
}

impl Compression {
    /// Version 2, smaller and quicker than the default.
    pub fn dense() -> Self {
        Self::default().codec("jsonl").level(8).shared_blocks(12 << 20)
    }

    /// Version 2, as small as it gets, and slow to write.
    pub fn best() -> Self {
        Self::default().codec("jsonl").level(19).shared_blocks(64 << 20)
    }

    /// The version of `package`, for a writer that copies from it. Copied blocks keep their codec and level; what is
    /// added gets brotli unless [`codec`](Self::codec) says otherwise.
    pub fn like<S>(package: &Package<S>) -> Self {
        Self { shared_block: Self::dense().shared_block.filter(|_| package.manifest.shared), ..Self::default() }
    }

    /// Uses the codec `name`; at its default level, if that changes the codec.
    #[must_use]
    pub fn codec(self, name: &str) -> Self {
        Self { level: self.level.filter(|_| self.codec == name), codec: name.to_owned(), ..self }
    }

    /// Uses this level of the codec.
    #[must_use]
    pub fn level(self, level: i32) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Writes version 2, with blocks that hold up to `bytes` of content, at most 256 MiB.
    #[must_use]
    pub fn shared_blocks(self, bytes: u64) -> Self {
        Self { shared_block: Some(bytes.clamp(1, SHARED_BLOCK.max())), ..self }
    }

    /// The manifest version that it writes.
    pub fn version(&self) -> u32 {
        if self.shared_block.is_some() { 2 } else { 1 }
    }
}
