//! The crate's error.

use std::{fmt, io};

use pwarc_core::{BoundsError, Cancelled};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The registry has no codec of that name.
    UnknownCodec,
    /// The codec has no such level.
    Level,
    /// The stream is not valid, or stops before its end.
    Corrupt,
    /// The stream holds more or fewer bytes than were declared.
    WrongSize,
    /// Bytes follow the end of the stream.
    TrailingBytes,
    /// An encoder failed, or what it wrote does not decode to its input.
    Encoder,
    /// Reading or writing failed.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// Why encoding or decoding failed.
///
/// Converting it to an [`io::Error`] and back gives the same error, so it can pass through a reader or writer.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    inner: io::Error,
}

impl Error {
    /// An error with this message.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, inner: io::Error::new(io::ErrorKind::InvalidData, message.to_string()) }
    }

    /// What a [`Decoder`](crate::Decoder) returns for a stream that is not valid.
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// What an [`Encoder`](crate::Encoder) returns when its library fails.
    pub fn encoder(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Encoder, message)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's kind of error, if reading or writing failed.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        (self.kind == ErrorKind::Io).then(|| self.inner.kind())
    }

    /// The operating system's error code, if a call to it failed.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(&self.inner)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        (self.kind == ErrorKind::Io).then_some(&self.inner)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|inner| Self {
            kind: if Cancelled::caused(&inner) { ErrorKind::Cancelled } else { ErrorKind::Io },
            inner,
        })
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        Self::corrupt(error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Io | ErrorKind::Cancelled => error.inner,
            _ => Self::new(io::ErrorKind::InvalidData, error),
        }
    }
}
