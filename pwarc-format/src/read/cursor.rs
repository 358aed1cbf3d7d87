//! A cursor is a decoder that has reached some position in a block.
//!
//! Cursors are kept between reads. Entries that are read in order then decode their shared block only once, and a
//! decoder's memory serves one block after another.

use std::collections::HashMap;
use std::io::{self, Read, Seek};
use std::sync::Mutex;

use pwarc_codec::{DecodeReader, Decoder};
use pwarc_core::{ReadAt, Span};

use super::fetch::{LONGEST_READ, StoredBytes, lock};
use crate::manifest::Block;
use crate::{Error, ErrorKind, Package, Result, repeats};

/// Where a cursor gets the content of its block from.
enum BlockReader<S> {
    Decoding(DecodeReader<Box<dyn Decoder>, StoredBytes<S>>),
    /// A block with repeats is put together in memory as a whole.
    Expanded(io::Cursor<Vec<u8>>),
}

impl<S: ReadAt> BlockReader<S> {
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Decoding(reader) => reader.read_exact(buffer),
            Self::Expanded(content) => content.read_exact(buffer),
        }
    }

    fn skip(&mut self, len: u64) -> io::Result<()> {
        match self {
            Self::Decoding(reader) => Ok(reader.skip(len)?),
            Self::Expanded(content) => content.seek_relative(len as i64),
        }
    }
}

pub(super) struct Cursor<S> {
    /// The number of its block.
    block: usize,
    /// The part of the block's content that is still to come, as a range of the joined contents.
    pub rest: Span,
    reader: BlockReader<S>,
}

impl<S> Cursor<S> {
    /// Whether decoding on from here leads to `position` in `block`.
    fn leads_to(&self, block: usize, position: u64) -> bool {
        self.block == block && !self.rest.is_empty() && self.rest.start() <= position
    }
}

/// The position from which a block cannot be decoded, because of damage before it.
struct DeadEnd {
    position: u64,
    reason: String,
}

/// The cursors of a package that nobody is using now.
pub(super) struct Cursors<S> {
    /// The oldest comes first.
    idle: Mutex<Vec<Cursor<S>>>,
    /// Where decoding has failed in each damaged block, by block number. Without this, every later entry of such a
    /// block would decode it up to the damage again.
    dead_ends: Mutex<HashMap<usize, DeadEnd>>,
}

impl<S> Default for Cursors<S> {
    fn default() -> Self {
        Self { idle: Mutex::default(), dead_ends: Mutex::default() }
    }
}

impl<S> Cursors<S> {
    pub fn put_back(&self, cursor: Cursor<S>) {
        lock(&self.idle).push(cursor);
    }
}

impl<S: ReadAt> Cursors<S> {
    /// Fills `buffer`, which must be no longer than the rest of the cursor's block.
    pub fn fill(&self, cursor: &mut Cursor<S>, buffer: &mut [u8]) -> Result<()> {
        self.advance(cursor, buffer.len() as u64, |reader| reader.read_exact(buffer))
    }

    /// Moves `cursor` on by the `len` bytes that `step` reads or skips.
    fn advance(
        &self,
        cursor: &mut Cursor<S>,
        len: u64,
        step: impl FnOnce(&mut BlockReader<S>) -> io::Result<()>,
    ) -> Result<()> {
        cursor.rest = cursor.rest.split_first(len)?.1;
        step(&mut cursor.reader).map_err(Error::from).inspect_err(|error| {
            if error.kind() == ErrorKind::Damaged && !cursor.rest.is_empty() {
                let dead_end = DeadEnd { position: cursor.rest.start(), reason: error.to_string() };
                lock(&self.dead_ends).insert(cursor.block, dead_end);
            }
        })
    }
}

impl<S: ReadAt> Package<S> {
    /// A cursor in block `number` that stands at `position` of the joined contents.
    pub(super) fn cursor(&self, number: usize, position: u64) -> Result<Cursor<S>> {
        let holds_position = |block: &&Block| (block.content.start()..=block.content.end()).contains(&position);
        let block = self.manifest.blocks.get(number).filter(holds_position).ok_or_else(Error::foreign_entry)?;
        if let Some(dead_end) = lock(&self.cursors.dead_ends).get(&number)
            && dead_end.position <= position
        {
            return Err(Error::new(ErrorKind::Damaged, &dead_end.reason));
        }
        let mut cursor = match self.take_idle_cursor(number, position) {
            Some(cursor) if cursor.leads_to(number, position) => cursor,
            _ if self.manifest.has_repeats(block) => {
                let reader = BlockReader::Expanded(io::Cursor::new(self.expand(number)?));
                Cursor { block: number, rest: block.content, reader }
            }
            Some(Cursor { block: last, reader: BlockReader::Decoding(reader), .. })
                if self.manifest.blocks[last].codec == block.codec =>
            {
                self.start_block(number, reader.into_decoder())?
            }
            _ => self.start_block(number, self.options.registry.get(&block.codec)?.decoder()?)?,
        };
        let distance = position - cursor.rest.start();
        self.cursors.advance(&mut cursor, distance, |reader| reader.skip(distance))?;
        Ok(cursor)
    }

    /// The idle cursor that is of most use for reaching `position` in block `number`, if any can be spared.
    fn take_idle_cursor(&self, number: usize, position: u64) -> Option<Cursor<S>> {
        let blocks = &self.manifest.blocks;
        let max_idle = self.reading_threads();
        let mut idle = lock(&self.cursors.idle);
        let nearest = (0..idle.len())
            .filter(|&index| idle[index].leads_to(number, position))
            .max_by_key(|&index| idle[index].rest.start());
        let is_spare =
            |cursor: &Cursor<S>| cursor.rest.is_empty() && blocks[cursor.block].codec == blocks[number].codec;
        // A cursor in the middle of another block may be wanted again, so it is given up only when there are more
        // cursors than threads that read.
        let oldest = (idle.len() >= max_idle).then_some(0);
        let chosen = nearest.or_else(|| idle.iter().position(is_spare)).or(oldest)?;
        Some(idle.remove(chosen))
    }

    fn start_block(&self, number: usize, decoder: Box<dyn Decoder>) -> Result<Cursor<S>> {
        let block = &self.manifest.blocks[number];
        let mut reader = DecodeReader::new(decoder, self.fetcher.block(block.stored), block.content.len())?;
        if block.content.is_empty() {
            // No caller will ask for a byte of this block, so its stream is checked here.
            reader.read_to_end(&mut Vec::new())?;
        }
        Ok(Cursor { block: number, rest: block.content, reader: BlockReader::Decoding(reader) })
    }

    /// About the most memory that one cursor of this package holds.
    pub(super) fn cursor_memory(&self) -> u64 {
        let memory_for = |blocks: &[Block]| {
            let content_len = blocks.iter().map(|block| block.content.len()).max()?;
            let stored_len = blocks.iter().map(|block| block.stored.len()).max()?;
            let codec = self.options.registry.get(repeats::plain_codec(&blocks[0].codec)).ok()?;
            let expanded_len = if self.manifest.has_repeats(&blocks[0]) { content_len } else { 0 };
            // The stored bytes count twice, because a decoder may keep a copy of what it is given.
            Some(codec.decoder_memory(content_len).saturating_add(expanded_len + 2 * stored_len.min(2 * LONGEST_READ)))
        };
        *self.cursor_memory.get_or_init(|| {
            let by_codec = self.manifest.blocks.chunk_by(|first, second| first.codec == second.codec);
            by_codec.filter_map(memory_for).max().unwrap_or(0)
        })
    }

    /// How many threads may read entries at once within the memory budget. Each is allowed three cursors: the one in
    /// use, an idle one, and one for the threads that help with a large entry.
    pub(super) fn reading_threads(&self) -> usize {
        self.options.control.workers(self.cursor_memory().saturating_mul(3).saturating_add(LONGEST_READ))
    }

    /// The memory that idle cursors can come to hold while entries are read in any order.
    pub(crate) fn idle_memory(&self) -> u64 {
        self.cursor_memory().saturating_mul(self.reading_threads().min(self.manifest.blocks.len()) as u64)
    }
}
