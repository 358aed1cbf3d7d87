//! Decoders that stand somewhere in a block. They are kept between reads, so that entries read in order decode their
//! shared block once, and so that a decoder's memory is used again.

use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pwarc_codec::{DecodeReader, Decoder};
use pwarc_core::{ReadAt, Span, SpanReader};

use crate::{Package, Result};

/// A block of up to this size is fetched in one read.
const READ_SIZE: u64 = 16 << 20;
/// Decoded bytes are handled in steps that stay in the processor's cache.
pub(super) const STEP: u64 = 128 << 10;

pub(crate) struct Cursor<S> {
    block: usize,
    /// The block's content that is still to come.
    pub rest: Span,
    reader: DecodeReader<Box<dyn Decoder>, BufReader<SpanReader<Arc<S>>>>,
}

impl<S: ReadAt> Cursor<S> {
    /// Fills `buffer`, which is no longer than the rest of the block.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.rest = self.rest.split_first(buffer.len() as u64)?.1;
        Ok(self.reader.read_exact(buffer)?)
    }
}

/// The idle cursors, oldest first.
pub(crate) struct Cursors<S>(Mutex<Vec<Cursor<S>>>);

impl<S> Default for Cursors<S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S> Cursors<S> {
    fn lock(&self) -> MutexGuard<'_, Vec<Cursor<S>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn put_back(&self, cursor: Cursor<S>) {
        self.lock().push(cursor);
    }
}

impl<S: ReadAt> Package<S> {
    /// A cursor in block `index`, standing at `position` of the joined contents.
    pub(crate) fn cursor(&self, index: usize, position: u64) -> Result<Cursor<S>> {
        let blocks = &self.manifest.blocks;
        let block = blocks.get(index).filter(|block| (block.content.start()..=block.content.end()).contains(&position));
        let block = block.ok_or_else(super::foreign)?;
        let resumes =
            |cursor: &Cursor<S>| cursor.block == index && !cursor.rest.is_empty() && cursor.rest.start() <= position;
        let same_codec = |cursor: &Cursor<S>| blocks[cursor.block].codec == block.codec;
        let taken = {
            let mut idle = self.cursors.lock();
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
        let skipped = Span::first(position - cursor.rest.start());
        let mut scratch = vec![0; skipped.len().min(STEP) as usize];
        for step in skipped.chunks(STEP) {
            cursor.fill(&mut scratch[..step.len() as usize])?;
        }
        Ok(cursor)
    }
}
