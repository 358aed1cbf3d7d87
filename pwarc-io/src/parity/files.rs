//! Parity as a file beside the file that it protects.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use pwarc_core::fs::{self, AtomicFile, Existing, File, Stat};
use pwarc_core::{Control, Digest, ReadAt, Span, SpanReader};

use super::read::Parity;
use super::report::{Report, Soundness, Verdict};
use super::scan::CHUNK;
use super::{SUFFIX, encode};
use crate::{Error, ErrorKind, Result};

/// The path of the parity of the file at `path`.
pub fn path_for(path: impl AsRef<Path>) -> PathBuf {
    let mut name = path.as_ref().as_os_str().to_owned();
    name.push(SUFFIX);
    name.into()
}

/// Writes the parity of the file at `path`, at `percent` of its size, and returns the parity's length. It appears
/// whole, synced and read back, or not at all.
///
/// It replaces any parity that is there. Unless you have just written the file, [`check`] it first: the old parity may
/// be the only thing that can repair it.
///
/// # Errors
/// As for [`write`](super::write()).
pub fn protect(path: impl AsRef<Path>, percent: u32, control: &Control) -> Result<u64> {
    let path = path.as_ref();
    let file = File::open(path, control)?;
    let opened_as = file.stat()?;
    let target = AtomicFile::create(path_for(path), Existing::Replace, control)?;
    // Parity gives away part of the content, so it is exactly as private as the file.
    target.file().copy_access_from(&file)?;
    let mut out = BufWriter::with_capacity(CHUNK as usize, target);
    encode::write(&file, percent, &mut out, control).map_err(|error| error.about(path.display()))?;
    let target = out.into_inner().map_err(io::Error::from)?;
    let len = target.file().size()?;
    target.commit_if(|written| {
        if Parity::new(written)?.is_damaged() {
            let error = Error::new(ErrorKind::Io, "its parity does not read back as it was written");
            return Err(error.about(path.display()));
        }
        ensure_unchanged(path, opened_as, control)
    })?;
    Ok(len)
}

/// Compares the file at `path` with its parity, or gives `None` if it has none. `soundness` is called only if the two
/// differ.
///
/// # Errors
/// As for [`Parity::new`] and [`Parity::check`].
pub fn check(
    path: impl AsRef<Path>,
    soundness: impl FnOnce() -> io::Result<Soundness>,
    control: &Control,
) -> Result<Option<Report>> {
    let path = path.as_ref();
    match open_parity(path, control) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        parity => parity?.check(&File::open(path, control)?, soundness, control).map(Some),
    }
}

/// Does what [`check`] does, and repairs the file if the verdict is [`Verdict::Repairable`]. The report describes the
/// state before the repair. Under any other verdict the file is left alone.
///
/// The repaired file keeps its permissions and its time, and replaces the damaged one only once it is synced and reads
/// back with the recorded SHA-256. Damaged parity of a file that is now intact is written anew.
///
/// # Errors
/// [`ErrorKind::NotFound`] if there is no parity, [`ErrorKind::Changed`] if another program changes the file meanwhile,
/// and as for [`check`].
pub fn repair(
    path: impl AsRef<Path>,
    soundness: impl FnOnce() -> io::Result<Soundness>,
    control: &Control,
) -> Result<Report> {
    let path = path.as_ref();
    let file = File::open(path, control)?;
    let opened_as = file.stat()?;
    let parity = open_parity(path, control)?;
    let comparison = parity.compare(&file, soundness, control)?;
    let verdict = comparison.report.verdict;
    if verdict == Verdict::Repairable {
        let mut target = AtomicFile::create(path, Existing::Replace, control)?;
        target.file().copy_access_from(&file)?;
        parity.write_repaired(&file, &comparison, &mut target, control)?;
        target.file().set_modified(opened_as.modified)?;
        // Windows may refuse to replace a file that is open.
        drop(file);
        // Whatever rewrites an archive holds this lock over its rename, so neither of us can undo the other's work.
        let _lock = target.lock_target()?;
        target.commit_if(|written| {
            let (digest, _) = Digest::of_reader(SpanReader::new(written, Span::first(written.size()?)))?;
            parity.confirm(digest).map_err(|error| error.about(path.display()))?;
            ensure_unchanged(path, opened_as, control)
        })?;
    }
    if comparison.report.parity_damaged && matches!(verdict, Verdict::Intact | Verdict::Repairable) {
        let percent = parity.percent();
        drop(parity);
        protect(path, percent, control)?;
    }
    Ok(comparison.report)
}

fn open_parity(path: &Path, control: &Control) -> Result<Parity<File>> {
    let path = path_for(path);
    Parity::new(File::open(&path, control)?).map_err(|error| error.about(path.display()))
}

fn ensure_unchanged(path: &Path, opened_as: Stat, control: &Control) -> Result<()> {
    if fs::stat(path, control)? == Some(opened_as) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Changed, "another program changed it meanwhile; try again").about(path.display()))
}
