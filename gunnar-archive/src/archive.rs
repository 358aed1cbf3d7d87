//! An archive that can be read at any offset: a file, bytes in memory, or a caller's source.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{cmp, fmt};

use pwarc_core::fs::{File, Stat};
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::error::Result;
use crate::header::{ArchiveHeader, Table};

/// What messages call an archive that was given no name.
pub(crate) const UNNAMED: &str = "the archive";

/// An archive whose header and length are valid. No digest has been checked yet. Clones are cheap.
#[derive(Clone)]
pub struct Archive {
    pub(crate) name: String,
    pub(crate) table: Table,
    pub(crate) source: Source,
}

/// Where an archive's bytes are.
#[derive(Clone)]
pub(crate) enum Source {
    File(Arc<ClosedFile>),
    /// A caller's source. Each read of it may be a request over a network.
    Custom(Arc<dyn ReadAt>),
}

impl Archive {
    /// Reads the header of the file at `path`. The file is not kept open, so a chain may have thousands.
    ///
    /// # Errors
    /// If it cannot be read, is not an archive, breaks a rule of the header, or has the wrong length.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        let file = File::open(path, control)?;
        let name = file.path().display().to_string();
        let stat = file.stat()?;
        let table = read_table(&file, stat.len, &name)?;
        let closed = ClosedFile { path: file.path().to_owned(), stat, control: control.clone() };
        Ok(Self { name, table, source: Source::File(Arc::new(closed)) })
    }

    /// Reads the header from bytes in memory, or from a source of your own such as an object store.
    ///
    /// This takes one read. Verifying or restoring then reads the rest from front to back, in pieces of 1 to 4 MiB.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_source(source: impl ReadAt + 'static) -> Result<Self> {
        let table = read_table(&source, source.size()?, UNNAMED)?;
        Ok(Self { name: UNNAMED.to_owned(), table, source: Source::Custom(Arc::new(source)) })
    }

    /// Sets what later messages call the archive, such as its URL.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// What the archive says about itself.
    pub fn header(&self) -> &ArchiveHeader {
        &self.table.header
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(file) => Some(&file.path),
            Source::Custom(_) => None,
        }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("name", &self.name).field("header", self.header()).finish_non_exhaustive()
    }
}

fn read_table(source: &dyn ReadAt, len: u64, name: &str) -> Result<Table> {
    let table = Table::read(&mut BufReader::new(SpanReader::new(source, Span::first(len))), name)?;
    match len.cmp(&table.file_len) {
        cmp::Ordering::Less => Err(table.truncated(name)),
        cmp::Ordering::Equal => Ok(table),
        cmp::Ordering::Greater => Err(table.too_long(name)),
    }
}

/// A file that is opened again for each use. The use fails if the file has changed since its header was read.
pub(crate) struct ClosedFile {
    path: PathBuf,
    stat: Stat,
    control: Control,
}

impl ClosedFile {
    pub fn open(&self) -> io::Result<File> {
        let file = File::open(&self.path, &self.control)?;
        let version = |stat: Stat| (stat.identity, stat.len, stat.modified);
        if version(file.stat()?) != version(self.stat) {
            return Err(io::Error::other(format!("{} changed while it was being read", self.path.display())));
        }
        Ok(file)
    }
}

impl ReadAt for ClosedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.open()?.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.stat.len)
    }
}
