//! The table that finds one entry of a large version 2 package without decoding the whole index.
//!
//! For each partial index, the table gives its place and digest, and a short key for each entry that it lists. The table
//! is only a shortcut: if it is missing or damaged, or does not lead to exactly one entry, the whole index decides.

use pwarc_core::json::Object;
use pwarc_core::{ByteReader, Digest, ReadAt, Span};

use crate::fields::{digest, number, parse_top_level, records};
use crate::frame::IndexPlace;
use crate::manifest::{Block, Manifest};
use crate::source::read_span;
use crate::{Entry, Error, Limits, Result};

/// A package with fewer entries gets no table, because its whole index is decoded within a few milliseconds.
pub(crate) const FEWEST_ENTRIES: usize = 4096;

/// If more entries than this have the key of an id, the whole index is quicker to search.
const MOST_CANDIDATES: usize = 4;

/// The first bytes of the SHA-256 digest of an entry's id.
type Key = [u8; 4];

fn key_of(id: &str) -> Key {
    let [first, second, third, fourth, ..] = *Digest::of(id.as_bytes()).as_bytes();
    [first, second, third, fourth]
}

/// Appends to `table` the row for the partial index at `place`, which lists `entries`.
pub(crate) fn push_row(table: &mut Vec<u8>, place: &IndexPlace, entries: &[Entry]) {
    for number in [place.stored.start(), place.stored.len(), place.size, entries.len() as u64] {
        table.extend(number.to_le_bytes());
    }
    table.extend(place.sha256.as_bytes());
    table.extend(entries.iter().flat_map(|entry| key_of(entry.id())));
}

/// What the table says of one partial index.
struct Row<'a> {
    place: IndexPlace,
    /// The keys of the entries that the index lists, in its order.
    keys: &'a [Key],
}

fn parse_rows(table: &[u8]) -> Result<Vec<Row<'_>>> {
    let mut bytes = ByteReader::new(table);
    let mut rows = Vec::new();
    while !bytes.rest().is_empty() {
        let stored = Span::new(bytes.u64()?, bytes.u64()?)?;
        let size = bytes.u64()?;
        let count = bytes.u64()?;
        let sha256 = Digest::from(bytes.array()?);
        let (keys, _) = bytes.take(count.saturating_mul(size_of::<Key>() as u64))?.as_chunks();
        rows.push(Row { place: IndexPlace { stored, size, sha256 }, keys });
    }
    Ok(rows)
}

/// Where the table of a package is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Lookup {
    stored: Span,
    sha256: Digest,
    /// The part of the package in which the partial indexes and the blocks lie.
    body: Span,
}

impl Lookup {
    /// The `lookup` object of a manifest, for a `table` that has been written at `stored`.
    pub fn describe(stored: Span, table: &[u8]) -> Object<'static> {
        let sha256 = Digest::of(table).to_string();
        Object::new().with("offset", stored.start()).with("size", stored.len()).with("sha256", sha256)
    }

    /// Parses the `lookup` object of a manifest.
    pub fn parse(description: &Object<'_>, body: Span, limits: &Limits) -> Result<Self> {
        let size = limits.manifest.check(number(description, "size")?)?;
        let stored = Span::new(number(description, "offset")?, size)?.within(body)?;
        Ok(Self { stored, sha256: digest(description)?, body })
    }

    /// A manifest that lists only the entry with exactly this `id`. `None` if the whole index has to be asked.
    pub fn find(&self, source: &impl ReadAt, id: &str, limits: &Limits) -> Result<Option<Manifest>> {
        Ok(unless_damaged(self.search(source, id, limits))?.flatten())
    }

    fn search(&self, source: &impl ReadAt, id: &str, limits: &Limits) -> Result<Option<Manifest>> {
        let table = self.read_table(source)?;
        let rows = parse_rows(&table)?;
        let wanted = key_of(id);
        let mut candidates = Vec::new();
        for row in &rows {
            let positions = row.keys.iter().enumerate().filter(|(_, key)| **key == wanted);
            candidates.extend(positions.map(|(position, _)| (row, position)).take(MOST_CANDIDATES + 1));
            if candidates.len() > MOST_CANDIDATES {
                return Ok(None);
            }
        }
        let mut found = Vec::new();
        for (row, position) in candidates {
            let manifest = self.read_entry(source, row, position, limits)?;
            if manifest.entries.iter().any(|entry| entry.id() == id) {
                found.push(manifest);
            }
        }
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    /// A manifest with the blocks of one partial index, and its entry at `position`. This fails for an entry that
    /// starts in a block of an earlier index.
    fn read_entry(&self, source: &impl ReadAt, row: &Row<'_>, position: usize, limits: &Limits) -> Result<Manifest> {
        let json = self.read_index(source, row, limits)?;
        let index = parse_top_level(&json)?;
        let mut manifest = Manifest::empty(true);
        for record in records(&index, "blocks")? {
            manifest.push_block(Block::parse(record, self.body)?)?;
        }
        let record = records(&index, "files")?.nth(position).ok_or_else(disagreement)?;
        manifest.parse_entry(record, self.body, limits)?;
        Ok(manifest)
    }

    /// Checks that the table cannot lead to any other answer than `manifest`, which is the whole index, would give.
    /// Damaged parts pass, since no reader follows them.
    pub fn check(&self, source: &impl ReadAt, manifest: &Manifest, limits: &Limits) -> Result<()> {
        let Some(table) = unless_damaged(self.read_table(source))? else { return Ok(()) };
        let mut later_entries = &manifest.entries[..];
        for row in parse_rows(&table).map_err(|_| disagreement())? {
            let entries = later_entries.split_off(..row.keys.len()).ok_or_else(disagreement)?;
            if !entries.iter().map(|entry| key_of(entry.id())).eq(row.keys.iter().copied()) {
                return Err(disagreement());
            }
            if let Some(json) = unless_damaged(self.read_index(source, &row, limits))? {
                self.check_index(&json, entries, manifest).map_err(|_| disagreement())?;
            }
        }
        if later_entries.is_empty() { Ok(()) } else { Err(disagreement()) }
    }

    /// Checks that the partial index `json` lists exactly `entries`, and only blocks that `manifest` has.
    fn check_index(&self, json: &[u8], entries: &[Entry], manifest: &Manifest) -> Result<()> {
        let index = parse_top_level(json)?;
        for record in records(&index, "blocks")? {
            let block = Block::parse(record, self.body)?;
            let number = manifest.blocks.partition_point(|own| own.content.start() < block.content.start());
            let is_same = |own: &Block| Block { reach: own.reach, ..block } == *own;
            if !manifest.blocks.get(number).is_some_and(is_same) {
                return Err(disagreement());
            }
        }
        if records(&index, "files")?.eq(entries.iter().map(Entry::json)) { Ok(()) } else { Err(disagreement()) }
    }

    fn read_table(&self, source: &impl ReadAt) -> Result<Vec<u8>> {
        let table = read_span(source, self.stored)?;
        if Digest::of(&table) != self.sha256 {
            return Err(Error::manifest("the lookup table does not match its checksum"));
        }
        Ok(table)
    }

    fn read_index(&self, source: &impl ReadAt, row: &Row<'_>, limits: &Limits) -> Result<Vec<u8>> {
        row.place.read(self.body, limits, |stored| Ok(read_span(source, stored)?))
    }
}

/// Turns an error that the package's bytes cause into `None`. A failed read stays an error.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_caused_by_the_bytes() => Ok(None),
        Err(error) => Err(error),
    }
}

fn disagreement() -> Error {
    Error::manifest("the lookup table disagrees with the index")
}
