//! Reading at any offset, from many threads at once.

use std::io::{self, Read};
use std::sync::Arc;

use crate::{Limit, Span};

/// A source that many threads can read at once: a file, bytes, or your own, such as an object store.
pub trait ReadAt: Send + Sync {
    /// Reads up to `buffer.len()` bytes from `offset`, and says how many. 0 means the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// The length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `offset`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        SpanReader::new(self, Span::new(offset, buffer.len() as u64)?).read_exact(buffer)
    }

    /// The bytes of `span`. This allocates its whole length, so check that against a [`Limit`] first.
    fn read_span(&self, span: Span) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; Limit::new("the length to read", u64::MAX).check_len(span.len())?];
        self.read_exact_at(&mut bytes, span.start())?;
        Ok(bytes)
    }
}

impl ReadAt for [u8] {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        usize::try_from(offset).ok().and_then(|offset| self.get(offset..)).unwrap_or_default().read(buffer)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }
}

impl ReadAt for std::fs::File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, buffer, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, buffer, offset);
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }
}

/// Implements [`ReadAt`] for pointers. Every method is passed on, so that a source's own versions are used.
macro_rules! forward {
    ($([$($generics:tt)*] $source:ty),*) => {$(
        impl<$($generics)*> ReadAt for $source {
            fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
                (**self).read_at(buffer, offset)
            }

            fn size(&self) -> io::Result<u64> {
                (**self).size()
            }

            fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
                (**self).read_exact_at(buffer, offset)
            }

            fn read_span(&self, span: Span) -> io::Result<Vec<u8>> {
                (**self).read_span(span)
            }
        }
    )*};
}

forward!([] Vec<u8>, [T: ReadAt + ?Sized] &T, [T: ReadAt + ?Sized] Box<T>, [T: ReadAt + ?Sized] Arc<T>);

/// One span of a [`ReadAt`] as a [`Read`]. A source that ends early is an error, never a short result.
#[derive(Debug, Clone)]
pub struct SpanReader<S> {
    source: S,
    rest: Span,
}

impl<S: ReadAt> SpanReader<S> {
    /// Reads `span` of `source`.
    pub fn new(source: S, span: Span) -> Self {
        Self { source, rest: span }
    }

    /// The bytes not yet read.
    pub fn rest(&self) -> Span {
        self.rest
    }
}

impl<S: ReadAt> Read for SpanReader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.rest.len().min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let read = self.source.read_at(&mut buffer[..wanted], self.rest.start())?;
        if read == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("bytes {} are missing", self.rest)));
        }
        self.rest = self.rest.split_first(read as u64)?.1;
        Ok(read)
    }
}
