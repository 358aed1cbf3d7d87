//! Reading the files of an inventory, live or archived.

use std::io::{self, Read};

use pwarc_core::fs::File;
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use super::LocalFile;
use crate::error::Result;
use crate::package::Package;
use crate::store::Store;

/// Opens one [`LocalFile`] after another. Neighbours in a package share the work of opening and decoding it.
pub struct FileReader<'a> {
    store: &'a Store,
    control: Control,
    package: Option<Package>,
}

/// An open file. Every read is of this one file, even if another takes its name.
pub struct OpenedFile<'a> {
    size: u64,
    source: Source<'a>,
}

enum Source<'a> {
    Live(File),
    Archived(&'a Package, usize),
}

impl FileReader<'_> {
    /// Opens `file`.
    ///
    /// # Errors
    /// If it is gone or cannot be read.
    pub fn open(&mut self, file: &LocalFile) -> Result<OpenedFile<'_>> {
        let Some(stored) = file.row.stored() else {
            return Ok(OpenedFile::live(File::open(&file.row.path, &self.control)?)?);
        };
        let package = match self.package.take().filter(|package| *package.name() == *stored.package) {
            Some(package) => package,
            None => self.store.open_package(&stored.package, &self.control)?,
        };
        let package = self.package.insert(package);
        Ok(OpenedFile { size: file.row.size, source: Source::Archived(package, package.index_of(&file.row)?) })
    }
}

impl OpenedFile<'_> {
    /// A file that the store does not know, as far as it has got now.
    ///
    /// # Errors
    /// If its size cannot be read.
    pub fn live(file: File) -> io::Result<Self> {
        Ok(Self { size: file.size()?, source: Source::Live(file) })
    }

    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its bytes from `offset` up to its [size](Self::size).
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn bytes_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        match &self.source {
            Source::Live(file) => {
                Ok(Box::new(SpanReader::new(file, Span::new(offset, self.size.saturating_sub(offset))?)))
            }
            Source::Archived(package, index) => {
                let mut bytes = package.read(*index);
                io::copy(&mut bytes.by_ref().take(offset), &mut io::sink())?;
                Ok(Box::new(bytes))
            }
        }
    }
}

impl Store {
    /// A reader for the files of an [`inventory`](Self::inventory).
    pub fn file_reader(&self, control: &Control) -> FileReader<'_> {
        FileReader { store: self, control: control.without_progress(), package: None }
    }
}
