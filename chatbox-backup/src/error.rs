//! The one error of this crate.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use pwarc_core::json::JsonError;
use pwarc_core::names::printable;
use pwarc_core::{BoundsError, Cancelled};

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is neither a Chatbox backup nor, where one is expected, a folder store.
    NotABackup,
    /// A format version, or a ZIP feature, that this crate does not read.
    Unsupported,
    /// The data is damaged, unsafe or inconsistent.
    Damaged,
    /// The data is over a limit of the format.
    Limit,
    /// No chat has the id that was asked for.
    NotFound,
    /// Several ids start with the prefix that was asked for.
    Ambiguous,
    /// The caller stopped the work.
    Cancelled,
    /// A file or a store failed.
    Io,
}

/// A failure, with the file and the entry that it concerns. Its text is safe to print on a terminal.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<PathBuf>,
    entry: Option<String>,
    reason: String,
    io: Option<io::ErrorKind>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of your own, for a [`Source`](crate::Source) or [`Store`](crate::Store) to return.
    pub fn new(kind: ErrorKind, reason: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, file: None, entry: None, reason: reason.to_string(), io: None }))
    }

    pub(crate) fn damaged(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, reason)
    }

    /// Names the entry, unless one is named already.
    pub(crate) fn in_entry(mut self, entry: impl fmt::Display) -> Self {
        if self.0.kind != ErrorKind::Cancelled {
            self.0.entry.get_or_insert_with(|| entry.to_string());
        }
        self
    }

    /// Names the file. The errors of file calls name it themselves.
    pub(crate) fn in_file(mut self, file: Option<&Path>) -> Self {
        if !matches!(self.0.kind, ErrorKind::Io | ErrorKind::Cancelled) && self.0.file.is_none() {
            self.0.file = file.map(Path::to_owned);
        }
        self
    }

    /// Whether the data itself is at fault, so that other chats may still be sound.
    pub(crate) fn is_in_the_data(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Damaged | ErrorKind::Limit)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The system's kind, if a file call failed.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io
    }

    /// The ZIP entry or store key that it concerns.
    pub fn entry(&self) -> Option<&str> {
        self.0.entry.as_deref()
    }

    /// The cause, without the file and the entry.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.0.file.as_deref().map(Path::to_string_lossy);
        for place in [file.as_deref(), self.entry()].into_iter().flatten() {
            write!(f, "{}: ", printable(place))?;
        }
        f.write_str(&printable(&self.0.reason))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let mut converted =
            Self::new(if Cancelled::caused(&error) { ErrorKind::Cancelled } else { ErrorKind::Io }, &error);
        converted.0.io = Some(error.kind());
        converted
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled)
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        Self::new(if matches!(error, BoundsError::Limit { .. }) { ErrorKind::Limit } else { ErrorKind::Damaged }, error)
    }
}

impl From<JsonError> for Error {
    fn from(error: JsonError) -> Self {
        Self::damaged(error)
    }
}
