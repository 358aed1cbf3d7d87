//! The crate's error.

use std::{fmt, io};

use pwarc_core::Cancelled;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A read, a write or a request failed. This says nothing about the stored bytes.
    Io,
    /// The caller stopped the work.
    Cancelled,
    /// The file or object does not exist.
    NotFound,
    /// The name to be written is taken.
    Exists,
    /// Another program changed the file or object during the work.
    Changed,
    /// The stored bytes are damaged.
    Damaged,
    /// The file was written in a later version of its format.
    Unsupported,
    /// A key, an address or an option that the caller gave cannot be used.
    Invalid,
    /// The file is encrypted, and the caller gave no secret key.
    MissingKey,
    /// The file is encrypted for other keys than the caller's.
    WrongKey,
    /// No credentials were found for a service, or it refused them.
    Credentials,
}

/// An error with a [kind](Self::kind) and a message for users.
///
/// It converts to an [`io::Error`] and back without loss, so it keeps its kind on the way through a reader or writer.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<io::Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// Puts the name of the file or object before the message.
    #[must_use]
    pub fn about(self, name: impl fmt::Display) -> Self {
        match self.source {
            // The file layer has named the file already.
            Some(_) => self,
            None => Self { message: format!("{name}: {}", self.message), ..self },
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The kind of the system's error, if that is the cause.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.source.as_ref().map(io::Error::kind)
    }

    /// The operating system's code for the error, if it gave one.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(self.source.as_ref()?)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_ref()?)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(other) => other,
        };
        let kind = match error.kind() {
            _ if Cancelled::caused(&error) => ErrorKind::Cancelled,
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io,
        };
        Self { kind, message: error.to_string(), source: Some(error) }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        if let Some(source) = error.source {
            return source;
        }
        let kind = match error.kind {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::Exists => io::ErrorKind::AlreadyExists,
            ErrorKind::Damaged => io::ErrorKind::InvalidData,
            ErrorKind::Unsupported => io::ErrorKind::Unsupported,
            ErrorKind::Invalid => io::ErrorKind::InvalidInput,
            ErrorKind::MissingKey | ErrorKind::WrongKey | ErrorKind::Credentials => io::ErrorKind::PermissionDenied,
            ErrorKind::Io | ErrorKind::Cancelled | ErrorKind::Changed => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
