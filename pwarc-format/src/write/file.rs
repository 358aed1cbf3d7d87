//! Packages as files that appear whole or not at all.

use std::path::Path;

use pwarc_core::fs::{AtomicFile, Existing, File};

use crate::manifest::Manifest;
use crate::{Compression, Entry, Error, ErrorKind, Options, Package, Result, Summary, Writer};

/// Writes the package that `fill` describes to `path`. It takes that name only once it is synced, reads back as it was
/// written, and its manifest parses; after an error or a kill, whatever was there is still there.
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
/// Those of `fill` and of [`Writer`]; [`ErrorKind::Exists`] if `existing` refuses what is at `path`.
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
    /// Starts a package that [`commit`](Self::commit) will put at `path`: [`create`] in steps, for a caller with errors
    /// of its own between them. Dropping the writer leaves no file.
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
    /// As for [`finish`](Self::finish), or if it does not read back.
    pub fn commit(self) -> Result<Summary> {
        self.commit_if(|| Ok(()))
    }

    fn commit_if(self, last_check: impl FnOnce() -> Result<()>) -> Result<Summary> {
        let (limits, control) = (self.options.limits, self.options.control.clone());
        let (file, mut summary) = self.finish()?;
        file.commit_if(|file| {
            file.verify_crc(summary.crc)?;
            // The same entries come back, so they need not be held twice.
            summary.entries = Vec::new();
            summary.entries = Manifest::read(file, &limits)?.entries;
            control.check()?;
            last_check()
        })?;
        Ok(summary)
    }
}

/// Rewrites the file of `package` without `entries`, as safely as [`create`] writes. Nothing of them remains in it.
/// The other blocks are copied as they are, and a package that loses its last entry stays, empty.
///
/// `package` still shows the old state afterwards; open the file again for the new one.
///
/// # Errors
/// As for [`rewrite`] and [`Writer::copy`].
pub fn remove<'a>(package: &'a Package, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Summary> {
    let mut kept = vec![true; package.entries().len()];
    for entry in entries {
        kept[package.position(entry)?] = false;
    }
    let kept = package.entries().iter().zip(kept).filter_map(|(entry, kept)| kept.then_some(entry));
    rewrite(package, &Compression::like(package), |writer| writer.copy(package, kept))
}

/// Replaces the file of `package` with what `fill` describes, as safely as [`create`] writes. Its permissions, time of
/// packing and unknown top-level fields stay.
///
/// # Errors
/// [`ErrorKind::Changed`] if another program changed the file since it was opened, and as for [`create`].
pub fn rewrite(
    package: &Package,
    compression: &Compression,
    fill: impl FnOnce(&mut Writer<AtomicFile>) -> Result<()>,
) -> Result<Summary> {
    let (original, options) = (package.source(), &package.options);
    let file = AtomicFile::create(original.path(), Existing::Replace, &options.control)?;
    file.file().copy_access_from(original)?;
    let mut writer = Writer::new(file, compression, options)?;
    writer.inherit(package);
    fill(&mut writer)?;
    // Held over the rename, so that of two rewrites at once the second sees the first.
    let _lock = File::open(original.path(), &options.control)?.lock()?;
    writer.commit_if(|| {
        if Some(File::open(original.path(), &options.control)?.stat()?) == package.opened_as {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Changed, "another program changed it meanwhile; try again")
            .in_file(Some(original.path())))
    })
}
