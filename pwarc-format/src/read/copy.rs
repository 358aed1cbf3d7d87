//! Copying a whole entry to a writer. A large entry is spread over threads.

use std::cell::RefCell;
use std::io::{Read, Write};

use pwarc_core::{Control, Hasher, Pipeline, ReadAt, Span, copy_hashing};

use super::entry_reader::{EntryReader, check_digest};
use crate::{Entry, Error, Package, Result};

/// Decoded bytes are handled in steps of this size, which stay in the processor's cache.
const STEP: u64 = 128 << 10;
/// A smaller entry is not worth a second thread.
const LARGE_ENTRY: u64 = 4 << 20;

/// The control for reading `entry` while other entries are read beside it, `total` bytes in all.
///
/// The entry gets threads and memory in proportion to its size. Only a third of the memory budget is shared out in this
/// way, because [`Package::reading_threads`] plans the rest for the cursors of the threads that read whole entries.
pub(crate) fn control_for_entry(control: &Control, entry: &Entry, total: u64) -> Control {
    let fraction = entry.size() as f64 / total.max(1) as f64;
    let threads = (control.threads() as f64 * fraction).round() as usize;
    let memory = (control.memory() as f64 * fraction / 3.0) as u64;
    control.clone().with_threads(threads.max(1)).with_memory(memory.max(1))
}

impl<S: ReadAt> Package<S> {
    /// Writes the content of `entry` to `output`, and reports it as progress. After an error, discard what was written.
    pub(crate) fn copy_to(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let result = if entry.size() < LARGE_ENTRY || control.threads() == 1 {
            self.copy_on_one_thread(entry, output, control)
        } else if entry.blocks.len() > 1 {
            self.copy_blocks_in_parallel(entry, output, control)
        } else {
            self.copy_and_hash_in_parallel(entry, output, control)
        };
        result.map_err(|error| self.about_entry(error, entry))
    }

    fn copy_on_one_thread(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let mut reader = self.reader(entry);
        let mut buffer = vec![0; entry.size().clamp(1, STEP) as usize];
        while let len @ 1.. = reader.read(&mut buffer)? {
            output.write_all(&buffer[..len])?;
            control.advance(len as u64)?;
        }
        Ok(())
    }

    /// One block has to be decoded from start to end, but a second thread can hash it meanwhile.
    fn copy_and_hash_in_parallel(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let mut reader = EntryReader::new(self, entry, None);
        let mut hasher = Hasher::new();
        let mut write = |bytes: &[u8]| output.write_all(bytes);
        copy_hashing(&mut reader, entry.size(), &mut [&mut hasher], &mut write, control)?;
        check_digest(entry, hasher.finish())
    }

    /// Workers decode the blocks, and the calling thread hashes and writes them.
    fn copy_blocks_in_parallel(&self, entry: &Entry, output: &mut dyn Write, control: &Control) -> Result<()> {
        let blocks = self.manifest.blocks.get(entry.blocks.clone()).ok_or_else(Error::foreign_entry)?;
        let parts: Vec<(usize, Span)> = (entry.blocks.clone().zip(blocks))
            .filter_map(|(number, block)| Some((number, block.content.intersect(entry.content)?)))
            .collect();
        let part_len = parts.iter().map(|(_, part)| part.len()).max().unwrap_or(0);
        let _plan = self.plan_reading([entry]);
        // A buffer that has been written out is used again, because fresh memory is slow to touch.
        let spare_buffer = RefCell::new(Vec::new());
        let mut hasher = Hasher::new();
        Pipeline::new(control)
            .memory_per_worker(self.cursor_memory())
            // One block more than there are threads may be in flight, so that no thread waits for the writing.
            .budget_per_thread(part_len + part_len.div_ceil(control.threads() as u64))
            .jobs(parts.into_iter().map(|(number, part)| (number, part, spare_buffer.take())))
            .weight(|_| part_len)
            .run(
                |(number, part, mut content)| {
                    self.read_part(number, part, &mut content, 0)?;
                    Ok::<_, Error>(content)
                },
                |content| {
                    for bytes in content.chunks(STEP as usize) {
                        hasher.update(bytes);
                        output.write_all(bytes)?;
                    }
                    control.advance(content.len() as u64)?;
                    spare_buffer.replace(content);
                    Ok(())
                },
            )?;
        check_digest(entry, hasher.finish())
    }

    /// Puts `part` of block `number` into `content`, in place of everything from `start` on. No hash is checked.
    pub(crate) fn read_part(&self, number: usize, part: Span, content: &mut Vec<u8>, start: usize) -> Result<()> {
        let mut cursor = self.cursor(number, part.start())?;
        let mut filled = start;
        // The recorded size may be false, so the buffer grows in steps, with the bytes that really come.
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
