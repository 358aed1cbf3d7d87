//! Reads a live file or a package for the catalog, and takes over what an outdated shard still has right.

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::path::Path;

use agent_session::places::SessionFile;
use agent_session::{Detail, Lines, Scanner, Summary};
use pwarc_core::fs::{Dir, File, Kind, Stamp};
use pwarc_core::names::separators;
use pwarc_core::time::to_millis_f64;
use pwarc_core::{Control, Crc32};

use super::frames::Frames;
use super::shard::{Scanned, Shard, TextReader};
use super::text::TextWriter;
use crate::content::{copy, lines_in, lines_of};
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::{Content, Extent, FileRow, Place, short_hash};
use crate::layout::agent_of_package;
use crate::package::Package;

/// What one pass over a file's lines gives.
#[derive(Default)]
struct Reading {
    summary: Summary,
    text: Option<Vec<u8>>,
    checksum: Checksum,
}

/// The length, the CRC-32 and the last byte of what has been read.
#[derive(Default)]
struct Checksum {
    len: u64,
    crc: Crc32,
    last_byte: Option<u8>,
}

/// A reader that adds each byte that it hands out to a [`Checksum`].
struct Checksummed<'a, R> {
    reader: R,
    checksum: &'a mut Checksum,
    /// How many bytes of the reader's buffer have been added and not yet consumed.
    added: usize,
}

impl<R: BufRead> BufRead for Checksummed<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let bytes = self.reader.fill_buf()?;
        let new = bytes.get(self.added..).unwrap_or_default();
        if let Some(&last) = new.last() {
            self.checksum.crc.update(new);
            self.checksum.len += new.len() as u64;
            self.checksum.last_byte = Some(last);
            self.added = bytes.len();
        }
        Ok(bytes)
    }

    fn consume(&mut self, amount: usize) {
        self.added = self.added.saturating_sub(amount);
        self.reader.consume(amount);
    }
}

impl<R: BufRead> io::Read for Checksummed<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = io::Read::read(&mut self.fill_buf()?, out)?;
        self.consume(len);
        Ok(len)
    }
}

fn read(reader: impl BufRead, path: &Path, frames: &mut Frames, control: &Control) -> Result<Reading> {
    let mut checksum = Checksum::default();
    let mut lines = Lines::new(Checksummed { reader, checksum: &mut checksum, added: 0 });
    let mut scanner = Scanner::new(Detail::Text);
    let mut text = TextWriter::new(frames);
    while let Some(line) = lines.next_line()? {
        control.check()?;
        for (offset, message) in scanner.messages(&line) {
            text.add(offset, &message);
        }
    }
    let summary = scanner.finish(path);
    Ok(Reading { text: text.finish(&summary.usage), summary, checksum })
}

/// `row` with what its content says.
fn describe(mut row: FileRow, reading: Reading) -> Scanned {
    let Reading { summary, text, checksum } = reading;
    row.agent = summary.agent.or(row.agent);
    row.id = true_id(&row, &summary);
    let page = row.agent.and_then(|agent| agent.files().page_in_name(row.name()?.as_ref()));
    row.content = Content {
        len: checksum.len,
        crc: checksum.crc.finish(),
        is_unfinished: checksum.last_byte.is_some_and(|byte| byte != b'\n'),
        cwd: summary.cwd,
        name: summary.name,
        first_prompt: summary.first_prompt,
        messages: summary.messages,
        created: summary.created,
        activity: summary.last_activity,
        has_start: summary.has_start,
        page,
        base: summary.base.map(|base| (base.page, base.len)),
        subagent_of: summary.subagent_of.filter(|parent| *parent != row.id),
    };
    Scanned { row, text }
}

/// The id of the session in a file. A manifest may be damaged unnoticed, so the content has the last word.
fn true_id(row: &FileRow, summary: &Summary) -> String {
    if summary.has_header {
        return summary.id.clone();
    }
    // Without a header, the id is that in the file's name. Where the manifest's id and name disagree, the one that the
    // lines confirm is right.
    let native_path = row.path.to_str().map(|path| path.replace(separators(path), "/"));
    let in_name = row.agent.zip(native_path).map(|(agent, path)| agent.id_in_name(path.as_ref()));
    in_name.filter(|id| summary.stated_id.as_ref() == Some(id)).unwrap_or_else(|| row.id.clone())
}

pub fn live_file(listed: &SessionFile, frames: &mut Frames, control: &Control) -> Result<Scanned> {
    let file = File::open(&listed.path, control).map_err(|error| match listed.stat.kind {
        Kind::Symlink => Error::from(io::Error::other(format!("cannot follow a symbolic link: {error}"))),
        _ => error.into(),
    })?;
    let stat = file.stat()?;
    let mut reading = read(lines_of(&file)?, &listed.path, frames, control)?;
    let agent = reading.summary.agent.unwrap_or(listed.agent);
    if reading.summary.cwd.is_none() {
        reading.summary.cwd = agent.files().project_beside(&listed.path, control)?;
    }
    let row = FileRow {
        id: agent.id_in_name(&listed.path),
        agent: Some(listed.agent),
        path: listed.path.clone(),
        size: stat.len,
        mtime_ms: to_millis_f64(stat.modified),
        place: Place::Live { stamp: Stamp::of(&stat), is_link: listed.is_link },
        companion: None,
        content: Content::default(),
        extent: Extent::Whole,
        text: None,
    };
    Ok(describe(row, reading))
}

/// The rows of a package. A damaged entry has one too, which says so.
pub fn package(package: &Package, known: &mut Known<'_>, control: &Control) -> Result<Vec<Scanned>> {
    let rows = package.rows();
    // Rewrites only remove entries. A package that changed in any other way may be damaged, so all of it is read.
    if rows.len() >= known.rows.len() {
        known.rows.clear();
    }
    let mut scanned: Vec<_> = rows.iter().map(|row| known.take_archived(row)).collect();
    let unknown: Vec<_> = (0..rows.len()).filter(|&index| scanned[index].is_none()).collect();
    let read_entry = |frames: &mut Frames, index: usize, bytes: &mut dyn BufRead| {
        let row = &rows[index];
        if row.companion.is_some() {
            return copy(bytes, &mut io::sink(), control).map(|_| Reading::default());
        }
        read(lines_in(bytes, &row.path)?, &row.path, frames, control)
    };
    for (index, outcome) in package.read_each(&unknown, Frames::default, read_entry)? {
        let mut row = rows[index].clone();
        let has_its_name = |agent: &agent_session::Agent| agent.files().is_session_name(row.path.as_os_str());
        row.agent = row.agent.or(agent_of_package(package.name()).filter(has_its_name));
        scanned[index] = Some(match outcome {
            Ok(reading) => describe(row, reading),
            Err(error) if is_damage(&error) => {
                if let Place::Archived(stored) = &mut row.place {
                    stored.damage = Some(error.to_string());
                }
                describe(row, Reading::default())
            }
            Err(error) => return Err(error),
        });
    }
    Ok(scanned.into_iter().flatten().collect())
}

/// Whether an entry is damaged, or holds a compressed file that is.
fn is_damage(error: &Error) -> bool {
    error.kind() == ErrorKind::Damaged || error.io_kind() == Some(io::ErrorKind::InvalidData)
}

/// The rows of an outdated shard, which spare reading the files that have not changed.
pub struct Known<'a> {
    rows: HashMap<u64, FileRow>,
    texts: TextReader<'a>,
}

impl<'a> Known<'a> {
    pub fn new(old: Option<Shard>, dir: Option<&'a Dir>) -> Self {
        let sound = old.into_iter().flat_map(|old| old.rows).filter(|row| row.damage().is_none());
        let rows = sound.map(|row| (Self::key(&row.path, &row.place), row)).collect();
        Self { rows, texts: TextReader::new(dir) }
    }

    fn key(path: &Path, place: &Place) -> u64 {
        let path = path.to_string_lossy();
        match place {
            Place::Live { stamp, .. } => short_hash(&[path.as_bytes(), &stamp.to_bytes()]),
            Place::Archived(stored) => {
                short_hash(&[path.as_bytes(), stored.sha256.as_bytes(), stored.entry_id.as_bytes()])
            }
        }
    }

    pub fn take_live(&mut self, listed: &SessionFile) -> Option<Scanned> {
        let place = Place::Live { stamp: Stamp::of(&listed.stat), is_link: listed.is_link };
        let old = self.rows.remove(&Self::key(&listed.path, &place))?;
        self.texts.carry_over(FileRow { path: listed.path.clone(), place, ..old })
    }

    fn take_archived(&mut self, entry: &FileRow) -> Option<Scanned> {
        let old = self.rows.remove(&Self::key(&entry.path, &entry.place))?;
        self.texts.carry_over(FileRow {
            id: old.id,
            agent: old.agent,
            content: old.content,
            text: old.text,
            ..entry.clone()
        })
    }
}
