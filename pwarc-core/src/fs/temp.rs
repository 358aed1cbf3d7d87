//! Temporary folders.

use std::io;

use super::temp_names::temporary_name;
use super::{Dir, File};

/// The file that carries the lock of a temporary folder.
pub(super) const LOCK: &str = "lock";

/// A private folder for work in progress. Dropping it removes the folder with its content.
#[derive(Debug)]
pub struct TempDir {
    // Fields drop in this order, which closes both handles before the folder is removed, as Windows requires.
    dir: Dir,
    lock_file: File,
    _remove: RemoveOnDrop,
}

#[derive(Debug)]
struct RemoveOnDrop {
    parent: Dir,
    name: String,
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        // If this fails, a later sweep removes the folder.
        let _ = self.parent.remove_tree(&self.name);
    }
}

impl TempDir {
    /// The folder. The name `lock` in it is taken.
    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    pub(super) fn lock_file(&self) -> &File {
        &self.lock_file
    }
}

impl Dir {
    /// Creates a temporary folder in this one.
    pub fn temp_dir(&self) -> io::Result<TempDir> {
        let name = temporary_name()?;
        self.make_child(name.as_ref())?;
        let remove = RemoveOnDrop { parent: self.clone(), name };
        let dir = self.open_dir(&remove.name)?;
        let lock_file = dir.create_file(LOCK)?;
        lock_file.mark_in_use();
        Ok(TempDir { dir, lock_file, _remove: remove })
    }
}
