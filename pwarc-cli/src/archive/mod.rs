//! Reading and writing the archives that users name, for all formats: a file or a URL, encrypted or not.

mod destination;
mod source;

use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use pwarc_io::ErrorKind;
use pwarc_io::place::{Place, Settings, display_name, is_url};

pub use self::destination::ArchiveOutput;
pub use self::source::{Access, Source};
use crate::context::{Context, Exit};
use crate::output::FORCE_HINT;

/// The place that holds the object at `address`, and its name there. A path that is no URL gives `None`.
pub fn remote(address: &Path, context: &Context) -> Result<Option<(Place, String)>> {
    if !is_url(address) {
        return Ok(None);
    }
    let settings = Settings::from_vars(std::env::vars_os());
    Ok(Some(Place::containing(&address.to_string_lossy(), &settings, &context.control)?))
}

/// Refuses a URL where only a path will do, which would otherwise be taken for a folder called `s3:`.
pub fn ensure_local(path: &Path) -> Result<()> {
    ensure!(!is_url(path), "{} is a URL, but this must be a path on this machine", display_name(path));
    Ok(())
}

/// What went wrong in encryption, parity or object storage, even if the error has since passed through a format.
pub fn error_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    let first: &(dyn std::error::Error + 'static) = error.as_ref();
    let mut causes = std::iter::successors(Some(first), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => cause.source(),
    });
    causes.find_map(|cause| cause.downcast_ref::<pwarc_io::Error>()).map(pwarc_io::Error::kind)
}

/// If `error` comes from encryption, parity or object storage: its exit status, and a hint at what to do next.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    // A package that calls this damage has a hint of its own, which is to salvage it.
    let package_error = error.downcast_ref::<pwarc_format::Error>().map(pwarc_format::Error::kind);
    if package_error == Some(pwarc_format::ErrorKind::Damaged) {
        return None;
    }
    Some(match error_kind(error)? {
        ErrorKind::Damaged => (Exit::Negative, None),
        ErrorKind::MissingKey => {
            (Exit::Failed, Some("name the secret key's file with --identity, or in PWARC_IDENTITY"))
        }
        ErrorKind::Exists => (Exit::Failed, Some(FORCE_HINT)),
        _ => (Exit::Failed, None),
    })
}
