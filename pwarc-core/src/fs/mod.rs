//! Folders that paths cannot leave, files that appear whole or not at all, and locks.
//!
//! Errors are [`std::io::Error`]s of the system's kind, whose message names the action and the path. The system's own
//! error is their `source`, and [`os_code`](crate::os_code) finds its code. New files and folders are
//! private to the user. Every call is first shown to the [`Hook`] of its [`Control`](crate::Control).
//!
//! ```
//! use std::io::Write;
//! use pwarc_core::{Control, fs::{AtomicFile, Existing}};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes.txt");
//! let mut file = AtomicFile::create(&path, Existing::Refuse, &Control::new())?;
//! file.write_all(b"all or nothing")?;
//! assert!(!path.exists());
//! file.commit()?;
//! assert_eq!(std::fs::read(&path)?, b"all or nothing");
//! # Ok::<(), std::io::Error>(())
//! ```

mod access;
mod atomic;
mod batch;
mod call;
mod dir;
mod displace;
mod file;
mod lock;
mod paths;
mod read_back;
mod stat;
mod sweep;
mod sys;
mod temp;
mod temp_names;

pub use atomic::AtomicFile;
pub use batch::{Batch, BatchFile};
pub use dir::{Dir, Existing};
pub use displace::Changed;
pub use file::File;
pub use lock::{Lock, NameLock};
#[cfg(feature = "json")]
pub(crate) use paths::none_if_absent;
pub use paths::{canonical, exists, link_stat, stat};
pub use stat::{Kind, Stamp, Stat};
pub use temp::TempDir;
pub use temp_names::{SET_ASIDE, is_temporary, random_hex};

pub use crate::hook::{Call, Hook};

/// Turns "not found" into `None`.
///
/// # Errors
/// Any other error of `result`.
pub fn optional<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
