//! Chooses the name and the first prompt of a session.

use crate::facts::Facts;
use crate::key::Key;
use crate::message::Role;

/// The most characters kept of a name or a first prompt.
const MAX_CHARS: usize = 200;

/// The candidates that the records so far have offered.
#[derive(Debug, Default)]
pub struct Titles {
    /// The best name that is known to be this session's.
    name: Option<Candidate>,
    /// The names that are this session's only if it holds the entry with the given id.
    conditional: Vec<(Key, Candidate)>,
    names_seen: u64,
    first_prompt: Option<String>,
    first_housekeeping: Option<String>,
    /// The first prompt of the thread that this one was forked from.
    inherited_prompt: Option<String>,
}

/// A name. The fields are in order of importance, so the greatest candidate wins.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    rank: u8,
    number: u64,
    /// `None` if the name was cleared.
    text: Option<String>,
}

impl Titles {
    pub fn add(&mut self, facts: &Facts<'_>) {
        if let Some(name) = &facts.name {
            self.names_seen += 1;
            let candidate = Candidate { rank: name.rank, number: self.names_seen, text: one_line([&*name.text]) };
            match name.of_entry {
                Some(id) => self.conditional.push((Key::of(id), candidate)),
                None => self.name = self.name.take().max(Some(candidate)),
            }
        }
        let first = if facts.is_housekeeping { &mut self.first_housekeeping } else { &mut self.first_prompt };
        if first.is_none() {
            let prompt = facts.messages.iter().find(|message| message.role == Role::User);
            *first = prompt.and_then(|message| one_line(message.texts()));
        }
    }

    /// Begins a thread that is forked from the one so far.
    pub fn start_fork(&mut self) {
        let inherited_prompt = self.first_prompt.take().or(self.inherited_prompt.take());
        *self = Self { inherited_prompt, ..Self::default() };
    }

    /// The name, given a way to tell whether the session holds an entry.
    pub fn name(&self, has_entry: impl Fn(Key) -> bool) -> Option<String> {
        let confirmed = self.conditional.iter().filter(|(id, _)| has_entry(*id)).map(|(_, candidate)| candidate);
        confirmed.chain(&self.name).max()?.text.clone()
    }

    pub fn into_first_prompt(self) -> Option<String> {
        self.first_prompt.or(self.inherited_prompt).or(self.first_housekeeping)
    }
}

/// The first words of `texts` with single spaces between them, or `None` if there are none.
pub fn one_line<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let words = texts.into_iter().flat_map(str::split_whitespace);
    let spaced = words.flat_map(|word| [' '].into_iter().chain(word.chars()));
    let line: String = spaced.skip(1).take(MAX_CHARS).collect();
    (!line.is_empty()).then_some(line)
}
