//! What is left of a manifest that cannot be read as a whole.

use std::collections::{BTreeMap, HashSet};
use std::io::BufReader;

use pwarc_codec::{Brotli, Codec};
use pwarc_core::json::Json;
use pwarc_core::{ReadAt, Span, SpanReader};

use super::scan;
use crate::fields::{ID, parse_record, parse_top_level, records};
use crate::manifest::{Block, Manifest};
use crate::{Options, Result, frame};

/// The JSON object that describes one entry.
pub(super) struct Record {
    /// Where in the file it was found.
    pub offset: u64,
    pub text: String,
}

/// A manifest with the blocks that were found and no entries, and the records of entries that were found.
pub(super) fn find(source: &impl ReadAt, whole: Span, options: &Options) -> Result<(Manifest, Vec<Record>)> {
    let (mut manifest, records) = from_indexes(source, whole, options)?;
    manifest.shared = !manifest.blocks.is_empty() || !records.is_empty();
    if manifest.shared {
        return Ok((manifest, records));
    }
    Ok((manifest, plain_records(source, whole, options)?))
}

/// The blocks and records in all indexes of version 2 that can still be decoded.
fn from_indexes(source: &impl ReadAt, whole: Span, options: &Options) -> Result<(Manifest, Vec<Record>)> {
    let mut marks = Vec::new();
    scan::find_all(source, whole, frame::INDEX_MARK, &options.control, |offset, _| marks.push(offset))?;

    let mut manifest = Manifest::empty(true);
    let mut blocks_by_start = BTreeMap::new();
    let mut found_records = Vec::new();
    let mut seen_entries = HashSet::new();
    let mut decoder = Brotli.decoder()?;
    let mut previous_end = frame::HEAD.len() as u64;
    for mark in marks {
        let (_, after_mark) = whole.split_first(mark + frame::INDEX_MARK.len() as u64)?;
        let input = BufReader::new(SpanReader::new(source, after_mark));
        let mut json = Vec::new();
        let stored_len =
            scan::decode(&mut *decoder, input, options.limits.manifest.max(), &mut json, &options.control)?;
        let Ok(index) = parse_top_level(&json) else { continue };
        let list = |name| records(&index, name).into_iter().flatten();

        // An index of this package follows its last block or the previous index. Any other one belongs to a package
        // that was packed into this one, and its offsets mean nothing here.
        let last_block = list("blocks").last().and_then(|record| Block::parse(record, whole).ok());
        if mark != previous_end && last_block.is_none_or(|block| block.stored.end() != mark) {
            continue;
        }
        previous_end = after_mark.start() + stored_len.unwrap_or(0);

        if manifest.top_level.get("createdAt").is_none()
            && let Some(created_at) = index.get("createdAt")
        {
            manifest.top_level.set("createdAt", created_at.clone().into_owned());
        }
        // The first mention of a block or entry counts. The partial indexes come first, so they win over the whole
        // index, which may be the damaged part.
        for block in list("blocks").filter_map(|record| Block::parse(record, whole).ok()) {
            blocks_by_start.entry(block.content.start()).or_insert(block);
        }
        for record in list("files").filter(|record| seen_entries.insert(identity(record))) {
            found_records.push(Record { offset: mark, text: record.to_owned() });
        }
    }
    for block in blocks_by_start.into_values() {
        if block.content.start() >= manifest.content_len() && !block.content.is_empty() {
            manifest.blocks.push(block);
        }
    }
    Ok((manifest, found_records))
}

/// The fields that are the same in every record of one entry, and differ between entries.
fn identity(record: &str) -> Option<[Option<String>; 3]> {
    let fields = parse_record(record).ok()?;
    Some(["offset", "size", ID].map(|name| fields.get(name).map(Json::to_string)))
}

/// Everything in the file that looks like the record of a version 1 entry.
fn plain_records(source: &impl ReadAt, whole: Span, options: &Options) -> Result<Vec<Record>> {
    let is_record = |text: &&str| parse_record(text).is_ok_and(|fields| fields.get("brotliSize").is_some());
    let mut found = Vec::new();
    scan::find_all(source, whole, b"{\"sessionId\":", &options.control, |offset, bytes| {
        if let Some(text) = Json::first_value(bytes).filter(is_record) {
            found.push(Record { offset, text: text.to_owned() });
        }
    })?;
    Ok(found)
}
