//! The file that says what a folder store holds.

use std::collections::BTreeMap;
use std::io::{self, Write};

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::names::check_relative;

use super::records::Records;
use crate::error::{Error, ErrorKind, Result};
use crate::json;

const FORMAT: &str = "pwarc-chatbox-store";

/// The file of one value or blob.
#[derive(Debug, Clone)]
pub struct Slot {
    pub file: Box<str>,
    pub size: u64,
    /// Set for a blob that is not text.
    pub mime_type: Option<String>,
}

pub type Slots = BTreeMap<Text<'static>, Slot>;

#[derive(Debug, Clone, Default)]
pub struct Index {
    /// Counts the commits. New files carry the next number, so they never take the name of one in use.
    pub generation: u64,
    pub values: Slots,
    pub blobs: Slots,
    pub records: Records,
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let json = Json::parse_shallow(bytes, 2)?;
        if json["format"] != FORMAT {
            return Err(Error::new(ErrorKind::NotABackup, "it is not the index of a Chatbox folder store"));
        }
        if json["version"].as_u64() != Some(1) {
            let reason = format_args!("version {} of the folder store is not supported", json["version"]);
            return Err(Error::new(ErrorKind::Unsupported, reason));
        }
        let generation = json["generation"].as_i64().and_then(|count| count.try_into().ok());
        let mut records = Records::default();
        for record in json["records"].as_array().ok_or_else(|| wrong("records"))? {
            let record = json::expand(record)?;
            let id = record["id"].as_text().ok_or_else(|| wrong("the id of a record"))?.clone();
            records.set(id, record.into_object());
        }
        let values = parse_slots(&json, "values")?;
        let blobs = parse_slots(&json, "blobs")?;
        Ok(Self { generation: generation.ok_or_else(|| wrong("generation"))?, values, blobs, records })
    }

    /// Writes the index as JSON, with one line for each value, blob and record.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, r#"{{"format":"{FORMAT}","version":1,"generation":{}"#, self.generation)?;
        let mut section = |open: &str, lines: &mut dyn Iterator<Item = String>, close: &str| {
            out.write_all(open.as_bytes())?;
            lines
                .enumerate()
                .try_for_each(|(position, line)| write!(out, "{}\n{line}", if position == 0 { "" } else { "," }))?;
            out.write_all(close.as_bytes())
        };
        section(r#","values":{"#, &mut self.values.iter().map(slot_line), "\n}")?;
        section(r#","blobs":{"#, &mut self.blobs.iter().map(slot_line), "\n}")?;
        section(r#","records":["#, &mut self.records.texts().map(String::from), "\n]}\n")
    }
}

fn wrong(field: impl std::fmt::Display) -> Error {
    Error::damaged(format_args!("{field} is missing or wrong"))
}

fn parse_slots(index: &Json<'_>, field: &str) -> Result<Slots> {
    let mut slots = Slots::new();
    for (key, slot) in index[field].as_object().ok_or_else(|| wrong(field))?.iter() {
        let slot = json::expand(slot)?;
        let file = slot["file"].as_str_lossy().filter(|file| check_relative(file).is_ok()).map(Box::from);
        let (file, size) = file.zip(slot["size"].as_u64()).ok_or_else(|| wrong(format_args!("{field}.{key}")))?;
        let mime_type = slot["mimeType"].as_str_lossy().map(String::from);
        slots.insert(key.clone().into_owned(), Slot { file, size, mime_type });
    }
    Ok(slots)
}

fn slot_line((key, slot): (&Text<'static>, &Slot)) -> String {
    let mut fields = Object::new().with("file", &*slot.file).with("size", slot.size);
    if let Some(mime_type) = &slot.mime_type {
        fields.push("mimeType", mime_type.as_str());
    }
    format!("\"{}\":{}", key.spelling(), Json::Object(fields))
}
