//! The functions of `znippy_plugin_git::archive_file`, under its names and with its parameters.
//!
//! They take `&Path` as the originals do. With a generic parameter, calls that rely on coercion would not compile.

use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Existing, File};

use crate::archive::Archive;
use crate::cut::Cut;
use crate::error::Result;
use crate::header::{ArchiveHeader, PACK, Table};
use crate::restore::ArchiveInReceipt;
use crate::view::View;
use crate::write::ArchiveOutReceipt;
use crate::{restore, store};

/// Archives `repo_dir` from the pack offset `from_generation` on; 0 gives a full archive. Missing folders are made. An
/// existing file is replaced, once its successor is complete.
///
/// # Errors
/// As for [`Cut::to_file`].
pub fn archive_out(repo_dir: &Path, out: &Path, from_generation: u64) -> Result<ArchiveOutReceipt> {
    Cut::new(repo_dir).from_generation(from_generation).existing(Existing::Replace).to_file(out)
}

/// Like [`archive_out`], to any writer.
///
/// # Errors
/// As for [`Cut::to_writer`].
pub fn archive_out_to<W: Write + ?Sized>(
    repo_dir: &Path,
    out: &mut W,
    from_generation: u64,
) -> Result<ArchiveOutReceipt> {
    Cut::new(repo_dir).from_generation(from_generation).to_writer(out)
}

/// Restores one archive file.
///
/// # Errors
/// As for [`Archive::open`] and [`restore`].
pub fn archive_in(file: &Path, repo_dir: &Path) -> Result<ArchiveInReceipt> {
    let control = Control::new();
    restore([Archive::open(file, &control)?], repo_dir, &control)
}

/// Reads the header and the table. The rest of the file is not looked at, and may be missing.
///
/// # Errors
/// If the file cannot be read, is no archive, or breaks a rule of the header.
pub fn read_header(path: &Path) -> Result<ArchiveHeader> {
    let name = path.display().to_string();
    Ok(Table::read(&mut BufReader::new(File::open(path, &Control::new())?), &name)?.header)
}

/// The folder that holds [`PACK`]: `repo_dir` itself, or else its one direct subfolder that does.
///
/// # Errors
/// If there is none, or more than one.
pub fn find_store_dir(repo_dir: &Path) -> Result<PathBuf> {
    let folder = store::find(repo_dir, &Control::new())?;
    Ok(if folder.is_empty() { repo_dir.to_owned() } else { repo_dir.join(folder) })
}

/// The SHA-256 digest of the first [`PREFIX_BYTES`](crate::PREFIX_BYTES) of the pack in `store_dir`, or of all of a
/// shorter one.
///
/// # Errors
/// If the pack cannot be read.
pub fn base_prefix(store_dir: &Path) -> Result<[u8; 32]> {
    View::of_file(File::open(store_dir.join(PACK), &Control::new())?)?.fingerprint(u64::MAX)
}
