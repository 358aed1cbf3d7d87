//! The file that an export goes to.

use std::io::{self, Write};
use std::path::Path;

use pwarc_core::fs::{AtomicFile, Existing};
use pwarc_core::{Control, Crc32};

use crate::error::Result;

/// Gives `write` a private file that appears at `path` only if it succeeds, once it is synced and has been read back.
///
/// ```
/// use chatbox_backup::{Control, Existing, ExportOptions, MemoryStore, export, to_file};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("backup.zip");
/// let (store, options, control) = (MemoryStore::new(), ExportOptions::new(), Control::new());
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
    let mut out = Summed { file: AtomicFile::create(path, existing, control)?, crc: Crc32::new() };
    let result = write(&mut out)?;
    control.check()?;
    out.file.commit_if(|file| file.verify_crc(out.crc.finish()))?;
    Ok(result)
}

/// A file, and the checksum of what was written to it.
struct Summed {
    file: AtomicFile,
    crc: Crc32,
}

impl Write for Summed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|taken| self.crc.update(&bytes[..*taken]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
