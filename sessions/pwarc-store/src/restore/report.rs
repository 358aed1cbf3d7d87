//! What a restore says of its work.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use super::shell::Shell;
use crate::error::{Failure, Problem};
use crate::session::Session;

/// How a file comes to be at its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It is written where there was none.
    Written,
    /// It is put in front of what the agent has written to its path since it was archived.
    Joined,
    /// It takes the place of a file that held only its start.
    Completed,
    /// The file there already holds all of it.
    AlreadyThere,
}

/// Why the archived copy of a restored session stays in the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kept {
    /// The caller asked for that.
    Asked,
    /// It was stored as a backup, or may be the backup of another machine.
    Backup,
    /// Its agent deletes old sessions by itself.
    AgentCleansUp,
    /// Another archived session continues it.
    Needed,
    /// The store or the package cannot be written to.
    NotWritable,
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Asked => "that was asked for",
            Self::Backup => "that copy was made to be kept",
            Self::AgentCleansUp => "its agent deletes old sessions",
            Self::Needed => "an archived fork continues it",
            Self::NotWritable => "its package cannot be rewritten",
        })
    }
}

/// The command that resumes a session. It prints as one line for a POSIX shell, or on Windows for PowerShell.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResumeCommand {
    /// The folder to run it in: the session's project on this machine, if that is known. It may not exist.
    pub directory: Option<PathBuf>,
    /// The agent's program, and then its arguments.
    pub arguments: Vec<OsString>,
}

impl ResumeCommand {
    /// The command that runs `arguments` in `directory`.
    pub fn new(directory: Option<PathBuf>, arguments: Vec<OsString>) -> Self {
        Self { directory, arguments }
    }

    /// One line that runs `first` and then, if that has succeeded, this command.
    pub fn after(&self, first: &Self) -> String {
        Shell::USUAL.and_then(&first.to_string(), &self.to_string())
    }
}

impl fmt::Display for ResumeCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Shell::USUAL.line(self.directory.as_deref(), &self.arguments))
    }
}

/// One restored session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Restored {
    /// The session as it was before.
    pub session: Session,
    /// Its latest file.
    pub path: PathBuf,
    /// How that came to be there.
    pub outcome: Outcome,
    /// Whether its archived copy stays.
    pub still_archived: bool,
    /// Why its archived copy stays, if it does.
    pub kept: Option<Kept>,
    /// The id of the session that continues this one, if this one came back only for that reason.
    pub needed_by: Option<String>,
    /// The command that resumes it. There is none if it went to a folder of the caller's choice.
    pub resume: Option<ResumeCommand>,
}

impl Restored {
    pub(super) fn keep_because(&mut self, reason: Kept) {
        if self.session.archived.is_some() {
            self.still_archived = true;
            self.kept.get_or_insert(reason);
        }
    }

    /// Whether its archived copy is to be taken out of the store.
    pub(super) fn is_leaving(&self) -> bool {
        self.session.archived.is_some() && !self.still_archived
    }
}

/// The answer to [`Store::restore`](crate::Store::restore).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The sessions that are live again. Those that were asked for come first.
    pub restored: Vec<Restored>,
    /// How many of their companion files are back beside them.
    pub companions: usize,
    /// The sessions and companion files that stay archived as they were.
    pub failed: Vec<Failure>,
    /// What could not be read. A package among them may hold companion files of a restored session, or a later copy.
    pub problems: Vec<Problem>,
}
