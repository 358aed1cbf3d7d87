//! Opening a package, reading an entry whole, and unpacking.

use std::io::Read;
use std::path::PathBuf;

use pwarc_any::{Access, package};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Package;
use crate::failure::Result;
use crate::job::{Job, Reply, ensure_fits_buffer};
use crate::request::{ArchiveRequest, NoOptions, Partial};
use crate::strings::JsString;

/// An entry is read in steps of this many bytes, between which the work can be stopped.
const STEP: u64 = 1 << 20;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Manifest<'a> {
    version: u32,
    created_at: Option<String>,
    entries: Vec<Entry<'a>>,
}

/// One file in a package.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    /// The manifest calls it `sessionId`.
    id: JsString,
    /// Its position among the package's entries.
    index: usize,
    /// Where the file was. This is any text that the writer chose: never write to it unchecked.
    path: JsString,
    size: u64,
    /// The bytes that it takes in the package.
    stored_size: u64,
    /// 0 if the time is not known.
    mtime_ms: f64,
    sha256: String,
    /// `null` for an empty entry of a dense package.
    codec: Option<&'a str>,
}

pub fn open(job: &Job<'_>, request: ArchiveRequest) -> Result<Reply<Manifest<'static>>> {
    let package = package::open(&request.archive, Access::Parts, &job.context)?;
    let entries = package.entries().iter().enumerate().map(|(index, entry)| Entry {
        id: JsString::of(&entry.exact_id()),
        index,
        path: JsString::of(&entry.exact_path()),
        size: entry.size(),
        stored_size: package.stored_size(entry),
        mtime_ms: entry.mtime_ms(),
        sha256: entry.sha256().to_string(),
        codec: package.codec_of(entry),
    });
    let manifest =
        Manifest { version: package.version(), created_at: package.created_at(), entries: entries.collect() };
    let reply: Reply<Manifest<'static>> = Reply::of(&manifest)?;
    Ok(reply.with_handle(package))
}

#[derive(Deserialize, TS)]
pub struct EntryRequest {
    id: JsString,
    /// Tells apart the entries to which another writer gave one id.
    index: Option<usize>,
    #[serde(rename = "options")]
    _options: NoOptions,
}

impl EntryRequest {
    pub fn find_in<'a>(&self, package: &'a Package) -> Result<&'a pwarc_format::Entry> {
        match self.index.and_then(|index| package.entries().get(index)) {
            Some(entry) if entry.exact_id() == self.id.0 => Ok(entry),
            _ => Ok(package.find_exact(&self.id.0)?),
        }
    }
}

pub fn read(job: &Job<'_>, request: EntryRequest) -> Result<Reply<()>> {
    let package = job.target::<Package>()?;
    let entry = request.find_in(&package)?;
    ensure_fits_buffer(entry.size())?;
    job.control().begin("reading", entry.size());
    let mut reader = package.reader(entry);
    // The recorded size may be false, so beyond this much the buffer grows only with the bytes that really come.
    let mut bytes = Vec::with_capacity(entry.size().min(16 * STEP) as usize);
    while let len @ 1.. = reader.by_ref().take(STEP).read_to_end(&mut bytes)? {
        job.control().advance(len as u64)?;
    }
    Ok(Reply::of(&())?.with_bytes(bytes))
}

#[derive(Deserialize, TS)]
pub struct UnpackRequest {
    archive: PathBuf,
    folder: PathBuf,
    #[ts(as = "Partial<UnpackSettings>")]
    options: UnpackSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct UnpackSettings {
    /// The entries to unpack. The default is all of them.
    ids: Option<Vec<JsString>>,
}

/// What became of one entry in `unpack`.
#[derive(Serialize, TS)]
pub struct Unpacked {
    id: JsString,
    path: String,
    /// It is false if a file with the same content was there, or if there is an error.
    written: bool,
    /// It is set only in the `report` of an error.
    error: Option<String>,
}

pub fn unpack(job: &Job<'_>, request: UnpackRequest) -> Result<Reply<Vec<Unpacked>>> {
    pwarc_any::ensure_local(&request.folder)?;
    let ids = request.options.ids;
    let access = if ids.is_some() { Access::Parts } else { Access::Whole };
    let package = package::open(&request.archive, access, &job.context)?;
    let entries: Vec<_> = match ids {
        Some(ids) => ids.iter().map(|id| package.find_exact(&id.0)).collect::<Result<_, _>>()?,
        None => package.entries().iter().collect(),
    };
    let outcomes = package.unpack(entries, &request.folder)?;
    let rows = outcomes.iter().map(|outcome| Unpacked {
        id: JsString::of(&outcome.entry.exact_id()),
        path: request.folder.join(&outcome.path).to_string_lossy().into(),
        written: matches!(outcome.result, Ok(pwarc_format::Unpacked::Written)),
        error: outcome.result.as_ref().err().map(|error| error.reason().to_string()),
    });
    Reply::of(&rows.collect())?.unless_failed(outcomes.into_iter().find_map(|outcome| outcome.result.err()))
}
