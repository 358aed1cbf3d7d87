//! Publishes the staged files of a transaction, and undoes that from the backups if a call fails.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::iter::repeat;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{Batch, Dir, Existing, Stat, optional};

use super::BUFFER;
use super::journal::{Area, JOURNAL, Operation};
use crate::error::{Error, ErrorKind, Result};

pub struct Commit {
    pub state: Dir,
    pub roots: Vec<(Area, Dir)>,
    pub operations: Vec<Operation>,
}

impl Commit {
    fn of(&self, area: Area) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(move |operation| operation.area == area)
    }

    pub fn publish(&self, batches: Vec<Batch>, still_closed: impl FnOnce(&[&str]) -> Result<()>) -> Result<()> {
        let displaced: Vec<_> = self.of(Area::Local).filter(|op| op.old.is_some()).map(|op| &*op.path).collect();
        if !displaced.is_empty() {
            still_closed(&displaced)?;
        }
        self.remove(true)?;
        for ((area, root), batch) in self.roots.iter().zip(batches) {
            let old: HashMap<_, _> = self.of(*area).filter_map(|op| Some((Path::new(&op.path), op.old?))).collect();
            batch.commit_if(|path| old.get(path).map_or(Ok(()), |old| unchanged(root, path, old)))?;
        }
        self.remove(false)
    }

    /// Carries out the removals that come `first`, or the others.
    fn remove(&self, first: bool) -> Result<()> {
        for (area, root) in &self.roots {
            let mut folders = BTreeSet::new();
            for operation in self.of(*area).filter(|operation| operation.new.is_none() && operation.first == first) {
                let path = Path::new(&operation.path);
                operation.old.iter().try_for_each(|old| unchanged(root, path, old))?;
                root.remove_file(path)?;
                folders.insert(path.parent().filter(|folder| !folder.as_os_str().is_empty()));
            }
            for folder in folders {
                folder.map_or_else(|| root.sync(), |folder| root.open_dir(folder)?.sync())?;
            }
        }
        Ok(())
    }

    /// Undoes what was published, and gives the error to report.
    pub fn roll_back(&self, cause: Error, drop_journal: bool) -> Error {
        let mut stuck = Vec::new();
        for (first, (area, root)) in [false, true].into_iter().flat_map(|it| repeat(it).zip(self.roots.iter().rev())) {
            // What went first may come back only if all the new files are gone.
            let barred = first && !stuck.is_empty();
            let operations = self.of(*area).rev().filter(|operation| operation.first == first);
            for operation in operations.filter(|operation| barred || self.undo(root, operation).is_err()) {
                let copy = operation.backup.as_ref().map(|backup| self.state.path().join(backup));
                let was = copy.map_or("which is new".into(), |copy| format!("whose old version is {}", copy.display()));
                stuck.push(format!("{}, {was}", root.path().join(&operation.path).display()));
            }
        }
        if stuck.is_empty() {
            if drop_journal {
                // A journal that stays only makes the next sync look twice.
                let _ = self.state.remove_file(JOURNAL);
            }
            return cause;
        }
        let (count, journal): (_, PathBuf) = (stuck.len(), self.state.path().join(JOURNAL));
        stuck.truncate(10);
        let message = format!(
            "{cause}; and {count} of the changes could not be undone: {}. Nothing is lost, and {} lists every copy. \
             Checkpoints pause until the cause is mended and this project is synced again",
            stuck.join("; "),
            journal.display()
        );
        Error::new(ErrorKind::Recovery, message)
    }

    /// Puts the old file back, unless the operation never took effect or someone has written to the file since.
    fn undo(&self, root: &Dir, operation: &Operation) -> io::Result<()> {
        if !operation.is_in_effect(root)? {
            return Ok(());
        }
        let Some((backup, old)) = operation.backup.as_ref().zip(operation.old) else {
            return optional(root.remove_file(&operation.path)).map(drop);
        };
        let mut file = root.atomic(&operation.path, Existing::Replace)?;
        io::copy(&mut io::BufReader::with_capacity(BUFFER, self.state.open_file(backup)?), &mut file)?;
        file.file().set_modified(old.modified)?;
        file.commit()
    }
}

fn unchanged(root: &Dir, path: &Path, old: &Stat) -> Result<()> {
    if root.stat(path)?.as_ref() == Some(old) {
        return Ok(());
    }
    Err(Error::refused(format_args!("{} changed during the sync; sync again", root.path().join(path).display())))
}
