//! What a folder and a bucket each provide.

use std::io;
use std::time::SystemTime;

use pwarc_core::fs::Existing;
use pwarc_core::{ReadAt, Span};

use crate::{Error, ErrorKind, Result};

/// An object in a listing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// Its whole name in the place, such as `data/first`.
    pub name: String,
    /// Its length in bytes.
    pub size: u64,
    /// When it was written, by the clock of the server or file system.
    pub modified: SystemTime,
}

pub(super) trait Backend: Send + Sync {
    fn put(&self, name: &str, content: &dyn ReadAt, existing: Existing) -> Result<()>;
    fn get(&self, name: &str) -> Result<Box<dyn Stored>>;
    fn exists(&self, name: &str) -> Result<bool>;
    fn list(&self, prefix: &str) -> Result<Vec<Listed>>;
    fn delete(&self, name: &str) -> Result<()>;
}

/// An open object.
pub(super) trait Stored: ReadAt {
    fn read_ahead(&mut self) {}
    fn ensure_current(&self) -> Result<()>;
}

pub(super) fn changed() -> Error {
    Error::new(ErrorKind::Changed, "it was replaced or deleted while it was being read; try again")
}

pub(super) fn same_bytes(left: &dyn ReadAt, right: &dyn ReadAt) -> io::Result<bool> {
    if left.size()? != right.size()? {
        return Ok(false);
    }
    for span in Span::first(left.size()?).chunks(8 << 20) {
        if left.read_span(span)? != right.read_span(span)? {
            return Ok(false);
        }
    }
    Ok(true)
}
