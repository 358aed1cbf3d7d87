//! The functions of `znippy_plugin_git::archive_file`, under its names.

use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Existing, File};

use crate::header::Table;
use crate::view::View;
use crate::{Archive, ArchiveHeader, ArchiveInReceipt, ArchiveOutReceipt, Cut, PACK, Result, restore, store};

/// Archives `repo_dir` from the pack offset `from_generation` on; 0 gives a full archive. Missing folders are made. An
/// existing file is replaced, once its successor is complete.
///
/// # Errors
/// As for [`Cut::to_file`].
pub fn archive_out(
    repo_dir: impl AsRef<Path>,
    out: impl AsRef<Path>,
    from_generation: u64,
) -> Result<ArchiveOutReceipt> {
    Cut::new(repo_dir).from_generation(from_generation).existing(Existing::Replace).to_file(out)
}

/// Like [`archive_out`], to any writer.
///
/// # Errors
/// As for [`Cut::to_writer`].
pub fn archive_out_to(
    repo_dir: impl AsRef<Path>,
    out: &mut (impl Write + ?Sized),
    from_generation: u64,
) -> Result<ArchiveOutReceipt> {
    Cut::new(repo_dir).from_generation(from_generation).to_writer(out)
}

/// Restores one archive file.
///
/// # Errors
/// As for [`Archive::open`] and [`restore`].
pub fn archive_in(file: impl AsRef<Path>, repo_dir: impl AsRef<Path>) -> Result<ArchiveInReceipt> {
    let control = Control::new();
    restore([Archive::open(file, &control)?], repo_dir, &control)
}

/// Reads the header and the table. The rest of the file is not looked at, and may be missing.
///
/// # Errors
/// If the file cannot be read, is no archive, or breaks a rule of the header.
pub fn read_header(path: impl AsRef<Path>) -> Result<ArchiveHeader> {
    let name = path.as_ref().display().to_string();
    Ok(Table::read(&mut BufReader::new(File::open(path, &Control::new())?), &name)?.header)
}

/// The folder that holds [`PACK`]: `repo_dir` itself, or else its one direct subfolder that does.
///
/// # Errors
/// If there is none, or more than one.
pub fn find_store_dir(repo_dir: impl AsRef<Path>) -> Result<PathBuf> {
    let repo = repo_dir.as_ref();
    let folder = store::find(repo, &Control::new())?;
    Ok(if folder.is_empty() { repo.to_owned() } else { repo.join(folder) })
}

/// The SHA-256 digest of the first [`PREFIX_BYTES`](crate::PREFIX_BYTES) of the pack in `store_dir`, or of all of a
/// shorter one.
///
/// # Errors
/// If the pack cannot be read.
pub fn base_prefix(store_dir: impl AsRef<Path>) -> Result<[u8; 32]> {
    View::of_file(File::open(store_dir.as_ref().join(PACK), &Control::new())?)?.fingerprint(u64::MAX)
}
