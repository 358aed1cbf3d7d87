//! The record's file: a header of fixed length, then batches that are only ever appended.
//!
//! ```text
//! pwarc-archive-record 1 <committed length, 20 digits> <chain digest>
//! in <store> <project folder>
//! archived <sha256> <size> <file name>
//! end
//! ```
//!
//! Names are percent-encoded, and a later row replaces an earlier one. A batch is appended and synced, and counts once
//! the header, which lies within one disk sector, has been rewritten to cover it. So bytes past the committed length
//! are what a crash left, and any other flaw is damage. The chain digest starts as that of no bytes; each batch makes it
//! the digest of the previous one followed by the batch.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pwarc_core::fs::{Dir, Existing, File, optional};
use pwarc_core::names::percent_decode;
use pwarc_core::{Digest, Hasher, ReadAt, Span};

use crate::record::{ArchiveRecord, Change, Recorded, State, key};

const FILE: &str = "archive-record";
const MAGIC: &str = "pwarc-archive-record";
const VERSION: &str = "1";
const HEADER_LEN: u64 = (MAGIC.len() + 1 + VERSION.len() + 1 + 20 + 1 + 64 + 1) as u64;
const END: &str = "\nend\n";
/// What a name has in percent-encoded form, besides all that is not ASCII.
const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
const STATES: [(State, &str); 3] =
    [(State::Archived, "archived"), (State::Deleted, "deleted"), (State::Restored, "restored")];

/// The first line of the file.
#[derive(PartialEq)]
struct Header {
    /// How many bytes of the file count.
    committed: u64,
    /// The digest over all committed batches.
    chain: Digest,
}

impl Header {
    fn empty() -> Self {
        Self { committed: HEADER_LEN, chain: Digest::of(b"") }
    }

    /// The header once `batch` is committed too.
    fn after(&self, batch: &str) -> Self {
        let mut hasher = Hasher::new();
        hasher.update(self.chain.as_bytes());
        hasher.update(batch.as_bytes());
        Self { committed: self.committed + batch.len() as u64, chain: hasher.finish() }
    }

    fn line(&self) -> String {
        format!("{MAGIC} {VERSION} {:020} {}\n", self.committed, self.chain)
    }

    fn read(file: &File) -> io::Result<Self> {
        let bytes = file.read_span(Span::first(file.size()?.min(HEADER_LEN)))?;
        let line = String::from_utf8_lossy(&bytes);
        let header = match line.split([' ', '\n']).collect::<Vec<_>>()[..] {
            [MAGIC, VERSION, committed, chain, ""] => committed.parse().ok().zip(chain.parse().ok()),
            [MAGIC, version, ..] if version != VERSION && version.parse::<u32>().is_ok() => {
                let message = format!("{} has version {version}, which needs a newer pwarc", file.path().display());
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
            _ => None,
        };
        match header {
            // Look at the size again, because another process may have committed a batch since the first look.
            Some((committed, _)) if committed > file.size()? => Err(damaged(file, "it is cut short")),
            Some((committed, chain)) if committed >= HEADER_LEN => Ok(Self { committed, chain }),
            _ => Err(damaged(file, "its first line is not a header")),
        }
    }
}

pub(super) fn read(dir: &Dir) -> io::Result<ArchiveRecord> {
    let mut record = ArchiveRecord::default();
    let Some(file) = optional(dir.open_file(FILE))? else { return Ok(record) };
    let header = Header::read(&file)?;
    let bytes = file.read_span(Span::first(header.committed))?;
    let text = str::from_utf8(&bytes[HEADER_LEN as usize..]).map_err(|_| damaged(&file, "it is not text"))?;
    let mut found = Header::empty();
    let mut start = 0;
    let mut changes = 0;
    for end in memchr::memmem::find_iter(text.as_bytes(), END) {
        let rows = text.get(start..end).and_then(|rows| apply(&mut record, rows, &mut changes));
        rows.ok_or_else(|| damaged(&file, "a row cannot be understood"))?;
        found = found.after(&text[start..end + END.len()]);
        start = end + END.len();
    }
    if found == header { Ok(record) } else { Err(damaged(&file, "its checksum does not match")) }
}

/// Adds the rows of one batch, and counts them in `changes`. `None` if a row cannot be understood.
fn apply(record: &mut ArchiveRecord, rows: &str, changes: &mut u64) -> Option<()> {
    let mut place = None;
    for row in rows.split('\n') {
        let (word, rest) = row.split_once(' ')?;
        let (first, rest) = rest.split_once(' ')?;
        if word == "in" {
            let store: Arc<Path> = Path::new(&*decode(first)?).into();
            place = Some((store, record.projects.entry(decode(rest)?.into_owned()).or_default()));
            continue;
        }
        let (store, files) = place.as_mut()?;
        let (state, _) = *STATES.iter().find(|(_, name)| *name == word)?;
        let (size, name) = rest.split_once(' ')?;
        *changes += 1;
        let recorded = Recorded {
            number: *changes,
            state,
            sha256: first.parse().ok()?,
            size: size.parse().ok()?,
            store: store.clone(),
        };
        files.insert(decode(name)?.into(), recorded);
    }
    Some(())
}

pub(super) fn append<'a>(dir: &Dir, store: &Path, changes: impl IntoIterator<Item = Change<'a>>) -> io::Result<()> {
    let Some(batch) = batch(store, changes) else { return Ok(()) };
    let Some(mut file) = optional(dir.open_file_mut(FILE))? else {
        dir.sweep()?;
        return dir.write(FILE, (Header::empty().after(&batch).line() + &batch).as_bytes(), Existing::Refuse);
    };
    let old = Header::read(&file)?;
    if file.size()? > old.committed {
        file.set_len(old.committed)?;
    }
    for (offset, text) in [(old.committed, &batch), (0, &old.after(&batch).line())] {
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(text.as_bytes())?;
        file.sync()?;
        if file.read_span(Span::new(offset, text.len() as u64).map_err(io::Error::other)?)? != text.as_bytes() {
            return Err(damaged(&file, "it does not read back as it was written"));
        }
    }
    // Sync the folder too, in case the process that made the file was killed before it could.
    dir.sync()
}

/// The text of a batch, or `None` without changes.
fn batch<'a>(store: &Path, changes: impl IntoIterator<Item = Change<'a>>) -> Option<String> {
    let mut text = String::new();
    let mut current = None;
    for Change { path, state, sha256, size } in changes {
        let (project, name) = key(path);
        if current.as_ref() != Some(&project) {
            let _ = writeln!(text, "in {} {}", encode(&store.to_string_lossy()), encode(&project));
            current = Some(project);
        }
        let (_, word) = STATES[state as usize];
        let _ = writeln!(text, "{word} {sha256} {size} {}", encode(&name));
    }
    text.pop().map(|_| text + END)
}

fn encode(name: &str) -> String {
    utf8_percent_encode(name, ENCODED).to_string()
}

fn decode(field: &str) -> Option<Cow<'_, str>> {
    if field.contains('%') {
        String::from_utf8(percent_decode(field)?).ok().map(Cow::Owned)
    } else {
        Some(field.into())
    }
}

fn damaged(file: &File, problem: &str) -> io::Error {
    let path = file.path().display();
    let message = format!(
        "the record of archived sessions, {path}, is damaged: {problem}. Put back a copy of it, or move it away; \
         if you use a store other than the default one, restore its sessions before the next sync"
    );
    io::Error::new(io::ErrorKind::InvalidData, message)
}
