//! Version 2: blocks that entries share.

use std::cell::RefCell;
use std::io::Write;

use pwarc_core::json::Object;
use pwarc_core::{Hasher, Pipeline, ReadAt, Span};

use super::coder::{Coder, Method};
use super::new_entry::{blame, open};
use super::output::{Output, set_content};
use crate::manifest::Block;
use crate::{Content, Entry, Error, NewEntry, Opened, Options, Package, Result};

/// The entries that end in a block, each with the start of its content.
type Ending<'a> = Vec<(Object<'a>, u64)>;
/// The pieces of entries that a block holds.
type Parts<'a> = Vec<(&'a Entry, Span)>;

/// Fills blocks with `entries` in their order. An entry starts a new block unless it fits into the open one.
pub(super) fn add<W: Write>(
    output: &mut Output<W>,
    entries: Vec<NewEntry<'_>>,
    block_size: u64,
    method: &Method,
    options: &Options,
) -> Result<()> {
    // Threads that no block occupies are left to the codec.
    let blocks = super::total(entries.iter().map(|entry| entry.content.expected_size())).div_ceil(block_size);
    let share = (options.control.threads() as u64 / blocks.max(1)).max(1);
    let for_block = options.clone().control(&options.control.clone().with_threads(share as usize));
    let (fields, contents): (Vec<_>, Vec<_>) = entries.into_iter().map(|entry| (entry.fields, entry.content)).unzip();
    let waiting = fields.into_iter().zip(contents.iter().map(|content| &**content));
    let mut filler = Filler { waiting, current: None, position: output.manifest.content_len(), block_size, options };
    // One block more than threads, so that none waits while the next is read.
    let budget = block_size + block_size / options.control.threads() as u64;
    // Buffers go round, since fresh memory costs more than reading a block into it does.
    let spare = RefCell::new(Vec::new());
    Pipeline::new(&options.control).budget_per_thread(budget).run(
        std::iter::from_fn(|| filler.next_block(spare.take()).transpose()),
        |_| block_size,
        Coder::default,
        |coder, (content, ending)| Ok((coder.encode(method, &content, &for_block)?, content, ending)),
        |(stream, content, ending)| {
            let size = content.len() as u64;
            spare.replace(content);
            if size > 0 {
                let (stored, content) = (output.write(&stream)?, Span::new(output.manifest.content_len(), size)?);
                output.manifest.blocks.push(Block {
                    stored,
                    content,
                    codec: method.codec.clone(),
                    level: Some(method.level),
                });
            }
            end_block(output, ending)
        },
    )
}

fn end_block<W: Write>(output: &mut Output<W>, ending: Ending<'_>) -> Result<()> {
    ending.into_iter().try_for_each(|(fields, start)| output.push_shared(fields, start))?;
    output.describe_new()
}

struct Filler<'a, 'c, I> {
    waiting: I,
    current: Option<Reading<'a, 'c>>,
    /// The length of the content that blocks have taken.
    position: u64,
    block_size: u64,
    options: &'c Options,
}

struct Reading<'a, 'c> {
    fields: Object<'a>,
    opened: Opened<'c>,
    taken: u64,
    hasher: Hasher,
}

impl<'a: 'c, 'c, I: Iterator<Item = (Object<'a>, &'c (dyn Content + 'a))>> Filler<'a, 'c, I> {
    fn next_block(&mut self, mut content: Vec<u8>) -> Result<Option<(Vec<u8>, Ending<'a>)>> {
        content.clear();
        let mut ending = Vec::new();
        while let Some(mut reading) = self.next_entry()? {
            let (left, room) = (reading.opened.size - reading.taken, self.block_size - content.len() as u64);
            if left <= room || content.is_empty() {
                let filled = content.len();
                content.reserve_exact(room as usize);
                content.resize(filled + left.min(room) as usize, 0);
                reading
                    .opened
                    .reader
                    .read_exact(&mut content[filled..])
                    .map_err(|error| blame(error, &reading.fields))?;
                reading.hasher.update(&content[filled..]);
                reading.taken += left.min(room);
                self.position += left.min(room);
            }
            if left > room {
                self.current = Some(reading);
                break;
            }
            set_content(&mut reading.fields, reading.taken, reading.hasher.finish());
            ending.push((reading.fields, self.position - reading.taken));
        }
        Ok((!content.is_empty() || !ending.is_empty()).then_some((content, ending)))
    }

    fn next_entry(&mut self) -> Result<Option<Reading<'a, 'c>>> {
        if self.current.is_some() {
            return Ok(self.current.take());
        }
        let Some((mut fields, content)) = self.waiting.next() else { return Ok(None) };
        let opened = open(content, &mut fields, self.options).map_err(|error| blame(error, &fields))?;
        Ok(Some(Reading { fields, opened, taken: 0, hasher: Hasher::new() }))
    }
}

/// Copies `entries` of a version 2 package. A block that they fill is copied as it is; of any other, only their bytes
/// are compressed anew, so nothing of the rest remains.
pub(super) fn copy<W: Write, S: ReadAt>(
    output: &mut Output<W>,
    package: &Package<S>,
    mut entries: Vec<(&Entry, Object<'_>)>,
    options: &Options,
) -> Result<()> {
    entries.sort_by_key(|(entry, _)| entry.content);
    let blocks = &package.manifest.blocks;
    let mut plan: Vec<(usize, Parts<'_>, Ending<'_>)> = Vec::new();
    let mut position = output.manifest.content_len();
    for (entry, fields) in entries {
        for index in entry.blocks.clone() {
            if plan.last().is_none_or(|(last, ..)| *last != index) {
                plan.push((index, Vec::new(), Vec::new()));
            }
            let last = plan.len() - 1;
            plan[last].1.extend(blocks[index].content.intersect(entry.content).map(|part| (entry, part)));
        }
        match plan.last_mut() {
            Some((.., ending)) => ending.push((fields, position)),
            None => output.push_shared(fields, position)?,
        }
        position += entry.size();
    }
    let size = |parts: &[(&Entry, Span)]| parts.iter().map(|(_, part)| part.len()).sum::<u64>();
    Pipeline::new(&options.control).run(
        plan.into_iter().map(Ok::<_, Error>),
        |(_, parts, _)| size(parts).min(16 << 20),
        Coder::default,
        |coder, (index, parts, ending)| {
            let (block, size) = (&blocks[index], size(&parts));
            if size == block.content.len() {
                return Ok((block, None, size, ending));
            }
            let mut content = Vec::with_capacity(size as usize);
            for (entry, part) in parts {
                read_part(package, index, entry, part, &mut content)?;
            }
            let method = Method::new(&block.codec, block.level, options)?;
            Ok((block, Some(coder.encode(&method, &content, options)?), size, ending))
        },
        |(block, stream, size, ending)| {
            let stored = match stream {
                Some(stream) => output.write(&stream)?,
                None => output.copy(package.source(), block, &options.control)?,
            };
            let content = Span::new(output.manifest.content_len(), size)?;
            output.manifest.blocks.push(Block { stored, content, ..block.clone() });
            end_block(output, ending)
        },
    )
}

/// Appends the `part` of `entry` that lies in block `index`. Damage is refused rather than compressed anew.
fn read_part<S: ReadAt>(
    package: &Package<S>,
    index: usize,
    entry: &Entry,
    part: Span,
    content: &mut Vec<u8>,
) -> Result<()> {
    let control = package.options.control.without_progress().with_threads(1);
    if part == entry.content {
        return package.pour(entry, content, &control);
    }
    package.pour(entry, &mut std::io::sink(), &control)?;
    package.read_part(index, part, content, content.len())
}
