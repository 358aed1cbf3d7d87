//! What `--json` prints of the store's values.

use std::path::{Path, PathBuf};

use agent_session::{Agent, Block, Message};
use pwarc_core::time::format_iso;
use pwarc_store::{Failure, Problem, Session, Skipped};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

/// A session. Long lists of them are written without building a tree.
pub struct Row<'a>(pub &'a Session);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(session), mut map) = (self, serializer.serialize_map(None)?);
        let place = session.archived.as_ref();
        map.serialize_entry("sessionId", &session.id)?;
        map.serialize_entry("key", &session.key())?;
        map.serialize_entry("agent", &session.agent.map(Agent::name))?;
        map.serialize_entry("cwd", &session.cwd)?;
        map.serialize_entry("title", &session.title)?;
        map.serialize_entry("modified", &format_iso(session.last_activity))?;
        map.serialize_entry("messages", &session.messages)?;
        map.serialize_entry("path", &session.path.to_string_lossy())?;
        map.serialize_entry("sizeBytes", &session.size)?;
        map.serialize_entry("archived", &place.is_some())?;
        map.serialize_entry("packageName", &place.map(|place| &*place.package))?;
        map.serialize_entry("damage", &place.and_then(|place| place.damage.as_ref()))?;
        map.serialize_entry("hasArchivedCopy", &session.has_archived_copy)?;
        map.serialize_entry("fragment", &session.is_fragment)?;
        map.serialize_entry("hidden", &session.hidden)?;
        map.end()
    }
}

pub fn rows(sessions: &[Session]) -> Vec<Row<'_>> {
    sessions.iter().map(Row).collect()
}

pub fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

pub fn paths(paths: &[PathBuf]) -> Value {
    paths.iter().map(|one| path(one)).collect()
}

pub fn skipped(skipped: &[Skipped]) -> Value {
    skipped.iter().map(|left| json!({"sessionId": left.session.id, "reason": left.reason.to_string()})).collect()
}

pub fn failed(failed: &[Failure]) -> Value {
    failed.iter().map(|failure| json!({"id": failure.id, "error": failure.error.to_string()})).collect()
}

pub fn problems(problems: &[Problem]) -> Value {
    problems.iter().map(|problem| problem.error.to_string()).collect()
}

pub fn message(message: &Message) -> Value {
    let block = |block: &Block| match block {
        Block::Image { mime, data } => json!({"kind": block.kind(), "mimeType": mime, "data": data}),
        Block::ToolCall { name, input, .. } => json!({"kind": block.kind(), "name": name, "text": input}),
        Block::ToolResult { text, is_error, .. } => json!({"kind": block.kind(), "isError": is_error, "text": text}),
        _ => json!({"kind": block.kind(), "text": block.text()}),
    };
    json!({
        "role": message.role.name(),
        "timestamp": message.time.map(format_iso),
        "label": message.label,
        "blocks": message.blocks.iter().map(block).collect::<Value>(),
    })
}
