//! What a list shows of a session.

use crate::agent::Agent;
use crate::facts::Base;
use crate::usage::Usage;

/// The facts of a whole session. What the file does not say is `None` or 0.
///
/// If several files of a Codex thread are read as one source, these are the facts of the last thread in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The program that wrote it; `None` if no line is that of a session.
    pub agent: Option<Agent>,
    /// Its id, from its header or else from the file's name.
    pub id: String,
    /// Whether a header line gave the id. Claude Code writes none.
    pub has_header: bool,
    /// The id that its first lines name, if they name one. Without a header, this can differ from the file's name.
    pub stated_id: Option<String>,
    /// Whether it holds the beginning of a conversation. An agent that goes on writing after its file was removed
    /// leaves a file without one.
    pub has_start: bool,
    /// The earlier file that it continues.
    pub base: Option<Base>,
    /// The id of the session that it belongs to, if a subagent wrote it.
    pub subagent_of: Option<String>,
    /// Its working directory.
    pub cwd: Option<String>,
    /// The title that the user or the agent gave it.
    pub name: Option<String>,
    /// The start of the user's first own words, on one line. A command that only operates the agent, such as
    /// `/model`, is used only if there is nothing else.
    pub first_prompt: Option<String>,
    /// When it began, in milliseconds since 1970.
    pub created: Option<i64>,
    /// The time of its latest user or assistant message on any branch, else when it began.
    pub last_activity: Option<i64>,
    /// The number of messages on all branches, as its agent counts them.
    pub messages: u64,
    /// The number of lines that could not be read, in whole or in part. Whole records on such a line are kept.
    pub bad_lines: u64,
    /// Its requests to a model, each once, on all branches. Add them up through [`Requests`](crate::Requests).
    pub usage: Vec<Usage>,
}

impl Summary {
    /// Its name, else its first prompt.
    pub fn title(&self) -> Option<&str> {
        self.name.as_deref().or(self.first_prompt.as_deref())
    }
}
