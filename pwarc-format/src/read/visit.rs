//! Many entries at once, on several threads.

use std::io;
use std::ops::Deref;

use pwarc_core::{Cancelled, Pipeline, ReadAt};

use super::share;
use crate::run::has_room;
use crate::{Entry, Error, ErrorKind, Package, Result};

/// The bad entries that [`Package::verify`] found, each with what is wrong. It is empty if all are sound.
#[derive(Debug)]
#[must_use = "`verify` succeeds on a damaged package too; this says whether it is sound"]
pub struct Damage<'a>(Vec<(&'a Entry, Error)>);

impl<'a> Deref for Damage<'a> {
    type Target = [(&'a Entry, Error)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> IntoIterator for Damage<'a> {
    type Item = (&'a Entry, Error);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, 'b> IntoIterator for &'b Damage<'a> {
    type Item = &'b (&'a Entry, Error);
    type IntoIter = std::slice::Iter<'b, (&'a Entry, Error)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<S: ReadAt> Package<S> {
    /// Calls `work` for each of `entries` on several threads, and `sink` with the results on this one.
    ///
    /// Both go in the order in which the entries are stored. Entries that share a block go to one thread, so when
    /// `work` reads its entry, each block is decoded once.
    ///
    /// # Errors
    /// The first error of `work` or `sink`, or [`Cancelled`].
    pub fn visit<'a, R: Send, E: Send + From<Cancelled>>(
        &self,
        entries: impl IntoIterator<Item = &'a Entry>,
        work: impl Fn(&'a Entry) -> std::result::Result<R, E> + Sync,
        mut sink: impl FnMut(&'a Entry, R) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|entry| entry.content.start());
        let (mut bytes, mut count, mut blocks_end) = (0u64, 0, 0);
        let runs = entries.chunk_by(|last, next| {
            (bytes, count, blocks_end) =
                (bytes.saturating_add(last.size()), count + 1, last.blocks.end.max(blocks_end));
            let joins = next.blocks.start < blocks_end || has_room(count, bytes);
            if !joins {
                (bytes, count) = (0, 0);
            }
            joins
        });
        Pipeline::new(&self.options.control).run(
            runs.map(Ok),
            // A result may be as large as its entry, but one huge entry must not keep the other threads idle.
            |run| run.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.size())).min(4 << 20),
            || (),
            |(), run| run.iter().map(|&entry| Ok((entry, work(entry)?))).collect::<std::result::Result<Vec<_>, E>>(),
            |results| results.into_iter().try_for_each(|(entry, result)| sink(entry, result)),
        )
    }

    /// Decodes and hashes every entry, and gives the bad ones.
    ///
    /// # Errors
    /// Only if the work is cancelled.
    pub fn verify(&self) -> Result<Damage<'_>> {
        let control = &self.options.control;
        let total = self.manifest.content_len();
        control.begin("verifying", total);
        let mut bad = Vec::new();
        self.visit(
            self.entries(),
            |entry| match self.pour(entry, &mut io::sink(), &share(control, entry, total)) {
                Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
                result => Ok(result.err()),
            },
            |entry, error| {
                bad.extend(error.map(|error| (entry, error)));
                Ok(())
            },
        )?;
        Ok(Damage(bad))
    }
}
