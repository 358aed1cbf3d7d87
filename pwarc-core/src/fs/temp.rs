//! Temporary files and folders. Each is locked while in use, so that what a kill left behind can be told and swept.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use super::{Dir, File, Kind, Lock, optional};

/// The file that holds the lock of a temporary folder.
const LOCK: &str = "lock";
/// An empty temporary this young may be between its creation and its lock.
const GRACE: Duration = Duration::from_secs(60);

/// `digits` random lower-case hex digits.
///
/// # Errors
/// If the system gives no random bytes.
pub fn random_hex(digits: usize) -> io::Result<String> {
    let mut bytes = vec![0; digits];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(format!("no random bytes: {error}")))?;
    Ok(bytes.iter().filter_map(|byte| char::from_digit(u32::from(byte & 15), 16)).collect())
}

/// Whether `name` is that of one of our temporary files or folders: `.pwarc-<16 hex digits>.tmp`.
pub fn is_temporary(name: &OsStr) -> bool {
    let digits = name.to_str().and_then(|name| name.strip_prefix(".pwarc-")?.strip_suffix(".tmp"));
    digits.is_some_and(|digits| digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A new name that [`is_temporary`] accepts. Lock the file while it is in use, or a sweep may remove it.
///
/// # Errors
/// If the system gives no random bytes.
pub fn temporary_name() -> io::Result<String> {
    Ok(format!(".pwarc-{}.tmp", random_hex(16)?))
}

/// Marks a new temporary file as in use. Where the file system has no locks nothing is swept either, so go on.
pub(super) fn claim(file: &File) {
    let _ = file.file.try_lock();
}

/// A private folder for work in progress, removed with its content when dropped.
#[derive(Debug)]
pub struct TempDir {
    // Declared first, so that its handles close before the folder goes.
    open: (Dir, File),
    _remove: Remove,
}

#[derive(Debug)]
struct Remove(Dir, String);

impl Drop for Remove {
    fn drop(&mut self) {
        // What stays is swept later.
        let _ = self.0.remove_tree(&self.1);
    }
}

impl TempDir {
    /// The folder. The name `lock` in it is taken.
    pub fn dir(&self) -> &Dir {
        &self.open.0
    }

    pub(super) fn lock_file(&self) -> &File {
        &self.open.1
    }
}

impl Dir {
    /// Makes a temporary folder in this one.
    pub fn temp_dir(&self) -> io::Result<TempDir> {
        let name = temporary_name()?;
        self.make_child(name.as_ref())?;
        let remove = Remove(self.clone(), name);
        let dir = self.open_dir(&remove.1)?;
        let lock = dir.create_file(LOCK)?;
        claim(&lock);
        Ok(TempDir { open: (dir, lock), _remove: remove })
    }

    /// Removes the temporary files and folders that killed processes left in this folder.
    pub fn sweep(&self) -> io::Result<()> {
        for (name, kind) in self.entries()?.into_iter().filter(|(name, _)| is_temporary(name)) {
            // One that vanishes meanwhile was finished by its owner.
            optional(self.sweep_one(&name, kind))?;
        }
        Ok(())
    }

    fn sweep_one(&self, name: &OsStr, kind: Kind) -> io::Result<()> {
        let old = self.stat(name)?.is_some_and(|stat| stat.modified.elapsed().is_ok_and(|age| age > GRACE));
        let unlocked = |file: File| file.try_lock().map(|lock: Option<Lock>| lock.is_some());
        match kind {
            Kind::File => {
                let file = self.open_file(name)?;
                if (old || file.stat()?.len > 0) && unlocked(file)? {
                    self.remove_file(name)?;
                }
            }
            Kind::Dir => {
                let dir = self.open_dir(name)?;
                let in_use = dir.entries()?.iter().any(|(name, _)| name != LOCK);
                if (old || in_use) && optional(dir.open_file(LOCK))?.map_or(Ok(true), unlocked)? {
                    drop(dir);
                    self.remove_tree(name)?;
                }
            }
            Kind::Symlink | Kind::Other => {}
        }
        Ok(())
    }
}
