//! What a caller can choose for a restore.

use std::path::{Path, PathBuf};

/// Where and how to restore. `None` converts to the default, and `Some(folder)` to [`to`](Self::to) that folder.
#[derive(Debug, Clone, Default)]
pub struct RestoreOptions {
    pub(super) to: Option<PathBuf>,
    pub(super) keep: bool,
    pub(super) maps: Vec<(String, PathBuf)>,
    pub(super) prefer_live: bool,
}

impl RestoreOptions {
    /// The default: each session moves to where its agent on this machine resumes it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the files into this folder instead.
    #[must_use]
    pub fn to(self, folder: impl Into<Option<PathBuf>>) -> Self {
        Self { to: folder.into(), ..self }
    }

    /// Leaves the archived copies in the store.
    #[must_use]
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Says that the folder `old`, with the projects below it, is `new` on this machine. Of several maps that fit a
    /// project, the longest counts. Without one, a project below the old home folder moves below this one.
    #[must_use]
    pub fn map(mut self, old: impl Into<String>, new: impl Into<PathBuf>) -> Self {
        self.maps.push((old.into(), new.into()));
        self
    }

    /// Takes a whole live copy as it is, where the default looks for an archived one first. Only the files that the
    /// live copy needs and lacks are then restored. This suits a caller who is about to resume the session.
    #[must_use]
    pub fn prefer_live(self, prefer_live: bool) -> Self {
        Self { prefer_live, ..self }
    }
}

impl From<Option<&Path>> for RestoreOptions {
    fn from(folder: Option<&Path>) -> Self {
        Self::new().to(folder.map(Path::to_owned))
    }
}
