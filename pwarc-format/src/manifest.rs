//! One model for the manifests of both versions.
//!
//! A package is a list of blocks. Their decoded contents, one after the other, are the "joined contents", and an entry
//! is a range of those. In version 1 each entry has exactly one block, with the same number as the entry.

use std::sync::Arc;

use pwarc_codec::DEFAULT_CODEC;
use pwarc_core::json::{Json, Object};
use pwarc_core::{BoundsError, ReadAt, Span};

use crate::fields::{ID, number, parse_record, parse_top_level, records, text};
use crate::frame::{IndexPlace, Listing, Tail};
use crate::lookup::Lookup;
use crate::options::SHARED_BLOCK;
use crate::{Entry, Error, ErrorKind, Limits, Result, repeats};

/// One compressed stream.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Block {
    /// Its place in the file.
    pub stored: Span,
    /// Its place in the joined contents.
    pub content: Span,
    pub codec: Arc<str>,
    /// The level that a rewrite should use again.
    pub level: Option<i32>,
    /// How many blocks back its repeats may refer, which is as far as the first block of its entry.
    pub reach: usize,
}

impl Block {
    /// Parses an element of a version 2 index's `blocks`.
    pub fn parse(record: &str, body: Span) -> Result<Self> {
        let fields = parse_record(record)?;
        let content = Span::new(number(&fields, "start")?, SHARED_BLOCK.check(number(&fields, "size")?)?)?;
        Ok(Self {
            stored: stored_span(&fields, "storedSize", body)?,
            content,
            codec: codec_name(&fields, None)?,
            level: fields.get("level").and_then(Json::as_i64).and_then(|level| level.try_into().ok()),
            reach: 0,
        })
    }
}

/// A block's place in the file. The two versions have different names for its length.
fn stored_span(fields: &Object<'_>, len_field: &str, body: Span) -> Result<Span> {
    let stored = Span::new(number(fields, "offset")?, number(fields, len_field)?)?;
    stored.within(body).map_err(|error| Error::manifest(format!("the block's {error}, where blocks are")))
}

/// The name of a block's codec. If the `previous` block has the same, they share one allocation.
fn codec_name(fields: &Object<'_>, previous: Option<&Block>) -> Result<Arc<str>> {
    let name = match fields.get("codec") {
        None | Some(Json::Null) => DEFAULT_CODEC.into(),
        Some(_) => text(fields, "codec")?.to_str_lossy(),
    };
    Ok(match previous {
        Some(previous) if *previous.codec == *name => previous.codec.clone(),
        _ => name.into(),
    })
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Manifest {
    /// Whether entries share blocks, which is version 2.
    pub shared: bool,
    /// The top-level fields in their order. `version` and `files` only hold a place, which the writer fills in.
    pub top_level: Object<'static>,
    /// The blocks, in the order of their contents.
    pub blocks: Vec<Block>,
    pub entries: Vec<Entry>,
    /// The table that finds an entry without the whole index, if the package was read and has one.
    pub lookup: Option<Lookup>,
}

impl Manifest {
    pub fn empty(shared: bool) -> Self {
        let top_level = Object::new().with("version", Json::Null);
        Self { shared, top_level, blocks: Vec::new(), entries: Vec::new(), lookup: None }
    }

    /// Reads and checks the manifest of `source`.
    pub fn read(source: &impl ReadAt, limits: &Limits) -> Result<Self> {
        Self::read_for(source, None, limits)
    }

    /// Like [`read`](Self::read). If the package's lookup table knows the id `only`, the result lists just that entry.
    pub fn read_for(source: &impl ReadAt, only: Option<&str>, limits: &Limits) -> Result<Self> {
        let tail = Tail::fetch(source)?;
        let Listing { json, body } = tail.manifest(limits)?;
        let top_level = parse_top_level(&json)?;
        let version = top_level.get("version").ok_or_else(|| Error::manifest("the manifest has no `version`"))?;
        match version.as_u64() {
            Some(1) => Self::empty(false).fill(top_level, body, limits),
            Some(2) => {
                let description = top_level.get("index").ok_or_else(|| Error::manifest("`index` is missing"))?;
                let place = IndexPlace::parse(&parse_record(&description.to_string())?)?;
                let parse_lookup = |json: &Json<'_>| Lookup::parse(&parse_record(&json.to_string())?, body, limits);
                // A table that is wrongly described is as good as none.
                let lookup = top_level.get("lookup").and_then(|json| parse_lookup(json).ok());
                if let Some((lookup, id)) = lookup.as_ref().zip(only)
                    && let Some(found) = lookup.find(source, id, limits)?
                {
                    return Ok(found);
                }
                let index = tail.index(&place, body, limits)?;
                Self { lookup, ..Self::empty(true) }.fill(parse_top_level(&index.json)?, index.body, limits)
            }
            _ => {
                let version = version.to_string();
                let message = format!("unknown package version {version:.20}; versions 1 and 2 can be read");
                Err(Error::new(ErrorKind::UnknownVersion, message))
            }
        }
    }

    fn fill(mut self, mut top_level: Object<'_>, body: Span, limits: &Limits) -> Result<Self> {
        if self.shared {
            for record in records(&top_level, "blocks")? {
                self.push_block(Block::parse(record, body)?)?;
            }
            if self.blocks.first().is_some_and(|block| block.content.start() != 0) {
                return Err(Error::manifest("block 0 is out of sequence"));
            }
            top_level.remove("blocks");
        }
        for record in records(&top_level, "files")? {
            self.parse_entry(record, body, limits)?;
        }
        self.check_overlaps()?;
        top_level.set("files", Json::Null);
        // The other fields have only been passed over so far. Parsing them applies the limits on size and nesting.
        self.top_level = parse_record(&Json::from(top_level).to_string())?.into_owned();
        Ok(self)
    }

    /// The format version.
    pub fn version(&self) -> u32 {
        if self.shared { 2 } else { 1 }
    }

    /// The length of the joined contents.
    pub fn content_len(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.content.end())
    }

    /// The blocks that hold `entry`. There may be none if it belongs to another package.
    pub fn blocks_of(&self, entry: &Entry) -> &[Block] {
        self.blocks.get(entry.blocks.clone()).unwrap_or_default()
    }

    /// Whether `block` has [repeats](crate::repeats), which only version 2 knows.
    pub fn has_repeats(&self, block: &Block) -> bool {
        self.shared && block.codec.ends_with(repeats::SUFFIX)
    }

    /// Adds a version 2 block, whose content must start where that of the last one ends.
    pub fn push_block(&mut self, block: Block) -> Result<()> {
        let is_next = self.blocks.is_empty() || block.content.start() == self.content_len();
        if !is_next || block.content.is_empty() {
            return Err(Error::manifest(format!("block {} is empty or out of sequence", self.blocks.len())));
        }
        self.blocks.push(block);
        Ok(())
    }

    /// Adds an element of `files`.
    pub fn parse_entry(&mut self, record: &str, body: Span, limits: &Limits) -> Result<()> {
        let fields = parse_record(record)?;
        self.push_entry(record, &fields, body, limits).map_err(|error| match text(&fields, ID) {
            Ok(id) => error.in_entry(&id.to_str_lossy()),
            Err(_) => error,
        })
    }

    /// Adds an entry, and in version 1 its block. `record` is the text of `fields`.
    pub fn push_entry(&mut self, record: &str, fields: &Object<'_>, body: Span, limits: &Limits) -> Result<()> {
        let start = if self.shared { number(fields, "offset")? } else { self.content_len() };
        let mut entry = Entry::from_fields(record, fields, start, limits)?;
        let content = entry.content;
        if !self.shared {
            let stored = stored_span(fields, "brotliSize", body)?;
            let codec = codec_name(fields, self.blocks.last())?;
            entry.blocks = self.blocks.len()..self.blocks.len() + 1;
            self.blocks.push(Block { stored, content, codec, level: None, reach: 0 });
        } else if !content.is_empty() {
            let first = self.blocks.partition_point(|block| block.content.end() <= content.start());
            let end = self.blocks.partition_point(|block| block.content.start() < content.end());
            entry.blocks = first..end;
            // The blocks that salvage finds can have gaps between them, so every byte is accounted for.
            let parts = self.blocks_of(&entry).iter().filter_map(|block| block.content.intersect(content));
            if parts.map(Span::len).sum::<u64>() != content.len() {
                return Err(BoundsError::Outside { span: content, outer: Span::first(self.content_len()) }.into());
            }
            self.confine_repeats(&entry)?;
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Lets the repeats in the blocks of `entry` refer only to that entry, so that removing another cannot break them.
    fn confine_repeats(&mut self, entry: &Entry) -> Result<()> {
        let start = self.blocks[entry.blocks.start].content.start();
        for (reach, number) in entry.blocks.clone().enumerate() {
            let block = &self.blocks[number];
            if self.has_repeats(block) {
                if start < entry.content.start() || block.content.end() > entry.content.end() {
                    return Err(Error::manifest("it has repeats, and shares a block with another entry"));
                }
                self.blocks[number].reach = reach;
            }
        }
        Ok(())
    }

    fn check_overlaps(&self) -> Result<()> {
        let entries_overlap = |first: usize, second: usize| {
            let message = format!("it overlaps entry {:?}", self.entries[first].id());
            Err(Error::manifest(message).in_entry(self.entries[second].id()))
        };
        match Span::find_overlap(self.blocks.iter().map(|block| block.stored)) {
            Some((first, second)) if self.shared => {
                Err(Error::manifest(format!("blocks {first} and {second} overlap")))
            }
            Some((first, second)) => entries_overlap(first, second),
            None => match Span::find_overlap(self.entries.iter().map(|entry| entry.content)) {
                Some((first, second)) => entries_overlap(first, second),
                None => Ok(()),
            },
        }
    }
}
