//! Questions about a path that the user named.
//!
//! `Path::exists` and its relatives answer "no" when the path cannot be looked at. These functions report such a
//! failure as an error, so that a forbidden file is never taken for a missing one.

#![allow(clippy::disallowed_methods, reason = "this module wraps those calls for everyone else")]

use std::io;
use std::path::{Path, PathBuf};

use super::call::run;
use super::{Stat, sys};
use crate::Control;
use crate::hook::Call;
use crate::names::without_verbatim_prefix;

/// The metadata of `path`, following links. `None` if nothing is there, or a link leads nowhere.
///
/// # Errors
/// If the system cannot tell, as when a folder on the way is forbidden.
pub fn stat(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<Stat>> {
    inspect(path.as_ref(), control, |path| sys::stat_path(path, true))
}

/// Like [`stat`], but if `path` is a symbolic link, this describes the link and not its target.
///
/// # Errors
/// As for [`stat`].
pub fn link_stat(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<Stat>> {
    inspect(path.as_ref(), control, |path| sys::stat_path(path, false))
}

/// Whether anything is at `path`, following links.
///
/// # Errors
/// As for [`stat`].
pub fn exists(path: impl AsRef<Path>, control: &Control) -> io::Result<bool> {
    Ok(stat(path, control)?.is_some())
}

/// The absolute form of `path` with every link resolved, or `None` if nothing is there. On Windows it is written as
/// people and agents write it, without `\\?\`.
///
/// # Errors
/// As for [`stat`].
pub fn canonical(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<PathBuf>> {
    let real = inspect(path.as_ref(), control, Path::canonicalize)?;
    Ok(real.map(|real| real.to_str().map(|text| without_verbatim_prefix(text).into_owned().into()).unwrap_or(real)))
}

fn inspect<T>(path: &Path, control: &Control, look: fn(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
    run(control, Call::Inspect(path), || none_if_absent(look(path)))
}

/// Turns "not found" into `None`, also where the cause is a file in the place of one of the path's folders, or a name
/// that Windows does not allow.
pub(crate) fn none_if_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(None),
        Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::InvalidFilename => Ok(None),
        other => super::optional(other),
    }
}
