//! The crate's error.

use std::fmt::Display;
use std::io;
use std::path::Path;

use pwarc_core::Cancelled;

/// Why work could not be done. Its message names the file and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The sorts of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No configuration names a sync root.
    NotSetUp,
    /// The configuration is wrong, or names a folder that cannot serve.
    Config,
    /// A project has no usable portable name.
    Name,
    /// A state file is missing, damaged or not ours.
    Damaged,
    /// A state file has a format version that this release does not know.
    Unsupported,
    /// Another process holds a lock.
    Locked,
    /// Git failed, or is in the middle of a merge.
    Git,
    /// There is no such conflict or backup.
    NotFound,
    /// The request is understood, but carrying it out could lose something.
    Refused,
    /// A failed write could not be undone. The message names the copies that were kept.
    Recovery,
    /// The caller stopped the work.
    Cancelled,
    /// A file call failed, or met a symbolic link.
    Io,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(crate) fn damaged(path: &Path, problem: impl Display, remedy: &str) -> Self {
        Self::new(ErrorKind::Damaged, format_args!("{} is damaged ({problem}); {remedy}", path.display()))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(if Cancelled::caused(&error) { ErrorKind::Cancelled } else { ErrorKind::Io }, error)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled)
    }
}
