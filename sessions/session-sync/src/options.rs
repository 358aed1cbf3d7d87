//! What the caller chooses for one call.

use std::path::PathBuf;

/// What one call may do beyond the usual. The default is an ordinary sync.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(crate) all: bool,
    pub(crate) dry_run: bool,
    pub(crate) confirm_deletions: bool,
    pub(crate) replace_open: Option<PathBuf>,
    pub(crate) confirm_cut: Option<PathBuf>,
}

impl Options {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Visits every project, whatever the configured scope.
    #[must_use]
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Makes the plan and reports it, but takes no lock and writes nothing.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Deletes the missing sessions everywhere, however many they are. If none is missing, it deletes those that went
    /// missing last, if a sync brought them back within 24 hours and nobody has changed them since.
    ///
    /// Without this, missing sessions are brought back from the mirror if there are several, if their project has no
    /// other, or if their folder looks like a copy that was put back.
    #[must_use]
    pub fn confirm_deletions(self, confirm_deletions: bool) -> Self {
        Self { confirm_deletions, ..self }
    }

    /// Lets the session `file` be replaced although one Pi has it open, because the caller will reload it.
    #[must_use]
    pub fn replace_open(self, file: impl Into<Option<PathBuf>>) -> Self {
        Self { replace_open: file.into(), ..self }
    }

    /// Takes the entries that the session `file` lacks as deleted. Otherwise they are brought back if they were at its
    /// end, and are a [conflict](crate::ConflictKind::Missing) if they were a side branch.
    #[must_use]
    pub fn confirm_cut(self, file: impl Into<Option<PathBuf>>) -> Self {
        Self { confirm_cut: file.into(), ..self }
    }
}

/// How to settle a conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolution {
    /// Take this machine's version. If that is a deletion, delete.
    Local,
    /// Take the mirror's version. If that is a deletion, delete.
    Mirror,
    /// Merge the two under the current `sameIdConflict`, with the baseline that the conflict recorded.
    Merge,
}
