//! The mirror's three locks. Each is the system's file lock, which ends with its process. An owner file beside
//! it names that process.

use std::fmt;
use std::io::Write;

use agent_session::process::{self, Host};
use pwarc_core::Limit;
use pwarc_core::fs::{Dir, Lock, optional};

use serde::{Deserialize, Serialize};

use super::files::json_line;
use super::mirror::{Mirror, STATE, shared_state};
use crate::error::{Error, ErrorKind, Result};

const LOCK: &str = "lock";
const OWNER: &str = "owner.json";
const OWNER_LIMIT: Limit = Limit::new("the size of a lock's owner file", 1 << 16);

/// One of the mirror's locks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockName {
    /// The lock of one project, held while it is synced.
    Project,
    /// The lock that a sync of all projects holds as well.
    Global,
    /// The lock around the use of Git.
    Git,
}

impl LockName {
    /// Its folder, relative to the mirror.
    pub(crate) fn folder(self, project: &str) -> String {
        match self {
            Self::Project => format!("{}/lock", shared_state(project)),
            Self::Global => format!("{STATE}/locks/global"),
            Self::Git => format!("{STATE}/locks/git"),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Owner {
    pid: u32,
    host: String,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} on {}", self.pid, self.host)
    }
}

/// A lock that this process holds.
#[derive(Debug)]
pub struct HeldLock {
    dir: Dir,
    _lock: Lock,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        // The owner file only serves messages, so failing to remove it blocks nobody.
        let _ = self.dir.remove_file(OWNER);
    }
}

/// Takes the lock in `folder` without waiting.
pub fn take(mirror: &Mirror, folder: &str, host: &Host) -> Result<HeldLock> {
    let dir = mirror.root.create_dir(folder)?;
    let lock = try_lock(&dir)?;
    optional(dir.remove_file(OWNER))?;
    let held = HeldLock { dir, _lock: lock };
    held.dir.create_file(OWNER)?.write_all(&json_line(&Owner { pid: std::process::id(), host: host.name().into() }))?;
    Ok(held)
}

/// Removes the owner file that a dead process left in `folder`, and says whether there was one.
pub fn clear(mirror: &Mirror, folder: &str, host: &Host) -> Result<bool> {
    let Some(dir) = mirror.folder(folder)? else { return Ok(false) };
    let first = dir.read(OWNER, OWNER_LIMIT)?;
    if let Some(owner) =
        owner(first.as_deref()).filter(|owner| host.may_be(&owner.host) && process::is_alive(owner.pid))
    {
        let message = format!("{} belongs to {owner}, which is alive; wait for it, or end it", dir.path().display());
        return Err(Error::new(ErrorKind::Locked, message));
    }
    let _lock = try_lock(&dir)?;
    if dir.read(OWNER, OWNER_LIMIT)? != first {
        let message = format!("the owner of {} changed just now, so it was left alone", dir.path().display());
        return Err(Error::new(ErrorKind::Locked, message));
    }
    Ok(optional(dir.remove_file(OWNER))?.is_some())
}

fn try_lock(dir: &Dir) -> Result<Lock> {
    dir.try_lock(LOCK)?.ok_or_else(|| {
        let owner = owner(dir.read(OWNER, OWNER_LIMIT).ok().flatten().as_deref());
        let owner = owner.map_or_else(|| "another process".into(), |owner| owner.to_string());
        let message = format!("the lock {} is held by {owner}; try again when that has ended", dir.path().display());
        Error::new(ErrorKind::Locked, message)
    })
}

fn owner(bytes: Option<&[u8]>) -> Option<Owner> {
    serde_json::from_slice(bytes?).ok()
}
