//! Writing version 2, in which entries share blocks.

use std::cell::RefCell;
use std::io::Write;

use pwarc_core::json::Object;
use pwarc_core::{Hasher, Pipeline};

use super::coder::{Coder, Method};
use super::find_repeats::RepeatFinder;
use super::new_entry::{about_entry, open};
use super::output::{Output, PlacedEntry};
use crate::batch::total_size;
use crate::fields::set_content;
use crate::repeats::{self, Repeat};
use crate::{Content, NewEntry, Opened, Options, Result};

/// A block holds one entry for so many bytes of its size, at most. To read one entry quickly, its block's index must
/// be short, and tiny entries gain little from a large block.
const BYTES_PER_ENTRY: u64 = 4 << 10;
/// A block may hold this many entries, however small it is.
const ENTRIES_IN_ANY_BLOCK: u64 = 1024;

/// Fills blocks with `entries` in their order. An entry starts a new block unless it fits into the current one.
pub(super) fn add<W: Write>(
    output: &mut Output<W>,
    entries: Vec<NewEntry<'_>>,
    block_size: u64,
    method: &Method,
    options: &Options,
) -> Result<()> {
    let control = &options.control;
    let expected_size = total_size(entries.iter().map(NewEntry::expected_size));
    let pipeline = Pipeline::new(control)
        .memory_per_worker(method.memory(block_size.min(expected_size)))
        // One block more than there are threads may be in flight, so that no thread waits for the reading.
        .budget_per_thread(block_size + block_size / control.threads() as u64);
    // With fewer blocks than threads, the spare threads are shared out among the encoders.
    let busy_workers = (pipeline.workers() as u64).min(expected_size.div_ceil(block_size)).max(1) as usize;
    let block_control = control.shared_among(busy_workers).with_threads(control.threads() / busy_workers);

    // The contents stay here while the filler borrows them, and only the fields move on to the manifest.
    let (fields, contents): (Vec<_>, Vec<_>) = entries.into_iter().map(|entry| (entry.fields, entry.content)).unzip();
    let waiting = fields.into_iter().zip(contents.iter().map(|content| &**content));
    let position = output.manifest.content_len();
    let mut filler = BlockFiller { waiting, unfinished: None, position, block_size, options };
    // The buffer of a written block is used again, because fresh memory costs more time than reading into it does.
    let spare_buffer = RefCell::new(Vec::new());
    pipeline
        .try_jobs(std::iter::from_fn(|| filler.next_block(spare_buffer.take()).transpose()))
        .weight(|_| block_size)
        .worker_state(Coder::default)
        .run(
            |coder, block| Ok((coder.encode(method, &block.literals, &block_control)?, block)),
            |(stream, block)| {
                write_block(output, &block, &stream, method)?;
                control.advance(block.size - block.literals.len() as u64)?;
                spare_buffer.replace(block.literals);
                output.end_shared_block(block.ending)
            },
        )
}

/// Adds `block`, whose literals have been compressed to `stream`, unless it holds only empty entries.
fn write_block<W: Write>(
    output: &mut Output<W>,
    block: &FilledBlock<'_>,
    stream: &[u8],
    method: &Method,
) -> Result<()> {
    if block.size == 0 {
        return Ok(());
    }
    let start = output.position();
    let mut codec = method.codec_name.clone();
    if !block.repeats.is_empty() {
        output.write(&repeats::write_table(&block.repeats))?;
        codec = format!("{codec}{}", repeats::SUFFIX).into();
    }
    output.write(stream)?;
    output.push_shared_block(output.written_since(start)?, block.size, &codec, Some(method.level))
}

/// A block before compression.
struct FilledBlock<'a> {
    /// The length of its content.
    size: u64,
    /// Its content without the repeats.
    literals: Vec<u8>,
    repeats: Vec<Repeat>,
    /// The entries whose last byte is in this block.
    ending: Vec<PlacedEntry<'a>>,
}

/// Reads entries one after the other, and cuts their contents into blocks.
struct BlockFiller<'a, 'c, I> {
    /// The fields and content of each entry that has not been opened yet.
    waiting: I,
    /// The entry that did not fit, or not wholly, into the last block.
    unfinished: Option<OpenEntry<'a, 'c>>,
    /// The length of the joined contents so far.
    position: u64,
    block_size: u64,
    options: &'c Options,
}

struct OpenEntry<'a, 'c> {
    fields: Object<'a>,
    opened: Opened<'c>,
    /// How many of its bytes have not been read yet.
    remaining: u64,
    hasher: Hasher,
    /// Only an entry that fills several blocks is searched for repeats.
    repeat_finder: Option<RepeatFinder>,
}

impl OpenEntry<'_, '_> {
    /// Appends the next `len` bytes of the entry to `content`.
    fn read_into(&mut self, content: &mut Vec<u8>, len: u64) -> Result<()> {
        let start = content.len();
        content.resize(start + len as usize, 0);
        self.opened.reader.read_exact(&mut content[start..]).map_err(|error| about_entry(error, &self.fields))?;
        self.hasher.update(&content[start..]);
        self.remaining -= len;
        Ok(())
    }
}

impl<'a: 'c, 'c, I: Iterator<Item = (Object<'a>, &'c (dyn Content + 'a))>> BlockFiller<'a, 'c, I> {
    /// Fills the buffer `content` with the next block. `None` once all entries are in blocks.
    fn next_block(&mut self, mut content: Vec<u8>) -> Result<Option<FilledBlock<'a>>> {
        content.clear();
        let start = self.position;
        let mut repeats = Vec::new();
        let mut ending = Vec::new();
        let most_entries = (self.block_size / BYTES_PER_ENTRY).max(ENTRIES_IN_ANY_BLOCK) as usize;
        // A block with repeats holds only one entry, so that removing another entry never has to change it.
        while repeats.is_empty()
            && ending.len() < most_entries
            && let Some(mut entry) = self.next_entry()?
        {
            let room = self.block_size - content.len() as u64;
            if entry.remaining <= room || content.is_empty() {
                let len = entry.remaining.min(room);
                content.reserve_exact(room as usize);
                entry.read_into(&mut content, len)?;
                self.position += len;
                if let Some(finder) = &mut entry.repeat_finder {
                    repeats = finder.take_repeats(&mut content)?;
                }
            }
            if entry.remaining > 0 {
                self.unfinished = Some(entry);
                break;
            }
            let size = entry.opened.size;
            set_content(&mut entry.fields, size, entry.hasher.finish());
            ending.push(PlacedEntry { fields: entry.fields, start: self.position - size });
        }
        let size = self.position - start;
        let is_empty = size == 0 && ending.is_empty();
        Ok((!is_empty).then_some(FilledBlock { size, literals: content, repeats, ending }))
    }

    fn next_entry(&mut self) -> Result<Option<OpenEntry<'a, 'c>>> {
        if let Some(entry) = self.unfinished.take() {
            return Ok(Some(entry));
        }
        let Some((mut fields, content)) = self.waiting.next() else { return Ok(None) };
        let opened = open(content, &mut fields, self.options).map_err(|error| about_entry(error, &fields))?;
        let repeat_finder = (opened.size > self.block_size).then(RepeatFinder::default);
        Ok(Some(OpenEntry { fields, remaining: opened.size, opened, hasher: Hasher::new(), repeat_finder }))
    }
}
