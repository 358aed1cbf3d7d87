//! Reads a session in one pass, line by line.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use pwarc_core::Control;
use pwarc_core::fs::File;

use crate::agent::Agent;
use crate::error::Error;
use crate::facts::{Facts, Repeat};
use crate::files::stem;
use crate::key::Key;
use crate::lines::{BUFFER, Line, Lines};
use crate::message::{Detail, Message, Role};
use crate::record::{Record, whole_objects};
use crate::repeats::{Novelty, Repeats};
use crate::summary::Summary;
use crate::title::Titles;
use crate::usage::{Requests, Usage, request_key};

/// A longer name of a model is cut to this many bytes.
const MAX_MODEL_NAME: usize = 200;

/// Takes a record: where it is, what it says, and whether that was said before.
type Visitor<'v> = dyn FnMut(&Line<'_>, Facts<'_>, Novelty) + 'v;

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
        let mut lines = Lines::new(reader);
        let mut scanner = Scanner::new(Detail::Text);
        while let Some(line) = lines.next_line()? {
            scanner.records(&line, &mut |_, _, _| {});
        }
        Ok(scanner.finish(path))
    }
}

/// Builds a [`Summary`] line by line, and hands out the messages of all branches on the way.
#[derive(Debug)]
pub struct Scanner {
    detail: Detail,
    summary: Summary,
    /// Whether a line with a place in the conversation has been seen.
    has_begun: bool,
    titles: Titles,
    repeats: Repeats,
    /// The blocks that have been handed out from records that may be revised later.
    revisable_blocks: HashSet<Key>,
    requests: Requests,
    /// The model that was named last.
    model: Arc<str>,
    /// A hash of the id in the latest header.
    thread: u64,
}

impl Scanner {
    /// A scanner that has seen nothing, and decodes messages in this `detail`.
    pub fn new(detail: Detail) -> Self {
        Self {
            detail,
            summary: Summary::default(),
            has_begun: false,
            titles: Titles::default(),
            repeats: Repeats::default(),
            revisable_blocks: HashSet::new(),
            requests: Requests::default(),
            model: "unknown".into(),
            thread: 0,
        }
    }

    /// Takes the next line, and gives its messages. What an earlier line already said is left out.
    ///
    /// A line can hold several messages, such as a tool's result and the words with which the user rejected the call.
    /// Each comes with an offset within the line, by which [`Transcript::index_of`](crate::Transcript::index_of)
    /// finds it.
    pub fn messages(&mut self, line: &Line<'_>) -> Vec<(u64, Message)> {
        let mut found = Vec::new();
        let mut seen_blocks = std::mem::take(&mut self.revisable_blocks);
        self.records(line, &mut |record, facts, novelty| {
            let id = facts.entry_id.filter(|_| facts.repeat == Repeat::Revision).map(Key::of);
            for (offset, mut message) in (record.offset..).zip(facts.messages) {
                if let Some(id) = id {
                    message.blocks.retain(|block| seen_blocks.insert(Key::of((id, block))));
                }
                match novelty {
                    Novelty::Replay => {}
                    Novelty::Delivery(_) if message.role == Role::User => {}
                    Novelty::Revision if message.blocks.is_empty() => {}
                    Novelty::Revision => found.push((record.offset, message)),
                    Novelty::New | Novelty::Delivery(_) => found.push((offset, message)),
                }
            }
        });
        self.revisable_blocks = seen_blocks;
        found
    }

    /// Like [`messages`](Self::messages), but gives only the line's main message: the user's words if it has any.
    pub fn line(&mut self, line: &Line<'_>) -> Option<Message> {
        self.messages(line).into_iter().map(|(_, message)| message).min_by_key(|message| message.role != Role::User)
    }

    /// Takes the next line, and passes each record on it to `visit`. Only a damaged line has more than one.
    pub(crate) fn records(&mut self, line: &Line<'_>, visit: &mut Visitor<'_>) {
        if let Some(record) = Record::parse(line, self.detail) {
            self.add(line, &record, visit);
        } else if !line.is_blank() {
            self.recover(line, visit);
        }
    }

    fn recover(&mut self, line: &Line<'_>, visit: &mut Visitor<'_>) {
        let printing_bytes = |bytes: &[u8]| bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
        let mut lost_bytes = printing_bytes(line.bytes);
        for range in whole_objects(line.bytes) {
            let part = Line::new(line.offset + range.start as u64, &line.bytes[range]);
            let Some(record) = Record::parse(&part, self.detail) else { continue };
            let is_record = match self.summary.agent {
                Some(agent) => agent.reader().recognises(&record.json),
                None => Agent::of_line(&record.json).is_some(),
            };
            if is_record {
                lost_bytes -= printing_bytes(part.bytes);
                self.add(&part, &record, visit);
            }
        }
        self.summary.bad_lines += u64::from(lost_bytes > 0 || line.is_cut());
    }

    fn add(&mut self, line: &Line<'_>, record: &Record<'_>, visit: &mut Visitor<'_>) {
        self.summary.agent = self.summary.agent.or_else(|| Agent::of_line(&record.json));
        let Some(agent) = self.summary.agent else { return };
        let mut facts = record.facts(agent.reader());
        let novelty = self.repeats.judge(&facts, line.offset);
        self.add_origin(&mut facts);
        self.add_usage(&facts);
        self.titles.add(&facts);

        let summary = &mut self.summary;
        if summary.cwd.is_none() {
            summary.cwd = facts.cwd.take().filter(|cwd| !cwd.is_empty());
        }
        summary.created = summary.created.or(facts.time);
        summary.last_activity = summary.last_activity.max(facts.activity);
        summary.messages += u64::from(facts.counts && novelty == Novelty::New);
        visit(line, facts, novelty);
    }

    /// Notes which session this is, and what it continues.
    fn add_origin(&mut self, facts: &mut Facts<'_>) {
        let summary = &mut self.summary;
        if let Some(id) = facts.id.take() {
            self.thread = request_key(&[&id]);
            let starts_fork = summary.has_header && facts.starts_page && id != summary.id;
            if starts_fork {
                self.titles.start_fork();
                self.requests = Requests::default();
                self.has_begun = false;
                summary.cwd = None;
                summary.created = None;
            }
            if starts_fork || !summary.has_header {
                summary.id = id;
                summary.has_header = true;
            }
        }
        if let Some(is_start) = facts.is_start.filter(|_| !self.has_begun) {
            self.has_begun = true;
            summary.has_start = is_start;
            summary.stated_id = facts.stated_id.take();
            summary.base = facts.base.take();
            summary.subagent_of = facts.subagent_of.take();
        }
    }

    fn add_usage(&mut self, facts: &Facts<'_>) {
        if let Some(model) = facts.model.filter(|model| **model != *self.model) {
            let name = model.to_str_lossy();
            self.model = name[..name.floor_char_boundary(MAX_MODEL_NAME)].into();
        }
        let Some(request) = facts.request.as_ref().filter(|request| request.tokens.total() > 0) else { return };
        let key = if request.is_per_thread { request.key ^ self.thread } else { request.key };
        self.requests.add(Usage::new(key, request.time, self.model.clone(), request.tokens));
    }

    /// The summary of the lines so far, for a file with the name of `path`.
    pub fn finish(self, path: &Path) -> Summary {
        let mut summary = self.summary;
        if !summary.has_header {
            summary.id = summary.agent.map_or_else(|| stem(path), |agent| agent.id_in_name(path));
        }
        summary.name = self.titles.name(|id| self.repeats.has_entry(id));
        summary.first_prompt = self.titles.into_first_prompt();
        summary.last_activity = summary.last_activity.or(summary.created);
        summary.usage = self.requests.into_vec();
        summary
    }
}
