//! The crate's error.

use std::{fmt, io};

use pwarc_core::Cancelled;

/// The kind of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading or writing failed.
    Io,
    /// A session changed while it was being read. What a session holds is never a cause.
    Invalid,
    /// The caller stopped the work.
    Cancelled,
}

/// Why a call failed. The message names the file.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    inner: io::Error,
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Invalid, inner: io::Error::new(io::ErrorKind::InvalidData, message.into()) }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For [`ErrorKind::Io`], the kind of the underlying error.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_error().map(io::Error::kind)
    }

    /// For [`ErrorKind::Io`], the operating system's code for the error, if it gave one.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(self.io_error()?)
    }

    fn io_error(&self) -> Option<&io::Error> {
        (self.kind == ErrorKind::Io).then_some(&self.inner)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.io_error()?)
    }
}

impl From<io::Error> for Error {
    fn from(inner: io::Error) -> Self {
        Self { kind: if Cancelled::caused(&inner) { ErrorKind::Cancelled } else { ErrorKind::Io }, inner }
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

/// Gives back a reader's or writer's own error unchanged.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        error.inner
    }
}
