//! The tool `read_session`.

use agent_session::{Block, Branch, Message, Role};
use pwarc_core::Control;
use pwarc_store::Store;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{MAX_NOTE, Outcome, PAGE_BYTES, clip, summary};

/// The most bytes that the keys, index and role of one message take in a reply.
const FRAME_BYTES: usize = 70;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    id: String,
    #[serde(skip_serializing)]
    at: Option<u64>,
    start: Option<i64>,
    #[serde(default)]
    skip: usize,
    #[serde(default)]
    tools: bool,
    #[serde(default)]
    all_branches: bool,
}

pub fn arguments() -> Value {
    json!({
        "id": { "type": "string", "description": "The id from search_sessions or list_sessions" },
        "at": { "type": "integer", "minimum": 0, "description": "The `at` of a search hit, to start at its message" },
        "start": { "type": "integer", "description": "The index of the first message; -20 gives the last twenty" },
        "skip": { "type": "integer", "minimum": 0, "description": "Only from `next`: resumes a long message" },
        "tools": { "type": "boolean", "description": "Include tool calls, results, thinking and text the agent added" },
        "allBranches": { "type": "boolean", "description": "Include turns that were undone" },
    })
}

pub fn read(store: &Store, arguments: Value, control: &Control) -> Outcome {
    let arguments = Arguments::deserialize(arguments)?;
    let session = store.find(&arguments.id, control)?;
    let conversation = store.conversation(&session, control)?;
    let is_off_branch = arguments.at.is_some_and(|at| conversation.index_of(Branch::Active, at).is_none());
    let branch = if arguments.all_branches || is_off_branch { Branch::All } else { Branch::Active };
    let total = conversation.count(branch);
    let start = match (arguments.at, arguments.start.unwrap_or(0)) {
        (Some(at), _) => conversation.index_of(branch, at).ok_or("no message of this session is at that place")?,
        (None, from_end @ ..0) => total.saturating_sub(usize::try_from(from_end.unsigned_abs())?),
        (None, start) => usize::try_from(start)?,
    };

    let mut messages = Vec::new();
    let mut room = PAGE_BYTES;
    let mut next = None;
    for (index, message) in (start..total).zip(conversation.messages(branch, start)) {
        control.check()?;
        let message = message?;
        // A hit may be in a tool's output, and the agent that asks for the hit must get to see it.
        let is_hit = arguments.at.is_some() && index == start;
        let tools = arguments.tools || is_hit;
        let text = text_of(&message, tools);
        let skip = if index == start { text.floor_char_boundary(arguments.skip) } else { 0 };
        let rest = &text[skip..];
        let part = clip(rest, room.saturating_sub(FRAME_BYTES));
        if !part.is_empty() {
            let entry = json!({ "index": index, "role": message.role.name(), "text": part });
            room = room.saturating_sub(entry.to_string().len() + ",".len());
            messages.push(entry);
        }
        if part.len() < rest.len() {
            next = Some(Arguments {
                id: clip(&session.key(), MAX_NOTE).to_owned(),
                at: None,
                start: Some(i64::try_from(index)?),
                skip: skip + part.len(),
                tools,
                all_branches: branch == Branch::All,
            });
            break;
        }
    }
    Ok(json!({ "session": summary(&session), "total": total, "next": next, "messages": messages }))
}

/// A message as plain text. Without `tools`, only what the user and the model said to each other is kept.
fn text_of(message: &Message, tools: bool) -> String {
    if !tools && matches!(message.role, Role::Tool | Role::Context) {
        return String::new();
    }
    let describe = |block: &Block| match block {
        Block::Text(text) => Some(text.clone()),
        Block::Error(text) => Some(format!("[error] {text}")),
        Block::Image { .. } => Some("[image]".to_owned()),
        _ if !tools => None,
        Block::ToolCall { name, input, .. } => Some(format!("[tool call: {name}]\n{input}")),
        Block::ToolResult { text, is_error: true, .. } => Some(format!("[tool failed]\n{text}")),
        other => Some(format!("[{}]\n{}", other.kind(), other.text().unwrap_or_default())),
    };
    message.blocks.iter().filter_map(describe).collect::<Vec<_>>().join("\n\n")
}
