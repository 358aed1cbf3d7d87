//! The crate's error type.

use std::path::Path;
use std::{fmt, io};

use pwarc_core::{BoundsError, Cancelled};

use crate::check::Check;

/// The advice at the end of every [`ErrorKind::Rewritten`] message.
pub(crate) const REWRITTEN_ADVICE: &str = ". Take a full archive.";

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file call, or the caller's reader or writer, failed. [`Error::io_kind`] says how. The data may be sound.
    Io,
    /// The caller stopped the work.
    Cancelled,
    /// The file is not a GUNNARAF archive.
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
    source: Option<io::Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// Two histories differ, as `check` found and `detail` describes.
    pub(crate) fn rewritten(check: Check, detail: fmt::Arguments<'_>) -> Self {
        let cause = "the base has been rewritten, or is another repository";
        Self::new(ErrorKind::Rewritten(check), format!("{cause}: {detail} ({check} check){REWRITTEN_ADVICE}"))
    }

    /// A full restore would overwrite something in `repo`.
    pub(crate) fn not_empty(repo: &Path, reason: &str) -> Self {
        let message = format!("{} is not empty, and a full restore overwrites nothing: {reason}", repo.display());
        Self::new(ErrorKind::NotEmpty, message)
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The kind of the I/O error, if this is an [`ErrorKind::Io`]. The error itself is the
    /// [`source`](std::error::Error::source).
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.source.as_ref().map(io::Error::kind)
    }

    /// The operating system's error code, if this is an [`ErrorKind::Io`] that has one.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(self)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_ref().map(|source| source as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if Cancelled::caused(&error) {
            return Cancelled.into();
        }
        Self { kind: ErrorKind::Io, message: error.to_string(), source: Some(error) }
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
