//! The writes of one project's sync.
//!
//! They are staged under temporary names, and then published in an order that is safe to stop at any point: backups,
//! the journal, removals that must go first, new files, other removals. If a call fails, they are undone from the
//! backups. After a kill nothing is undone, because the files may have been used meanwhile. The next sync completes the
//! work instead.

use std::io::{self, BufWriter};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use pwarc_core::fs::{Batch, Dir, Existing, Stamp, Stat};

use super::commit::Commit;
use super::files::{BUFFER, Content, Format, json_line};
use super::journal::{Area, JOURNAL, Journal, Operation};
use crate::error::Result;

/// A file of this size starts going to the disk as soon as it is staged. Smaller ones are quicker to flush together.
const EARLY_WRITEBACK: u64 = 64 << 10;

/// A file that is about to be replaced or removed.
pub struct Old<'a> {
    /// Its metadata when it was read. If that has changed by the commit, the transaction fails.
    pub stat: Stat,
    pub bytes: &'a [u8],
    /// Where its copy goes, in [`Area::State`].
    pub backup: String,
}

type Opener<'a> = &'a (dyn Fn(Area) -> io::Result<Dir> + Sync);

/// Staging may be called from any thread. Dropping it publishes nothing.
pub struct Transaction<'a> {
    /// Opens an area, and makes it if it is missing. `None` in a dry run.
    open: Option<Opener<'a>>,
    areas: [OnceLock<(Dir, Batch)>; 3],
    operations: Mutex<Vec<Operation>>,
}

impl<'a> Transaction<'a> {
    pub fn new(open: Opener<'a>) -> Self {
        Self { open: Some(open), ..Self::dry_run() }
    }

    /// A transaction that accepts every write and stages none.
    pub fn dry_run() -> Self {
        Self { open: None, areas: Default::default(), operations: Mutex::default() }
    }

    /// Stages a file of [`Area::State`] that needs no undoing.
    pub fn put_state(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.stage(Area::State, path, Existing::Replace, None, &|out| out.write_all(bytes)).map(drop)
    }

    /// Stages the file `path`, in place of `old`, and gives the stamp it will have.
    pub fn put(
        &self,
        area: Area,
        path: &str,
        old: Option<Old<'_>>,
        modified: Option<SystemTime>,
        content: Content<'_>,
    ) -> io::Result<Option<Stamp>> {
        let existing = if old.is_some() { Existing::Replace } else { Existing::Refuse };
        let new = self.stage(area, path, existing, modified, content)?;
        self.log(area, path, old, new, false)?;
        Ok(new)
    }

    /// Stages the removal of `path`.
    pub fn remove(&self, area: Area, path: &str, old: Old<'_>) -> io::Result<()> {
        self.area(area)?;
        self.log(area, path, Some(old), None, false)
    }

    /// Stages the removal of a file that must never be seen beside the new ones.
    pub fn remove_first(&self, area: Area, path: &str, old: Old<'_>) -> io::Result<()> {
        self.area(area)?;
        self.log(area, path, Some(old), None, true)
    }

    fn log(&self, area: Area, path: &str, old: Option<Old<'_>>, new: Option<Stamp>, first: bool) -> io::Result<()> {
        if let Some(old) = &old {
            self.put_state(&old.backup, old.bytes)?;
        }
        let (old, backup) = old.map(|old| (old.stat, old.backup)).unzip();
        let operation = Operation { area, path: path.to_owned(), new, backup, old, first };
        self.operations.lock().unwrap_or_else(PoisonError::into_inner).push(operation);
        Ok(())
    }

    fn stage(
        &self,
        area: Area,
        path: &str,
        existing: Existing,
        modified: Option<SystemTime>,
        content: Content<'_>,
    ) -> io::Result<Option<Stamp>> {
        let Some((_, batch)) = self.area(area)? else { return Ok(None) };
        let mut out = BufWriter::with_capacity(BUFFER, batch.create(path, existing)?);
        content(&mut out)?;
        let staged = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        if existing == Existing::Replace {
            staged.file().verify_content(content)?;
        }
        // Unless a file's time has been set, Windows may change it when the file is closed, after the stamp is taken.
        if let Some(time) = modified.or(cfg!(windows).then(SystemTime::now)) {
            staged.file().set_modified(time)?;
        }
        let stat = staged.file().stat()?;
        if stat.len >= EARLY_WRITEBACK {
            staged.file().start_writeback();
        }
        staged.finish();
        Ok(Some(Stamp::of(&stat)))
    }

    /// The folder of `area` and the batch of its new files, which are made when they are first needed.
    fn area(&self, area: Area) -> io::Result<Option<&(Dir, Batch)>> {
        let Some(open) = self.open else { return Ok(None) };
        let slot = &self.areas[area as usize];
        if slot.get().is_none() {
            let _one_at_a_time = self.operations.lock().unwrap_or_else(PoisonError::into_inner);
            if slot.get().is_none() {
                let dir = open(area)?;
                // Remove what a killed sync staged here. If that fails, the work can still go on.
                let _ = dir.sweep();
                let batch = dir.batch()?;
                slot.get_or_init(|| (dir, batch));
            }
        }
        Ok(slot.get())
    }

    /// Publishes everything and returns what was done. `earlier` is what remains of an unfinished journal, and
    /// `check_closed` is asked about the local files that will be replaced or removed, just before that begins.
    /// The journal stays until the caller removes it.
    pub fn commit(
        mut self,
        earlier: &[Operation],
        check_closed: impl FnOnce(&[&str]) -> Result<()>,
    ) -> Result<Vec<Operation>> {
        let operations = std::mem::take(self.operations.get_mut().unwrap_or_else(PoisonError::into_inner));
        if !operations.is_empty() {
            self.area(Area::State)?;
        }
        let [state, mirror, local] = self.areas.map(OnceLock::into_inner);
        let Some((state, backups)) = state else { return Ok(Vec::new()) };
        backups.commit()?;
        if operations.is_empty() {
            return Ok(operations);
        }
        let journal = Journal { format_version: Format, operations: [earlier, &operations].concat() };
        state.write(JOURNAL, &json_line(&journal), Existing::Replace)?;

        let staged = [(Area::Mirror, mirror), (Area::Local, local)].into_iter();
        let (roots, batches) = staged.filter_map(|(area, open)| open.map(|(dir, batch)| ((area, dir), batch))).unzip();
        let commit = Commit { state, roots, operations };
        match commit.publish(batches, check_closed) {
            Ok(()) => Ok(commit.operations),
            Err(error) => Err(commit.roll_back(error, earlier.is_empty())),
        }
    }
}
