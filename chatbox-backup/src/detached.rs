//! A source that holds no open file.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{File, Stat};
use pwarc_core::{Control, ReadAt};

/// A file that is opened for each read and closed again.
///
/// With it, a merge can take more backups than a process may have open files. It also lets a conversion replace its own
/// input where a file that is open cannot be replaced, as on Windows with FAT. A read fails if the file has changed.
#[derive(Debug)]
pub struct DetachedFile {
    path: PathBuf,
    control: Control,
    stat: Stat,
}

impl DetachedFile {
    /// Checks that the file can be opened, and notes its size and time.
    ///
    /// # Errors
    /// If it cannot be opened.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> io::Result<Self> {
        let stat = File::open(&path, control)?.stat()?;
        Ok(Self { path: std::path::absolute(path)?, control: control.clone(), stat })
    }
}

impl ReadAt for DetachedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let file = File::open(&self.path, &self.control)?;
        let stat = file.stat()?;
        if stat.len != self.stat.len || stat.modified != self.stat.modified {
            return Err(io::Error::other(format!("{} changed while it was being read", self.path.display())));
        }
        file.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.stat.len)
    }
}
