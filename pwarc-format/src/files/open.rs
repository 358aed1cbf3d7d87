//! Opening a package by its path.

use std::path::Path;

use pwarc_core::fs::File;

use crate::{Options, Package, PackageFile, Result};

impl Package {
    /// Opens the file at `path` with the default options.
    ///
    /// # Errors
    /// As for [`new`](Self::new). A missing file is [`Io`](crate::ErrorKind::Io), and
    /// [`io_kind`](crate::Error::io_kind) tells it from other failures.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Opens the file at `path`.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::from_file(File::open(path, &options.control)?, options)
    }

    /// Reads a file that is already open. Errors will name its path.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn from_file(file: File, options: &Options) -> Result<Self> {
        let name = file.path().display().to_string();
        match Self::new(PackageFile::new(file, &options.control)?, options) {
            Ok(package) => Ok(package.named(name)),
            Err(error) => Err(error.in_package(Some(&name))),
        }
    }
}
