//! The crate's error.

use std::{fmt, io};

use pwarc_core::Cancelled;

/// The sort of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No session has that id, or none that the call can act on.
    NotFound,
    /// The id fits more than one session.
    Ambiguous,
    /// A setting, an option or a pattern is not valid.
    Invalid,
    /// Going on would replace other content, or a file changed meanwhile.
    Conflict,
    /// A package or one of its entries is damaged.
    Damaged,
    /// A package needs a later version or another codec.
    Unsupported,
    /// Reading or writing failed.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// Why a call failed. The message names the session or the file, and may hold their untrusted text.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    inner: io::Error,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { kind, inner: io::Error::other(cause) }
    }

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's kind of an [`ErrorKind::Io`], which tells a closed pipe from a full disk.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        (self.kind == ErrorKind::Io).then(|| self.inner.kind())
    }

    /// Passes a cancellation on, and gives back any other error for the caller to report and carry on.
    pub(crate) fn unless_cancelled(self) -> Result<Self> {
        if self.kind == ErrorKind::Cancelled { Err(self) } else { Ok(self) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.inner.source()
    }
}

impl From<io::Error> for Error {
    fn from(inner: io::Error) -> Self {
        match inner.downcast::<pwarc_format::Error>() {
            Ok(error) => error.into(),
            Err(inner) if Cancelled::caused(&inner) => Self { kind: ErrorKind::Cancelled, inner },
            Err(inner) => Self { kind: ErrorKind::Io, inner },
        }
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<agent_session::Error> for Error {
    fn from(error: agent_session::Error) -> Self {
        match error.kind() {
            agent_session::ErrorKind::Invalid => Self::new(ErrorKind::Conflict, error),
            _ => io::Error::from(error).into(),
        }
    }
}

/// Gives back a writer's own error unchanged.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        error.inner
    }
}

impl From<pwarc_format::Error> for Error {
    fn from(error: pwarc_format::Error) -> Self {
        use pwarc_format::ErrorKind as Format;
        let kind = match error.kind() {
            Format::NotAPackage | Format::Manifest | Format::Damaged => ErrorKind::Damaged,
            Format::UnknownVersion | Format::UnknownCodec | Format::Limit => ErrorKind::Unsupported,
            Format::NotFound => ErrorKind::NotFound,
            Format::Ambiguous => ErrorKind::Ambiguous,
            Format::Exists | Format::Changed => ErrorKind::Conflict,
            Format::Usage => ErrorKind::Invalid,
            Format::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self { kind, inner: error.into() }
    }
}
