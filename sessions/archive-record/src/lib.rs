//! The record of which Pi session files left their folder for an archive, so that a sync does not take that for a
//! deletion, and the lock that archiver and sync share.
//!
//! Both are in [`Environment::local_state_dir`], whichever store is used. A file is known by its name and that of its
//! project folder, so the record holds when the sessions root moves or is reached through a link.
//!
//! ```
//! use std::path::Path;
//! use archive_record::{ArchiveRecord, Change, Control, Digest, Environment, LocalLock, State};
//!
//! # let home = tempfile::tempdir()?;
//! let environment = Environment::new(home.path(), home.path());
//! let control = Control::new();
//! let path = Path::new("/sessions/--work--/a.jsonl");
//!
//! let mut lock = LocalLock::acquire(&environment, &control)?;
//! let change = Change { path, state: State::Archived, sha256: Digest::of(b"{}\n"), size: 3 };
//! lock.record(Path::new("/store"), [change])?;
//! // Now remove the file, and drop the lock after that.
//!
//! assert!(ArchiveRecord::read(&environment, &control)?.is_away(path));
//! # Ok::<(), std::io::Error>(())
//! ```

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod log;
mod record;

use std::io;
use std::path::Path;

pub use agent_session::places::Environment;
use pwarc_core::fs::{Dir, Lock, optional};
pub use pwarc_core::{Control, Digest};
pub use record::{ArchiveRecord, Change, Recorded, State};

const LOCK_FILE: &str = "lock";

impl ArchiveRecord {
    /// Reads the record, which is empty if nothing was ever archived. It takes no lock and creates nothing.
    ///
    /// # Errors
    /// [`InvalidData`](io::ErrorKind::InvalidData) if it is damaged or cut short,
    /// [`Unsupported`](io::ErrorKind::Unsupported) if a later version wrote it, or the system's error. No missing file
    /// may then be taken as deleted.
    pub fn read(environment: &Environment, control: &Control) -> io::Result<Self> {
        optional(Dir::open(environment.local_state_dir(), control))?.map_or(Ok(Self::default()), |dir| log::read(&dir))
    }
}

/// The right to remove, restore or replace this machine's session files. It ends when dropped, or with its process.
///
/// It is not reentrant: a second attempt waits for the first, also within one process.
#[derive(Debug)]
pub struct LocalLock {
    dir: Dir,
    _lock: Lock,
}

impl LocalLock {
    /// Waits for the lock.
    ///
    /// # Errors
    /// If its file cannot be made, or the work is cancelled.
    pub fn acquire(environment: &Environment, control: &Control) -> io::Result<Self> {
        let dir = Dir::create(environment.local_state_dir(), control)?;
        Ok(Self { _lock: dir.lock(LOCK_FILE)?, dir })
    }

    /// Takes the lock, or gives `None` if another holds it.
    ///
    /// # Errors
    /// If its file cannot be made.
    pub fn try_acquire(environment: &Environment, control: &Control) -> io::Result<Option<Self>> {
        let dir = Dir::create(environment.local_state_dir(), control)?;
        Ok(dir.try_lock(LOCK_FILE)?.map(|lock| Self { dir, _lock: lock }))
    }

    /// Reads the record.
    ///
    /// # Errors
    /// As for [`ArchiveRecord::read`].
    pub fn read(&self) -> io::Result<ArchiveRecord> {
        log::read(&self.dir)
    }

    /// Durably records all of `changes` or none, for the store at `store`. Its time does not grow with the record.
    ///
    /// # Errors
    /// As for [`ArchiveRecord::read`], except that earlier rows are not checked.
    pub fn record<'a>(&mut self, store: &Path, changes: impl IntoIterator<Item = Change<'a>>) -> io::Result<()> {
        log::append(&self.dir, store, changes)
    }
}
