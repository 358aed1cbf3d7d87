//! The file that an export goes to.

use std::io::Write;
use std::path::Path;

use pwarc_core::fs::{AtomicFile, Existing};
use pwarc_core::{Control, Crc32, HashWriter};

use crate::error::Result;

/// Gives `write` a private file that appears at `path` only if it succeeds, once it is synced and has been read back.
///
/// ```
/// use chatbox_backup::{Control, Existing, ExportOptions, MemoryStore, export, to_file};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("backup.zip");
/// let store = MemoryStore::new();
/// let options = ExportOptions::new();
/// let control = Control::new();
/// let exported = to_file(&path, Existing::Refuse, &control, |out| export(&store, out, &options, &control))?;
/// assert_eq!(exported.bytes, path.metadata()?.len());
/// # Ok::<(), chatbox_backup::Error>(())
/// ```
///
/// # Errors
/// Those of `write` and of the file.
pub fn to_file<T>(
    path: impl AsRef<Path>,
    existing: Existing,
    control: &Control,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let mut file = HashWriter::with(AtomicFile::create(path, existing, control)?, Crc32::new());
    let result = write(&mut file)?;
    let crc = file.hasher().finish();
    control.check()?;
    file.into_inner().commit_if(|file| file.verify_crc(crc))?;
    Ok(result)
}
