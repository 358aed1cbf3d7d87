//! An open regular file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::call::run;
use super::{Kind, Stat, sys};
use crate::hook::Call;
use crate::{Control, Limit, ReadAt, Span};

/// During a long write, the system is asked to start writing to disk after each step of this size.
const WRITEBACK_STEP: u64 = 4 << 20;

/// An open regular file that knows its path. It is not buffered.
#[derive(Debug)]
pub struct File {
    pub(super) file: std::fs::File,
    path: PathBuf,
    pub(super) control: Control,
    /// The position of [`Read`] and [`Write`]. The system's own position is not used, because `read_at` moves it on
    /// Windows.
    position: u64,
    /// The position up to which the system has been asked to start writing to disk.
    written_back: u64,
    pub(super) is_read_only: bool,
}

impl File {
    /// Opens a file that the user named, for reading. Links are followed.
    ///
    /// # Errors
    /// If it cannot be opened or is not a regular file.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> io::Result<Self> {
        let path = path.as_ref();
        let file = run(control, Call::Open(path), || regular(sys::open_named(path)?))?;
        Ok(Self::new(file, path.to_owned(), control).read_only())
    }

    pub(super) fn new(file: std::fs::File, path: PathBuf, control: &Control) -> Self {
        Self { file, path, control: control.clone(), position: 0, written_back: 0, is_read_only: false }
    }

    /// Notes that the file was opened only for reading.
    pub(super) fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// The path it was opened under.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its metadata now.
    pub fn stat(&self) -> io::Result<Stat> {
        run(&self.control, Call::Inspect(&self.path), || sys::stat_file(&self.file))
    }

    /// All its bytes, unless there are more than `limit`.
    pub fn read_all(&self, limit: Limit) -> io::Result<Vec<u8>> {
        let len = limit.check(self.size()?).map_err(|error| {
            io::Error::new(io::ErrorKind::FileTooLarge, format!("{}: {error}", self.path.display()))
        })?;
        self.read_span(Span::first(len))
    }

    /// Cuts or extends it to `len` bytes.
    pub fn set_len(&self, len: u64) -> io::Result<()> {
        run(&self.control, Call::Write(&self.path), || self.file.set_len(len))
    }

    /// Sets its modification time. Do this after the last write.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        run(&self.control, Call::Write(&self.path), || sys::set_modified(&self.file, time))
    }

    /// Asks the system to start writing this file to disk, and does not wait. When many files are synced together at
    /// the end, this lets the disk work while the later ones are written. It does not replace [`sync`](Self::sync).
    pub fn start_writeback(&self) {
        sys::start_writeback(&self.file, 0, 0);
    }

    /// Waits until its bytes are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        let sync =
            || if self.is_read_only { sys::sync_read_only(&self.file, &self.path) } else { self.file.sync_all() };
        run(&self.control, Call::Sync(&self.path), sync)
    }
}

/// Returns `file` if it is a regular file, and an error that says what it is otherwise.
pub(super) fn regular(file: std::fs::File) -> io::Result<std::fs::File> {
    match Kind::of(cap_std::fs::Metadata::from_file(&file)?.file_type()) {
        Kind::File => Ok(file),
        Kind::Dir => Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")),
        _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    }
}

impl ReadAt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        run(&self.control, Call::Read(&self.path), || self.file.read_at(buffer, offset))
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.stat()?.len)
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.read_at(buffer, self.position)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = run(&self.control, Call::Write(&self.path), || sys::write_at(&self.file, bytes, self.position))?;
        self.position += written as u64;
        let waiting = self.position - self.written_back;
        if waiting >= WRITEBACK_STEP {
            sys::start_writeback(&self.file, self.written_back, waiting);
            self.written_back = self.position;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size()?.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        self.written_back = self.position;
        Ok(self.position)
    }
}
