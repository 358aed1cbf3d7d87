//! Turns the JSON of a message's content into blocks.

use std::borrow::Cow;

use pwarc_core::json::{Json, Text};
use pwarc_core::time::parse_iso;

use crate::edits::edits_of;
use crate::message::{Block, Detail};

/// Arguments nested deeper than this are shown as JSON.
const ARGUMENT_DEPTH: usize = 16;
/// The path of a value is cut to this many bytes, because it is repeated for every value below it.
const MAX_PATH: usize = 200;
/// Arguments are shown as JSON if listing them one by one would add more than this many bytes.
const MAX_GROWTH: usize = 1 << 20;

impl Block {
    /// A tool call. Its `input` is an object, an object inside a string, or plain text.
    pub(crate) fn call(id: &Json<'_>, name: &Json<'_>, input: &Json<'_>) -> Self {
        let name = string(name).unwrap_or_default();
        let source = match input {
            Json::String(text) => text.to_str_lossy(),
            Json::Null => Cow::Borrowed(""),
            other => Cow::Owned(other.to_string()),
        };
        let arguments = Json::parse_shallow(&*source, ARGUMENT_DEPTH).unwrap_or_default();
        let mut listing = String::new();
        let is_listed = matches!(arguments, Json::Object(_) | Json::Array(_))
            && list_values(&arguments, "", source.len() + MAX_GROWTH, &mut listing);
        let edits = edits_of(&name, &arguments, &source);
        Self::ToolCall { id: string(id), name, input: if is_listed { listing } else { source.to_string() }, edits }
    }

    /// A tool's result, followed by the images in it.
    pub(crate) fn result(id: &Json<'_>, name: Option<String>, content: &Json<'_>, is_error: bool) -> Vec<Self> {
        let mut text = String::new();
        let mut blocks = Vec::new();
        for block in blocks_of(content, Detail::Full) {
            match block {
                Self::Text(part) if text.is_empty() => text = part,
                Self::Text(part) => text.extend(["\n", &part]),
                other => blocks.push(other),
            }
        }
        blocks.insert(0, Self::ToolResult { call_id: string(id), name, text, is_error });
        blocks
    }

    /// An image, given as a `data:` URL or as a media type and data.
    pub(crate) fn image(json: &Json<'_>) -> Option<Self> {
        if let Some(url) = string(&json["image_url"]) {
            let (mime, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
            return Some(Self::Image { mime: mime.to_owned(), data: data.to_owned() });
        }
        let source = json.get("source").unwrap_or(json);
        let mime = string(&source["mimeType"]).or_else(|| string(&source["media_type"]))?;
        Some(Self::Image { mime, data: string(&source["data"])? })
    }
}

/// Appends a `path: value` line for each value inside `json`. Gives up and returns false when `out` passes `max_len`.
fn list_values(json: &Json<'_>, path: &str, max_len: usize, out: &mut String) -> bool {
    let parent = &path[..path.floor_char_boundary(MAX_PATH)];
    match json {
        Json::Object(object) if !object.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            object.iter().all(|(key, value)| list_values(value, &format!("{parent}{dot}{key}"), max_len, out))
        }
        Json::Array(items) if !items.is_empty() => {
            items.iter().enumerate().all(|(index, item)| list_values(item, &format!("{parent}[{index}]"), max_len, out))
        }
        _ if path.is_empty() => true,
        value => {
            out.extend([if out.is_empty() { "" } else { "\n" }, path, ": "]);
            match value.as_str_lossy() {
                Some(text) => out.push_str(&text),
                None => value.write(out),
            }
            out.len() <= max_len
        }
    }
}

/// The blocks of a `content` value, which is a string or a list of typed items.
pub fn blocks_of(content: &Json<'_>, detail: Detail) -> Vec<Block> {
    let Some(items) = content.as_array() else { return Vec::from_iter(words(content).map(Block::Text)) };
    items.iter().flat_map(|item| blocks_of_item(item, detail)).collect()
}

/// The blocks of one typed item. The agents' item types do not clash, so one function serves all.
pub fn blocks_of_item(item: &Json<'_>, detail: Detail) -> Vec<Block> {
    match spelling(&item["type"]) {
        "text" | "input_text" | "output_text" => Vec::from_iter(words(&item["text"]).map(Block::Text)),
        _ if detail == Detail::Text => Vec::new(),
        "thinking" => Vec::from_iter(words(&item["thinking"]).map(Block::Thinking)),
        "toolCall" => vec![Block::call(&item["id"], &item["name"], &item["arguments"])],
        "tool_use" | "server_tool_use" => vec![Block::call(&item["id"], &item["name"], &item["input"])],
        "tool_result" => Block::result(&item["tool_use_id"], None, &item["content"], is_true(&item["is_error"])),
        "image" | "input_image" => Vec::from_iter(Block::image(item)),
        _ => Vec::new(),
    }
}

pub fn string(json: &Json<'_>) -> Option<String> {
    json.as_str_lossy().map(Cow::into_owned)
}

/// A string that is not empty.
pub fn words(json: &Json<'_>) -> Option<String> {
    string(json).filter(|text| !text.is_empty())
}

/// A string as the file spells it, with its escapes. That is enough to match a keyword. Other values give `""`.
pub fn spelling<'a>(json: &'a Json<'_>) -> &'a str {
    json.as_text().map_or("", Text::spelling)
}

pub fn is_true(json: &Json<'_>) -> bool {
    json.as_bool() == Some(true)
}

/// A whole number, or 0.
pub fn count(json: &Json<'_>) -> u64 {
    json.as_u64().unwrap_or(0)
}

/// The items of an array. Other values have none.
pub fn items<'a, 'b>(json: &'a Json<'b>) -> &'a [Json<'b>] {
    json.as_array().unwrap_or_default()
}

/// The values of an object. Other values have none.
pub fn values<'a, 'b>(json: &'a Json<'b>) -> impl Iterator<Item = &'a Json<'b>> {
    json.as_object().into_iter().flat_map(|object| object.iter().map(|(_, value)| value))
}

/// A time written as ISO text or as milliseconds.
pub fn time_of(json: &Json<'_>) -> Option<i64> {
    match json.as_text() {
        Some(text) => parse_iso(text.spelling()),
        None => json.as_f64().map(|millis| millis as i64),
    }
}
