//! One file of a package.

use std::fmt;
use std::ops::Range;
use std::time::SystemTime;

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::{Digest, Span, time};

use crate::{Error, Limits, Result};

/// The field that holds the id an entry had before it was made unique.
pub(crate) const ORIGINAL_ID: &str = "originalId";
/// The field that holds a path that is not Unicode, percent-encoded.
pub(crate) const PATH_BYTES: &str = "pathBytes";

/// What the manifest says of one file.
#[derive(Clone)]
pub struct Entry {
    /// Its object as the manifest spells it, and then its id and path unless they were borrowed from that.
    text: Box<str>,
    json_len: u32,
    id: Range<u32>,
    path: Range<u32>,
    sha256: Digest,
    mtime_ms: f64,
    /// Its place in the contents of all blocks, joined.
    pub(crate) content: Span,
    pub(crate) blocks: Range<usize>,
}

impl Entry {
    /// Reads the fields that both versions share. `start` is where its content begins.
    pub(crate) fn from_fields(json: &str, fields: &Object<'_>, start: u64, limits: &Limits) -> Result<Self> {
        let mut added = String::new();
        // A record is at most 4 MiB, so its positions fit.
        let mut place = |name| {
            let part = text(fields, name)?.to_str_lossy();
            let inside = part.as_bytes().first().and_then(|first| json.as_bytes().element_offset(first));
            let start = inside.unwrap_or_else(|| {
                added.push_str(&part);
                json.len() + added.len() - part.len()
            });
            Ok::<_, Error>(start as u32..(start + part.len()) as u32)
        };
        Ok(Self {
            id: place("sessionId")?,
            path: place("path")?,
            json_len: json.len() as u32,
            text: [json, &added].concat().into(),
            sha256: digest(fields)?,
            mtime_ms: fields.get("mtimeMs").and_then(Json::as_f64).unwrap_or(0.0),
            content: Span::new(start, limits.entry.check(number(fields, "size")?)?)?,
            blocks: 0..0,
        })
    }

    fn part(&self, range: &Range<u32>) -> &str {
        &self.text[range.start as usize..range.end as usize]
    }

    /// The key for finding it, `sessionId`.
    pub fn id(&self) -> &str {
        self.part(&self.id)
    }

    /// The id that it came with: [`id`](Self::id), unless another entry had that first.
    pub fn original_id(&self) -> String {
        self.field(ORIGINAL_ID).as_ref().and_then(Json::as_text).map_or_else(|| self.id().to_owned(), Text::to_string)
    }

    /// Where the file was. This is any text that the writer chose: never write to it unchecked.
    pub fn path(&self) -> &str {
        self.part(&self.path)
    }

    /// The file's length.
    pub fn size(&self) -> u64 {
        self.content.len()
    }

    /// The file's digest.
    pub fn sha256(&self) -> Digest {
        self.sha256
    }

    /// The file's modification time in milliseconds since 1970; 0 if it is not known.
    pub fn mtime_ms(&self) -> f64 {
        self.mtime_ms
    }

    /// The file's modification time, if it is known.
    pub fn modified(&self) -> Option<SystemTime> {
        time::from_millis(self.mtime_ms).filter(|_| self.mtime_ms != 0.0)
    }

    /// Its whole object in the manifest, as JSON text.
    pub fn json(&self) -> &str {
        self.part(&(0..self.json_len))
    }

    /// Any field of that object, known to this library or not.
    pub fn field(&self, name: &str) -> Option<Json<'_>> {
        // Most entries lack a rare field, which is quicker seen than parsed. Only `\u` can respell a plain name.
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_plain && !self.json().contains(name) && !self.json().contains("\\u") {
            return None;
        }
        self.fields().remove(name)
    }

    pub(crate) fn fields(&self) -> Object<'_> {
        // The text was parsed, or written from an object, when the entry was made.
        Json::parse(self.json()).ok().and_then(Json::into_object).unwrap_or_default()
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.content, &self.blocks, self.json()) == (other.content, &other.blocks, other.json())
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry({})", self.json())
    }
}

fn wrong(fields: &Object<'_>, name: &str, expected: &str) -> Error {
    Error::manifest(match fields.get(name) {
        Some(found) => format!("`{name}` is {:.70}, expected {expected}", found.to_string()),
        None => format!("`{name}` is missing"),
    })
}

pub(crate) fn text<'a>(fields: &'a Object<'a>, name: &str) -> Result<&'a Text<'a>> {
    fields.get(name).and_then(Json::as_text).ok_or_else(|| wrong(fields, name, "a string"))
}

pub(crate) fn number(fields: &Object<'_>, name: &str) -> Result<u64> {
    fields.get(name).and_then(Json::as_u64).ok_or_else(|| wrong(fields, name, "a whole number from 0 to 2^64 - 1"))
}

pub(crate) fn digest(fields: &Object<'_>) -> Result<Digest> {
    text(fields, "sha256")?.to_str_lossy().parse().map_err(|_| wrong(fields, "sha256", "64 lower-case hex digits"))
}
