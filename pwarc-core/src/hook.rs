//! The hook that sees every file call.

use std::path::Path;
use std::{fmt, io};

/// A file call that is about to be made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call<'a> {
    /// Opening an existing file or folder.
    Open(&'a Path),
    /// Reading a file's bytes.
    Read(&'a Path),
    /// Listing a folder, or looking at metadata.
    Inspect(&'a Path),
    /// Creating a file or folder.
    Create(&'a Path),
    /// Changing a file's bytes, length or time.
    Write(&'a Path),
    /// Making a file's bytes, or a folder's names, durable.
    Sync(&'a Path),
    /// Making everything on the file system of this folder durable.
    SyncAll(&'a Path),
    /// Renaming the first path to the second.
    Rename(&'a Path, &'a Path),
    /// Removing a file or folder.
    Remove(&'a Path),
    /// Taking a lock.
    Lock(&'a Path),
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, path) = match self {
            Self::Rename(from, to) => return write!(f, "rename {} to {}", from.display(), to.display()),
            Self::Open(path) => ("open", path),
            Self::Read(path) => ("read", path),
            Self::Inspect(path) => ("look at", path),
            Self::Create(path) => ("create", path),
            Self::Write(path) => ("write", path),
            Self::Sync(path) | Self::SyncAll(path) => ("sync", path),
            Self::Remove(path) => ("remove", path),
            Self::Lock(path) => ("lock", path),
        };
        write!(f, "{verb} {}", path.display())
    }
}

/// Sees each file call before it is made. Tests use this to fail a chosen call, or to act between two calls.
pub trait Hook: Send + Sync {
    /// Called before `call`. If this returns an error, the call is not made and fails with that error.
    fn before(&self, call: Call<'_>) -> io::Result<()>;
}
