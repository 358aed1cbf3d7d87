//! The crate's error, and the hints that go with errors and notes.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use pwarc_core::Cancelled;

/// Why work could not be done. Its message names the file and includes the cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<Hint>,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

/// The sorts of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No configuration names a mirror.
    NotSetUp,
    /// The configuration is wrong, or names a folder that cannot be used.
    Config,
    /// The configuration leaves this project out.
    Excluded,
    /// A project has no usable portable name.
    Name,
    /// A state file is missing, damaged or written by another program.
    Damaged,
    /// A state file has a format version that this release does not know.
    Unsupported,
    /// Another process holds a lock.
    Locked,
    /// Git failed, or is in the middle of a merge.
    Git,
    /// There is no such conflict or backup.
    NotFound,
    /// The start of an id fits more than one conflict or session.
    Ambiguous,
    /// The request is understood, but carrying it out could lose something.
    Refused,
    /// A failed write could not be undone. The message names the copies that were kept.
    Recovery,
    /// The caller stopped the work.
    Cancelled,
    /// A file call failed, or met a symbolic link.
    Io,
}

/// What the user can do next about an [`Error`] or a [`Note`](crate::Note). A program puts it in terms of its own
/// commands or buttons.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Make a mirror with [`SetUp`](crate::SetUp).
    SetUp,
    /// Change the mirror with [`SetUp::replace`](crate::SetUp::replace).
    ReplaceMirror,
    /// Let [`Config::load`](crate::Config::load) trust the project's file.
    TrustProject,
    /// Sync again with [`Options::confirm_deletions`](crate::Options::confirm_deletions).
    ConfirmDeletions,
    /// Resolve the conflict by taking the local version or the mirror's.
    ChooseSide,
    /// Resolve a conflict of the kind [`Missing`](crate::ConflictKind::Missing).
    DeleteOrBringBack,
    /// Commit the mirror with [`Syncer::checkpoint`](crate::Syncer::checkpoint).
    Commit,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None, source: None }
    }

    pub(crate) fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(crate) fn damaged(path: &Path, problem: impl Display, remedy: &str) -> Self {
        Self::new(ErrorKind::Damaged, format_args!("{} is damaged ({problem}); {remedy}", path.display()))
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub(crate) fn with_source(self, source: impl StdError + Send + Sync + 'static) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    /// Puts `context` and a colon in front of the message.
    pub(crate) fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Passes a cancellation on as an `Err`, and returns any other error as a value to report.
    pub(crate) fn unless_cancelled(self) -> Result<Self> {
        if self.kind == ErrorKind::Cancelled { Err(self) } else { Ok(self) }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the user can do about it, beyond what the message says.
    pub fn hint(&self) -> Option<Hint> {
        self.hint
    }

    /// The kind of the failed file call, for [`ErrorKind::Io`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_error().map(io::Error::kind)
    }

    /// The operating system's code of the failed file call, for [`ErrorKind::Io`].
    pub fn os_code(&self) -> Option<i32> {
        self.io_error().and_then(|error| pwarc_core::os_code(error))
    }

    fn io_error(&self) -> Option<&io::Error> {
        self.source.as_ref().filter(|_| self.kind == ErrorKind::Io)?.downcast_ref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = if Cancelled::caused(&error) { ErrorKind::Cancelled } else { ErrorKind::Io };
        Self::new(kind, &error).with_source(error)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled)
    }
}
