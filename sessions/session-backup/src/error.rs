//! The crate's error.

use std::{fmt, io};

use pwarc_core::Cancelled;

/// The sort of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// This machine has no backup set up, or the place holds none.
    NotSetUp,
    /// The key is missing, or is not that of the backup.
    Key,
    /// No session in the backup has that id.
    NotFound,
    /// The id fits more than one session.
    Ambiguous,
    /// A setting or an option cannot be used.
    Invalid,
    /// An object is missing, damaged, or not signed by a machine that joined the backup.
    Damaged,
    /// The backup was written in a later version of its format.
    Unsupported,
    /// A read, a write or a request failed. This says nothing about the stored bytes.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// Why a call failed. The message names the object, session or file, and may hold their untrusted text.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    inner: io::Error,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, inner: io::Error::other(message.into()) }
    }

    pub(crate) fn damaged(name: impl fmt::Display, fault: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("{name}: {fault}"))
    }

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's kind of an [`ErrorKind::Io`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        (self.kind == ErrorKind::Io).then(|| self.inner.kind())
    }

    /// The operating system's code for an [`ErrorKind::Io`].
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(&self.inner).filter(|_| self.kind == ErrorKind::Io)
    }

    /// Whether a file or an object was not there.
    pub(crate) fn is_missing(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    /// Gives back damage for the caller to report and carry on, and passes any other error on.
    pub(crate) fn if_damage(self) -> Result<Self> {
        if matches!(self.kind, ErrorKind::Damaged | ErrorKind::Unsupported) { Ok(self) } else { Err(self) }
    }

    /// Passes a cancellation on, and gives back any other error for the caller to report and carry on.
    pub(crate) fn unless_cancelled(self) -> Result<Self> {
        if self.kind == ErrorKind::Cancelled { Err(self) } else { Ok(self) }
    }

    /// Puts the name of what it is about before the message.
    pub(crate) fn about(&self, name: impl fmt::Display) -> Self {
        Self { kind: self.kind, inner: io::Error::new(self.inner.kind(), format!("{name}: {self}")) }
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
        match inner.downcast::<pwarc_format::Error>().map_err(|inner| inner.downcast::<pwarc_io::Error>()) {
            Ok(error) => error.into(),
            Err(Ok(error)) => error.into(),
            Err(Err(inner)) if Cancelled::caused(&inner) => Self { kind: ErrorKind::Cancelled, inner },
            Err(Err(inner)) => Self { kind: ErrorKind::Io, inner },
        }
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<pwarc_core::BoundsError> for Error {
    fn from(error: pwarc_core::BoundsError) -> Self {
        Self::new(ErrorKind::Damaged, error.to_string())
    }
}

impl From<pwarc_core::ids::IdError> for Error {
    fn from(error: pwarc_core::ids::IdError) -> Self {
        use pwarc_core::ids::IdError;
        let kind = match error {
            IdError::NotFound { .. } => ErrorKind::NotFound,
            IdError::Ambiguous { .. } => ErrorKind::Ambiguous,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<pwarc_io::Error> for Error {
    fn from(error: pwarc_io::Error) -> Self {
        use pwarc_io::ErrorKind as Cause;
        let kind = match error.kind() {
            // The key has been checked against the place, so an object that it does not open is damaged.
            Cause::Damaged | Cause::WrongKey => ErrorKind::Damaged,
            Cause::Unsupported => ErrorKind::Unsupported,
            Cause::Invalid => ErrorKind::Invalid,
            Cause::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self { kind, inner: error.into() }
    }
}

impl From<pwarc_format::Error> for Error {
    fn from(error: pwarc_format::Error) -> Self {
        use pwarc_format::ErrorKind as Cause;
        let kind = match error.kind() {
            Cause::NotAPackage | Cause::Manifest | Cause::Damaged | Cause::Limit => ErrorKind::Damaged,
            Cause::UnknownVersion | Cause::UnknownCodec => ErrorKind::Unsupported,
            Cause::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self { kind, inner: error.into() }
    }
}

impl From<pwarc_store::Error> for Error {
    fn from(error: pwarc_store::Error) -> Self {
        use pwarc_store::ErrorKind as Cause;
        let kind = match error.kind() {
            Cause::Damaged => ErrorKind::Damaged,
            Cause::Unsupported => ErrorKind::Unsupported,
            Cause::Invalid => ErrorKind::Invalid,
            Cause::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self { kind, inner: error.into() }
    }
}
