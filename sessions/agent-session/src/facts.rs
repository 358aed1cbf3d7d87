//! What one line says, in one shape for every agent.

use pwarc_core::json::{Json, Text};

use crate::message::{Block, Detail, Message, Role};
use crate::{Agent, Line, MAX_LINE, claude, codex, pi};

#[derive(Default)]
pub struct Facts<'a> {
    /// The session's id, on the line that opens it.
    pub id: Option<String>,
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
    pub fn of(agent: Agent, line: &Line<'_>, json: &'a Json<'a>, detail: Detail) -> Self {
        let mut facts = match agent {
            Agent::Pi => pi::facts(json, detail),
            Agent::Claude => claude::facts(json, detail),
            Agent::Codex => codex::facts(json, detail),
        };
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

impl Message {
    /// The message on one line of a session of `agent`, if there is one. System prompts are not messages.
    pub fn of(agent: Agent, line: &Line<'_>, detail: Detail) -> Option<Self> {
        Facts::of(agent, line, &line.json(detail.depth())?, detail).message
    }
}
