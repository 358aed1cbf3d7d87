//! The crate's error, and the reports of what went wrong in a part of the work.

use std::path::PathBuf;
use std::{fmt, io};

use pwarc_core::Cancelled;
use pwarc_core::fs::Changed;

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

    /// The operating system's code for an [`ErrorKind::Io`].
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(&self.inner).filter(|_| self.kind == ErrorKind::Io)
    }

    /// Whether a file or an entry was not there, as happens when another process has moved the session meanwhile.
    pub(crate) fn is_gone(&self) -> bool {
        self.kind == ErrorKind::NotFound || self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    /// Whether damage to a package can be the cause. A changed bit in a manifest can look like a missing entry, or like a
    /// later version.
    pub(crate) fn may_be_damage(&self) -> bool {
        matches!(self.kind, ErrorKind::Damaged | ErrorKind::NotFound | ErrorKind::Unsupported)
    }

    /// An error of the same kind and with the same message, for each of several sessions that one failure concerns.
    pub(crate) fn duplicate(&self) -> Self {
        Self { kind: self.kind, inner: io::Error::new(self.inner.kind(), self.to_string()) }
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
            Err(inner) if Changed::path_in(&inner).is_some() => Self { kind: ErrorKind::Conflict, inner },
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

/// A package, file or folder that could not be read. The rest of the store works without it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Problem {
    /// Where it is.
    pub path: PathBuf,
    /// What is wrong. The message names the path.
    pub error: Error,
}

/// A session for which a call on several sessions did not succeed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The id as the caller gave it, or the [key](crate::Session::key) of the copy that it named.
    pub id: String,
    /// Why.
    pub error: Error,
}

impl Failure {
    /// The failure of one session, unless `error` is a cancellation, which ends the whole call.
    pub(crate) fn new(id: impl Into<String>, error: impl Into<Error>) -> Result<Self> {
        Ok(Self { id: id.into(), error: error.into().unless_cancelled()? })
    }
}

impl From<pwarc_io::Error> for Error {
    fn from(error: pwarc_io::Error) -> Self {
        let kind = match error.kind() {
            pwarc_io::ErrorKind::Damaged => ErrorKind::Damaged,
            pwarc_io::ErrorKind::Unsupported => ErrorKind::Unsupported,
            pwarc_io::ErrorKind::Changed => ErrorKind::Conflict,
            pwarc_io::ErrorKind::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self { kind, inner: io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), error) }
    }
}
