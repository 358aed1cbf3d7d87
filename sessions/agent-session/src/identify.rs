//! Which agent wrote a file, and which session it is, from its first bytes and its name.

use std::path::Path;

use crate::agent::Agent;
use crate::lines::{Line, split_lines};
use crate::message::Detail;

/// How many of a file's first bytes [`identify`] looks at.
pub const HEAD_LEN: usize = 16 << 10;

/// Sessions show their agent within this many lines, so other JSON Lines files are given up after them.
const MAX_FOREIGN_LINES: usize = 8;

/// Whose session a file is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The program that wrote it.
    pub agent: Agent,
    /// Its own id: a Claude Code subagent's is not its parent's. Any string, and not always unique.
    pub id: String,
    /// Its working directory, if the first bytes name it.
    pub cwd: Option<String>,
    /// The first time that those bytes give, in milliseconds since 1970.
    pub started: Option<i64>,
    /// The id of the session that it was forked from. Pi names that session's file, so the id is the one in that name.
    pub parent: Option<String>,
}

/// Tells whose session a file is from `head`, its first [`HEAD_LEN`] bytes or all that it has, and from its name.
/// `None` if it is not a session. Where the content has no id, as in a Pi file without its header, the name gives it.
///
/// ```
/// use agent_session::{Agent, identify};
///
/// let head = br#"{"type":"session","version":3,"id":"a1","cwd":"/work"}"#;
/// let identity = identify(head, "any.jsonl".as_ref()).unwrap();
/// assert_eq!((identity.agent, &*identity.id, identity.cwd.as_deref()), (Agent::Pi, "a1", Some("/work")));
/// assert_eq!(identify(b"plain text", "notes.txt".as_ref()), None);
/// ```
pub fn identify(head: &[u8], path: &Path) -> Option<Identity> {
    let head = &head[..head.len().min(HEAD_LEN)];
    let mut found: Option<Identity> = None;
    let mut has_header = false;
    for (number, line) in split_lines(head).filter(|line| !line.is_blank()).enumerate() {
        // The last line may have been cut off by the end of the head.
        let parse_start =
            || Line::start_of(0, u64::MAX, line.bytes).json(Detail::Text.depth()).filter(|_| !line.terminated);
        let json = line.json(Detail::Text.depth()).or_else(parse_start).unwrap_or_default();
        let Some(agent) = found.as_ref().map(|identity| identity.agent).or_else(|| Agent::of_line(&json)) else {
            if number + 1 == MAX_FOREIGN_LINES {
                break;
            }
            continue;
        };
        let unknown = || Identity { agent, id: agent.id_in_name(path), cwd: None, started: None, parent: None };
        let identity = found.get_or_insert_with(unknown);
        let facts = agent.reader().facts(&json, Detail::Text);
        identity.started = identity.started.or(facts.time);
        identity.cwd = facts.cwd.filter(|cwd| !cwd.is_empty());
        if let Some(id) = facts.id.filter(|_| !has_header) {
            has_header = true;
            identity.id = id;
            identity.parent = facts.forked_from;
        }
        if identity.cwd.is_some() {
            break;
        }
    }
    found
}
