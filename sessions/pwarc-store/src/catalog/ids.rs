//! A sorted table from the start of each id to its shard, so that one session is found without looking at the others.
//!
//! It only points: what it finds is checked against the files, and any doubt falls back on the whole catalog.

use std::collections::BTreeSet;
use std::io::{self, Write};

use pwarc_core::fs::{Dir, File, Kind, optional};
use pwarc_core::{Control, ReadAt, Span};

use super::shard::Shard;
use super::{Catalog, Frames, ShardId, short_hash, split_tag, stamp};
use crate::cache::CacheFile;
use crate::layout::Layout;
use crate::{Session, Store};

pub const FILE: &str = "ids";
/// The header holds two hashes: of the [`surroundings`], and of the shards' versions.
const HEADER_LEN: u64 = 16;
const START_LEN: usize = 16;
const ROW_LEN: usize = START_LEN + 8;
/// More rows than this with one start are left to the whole catalog.
const MAX_ROWS: u64 = 32;

/// A hash of the places of the live sessions and of the folder of packages, which changes with any name in it.
pub fn surroundings(store: &Store, control: &Control) -> Option<u64> {
    let state = optional(Dir::open(store.layout.state(), control)).ok()?;
    let folder = match state.map(|state| state.stat(Layout::PACKAGES)).transpose().ok()?.flatten() {
        Some(stat) if stat.kind != Kind::Dir => return None,
        stat => stat.as_ref().map_or(0, stamp).to_le_bytes(),
    };
    let roots = store.live_roots();
    let [pi, claude, codex] = roots.each_ref().map(|(_, root)| root.as_os_str().as_encoded_bytes());
    Some(short_hash(&[&folder, pi, claude, codex]))
}

/// Writes the table for `shards`, unless it is there.
pub fn update(dir: &Dir, surroundings: u64, shards: &[Shard]) -> io::Result<()> {
    let versions: Vec<_> = shards.iter().map(|shard| shard.version.to_le_bytes()).collect();
    let header = [surroundings, short_hash(&[versions.as_flattened()])].map(u64::to_le_bytes);
    let count = shards.iter().map(|shard| findable(shard).count()).sum::<usize>();
    let is_current = |file: File| {
        io::Result::Ok(
            file.size()? == HEADER_LEN + (count * ROW_LEN) as u64
                && file.read_span(Span::first(HEADER_LEN))? == header.as_flattened(),
        )
    };
    if dir.open_file(FILE).and_then(is_current).unwrap_or(false) {
        return Ok(());
    }
    let mut rows = Vec::with_capacity(count);
    for shard in shards {
        rows.extend(findable(shard).map(|session| {
            let (mut row, start) = ([0; ROW_LEN], start_of(&session.id));
            row[..start.len()].copy_from_slice(start);
            row[START_LEN..].copy_from_slice(&shard.id.0.to_le_bytes());
            row
        }));
    }
    rows.sort_unstable();
    let mut file = CacheFile::create(dir)?;
    file.write_all(header.as_flattened())?;
    file.write_all(rows.as_flattened())?;
    file.publish(FILE)
}

/// Companion files are left to the whole catalog.
fn findable(shard: &Shard) -> impl Iterator<Item = &Session> {
    shard.sessions.iter().filter(|session| session.owner.is_none())
}

fn start_of(id: &str) -> &[u8] {
    &id.as_bytes()[..id.len().min(START_LEN)]
}

/// A catalog of just the sessions that `key` may name, if the table has them and none has changed.
pub fn look_up(store: &Store, key: &str, control: &Control) -> Option<Catalog> {
    let start = split_tag(key).map_or(key, |(id, _)| id);
    let dir = Dir::open(store.layout.catalog(), control).ok()?;
    let file = dir.open_file(FILE).ok()?;
    if file.read_span(Span::first(8)).ok()? != surroundings(store, control)?.to_le_bytes() {
        return None;
    }
    let (mut sessions, mut frames) = (Vec::new(), Frames::default());
    for id in shards_with(&file, start_of(start))? {
        let shard = Shard::load(&dir, id, &mut frames)?;
        for session in
            shard.sessions.into_iter().filter(|session| session.owner.is_none() && session.id.starts_with(start))
        {
            let (path, expected) = match &session.archived {
                Some(place) => (&store.layout.packages().join(&*place.package), shard.stamp),
                None => (&session.path, session.stamp),
            };
            let unchanged = stamp(&File::open(path, control).ok()?.stat().ok()?) == expected;
            sessions.push(unchanged.then_some(session)?);
        }
    }
    // Another program may have put a file back where an archived one was.
    let is_listed = |copy: &Session| sessions.iter().any(|live| live.archived.is_none() && live.path == copy.path);
    let came_back = |copy: &Session| copy.path.is_absolute() && !is_listed(copy) && copy.path.exists();
    if sessions.iter().any(came_back) {
        return None;
    }
    Some(Catalog::new(sessions, &store.read_hidden(control).ok()?.1))
}

fn shards_with(file: &File, start: &[u8]) -> Option<BTreeSet<ShardId>> {
    let count = file.size().ok()?.checked_sub(HEADER_LEN)? / ROW_LEN as u64;
    let rows = |first: u64, most: u64| {
        let span = Span::new(HEADER_LEN + first * ROW_LEN as u64, most.min(count - first) * ROW_LEN as u64);
        file.read_span(span.ok()?).ok()
    };
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if rows(middle, 1)?[..start.len()] < *start { low = middle + 1 } else { high = middle }
    }
    let bytes = rows(low, MAX_ROWS + 1)?;
    let found: Vec<_> = bytes.as_chunks::<ROW_LEN>().0.iter().take_while(|row| row.starts_with(start)).collect();
    let shard = |row: &&[u8; ROW_LEN]| row.last_chunk().map(|number| ShardId(u64::from_le_bytes(*number)));
    (found.len() as u64 <= MAX_ROWS).then(|| found.iter().filter_map(shard).collect())
}
