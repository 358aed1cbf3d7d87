//! An archive to read: a file, any positional source, or a stream.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{cmp, fmt};

use pwarc_core::fs::{File, Stat};
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::error::refuse;
use crate::header::{Role, TRAILER_LEN, Table, read_up_to};
use crate::view::View;
use crate::{ArchiveHeader, Error, ErrorKind, Result, payload};

/// An archive whose header and length are right. No digest has been checked yet. Clones are cheap.
#[derive(Clone)]
pub struct Archive {
    name: String,
    table: Table,
    source: Source,
}

#[derive(Clone)]
enum Source {
    File(Arc<ClosedFile>),
    Other(Arc<dyn ReadAt>),
}

impl Archive {
    /// Reads the header of the file at `path`. The file is not kept open, so a chain may have thousands.
    ///
    /// # Errors
    /// If it cannot be read, is no archive, breaks a rule of the header, or has the wrong length.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        let file = File::open(path, control)?;
        let (name, stat) = (file.path().display().to_string(), file.stat()?);
        let table = read_table(&file, stat.len, &name)?;
        let closed = ClosedFile { path: file.path().to_owned(), stat, control: control.clone() };
        Ok(Self { name, table, source: Source::File(Arc::new(closed)) })
    }

    /// Reads the header from bytes, or from a source of your own. Messages call the archive `name`.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_source(name: impl Into<String>, source: impl ReadAt + 'static) -> Result<Self> {
        let name = name.into();
        let table = read_table(&source, source.size()?, &name)?;
        Ok(Self { name, table, source: Source::Other(Arc::new(source)) })
    }

    /// What the archive says about itself.
    pub fn header(&self) -> &ArchiveHeader {
        &self.table.header
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(file) => Some(&file.path),
            Source::Other(_) => None,
        }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("name", &self.name).field("header", self.header()).finish_non_exhaustive()
    }
}

fn read_table(source: &dyn ReadAt, len: u64, name: &str) -> Result<Table> {
    let table = Table::read(&mut BufReader::new(SpanReader::new(source, Span::first(len))), name)?;
    match len.cmp(&table.file_len) {
        cmp::Ordering::Less => Err(truncated(name, &table)),
        cmp::Ordering::Equal => Ok(table),
        cmp::Ordering::Greater => Err(too_long(name, &table)),
    }
}

fn truncated(name: &str, table: &Table) -> Error {
    let message = format!("{name} is truncated: it ends before its trailer digest, which ends at {}", table.file_len);
    Error::new(ErrorKind::Damaged, message)
}

fn too_long(name: &str, table: &Table) -> Error {
    let message = format!("{name} has extra bytes: it must end with its trailer digest at {}", table.file_len);
    Error::new(ErrorKind::Damaged, message)
}

/// A file that is opened anew for each use, and must still be the same file.
struct ClosedFile {
    path: PathBuf,
    stat: Stat,
    control: Control,
}

impl ClosedFile {
    fn open(&self) -> io::Result<File> {
        let file = File::open(&self.path, &self.control)?;
        let content = |stat: Stat| (stat.identity, stat.len, stat.modified);
        if content(file.stat()?) != content(self.stat) {
            return Err(io::Error::other(format!("{} changed while it was being read", self.path.display())));
        }
        Ok(file)
    }
}

impl ReadAt for ClosedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.open()?.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.stat.len)
    }
}

/// One archive to [`restore`](crate::restore): an [`Archive`], or a stream that can be read only once.
pub struct Input<'a> {
    pub(crate) name: String,
    pub(crate) table: Table,
    body: Body<'a>,
}

enum Body<'a> {
    Source(Source),
    Stream(Box<dyn Read + 'a>),
}

impl<'a> Input<'a> {
    /// Reads the header from a pipe or socket that holds one archive. Messages call it `name`.
    ///
    /// # Errors
    /// If it cannot be read, is no archive, or breaks a rule of the header.
    pub fn from_reader(name: impl Into<String>, mut reader: impl Read + 'a) -> Result<Self> {
        let name = name.into();
        let table = Table::read(&mut reader, &name)?;
        Ok(Self { name, table, body: Body::Stream(Box::new(reader)) })
    }

    /// The payload of `role`, if the archive has one and can be read a second time.
    pub(crate) fn payload(&self, role: Role) -> Result<Option<View>> {
        let source: Arc<dyn ReadAt> = match &self.body {
            Body::Source(Source::File(file)) => file.clone(),
            Body::Source(Source::Other(source)) => source.clone(),
            Body::Stream(_) => return Ok(None),
        };
        let mut offset = self.table.header.payload_start;
        for (found, segment) in self.table.segments() {
            if found == role {
                return Ok(Some(View::new(source, Span::new(offset, segment.len)?)));
            }
            offset += segment.len;
        }
        Ok(None)
    }

    /// Hands every payload byte to `sink`, which must not trust them unless this succeeds.
    pub(crate) fn read(&mut self, sink: &mut dyn FnMut(Role, &[u8]) -> Result<()>, control: &Control) -> Result<()> {
        let Self { name, table, body } = self;
        let rest = Span::first(table.file_len).split_first(table.header.payload_start)?.1;
        let mut reader: Box<dyn Read + '_> = match body {
            Body::Source(Source::File(file)) => Box::new(SpanReader::new(file.open()?, rest)),
            Body::Source(Source::Other(source)) => Box::new(SpanReader::new(source.clone(), rest)),
            Body::Stream(reader) => Box::new(reader),
        };
        let found = payload::digest_all(table, &mut reader, sink, control)?.ok_or_else(|| truncated(name, table))?;
        let trailer = read_up_to(&mut reader, TRAILER_LEN + 1)?;
        match (trailer.len() as u64).cmp(&TRAILER_LEN) {
            cmp::Ordering::Less => return Err(truncated(name, table)),
            cmp::Ordering::Equal => {}
            cmp::Ordering::Greater => return Err(too_long(name, table)),
        }
        let mut faults = Vec::new();
        if trailer != found.trailer.as_bytes() {
            faults.push("it fails its trailer digest".to_owned());
        }
        faults.extend(table.mismatches(&found.segments).map(|it| format!("segment {it} does not match its digest")));
        if !faults.is_empty() {
            refuse!(Damaged, "{name} is damaged: {}", faults.join("; "));
        }
        Ok(())
    }
}

impl From<Archive> for Input<'_> {
    fn from(archive: Archive) -> Self {
        Self { name: archive.name, table: archive.table, body: Body::Source(archive.source) }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).field("header", &self.table.header).finish_non_exhaustive()
    }
}
