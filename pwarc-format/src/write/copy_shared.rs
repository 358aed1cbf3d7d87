//! Copying entries from one version 2 package to another.

use std::io::{self, Write};

use pwarc_core::json::Object;
use pwarc_core::{Control, Pipeline, ReadAt, Span};

use super::coder::{Coder, Method};
use super::output::{Output, PlacedEntry};
use crate::manifest::Block;
use crate::{Entry, Error, Options, Package, Result};

/// What is kept of one block of the source.
struct KeptBlock<'a> {
    /// The block's number in the source.
    number: usize,
    block: &'a Block,
    /// The entries with bytes in the block, each with the range of those bytes in the source's joined contents.
    parts: Vec<(&'a Entry, Span)>,
    /// The entries whose last byte is in the block.
    ending: Vec<PlacedEntry<'a>>,
}

impl KeptBlock<'_> {
    fn size(&self) -> u64 {
        self.parts.iter().map(|(_, part)| part.len()).sum()
    }

    /// How the kept bytes are compressed anew. `None` if the whole block is kept, and so can be copied as it is.
    fn method(&self, options: &Options) -> Result<Option<Method>> {
        let is_whole = self.size() == self.block.content.len();
        if is_whole { Ok(None) } else { Method::new(&self.block.codec, self.block.level, options).map(Some) }
    }

    /// The kept bytes. Every entry is checked against its hash, so that damage is not compressed anew and hidden.
    fn read(&self, package: &Package<impl ReadAt>, control: &Control) -> Result<Vec<u8>> {
        let mut content = Vec::with_capacity(self.size() as usize);
        for &(entry, part) in &self.parts {
            if part == entry.content {
                package.copy_to(entry, &mut content, control)?;
            } else {
                package.copy_to(entry, &mut io::sink(), control)?;
                let start = content.len();
                package.read_part(self.number, part, &mut content, start)?;
            }
        }
        Ok(content)
    }
}

/// Copies `entries`. A block that they fill is copied as it is. Of any other block only their bytes are compressed
/// anew, so that nothing of the other entries remains.
pub(super) fn copy<'a, W: Write>(
    output: &mut Output<W>,
    package: &'a Package<impl ReadAt>,
    mut entries: Vec<(&'a Entry, Object<'a>)>,
    options: &Options,
) -> Result<()> {
    entries.sort_by_key(|(entry, _)| entry.content);
    let mut kept_blocks: Vec<KeptBlock<'a>> = Vec::new();
    let mut start = output.manifest.content_len();
    for (entry, fields) in entries {
        for (number, block) in entry.blocks.clone().zip(package.manifest.blocks_of(entry)) {
            let part = block.content.intersect(entry.content).map(|part| (entry, part));
            match kept_blocks.last_mut() {
                Some(kept) if kept.number == number => kept.parts.extend(part),
                _ => kept_blocks.push(KeptBlock { number, block, parts: Vec::from_iter(part), ending: Vec::new() }),
            }
        }
        match kept_blocks.last_mut() {
            Some(kept) => kept.ending.push(PlacedEntry { fields, start }),
            None => output.push_shared_entry(PlacedEntry { fields, start })?,
        }
        start += entry.size();
    }

    let memory_for = |kept: &KeptBlock<'_>| Some(kept.size() + kept.method(options).ok()??.memory(kept.size()));
    let memory_per_worker = kept_blocks.iter().filter_map(memory_for).max().unwrap_or(0);
    let pipeline = Pipeline::new(&options.control).memory_per_worker(memory_per_worker);
    let encoding = options.control.shared_among(pipeline.workers());
    let reading = package.options.control.without_progress().with_threads(1);
    pipeline.jobs(kept_blocks).weight(|kept| kept.size().min(16 << 20)).worker_state(Coder::default).run(
        |coder, kept| {
            let new_stream = match kept.method(options)? {
                Some(method) => Some(coder.encode(&method, &kept.read(package, &reading)?, &encoding)?),
                None => None,
            };
            Ok::<_, Error>((kept, new_stream))
        },
        |(kept, new_stream)| {
            let stored = match new_stream {
                Some(stream) => output.write(&stream)?,
                None => output.copy_block(package, kept.block, &options.control)?,
            };
            output.push_shared_block(stored, kept.size(), &kept.block.codec, kept.block.level)?;
            output.end_shared_block(kept.ending)
        },
    )
}
