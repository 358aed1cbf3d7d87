//! One file that appears whole or not at all.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Dir, Existing, File, Kind, temp};
use crate::{Control, Crc32, Digest, HashWriter, Hasher, ReadAt, Span, SpanReader};

/// A file under a temporary name, which [`commit`](Self::commit) gives its real one. Dropping it publishes nothing.
/// It is not buffered.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    dir: Dir,
    /// `None` once it is published.
    temporary: Option<String>,
    name: OsString,
    existing: Existing,
}

impl AtomicFile {
    /// Starts a file at a path that the user named. Missing folders are made, a link at `path` is written through, and
    /// what killed writers left beside it is swept.
    ///
    /// # Errors
    /// As for [`Dir::atomic`].
    pub fn create(path: impl AsRef<Path>, existing: Existing, control: &Control) -> io::Result<Self> {
        let path = path.as_ref();
        let path = if existing == Existing::Replace && path.is_symlink() { &path.canonicalize()? } else { path };
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{} names no file", path.display())));
        };
        let dir = Dir::create(parent, control)?;
        // Tidying must not stop the write: in a shared folder the leftovers may be another user's.
        let _ = dir.sweep();
        dir.atomic(name, existing)
    }

    /// The path it will have.
    pub fn target(&self) -> PathBuf {
        self.dir.path().join(&self.name)
    }

    /// The temporary file, to read back or to give a time.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Syncs the file, gives it its name and syncs its folder.
    pub fn commit(self) -> io::Result<()> {
        self.commit_if(|_| Ok(()))
    }

    /// Like [`commit`](Self::commit), if the synced file reads back with the digest `written`.
    pub fn commit_verified(self, written: Digest) -> io::Result<()> {
        self.commit_if(|file| file.verify(written))
    }

    /// Gives `write` the file behind a buffer, and then commits it if it reads back as it was written.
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

    /// Like [`commit`](Self::commit), if `check` accepts the synced file. It runs just before the rename.
    pub fn commit_if<E: From<io::Error>>(mut self, check: impl FnOnce(&File) -> Result<(), E>) -> Result<(), E> {
        self.file.sync()?;
        check(&self.file)?;
        if let Some(temporary) = &self.temporary {
            self.dir.rename(temporary, &self.dir, &self.name, self.existing)?;
        }
        self.temporary = None;
        Ok(self.dir.sync()?)
    }
}

impl File {
    /// Reads the whole file back.
    ///
    /// # Errors
    /// If its digest is not `written`.
    pub fn verify(&self, written: Digest) -> io::Result<()> {
        self.reads_back(Hasher::new(), |hasher| hasher.finish() == written)
    }

    /// Whether it has exactly `len` bytes with this digest, so that writing it again can be spared.
    pub fn holds(self, len: u64, digest: Digest) -> io::Result<bool> {
        Ok(self.size()? == len && Digest::of_reader(self)?.0 == digest)
    }

    /// Like [`verify`](Self::verify), with the quicker [`Crc32`].
    ///
    /// # Errors
    /// If its checksum is not `written`.
    pub fn verify_crc(&self, written: u32) -> io::Result<()> {
        self.reads_back(Crc32::new(), |crc| crc.finish() == written)
    }

    fn reads_back<H: Write>(&self, mut hasher: H, same: impl FnOnce(H) -> bool) -> io::Result<()> {
        let whole = SpanReader::new(self, Span::first(self.size()?));
        io::copy(
            &mut io::BufReader::with_capacity(whole.rest().len().clamp(1, 128 << 10) as usize, whole),
            &mut hasher,
        )?;
        if same(hasher) {
            return Ok(());
        }
        let message = format!("{} does not read back as it was written", self.path().display());
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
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
        // Released explicitly, since a child process may have inherited the handle.
        let _ = self.file.file.unlock();
        if let Some(temporary) = &self.temporary {
            // What stays is swept later.
            let _ = self.dir.remove_file(temporary);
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
        let temporary = temp::temporary_name()?;
        let file = dir.create_file(&temporary)?;
        temp::claim(&file);
        Ok(AtomicFile { file, dir, temporary: Some(temporary), name: name.to_owned(), existing })
    }

    /// Writes `bytes` as the file `path`: atomically, durably and read back.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8], existing: Existing) -> io::Result<()> {
        let mut file = self.atomic(path, existing)?;
        file.write_all(bytes)?;
        file.commit_verified(Digest::of(bytes))
    }

    /// Refuses early what the final rename would, or should not replace.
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
