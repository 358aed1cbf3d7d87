//! Reading one entry, without the cost of listing all the others.

use std::io::Write;

use pwarc_core::ReadAt;

use crate::manifest::Manifest;
use crate::{Entry, EntryReader, Options, Package, Result};

/// One entry of a package, opened by its name.
///
/// Opening a [`Package`] takes time for each entry that it lists. A dense package with thousands of entries has a table
/// of their ids, with which this finds one of them in a few milliseconds. Any other package or name takes as long as
/// [`Package::new`] does.
///
/// ```
/// use pwarc_format::{Compression, NewEntry, Options, SingleEntry, Writer};
///
/// let mut writer = Writer::new(Vec::new(), &Compression::default(), &Options::default())?;
/// writer.add([NewEntry::bytes("monday", "notes/monday.txt", "Water the plants.")])?;
/// let (package, _) = writer.finish()?;
///
/// let monday = SingleEntry::new(package, "monday", &Options::default())?;
/// assert_eq!(monday.read()?, b"Water the plants.");
/// # Ok::<(), pwarc_format::Error>(())
/// ```
#[derive(Debug)]
pub struct SingleEntry<S> {
    /// It may list only this entry, so it is never handed out: a rewrite of it would lose the others.
    package: Package<S>,
    entry: Entry,
}

impl<S: ReadAt> SingleEntry<S> {
    /// Finds the entry of `source` that `name` means, by the rules of [`Package::resolve`].
    ///
    /// # Errors
    /// As for [`Package::new`] and [`Package::resolve`].
    pub fn new(source: S, name: &str, options: &Options) -> Result<Self> {
        let manifest = Manifest::read_for(&source, Some(name), &options.limits)?;
        let package = Package::with_manifest(source, manifest, options);
        let entry = package.resolve(name)?.clone();
        Ok(Self { package, entry })
    }

    /// Sets what error messages call the package, such as its URL.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { package: self.package.named(name), ..self }
    }

    /// What the package says of the entry.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The content as a stream, like [`Package::reader`].
    pub fn reader(&self) -> EntryReader<'_, S> {
        self.package.reader(&self.entry)
    }

    /// The content, checked against its hash.
    ///
    /// # Errors
    /// As for [`Package::read`].
    pub fn read(&self) -> Result<Vec<u8>> {
        self.package.read(&self.entry)
    }

    /// Writes the content to `output`, in bounded memory, and only once all of it has been checked.
    ///
    /// # Errors
    /// As for [`Package::write_to`].
    pub fn write_to(&self, output: impl Write) -> Result<()> {
        self.package.write_to(&self.entry, output)
    }
}
