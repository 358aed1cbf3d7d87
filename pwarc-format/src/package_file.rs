//! The file of a package that was opened by its path.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use pwarc_core::fs::{AtomicFile, Existing, File, Stat};
use pwarc_core::{Control, ReadAt};

use crate::{Error, ErrorKind, Result};

/// A file that is open for reading, and that can be replaced safely while a [`Package`](crate::Package)
/// still refers to it.
///
/// Some systems refuse to replace an open file, so [`replace_with`](Self::replace_with) closes it first. Later reads
/// open it again, and fail with [`ErrorKind::Changed`] if it is no longer the same file.
#[derive(Debug)]
pub struct PackageFile {
    path: PathBuf,
    /// The file's metadata from before anything was read from it.
    opened_as: Stat,
    control: Control,
    /// `None` once the file has been closed.
    file: RwLock<Option<File>>,
}

impl PackageFile {
    /// Takes over an open file.
    ///
    /// # Errors
    /// If its metadata cannot be read.
    pub fn new(file: File, control: &Control) -> io::Result<Self> {
        let path = file.path().to_owned();
        Ok(Self { path, opened_as: file.stat()?, control: control.clone(), file: RwLock::new(Some(file)) })
    }

    /// The path that the file was opened under.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Starts the file that is to take this one's place, with the same permissions.
    ///
    /// # Errors
    /// If it cannot be created.
    pub fn start_replacement(&self) -> Result<AtomicFile> {
        let replacement = AtomicFile::create(&self.path, Existing::Replace, &self.control)?;
        self.with_file(|file| replacement.file().copy_access_from(file))?;
        Ok(replacement)
    }

    /// Syncs `replacement`, lets `check` read it back, and then gives it this file's name.
    ///
    /// # Errors
    /// Those of `check` and of the system, or [`ErrorKind::Changed`] if another program has changed this file.
    pub fn replace_with<E>(
        &self,
        replacement: AtomicFile,
        check: impl FnOnce(&File) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E>
    where
        E: From<io::Error> + From<Error>,
    {
        // A rewrite that holds the lock may be waiting for this file to be closed.
        *self.file.write().unwrap_or_else(PoisonError::into_inner) = None;
        // This lock lasts until after the rename, so that of two rewrites at once the second sees the work of the first.
        let _name_lock = replacement.lock_target()?;
        // The guard of `self.file` is kept here until after the rename, so that no other thread opens the file again.
        let mut write_guard = None;
        replacement.commit_if(|written| {
            check(written)?;
            let mut file = self.file.write().unwrap_or_else(PoisonError::into_inner);
            *file = None;
            write_guard = Some(file);
            drop(self.open_unchanged()?);
            Ok(())
        })
    }

    fn open_unchanged(&self) -> Result<File> {
        let file = File::open(&self.path, &self.control)?;
        if file.stat()? == self.opened_as {
            return Ok(file);
        }
        let error = Error::new(ErrorKind::Changed, "it has been changed since it was opened; try again");
        Err(error.in_package(Some(&self.path.to_string_lossy())))
    }

    fn with_file<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match &*self.file.read().unwrap_or_else(PoisonError::into_inner) {
            Some(file) => action(file),
            None => action(&self.open_unchanged()?),
        }
    }
}

impl ReadAt for PackageFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.with_file(|file| file.read_at(buffer, offset))
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.opened_as.len)
    }
}
