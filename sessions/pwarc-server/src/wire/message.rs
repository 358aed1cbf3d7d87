//! The messages of a conversation.

use agent_session::{Block as Source, Role};
use pwarc_core::time::format_iso;
use serde::Serialize;

use crate::render::{ansi, diff, markdown};

/// One message of a conversation.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Message<'a> {
    role: &'static str,
    timestamp: Option<String>,
    label: Option<&'a str>,
    blocks: Vec<Block<'a>>,
}

impl<'a> From<&'a agent_session::Message> for Message<'a> {
    fn from(message: &'a agent_session::Message) -> Self {
        Self {
            role: message.role.name(),
            timestamp: message.time.map(format_iso),
            label: message.label.as_deref(),
            blocks: message.blocks.iter().map(Block::from).collect(),
        }
    }
}

impl<'a> Message<'a> {
    /// The message with what a page needs to draw it: its Markdown as HTML, its edits as diffs, and its colours.
    pub(crate) fn rendered(message: &'a agent_session::Message) -> Self {
        // People paste logs and code without marking them up, so only what a model wrote is taken as Markdown.
        let is_markdown = matches!(message.role, Role::Assistant | Role::Note);
        let mut rendered = Self::from(message);
        for (block, source) in rendered.blocks.iter_mut().zip(&message.blocks) {
            match source {
                Source::Text(text) if is_markdown => block.html = markdown::to_html(text),
                Source::Text(text) | Source::ToolResult { text, .. } => block.spans = ansi::to_spans(text),
                Source::ToolCall { edits, .. } => block.diffs = diff::to_diffs(edits),
                _ => {}
            }
        }
        rendered
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
struct Block<'a> {
    /// The command's name for the block's `type`, such as `tool call`.
    kind: &'static str,
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(skip))]
    html: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(skip))]
    spans: Option<Vec<ansi::Span>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(skip))]
    diffs: Option<Vec<diff::Diff<'a>>>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Content<'a> {
    Text { text: &'a str },
    Thinking { text: &'a str },
    ToolCall { id: Option<&'a str>, name: &'a str, text: &'a str },
    ToolResult { id: Option<&'a str>, name: Option<&'a str>, text: &'a str, is_error: bool },
    Image { mime_type: &'a str, data: &'a str },
    Error { text: &'a str },
}

impl<'a> From<&'a Source> for Block<'a> {
    fn from(block: &'a Source) -> Self {
        let text = block.text().unwrap_or_default();
        let content = match block {
            Source::Thinking(_) => Content::Thinking { text },
            Source::ToolCall { id, name, .. } => Content::ToolCall { id: id.as_deref(), name, text },
            Source::ToolResult { call_id, name, is_error, .. } => {
                Content::ToolResult { id: call_id.as_deref(), name: name.as_deref(), text, is_error: *is_error }
            }
            Source::Image { mime, data, .. } => Content::Image { mime_type: mime, data },
            Source::Error(_) => Content::Error { text },
            _ => Content::Text { text },
        };
        Self { kind: block.kind(), content, html: None, spans: None, diffs: None }
    }
}
