//! What a sync did, or would do.

use std::fmt::{self, Display};
use std::path::PathBuf;

use crate::error::{Error, Hint};

/// The result of a sync, a resolve or an undelete. Under a dry run it is the plan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The sessions that needed something, by project and file name.
    pub changes: Vec<Change>,
    /// How many sessions needed nothing.
    pub unchanged: usize,
    /// What the user should know. A note of [`Level::Error`] means that a file or project was left out.
    pub notes: Vec<Note>,
    /// The local files that existed and were replaced.
    pub replaced: Vec<PathBuf>,
    /// The Git commit, if one was made.
    pub commit: Option<String>,
}

impl Report {
    /// How many of its changes have this `action`.
    pub fn count(&self, action: Action) -> usize {
        self.changes.iter().filter(|change| change.action == action).count()
    }

    /// The highest level of its notes.
    pub fn level(&self) -> Level {
        self.notes.iter().map(|note| note.level).max().unwrap_or(Level::Info)
    }
}

/// What happened to one session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The project's portable name.
    pub project: String,
    /// The session's file name.
    pub file: String,
    /// What happened.
    pub action: Action,
    /// The id of its record, for [`Action::Conflict`].
    pub conflict: Option<String>,
}

/// The sorts of [`Change`]. Each prints as its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The mirror was written.
    Upload,
    /// The local file was written.
    Download,
    /// Both were written.
    Merge,
    /// It was backed up and removed.
    Delete,
    /// What was deleted of it was brought back from the backups.
    Restore,
    /// The session has to wait, for the reason that a note gives. Most often Pi has it open.
    Defer,
    /// A conflict was recorded. Both versions stay as they are.
    Conflict,
}

impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Upload => "upload",
            Self::Download => "download",
            Self::Merge => "merge",
            Self::Delete => "delete",
            Self::Restore => "restore",
            Self::Defer => "defer",
            Self::Conflict => "conflict",
        })
    }
}

/// A sentence for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// How much it matters.
    pub level: Level,
    /// The sentence. It can quote file names, so escape it for a terminal.
    pub text: String,
    /// What the user can do about it.
    pub hint: Option<Hint>,
}

impl Note {
    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

/// How much a [`Note`] matters. Each prints as its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing needs doing.
    Info,
    /// Something waits for the user, or for a later sync.
    Warning,
    /// Some of the work could not be done.
    Error,
}

impl Level {
    pub(crate) fn note(self, text: impl Display) -> Note {
        Note { level: self, text: text.to_string(), hint: None }
    }

    pub(crate) fn note_of(self, error: &Error) -> Note {
        Note { hint: error.hint(), ..self.note(error) }
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
