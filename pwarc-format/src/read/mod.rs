//! Opening a package and reading its entries.

mod cursor;
mod entry_reader;
mod find;
mod pour;
mod visit;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pwarc_core::fs::{File, Stat};
use pwarc_core::json::Json;
use pwarc_core::{Hasher, ReadAt};

use self::cursor::Cursors;
pub use self::entry_reader::EntryReader;
use self::find::Index;
pub(crate) use self::pour::share;
pub use self::visit::Damage;
use crate::manifest::Manifest;
use crate::{Entry, Error, ErrorKind, Options, Result};

/// [`Package::write_to`] holds an entry of up to this size in memory, and decodes a larger one twice.
const HOLD_UP_TO: u64 = 64 << 20;

/// An open package of either version. Any number of threads can read from it at once.
///
/// Its calls take its own entries, or clones of them. One of another package is refused, or fails its hash.
pub struct Package<S = File> {
    pub(crate) source: Arc<S>,
    pub(crate) path: Option<PathBuf>,
    /// The state of its file before the manifest was read.
    pub(crate) opened_as: Option<Stat>,
    pub(crate) manifest: Manifest,
    pub(crate) options: Options,
    cursors: Cursors<S>,
    by_id: Index,
    by_path: Index,
}

impl Package {
    /// Opens the file at `path` with the default options.
    ///
    /// # Errors
    /// As for [`new`](Self::new). A missing file is [`ErrorKind::Io`], and [`Error::reason`] has the system's kind.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Opens the file at `path`.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::from_file(File::open(path, &options.control)?, options)
    }

    /// Reads an open file, whose path the errors will name.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn from_file(file: File, options: &Options) -> Result<Self> {
        let (path, opened_as) = (Some(file.path().to_owned()), Some(file.stat()?));
        let package = Self::new(file, options).map_err(|error| error.in_file(path.as_deref()))?;
        Ok(Self { path, opened_as, ..package })
    }
}

impl<S: ReadAt> Package<S> {
    /// Reads and checks the manifest of `source`. No block is touched.
    ///
    /// # Errors
    /// If it is no package, is of an unknown version, has a wrong manifest, is over a limit, or cannot be read.
    pub fn new(source: S, options: &Options) -> Result<Self> {
        let manifest = Manifest::read(&source, &options.limits)?;
        Ok(Self::assemble(Arc::new(source), manifest, options))
    }

    pub(crate) fn assemble(source: Arc<S>, manifest: Manifest, options: &Options) -> Self {
        let (cursors, by_id, by_path) = (Cursors::default(), Index::by(Entry::id), Index::by(Entry::path));
        Self { source, path: None, opened_as: None, manifest, options: options.clone(), cursors, by_id, by_path }
    }

    /// What it is read from.
    pub fn source(&self) -> &S {
        &self.source
    }

    /// 1, or 2 if entries share blocks.
    pub fn version(&self) -> u32 {
        if self.manifest.shared { 2 } else { 1 }
    }

    /// When it was packed, as the manifest spells that.
    pub fn created_at(&self) -> Option<String> {
        self.manifest.top.get("createdAt").and_then(Json::as_str_lossy).map(String::from)
    }

    /// Its entries, in the manifest's order.
    pub fn entries(&self) -> &[Entry] {
        &self.manifest.entries
    }

    /// The name of the codec that `entry` starts in. An empty entry of version 2 has none.
    pub fn codec_of(&self, entry: &Entry) -> Option<&str> {
        self.manifest.blocks.get(entry.blocks.clone())?.first().map(|block| &*block.codec)
    }

    /// The bytes that `entry` takes in the file. Of a shared block it counts its share.
    pub fn stored_size(&self, entry: &Entry) -> u64 {
        let blocks = self.manifest.blocks.get(entry.blocks.clone()).unwrap_or_default().iter();
        let share = |whole: pwarc_core::Span| {
            whole.intersect(entry.content).map_or(1.0, |part| part.len() as f64 / whole.len() as f64)
        };
        blocks.map(|block| (block.stored.len() as f64 * share(block.content)).round() as u64).sum()
    }

    /// The content of `entry` as a stream, in bounded memory.
    ///
    /// The hash is checked before the last bytes are given, so what came earlier is sound only if no error follows.
    pub fn reader<'a>(&'a self, entry: &'a Entry) -> EntryReader<'a, S> {
        EntryReader::new(self, entry, Some(Hasher::new()))
    }

    /// The content of `entry`, checked.
    ///
    /// # Errors
    /// If it is damaged, its codec is unknown, or it cannot be read.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        // The size is only a claim, so past this much the memory follows what really comes out.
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
        self.options.control.begin("reading", entry.size().saturating_mul(2));
        self.pour(entry, &mut std::io::sink(), &self.options.control)?;
        self.pour(entry, &mut output, &self.options.control)
    }
}

fn foreign() -> Error {
    Error::new(ErrorKind::Usage, "it belongs to another package")
}

impl<S> std::fmt::Debug for Package<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let entries = self.manifest.entries.len();
        f.debug_struct("Package").field("path", &self.path).field("entries", &entries).finish_non_exhaustive()
    }
}
