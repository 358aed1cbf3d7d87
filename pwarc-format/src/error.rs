//! The crate's error.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use pwarc_core::{BoundsError, Cancelled};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input has neither the head nor the footer of a package.
    NotAPackage,
    /// The footer or manifest is missing or wrong. [`Package::salvage`](crate::Package::salvage) may still find entries.
    Manifest,
    /// The package is of a version that this library does not know.
    UnknownVersion,
    /// The registry lacks a codec. Entries with other codecs stay readable.
    UnknownCodec,
    /// An entry's block does not give its size and hash.
    Damaged,
    /// Something is larger than the [`Limits`](crate::Limits) allow.
    Limit,
    /// No entry has that id.
    NotFound,
    /// Several entries have that id.
    Ambiguous,
    /// The file to be written exists.
    Exists,
    /// A file changed while it was in use.
    Changed,
    /// The call itself is wrong, such as a level that the codec lacks.
    Usage,
    /// An encoder failed, or its output did not decode to its input.
    Encoder,
    /// Reading or writing failed.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// What went wrong, with the file and the entry where they are known. It survives a trip through [`io::Error`].
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    cause: io::Error,
    path: Option<PathBuf>,
    entry: Option<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::caused(kind, io::Error::new(io::ErrorKind::InvalidData, message.to_string()))
    }

    fn caused(kind: ErrorKind, cause: io::Error) -> Self {
        Self(Box::new(Details { kind, cause, path: None, entry: None }))
    }

    pub(crate) fn manifest(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Manifest, message)
    }

    /// Names the package, unless this is a failed file call, which names its own path.
    pub(crate) fn in_file(mut self, path: Option<&Path>) -> Self {
        if self.0.path.is_none() && !matches!(self.kind(), ErrorKind::Io | ErrorKind::Cancelled | ErrorKind::Exists) {
            self.0.path = path.map(Path::to_owned);
        }
        self
    }

    pub(crate) fn in_entry(mut self, id: &str) -> Self {
        if self.0.entry.is_none() && self.kind() != ErrorKind::Cancelled {
            self.0.entry = Some(id.to_owned());
        }
        self
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The id of the entry that it is about.
    pub fn entry(&self) -> Option<&str> {
        self.0.entry.as_deref()
    }

    /// The cause alone, without the file and the entry. For a failed file call it has the system's kind.
    pub fn reason(&self) -> &io::Error {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.0.path {
            write!(f, "{}: ", path.display())?;
        }
        if let Some(entry) = &self.0.entry {
            write!(f, "entry {entry:?}: ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<pwarc_codec::Error> for Error {
    fn from(error: pwarc_codec::Error) -> Self {
        use pwarc_codec::ErrorKind as Codec;
        let kind = match error.kind() {
            Codec::Io | Codec::Cancelled => return io::Error::from(error).into(),
            Codec::UnknownCodec => ErrorKind::UnknownCodec,
            Codec::Level => ErrorKind::Usage,
            Codec::Encoder => ErrorKind::Encoder,
            _ => ErrorKind::Damaged,
        };
        Self::new(kind, error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>().map_err(io::Error::downcast::<pwarc_codec::Error>) {
            Ok(ours) => return ours,
            Err(Ok(codec)) => return codec.into(),
            Err(Err(error)) => error,
        };
        let kind = match error.kind() {
            _ if Cancelled::caused(&error) => ErrorKind::Cancelled,
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io,
        };
        Self::caused(kind, error)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        Self::new(
            if matches!(error, BoundsError::Limit { .. }) { ErrorKind::Limit } else { ErrorKind::Manifest },
            error,
        )
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::Cancelled { error.0.cause } else { Self::new(error.0.cause.kind(), error) }
    }
}
