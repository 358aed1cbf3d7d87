//! Opening a package and reading its entries.

mod copy;
mod cursor;
mod entry_reader;
mod expand;
mod fetch;
mod find;
mod single_entry;
mod verify;
mod visit;

use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};

use pwarc_core::json::Json;
use pwarc_core::{Hasher, ReadAt, Span};

#[cfg(feature = "fs")]
pub(crate) use self::copy::control_for_entry;
use self::cursor::Cursors;
pub use self::entry_reader::EntryReader;
use self::fetch::{FetchPlan, Fetcher};
use self::find::SortedKeys;
pub use self::single_entry::SingleEntry;
pub use self::verify::Verification;
use crate::manifest::{Block, Manifest};
use crate::{Entry, Error, Options, PackageFile, Result};

/// [`Package::write_to`] holds an entry of up to this size in memory, and decodes a larger one twice.
const HOLD_UP_TO: u64 = 64 << 20;

/// An open package of either version. Any number of threads can read from it at once.
///
/// Its methods take its own entries, or clones of them. An entry of another package is refused, or fails its hash.
pub struct Package<S = PackageFile> {
    pub(crate) fetcher: Fetcher<S>,
    /// What error messages call the package.
    pub(crate) name: Option<String>,
    pub(crate) manifest: Manifest,
    pub(crate) options: Options,
    cursors: Cursors<S>,
    /// The result of [`cursor_memory`](Self::cursor_memory), once it has been worked out.
    cursor_memory: OnceLock<u64>,
    by_id: SortedKeys,
    by_path: SortedKeys,
}

impl<S: ReadAt> Package<S> {
    /// Opens bytes, or any other source that can be read at an offset, with the default options.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn from_source(source: S) -> Result<Self> {
        Self::new(source, &Options::default())
    }

    /// Reads and checks the manifest of `source`. That takes one read, or two if the manifest is over 128 KiB.
    ///
    /// # Errors
    /// If it is no package, is of an unknown version, has a wrong manifest, is over a limit, or cannot be read.
    pub fn new(source: S, options: &Options) -> Result<Self> {
        let manifest = Manifest::read(&source, &options.limits)?;
        Ok(Self::with_manifest(source, manifest, options))
    }

    pub(crate) fn with_manifest(source: S, manifest: Manifest, options: &Options) -> Self {
        Self {
            fetcher: Fetcher::new(Arc::new(source)),
            name: None,
            manifest,
            options: options.clone(),
            cursors: Cursors::default(),
            cursor_memory: OnceLock::new(),
            by_id: SortedKeys::new(Entry::id),
            by_path: SortedKeys::new(Entry::path),
        }
    }

    /// Sets what error messages call the package, such as its URL.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The source that the package is read from.
    pub fn source(&self) -> &S {
        self.fetcher.source()
    }

    /// The format version: 1, or 2 if entries share blocks.
    pub fn version(&self) -> u32 {
        self.manifest.version()
    }

    /// The time of packing, as the manifest spells it.
    pub fn created_at(&self) -> Option<String> {
        self.manifest.top_level.get("createdAt").and_then(Json::as_str_lossy).map(String::from)
    }

    /// The entries, in the manifest's order.
    pub fn entries(&self) -> &[Entry] {
        &self.manifest.entries
    }

    /// The name of the codec of the first block of `entry`. An empty entry of version 2 has no block.
    pub fn codec_of(&self, entry: &Entry) -> Option<&str> {
        self.manifest.blocks_of(entry).first().map(|block| &*block.codec)
    }

    /// The number of bytes that `entry` takes in the file. A shared block counts in proportion to the entry's part of it.
    pub fn stored_size(&self, entry: &Entry) -> u64 {
        let stored_part = |block: &Block| match block.content.intersect(entry.content) {
            Some(part) => (block.stored.len() as f64 * (part.len() as f64 / block.content.len() as f64)).round() as u64,
            None => block.stored.len(),
        };
        self.manifest.blocks_of(entry).iter().map(stored_part).sum()
    }

    /// The ranges of the source that hold `entry`: one for each of its blocks. A caller can fetch them ahead of time.
    pub fn byte_ranges(&self, entry: &Entry) -> Vec<Span> {
        self.manifest.blocks_of(entry).iter().map(|block| block.stored).collect()
    }

    /// The content of `entry` as a stream, in bounded memory.
    ///
    /// The hash is checked before the last bytes are given, so the earlier ones are sound only if no error follows.
    pub fn reader<'a>(&'a self, entry: &'a Entry) -> EntryReader<'a, S> {
        EntryReader::new(self, entry, Some(Hasher::new()))
    }

    /// The content of `entry`, checked against its hash.
    ///
    /// # Errors
    /// If it is damaged, its codec is unknown, or it cannot be read.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        // The recorded size may be false, so beyond this much the buffer grows only with the bytes that really come.
        let mut bytes = vec![0; entry.size().min(16 << 20) as usize];
        let mut reader = self.reader(entry);
        reader.read_exact(&mut bytes)?;
        reader.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes the content of `entry` to `output`, in bounded memory, and only once all of it has been checked.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and those of `output`.
    pub fn write_to(&self, entry: &Entry, mut output: impl Write) -> Result<()> {
        if entry.size() <= HOLD_UP_TO {
            return Ok(output.write_all(&self.read(entry)?)?);
        }
        let control = &self.options.control;
        control.begin("reading", entry.size().saturating_mul(2));
        self.copy_to(entry, &mut io::sink(), control)?;
        self.copy_to(entry, &mut output, control)
    }

    /// Announces that `entries` are about to be read. While the result lives, neighbouring blocks are fetched together.
    pub(crate) fn plan_reading<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> FetchPlan<'_> {
        let blocks = entries.into_iter().flat_map(|entry| self.manifest.blocks_of(entry));
        self.fetcher.plan(blocks.map(|block| block.stored))
    }

    /// Says that `error` is about `entry` of this package.
    fn about_entry(&self, error: Error, entry: &Entry) -> Error {
        error.in_entry(entry.id()).in_package(self.name.as_deref())
    }
}

impl<S> std::fmt::Debug for Package<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let entries = self.manifest.entries.len();
        f.debug_struct("Package").field("name", &self.name).field("entries", &entries).finish_non_exhaustive()
    }
}
