//! Many files that each appear whole, for the price of a few syncs.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::hook::{Call, run};
use super::{Dir, Existing, File, TempDir, sys};

/// Above this many files or folders, one sync of their file system is quicker than one each.
const SYNC_EACH_UP_TO: usize = 16;

/// Files staged in a temporary folder, from any thread, until [`commit`](Self::commit) moves them to their places.
/// Each appears whole, but a kill can leave some moved and some not. Dropping it publishes nothing.
#[derive(Debug)]
pub struct Batch {
    root: Dir,
    staging: TempDir,
    next: AtomicU64,
    staged: Mutex<Vec<Staged>>,
}

#[derive(Debug)]
struct Staged {
    number: u64,
    target: PathBuf,
    existing: Existing,
}

/// One file of a [`Batch`]. It counts only once it is [finished](Self::finish).
#[derive(Debug)]
pub struct BatchFile<'a> {
    batch: &'a Batch,
    file: File,
    staged: Staged,
}

impl Dir {
    /// Starts a batch of files below this folder, all on its file system.
    pub fn batch(&self) -> io::Result<Batch> {
        Ok(Batch { root: self.clone(), staging: self.temp_dir()?, next: AtomicU64::new(0), staged: Mutex::default() })
    }
}

impl Batch {
    /// Starts the file `path`. Its folders are made at the commit.
    ///
    /// # Errors
    /// As for [`Dir::atomic`].
    pub fn create(&self, path: impl AsRef<Path>, existing: Existing) -> io::Result<BatchFile<'_>> {
        self.root.check_target(path.as_ref(), existing)?;
        let number = self.next.fetch_add(1, Ordering::Relaxed);
        let file = self.staging.dir().create_file(number.to_string())?;
        Ok(BatchFile { batch: self, file, staged: Staged { number, target: path.as_ref().to_owned(), existing } })
    }

    /// Syncs the finished files, moves them in the order they were started, and syncs their folders.
    pub fn commit(self) -> io::Result<()> {
        self.commit_if(|_| Ok(()))
    }

    /// Like [`commit`](Self::commit), but asks `check` about each target just before its file moves there, and stops
    /// at the first error.
    pub fn commit_if<E: From<io::Error>>(self, mut check: impl FnMut(&Path) -> Result<(), E>) -> Result<(), E> {
        let mut staged = std::mem::take(&mut *self.staged.lock().unwrap_or_else(PoisonError::into_inner));
        staged.sort_unstable_by_key(|file| file.number);
        self.sync_each(staged.iter(), |file| self.staging.dir().open_file_mut(file.number.to_string())?.sync())?;

        let mut changed = BTreeSet::new();
        let mut parent = (Path::new(""), self.root.clone());
        for file in &staged {
            let folder = file.target.parent().unwrap_or(Path::new(""));
            if folder != parent.0 {
                parent = (folder, self.folder(folder)?);
            }
            if !changed.contains(folder) {
                changed.extend(folder.ancestors());
            }
            check(&file.target)?;
            let name = file.target.file_name().unwrap_or_default();
            self.staging.dir().rename(file.number.to_string(), &parent.1, name, file.existing)?;
        }
        Ok(self.sync_each(changed.into_iter(), |folder| self.folder(folder)?.sync())?)
    }

    fn folder(&self, path: &Path) -> io::Result<Dir> {
        if path.as_os_str().is_empty() { Ok(self.root.clone()) } else { self.root.create_dirs(path, &mut |_| Ok(())) }
    }

    fn sync_each<T>(
        &self,
        mut items: impl ExactSizeIterator<Item = T>,
        sync: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        if sys::CAN_SYNC_FILE_SYSTEM && items.len() > SYNC_EACH_UP_TO {
            let opened_first = &self.staging.lock_file().file;
            return run(self.root.control(), Call::SyncAll(self.root.path()), || sys::sync_file_system(opened_first));
        }
        items.try_for_each(sync)
    }
}

impl BatchFile<'_> {
    /// The staged file, to read back or to give a time.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Closes the file and adds it to the batch.
    pub fn finish(self) {
        self.batch.staged.lock().unwrap_or_else(PoisonError::into_inner).push(self.staged);
    }
}

impl Write for BatchFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
