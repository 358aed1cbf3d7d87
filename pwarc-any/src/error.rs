//! One error for all formats and the layers below them.

use std::{fmt, io};

use pwarc_core::{Cancelled, causes};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the same terms for every format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file is not of the expected format, or of none of them.
    NotAnArchive,
    /// The stored bytes are damaged.
    Damaged,
    /// The archive needs a later version, or another codec.
    Unsupported,
    /// Something is over a limit of its format.
    Limit,
    /// No entry, chat or session has that id.
    NotFound,
    /// Several have that id.
    Ambiguous,
    /// The file to be written exists.
    Exists,
    /// Another program changed a file meanwhile, or going on would replace other content.
    Changed,
    /// An option, a key or an address that the caller gave cannot be used.
    Invalid,
    /// The archive is encrypted, and the caller gave no secret key.
    MissingKey,
    /// The archive is encrypted for other keys than the caller's.
    WrongKey,
    /// The output would not be encrypted, although the file that it replaces is, or its name says so.
    Unencrypted,
    /// An input is also encrypted for keys that it does not show, so the caller has to name those of the output.
    UnknownRecipients,
    /// The file to be changed has damage that its parity can still repair.
    RepairDue,
    /// The chats refer to images that stayed on their device. See [`chatbox_backup::ErrorKind::ImagesLeftBehind`].
    ImagesLeftBehind,
    /// No credentials were found for a service, or it refused them.
    Credentials,
    /// Reading or writing failed, which says nothing about the data.
    Io,
    /// The caller stopped the work.
    Cancelled,
}

/// An error of this crate, of a format, of the store or of the system, with a [kind](Self::kind) that all share.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    /// The archive's name, if the cause does not know it.
    name: Option<String>,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl Error {
    /// An error that shows `cause`, which is a message or another error.
    pub fn new(kind: ErrorKind, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { kind, name: None, cause: cause.into() }
    }

    /// The error of a format or of the system. Such an error calls a failure of decryption or of object storage a failed
    /// read, so the kind of that failure is used if there is one among its causes.
    fn wrap(kind: ErrorKind, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut error = Self::new(kind, cause);
        if kind == ErrorKind::Io
            && let Some(below) = error.storage_kind()
        {
            error.kind = below.into();
        }
        error
    }

    pub(crate) fn exists(name: &str) -> Self {
        io::Error::new(io::ErrorKind::AlreadyExists, format!("{name} already exists")).into()
    }

    /// Puts the archive's name before the message.
    pub(crate) fn about(cause: impl Into<Self>, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..cause.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error that this one was made from, if it is a `T`.
    pub fn downcast_ref<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.cause.downcast_ref()
    }

    /// What went wrong in encryption, parity or object storage, even if the error has since passed through a format.
    pub(crate) fn storage_kind(&self) -> Option<pwarc_io::ErrorKind> {
        causes(self).find_map(|cause| cause.downcast_ref()).map(pwarc_io::Error::kind)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{name}: ")?;
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.cause)
    }
}

impl From<Cancelled> for Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, cancelled)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<pwarc_format::Error>() {
            Ok(from_package) => return from_package.into(),
            Err(other) => other,
        };
        let kind = match error.kind() {
            _ if Cancelled::caused(&error) => ErrorKind::Cancelled,
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io,
        };
        Self::wrap(kind, error)
    }
}

impl From<pwarc_io::ErrorKind> for ErrorKind {
    fn from(kind: pwarc_io::ErrorKind) -> Self {
        use pwarc_io::ErrorKind as Storage;
        match kind {
            Storage::Cancelled => Self::Cancelled,
            Storage::Exists => Self::Exists,
            Storage::Changed => Self::Changed,
            Storage::Damaged => Self::Damaged,
            Storage::Unsupported => Self::Unsupported,
            Storage::Invalid => Self::Invalid,
            Storage::MissingKey => Self::MissingKey,
            Storage::WrongKey => Self::WrongKey,
            Storage::Credentials => Self::Credentials,
            _ => Self::Io,
        }
    }
}

impl From<pwarc_io::Error> for Error {
    fn from(error: pwarc_io::Error) -> Self {
        Self::new(error.kind().into(), error)
    }
}

impl From<pwarc_format::Error> for Error {
    fn from(error: pwarc_format::Error) -> Self {
        use pwarc_format::ErrorKind as Package;
        let kind = match error.kind() {
            Package::NotAPackage => ErrorKind::NotAnArchive,
            Package::Manifest | Package::Damaged => ErrorKind::Damaged,
            Package::UnknownVersion | Package::UnknownCodec => ErrorKind::Unsupported,
            Package::Limit => ErrorKind::Limit,
            Package::NotFound => ErrorKind::NotFound,
            Package::Ambiguous => ErrorKind::Ambiguous,
            Package::Exists => ErrorKind::Exists,
            Package::Changed => ErrorKind::Changed,
            Package::Usage => ErrorKind::Invalid,
            Package::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self::wrap(kind, error)
    }
}

impl From<gunnar_archive::Error> for Error {
    fn from(error: gunnar_archive::Error) -> Self {
        use gunnar_archive::ErrorKind as Gunnar;
        let kind = match error.kind() {
            Gunnar::Io => ErrorKind::Io,
            Gunnar::Cancelled => ErrorKind::Cancelled,
            Gunnar::NotAnArchive => ErrorKind::NotAnArchive,
            Gunnar::Unsupported => ErrorKind::Unsupported,
            Gunnar::Damaged | Gunnar::DamagedStore | Gunnar::Rewritten(_) | Gunnar::Watermark => ErrorKind::Damaged,
            Gunnar::NotEmpty => ErrorKind::Exists,
            Gunnar::Changed | Gunnar::Locked => ErrorKind::Changed,
            _ => ErrorKind::Invalid,
        };
        Self::wrap(kind, error)
    }
}

impl From<chatbox_backup::Error> for Error {
    fn from(error: chatbox_backup::Error) -> Self {
        use chatbox_backup::ErrorKind as Chatbox;
        let kind = match error.kind() {
            Chatbox::NotABackup => ErrorKind::NotAnArchive,
            Chatbox::Unsupported => ErrorKind::Unsupported,
            Chatbox::Damaged => ErrorKind::Damaged,
            Chatbox::Limit => ErrorKind::Limit,
            Chatbox::NotFound => ErrorKind::NotFound,
            Chatbox::Ambiguous => ErrorKind::Ambiguous,
            Chatbox::ImagesLeftBehind => ErrorKind::ImagesLeftBehind,
            Chatbox::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self::wrap(kind, error)
    }
}

impl From<pwarc_store::Error> for Error {
    fn from(error: pwarc_store::Error) -> Self {
        use pwarc_store::ErrorKind as Store;
        let kind = match error.kind() {
            Store::NotFound => ErrorKind::NotFound,
            Store::Ambiguous => ErrorKind::Ambiguous,
            Store::Invalid => ErrorKind::Invalid,
            Store::Conflict => ErrorKind::Changed,
            Store::Damaged => ErrorKind::Damaged,
            Store::Unsupported => ErrorKind::Unsupported,
            Store::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error)
    }
}
