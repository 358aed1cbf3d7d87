//! The one error of this crate.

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
    /// The chats refer to images or attachments that stayed on their device, and Chatbox would remove those from the
    /// chats when it imports the result. See [`ExportOptions::without_images`](crate::ExportOptions::without_images).
    ImagesLeftBehind,
    /// The caller stopped the work.
    Cancelled,
    /// Reading or writing failed, which says nothing about the data.
    Io,
}

/// A failure, with the file and the entry that it concerns. Its text is safe to print on a terminal.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    entry: Option<String>,
    reason: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of your own, for a [`Source`](crate::Source) or [`Store`](crate::Store) to return.
    pub fn new(kind: ErrorKind, reason: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, file: None, entry: None, reason: reason.to_string(), source: None }))
    }

    /// An error that has the text of `source`, and keeps it as its cause.
    pub(crate) fn caused_by(kind: ErrorKind, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut error = Self::new(kind, &source);
        error.0.source = Some(Box::new(source));
        error
    }

    /// Puts `context` before the reason.
    pub(crate) fn context(mut self, context: &str) -> Self {
        self.0.reason = format!("{context}: {}", self.0.reason);
        self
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

    /// Names the file, unless the message has its name already, as that of a failed file call does.
    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        let file = file.to_string();
        let is_named = self.0.kind == ErrorKind::Io && self.0.reason.contains(&file);
        if self.0.kind != ErrorKind::Cancelled && !is_named {
            self.0.file.get_or_insert(file);
        }
        self
    }

    /// Whether the data itself is at fault, so that other chats may still be sound.
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Damaged | ErrorKind::Limit)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The kind of the I/O error, if reading or writing failed.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_error().map(io::Error::kind)
    }

    /// The operating system's error code, if reading or writing failed with one.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(self.io_error()?)
    }

    fn io_error(&self) -> Option<&io::Error> {
        self.0.source.as_ref().filter(|_| self.0.kind == ErrorKind::Io)?.downcast_ref()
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
        for place in [self.0.file.as_deref(), self.entry()].into_iter().flatten() {
            write!(f, "{}: ", printable(place))?;
        }
        f.write_str(&printable(&self.0.reason))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&**self.0.source.as_ref()?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = if Cancelled::caused(&error) { ErrorKind::Cancelled } else { ErrorKind::Io };
        Self::caused_by(kind, error)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled)
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        let kind = if matches!(error, BoundsError::Limit { .. }) { ErrorKind::Limit } else { ErrorKind::Damaged };
        Self::caused_by(kind, error)
    }
}

impl From<JsonError> for Error {
    fn from(error: JsonError) -> Self {
        let kind = if error.is_too_large() { ErrorKind::Limit } else { ErrorKind::Damaged };
        Self::caused_by(kind, error)
    }
}
