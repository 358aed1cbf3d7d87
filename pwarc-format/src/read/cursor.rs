//! Decoders that stand somewhere in a block. They are kept between reads, so that entries read in order decode their
//! shared block once, and so that a decoder's memory is used again.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pwarc_codec::{DecodeReader, Decoder};
use pwarc_core::{ReadAt, Span, SpanReader};

use crate::{Error, ErrorKind, Package, Result};

/// A block of up to this size is fetched in one read.
const READ_SIZE: u64 = 16 << 20;

type BlockReader<S> = DecodeReader<Box<dyn Decoder>, BufReader<SpanReader<Arc<S>>>>;

pub(crate) struct Cursor<S> {
    block: usize,
    /// The block's content that is still to come.
    pub rest: Span,
    reader: BlockReader<S>,
}

pub(crate) struct Cursors<S> {
    /// Oldest first.
    idle: Mutex<Vec<Cursor<S>>>,
    /// For a damaged block: the position that cannot be reached, and why. Without this, each later entry of the block
    /// would decode it up to the damage again.
    dead_ends: Mutex<HashMap<usize, (u64, String)>>,
}

impl<S> Default for Cursors<S> {
    fn default() -> Self {
        Self { idle: Mutex::default(), dead_ends: Mutex::default() }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<S> Cursors<S> {
    pub fn put_back(&self, cursor: Cursor<S>) {
        lock(&self.idle).push(cursor);
    }
}

impl<S: ReadAt> Cursors<S> {
    /// Fills `buffer` from `cursor`. It is no longer than the rest of the block.
    pub fn fill(&self, cursor: &mut Cursor<S>, buffer: &mut [u8]) -> Result<()> {
        self.advance(cursor, buffer.len() as u64, |reader| reader.read_exact(buffer))
    }

    /// Moves `cursor` on by the `len` bytes that `take` reads or skips.
    fn advance(
        &self,
        cursor: &mut Cursor<S>,
        len: u64,
        take: impl FnOnce(&mut BlockReader<S>) -> std::io::Result<()>,
    ) -> Result<()> {
        cursor.rest = cursor.rest.split_first(len)?.1;
        take(&mut cursor.reader).map_err(Error::from).inspect_err(|error| {
            if error.kind() == ErrorKind::Damaged && !cursor.rest.is_empty() {
                lock(&self.dead_ends).insert(cursor.block, (cursor.rest.start(), error.to_string()));
            }
        })
    }
}

impl<S: ReadAt> Package<S> {
    /// A cursor in block `index`, standing at `position` of the joined contents.
    pub(crate) fn cursor(&self, index: usize, position: u64) -> Result<Cursor<S>> {
        let blocks = &self.manifest.blocks;
        let block = blocks.get(index).filter(|block| (block.content.start()..=block.content.end()).contains(&position));
        let block = block.ok_or_else(super::foreign)?;
        if let Some((_, why)) = lock(&self.cursors.dead_ends).get(&index).filter(|(end, _)| *end <= position) {
            return Err(Error::new(ErrorKind::Damaged, why));
        }
        let resumes =
            |cursor: &Cursor<S>| cursor.block == index && !cursor.rest.is_empty() && cursor.rest.start() <= position;
        let same_codec = |cursor: &Cursor<S>| blocks[cursor.block].codec == block.codec;
        let taken = {
            let mut idle = lock(&self.cursors.idle);
            let resumable = idle.iter().enumerate().filter(|(_, cursor)| resumes(cursor));
            let choice = (resumable.max_by_key(|(_, cursor)| cursor.rest.start()).map(|(at, _)| at))
                .or_else(|| idle.iter().position(|cursor| cursor.rest.is_empty() && same_codec(cursor)))
                // Other threads may be about to resume theirs; beyond that many, the oldest is stale.
                .or((idle.len() >= self.options.control.threads()).then_some(0));
            choice.map(|at| idle.remove(at))
        };
        let mut cursor = match taken {
            Some(cursor) if resumes(&cursor) => cursor,
            spare => {
                let decoder = match spare.filter(same_codec) {
                    Some(cursor) => cursor.reader.into_decoder(),
                    None => self.options.registry.get(&block.codec)?.decoder()?,
                };
                let stored = SpanReader::new(self.source.clone(), block.stored);
                let input = BufReader::with_capacity(block.stored.len().min(READ_SIZE) as usize, stored);
                let mut reader = DecodeReader::new(decoder, input, block.content.len())?;
                if block.content.is_empty() {
                    // No caller will ask for a byte, and the stream still has to be checked.
                    reader.read_to_end(&mut Vec::new())?;
                }
                Cursor { block: index, rest: block.content, reader }
            }
        };
        let len = position - cursor.rest.start();
        self.cursors.advance(&mut cursor, len, |reader| Ok(reader.skip(len)?))?;
        Ok(cursor)
    }
}
