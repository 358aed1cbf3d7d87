//! The JSON text of a version 1 manifest, or of a version 2 index.

use std::io::{self, Read};

use pwarc_core::json::{Json, Object};

use crate::Entry;
use crate::manifest::{Block, Manifest};

/// A reader of that text. It takes each record straight from its entry, because joining them all first could take tens
/// of megabytes.
pub(super) struct ManifestText<'a> {
    /// What comes before the first record.
    head: io::Cursor<String>,
    /// What is left of the record that is being read.
    record: &'a [u8],
    /// Whether a comma has to follow that record.
    needs_comma: bool,
    /// The entries after that one.
    entries: &'a [Entry],
    /// What comes after the last record.
    tail: io::Cursor<String>,
    /// The length of the whole text.
    pub size: u64,
}

impl<'a> ManifestText<'a> {
    /// The text of `manifest`, without the blocks and entries before the given ones.
    pub fn new(manifest: &'a Manifest, first_block: usize, first_entry: usize) -> Self {
        let top_level = manifest.top_level.clone().with("version", manifest.version()).with("files", Json::Null);
        let mut head = String::new();
        let mut text = String::new();
        for (key, value) in top_level.iter() {
            if manifest.shared && key == "blocks" {
                continue;
            }
            text.push(if text.is_empty() { '{' } else { ',' });
            if key != "files" {
                text.extend(["\"", key.spelling(), "\":"]);
                value.write(&mut text);
                continue;
            }
            if manifest.shared {
                let blocks: Vec<_> = manifest.blocks[first_block..].iter().map(block_record).collect();
                text.extend(["\"blocks\":[", &blocks.join(","), "],"]);
            }
            head = text + "\"files\":[";
            text = "]".to_owned();
        }
        let tail = text + "}";

        let entries = &manifest.entries[first_entry..];
        let records_len: usize = entries.iter().map(|entry| entry.json().len()).sum();
        let commas = entries.len().saturating_sub(1);
        Self {
            size: (head.len() + records_len + commas + tail.len()) as u64,
            head: io::Cursor::new(head),
            record: &[],
            needs_comma: false,
            entries,
            tail: io::Cursor::new(tail),
        }
    }
}

impl Read for ManifestText<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let from_head = self.head.read(buffer)?;
        if from_head > 0 || buffer.is_empty() {
            return Ok(from_head);
        }
        if self.record.is_empty() {
            if std::mem::take(&mut self.needs_comma) {
                return b",".as_slice().read(buffer);
            }
            let Some(entry) = self.entries.split_off_first() else { return self.tail.read(buffer) };
            self.record = entry.json().as_bytes();
            self.needs_comma = !self.entries.is_empty();
        }
        self.record.read(buffer)
    }
}

/// An element of a version 2 index's `blocks`.
fn block_record(block: &Block) -> String {
    let mut fields = Object::new()
        .with("offset", block.stored.start())
        .with("storedSize", block.stored.len())
        .with("start", block.content.start())
        .with("size", block.content.len())
        .with("codec", &*block.codec);
    if let Some(level) = block.level {
        fields.push("level", level);
    }
    Json::from(fields).to_string()
}
