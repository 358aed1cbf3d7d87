//! One file that appears whole or not at all.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::temp_names::temporary_name;
use super::{Dir, Existing, File, Kind, canonical, link_stat};
use crate::{Control, Digest, HashWriter};

/// A file that is written under a temporary name, and gets its real name from [`commit`](Self::commit).
///
/// Dropping it removes the temporary file and publishes nothing. Writes are not buffered.
///
/// Before you commit over an existing file, close your own handles to that file: Windows refuses to replace an open
/// file on FAT, exFAT and network shares. [`Dir::lock_name`] keeps other writers out without holding it open.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    pub(super) dir: Dir,
    pub(super) temporary: String,
    pub(super) name: OsString,
    existing: Existing,
    is_published: bool,
}

impl AtomicFile {
    /// Starts a file at a path that the user named. Missing folders are created, a link at `path` is followed, and
    /// temporary files that killed processes left in the folder are removed.
    ///
    /// # Errors
    /// As for [`Dir::atomic`].
    pub fn create(path: impl AsRef<Path>, existing: Existing, control: &Control) -> io::Result<Self> {
        let mut path = path.as_ref().to_owned();
        if existing == Existing::Replace && link_stat(&path, control)?.is_some_and(|stat| stat.kind == Kind::Symlink) {
            let dangling = || io::Error::new(io::ErrorKind::NotFound, format!("{} links to nothing", path.display()));
            path = canonical(&path, control)?.ok_or_else(dangling)?;
        }
        let no_file = || io::Error::new(io::ErrorKind::InvalidInput, format!("{} names no file", path.display()));
        let parent = path.parent().ok_or_else(no_file)?;
        let name = path.file_name().ok_or_else(no_file)?;
        let dir = Dir::create(parent, control)?;
        // A failed sweep must not stop the write: in a shared folder the leftovers may be another user's.
        let _ = dir.sweep();
        dir.atomic(name, existing)
    }

    /// The path that the file will have.
    pub fn target(&self) -> PathBuf {
        self.dir.path().join(&self.name)
    }

    /// The temporary file, for reading it back or setting its time.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Locks the name that the file will have, as [`Dir::lock_name`] does.
    pub fn lock_target(&self) -> io::Result<super::NameLock> {
        self.dir.lock_name(&self.name)
    }

    /// Syncs the file, gives it its name and syncs its folder.
    pub fn commit(self) -> io::Result<()> {
        self.commit_if(|_| Ok(()))
    }

    /// Like [`commit`](Self::commit), if the synced file reads back with the digest `written`.
    pub fn commit_verified(self, written: Digest) -> io::Result<()> {
        self.commit_if(|file| file.verify(written))
    }

    /// Lets `write` fill the file through a buffer, and commits it if it reads back as it was written.
    pub fn fill_and_commit<E: From<io::Error>>(
        self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut out = io::BufWriter::with_capacity(256 << 10, HashWriter::new(self));
        write(&mut out)?;
        let out = out.into_inner().map_err(io::Error::from)?;
        let written = out.digest();
        Ok(out.into_inner().commit_verified(written)?)
    }

    /// Like [`commit`](Self::commit), if `check` accepts the synced file. `check` runs just before the rename.
    pub fn commit_if<E: From<io::Error>>(mut self, check: impl FnOnce(&File) -> Result<(), E>) -> Result<(), E> {
        self.file.sync()?;
        check(&self.file)?;
        self.rename()?;
        Ok(self.dir.sync()?)
    }

    /// Gives the file its name without any sync, so a power cut can leave it damaged. This suits a cache whose readers
    /// check it and can rebuild it.
    pub fn commit_unsynced(mut self) -> io::Result<()> {
        self.rename()
    }

    /// Discards the name and keeps the content, as a file for reading whose bytes are freed when it is closed.
    pub fn into_unnamed(self) -> io::Result<File> {
        self.dir.open_file(&self.temporary)
    }

    pub(super) fn rename(&mut self) -> io::Result<()> {
        self.dir.rename(&self.temporary, &self.dir, &self.name, self.existing)?;
        self.mark_published();
        Ok(())
    }

    /// Notes that the temporary name is gone, and releases the lock that kept sweeps away.
    pub(super) fn mark_published(&mut self) {
        self.is_published = true;
        self.file.unlock();
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl io::Seek for AtomicFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if !self.is_published {
            self.file.unlock();
            // If this fails, a later sweep removes the file.
            let _ = self.dir.remove_file(&self.temporary);
        }
    }
}

impl Dir {
    /// Starts the file `path`, in a folder that exists.
    ///
    /// # Errors
    /// Besides those of the system: if the name is taken and `existing` refuses that, or is taken by something other
    /// than a regular file.
    pub fn atomic(&self, path: impl AsRef<Path>, existing: Existing) -> io::Result<AtomicFile> {
        let (dir, name) = self.parent_of(path.as_ref())?;
        dir.check_target(name.as_ref(), existing)?;
        dir.start_atomic(name, existing)
    }

    /// Like [`atomic`](Self::atomic), without checking whether the name is taken.
    pub(super) fn start_atomic(&self, name: &OsStr, existing: Existing) -> io::Result<AtomicFile> {
        let temporary = temporary_name()?;
        let file = self.create_file(&temporary)?;
        file.mark_in_use();
        Ok(AtomicFile { file, dir: self.clone(), temporary, name: name.to_owned(), existing, is_published: false })
    }

    /// Writes `bytes` as the file `path`. The file appears whole, is synced and has been read back.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8], existing: Existing) -> io::Result<()> {
        let mut file = self.atomic(path, existing)?;
        file.write_all(bytes)?;
        file.commit_verified(Digest::of(bytes))
    }

    /// Fails before any work is done if `path` is taken by something that the final rename must not replace.
    pub(super) fn check_target(&self, path: &Path, existing: Existing) -> io::Result<()> {
        let (kind, problem) = match (self.stat(path)?.map(|stat| stat.kind), existing) {
            (None, _) | (Some(Kind::File), Existing::Replace) => return Ok(()),
            (Some(Kind::File), Existing::Refuse) => (io::ErrorKind::AlreadyExists, "already exists"),
            (Some(Kind::Dir), _) => (io::ErrorKind::IsADirectory, "is a folder"),
            (Some(Kind::Symlink), _) => (io::ErrorKind::InvalidInput, "is a symbolic link"),
            (Some(Kind::Other), _) => (io::ErrorKind::InvalidInput, "is not a regular file"),
        };
        Err(io::Error::new(kind, format!("{} {problem}", self.path().join(path).display())))
    }
}
