//! The manifest of both versions, as one model: blocks whose contents, joined, hold the entries.

use std::sync::Arc;

use pwarc_codec::DEFAULT_CODEC;
use pwarc_core::json::{Json, JsonError, Object};
use pwarc_core::{BoundsError, ReadAt, Span};

use crate::entry::{number, text};
use crate::options::{RECORD, SHARED_BLOCK};
use crate::{Entry, Error, ErrorKind, Limits, Result, frame};

/// One compressed stream.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Block {
    /// Its place in the file.
    pub stored: Span,
    /// Its place in the contents of all blocks, joined.
    pub content: Span,
    pub codec: Arc<str>,
    /// The level that a rewrite should use again.
    pub level: Option<i32>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Manifest {
    /// Version 2.
    pub shared: bool,
    /// The top-level fields in their order, with `null` for those that are made anew when it is written.
    pub top: Object<'static>,
    /// In the order of their contents.
    pub blocks: Vec<Block>,
    pub entries: Vec<Entry>,
}

impl Block {
    /// It shares the name of its codec with the `previous` block where it can.
    fn from_fields(
        fields: &Object<'_>,
        len_field: &str,
        content: Span,
        body: Span,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let stored = Span::new(number(fields, "offset")?, number(fields, len_field)?)?.within(body);
        let stored = stored.map_err(|error| Error::manifest(format!("the block's {error}, where blocks are")))?;
        let codec = match fields.get("codec") {
            None | Some(Json::Null) => DEFAULT_CODEC.into(),
            Some(_) => text(fields, "codec")?.to_str_lossy(),
        };
        let codec =
            previous.filter(|block| *block.codec == *codec).map_or_else(|| codec.into(), |block| block.codec.clone());
        Ok(Self { stored, content, codec, level: None })
    }

    /// An element of a version 2 `blocks`.
    pub fn parse(item: &str, body: Span) -> Result<Self> {
        let fields = object(item)?;
        let content = Span::new(number(&fields, "start")?, SHARED_BLOCK.check(number(&fields, "size")?)?)?;
        let level = fields.get("level").and_then(Json::as_i64).and_then(|level| level.try_into().ok());
        Ok(Self { level, ..Self::from_fields(&fields, "storedSize", content, body, None)? })
    }

    fn json(&self) -> String {
        let mut fields = Object::new()
            .with("offset", self.stored.start())
            .with("storedSize", self.stored.len())
            .with("start", self.content.start())
            .with("size", self.content.len())
            .with("codec", &*self.codec);
        if let Some(level) = self.level {
            fields.push("level", level);
        }
        Json::from(fields).to_string()
    }
}

impl Manifest {
    pub fn empty(shared: bool, top: Object<'static>) -> Self {
        Self { shared, top, blocks: Vec::new(), entries: Vec::new() }
    }

    /// Reads and checks the manifest of `source`.
    pub fn read(source: &impl ReadAt, limits: &Limits) -> Result<Self> {
        let (bytes, body) = frame::read_manifest(source, limits)?;
        let top = parse_top(&bytes)?;
        match top.get("version").map(|version| (version.as_u64(), version)) {
            Some((Some(1), _)) => Self::from_top(top, false, body, limits),
            Some((Some(2), _)) => {
                let description = top.get("index").ok_or_else(|| Error::manifest("`index` is missing"))?.to_string();
                let (index, body) = frame::read_index(source, &object(&description)?, body, limits)?;
                Self::from_top(parse_top(&index)?, true, body, limits)
            }
            Some((_, other)) => Err(Error::new(
                ErrorKind::UnknownVersion,
                format!("unknown package version {:.20}; versions 1 and 2 can be read", other.to_string()),
            )),
            None => Err(Error::manifest("the manifest has no `version`")),
        }
    }

    fn from_top(mut top: Object<'_>, shared: bool, body: Span, limits: &Limits) -> Result<Self> {
        let mut manifest = Self::empty(shared, Object::new());
        if shared {
            for item in items(&top, "blocks")? {
                let block = Block::parse(item, body)?;
                if block.content.start() != manifest.content_len() || block.content.is_empty() {
                    return Err(Error::manifest(format!(
                        "block {} is empty or out of sequence",
                        manifest.blocks.len()
                    )));
                }
                manifest.blocks.push(block);
            }
            top.remove("blocks");
        }
        for item in items(&top, "files")? {
            manifest.parse_entry(item, body, limits)?;
        }
        manifest.check_overlaps()?;
        top.set("files", Json::Null);
        manifest.top = object(&Json::from(top).to_string())?.into_owned();
        Ok(manifest)
    }

    /// The length of the contents of all blocks.
    pub fn content_len(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.content.end())
    }

    /// Adds an element of `files`.
    pub fn parse_entry(&mut self, item: &str, body: Span, limits: &Limits) -> Result<()> {
        let fields = object(item)?;
        self.push_entry(item, &fields, body, limits).map_err(|error| match text(&fields, "sessionId") {
            Ok(id) => error.in_entry(&id.to_str_lossy()),
            Err(_) => error,
        })
    }

    /// Adds an entry, and in version 1 its block. `json` is the text of `fields`.
    pub fn push_entry(&mut self, json: &str, fields: &Object<'_>, body: Span, limits: &Limits) -> Result<()> {
        let start = if self.shared { number(fields, "offset")? } else { self.content_len() };
        let mut entry = Entry::from_fields(json, fields, start, limits)?;
        if !self.shared {
            self.blocks.push(Block::from_fields(fields, "brotliSize", entry.content, body, self.blocks.last())?);
            entry.blocks = self.blocks.len() - 1..self.blocks.len();
        } else if !entry.content.is_empty() {
            let first = self.blocks.partition_point(|block| block.content.end() <= entry.content.start());
            entry.blocks = first..self.blocks.partition_point(|block| block.content.start() < entry.content.end());
            let held =
                self.blocks[entry.blocks.clone()].iter().filter_map(|block| block.content.intersect(entry.content));
            if held.map(Span::len).sum::<u64>() != entry.size() {
                return Err(BoundsError::Outside { span: entry.content, outer: Span::first(self.content_len()) }.into());
            }
        }
        self.entries.push(entry);
        Ok(())
    }

    fn check_overlaps(&self) -> Result<()> {
        let blocks = Span::find_overlap(self.blocks.iter().map(|block| block.stored));
        if let Some((a, b)) = blocks.filter(|_| self.shared) {
            return Err(Error::manifest(format!("blocks {a} and {b} overlap")));
        }
        // In version 1 an entry has the number of its block.
        match blocks.or_else(|| Span::find_overlap(self.entries.iter().map(|entry| entry.content))) {
            Some((a, b)) => {
                Err(Error::manifest(format!("it overlaps entry {:?}", self.entries[a].id()))
                    .in_entry(self.entries[b].id()))
            }
            None => Ok(()),
        }
    }

    /// The version 1 manifest, or a version 2 index, of the blocks and entries from these positions on.
    pub fn to_json(&self, first_block: usize, first_entry: usize) -> String {
        let top = self.top.clone().with("version", if self.shared { 2 } else { 1 }).with("files", Json::Null);
        let entries = &self.entries[first_entry..];
        let mut json = String::with_capacity(entries.iter().map(|entry| entry.json().len() + 1).sum::<usize>() + 4096);
        for (key, value) in top.iter().filter(|(key, _)| !(self.shared && *key == "blocks")) {
            json.push(if json.is_empty() { '{' } else { ',' });
            if key != "files" {
                json.extend(["\"", key.spelling(), "\":"]);
                value.write(&mut json);
                continue;
            }
            if self.shared {
                push_list(&mut json, "blocks", self.blocks[first_block..].iter().map(Block::json));
                json.push(',');
            }
            push_list(&mut json, "files", entries.iter().map(Entry::json));
        }
        json + "}"
    }
}

fn push_list(json: &mut String, name: &str, items: impl Iterator<Item: AsRef<str>>) {
    json.extend(["\"", name, "\":["]);
    for (at, item) in items.enumerate() {
        json.extend([if at == 0 { "" } else { "," }, item.as_ref()]);
    }
    json.push(']');
}

fn not_json(error: JsonError) -> Error {
    Error::manifest(format!("the manifest is not valid: {error}"))
}

/// A manifest or index, with its arrays and objects left as text.
pub(crate) fn parse_top(bytes: &[u8]) -> Result<Object<'_>> {
    let shallow = Json::parse_shallow(bytes, 1).map_err(not_json);
    if !matches!(shallow, Ok(Json::Object(_))) {
        // It is refused either way, and a full parse of its start can tell that it is nested too deeply.
        let start = Json::parse(&bytes[..bytes.len().min(64 << 10)]).err().filter(JsonError::is_too_deep);
        start.map_or(Ok(()), |error| Err(not_json(error)))?;
    }
    let json = shallow?;
    json.into_object().ok_or_else(|| Error::manifest("the manifest is not a JSON object"))
}

/// The texts of the elements of the array `name`.
pub(crate) fn items<'a>(top: &'a Object<'_>, name: &str) -> Result<impl Iterator<Item = &'a str> + use<'a>> {
    let items = if let Some(Json::Raw(raw)) = top.get(name) { raw.elements() } else { None };
    items.ok_or_else(|| Error::manifest(format!("the manifest's `{name}` is not an array")))
}

pub(crate) fn object(item: &str) -> Result<Object<'_>> {
    RECORD.check(item.len() as u64)?;
    let json = Json::parse(item).map_err(not_json)?;
    json.into_object().ok_or_else(|| Error::manifest(format!("the manifest has {item:.40} in place of an object")))
}
