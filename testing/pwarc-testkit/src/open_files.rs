//! Applies on Linux the strictest rules that Windows has for open files, which are those of FAT and of network shares.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use pwarc_core::fs::{Call, Hook, SET_ASIDE};

/// A hook that refuses to replace a file that this process has open, and to rename or remove a folder that it has open
/// or has anything open in. It finds open files in `/proc`, so on other systems it refuses nothing.
#[derive(Default)]
pub struct OpenFileRules {
    refused: Mutex<Vec<PathBuf>>,
}

impl OpenFileRules {
    /// What it has refused to touch, except for the files that were then set aside instead.
    pub fn refused(&self) -> Vec<PathBuf> {
        self.refused.lock().unwrap().clone()
    }
}

impl Hook for OpenFileRules {
    fn before(&self, call: Call<'_>) -> io::Result<()> {
        if !cfg!(target_os = "linux") {
            return Ok(());
        }
        let mut refused = self.refused.lock().unwrap();
        let must_be_closed = match call {
            Call::Rename(from, to) if to.to_string_lossy().ends_with(SET_ASIDE) => {
                refused.retain(|path| path != from);
                return Ok(());
            }
            Call::Rename(folder, _) | Call::Remove(folder) if folder.is_dir() => folder,
            Call::Rename(_, to) => to,
            _ => return Ok(()),
        };
        if is_in_use(must_be_closed) {
            refused.push(must_be_closed.to_owned());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is open, so Windows would refuse"));
        }
        Ok(())
    }
}

/// Whether this process has `path`, or anything below it, open.
pub fn is_in_use(path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let descriptors = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    descriptors.flat_map(|descriptor| fs::read_link(descriptor.path())).any(|open| open.starts_with(&path))
}

/// Releases the lock that the standard library has taken on `file`.
pub fn unlock(file: &fs::File) {
    const LOCK_VIOLATION: i32 = 33;
    match file.unlock() {
        // Rust unlocks twice on Windows, and Wine reports the second time as an error.
        Err(error) if cfg!(windows) && error.raw_os_error() == Some(LOCK_VIOLATION) => {}
        unlocked => unlocked.unwrap(),
    }
}
