//! A sorted table from the start of each id to its shard, so that one session is found without loading the others.
//!
//! The file holds a header, the list of folders that it was made from, and the rows. It is used only while none of
//! those folders has changed, and what it finds is checked against the files. Any doubt falls back on the whole catalog.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use pwarc_core::fs::{self, Dir, Existing, File, Stamp};
use pwarc_core::{ByteReader, Control, Crc32, ReadAt, Span};

use super::assemble::assemble;
use super::frames::{self, Frames};
use super::shard::Shard;
use super::sources::Sources;
use super::{Catalog, split_tag};
use crate::file_row::{FileRow, ShardId, short_hash};
use crate::store::Store;

pub const FILE: &str = "ids";
/// Four numbers: the hash of the store's places, the hash of the folders and shards, the length of the list of folders,
/// and the number of rows.
const HEADER_LEN: u64 = 32;
/// A row is the start of an id, padded with zeros, then the shard's number, then the CRC-32 of both.
const START_LEN: usize = 16;
const CHECKED_LEN: usize = START_LEN + 8;
const ROW_LEN: usize = CHECKED_LEN + 4;
/// More rows than this with one start are left to the whole catalog.
const MAX_ROWS: u64 = 32;

type Folders = Vec<(PathBuf, Option<Stamp>)>;

/// Writes the table for `shards`, unless it is there already or could not be trusted later.
pub fn write_table(dir: &Dir, store: &Store, sources: &Sources, shards: &[Shard]) -> Option<()> {
    if sources.has_fresh_folder || !sources.problems.is_empty() {
        return dir.remove_file(FILE).ok();
    }
    let mut folders = Vec::new();
    frames::append(&mut folders, &sources.folders)?;
    folders.extend(Crc32::of(&folders).to_le_bytes());
    let versions: Vec<_> = shards.iter().map(|shard| shard.version.to_le_bytes()).collect();
    let count = shards.iter().flat_map(|shard| &shard.rows).flat_map(ids_of).count() as u64;
    let content_hash = short_hash(&[&folders, versions.as_flattened()]);
    let header = [places_hash(store, dir.control())?, content_hash, folders.len() as u64, count].map(u64::to_le_bytes);
    let size = HEADER_LEN + folders.len() as u64 + count * ROW_LEN as u64;
    let is_current = |file: File| {
        io::Result::Ok(file.size()? == size && file.read_span(Span::first(HEADER_LEN))? == header.as_flattened())
    };
    if dir.open_file(FILE).and_then(is_current).unwrap_or(false) {
        return Some(());
    }
    let mut rows = Vec::new();
    for shard in shards {
        rows.extend(shard.rows.iter().flat_map(ids_of).map(|id| table_row(id, shard.id)));
    }
    rows.sort_unstable();
    let mut file = dir.atomic(FILE, Existing::Replace).ok()?;
    file.write_all(&[header.as_flattened(), &folders, rows.as_flattened()].concat()).ok()?;
    file.commit_unsynced().ok()
}

/// The ids under which a file has to be found: its own, and that of the session that it belongs to.
fn ids_of(file: &FileRow) -> impl Iterator<Item = &str> {
    let own = Some(&*file.id).filter(|_| file.companion.is_none());
    own.into_iter().chain(file.content.subagent_of.as_deref())
}

fn table_row(id: &str, shard: ShardId) -> [u8; ROW_LEN] {
    let start = start_of(id);
    let mut row = [0; ROW_LEN];
    row[..start.len()].copy_from_slice(start);
    row[START_LEN..CHECKED_LEN].copy_from_slice(&shard.0.to_le_bytes());
    let crc = Crc32::of(&row[..CHECKED_LEN]);
    row[CHECKED_LEN..].copy_from_slice(&crc.to_le_bytes());
    row
}

fn start_of(id: &str) -> &[u8] {
    &id.as_bytes()[..id.len().min(START_LEN)]
}

/// A hash of where the store looks for packages and live sessions.
fn places_hash(store: &Store, control: &Control) -> Option<u64> {
    let mut places = format!("{:?}", store.layout.packages());
    for agent in &store.agents {
        places += &format!("{:?}", agent.files().session_folders(&store.environment, control).ok()?);
    }
    Some(short_hash(&[places.as_bytes()]))
}

impl Store {
    /// A catalog of just the sessions that `key` may name, if the table has them and nothing has changed since.
    pub(crate) fn look_up(&self, key: &str, control: &Control) -> Option<Catalog> {
        let start = split_tag(key).map_or(key, |(id, _)| id);
        let dir = Dir::open(self.layout.catalog(), control).ok()?;
        let table = Table::open(&dir, self)?;
        let mut frames = Frames::default();
        let mut rows = Vec::new();
        for id in table.shards_with(start_of(start))? {
            let shard = Shard::load(&dir, id, &mut frames)?;
            for row in shard.rows.into_iter().filter(|row| ids_of(row).any(|id| id.starts_with(start))) {
                // Only the whole catalog can put together a session that is related to others.
                if row.content.base.is_some() || row.content.subagent_of.is_some() {
                    return None;
                }
                let is_unchanged = match row.stored() {
                    Some(stored) => self.package_stamp(&stored.package, control) == shard.stamp,
                    None => fs::stat(&row.path, control).ok()?.as_ref().map(Stamp::of) == row.stamp(),
                };
                rows.push(is_unchanged.then_some(row)?);
            }
        }
        let notes = self.notes(&rows, &mut Vec::new(), control).ok()?;
        Some(assemble(rows, notes))
    }
}

struct Table {
    file: File,
    rows_offset: u64,
    row_count: u64,
}

impl Table {
    /// The table, unless it is damaged, was made for other places, or a folder has changed since.
    fn open(dir: &Dir, store: &Store) -> Option<Self> {
        let file = dir.open_file(FILE).ok()?;
        let header = file.read_span(Span::first(HEADER_LEN)).ok()?;
        let mut header = ByteReader::new(&header);
        let places = header.u64().ok()?;
        let _content_hash = header.u64().ok()?;
        let folders_span = Span::new(HEADER_LEN, header.u64().ok()?).ok()?;
        let row_count = header.u64().ok()?;
        let size = folders_span.end().checked_add(row_count.checked_mul(ROW_LEN as u64)?)?;
        if places != places_hash(store, dir.control())? || size != file.size().ok()? {
            return None;
        }
        let bytes = file.read_span(folders_span).ok()?;
        let (mut folders, _) = bytes.split_last_chunk().filter(|(list, crc)| Crc32::of(list).to_le_bytes() == **crc)?;
        for (path, stamp) in frames::take::<Folders>(&mut folders)? {
            if fs::stat(path, dir.control()).ok()?.as_ref().map(Stamp::of) != stamp {
                return None;
            }
        }
        Some(Self { file, rows_offset: folders_span.end(), row_count })
    }

    /// The shards that have an id with this `start`.
    fn shards_with(&self, start: &[u8]) -> Option<BTreeSet<ShardId>> {
        let mut low = 0;
        let mut high = self.row_count;
        while low < high {
            let middle = low.midpoint(high);
            if self.rows(middle, 1)?[0][..start.len()] < *start {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let mut rows = self.rows(low, MAX_ROWS + 1)?;
        rows.retain(|row| row.starts_with(start));
        let shard_of = |row: &[u8; ROW_LEN]| Some(ShardId(u64::from_le_bytes(*row[..CHECKED_LEN].last_chunk()?)));
        (rows.len() as u64 <= MAX_ROWS).then(|| rows.iter().filter_map(shard_of).collect())
    }

    /// Up to `most` rows from the one at index `first`, unless one of them is damaged.
    fn rows(&self, first: u64, most: u64) -> Option<Vec<[u8; ROW_LEN]>> {
        let count = most.min(self.row_count - first);
        let span = Span::new(self.rows_offset + first * ROW_LEN as u64, count * ROW_LEN as u64).ok()?;
        let rows = self.file.read_span(span).ok()?.as_chunks().0.to_vec();
        let is_sound = |row: &[u8; ROW_LEN]| Crc32::of(&row[..CHECKED_LEN]).to_le_bytes() == row[CHECKED_LEN..];
        rows.iter().all(is_sound).then_some(rows)
    }
}
