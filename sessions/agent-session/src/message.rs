//! Messages in one shape for every agent.

use std::borrow::Cow;
use std::fmt;

use pwarc_core::json::{Json, Text};
use pwarc_core::time::parse_iso;

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// A tool, or a shell command that the person ran.
    Tool,
    /// A summary of compacted history or of a branch that was left, or an extension's text.
    Note,
    /// What the agent put in the user's name, such as a description of the environment.
    Context,
}

impl Role {
    /// `user`, `assistant`, `tool`, `note` or `context`.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Note => "note",
            Self::Context => "context",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How much of a message to decode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Its text. Tool calls, results and images are left out, which is much quicker.
    Text,
    /// Every block.
    Full,
}

/// One part of a message. A lone surrogate reads as U+FFFD.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Block {
    /// Prose, usually Markdown.
    Text(String),
    /// The model's reasoning.
    Thinking(String),
    /// A request to run a tool.
    ToolCall {
        /// What its result refers to.
        id: Option<String>,
        /// The tool.
        name: String,
        /// The arguments for reading: one `key: value` each, with strings unescaped.
        input: String,
    },
    /// What a tool gave back. Its images follow as blocks of their own.
    ToolResult {
        /// The id of the call.
        call_id: Option<String>,
        /// The tool, where the file names it.
        name: Option<String>,
        /// The output.
        text: String,
        /// Whether the tool failed.
        is_error: bool,
    },
    /// A picture. Both fields are as the file has them, so check them before use.
    Image {
        /// The media type, such as `image/png`.
        mime: String,
        /// The bytes, in base64.
        data: String,
    },
    /// Why a reply failed, or why something cannot be shown.
    Error(String),
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// When it was written, in milliseconds since 1970.
    pub time: Option<i64>,
    /// The model of a reply, or the kind of a note.
    pub label: Option<String>,
    /// Its parts, in order.
    pub blocks: Vec<Block>,
}

impl Message {
    pub(crate) fn new(role: Role, time: Option<i64>, blocks: Vec<Block>) -> Self {
        Self { role, time, label: None, blocks }
    }

    pub(crate) fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..self }
    }

    pub(crate) fn has_text(&self) -> bool {
        self.texts().next().is_some()
    }

    /// Whether it needs a heading after the messages of `speaker`, who is updated. Replies and their tools' results
    /// read as one turn.
    pub fn starts_turn(&self, speaker: &mut Option<Role>) -> bool {
        let continues = matches!((*speaker, self.role), (Some(Role::Assistant), Role::Assistant | Role::Tool));
        *speaker = if continues { *speaker } else { Some(self.role) };
        !continues
    }

    /// Its [`Block::Text`] parts.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(&**text) } else { None })
    }
}

impl Block {
    /// `text`, `thinking`, `tool call`, `tool result`, `image` or `error`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Thinking(_) => "thinking",
            Self::ToolCall { .. } => "tool call",
            Self::ToolResult { .. } => "tool result",
            Self::Image { .. } => "image",
            Self::Error(_) => "error",
        }
    }

    /// Its words: everything but an image has some.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Thinking(text) | Self::Error(text) | Self::ToolResult { text, .. } => Some(text),
            Self::ToolCall { input, .. } => Some(input),
            Self::Image { .. } => None,
        }
    }

    pub(crate) fn call(id: &Json<'_>, name: &Json<'_>, input: &Json<'_>) -> Self {
        // The arguments are an object, or an object inside a string, or plain text.
        let spelled = match input {
            Json::String(text) => text.to_str_lossy(),
            Json::Null => Cow::Borrowed(""),
            other => Cow::Owned(other.to_string()),
        };
        let mut text = String::new();
        match Json::parse_shallow(&*spelled, ARGUMENT_DEPTH) {
            Ok(json @ (Json::Object(_) | Json::Array(_))) => describe(&json, "", &mut text),
            _ => text.push_str(&spelled),
        }
        Self::ToolCall { id: string(id), name: string(name).unwrap_or_default(), input: text }
    }

    pub(crate) fn result(id: &Json<'_>, name: Option<String>, content: &Json<'_>, is_error: bool) -> Vec<Self> {
        let (mut text, mut blocks) = (String::new(), Vec::new());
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

    fn image(json: &Json<'_>) -> Option<Self> {
        if let Some(url) = string(&json["image_url"]) {
            let (mime, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
            return Some(Self::Image { mime: mime.to_owned(), data: data.to_owned() });
        }
        let source = json.get("source").unwrap_or(json);
        let mime = string(&source["mimeType"]).or_else(|| string(&source["media_type"]))?;
        Some(Self::Image { mime, data: string(&source["data"])? })
    }
}

/// Arguments nested deeper than this are shown as JSON.
const ARGUMENT_DEPTH: usize = 16;

/// Appends a `path: value` line for each value inside `json`.
fn describe(json: &Json<'_>, path: &str, out: &mut String) {
    match json {
        Json::Object(object) if !object.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            // A long key would otherwise be repeated for every value below it.
            let path = &path[..path.floor_char_boundary(200)];
            object.iter().for_each(|(key, value)| describe(value, &format!("{path}{dot}{key}"), out));
        }
        Json::Array(items) if !items.is_empty() => {
            let path = &path[..path.floor_char_boundary(200)];
            items.iter().enumerate().for_each(|(index, item)| describe(item, &format!("{path}[{index}]"), out));
        }
        _ if path.is_empty() => {}
        value => {
            out.extend([if out.is_empty() { "" } else { "\n" }, path, ": "]);
            match value.as_str_lossy() {
                Some(text) => out.push_str(&text),
                None => value.write(out),
            }
        }
    }
}

/// The blocks of a `content` value. The agents' block types do not clash, so one reader serves all.
pub(crate) fn blocks_of(content: &Json<'_>, detail: Detail) -> Vec<Block> {
    let words = |json| string(json).filter(|text| !text.is_empty());
    let Some(items) = content.as_array() else { return Vec::from_iter(words(content).map(Block::Text)) };
    let mut blocks = Vec::new();
    for item in items {
        match item["type"].as_text().map_or("", Text::spelling) {
            "text" | "input_text" | "output_text" => blocks.extend(words(&item["text"]).map(Block::Text)),
            _ if detail == Detail::Text => {}
            "thinking" => blocks.extend(words(&item["thinking"]).map(Block::Thinking)),
            "toolCall" => blocks.push(Block::call(&item["id"], &item["name"], &item["arguments"])),
            "tool_use" | "server_tool_use" => blocks.push(Block::call(&item["id"], &item["name"], &item["input"])),
            "tool_result" => {
                let failed = item["is_error"].as_bool() == Some(true);
                blocks.extend(Block::result(&item["tool_use_id"], None, &item["content"], failed));
            }
            "image" | "input_image" => blocks.extend(Block::image(item)),
            _ => {}
        }
    }
    blocks
}

pub(crate) fn string(json: &Json<'_>) -> Option<String> {
    json.as_str_lossy().map(Cow::into_owned)
}

/// A time written as ISO text or as milliseconds.
pub(crate) fn time_of(json: &Json<'_>) -> Option<i64> {
    json.as_text().map_or_else(|| json.as_f64().map(|millis| millis as i64), |text| parse_iso(text.spelling()))
}
