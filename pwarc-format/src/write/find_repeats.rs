//! Finding the [repeats](crate::repeats) in an entry that fills several blocks.
//!
//! A codec sees one block at a time, so it would store an image again in each block that holds it. Images are long
//! strings of base64. Every long run of bytes without a quote or comma is therefore cut into chunks, counted from the
//! start of the run, and a chunk whose SHA-256 digest has been seen before becomes a repeat.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use memchr::{memchr2, memrchr2};
use pwarc_core::{Digest, Span};

use crate::Result;
use crate::repeats::{Repeat, SHORTEST_REPEAT};

const CHUNK_LEN: usize = SHORTEST_REPEAT as usize;
/// Shorter runs are left to the codec.
const SHORTEST_RUN: usize = 32 << 10;
/// The most chunks that are remembered. They stand for 2 GiB of runs, and take about 50 MiB of memory.
const MAX_CHUNKS: usize = 1 << 19;

/// Where a chunk is stored.
#[derive(Clone, Copy)]
struct Place {
    /// The number of the block, counted from the entry's first.
    block: u32,
    /// The chunk's offset among the literals of that block.
    offset: u32,
}

/// Finds the repeats in the blocks of one entry.
#[derive(Default)]
pub(super) struct RepeatFinder {
    chunks: HashMap<Digest, Place>,
    /// How many blocks it has been given.
    blocks: u32,
    /// How long the run at the end of the last block is so far. It may go on in the next block.
    open_run_len: usize,
}

impl RepeatFinder {
    /// Takes the repeats out of `content`, which is the entry's next block, so that only the literals are left.
    pub fn take_repeats(&mut self, content: &mut Vec<u8>) -> Result<Vec<Repeat>> {
        let mut repeats: Vec<Repeat> = Vec::new();
        let mut repeated_len = 0;
        for start in self.chunk_starts(content) {
            let chunk = &content[start..][..CHUNK_LEN];
            if !is_varied(chunk) {
                continue;
            }
            let here = Place { block: self.blocks, offset: (start - repeated_len) as u32 };
            let has_room = self.chunks.len() < MAX_CHUNKS;
            match self.chunks.entry(Digest::of(chunk)) {
                Entry::Occupied(known) => {
                    let Place { block, offset } = *known.get();
                    let blocks_back = (self.blocks - block) as usize;
                    let source = Span::new(offset.into(), SHORTEST_REPEAT)?;
                    push_joined(&mut repeats, Repeat { start: start as u64, blocks_back, source })?;
                    repeated_len += CHUNK_LEN;
                }
                Entry::Vacant(unknown) if has_room => _ = unknown.insert(here),
                Entry::Vacant(_) => {}
            }
        }
        self.blocks += 1;
        remove(content, &repeats);
        Ok(repeats)
    }

    /// The offsets of the whole chunks in the long runs of `content`.
    fn chunk_starts(&mut self, content: &[u8]) -> Vec<usize> {
        let run_end = |from: usize| memchr2(b'"', b',', &content[from..]).map_or(content.len(), |index| from + index);
        let chunks_in = |run: Range<usize>| (run.start..(run.end + 1).saturating_sub(CHUNK_LEN)).step_by(CHUNK_LEN);
        let mut starts = Vec::new();

        let mut position = run_end(0);
        if self.open_run_len + position >= SHORTEST_RUN {
            let first_chunk = self.open_run_len.next_multiple_of(CHUNK_LEN) - self.open_run_len;
            starts.extend(chunks_in(first_chunk..position));
        }
        // `position` is always at the end of a run. Looking backwards from further on skips most of ordinary text.
        while let Some(ahead) = content.get(position + 1..position + 1 + SHORTEST_RUN) {
            let run_start = position + 1;
            match memrchr2(b'"', b',', ahead) {
                Some(index) => position = run_start + index,
                None => {
                    position = run_end(run_start);
                    starts.extend(chunks_in(run_start..position));
                }
            }
        }
        self.open_run_len = match memrchr2(b'"', b',', content) {
            Some(index) => content.len() - index - 1,
            None => self.open_run_len + content.len(),
        };
        starts
    }
}

/// Whether `chunk` starts with many different bytes, as base64 does. Padding and other simple patterns take less space
/// when they are left to the codec.
fn is_varied(chunk: &[u8]) -> bool {
    let seen = chunk[..256].iter().fold(0u128, |seen, byte| seen | 1 << (byte % 128));
    seen.count_ones() >= 32
}

/// Adds `next` to `repeats`, as a part of the last one if it continues that.
fn push_joined(repeats: &mut Vec<Repeat>, next: Repeat) -> Result<()> {
    match repeats.last_mut() {
        Some(last)
            if last.end() == next.start
                && last.blocks_back == next.blocks_back
                && last.source.end() == next.source.start() =>
        {
            last.source = Span::new(last.source.start(), last.source.len() + next.source.len())?;
        }
        _ => repeats.push(next),
    }
    Ok(())
}

/// Removes the bytes of `repeats` from `content`.
fn remove(content: &mut Vec<u8>, repeats: &[Repeat]) {
    let Some(first) = repeats.first() else { return };
    let mut kept_len = first.start as usize;
    let next_starts = repeats[1..].iter().map(|repeat| repeat.start as usize).chain([content.len()]);
    for (repeat, next_start) in repeats.iter().zip(next_starts) {
        let literals = repeat.end() as usize..next_start;
        content.copy_within(literals.clone(), kept_len);
        kept_len += literals.len();
    }
    content.truncate(kept_len);
}
