//! Tells new records from those that say again what an earlier one said.

use std::collections::{HashMap, HashSet};

use crate::facts::{Facts, Queue, Repeat};
use crate::key::Key;
use crate::message::Role;

/// How a record relates to the earlier ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Novelty {
    New,
    /// It is a copy of an earlier record.
    Replay,
    /// It replaces the earlier record with its id.
    Revision,
    /// It is new, except that its prompt was already put in the queue by the record at this offset.
    Delivery(u64),
}

/// What has been seen so far. It holds only hashes, at most a few for each record.
#[derive(Debug, Default)]
pub struct Repeats {
    ids: HashSet<Key>,
    /// For the text of each queued prompt, the offsets of the records that queued it and have not been delivered.
    queued: HashMap<Key, Vec<u64>>,
    /// Whether a prompt was taken from the queue since the model last answered.
    awaits_queued_prompt: bool,
}

impl Repeats {
    /// Whether a record had this id.
    pub fn has_entry(&self, id: Key) -> bool {
        self.ids.contains(&id)
    }

    /// Takes note of the record at `offset`.
    pub fn judge(&mut self, facts: &Facts<'_>, offset: u64) -> Novelty {
        if facts.repeat != Repeat::Separate
            && let Some(id) = facts.entry_id
            && !self.ids.insert(Key::of(id))
        {
            return if facts.repeat == Repeat::Replay { Novelty::Replay } else { Novelty::Revision };
        }
        match facts.queue {
            Some(Queue::Added) => return self.enqueue(facts, offset),
            Some(Queue::Taken) => self.awaits_queued_prompt = true,
            Some(Queue::Answered) => self.awaits_queued_prompt = false,
            Some(Queue::StartsTurn) if self.awaits_queued_prompt => return self.deliver(facts),
            Some(Queue::Delivered) => return self.deliver(facts),
            Some(Queue::StartsTurn) | None => {}
        }
        Novelty::New
    }

    fn enqueue(&mut self, facts: &Facts<'_>, offset: u64) -> Novelty {
        let Some(prompt) = prompt_key(facts) else { return Novelty::New };
        // Such a record has no id, but a copy of it has the same text and time.
        if facts.time.is_some() && !self.ids.insert(Key::of((prompt, facts.time))) {
            return Novelty::Replay;
        }
        self.queued.entry(prompt).or_default().push(offset);
        Novelty::New
    }

    fn deliver(&mut self, facts: &Facts<'_>) -> Novelty {
        let queued_at = prompt_key(facts).and_then(|prompt| self.queued.get_mut(&prompt)?.pop());
        queued_at.map_or(Novelty::New, Novelty::Delivery)
    }
}

/// A hash of the words that the user typed. White space is left out, because agents trim and rejoin a prompt.
fn prompt_key(facts: &Facts<'_>) -> Option<Key> {
    let prompt = facts.messages.iter().find(|message| message.role == Role::User)?;
    Some(Key::of(prompt.texts().flat_map(str::split_whitespace).collect::<String>()))
}
