//! A session's messages, a page at a time.

use agent_session::{Branch, Message};
use axum::extract::State;
use pwarc_store::RestoreOptions;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::input::{self, Id, Params};
use super::reply::json;
use crate::app::{Reply, Shared};
use crate::failure::Failure;
use crate::wire;

/// The most bytes of JSON that the messages of one page take. Only a message that is larger by itself goes beyond it,
/// on a page of its own.
const PAGE_BYTES: usize = 8 << 20;
/// A message with more text than this is sent without HTML, diffs and colours, which could be many times larger.
const MAX_RENDERED_BYTES: usize = 2 << 20;
/// How many messages are shown before the one that a search found.
const LEAD: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    session: wire::Session<'a>,
    branch: &'static str,
    total: usize,
    off_branch: usize,
    unreadable: u64,
    start: usize,
    next: Option<usize>,
    found: Option<usize>,
    messages: Vec<Box<RawValue>>,
}

pub async fn page(State(app): Shared, Id(id): Id, mut params: Params) -> Reply {
    let branch = input::branch(&mut params)?;
    let render = params.flag("html")?;
    let start = params.number::<usize>("start")?;
    let at = params.number::<u64>("at")?.filter(|_| start.is_none());
    let limit = params.number("limit")?.unwrap_or(usize::MAX);
    params.finish()?;
    app.read(move |app, control| {
        let session = app.store.find(&id, control)?;
        let conversation = app.store.conversation(&session, control)?;
        let index_in = |branch| conversation.index_of(branch, at?);
        let is_off_branch = index_in(Branch::Active).is_none() && index_in(Branch::All).is_some();
        let branch = branch.unwrap_or(if is_off_branch { Branch::All } else { Branch::Active });
        let total = conversation.count(branch);
        let found = index_in(branch);
        let lead_start = found.map(|index| index.saturating_sub(LEAD.min(limit / 2)));
        let mut start = start.or(lead_start).unwrap_or(0).min(total);

        let mut messages = Vec::new();
        let mut bytes = 0;
        for message in conversation.messages(branch, start).take(limit) {
            let message = serialize(&message.map_err(pwarc_store::Error::from)?, render).map_err(Failure::internal)?;
            let size = message.get().len() + ",".len();
            if bytes + size > PAGE_BYTES && !messages.is_empty() {
                if found.is_none_or(|index| index < start + messages.len()) {
                    break;
                }
                // The page must hold the message that was found, so drop the earlier ones to make room for it.
                start += messages.len();
                messages.clear();
                bytes = 0;
            }
            bytes += size;
            messages.push(message);
        }
        json(&Page {
            session: wire::Session::from(&session),
            branch: if branch == Branch::All { "all" } else { "active" },
            total,
            off_branch: conversation.count(Branch::All) - conversation.count(Branch::Active),
            unreadable: conversation.summary().bad_lines,
            start,
            next: Some(start + messages.len()).filter(|&next| next < total),
            found,
            messages,
        })
    })
    .await
}

/// The shell command that resumes a live session.
pub async fn resume(State(app): Shared, Id(id): Id, params: Params) -> Reply {
    params.finish()?;
    app.read(move |app, control| {
        let session = app.store.find(&id, control)?;
        if session.archived.is_some() {
            return json(&json!({ "command": null }));
        }
        // The plan for a session that is live already has nothing to restore, and only names the command.
        let plan = app.store.plan_restore(&[session.exact_key()], RestoreOptions::new().prefer_live(true), control)?;
        let command = plan.restored.first().and_then(|restored| restored.resume.as_ref());
        json(&json!({ "command": command.map(ToString::to_string) }))
    })
    .await
}

/// The JSON of one message. It is rendered if that is wanted and the result still fits on a page.
fn serialize(message: &Message, render: bool) -> serde_json::Result<Box<RawValue>> {
    let text_bytes: usize = message.blocks.iter().filter_map(|block| block.text()).map(str::len).sum();
    if render && text_bytes <= MAX_RENDERED_BYTES {
        let rendered = to_raw_value(&wire::Message::rendered(message))?;
        if rendered.get().len() < PAGE_BYTES {
            return Ok(rendered);
        }
    }
    to_raw_value(&wire::Message::from(message))
}
