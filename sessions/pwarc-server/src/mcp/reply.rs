//! What the tools' replies share: a limit on their size, and the short form of a session.

use agent_session::Agent;
use pwarc_core::time::format_iso;
use pwarc_store::Session;
use serde_json::{Value, json};

/// A tool's reply, or the error that the agent is told about.
pub type Outcome = Result<Value, Box<dyn std::error::Error + Send + Sync>>;

/// The bytes of JSON that a reply's results or messages may take. Everything else in it is clipped to less than 4 kB,
/// so a whole reply stays below 24 kB, which is about 6,000 tokens.
pub const PAGE_BYTES: usize = 20_000;
/// The most bytes of an error message, a path or an id.
pub const MAX_NOTE: usize = 600;
const MAX_TITLE: usize = 200;

/// The longest start of `text` that takes at most `room` bytes inside a JSON string.
pub fn clip(text: &str, room: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|&(_, character)| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => r"\u0000".len(),
            _ => character.len_utf8(),
        };
        used > room
    });
    overflow.map_or(text, |(end, _)| &text[..end])
}

/// The few facts by which an agent chooses a session. Every byte of a reply costs it tokens.
pub fn summary(session: &Session) -> Value {
    json!({
        "id": clip(&session.key(), MAX_NOTE),
        "title": session.title.as_deref().map(|title| clip(title, MAX_TITLE)),
        "agent": session.agent.map(Agent::name),
        "project": session.cwd.as_deref().map(|cwd| clip(cwd, MAX_NOTE)),
        "modified": format_iso(session.last_activity),
    })
}
