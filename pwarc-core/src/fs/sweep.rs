//! Cleaning up after killed processes.
//!
//! Each temporary file and folder is locked while it is in use. One that is not locked was left by a killed process.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use super::temp::LOCK;
use super::temp_names::{SET_ASIDE, is_temporary, random_hex};
use super::{Dir, Existing, Kind, Lock, Stat, optional};

/// A sweep spares an empty temporary that is younger than this, because its owner may be about to lock it.
const GRACE: Duration = Duration::from_secs(60);

impl Dir {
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

fn is_past_grace(stat: &Stat) -> bool {
    stat.modified.elapsed().is_ok_and(|age| age > GRACE)
}
