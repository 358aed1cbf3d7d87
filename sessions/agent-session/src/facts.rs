//! What one record of a session file says, in one shape for every agent.

use pwarc_core::json::{Json, Text};

use crate::message::{Detail, Message};
use crate::usage::Tokens;

/// What the lines of one agent's session files mean.
pub trait Reader: Sync {
    /// Whether only this agent writes such a line. A file that no agent recognises is not a session.
    fn recognises(&self, line: &Json<'_>) -> bool;

    /// What one line says. The number and the roles of its messages must not depend on `detail`.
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

/// What one record says. A reader sees one record at a time, and the scanner relates it to the earlier ones.
#[derive(Default)]
pub struct Facts<'a> {
    /// The session's id, on the line that opens it.
    pub id: Option<String>,
    /// Whether the line opens a file that continues the lines before it. Otherwise a second header is only a copy.
    pub starts_page: bool,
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
    pub name: Option<Name<'a>>,
    /// The id by which other records refer to this one.
    pub entry_id: Option<&'a Text<'a>>,
    pub repeat: Repeat,
    pub place: Place<'a>,
    pub queue: Option<Queue>,
    /// Whether the agent counts it as a message.
    pub counts: bool,
    /// Its messages. What the user typed and what was added in the user's name are separate messages.
    pub messages: Vec<Message>,
    /// Whether the user's words only operate the program, as `/model` does. They are a title only for want of others.
    pub is_housekeeping: bool,
    /// The model that answers from here on.
    pub model: Option<&'a Text<'a>>,
    pub request: Option<Request>,
}

/// A title that a record gives to a session.
pub struct Name<'a> {
    /// A title replaces an earlier one of the same or a lower rank.
    pub rank: u8,
    pub text: String,
    /// If this is set, the title is that of whichever session holds the entry with this id.
    pub of_entry: Option<&'a Text<'a>>,
}

impl Name<'_> {
    /// The title in `json`, if that is a string.
    pub fn of(rank: u8, json: &Json<'_>) -> Option<Self> {
        Some(Self { rank, text: json.as_text()?.to_string(), of_entry: None })
    }
}

/// What it means when a record has the id of an earlier one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Repeat {
    /// It is an entry of its own.
    #[default]
    Separate,
    /// The earlier record was written again, and counts once.
    Replay,
    /// It is a newer version of the earlier record.
    Revision,
}

/// Where a record stands in the conversation.
#[derive(Clone, Copy, Default)]
pub enum Place<'a> {
    /// It has no place, as a header or a title has none.
    #[default]
    Outside,
    /// It follows the end of the conversation.
    Next {
        /// Its number among the lines of the thread.
        ordinal: Option<u64>,
        /// Whether it counts as a turn for [`Undo::Turns`].
        starts_turn: bool,
    },
    /// It follows the entry with this id, wherever that is in the file. Without a parent it is a root.
    Child(Option<&'a Text<'a>>),
    /// It starts a turn after the turn that holds the entry with this id. Without a parent it starts afresh.
    Turn(Option<&'a Text<'a>>),
    /// It belongs to the turn that holds the entry with this id, or else to the latest turn.
    InTurn(Option<&'a Text<'a>>),
    /// It takes back the end of the conversation.
    Undo(Undo<'a>),
}

impl Place<'_> {
    /// The place of a record that simply follows the one before it.
    pub const NEXT: Self = Self::Next { ordinal: None, starts_turn: false };
}

/// How much of the conversation is taken back.
#[derive(Clone, Copy)]
pub enum Undo<'a> {
    /// This many of the latest turns.
    Turns(u64),
    /// The entry with this id, and all after it.
    FromEntry(&'a Text<'a>),
    /// The lines with this ordinal or a higher one.
    FromOrdinal(u64),
}

/// A record's part in the queue of prompts that were typed while the agent worked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Its prompt was put in the queue. Some versions record the prompt nowhere else.
    Added,
    /// A prompt was taken from the queue to start the next turn.
    Taken,
    /// Its prompt starts a turn, and is a queued one if one was just taken.
    StartsTurn,
    /// Its prompt is a queued one, handed to the model in the middle of a turn.
    Delivered,
    /// The model has answered, so the prompts that were taken have arrived.
    Answered,
}

/// The tokens of one request to a model.
pub struct Request {
    /// The same number in every copy of the request. See [`request_key`](crate::usage::request_key).
    pub key: u64,
    /// Whether the key means something only together with the id in the latest header.
    pub is_per_thread: bool,
    pub time: Option<i64>,
    pub tokens: Tokens,
}
