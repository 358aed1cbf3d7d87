//! A session's messages, a page at a time.

use agent_session::{Block, Branch, Message, Role};
use axum::extract::State;
use pwarc_core::time::format_iso;
use serde::Serialize;

use super::input::{Id, Params};
use super::{Reply, Shared, json, wire};
use crate::markdown;

pub const BRANCHES: [(&str, Branch); 2] = [("active", Branch::Active), ("all", Branch::All)];
/// A page ends with the message that takes it past this many bytes, whatever its limit.
const PAGE_BYTES: usize = 8 << 20;
/// What the keys of a message or a block take, roughly.
const FRAME_BYTES: usize = 100;
/// How many messages lead up to the one that a search found.
const LEAD: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    session: wire::Session<'a>,
    branch: &'static str,
    total: usize,
    off_branch: usize,
    start: usize,
    next: Option<usize>,
    found: Option<usize>,
    messages: Vec<WireMessage>,
}

#[derive(Serialize)]
struct WireMessage {
    role: &'static str,
    timestamp: Option<String>,
    label: Option<String>,
    blocks: Vec<WireBlock>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum WireBlock {
    Text {
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        html: Option<String>,
    },
    Thinking {
        text: String,
    },
    ToolCall {
        id: Option<String>,
        name: String,
        text: String,
    },
    ToolResult {
        id: Option<String>,
        name: Option<String>,
        text: String,
        is_error: bool,
    },
    Image {
        mime_type: String,
        data: String,
    },
    Error {
        text: String,
    },
}

pub async fn page(State(app): Shared, Id(id): Id, mut params: Params) -> Reply {
    let (branch, html) = (params.choice("branch", &BRANCHES)?, params.flag("html")?);
    let (start, at) = (params.number::<usize>("start")?, params.number::<u64>("at")?);
    let limit = params.number("limit")?.unwrap_or(usize::MAX);
    params.finish()?;
    let at = at.filter(|_| start.is_none());
    app.read(move |app, control| {
        let session = app.store.find(&id, control)?;
        let conversation = app.store.conversation(&session, control)?;
        let index_in = |branch| conversation.index_of(branch, at?);
        let left_behind = index_in(Branch::Active).is_none() && index_in(Branch::All).is_some();
        let branch = branch.unwrap_or(if left_behind { Branch::All } else { Branch::Active });
        let (total, found) = (conversation.count(branch), index_in(branch));
        let mut start = start.or(found.map(|index| index.saturating_sub(LEAD.min(limit / 2)))).unwrap_or(0).min(total);

        let (mut messages, mut bytes) = (Vec::new(), 0);
        for message in conversation.messages(branch, start).take(limit) {
            let message = message.map_err(pwarc_store::Error::from)?;
            bytes += weight(&message);
            messages.push(describe(message, html));
            if bytes > PAGE_BYTES {
                if found.is_none_or(|index| index < start + messages.len()) {
                    break;
                }
                // What leads up to the found message gives way to it.
                (start, bytes) = (start + std::mem::take(&mut messages).len(), 0);
            }
        }
        json(&Page {
            session: wire::Session::from(&session),
            branch: if branch == Branch::All { "all" } else { "active" },
            total,
            off_branch: conversation.count(Branch::All) - conversation.count(Branch::Active),
            start,
            next: Some(start + messages.len()).filter(|&next| next < total),
            found,
            messages,
        })
    })
    .await
}

fn weight(message: &Message) -> usize {
    let len = |block: &Block| match block {
        Block::Image { data, .. } => data.len(),
        other => other.text().map_or(0, str::len),
    };
    message.blocks.iter().map(|block| FRAME_BYTES + len(block)).sum::<usize>() + FRAME_BYTES
}

fn describe(message: Message, html: bool) -> WireMessage {
    // People paste logs and code without marking them up, so only what a model wrote is taken as Markdown.
    let html = html && matches!(message.role, Role::Assistant | Role::Note);
    let block = |block| match block {
        Block::Text(text) => WireBlock::Text { html: html.then(|| markdown::to_html(&text)).flatten(), text },
        Block::Thinking(text) => WireBlock::Thinking { text },
        Block::ToolCall { id, name, input } => WireBlock::ToolCall { id, name, text: input },
        Block::ToolResult { call_id, name, text, is_error } => {
            WireBlock::ToolResult { id: call_id, name, text, is_error }
        }
        Block::Image { mime, data } => WireBlock::Image { mime_type: mime, data },
        Block::Error(text) => WireBlock::Error { text },
        other => WireBlock::Text { text: other.text().unwrap_or_default().to_owned(), html: None },
    };
    WireMessage {
        role: message.role.name(),
        timestamp: message.time.map(format_iso),
        label: message.label,
        blocks: message.blocks.into_iter().map(block).collect(),
    }
}
