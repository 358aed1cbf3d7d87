//! Decodes one record within the limits on memory, and finds the whole records on a damaged line.

use std::ops::Range;

use pwarc_core::json::Json;

use crate::facts::{Facts, Place, Reader};
use crate::lines::{Line, MAX_LINE, Unparsed};
use crate::message::{Block, Detail, Message, Role};

/// At most this many records are recovered from one damaged line.
const MAX_RECOVERED: usize = 1024;
const TOO_WIDE: &str = "This entry holds too many JSON values to be shown whole. The session's file has all of it.";

/// A parsed JSON object of a session file.
pub struct Record<'a> {
    pub json: Json<'a>,
    /// The detail that it was parsed for. It is less than was asked for if the whole would take too much memory.
    detail: Detail,
    /// What to tell the reader, if a part of the record was left out.
    omission: Option<String>,
    /// Whether only the start of the record was parsed.
    is_cut: bool,
}

impl<'a> Record<'a> {
    /// Parses `line`. `None` if it is not a JSON object.
    pub fn parse(line: &Line<'a>, detail: Detail) -> Option<Self> {
        match line.parse(detail.depth()) {
            Ok(json) => {
                let omission = line.is_cut().then(|| {
                    let size = line.len >> 20;
                    let limit = MAX_LINE >> 20;
                    format!(
                        "This entry of {size} MiB is over the {limit} MiB that are shown. \
                         The session's file has all of it."
                    )
                });
                Some(Self { json, detail, omission, is_cut: line.is_cut() })
            }
            Err(Unparsed::NotAnObject) => None,
            Err(Unparsed::TooWide) if detail == Detail::Full => {
                Some(Self { omission: Some(TOO_WIDE.into()), ..Self::parse(line, Detail::Text)? })
            }
            Err(Unparsed::TooWide) => {
                let json = line.start().json(detail.depth())?;
                Some(Self { json, detail, omission: Some(TOO_WIDE.into()), is_cut: true })
            }
        }
    }

    /// What the record says, as `reader` understands it.
    pub fn facts(&self, reader: &dyn Reader) -> Facts<'_> {
        let mut facts = reader.facts(&self.json, self.detail);
        let Some(omission) = &self.omission else { return facts };
        // The message of a cut record may have been in the part that was left out.
        if facts.messages.is_empty() && self.is_cut {
            facts.messages.push(Message::new(Role::Note, facts.time, Vec::new()));
            if matches!(facts.place, Place::Outside) {
                facts.place = Place::InTurn(None);
            }
        }
        if let Some(message) = facts.messages.last_mut() {
            message.blocks.push(Block::Error(omission.clone()));
        }
        facts
    }
}

/// The places of the JSON objects at either end of a line that is not one object, and beside each run of NUL bytes.
///
/// After a crash an agent appends its next record to the torn one, or to the zeros that the file system left. An
/// object found here may also be the last part of a torn record, so check that it looks like a record.
pub fn whole_objects(line: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for piece in line.split(|&byte| byte == 0) {
        let mut rest = start..start + piece.len();
        start = rest.end + 1;
        while found.len() < MAX_RECOVERED
            && let Some(object) = leading_object(line, rest.clone())
        {
            rest.start = object.end;
            found.push(object);
        }
        while found.len() < MAX_RECOVERED
            && let Some(object) = trailing_object(line, rest.clone())
        {
            rest.end = object.start;
            found.push(object);
        }
    }
    found.sort_by_key(|object| object.start);
    found
}

fn leading_object(line: &[u8], within: Range<usize>) -> Option<Range<usize>> {
    let bytes = pwarc_core::json::strip_bom(&line[within.clone()]).trim_ascii_start();
    let start = within.end - bytes.len();
    if !bytes.starts_with(b"{") {
        return None;
    }
    Json::first_value(bytes).map(|object| start..start + object.len())
}

/// Walks back from a final `}` to the `{` that matches it.
fn trailing_object(line: &[u8], within: Range<usize>) -> Option<Range<usize>> {
    let bytes = line[within.clone()].trim_ascii_end();
    if !bytes.ends_with(b"}") {
        return None;
    }
    let mut depth = 0usize;
    let mut is_in_string = false;
    for (at, &byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' => {
                let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
                is_in_string ^= backslashes.is_multiple_of(2);
            }
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string && depth == 1 => return Some(within.start + at..within.start + bytes.len()),
            b'{' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    None
}
