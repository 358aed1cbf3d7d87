//! The crate's error.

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
    /// An entry's block does not decode to the recorded size and hash, or the source reports some of its bytes as
    /// [`InvalidData`](io::ErrorKind::InvalidData), as one that decrypts them may.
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
    /// Reading or writing failed. This says nothing about whether the package is sound.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// What went wrong, with the package and the entry where they are known.
///
/// Converting it to an [`io::Error`] and back gives the same error, so it can pass through a reader or writer.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    reason: io::Error,
    package: Option<String>,
    entry: Option<String>,
}

/// A reason in this crate's own words, which has no further cause.
#[derive(Debug)]
struct Message(String);

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Message {}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::caused_by(kind, io::Error::new(io::ErrorKind::InvalidData, Message(message.to_string())))
    }

    pub(crate) fn caused_by(kind: ErrorKind, reason: io::Error) -> Self {
        Self(Box::new(Details { kind, reason, package: None, entry: None }))
    }

    pub(crate) fn manifest(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Manifest, message)
    }

    /// The caller gave one package an entry of another.
    pub(crate) fn foreign_entry() -> Self {
        Self::new(ErrorKind::Usage, "it belongs to another package")
    }

    /// Adds the package's name. A failed file call is left as it is, because it names its own path.
    pub(crate) fn in_package(mut self, name: Option<&str>) -> Self {
        let wants_name = !matches!(self.kind(), ErrorKind::Io | ErrorKind::Cancelled | ErrorKind::Exists);
        if wants_name && self.0.package.is_none() {
            self.0.package = name.map(str::to_owned);
        }
        self
    }

    pub(crate) fn in_entry(mut self, id: &str) -> Self {
        if self.0.entry.is_none() && self.kind() != ErrorKind::Cancelled {
            self.0.entry = Some(id.to_owned());
        }
        self
    }

    /// Whether the bytes of the package are the cause. If not, the same call may succeed later.
    pub(crate) fn is_caused_by_the_bytes(&self) -> bool {
        use ErrorKind::{Damaged, Limit, Manifest, NotAPackage, UnknownCodec, UnknownVersion};
        matches!(self.kind(), NotAPackage | Manifest | UnknownVersion | UnknownCodec | Damaged | Limit)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The system's kind of error, if reading or writing failed.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        (self.kind() == ErrorKind::Io).then(|| self.0.reason.kind())
    }

    /// The operating system's error code, if a call to it failed.
    pub fn os_code(&self) -> Option<i32> {
        pwarc_core::os_code(&self.0.reason)
    }

    /// The id of the entry that the error is about.
    pub fn entry(&self) -> Option<&str> {
        self.0.entry.as_deref()
    }

    /// The cause alone, without the package and the entry.
    pub fn reason(&self) -> &io::Error {
        &self.0.reason
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(package) = &self.0.package {
            write!(f, "{package}: ")?;
        }
        if let Some(entry) = &self.0.entry {
            write!(f, "entry {entry:?}: ")?;
        }
        self.0.reason.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.0.reason.get_ref() {
            Some(inner) if inner.is::<Message>() || inner.is::<Cancelled>() => None,
            Some(inner) if inner.is::<pwarc_codec::Error>() => Some(inner),
            _ => Some(&self.0.reason),
        }
    }
}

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
        Self::caused_by(kind, error.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(own) => return own,
            Err(other) => other,
        };
        let error = match error.downcast::<pwarc_codec::Error>() {
            Ok(from_codec) => return from_codec.into(),
            Err(other) => other,
        };
        let kind = match error.kind() {
            _ if Cancelled::caused(&error) => ErrorKind::Cancelled,
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io,
        };
        Self::caused_by(kind, error)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        io::Error::from(cancelled).into()
    }
}

impl From<BoundsError> for Error {
    fn from(error: BoundsError) -> Self {
        let is_limit = matches!(error, BoundsError::Limit { .. });
        Self::new(if is_limit { ErrorKind::Limit } else { ErrorKind::Manifest }, error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled => error.0.reason,
            _ => Self::new(error.0.reason.kind(), error),
        }
    }
}
