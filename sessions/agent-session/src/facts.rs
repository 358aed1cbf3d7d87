//! What one line says, in one shape for every agent.

use pwarc_core::json::{Json, Text};

use crate::lines::{Line, MAX_LINE};
use crate::message::{Block, Detail, Message, Role};

/// What the lines of one agent's session files mean.
pub trait Reader: Sync {
    /// Whether only this agent writes such a line. A file that no agent recognises is not a session.
    fn recognises(&self, line: &Json<'_>) -> bool;

    /// What one line says.
    fn facts<'a>(&self, line: &'a Json<'a>, detail: Detail) -> Facts<'a>;
}

/// The earlier file that a session file continues. The agent cannot resume the session without it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Base {
    /// That file's [page id](crate::files::AgentFiles::page_in_name).
    pub page: String,
    /// How many of its bytes come before this file's turns. `None` if the file does not say.
    pub len: Option<u64>,
}

#[derive(Default)]
pub struct Facts<'a> {
    /// The session's id, on the line that opens it.
    pub id: Option<String>,
    /// The id of the session that the line says it belongs to.
    pub stated_id: Option<String>,
    /// The id of the session that this one was forked from.
    pub forked_from: Option<String>,
    /// The id of the session whose subagent wrote the line.
    pub subagent_of: Option<String>,
    pub base: Option<Base>,
    /// For a line with a place in the conversation, whether it follows no earlier line.
    pub is_start: Option<bool>,
    pub cwd: Option<String>,
    /// A time at which the session had begun.
    pub time: Option<i64>,
    /// A time that counts as activity.
    pub activity: Option<i64>,
    /// A title and its rank: a title replaces one of the same or a lower rank.
    pub name: Option<(u8, String)>,
    /// Its place in Pi's tree.
    pub link: Option<Link<'a>>,
    /// Whether the agent counts it as a message.
    pub counts: bool,
    pub message: Option<Message>,
}

pub struct Link<'a> {
    pub id: Option<&'a Text<'a>>,
    pub parent: Option<&'a Text<'a>>,
}

impl Detail {
    /// Levels from a line down to the fields of a block, and of an image inside a tool's result.
    pub(crate) fn depth(self) -> usize {
        if self == Self::Text { 4 } else { 7 }
    }
}

impl<'a> Facts<'a> {
    pub fn of(reader: &dyn Reader, line: &Line<'_>, json: &'a Json<'a>, detail: Detail) -> Self {
        let mut facts = reader.facts(json, detail);
        if line.is_cut() {
            let (size, limit) = (line.len >> 20, MAX_LINE >> 20);
            let text =
                format!("This entry of {size} MiB is over the {limit} MiB that are shown. An export has all of it.");
            let message = facts.message.get_or_insert_with(|| Message::new(Role::Note, None, Vec::new()));
            message.blocks.push(Block::Error(text));
        }
        facts
    }
}
