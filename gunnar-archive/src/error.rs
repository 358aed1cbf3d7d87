//! The crate's one error.

use std::{fmt, io};

use pwarc_core::{BoundsError, Cancelled};

use crate::Check;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file call, or the caller's reader or writer, failed in this way.
    Io(io::ErrorKind),
    /// The caller stopped the work.
    Cancelled,
    /// The file is no GUNNARAF archive.
    NotAnArchive,
    /// The archive has a version or flags that this crate does not know.
    Unsupported,
    /// The archive is cut short, fails a digest or contradicts itself.
    Damaged,
    /// The folder holds no store, more than one, or one whose name an archive cannot carry.
    NoStore,
    /// The store contradicts itself, so that a cut or a restore would lose pushes.
    DamagedStore,
    /// Another process has the store open.
    Locked,
    /// A full archive would overwrite something.
    NotEmpty,
    /// An increment does not start where the store, or the rest of the chain, ends.
    Watermark,
    /// Two archives, or an archive and a store, do not belong to one history.
    Rewritten(Check),
    /// The output would take the place of a store file, or of the base of the cut.
    UnsafeOutput,
    /// The bytes changed while they were being archived.
    Changed,
}

/// A failure, with a message that names the file and the cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&pwarc_core::names::printable(&self.message))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = if Cancelled::caused(&error) { ErrorKind::Cancelled } else { ErrorKind::Io(error.kind()) };
        Self::new(kind, error.to_string())
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled.to_string())
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        Self::new(ErrorKind::Damaged, error.to_string())
    }
}

/// Returns an [`Error`] of the given kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use refuse;
