//! The operating system's file locks, which end with their process.
//!
//! NFS grants an exclusive lock only on a file that is open for writing, and a shared lock only on one that is open for
//! reading.

use std::ffi::OsStr;
use std::fs::TryLockError;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::call::run;
use super::temp_names::temporary_name_for;
use super::{Dir, File, optional, sys};
use crate::hook::Call;

/// How long to sleep between two attempts to take a lock.
const RETRY_AFTER: Duration = Duration::from_millis(10);

/// A lock on a file (`flock` on Unix), held until it is dropped. It keeps nobody from reading or writing the file.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// The locked file.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// The locked file, for writing.
    pub fn file_mut(&mut self) -> &mut File {
        &mut self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.unlock();
    }
}

/// One of the calls that try to take a lock.
type TryLock = fn(&std::fs::File) -> Result<(), TryLockError>;

impl File {
    /// Takes the exclusive lock on this file, or returns `None` if another process holds a lock on it.
    ///
    /// # Errors
    /// Besides those of the system: if the file is open only for reading.
    pub fn try_lock(self) -> io::Result<Option<Lock>> {
        self.require_writable()?;
        Ok(self.attempt(sys::try_lock)?.then(|| Lock(self)))
    }

    /// Like [`try_lock`](Self::try_lock), but waits for the lock until the work is cancelled.
    pub fn lock(self) -> io::Result<Lock> {
        self.require_writable()?;
        self.wait_for(sys::try_lock)
    }

    /// Takes a lock that other readers can share, or returns `None` if another process holds the exclusive one.
    /// This works on a file that is open only for reading.
    pub fn try_lock_shared(self) -> io::Result<Option<Lock>> {
        Ok(self.attempt(sys::try_lock_shared)?.then(|| Lock(self)))
    }

    /// Like [`try_lock_shared`](Self::try_lock_shared), but waits for the lock until the work is cancelled.
    pub fn lock_shared(self) -> io::Result<Lock> {
        self.wait_for(sys::try_lock_shared)
    }

    /// Locks a new temporary file, so that sweeps leave it alone.
    pub(super) fn mark_in_use(&self) {
        // A failure is harmless: on a file system without locks, a sweep cannot lock the file either, and so spares it.
        let _ = sys::try_lock(&self.file);
    }

    /// Releases any lock. Closing the file is not enough, because a child process may have inherited the handle.
    pub(super) fn unlock(&self) {
        let _ = sys::unlock(&self.file);
    }

    /// Applies the rule of NFS on every file system, so that a mistake shows up in any test.
    fn require_writable(&self) -> io::Result<()> {
        if self.is_read_only {
            let message = format!("cannot lock {}: it is not open for writing", self.path().display());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(())
    }

    fn wait_for(self, try_lock: TryLock) -> io::Result<Lock> {
        while !self.attempt(try_lock)? {
            self.control.check()?;
            std::thread::sleep(RETRY_AFTER);
        }
        Ok(Lock(self))
    }

    fn attempt(&self, try_lock: TryLock) -> io::Result<bool> {
        run(&self.control, Call::Lock(self.path()), || match try_lock(&self.file) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        })
    }
}

/// The exclusive right to replace one file, from [`Dir::lock_name`]. It is held until it is dropped.
#[derive(Debug)]
pub struct NameLock {
    dir: Dir,
    lock_file: String,
    _lock: Lock,
}

impl Drop for NameLock {
    fn drop(&mut self) {
        // The file is removed while it is still locked, so that a waiter notices and starts over. If this fails, a
        // later sweep removes it.
        let _ = self.dir.remove_file(&self.lock_file);
    }
}

impl Dir {
    /// Takes the exclusive lock on the file `path`, which is created empty if it is missing. Returns `None` if another
    /// process holds it.
    ///
    /// Never rename or remove such a lock file: two processes could then each lock a file of their own.
    pub fn try_lock(&self, path: impl AsRef<Path>) -> io::Result<Option<Lock>> {
        self.open_lock_file(path.as_ref())?.try_lock()
    }

    /// Like [`try_lock`](Self::try_lock), but waits for the lock until the work is cancelled.
    pub fn lock(&self, path: impl AsRef<Path>) -> io::Result<Lock> {
        self.open_lock_file(path.as_ref())?.lock()
    }

    /// Waits until nobody else holds this lock for `path`, and takes it.
    ///
    /// Hold it from the last look at a file until that file is replaced, so that the second of two writers sees the
    /// work of the first. The lock lies on a temporary file beside `path`, so `path` itself can be closed, read-only or
    /// missing.
    pub fn lock_name(&self, path: impl AsRef<Path>) -> io::Result<NameLock> {
        let (dir, name) = self.parent_of(path.as_ref())?;
        let lock_file = temporary_name_for(name);
        loop {
            let lock = dir.lock(&lock_file)?;
            // If the previous holder has removed the file that we waited on, its lock excludes nobody, so try again.
            if dir.is_name_of(lock_file.as_ref(), lock.file())? {
                // A sweep spares a new empty file. With one byte, it goes as soon as a kill has released the lock.
                let _ = lock.file().file.set_len(1);
                return Ok(NameLock { dir, lock_file, _lock: lock });
            }
        }
    }

    /// Whether `name` still leads to the open `file`.
    pub(super) fn is_name_of(&self, name: &OsStr, file: &File) -> io::Result<bool> {
        let Some(current) = optional(self.open_file(name))? else { return Ok(false) };
        run(self.control(), Call::Inspect(file.path()), || sys::is_same_file(&current.file, &file.file))
    }

    fn open_lock_file(&self, path: &Path) -> io::Result<File> {
        self.open_with(path, sys::file_options().write(true).create(true), |path| Call::Open(path))
    }
}
