//! Which agent wrote a file, and which session it is, from its first bytes and its name.

use std::fmt;
use std::path::Path;

use pwarc_core::json::Json;

use crate::message::{string, time_of};
use crate::{Detail, Line, claude, codex, pi, split_lines};

/// How many of a file's first bytes [`identify`] looks at.
pub const HEAD_LEN: usize = 16 << 10;

/// A program that writes sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Agent {
    /// The Pi coding agent.
    Pi,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 3] = [Self::Pi, Self::Claude, Self::Codex];

    /// `pi`, `claude` or `codex`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// The agent with that [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.name().eq_ignore_ascii_case(name))
    }

    /// The agent that writes such a line.
    pub(crate) fn of_line(json: &Json<'_>) -> Option<Self> {
        let has = |key| json.get(key).is_some();
        if json["type"] == "session" || (has("type") && has("id") && has("parentId")) {
            Some(Self::Pi)
        } else if codex::recognises(json) {
            Some(Self::Codex)
        } else {
            claude::recognises(json).then_some(Self::Claude)
        }
    }

    /// The session id that this agent puts in a file's name.
    pub fn id_in_name(self, path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".zst").unwrap_or(&name);
        let stem = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(name, |(stem, _)| stem);
        let id = match self {
            Self::Pi => stem.split_once("Z_").map(|(_, id)| id),
            Self::Codex => stem.strip_prefix("rollout-").and_then(|rest| rest.get("2026-01-01T00-00-00-".len()..)),
            Self::Claude => None,
        };
        id.filter(|id| !id.is_empty()).unwrap_or(stem).to_owned()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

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
    let (mut agent, mut id, mut cwd) = (None, None, None);
    let (mut started, mut parent) = (None, None);
    // Sessions show their agent within a few lines, so other JSON Lines files are soon given up.
    let mut patience = 8;
    for line in split_lines(&head[..head.len().min(HEAD_LEN)]).filter(|line| !line.is_blank()) {
        let unfinished = || Line::start_of(0, u64::MAX, line.bytes).json(2).filter(|_| !line.terminated);
        let json = line.json(2).or_else(unfinished).unwrap_or_default();
        agent = agent.or_else(|| Agent::of_line(&json));
        started = started.or_else(|| time_of(&json["timestamp"]));
        match agent {
            Some(Agent::Pi) => {
                if let Some(header) = pi::Header::of(&json) {
                    (id, cwd) = (Some(header.id), header.cwd);
                    parent = header.parent_session.map(|path| Agent::Pi.id_in_name(path.as_ref()));
                }
                break;
            }
            Some(Agent::Codex) => {
                let facts = codex::facts(&json, Detail::Text);
                (id, cwd, parent) = (facts.id, facts.cwd, string(&json["payload"]["forked_from_id"]));
                break;
            }
            Some(Agent::Claude) => cwd = string(&json["cwd"]),
            None => patience -= 1,
        }
        if cwd.is_some() || patience == 0 {
            break;
        }
    }
    let agent = agent?;
    Some(Identity {
        agent,
        id: id.unwrap_or_else(|| agent.id_in_name(path)),
        cwd: cwd.filter(|cwd| !cwd.is_empty()),
        started,
        parent,
    })
}
