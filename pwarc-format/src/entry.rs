//! One file of a package.

use std::fmt;
use std::ops::Range;
use std::time::SystemTime;

use memchr::memmem;
use pwarc_core::json::{Json, Object, Text};
use pwarc_core::{Digest, Span, time};

use crate::fields::{ID, ORIGINAL_ID, UNVERIFIED, digest, number, text};
use crate::{Limits, Result};

/// What the manifest says of one file.
#[derive(Clone)]
pub struct Entry {
    /// The entry's record as the manifest spells it. If the id or the path has escapes there, its plain text follows.
    /// One allocation for all three keeps packages with many entries small in memory.
    text: Box<str>,
    record_len: u32,
    /// The place of the id in `text`.
    id: Range<u32>,
    /// The place of the path in `text`.
    path: Range<u32>,
    sha256: Digest,
    mtime_ms: f64,
    /// The entry's place in the joined contents of all blocks.
    pub(crate) content: Span,
    /// The numbers of the blocks that hold it.
    pub(crate) blocks: Range<usize>,
}

impl Entry {
    /// Reads the fields that both versions share. `record` is the text of `fields`, and `start` is where the content
    /// begins in the joined contents.
    pub(crate) fn from_fields(record: &str, fields: &Object<'_>, start: u64, limits: &Limits) -> Result<Self> {
        let mut appended = String::new();
        let mut place_of = |name| -> Result<Range<u32>> {
            let value = text(fields, name)?.to_str_lossy();
            // A value that stands in the record needs no copy. A parser's value points there; a writer's is searched for.
            let borrowed_at = value.as_bytes().first().and_then(|first| record.as_bytes().element_offset(first));
            let in_record = borrowed_at.or_else(|| memmem::find(record.as_bytes(), value.as_bytes()));
            let start = in_record.unwrap_or(record.len() + appended.len());
            if in_record.is_none() {
                appended.push_str(&value);
            }
            // A record is at most 4 MiB long, so these positions fit.
            Ok(start as u32..(start + value.len()) as u32)
        };
        Ok(Self {
            id: place_of(ID)?,
            path: place_of("path")?,
            record_len: record.len() as u32,
            text: [record, &appended].concat().into(),
            sha256: digest(fields)?,
            mtime_ms: fields.get("mtimeMs").and_then(Json::as_f64).unwrap_or(0.0),
            content: Span::new(start, limits.entry.check(number(fields, "size")?)?)?,
            blocks: 0..0,
        })
    }

    fn part(&self, range: &Range<u32>) -> &str {
        &self.text[range.start as usize..range.end as usize]
    }

    /// The id by which the entry is found. The manifest calls it `sessionId`.
    pub fn id(&self) -> &str {
        self.part(&self.id)
    }

    /// The id with any lone surrogates, in whose place [`id`](Self::id) has U+FFFD.
    pub fn exact_id(&self) -> Text<'_> {
        self.exact(ID, self.id())
    }

    /// The [`path`](Self::path), with any lone surrogate that it has.
    pub fn exact_path(&self) -> Text<'_> {
        self.exact("path", self.path())
    }

    /// The string in the field `key`, which is `lossy` unless a lone surrogate was replaced in that.
    fn exact<'a>(&'a self, key: &str, lossy: &'a str) -> Text<'a> {
        let spelled = lossy.contains(char::REPLACEMENT_CHARACTER).then(|| self.field(key)).flatten();
        match spelled {
            Some(Json::String(text)) => text,
            _ => Text::new(lossy),
        }
    }

    /// The id that the entry was added with. It differs from [`id`](Self::id) if another entry had that id first.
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

    /// Whether salvage found this entry without its record. Its id and path are then made up, and its hash is that of
    /// what was found. Brotli has no checksum of its own, so damage inside the entry may have gone unnoticed.
    pub fn is_unverified(&self) -> bool {
        self.field(UNVERIFIED) == Some(Json::Bool(true))
    }

    /// The entry's whole object in the manifest, as JSON text.
    pub fn json(&self) -> &str {
        self.part(&(0..self.record_len))
    }

    /// Any field of that object, known to this library or not.
    pub fn field(&self, name: &str) -> Option<Json<'_>> {
        // A text search is quicker than parsing, and rules out most entries for a rare field. A name of letters and
        // digits can be spelled in another way only with `\u` escapes.
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_plain && !self.json().contains(name) && !self.json().contains("\\u") {
            return None;
        }
        self.fields().remove(name)
    }

    pub(crate) fn fields(&self) -> Object<'_> {
        // Parsing cannot fail: the text was parsed, or written from an object, when the entry was made.
        Json::parse(self.json()).ok().and_then(Json::into_object).unwrap_or_default()
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content && self.blocks == other.blocks && self.json() == other.json()
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry({})", self.json())
    }
}
