//! One entry as a stream.

use std::io::{self, Read};
use std::ops::Range;

use pwarc_core::{Digest, Hasher, ReadAt, Span};

use super::cursor::Cursor;
use super::fetch::FetchPlan;
use crate::{Entry, Error, ErrorKind, Package, Result};

/// The content of one entry, from [`Package::reader`]. Its errors convert to [`Error`] and keep their kind.
pub struct EntryReader<'a, S> {
    package: &'a Package<S>,
    entry: &'a Entry,
    /// The content that is still to come, as a range of the joined contents.
    rest: Span,
    /// The numbers of the blocks that have not been started.
    blocks: Range<usize>,
    cursor: Option<Cursor<S>>,
    /// `None` if the caller hashes the content.
    hasher: Option<Hasher>,
    state: State,
    /// While this lives, the blocks of the entry are fetched together.
    _plan: Option<FetchPlan<'a>>,
}

enum State {
    Reading,
    Finished,
    Failed(ErrorKind),
}

impl<'a, S: ReadAt> EntryReader<'a, S> {
    pub(super) fn new(package: &'a Package<S>, entry: &'a Entry, hasher: Option<Hasher>) -> Self {
        Self {
            package,
            entry,
            rest: entry.content,
            blocks: entry.blocks.clone(),
            cursor: None,
            hasher,
            state: State::Reading,
            _plan: (entry.blocks.len() > 1).then(|| package.plan_reading([entry])),
        }
    }

    fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.package.options.control.check()?;
        if self.cursor.is_none()
            && let Some(block) = self.blocks.next()
        {
            self.cursor = Some(self.package.cursor(block, self.rest.start())?);
        }
        let len = match self.cursor.take() {
            Some(cursor) => self.read_from(cursor, buffer)?,
            None => 0,
        };
        if self.rest.is_empty() || len == 0 {
            if let Some(hasher) = &self.hasher {
                check_digest(self.entry, hasher.finish())?;
            }
            self.state = State::Finished;
        }
        Ok(len)
    }

    /// Reads from `cursor`, and keeps it if its block holds more of the entry. A cursor that fails is dropped.
    fn read_from(&mut self, mut cursor: Cursor<S>, buffer: &mut [u8]) -> Result<usize> {
        let len = self.rest.len().min(cursor.rest.len()).min(buffer.len() as u64) as usize;
        self.package.cursors.fill(&mut cursor, &mut buffer[..len])?;
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&buffer[..len]);
        }
        self.rest = self.rest.split_first(len as u64)?.1;
        if self.rest.is_empty() || cursor.rest.is_empty() {
            self.package.cursors.put_back(cursor);
        } else {
            self.cursor = Some(cursor);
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
        let result = match self.state {
            State::Failed(kind) => Err(Error::new(kind, "an earlier read of it failed")),
            State::Reading if !buffer.is_empty() => self.read_some(buffer),
            State::Reading | State::Finished => Ok(0),
        };
        result.map_err(|error| {
            self.state = State::Failed(error.kind());
            self.package.about_entry(error, self.entry).into()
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
