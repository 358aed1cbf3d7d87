//! Writing packages as files that appear whole or not at all.

use std::path::Path;

use pwarc_core::fs::{AtomicFile, Existing, File};

use crate::manifest::Manifest;
use crate::{Compression, Entry, Options, Package, Result, Summary, Writer};

/// Writes the package that `fill` describes to `path`. The file takes that name only once it is synced, reads back as
/// it was written, and has a manifest that parses. After an error or a kill, whatever was at `path` is still there.
///
/// ```
/// use pwarc_format::{Compression, Existing, NewEntry, Options, Package, create};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.pwarc");
/// create(&path, Existing::Refuse, &Compression::default(), &Options::default(), |writer| {
///     writer.add([NewEntry::file("readme", "README.md")?])
/// })?;
/// assert_eq!(Package::open(&path)?.entries()[0].id(), "readme");
/// # Ok::<(), pwarc_format::Error>(())
/// ```
///
/// # Errors
/// Those of `fill` and of [`Writer`]; [`Exists`](crate::ErrorKind::Exists) if `existing` refuses what is at `path`.
pub fn create(
    path: impl AsRef<Path>,
    existing: Existing,
    compression: &Compression,
    options: &Options,
    fill: impl FnOnce(&mut Writer<AtomicFile>) -> Result<()>,
) -> Result<Summary> {
    let mut writer = Writer::create(path, existing, compression, options)?;
    fill(&mut writer)?;
    writer.commit()
}

impl Writer<AtomicFile> {
    /// Starts a package that [`commit`](Self::commit) will put at `path`. The two do what [`create`] does, for a caller
    /// with errors of its own between them. Dropping the writer leaves no file.
    ///
    /// # Errors
    /// As for [`create`].
    pub fn create(
        path: impl AsRef<Path>,
        existing: Existing,
        compression: &Compression,
        options: &Options,
    ) -> Result<Self> {
        Self::new(AtomicFile::create(path, existing, &options.control)?, compression, options)
    }

    /// Finishes the package, and publishes it as [`create`] does.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish), or if the file does not read back as it was written.
    pub fn commit(self) -> Result<Summary> {
        let options = self.options.clone();
        let (file, mut summary) = self.finish()?;
        file.commit_if(|written| read_back(written, &mut summary, &options))?;
        Ok(summary)
    }
}

/// Checks that `file` holds the bytes that were written, and that its manifest parses.
fn read_back(file: &File, summary: &mut Summary, options: &Options) -> Result<()> {
    file.verify_crc(summary.crc)?;
    // Parsing gives the same entries again, so the old ones are freed first to halve the memory.
    summary.entries = Vec::new();
    summary.entries = Manifest::read(file, &options.limits)?.entries;
    Ok(options.control.check()?)
}

/// Rewrites the file of `package` without `entries`, as safely as [`create`] writes. Nothing of them remains in it.
/// The other blocks are copied as they are, and a package that loses its last entry stays as an empty one.
///
/// # Errors
/// As for [`rewrite`] and [`Writer::copy`].
pub fn remove<'a>(package: &'a Package, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Summary> {
    let kept = package.entries_except(entries)?;
    rewrite(package, &Compression::like(package), |writer| writer.copy(package, kept))
}

/// Replaces the file of `package` with what `fill` describes, as safely as [`create`] writes. Its permissions, time of
/// packing and unknown top-level fields stay.
///
/// Afterwards `package` still lists the old entries, but can no longer read them. Open the file again.
///
/// # Errors
/// [`Changed`](crate::ErrorKind::Changed) if another program changed the file since it was opened, and as for [`create`].
pub fn rewrite(
    package: &Package,
    compression: &Compression,
    fill: impl FnOnce(&mut Writer<AtomicFile>) -> Result<()>,
) -> Result<Summary> {
    let original = package.source();
    let mut writer = Writer::new(original.start_replacement()?, compression, &package.options)?;
    writer.inherit(package);
    fill(&mut writer)?;
    let (replacement, mut summary) = writer.finish()?;
    original.replace_with(replacement, |written| read_back(written, &mut summary, &package.options))?;
    Ok(summary)
}
