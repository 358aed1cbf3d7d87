//! One entry as a stream.

use std::io::{self, Read};
use std::ops::Range;

use pwarc_core::{Digest, Hasher, ReadAt, Span};

use super::cursor::Cursor;
use crate::{Entry, Error, ErrorKind, Package, Result};

/// The content of one entry, from [`Package::reader`]. Its errors convert to [`Error`] with their kind.
pub struct EntryReader<'a, S> {
    package: &'a Package<S>,
    entry: &'a Entry,
    /// The content and the blocks that are still to come.
    rest: Span,
    blocks: Range<usize>,
    cursor: Option<Cursor<S>>,
    /// `None` if the caller hashes the content.
    hasher: Option<Hasher>,
    /// How it ended, once it has.
    end: Option<std::result::Result<(), ErrorKind>>,
}

impl<'a, S: ReadAt> EntryReader<'a, S> {
    pub(super) fn new(package: &'a Package<S>, entry: &'a Entry, hasher: Option<Hasher>) -> Self {
        let (rest, blocks) = (entry.content, entry.blocks.clone());
        Self { package, entry, rest, blocks, cursor: None, hasher, end: None }
    }

    fn next(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.package.options.control.check()?;
        let mut cursor = self.cursor.take();
        if cursor.is_none() {
            cursor = self.blocks.next().map(|block| self.package.cursor(block, self.rest.start())).transpose()?;
        }
        let mut len = 0;
        if let Some(mut cursor) = cursor {
            len = self.rest.len().min(cursor.rest.len()).min(buffer.len() as u64) as usize;
            self.package.cursors.fill(&mut cursor, &mut buffer[..len])?;
            self.hasher.iter_mut().for_each(|hasher| hasher.update(&buffer[..len]));
            self.rest = self.rest.split_first(len as u64)?.1;
            if self.rest.is_empty() || cursor.rest.is_empty() {
                self.package.cursors.put_back(cursor);
            } else {
                self.cursor = Some(cursor);
            }
        }
        if self.rest.is_empty() || len == 0 {
            self.hasher.iter().try_for_each(|hasher| check_digest(self.entry, hasher.finish()))?;
            self.end = Some(Ok(()));
        }
        Ok(len)
    }
}

pub(super) fn check_digest(entry: &Entry, found: Digest) -> Result<()> {
    if found == entry.sha256() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Damaged, format!("its SHA-256 hash is {found}, expected {}", entry.sha256())))
}

impl<S: ReadAt> Read for EntryReader<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = match self.end {
            Some(Err(kind)) => Err(Error::new(kind, "an earlier read of it failed")),
            None if !buffer.is_empty() => self.next(buffer),
            _ => Ok(0),
        };
        result.map_err(|error| {
            self.end = Some(Err(error.kind()));
            error.in_entry(self.entry.id()).in_file(self.package.path.as_deref()).into()
        })
    }
}

impl<S> Drop for EntryReader<'_, S> {
    fn drop(&mut self) {
        if let Some(cursor) = self.cursor.take() {
            self.package.cursors.put_back(cursor);
        }
    }
}
