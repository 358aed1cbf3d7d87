//! What a list shows of a session, gathered in one pass.

use std::io::{BufRead, BufReader};
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::File;
use pwarc_core::json::Json;

use crate::facts::{Base, Facts};
use crate::files::stem;
use crate::lines::BUFFER;
use crate::{Agent, Detail, Error, Line, Lines, Message, Role};

/// The most characters kept of a title or a first prompt.
const TITLE_CHARS: usize = 200;

/// The facts of a whole session. Any bytes have one: what they do not say is `None` or 0.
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
    /// The start of the first thing that the user wrote, on one line.
    pub first_prompt: Option<String>,
    /// When it began, in milliseconds since 1970.
    pub created: Option<i64>,
    /// The time of its latest user or assistant message on any branch, else when it began.
    pub last_activity: Option<i64>,
    /// The number of messages on all branches, as its agent counts them.
    pub messages: u64,
    /// The number of lines that are neither blank nor a JSON object.
    pub bad_lines: u64,
}

impl Summary {
    /// Reads a session file of any agent.
    ///
    /// # Errors
    /// If it cannot be read. Content is never an error.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = File::open(&path, &Control::new())?;
        Self::read(BufReader::with_capacity(BUFFER, file), path.as_ref())
    }

    /// Reads a session to its end. `path` is only looked at for its name.
    ///
    /// # Errors
    /// Those of the reader.
    pub fn read(reader: impl BufRead, path: &Path) -> Result<Self, Error> {
        let (mut lines, mut scanner) = (Lines::new(reader), Scanner::new(Detail::Text));
        while let Some(line) = lines.next_line()? {
            scanner.line(&line);
        }
        Ok(scanner.finish(path))
    }

    /// Its name, else its first prompt.
    pub fn title(&self) -> Option<&str> {
        self.name.as_deref().or(self.first_prompt.as_deref())
    }
}

/// Builds a [`Summary`] line by line, and hands out the messages of all branches on the way.
#[derive(Debug)]
pub struct Scanner {
    summary: Summary,
    name_rank: u8,
    /// Whether a line with a place in the conversation has been seen.
    has_begun: bool,
    detail: Detail,
}

impl Scanner {
    /// A scanner that has seen nothing, and decodes messages in this `detail`.
    pub fn new(detail: Detail) -> Self {
        Self { summary: Summary::default(), name_rank: 0, has_begun: false, detail }
    }

    /// Takes the next line, and gives its message if it has one.
    pub fn line(&mut self, line: &Line<'_>) -> Option<Message> {
        let json = self.parse(line)?;
        self.facts(line, &json)?.message
    }

    pub(crate) fn parse<'a>(&mut self, line: &Line<'a>) -> Option<Json<'a>> {
        let json = line.json(self.detail.depth());
        self.summary.bad_lines += u64::from(json.is_none() && !line.is_blank());
        json
    }

    /// Takes the facts of a parsed line, and gives back the rest.
    pub(crate) fn facts<'a>(&mut self, line: &Line<'_>, json: &'a Json<'a>) -> Option<Facts<'a>> {
        let summary = &mut self.summary;
        summary.agent = summary.agent.or_else(|| Agent::of_line(json));
        let mut facts = Facts::of(summary.agent?.reader(), line, json, self.detail);
        if let Some(id) = facts.id.take().filter(|_| !summary.has_header) {
            (summary.id, summary.has_header) = (id, true);
        }
        if let Some(is_start) = facts.is_start.filter(|_| !self.has_begun) {
            self.has_begun = true;
            summary.has_start = is_start;
            summary.stated_id = facts.stated_id.take();
            summary.base = facts.base.take();
            summary.subagent_of = facts.subagent_of.take();
        }
        if summary.cwd.is_none() {
            summary.cwd = facts.cwd.take().filter(|cwd| !cwd.is_empty());
        }
        if let Some((rank, name)) = facts.name.take().filter(|(rank, _)| *rank >= self.name_rank) {
            (self.name_rank, summary.name) = (rank, one_line([&*name].into_iter()));
        }
        if summary.first_prompt.is_none() {
            let prompt = facts.message.as_ref().filter(|message| message.role == Role::User);
            summary.first_prompt = prompt.and_then(|message| one_line(message.texts()));
        }
        summary.created = summary.created.or(facts.time);
        summary.last_activity = summary.last_activity.max(facts.activity);
        summary.messages += u64::from(facts.counts);
        Some(facts)
    }

    /// The summary of the lines so far, for a file with the name of `path`.
    pub fn finish(self, path: &Path) -> Summary {
        let mut summary = self.summary;
        if !summary.has_header {
            summary.id = summary.agent.map_or_else(|| stem(path), |agent| agent.id_in_name(path));
        }
        summary.last_activity = summary.last_activity.or(summary.created);
        summary
    }
}

impl Message {
    /// The message on one line of a session of `agent`, if there is one. System prompts are not messages.
    pub fn of(agent: Agent, line: &Line<'_>, detail: Detail) -> Option<Self> {
        Facts::of(agent.reader(), line, &line.json(detail.depth())?, detail).message
    }
}

/// The first words of `texts` with single spaces between them, or `None` if there are none.
fn one_line<'a>(texts: impl Iterator<Item = &'a str>) -> Option<String> {
    let spaced = texts.flat_map(str::split_whitespace).flat_map(|word| [' '].into_iter().chain(word.chars()));
    Some(spaced.skip(1).take(TITLE_CHARS).collect::<String>()).filter(|line| !line.is_empty())
}
