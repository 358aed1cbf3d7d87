//! A whole entry into a writer. A large one is spread over threads.

use std::cell::RefCell;
use std::io::{Read, Write};

use pwarc_core::{Control, Hasher, Pipeline, ReadAt, Span, copy_hashing};

use super::entry_reader::{EntryReader, check_digest};
use crate::{Entry, Error, Package, Result};

/// Decoded bytes are handled in steps that stay in the processor's cache.
const STEP: u64 = 128 << 10;
/// A smaller entry is not worth a second thread.
const LARGE: u64 = 4 << 20;

/// The threads that `entry` may use while `total` bytes are read beside one another.
pub(crate) fn share(control: &Control, entry: &Entry, total: u64) -> Control {
    let threads = control.threads() as f64 * entry.size() as f64 / total.max(1) as f64;
    control.clone().with_threads((threads.round() as usize).max(1))
}

impl<S: ReadAt> Package<S> {
    /// Writes the content of `entry` to `output`, and reports it as progress. After an error, what it wrote is unsound.
    pub(crate) fn pour(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let poured = if entry.size() < LARGE || control.threads() == 1 {
            self.pour_alone(entry, output, control)
        } else if entry.blocks.len() > 1 {
            self.pour_blocks(entry, output, control)
        } else {
            self.pour_stream(entry, output, control)
        };
        poured.map_err(|error| error.in_entry(entry.id()).in_file(self.path.as_deref()))
    }

    fn pour_alone(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let (mut reader, mut buffer) = (self.reader(entry), vec![0; entry.size().clamp(1, STEP) as usize]);
        while let len @ 1.. = reader.read(&mut buffer)? {
            output.write_all(&buffer[..len])?;
            control.advance(len as u64)?;
        }
        Ok(())
    }

    /// One stream has to be decoded in order, but another thread can hash it.
    fn pour_stream(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let (mut reader, mut hasher) = (EntryReader::new(self, entry, None), Hasher::new());
        copy_hashing(&mut reader, entry.size(), &mut [&mut hasher], &mut |bytes| output.write_all(bytes), control)?;
        check_digest(entry, hasher.finish())
    }

    /// Workers decode the blocks, and this thread hashes and writes them.
    fn pour_blocks(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let blocks = self.manifest.blocks.get(entry.blocks.clone()).ok_or_else(super::foreign)?;
        let parts = entry.blocks.clone().zip(blocks);
        let parts = parts.filter_map(|(index, block)| Some((index, block.content.intersect(entry.content)?)));
        // One block more than threads, so that none waits while the last is written. Buffers go round.
        let (threads, spare, mut hasher) = (control.threads() as u64, RefCell::new(Vec::new()), Hasher::new());
        Pipeline::new(control).budget_per_thread(threads + 1).run(
            parts.map(|(index, part)| Ok::<_, Error>((index, part, spare.take()))),
            |_| threads,
            || (),
            |(), (index, part, mut content)| self.read_part(index, part, &mut content, 0).map(|()| content),
            |content| {
                for bytes in content.chunks(STEP as usize) {
                    hasher.update(bytes);
                    output.write_all(bytes)?;
                }
                Ok(control.advance(content.len() as u64).map(|()| drop(spare.replace(content)))?)
            },
        )?;
        check_digest(entry, hasher.finish())
    }

    /// Makes `content` end with `part` of block `index`, after its first `keep` bytes. No hash is checked.
    pub(crate) fn read_part(&self, index: usize, part: Span, content: &mut Vec<u8>, keep: usize) -> Result<()> {
        let (mut cursor, mut filled) = (self.cursor(index, part.start())?, keep);
        // The size is only a claim, so memory follows what really comes out.
        for step in part.chunks(16 << 20) {
            let end = filled + step.len() as usize;
            content.resize(end.max(content.len()), 0);
            self.cursors.fill(&mut cursor, &mut content[filled..end])?;
            filled = end;
        }
        content.truncate(filled);
        self.cursors.put_back(cursor);
        Ok(())
    }
}
