//! How a writer compresses.

use pwarc_codec::DEFAULT_CODEC;

use crate::Package;
use crate::options::SHARED_BLOCK;

/// The content of one block in a dense package.
const DENSE_BLOCK: u64 = 12 << 20;

/// The same at the quickest levels. Their small match tables find little that lies further back, and small blocks keep
/// all threads busy and use their memory again sooner.
const QUICK_BLOCK: u64 = 6 << 20;
/// The highest level of `jsonl` that gets such blocks.
const QUICK_LEVEL: i32 = 1;

/// How a writer compresses. The default is what pi-web reads: version 1, with brotli.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compression {
    pub(crate) codec: String,
    /// The level that the caller chose. It outlasts a change of codec.
    chosen_level: Option<i32>,
    /// The level of a preset, which suits only that preset's codec.
    preset_level: Option<i32>,
    layout: Layout,
}

/// Which entries go into a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Version 1: each entry has a block of its own.
    OwnBlocks,
    /// Version 2, with blocks of the size that suits the level.
    Dense,
    /// Version 2, with blocks of up to this much content.
    SharedBlocks(u64),
}

impl Default for Compression {
    fn default() -> Self {
        Self { codec: DEFAULT_CODEC.to_owned(), chosen_level: None, preset_level: None, layout: Layout::OwnBlocks }
    }
}

impl Compression {
    /// Version 2, smaller and quicker than the default. It needs the feature `jsonl`.
    #[cfg(feature = "jsonl")]
    pub fn dense() -> Self {
        Self { preset_level: Some(8), layout: Layout::Dense, ..Self::default().codec("jsonl") }
    }

    /// Version 2, as small as it gets, and slow to write. It needs the feature `jsonl`.
    #[cfg(feature = "jsonl")]
    pub fn best() -> Self {
        Self { preset_level: Some(17), ..Self::default().codec("jsonl").shared_blocks(64 << 20) }
    }

    /// The version of `package`, for a writer that copies from it. Copied blocks keep their codec and level. Entries
    /// that are added get brotli, unless [`codec`](Self::codec) says otherwise.
    pub fn like<S>(package: &Package<S>) -> Self {
        Self { layout: if package.manifest.shared { Layout::Dense } else { Layout::OwnBlocks }, ..Self::default() }
    }

    /// Uses the codec `name`, at its default level unless [`level`](Self::level) is called before or after this.
    #[must_use]
    pub fn codec(self, name: &str) -> Self {
        let preset_level = self.preset_level.filter(|_| self.codec == name);
        Self { codec: name.to_owned(), preset_level, ..self }
    }

    /// Uses this level of the codec.
    #[must_use]
    pub fn level(self, level: i32) -> Self {
        Self { chosen_level: Some(level), preset_level: None, ..self }
    }

    /// Writes version 2, with blocks that hold up to `bytes` of content, at most 256 MiB.
    #[must_use]
    pub fn shared_blocks(self, bytes: u64) -> Self {
        Self { layout: Layout::SharedBlocks(bytes.clamp(1, SHARED_BLOCK.max())), ..self }
    }

    /// The manifest version that it writes.
    pub fn version(&self) -> u32 {
        if self.layout == Layout::OwnBlocks { 1 } else { 2 }
    }

    /// The most content in one block of version 2. `None` means version 1.
    pub(crate) fn shared_block(&self) -> Option<u64> {
        let is_quick = self.codec == "jsonl" && self.effective_level().is_some_and(|level| level <= QUICK_LEVEL);
        match self.layout {
            Layout::OwnBlocks => None,
            Layout::Dense if is_quick => Some(QUICK_BLOCK),
            Layout::Dense => Some(DENSE_BLOCK),
            Layout::SharedBlocks(bytes) => Some(bytes),
        }
    }

    /// The level to use, or `None` for the codec's default.
    pub(crate) fn effective_level(&self) -> Option<i32> {
        self.chosen_level.or(self.preset_level)
    }
}
