//! Questions about a path that the user named.
//!
//! `Path::exists` and its relatives answer "no" when the path cannot be looked at. These functions report such a
//! failure as an error, so that a forbidden file is never taken for a missing one.

#![allow(clippy::disallowed_methods, reason = "this module wraps those calls for everyone else")]

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Metadata;

use super::Stat;
use super::call::run;
use crate::Control;
use crate::hook::Call;

/// The metadata of `path`, following links. `None` if nothing is there, or a link leads nowhere.
///
/// # Errors
/// If the system cannot tell, as when a folder on the way is forbidden.
pub fn stat(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<Stat>> {
    let metadata = inspect(path.as_ref(), control, Path::metadata)?;
    Ok(metadata.map(|metadata| Stat::of(&Metadata::from_just_metadata(metadata))))
}

/// Like [`stat`], but if `path` is a symbolic link, this describes the link and not its target.
///
/// # Errors
/// As for [`stat`].
pub fn link_stat(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<Stat>> {
    let metadata = inspect(path.as_ref(), control, Path::symlink_metadata)?;
    Ok(metadata.map(|metadata| Stat::of(&Metadata::from_just_metadata(metadata))))
}

/// Whether anything is at `path`, following links.
///
/// # Errors
/// As for [`stat`].
pub fn exists(path: impl AsRef<Path>, control: &Control) -> io::Result<bool> {
    Ok(stat(path, control)?.is_some())
}

/// The absolute form of `path` with every link resolved, or `None` if nothing is there.
///
/// # Errors
/// As for [`stat`].
pub fn canonical(path: impl AsRef<Path>, control: &Control) -> io::Result<Option<PathBuf>> {
    inspect(path.as_ref(), control, Path::canonicalize)
}

fn inspect<T>(path: &Path, control: &Control, look: fn(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
    run(control, Call::Inspect(path), || none_if_absent(look(path)))
}

/// Turns "not found" into `None`, also where the cause is a file in the place of one of the path's folders.
pub(crate) fn none_if_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(None),
        other => super::optional(other),
    }
}
