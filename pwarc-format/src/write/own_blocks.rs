//! Writing version 1, in which each entry has a block of its own.

use std::io::Write;
use std::iter::Peekable;

use pwarc_core::json::Object;
use pwarc_core::{Control, Digest, Pipeline, ReadAt};

use super::coder::{Coder, Method};
use super::new_entry::{about_entry, open};
use super::output::Output;
use crate::batch::{BatchSize, total_size};
use crate::fields::{set_codec, set_content};
use crate::{Entry, NewEntry, Options, Package, Result};

/// An entry up to this size is one thread's job, in memory. A larger one is streamed, and its encoder gets all threads.
const HOLD_UP_TO: u64 = 16 << 20;

/// Compresses `entries` and adds them in their order.
pub(super) fn add<W: Write>(
    output: &mut Output<W>,
    entries: Vec<NewEntry<'_>>,
    method: &Method,
    options: &Options,
) -> Result<()> {
    let small_sizes = entries.iter().map(NewEntry::expected_size).filter(|&size| size <= HOLD_UP_TO);
    let largest_small = small_sizes.max().unwrap_or(0);
    let pipeline = Pipeline::new(&options.control).memory_per_worker(largest_small + method.memory(largest_small));
    let worker_options = options.clone().control(&options.control.shared_among(pipeline.workers().min(entries.len())));

    let mut entries = entries.into_iter().peekable();
    while entries.peek().is_some() {
        pipeline
            .jobs(std::iter::from_fn(|| next_batch(&mut entries)))
            .weight(|batch| total_size(batch.iter().map(NewEntry::expected_size)))
            .worker_state(Worker::default)
            .run(
                |worker, batch| {
                    batch.into_iter().map(|entry| worker.encode(entry, method, &worker_options)).collect::<Result<_>>()
                },
                |encoded: Vec<(Object<'_>, Vec<u8>)>| {
                    for (fields, block) in encoded {
                        let stored = output.write(&block)?;
                        output.push_own_entry(fields, stored)?;
                    }
                    Ok(())
                },
            )?;
        if let Some(large) = entries.next() {
            add_large(output, large, method, options)?;
        }
    }
    Ok(())
}

/// The next few small entries. `None` at a large one, and at the end.
fn next_batch<'a>(entries: &mut Peekable<impl Iterator<Item = NewEntry<'a>>>) -> Option<Vec<NewEntry<'a>>> {
    let mut batch = BatchSize::default();
    let mut taken = Vec::new();
    while !batch.is_full()
        && let Some(entry) = entries.next_if(|entry| entry.expected_size() <= HOLD_UP_TO)
    {
        batch.add(entry.expected_size());
        taken.push(entry);
    }
    (!taken.is_empty()).then_some(taken)
}

fn add_large<W: Write>(output: &mut Output<W>, entry: NewEntry<'_>, method: &Method, options: &Options) -> Result<()> {
    let NewEntry { mut fields, content } = entry;
    let start = output.position();
    let mut opened = open(&*content, &mut fields, options).map_err(|error| about_entry(error, &fields))?;
    let digest = Coder::default()
        .encode_stream(method, &mut opened.reader, opened.size, &mut output.writer, &options.control)
        .map_err(|error| about_entry(error, &fields))?;
    set_content(&mut fields, opened.size, digest);
    set_codec(&mut fields, &method.codec_name);
    output.push_own_entry(fields, output.written_since(start)?)
}

/// What one thread keeps from entry to entry.
#[derive(Default)]
struct Worker {
    coder: Coder,
    buffer: Vec<u8>,
}

impl Worker {
    /// The fields and the block of a small entry.
    fn encode<'a>(&mut self, entry: NewEntry<'a>, method: &Method, options: &Options) -> Result<(Object<'a>, Vec<u8>)> {
        let NewEntry { mut fields, content } = entry;
        let block = open(&*content, &mut fields, options).and_then(|mut opened| {
            let (block, digest) = self.compress(&mut opened.reader, opened.size, method, &options.control)?;
            set_content(&mut fields, opened.size, digest);
            Ok(block)
        });
        let block = block.map_err(|error| about_entry(error, &fields))?;
        set_codec(&mut fields, &method.codec_name);
        Ok((fields, block))
    }

    /// The block for `size` bytes of `input`, and the digest of those bytes.
    fn compress(
        &mut self,
        input: &mut dyn std::io::Read,
        size: u64,
        method: &Method,
        control: &Control,
    ) -> Result<(Vec<u8>, Digest)> {
        if size > HOLD_UP_TO {
            // The content has grown since the work was planned.
            let mut block = Vec::new();
            let digest = self.coder.encode_stream(method, input, size, &mut block, control)?;
            return Ok((block, digest));
        }
        let len = size as usize;
        self.buffer.resize(len.max(self.buffer.len()), 0);
        let content = &mut self.buffer[..len];
        input.read_exact(content)?;
        let digest = Digest::of(content);
        Ok((self.coder.encode(method, content, control)?, digest))
    }
}

/// Copies `entries` of a version 1 package, each with its block as it is.
pub(super) fn copy<W: Write>(
    output: &mut Output<W>,
    package: &Package<impl ReadAt>,
    entries: Vec<(&Entry, Object<'_>)>,
    control: &Control,
) -> Result<()> {
    for (entry, fields) in entries {
        let stored = output.copy_block(package, &package.manifest.blocks[entry.blocks.start], control)?;
        output.push_own_entry(fields, stored)?;
    }
    Ok(())
}
