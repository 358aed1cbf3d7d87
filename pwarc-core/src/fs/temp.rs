//! Temporary files and folders.
//!
//! Each is locked while it is in use. One that is not locked was left by a killed process, and a sweep removes it.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use super::displace::SET_ASIDE;
use super::{Dir, Existing, File, Kind, Lock, optional};
use crate::Digest;

/// The file that carries the lock of a temporary folder.
const LOCK: &str = "lock";
/// A sweep spares an empty temporary that is younger than this, because its owner may be about to lock it.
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
pub(super) fn temporary_name() -> io::Result<String> {
    Ok(format!(".pwarc-{}.tmp", random_hex(16)?))
}

/// A temporary name that every process derives alike from `name`. Case is ignored, as some file systems ignore it.
pub(super) fn temporary_name_for(name: &OsStr) -> String {
    format!(".pwarc-{:.16}.tmp", Digest::of(name.to_string_lossy().to_lowercase().as_bytes()))
}

/// Locks a new temporary file, so that sweeps leave it alone.
pub(super) fn mark_in_use(file: &File) {
    // A failure is harmless: on a file system without locks, a sweep cannot lock the file either, and so spares it.
    let _ = file.file.try_lock();
}

/// A private folder for work in progress. Dropping it removes the folder with its content.
#[derive(Debug)]
pub struct TempDir {
    // Fields drop in this order, which closes both handles before the folder is removed, as Windows requires.
    dir: Dir,
    lock_file: File,
    _remove: RemoveOnDrop,
}

#[derive(Debug)]
struct RemoveOnDrop {
    parent: Dir,
    name: String,
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        // If this fails, a later sweep removes the folder.
        let _ = self.parent.remove_tree(&self.name);
    }
}

impl TempDir {
    /// The folder. The name `lock` in it is taken.
    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    pub(super) fn lock_file(&self) -> &File {
        &self.lock_file
    }
}

impl Dir {
    /// Creates a temporary folder in this one.
    pub fn temp_dir(&self) -> io::Result<TempDir> {
        let name = temporary_name()?;
        self.make_child(name.as_ref())?;
        let remove = RemoveOnDrop { parent: self.clone(), name };
        let dir = self.open_dir(&remove.name)?;
        let lock_file = dir.create_file(LOCK)?;
        mark_in_use(&lock_file);
        Ok(TempDir { dir, lock_file, _remove: remove })
    }

    /// Cleans up after killed processes in this folder, by removing their temporary files and folders. A file that was
    /// left as `NAME.set-aside-by-pwarc` gets its name back, or is kept as `NAME.older-*` if that name is taken.
    ///
    /// # Errors
    /// The first failure, after every leftover has been tried.
    pub fn sweep(&self) -> io::Result<()> {
        let mut outcome = Ok(());
        for (name, kind) in self.entries()? {
            let former_name = name.to_str().and_then(|name| name.strip_suffix(SET_ASIDE));
            let swept = match (kind, former_name) {
                (Kind::File, Some(former_name)) if !former_name.is_empty() => self.rename_back(&name, former_name),
                (Kind::File, _) if is_temporary(&name) => self.sweep_file(&name),
                (Kind::Dir, _) if is_temporary(&name) => self.sweep_folder(&name),
                _ => continue,
            };
            // A name that vanishes meanwhile was finished by its owner.
            outcome = outcome.and(optional(swept).map(drop));
        }
        outcome
    }

    fn rename_back(&self, aside: &OsStr, former_name: &str) -> io::Result<()> {
        match self.rename(aside, self, former_name, Existing::Refuse) {
            // The file that has the name may lack some of these bytes, so both are kept. The new name is one that no
            // sweep acts on, or this old version would come back once the current one is deleted.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.rename(aside, self, format!("{former_name}.older-{}", random_hex(8)?), Existing::Refuse)
            }
            other => other,
        }
    }

    fn sweep_file(&self, name: &OsStr) -> io::Result<()> {
        let Some(stat) = self.stat(name)? else { return Ok(()) };
        if stat.len == 0 && !is_past_grace(&stat) {
            return Ok(());
        }
        // The names of `lock_name` are reused, so remove only the very file that we hold locked.
        match self.lock_if_abandoned(name)? {
            Some(lock) if self.is_name_of(name, lock.file())? => self.remove_file(name),
            _ => Ok(()),
        }
    }

    fn sweep_folder(&self, name: &OsStr) -> io::Result<()> {
        let dir = self.open_dir(name)?;
        let is_empty = dir.entries()?.iter().all(|(name, _)| name == LOCK);
        if is_empty && !self.stat(name)?.as_ref().is_some_and(is_past_grace) {
            return Ok(());
        }
        let is_in_use = optional(dir.lock_if_abandoned(LOCK.as_ref()))?.is_some_and(|lock| lock.is_none());
        drop(dir);
        if is_in_use { Ok(()) } else { self.remove_tree(name) }
    }

    /// Locks the temporary file `name`, or returns `None` if its owner still holds it.
    fn lock_if_abandoned(&self, name: &OsStr) -> io::Result<Option<Lock>> {
        match self.open_file_mut(name) {
            // The successor of a read-only file is read-only too. A shared lock also tells whether its owner lives.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => self.open_file(name)?.try_lock_shared(),
            file => file?.try_lock(),
        }
    }
}

fn is_past_grace(stat: &super::Stat) -> bool {
    stat.modified.elapsed().is_ok_and(|age| age > GRACE)
}
