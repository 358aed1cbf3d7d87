//! A writer that computes a checksum of what passes through it.

use std::io::{self, Write};

use crate::{Digest, Hasher};

/// Hashes and counts what passes through to another writer.
#[derive(Debug)]
pub struct HashWriter<W, H = Hasher> {
    inner: W,
    hasher: H,
    written: u64,
}

impl<W> HashWriter<W> {
    /// Wraps `inner`, and takes its SHA-256.
    pub fn new(inner: W) -> Self {
        Self::with(inner, Hasher::new())
    }

    /// The digest of what has been written.
    pub fn digest(&self) -> Digest {
        self.hasher.finish()
    }
}

impl<W, H> HashWriter<W, H> {
    /// Wraps `inner` with another checksum, such as a [`Crc32`](crate::Crc32).
    pub fn with(inner: W, hasher: H) -> Self {
        Self { inner, hasher, written: 0 }
    }

    /// The checksum, which has seen all that has been written.
    pub fn hasher(&self) -> &H {
        &self.hasher
    }

    /// How many bytes have been written.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// A reference to the wrapped writer.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// The wrapped writer.
    pub fn into_inner(self) -> W {
        self.inner
    }
}

impl<W: Write, H: Write> Write for HashWriter<W, H> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = self.inner.write(bytes)?;
        self.hasher.write_all(&bytes[..taken])?;
        self.written += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
