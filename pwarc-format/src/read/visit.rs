//! Work on many entries at once, on several threads.

use pwarc_core::{Cancelled, Pipeline, ReadAt};

use crate::batch::{BatchSize, total_size};
use crate::{Entry, Package};

/// A result may be as large as its entry, but a batch never counts as more than this. Otherwise one huge entry would
/// use up the pipeline's budget and leave the other threads idle.
const HEAVIEST_BATCH: u64 = 4 << 20;

impl<S: ReadAt> Package<S> {
    /// Calls `work` for each of `entries` on several threads, and `sink` with the results on the calling thread.
    ///
    /// Both go in the order in which the entries are stored. When `work` reads its entry, each shared block is decoded
    /// only once, and neighbouring blocks are fetched together in reads of about 4 MiB.
    ///
    /// # Errors
    /// The first error of `work` or `sink`, or [`Cancelled`].
    pub fn visit<'a, R: Send, E: Send + From<Cancelled>>(
        &self,
        entries: impl IntoIterator<Item = &'a Entry>,
        work: impl Fn(&'a Entry) -> Result<R, E> + Sync,
        mut sink: impl FnMut(&'a Entry, R) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|entry| entry.content.start());
        let _plan = self.plan_reading(entries.iter().copied());
        let control = self.options.control.clone().with_threads(self.reading_threads());
        Pipeline::new(&control)
            .jobs(batches(&entries))
            .weight(|batch| total_size(batch.iter().map(|entry| entry.size())).min(HEAVIEST_BATCH))
            .run(
                |batch| batch.iter().map(|&entry| Ok((entry, work(entry)?))).collect::<Result<Vec<_>, E>>(),
                |results| results.into_iter().try_for_each(|(entry, result)| sink(entry, result)),
            )
    }
}

/// Cuts `entries` into the jobs of single threads. Entries that share a block stay together.
fn batches<'s, 'a>(entries: &'s [&'a Entry]) -> impl Iterator<Item = &'s [&'a Entry]> {
    let mut batch = BatchSize::default();
    let mut blocks_end = 0;
    entries.chunk_by(move |last, next| {
        batch.add(last.size());
        blocks_end = last.blocks.end.max(blocks_end);
        let shares_block = next.blocks.start < blocks_end;
        let continues = shares_block || !batch.is_full();
        if !continues {
            batch = BatchSize::default();
        }
        continues
    })
}
