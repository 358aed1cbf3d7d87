//! Errors as JavaScript gets them.

use std::any::Any;
use std::io;

use pwarc_any::ErrorKind;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use ts_rs::TS;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The `code` of an error. Codes may be added in later versions, but none changes its meaning.
#[derive(Debug, Clone, Copy, Serialize, TS)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    PwarcInvalidArgument,
    PwarcNotAnArchive,
    PwarcDamaged,
    PwarcUnsupported,
    PwarcLimit,
    PwarcNotFound,
    PwarcAmbiguous,
    PwarcExists,
    PwarcChanged,
    PwarcMissingKey,
    PwarcWrongKey,
    PwarcUnencrypted,
    PwarcUnknownRecipients,
    PwarcRepairDue,
    PwarcImagesLeftBehind,
    PwarcCredentials,
    #[expect(dead_code, reason = "only JavaScript gives this code, but its type is generated from here")]
    PwarcUnconfirmed,
    PwarcClosed,
    PwarcIo,
    PwarcInternal,
    AbortErr,
    Enoent,
    Eacces,
    Enospc,
    Erofs,
}

/// Why a call failed.
#[derive(Debug, Serialize)]
pub struct Failure {
    code: ErrorCode,
    message: String,
    /// What was done or found all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Box<RawValue>>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), report: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorCode::PwarcInvalidArgument, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(ErrorCode::PwarcInternal, message)
    }

    pub fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::internal(format_args!("a bug in pwarc stopped the call: {}", text.unwrap_or("it panicked")))
    }

    pub fn with_report(self, report: &impl Serialize) -> Self {
        Self { report: to_raw_value(report).ok(), ..self }
    }
}

impl<E: Into<pwarc_any::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: pwarc_any::Error = error.into();
        match hint(error.kind()) {
            Some(hint) => Self::new(code_of(&error), format_args!("{error}; {hint}")),
            None => Self::new(code_of(&error), &error),
        }
    }
}

fn code_of(error: &pwarc_any::Error) -> ErrorCode {
    match error.kind() {
        ErrorKind::NotAnArchive => ErrorCode::PwarcNotAnArchive,
        ErrorKind::Damaged => ErrorCode::PwarcDamaged,
        ErrorKind::Unsupported => ErrorCode::PwarcUnsupported,
        ErrorKind::Limit => ErrorCode::PwarcLimit,
        ErrorKind::NotFound => ErrorCode::PwarcNotFound,
        ErrorKind::Ambiguous => ErrorCode::PwarcAmbiguous,
        ErrorKind::Exists => ErrorCode::PwarcExists,
        ErrorKind::Changed => ErrorCode::PwarcChanged,
        ErrorKind::Invalid => ErrorCode::PwarcInvalidArgument,
        ErrorKind::MissingKey => ErrorCode::PwarcMissingKey,
        ErrorKind::WrongKey => ErrorCode::PwarcWrongKey,
        ErrorKind::Unencrypted => ErrorCode::PwarcUnencrypted,
        ErrorKind::UnknownRecipients => ErrorCode::PwarcUnknownRecipients,
        ErrorKind::RepairDue => ErrorCode::PwarcRepairDue,
        ErrorKind::ImagesLeftBehind => ErrorCode::PwarcImagesLeftBehind,
        ErrorKind::Credentials => ErrorCode::PwarcCredentials,
        ErrorKind::Cancelled => ErrorCode::AbortErr,
        _ => system_code(error).unwrap_or(ErrorCode::PwarcIo),
    }
}

/// The code that Node's own `fs` gives for the failures that programs most often act on.
fn system_code(error: &pwarc_any::Error) -> Option<ErrorCode> {
    if error.downcast_ref().map(pwarc_io::Error::kind) == Some(pwarc_io::ErrorKind::NotFound) {
        return Some(ErrorCode::Enoent);
    }
    match io::Error::from_raw_os_error(pwarc_core::os_code(error)?).kind() {
        io::ErrorKind::NotFound => Some(ErrorCode::Enoent),
        io::ErrorKind::PermissionDenied => Some(ErrorCode::Eacces),
        io::ErrorKind::StorageFull => Some(ErrorCode::Enospc),
        io::ErrorKind::ReadOnlyFilesystem => Some(ErrorCode::Erofs),
        _ => None,
    }
}

/// The option that gets past an error. The libraries do not know its name.
fn hint(kind: ErrorKind) -> Option<&'static str> {
    match kind {
        ErrorKind::MissingKey => Some("give the secret key, or the path of its file, as `identity`"),
        ErrorKind::Unencrypted => Some("give `encryptTo`, or `noEncryption` to write it unencrypted"),
        ErrorKind::UnknownRecipients => Some("name every key that is to open the new file in `encryptTo`"),
        ErrorKind::RepairDue => Some("run the command `pwarc repair` before you change it"),
        ErrorKind::ImagesLeftBehind => Some("give `blobsFolder` to keep them, or `withoutImages` to accept the loss"),
        _ => None,
    }
}
