//! One file of the catalog's cache: the rows of one package, or of one bucket of an agent's live files.
//!
//! It holds a header, the table of rows as one frame, and then the copies of the files' text. Whatever does not decode
//! is rebuilt, so these files are never synced.

use std::io::{self, Write};
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::fs::{Dir, Existing, File, Stamp};
use pwarc_core::{ByteReader, ReadAt, Span};
use serde::{Deserialize, Serialize};

use super::frames::{self, Frames};
use crate::content::BUFFER;
use crate::file_row::{CachedText, FileRow, Place, ShardId, short_hash};

/// Change this whenever the layout of a shard or of a word index changes, or what the readers make of a session.
const MAGIC: &[u8; 8] = b"pwarcat5";
/// The magic word, the shard's version and the length of its table.
const HEADER_LEN: u64 = 24;
/// An agent's live files are spread over this many shards, so that a change to one file rewrites little.
const BUCKETS: u64 = 16;
/// The numbers below this are those of buckets, and the others those of packages.
const FIRST_PACKAGE: u64 = 1 << 16;

impl ShardId {
    pub fn of_package(name: &str) -> Self {
        Self(short_hash(&[name.as_bytes()]).max(FIRST_PACKAGE))
    }

    /// The bucket of the live file whose path has the hash `path_hash`.
    pub fn of_live_file(agent: Agent, path_hash: u64) -> Self {
        Self(agent as u64 * BUCKETS + path_hash % BUCKETS)
    }

    /// The agent whose live files it lists. `None` for the shard of a package.
    pub fn agent(self) -> Option<Agent> {
        Agent::ALL.iter().copied().find(|&agent| agent as u64 == self.0 / BUCKETS)
    }

    pub fn file_name(self) -> String {
        format!("{:016x}", self.0)
    }

    /// The name of the word index for this `version` of the shard.
    pub fn index_name(self, version: u64) -> String {
        format!("{}-{version:016x}", self.file_name())
    }

    /// The shard and its version, if `name` is that of a word index.
    pub fn from_index_name(name: &str) -> Option<(Self, u64)> {
        let (shard, version) = name.split_once('-')?;
        Some((Self::from_file_name(shard)?, u64::from_str_radix(version, 16).ok()?))
    }

    pub fn from_file_name(name: &str) -> Option<Self> {
        u64::from_str_radix(name, 16).ok().map(Self).filter(|id| id.file_name() == name)
    }
}

pub struct Shard {
    pub id: ShardId,
    /// A hash of its table.
    pub version: u64,
    /// The stamp of its package. A bucket has none.
    pub stamp: Option<Stamp>,
    pub rows: Vec<FileRow>,
}

#[derive(Serialize, Deserialize)]
struct Table {
    stamp: Option<Stamp>,
    package: String,
    rows: Vec<FileRow>,
    /// For each row, the length of the copy of its text.
    text_lengths: Vec<Option<u64>>,
}

/// A file's row and the copy of its text, on their way into a shard.
pub struct Scanned {
    pub row: FileRow,
    pub text: Option<Vec<u8>>,
}

impl Shard {
    /// The shard, unless it is missing or damaged.
    pub fn load(dir: &Dir, id: ShardId, frames: &mut Frames) -> Option<Self> {
        let file = dir.open_file(id.file_name()).ok()?;
        let (version, table_span) = read_header(&file)?;
        let frame = file.read_span(table_span.within(Span::first(file.size().ok()?)).ok()?).ok()?;
        let mut table: Table = frames::take(&mut &*frames.take(&mut &*frame)?)?;
        let package: Arc<str> = table.package.as_str().into();
        for row in &mut table.rows {
            if let Place::Archived(stored) = &mut row.place {
                stored.package = package.clone();
            }
        }
        Self::from_table(id, version, table, table_span.end())
    }

    /// The version that the shard `id` has now.
    pub fn version_in(dir: &Dir, id: ShardId) -> Option<u64> {
        read_header(&dir.open_file(id.file_name()).ok()?).map(|(version, _)| version)
    }

    /// A shard that is not written to the cache.
    pub fn in_memory(id: ShardId, stamp: Option<Stamp>, scanned: Vec<Scanned>) -> Self {
        Self { id, version: 0, stamp, rows: scanned.into_iter().map(|scanned| scanned.row).collect() }
    }

    /// The shard that holds `scanned`, and whether it could be written to `dir`.
    pub fn save(
        dir: &Dir,
        id: ShardId,
        stamp: Option<Stamp>,
        scanned: Vec<Scanned>,
        frames: &mut Frames,
    ) -> (Self, io::Result<()>) {
        let (rows, texts): (Vec<_>, Vec<_>) = scanned.into_iter().map(|scanned| (scanned.row, scanned.text)).unzip();
        let package = rows.first().and_then(FileRow::stored).map(|stored| stored.package.to_string());
        let text_lengths = texts.iter().map(|text| text.as_ref().map(|text| text.len() as u64)).collect();
        let table = Table { stamp, package: package.unwrap_or_default(), rows, text_lengths };
        let mut encoded = Vec::new();
        let mut frame = Vec::new();
        let is_encoded = frames::append(&mut encoded, &table).and_then(|()| frames.put(&mut frame, &encoded)).is_some();
        let version = short_hash(&[MAGIC, &frame]);

        let write = || {
            let mut file = io::BufWriter::with_capacity(BUFFER, dir.atomic(id.file_name(), Existing::Replace)?);
            file.write_all([*MAGIC, version.to_le_bytes(), (frame.len() as u64).to_le_bytes()].as_flattened())?;
            file.write_all(&frame)?;
            texts.iter().flatten().try_for_each(|text| file.write_all(text))?;
            file.into_inner()?.commit_unsynced()
        };
        let written = if is_encoded { write() } else { Err(io::ErrorKind::OutOfMemory.into()) };
        let shard = Self::from_table(id, version, table, HEADER_LEN + frame.len() as u64);
        (shard.expect("texts that are in memory have lengths that add up"), written)
    }

    /// Tells each row where its text is, given that the texts start at `offset`.
    fn from_table(id: ShardId, version: u64, table: Table, mut offset: u64) -> Option<Self> {
        let mut rows = table.rows;
        for (position, (row, len)) in rows.iter_mut().zip(table.text_lengths).enumerate() {
            let span = Span::new(offset, len.unwrap_or(0)).ok()?;
            row.text = len.map(|_| CachedText { shard: id, version, row: position, span });
            offset = span.end();
        }
        Some(Self { id, version, stamp: table.stamp, rows })
    }
}

/// Reads copies of text, and keeps the last shard open.
pub struct TextReader<'a> {
    dir: Option<&'a Dir>,
    open: Option<OpenShard>,
}

struct OpenShard {
    id: ShardId,
    version: u64,
    file: File,
    size: u64,
}

impl<'a> TextReader<'a> {
    pub fn new(dir: Option<&'a Dir>) -> Self {
        Self { dir, open: None }
    }

    /// `row` with the copy of its text, for a new shard. `None` if that copy is lost, so that the file must be read.
    pub fn carry_over(&mut self, row: FileRow) -> Option<Scanned> {
        let text = match row.text {
            Some(place) => Some(self.read(place)?),
            None => None,
        };
        Some(Scanned { row: FileRow { text: None, ..row }, text })
    }

    /// The stored copy, unless its shard has been replaced meanwhile.
    pub fn read(&mut self, text: CachedText) -> Option<Vec<u8>> {
        if self.open.as_ref().is_none_or(|open| open.id != text.shard) {
            let file = self.dir?.open_file(text.shard.file_name()).ok()?;
            let (version, _) = read_header(&file)?;
            self.open = Some(OpenShard { id: text.shard, version, size: file.size().ok()?, file });
        }
        let open = self.open.as_ref().filter(|open| open.version == text.version)?;
        open.file.read_span(text.span.within(Span::first(open.size)).ok()?).ok()
    }
}

/// The version of a shard, and where its table is.
fn read_header(file: &File) -> Option<(u64, Span)> {
    let bytes = file.read_span(Span::first(HEADER_LEN)).ok()?;
    let mut header = ByteReader::new(bytes.strip_prefix(MAGIC)?);
    Some((header.u64().ok()?, Span::new(HEADER_LEN, header.u64().ok()?).ok()?))
}
