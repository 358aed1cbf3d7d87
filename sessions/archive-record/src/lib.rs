//! The record of which Pi session files left their folder for an archive, so that a sync does not take that for a
//! deletion, and the lock that archiver and sync share.
//!
//! Both are in [`Environment::local_state_dir`], whichever store is used. A file is known by its name and that of its
//! project folder, so the record holds when the sessions root moves or is reached through a link.
//!
//! ```
//! use std::path::Path;
//! use agent_session::places::Environment;
//! use archive_record::{ArchiveRecord, Change, LocalLock, State};
//! use pwarc_core::{Control, Digest};
//!
//! # let home = tempfile::tempdir()?;
//! let (environment, control) = (Environment::new(home.path(), home.path()), Control::new());
//! let path = Path::new("/sessions/--work--/a.jsonl");
//!
//! let mut lock = LocalLock::acquire(&environment, &control)?;
//! let change = Change { path, state: State::Archived, sha256: Digest::of(b"{}\n"), size: 3 };
//! lock.record(Path::new("/store"), [change])?;
//! // Only now may the file be removed, and the lock be dropped after that.
//!
//! assert!(ArchiveRecord::read(&environment, &control)?.is_away(path));
//! # Ok::<(), std::io::Error>(())
//! ```

mod log;

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use pwarc_core::fs::{Dir, Lock, optional};
use pwarc_core::{Control, Digest};

use agent_session::places::{Environment, is_project_folder_name};

const LOCK_FILE: &str = "lock";

/// What last happened to a session file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It is in a store. A sync treats it as present and unchanged.
    Archived,
    /// It was archived and then deleted from the store. A sync neither fetches it again nor deletes it elsewhere.
    Deleted,
    /// It is back in its folder, and an ordinary file again.
    Restored,
}

/// Something that happens to a session file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change<'a> {
    /// Where the file lives when it is not archived.
    pub path: &'a Path,
    /// What happens.
    pub state: State,
    /// The digest of its bytes.
    pub sha256: Digest,
    /// Their number.
    pub size: u64,
}

/// The latest [`Change`] of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// What happened.
    pub state: State,
    /// The digest of its bytes.
    pub sha256: Digest,
    /// Their number.
    pub size: u64,
    /// The root of the store.
    pub store: Arc<Path>,
}

/// The record at one moment. Hold the [`LocalLock`] for as long as it has to stay true.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ArchiveRecord {
    /// By project folder name, then by file name.
    projects: HashMap<String, HashMap<Box<str>, Recorded>>,
}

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

    /// What last happened to the session file `path`.
    pub fn get(&self, path: &Path) -> Option<&Recorded> {
        let (project, name) = key(path);
        self.projects.get(&*project)?.get(&*name)
    }

    /// Whether `path` is archived, or was deleted while it was.
    pub fn is_away(&self, path: &Path) -> bool {
        self.get(path).is_some_and(|recorded| recorded.state != State::Restored)
    }

    /// The names recorded for a project folder or a flat sessions root, in no order.
    pub fn in_folder(&self, folder: &Path) -> impl Iterator<Item = (&str, &Recorded)> + use<'_> {
        self.projects.get(&*project_key(folder)).into_iter().flatten().map(|(name, recorded)| (&**name, recorded))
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

/// The project and file name under which `path` is recorded.
fn key(path: &Path) -> (Cow<'_, str>, Cow<'_, str>) {
    (path.parent().map(project_key).unwrap_or_default(), path.file_name().unwrap_or_default().to_string_lossy())
}

/// A flat root has no name of its own, since it can be reached under several.
fn project_key(folder: &Path) -> Cow<'_, str> {
    folder.file_name().filter(|name| is_project_folder_name(name)).unwrap_or_default().to_string_lossy()
}
