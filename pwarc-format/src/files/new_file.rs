//! A file on disk as the content of a new entry.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::File;
use pwarc_core::{Control, ReadAt};

use crate::{Content, NewEntry, Opened, Result};

impl NewEntry<'_> {
    /// An entry that holds the file at `path`, under its absolute path and with its modification time. Only its size is
    /// taken now; the file is opened again when its turn comes.
    ///
    /// # Errors
    /// If the file cannot be opened.
    pub fn file(id: impl Into<String>, path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let size = File::open(&path, &Control::new())?.size()?;
        Ok(Self::sized_file(id, path, size))
    }

    /// Like [`file`](Self::file), for a caller that already has the absolute path and the size.
    pub fn sized_file(id: impl Into<String>, path: PathBuf, expected_size: u64) -> Self {
        Self::new(id, path.clone(), FileContent { path, expected_size })
    }
}

struct FileContent {
    path: PathBuf,
    expected_size: u64,
}

impl Content for FileContent {
    fn expected_size(&self) -> u64 {
        self.expected_size
    }

    fn open(&self, control: &Control) -> io::Result<Opened<'_>> {
        let file = File::open(&self.path, control)?;
        let stat = file.stat()?;
        Ok(Opened::new(file, stat.len).modified(stat.modified))
    }
}
