//! Writes many files that each appear whole, with only a few syncs in all.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::call::run;
use super::displace::Displaced;
use super::{Dir, Existing, File, Stat, TempDir, sys};
use crate::hook::Call;

/// For more files or folders than this, one sync of the whole file system is quicker than a sync of each.
const SYNC_EACH_UP_TO: usize = 16;
/// How many replaced files are held open at a time. macOS allows a process only 256 open files by default.
const HELD_OPEN: usize = 16;

/// A set of files that any thread can stage in a temporary folder, until [`commit`](Self::commit) moves them into
/// place.
///
/// Each file appears whole, but a kill can leave some moved and others not. Dropping the batch publishes nothing.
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

/// One file of a [`Batch`]. It is discarded unless you call [`finish`](Self::finish).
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
        self.commit_over(|target| check(target).map(|()| None)).map(drop)
    }

    /// Like [`commit_if`](Self::commit_if), where `seen` may also give the metadata that a target last had. Such a
    /// target is replaced as by [`AtomicFile::commit_over`](super::AtomicFile::commit_over), which keeps the lines that
    /// a writer appends at the last moment. Returns the targets that had such lines.
    ///
    /// # Errors
    /// Besides those of the system and of `seen`: [`Changed`](super::Changed) if a target is no longer as it was seen.
    pub fn commit_over<E: From<io::Error>>(
        self,
        mut seen: impl FnMut(&Path) -> Result<Option<Stat>, E>,
    ) -> Result<Vec<PathBuf>, E> {
        let mut staged = std::mem::take(&mut *self.staged.lock().unwrap_or_else(PoisonError::into_inner));
        staged.sort_unstable_by_key(|file| file.number);
        let staging = self.staging.dir();
        self.sync_each(staged.iter(), |file| staging.open_file_mut(file.number.to_string())?.sync())?;

        let mut changed_folders = BTreeSet::new();
        let mut replaced = Replaced::default();
        let mut folder = Path::new("");
        let mut dir = self.root.clone();
        let moved = staged.iter().try_for_each(|file| -> Result<(), E> {
            let parent = file.target.parent().unwrap_or(Path::new(""));
            if parent != folder {
                dir = self.folder(parent)?;
                folder = parent;
            }
            if !changed_folders.contains(folder) {
                changed_folders.extend(folder.ancestors());
            }
            let name = file.target.file_name().unwrap_or_default();
            let staged_name = file.number.to_string();
            let Some(stat) = seen(&file.target)? else {
                return Ok(staging.rename(staged_name, &dir, name, file.existing)?);
            };
            let mut old = Displaced::open(&dir, name, &stat)?;
            old.replace_with(staging, staged_name.as_ref())?;
            Ok(replaced.add(&file.target, old)?)
        });
        let synced =
            moved.and_then(|()| Ok(self.sync_each(changed_folders.into_iter(), |folder| self.folder(folder)?.sync())?));
        // Even after a failure, the files that have been replaced so far are checked for late bytes.
        let with_late_bytes = replaced.finish();
        synced?;
        Ok(with_late_bytes?)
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
            // A sync of the file system reports only the write errors that came after its handle was opened. The lock
            // file was opened before any staged file, so its handle misses none.
            let opened_first = &self.staging.lock_file().file;
            return run(self.root.control(), Call::SyncAll(self.root.path()), || sys::sync_file_system(opened_first));
        }
        items.try_for_each(sync)
    }
}

/// The files that a commit has replaced. The latest stay open for a while, in case a writer still has them open.
#[derive(Default)]
struct Replaced<'a> {
    open: VecDeque<(&'a Path, Displaced)>,
    with_late_bytes: Vec<PathBuf>,
}

impl<'a> Replaced<'a> {
    fn add(&mut self, target: &'a Path, mut old: Displaced) -> io::Result<()> {
        let kept = old.keep_late_bytes();
        self.open.push_back((target, old));
        kept?;
        if self.open.len() > HELD_OPEN { self.close_oldest() } else { Ok(()) }
    }

    fn close_oldest(&mut self) -> io::Result<()> {
        if let Some((target, old)) = self.open.pop_front()
            && old.finish()?
        {
            self.with_late_bytes.push(target.to_owned());
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<Vec<PathBuf>> {
        let mut outcome = Ok(());
        while !self.open.is_empty() {
            outcome = outcome.and(self.close_oldest());
        }
        outcome.map(|()| self.with_late_bytes)
    }
}

impl BatchFile<'_> {
    /// The staged file, for reading it back or setting its time.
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
