//! One file of the catalog: the sessions of one package, or of one bucket of live files.
//!
//! It holds a header (a magic word and the length of the table), the table of sessions as one frame, and the copies of
//! their text. Whatever does not decode is rebuilt, so these files are never synced.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::fs::{Dir, File};
use pwarc_core::{ByteReader, Digest, ReadAt, Span};

use super::short_hash;
use super::wire::{Fields, Frames, put_bytes, put_number};
use crate::cache::CacheFile;
use crate::read::BUFFER;
use crate::{Archived, Session};

/// Changes whenever the layout does, or what the readers make of a session.
const MAGIC: &[u8; 8] = b"pwarcat3";
const HEADER_LEN: u64 = 24;
/// Live files are spread over this many shards, so that a change to one rewrites little.
pub const BUCKETS: u64 = 32;

/// Names a shard. Numbers below [`BUCKETS`] are those of live files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u64);

impl ShardId {
    pub fn of_package(name: &str) -> Self {
        Self(short_hash(&[name.as_bytes()]).max(BUCKETS))
    }

    pub fn file_name(self) -> String {
        format!("{:016x}", self.0)
    }
}

/// Where the copy of a session's text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CachedText {
    pub shard: ShardId,
    /// The version of the shard in which `span` holds.
    version: u64,
    pub span: Span,
}

pub struct Shard {
    pub id: ShardId,
    /// A hash of its table.
    pub version: u64,
    /// The stamp of its package; 0 for a bucket.
    pub stamp: u64,
    pub sessions: Vec<Session>,
}

/// A session and the copy of its text, on their way into a shard.
pub type Scanned = (Session, Option<Vec<u8>>);

impl Shard {
    /// The shard, unless it is missing or damaged.
    pub fn load(dir: &Dir, id: ShardId, frames: &mut Frames) -> Option<Self> {
        let file = dir.open_file(id.file_name()).ok()?;
        let (version, table) = read_header(&file)?;
        let bytes = file.read_span(table.within(Span::first(file.size().ok()?)).ok()?).ok()?;
        let rows = frames.take(&mut Fields::new(&bytes))?;
        let mut fields = Fields::new(&rows);
        let (stamp, package) = (fields.number()?, Arc::from(fields.text()?));
        let (mut sessions, mut lengths) = (Vec::new(), Vec::new());
        while !fields.is_empty() {
            sessions.push(take_session(&mut fields, &package)?);
            lengths.push(fields.number()?.checked_sub(1));
        }
        let mut shard = Self { id, version, stamp, sessions };
        shard.place_texts(table.end(), lengths)?;
        Some(shard)
    }

    /// The shard that holds `scanned`, and the outcome of writing it to `dir`.
    pub fn save(
        dir: &Dir,
        id: ShardId,
        stamp: u64,
        scanned: Vec<Scanned>,
        frames: &mut Frames,
    ) -> (Self, io::Result<()>) {
        let (sessions, texts): (Vec<_>, Vec<_>) = scanned.into_iter().unzip();
        let lengths: Vec<_> = texts.iter().map(|text| text.as_ref().map(|text| text.len() as u64)).collect();
        let package = sessions.first().and_then(|session| session.archived.as_ref());
        let (mut rows, mut table) = (Vec::new(), Vec::new());
        put_number(&mut rows, stamp);
        put_bytes(&mut rows, package.map_or("", |place| &place.package).as_bytes());
        for (session, len) in sessions.iter().zip(&lengths) {
            put_session(&mut rows, session);
            put_number(&mut rows, len.map_or(0, |len| len + 1));
        }
        let encoded = frames.put(&mut table, &rows).ok_or(io::ErrorKind::OutOfMemory.into());
        let mut shard = Self { id, version: short_hash(&[&table]), stamp, sessions };
        shard.place_texts(HEADER_LEN + table.len() as u64, lengths);
        let header = [*MAGIC, shard.version.to_le_bytes(), (table.len() as u64).to_le_bytes()];
        let written = encoded.and_then(|()| {
            let mut file = io::BufWriter::with_capacity(BUFFER, CacheFile::create(dir)?);
            let mut parts =
                [header.as_flattened(), &table].into_iter().chain(texts.iter().flatten().map(Vec::as_slice));
            parts.try_for_each(|part| file.write_all(part))?;
            file.into_inner()?.publish(&id.file_name())
        });
        (shard, written)
    }

    fn place_texts(&mut self, mut offset: u64, lengths: Vec<Option<u64>>) -> Option<()> {
        for (session, len) in self.sessions.iter_mut().zip(lengths) {
            let span = Span::new(offset, len.unwrap_or(0)).ok()?;
            session.text = len.map(|_| CachedText { shard: self.id, version: self.version, span });
            offset = span.end();
        }
        Some(())
    }
}

/// Reads copies of text, and keeps the last shard open.
pub struct TextReader<'a> {
    dir: Option<&'a Dir>,
    open: Option<(ShardId, u64, File, Span)>,
}

impl<'a> TextReader<'a> {
    pub fn new(dir: Option<&'a Dir>) -> Self {
        Self { dir, open: None }
    }

    /// The copy of the text of `session` for a new shard, or `None` if the session has to be read again.
    pub fn carry_over(&mut self, session: &Session) -> Option<Option<Vec<u8>>> {
        session.text.map_or(Some(None), |text| self.read(text).map(Some))
    }

    /// The stored copy, unless its shard has been replaced meanwhile.
    pub fn read(&mut self, text: CachedText) -> Option<Vec<u8>> {
        if self.open.as_ref().is_none_or(|(id, ..)| *id != text.shard) {
            let file = self.dir?.open_file(text.shard.file_name()).ok()?;
            let whole = Span::first(file.size().ok()?);
            self.open = Some((text.shard, read_header(&file)?.0, file, whole));
        }
        let (_, _, file, whole) = self.open.as_ref().filter(|(_, version, ..)| *version == text.version)?;
        file.read_span(text.span.within(*whole).ok()?).ok()
    }
}

/// The version of a shard, and where its table is.
fn read_header(file: &File) -> Option<(u64, Span)> {
    let bytes = file.read_span(Span::first(HEADER_LEN)).ok()?;
    let mut header = ByteReader::new(bytes.strip_prefix(MAGIC)?);
    Some((header.u64().ok()?, Span::new(HEADER_LEN, header.u64().ok()?).ok()?))
}

fn put_session(out: &mut Vec<u8>, session: &Session) {
    let damage = session.archived.as_ref().and_then(|place| place.damage.as_deref());
    let (id, path, agent) = (&*session.id, session.path.to_string_lossy(), session.agent.map(Agent::name));
    let owner = session.owner.as_deref().and_then(Path::to_str);
    for text in [Some(id), Some(&path), agent, session.cwd.as_deref(), session.title.as_deref(), damage, owner] {
        put_bytes(out, text.unwrap_or("").as_bytes());
    }
    put_bytes(out, session.archived.as_ref().map_or(&[], |place| place.sha256.as_bytes()));
    let times = [session.last_activity as u64, session.mtime_ms.to_bits()];
    let marks = [session.has_header.into(), session.is_link.into(), session.version.into()];
    for number in [session.messages, session.size, times[0], times[1], session.stamp].into_iter().chain(marks) {
        put_number(out, number);
    }
}

fn take_session(fields: &mut Fields<'_>, package: &Arc<str>) -> Option<Session> {
    let (id, path, agent) = (fields.text()?.to_owned(), fields.text()?.into(), Agent::from_name(fields.text()?));
    let mut optional = || fields.text().map(|text| (!text.is_empty()).then(|| text.to_owned()));
    let (cwd, title, damage, owner) = (optional()?, optional()?, optional()?, optional()?);
    let sha256 = <[u8; 32]>::try_from(fields.bytes()?).ok().map(Digest::from);
    Some(Session {
        archived: sha256.map(|sha256| Archived { package: package.clone(), sha256, damage }),
        messages: fields.number()?,
        size: fields.number()?,
        last_activity: fields.number()? as i64,
        mtime_ms: f64::from_bits(fields.number()?),
        stamp: fields.number()?,
        has_header: fields.number()? == 1,
        is_link: fields.number()? == 1,
        version: fields.number()?.try_into().ok()?,
        owner: owner.map(|path| Path::new(&path).into()),
        id,
        path,
        agent,
        cwd,
        title,
        ..Session::default()
    })
}
