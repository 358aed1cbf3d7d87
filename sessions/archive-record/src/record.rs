//! The record in memory: what last happened to each session file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use agent_session::places::is_project_folder_name;
use pwarc_core::Digest;

/// What last happened to a session file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Its size in bytes.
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
    /// Its size in bytes.
    pub size: u64,
    /// The root of the store.
    pub store: Arc<Path>,
    /// The position of this change in the whole record, counted from 1. It tells two changes of one file apart.
    pub number: u64,
}

impl Recorded {
    /// Describes a copy in the store at `store` that the record does not list. Its `number` is 0.
    pub fn archived(store: &Path, sha256: Digest, size: u64) -> Self {
        Self { state: State::Archived, sha256, size, store: store.into(), number: 0 }
    }
}

/// The record at one moment. Hold the [`LocalLock`](crate::LocalLock) for as long as it has to stay true.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ArchiveRecord {
    /// By project folder name, then by file name.
    pub(crate) projects: HashMap<String, HashMap<Box<str>, Recorded>>,
}

impl ArchiveRecord {
    /// What last happened to the session file `path`.
    pub fn get(&self, path: &Path) -> Option<&Recorded> {
        let (project, name) = key(path);
        self.projects.get(&*project)?.get(&*name)
    }

    /// What last happened to the session file `name` in a project folder or a flat sessions root.
    pub fn get_in(&self, folder: &Path, name: &str) -> Option<&Recorded> {
        self.projects.get(&*project_key(folder))?.get(name)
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

/// The project and file name under which `path` is recorded.
pub(crate) fn key(path: &Path) -> (Cow<'_, str>, Cow<'_, str>) {
    (path.parent().map(project_key).unwrap_or_default(), path.file_name().unwrap_or_default().to_string_lossy())
}

/// The name of a project folder. A flat sessions root gets the empty name, because links can give it several.
fn project_key(folder: &Path) -> Cow<'_, str> {
    folder.file_name().filter(|name| is_project_folder_name(name)).unwrap_or_default().to_string_lossy()
}
