//! Checking that a file holds what was written to it.

use std::io::{self, BufReader, BufWriter, Write};

use super::File;
use crate::{Crc32, Digest, Hasher, ReadAt, Span, SpanReader};

/// The most bytes that are read back at a time.
const BUFFER: usize = 128 << 10;

impl File {
    /// Reads the whole file back.
    ///
    /// # Errors
    /// If its digest is not `written`.
    pub fn verify(&self, written: Digest) -> io::Result<()> {
        let mut hasher = Hasher::new();
        self.copy_to(&mut hasher)?;
        self.require_match(hasher.finish() == written)
    }

    /// Like [`verify`](Self::verify), with the quicker [`Crc32`].
    ///
    /// # Errors
    /// If its checksum is not `written`.
    pub fn verify_crc(&self, written: u32) -> io::Result<()> {
        let mut crc = Crc32::new();
        self.copy_to(&mut crc)?;
        self.require_match(crc.finish() == written)
    }

    /// Compares the whole file with the bytes that `write` produces. This is quicker than a digest when the content is
    /// still in memory.
    ///
    /// # Errors
    /// If they differ.
    pub fn verify_content(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut comparison = BufWriter::with_capacity(BUFFER, Comparison { file: self, offset: 0, found: Vec::new() });
        write(&mut comparison)?;
        comparison.flush()?;
        self.require_match(comparison.get_ref().offset == self.size()?)
    }

    /// Whether the file has exactly `len` bytes with this digest, in which case it need not be written again.
    pub fn holds(self, len: u64, digest: Digest) -> io::Result<bool> {
        Ok(self.size()? == len && Digest::of_reader(self)?.0 == digest)
    }

    fn copy_to(&self, out: &mut impl Write) -> io::Result<()> {
        let size = self.size()?;
        let capacity = size.clamp(1, BUFFER as u64) as usize;
        io::copy(&mut BufReader::with_capacity(capacity, SpanReader::new(self, Span::first(size))), out).map(drop)
    }

    fn require_match(&self, matches: bool) -> io::Result<()> {
        if matches {
            return Ok(());
        }
        let message = format!("{} does not read back as it was written", self.path().display());
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
    }
}

/// A writer that fails unless it is given the bytes of `file`, in order.
struct Comparison<'a> {
    file: &'a File,
    offset: u64,
    found: Vec<u8>,
}

impl Write for Comparison<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let expected = &bytes[..bytes.len().min(BUFFER)];
        self.found.resize(expected.len(), 0);
        self.file.read_exact_at(&mut self.found, self.offset)?;
        self.file.require_match(self.found == expected)?;
        self.offset += expected.len() as u64;
        Ok(expected.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
