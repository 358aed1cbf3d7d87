//! Publishes the staged files of a transaction, and undoes that from the backups if a call fails.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use pwarc_core::fs::{Batch, Changed, Dir, Existing, Stat, optional};

use super::files::BUFFER;
use super::journal::{Area, JOURNAL, Operation};
use crate::error::{Error, ErrorKind, Result};

/// How many of the changes that could not be undone an error names.
const MAX_NAMED: usize = 10;

pub struct Commit {
    /// This machine's state of the project, which holds the backups and the journal.
    pub state: Dir,
    pub roots: Vec<(Area, Dir)>,
    pub operations: Vec<Operation>,
}

impl Commit {
    fn operations_in(&self, area: Area) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(move |operation| operation.area == area)
    }

    /// Carries out the operations. `batches` has the new files of each root.
    ///
    /// A Pi that cannot be seen from here may append to a local file at any moment. The core's calls for replacing and
    /// removing such a file keep what it wrote, and the next sync uploads that.
    pub fn publish(&self, batches: Vec<Batch>, check_closed: impl FnOnce(&[&str]) -> Result<()>) -> Result<()> {
        let displaced = self.operations_in(Area::Local).filter(|operation| operation.old.is_some());
        let displaced: Vec<_> = displaced.map(|operation| &*operation.path).collect();
        if !displaced.is_empty() {
            check_closed(&displaced)?;
        }
        self.remove_files(true)?;
        for ((area, root), batch) in self.roots.iter().zip(batches) {
            let replaced =
                self.operations_in(*area).filter_map(|operation| Some((Path::new(&operation.path), operation.old?)));
            let replaced: HashMap<_, _> = replaced.collect();
            if *area == Area::Local {
                batch.commit_over(|path| io::Result::Ok(replaced.get(path).copied())).map_err(explain)?;
            } else {
                batch.commit_if(|path| replaced.get(path).map_or(Ok(()), |old| check_unchanged(root, path, old)))?;
            }
        }
        self.remove_files(false)
    }

    /// Carries out the removals that come `first`, or the others.
    fn remove_files(&self, first: bool) -> Result<()> {
        for (area, root) in &self.roots {
            let mut folders = BTreeSet::new();
            let removals = self.operations_in(*area).filter(|operation| operation.new.is_none());
            for operation in removals.filter(|operation| operation.first == first) {
                let path = Path::new(&operation.path);
                let Some(old) = &operation.old else { continue };
                if *area != Area::Local {
                    check_unchanged(root, path, old)?;
                    root.remove_file(path)?;
                } else if !root.remove_unchanged(path, old)? {
                    return Err(changed(&root.path().join(path)));
                }
                folders.insert(path.parent().filter(|folder| !folder.as_os_str().is_empty()));
            }
            for folder in folders {
                match folder {
                    Some(folder) => root.open_dir(folder)?.sync()?,
                    None => root.sync()?,
                }
            }
        }
        Ok(())
    }

    /// Undoes what was published, and gives the error to report.
    pub fn roll_back(&self, cause: Error, remove_journal: bool) -> Error {
        let mut stuck = Vec::new();
        for first in [false, true] {
            // A file that had to go before the new ones may come back only if all of those are gone again.
            let may_undo = !first || stuck.is_empty();
            for (area, root) in self.roots.iter().rev() {
                for operation in self.operations_in(*area).rev().filter(|operation| operation.first == first) {
                    if !may_undo || self.undo(root, operation).is_err() {
                        stuck.push(self.describe(root, operation));
                    }
                }
            }
        }
        if stuck.is_empty() {
            if remove_journal {
                // If the journal stays, the next sync only has more to check.
                let _ = self.state.remove_file(JOURNAL);
            }
            return cause;
        }
        let message = format!(
            "{cause}; and {} of the changes could not be undone: {}. Nothing is lost, and {} lists every copy. Nothing \
             is committed until the cause is fixed and this project is synced again",
            stuck.len(),
            stuck[..stuck.len().min(MAX_NAMED)].join("; "),
            self.state.path().join(JOURNAL).display()
        );
        Error::new(ErrorKind::Recovery, message).with_source(cause)
    }

    fn describe(&self, root: &Dir, operation: &Operation) -> String {
        let path = root.path().join(&operation.path);
        match &operation.backup {
            Some(backup) => {
                format!("{}, whose old version is {}", path.display(), self.state.path().join(backup).display())
            }
            None => format!("{}, which is new", path.display()),
        }
    }

    /// Puts the old file back, unless the operation never took effect or someone has written to the file since.
    fn undo(&self, root: &Dir, operation: &Operation) -> io::Result<()> {
        let current = root.stat(&operation.path)?;
        if !operation.has_left(current.as_ref()) {
            return Ok(());
        }
        let live_session = current.filter(|_| operation.area == Area::Local);
        let Some((backup, old)) = operation.backup.as_ref().zip(operation.old) else {
            return match live_session {
                Some(seen) => root.remove_unchanged(&operation.path, &seen).map(drop),
                None => optional(root.remove_file(&operation.path)).map(drop),
            };
        };
        let existing = if current.is_some() { Existing::Replace } else { Existing::Refuse };
        let mut file = root.atomic(&operation.path, existing)?;
        io::copy(&mut io::BufReader::with_capacity(BUFFER, self.state.open_file(backup)?), &mut file)?;
        file.file().set_modified(old.modified)?;
        match live_session {
            Some(seen) => file.commit_over(&seen, |_| Ok(())).map(drop),
            None => file.commit(),
        }
    }
}

fn check_unchanged(root: &Dir, path: &Path, old: &Stat) -> Result<()> {
    if root.stat(path)?.as_ref() == Some(old) { Ok(()) } else { Err(changed(&root.path().join(path))) }
}

fn changed(path: &Path) -> Error {
    Error::refused(format_args!("{} changed during the sync; sync again", path.display()))
}

/// Tells a file that changed during the sync from a call that failed.
fn explain(error: io::Error) -> Error {
    match Changed::path_in(&error) {
        Some(path) => changed(path),
        None => error.into(),
    }
}
