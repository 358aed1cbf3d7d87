//! The operating system's file lock, which ends with its process.

use std::fs::TryLockError;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::hook::{Call, run};
use super::{Dir, File, sys};

/// An exclusive lock (`flock` on Unix), held until it is dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// The locked file.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// The locked file, to write to.
    pub fn file_mut(&mut self) -> &mut File {
        &mut self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough, since a child process may have inherited the handle.
        let _ = self.0.file.unlock();
    }
}

impl File {
    /// Locks this file, or gives `None` if another holds it.
    pub fn try_lock(self) -> io::Result<Option<Lock>> {
        Ok(self.acquire()?.then(|| Lock(self)))
    }

    /// Locks this file, waiting for it until the work is cancelled.
    pub fn lock(self) -> io::Result<Lock> {
        while !self.acquire()? {
            self.control.check()?;
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Lock(self))
    }

    pub(super) fn acquire(&self) -> io::Result<bool> {
        run(&self.control, Call::Lock(self.path()), || match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        })
    }
}

impl Dir {
    /// Locks the file `path`, made empty if it is missing, or gives `None` if another holds it.
    /// Never rename or remove a lock file: two processes could then each lock their own.
    pub fn try_lock(&self, path: impl AsRef<Path>) -> io::Result<Option<Lock>> {
        self.lock_file(path.as_ref())?.try_lock()
    }

    /// Like [`try_lock`](Self::try_lock), but waits for the lock until the work is cancelled.
    pub fn lock(&self, path: impl AsRef<Path>) -> io::Result<Lock> {
        self.lock_file(path.as_ref())?.lock()
    }

    fn lock_file(&self, path: &Path) -> io::Result<File> {
        self.open_with(path, sys::file_options().write(true).create(true), |path| Call::Open(path))
    }
}
