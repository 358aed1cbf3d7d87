//! Where a session's messages are, and which of them lie on the active branch.

use std::io::BufRead;
use std::path::Path;

use crate::branches::{Branch, Tree};
use crate::error::Error;
use crate::facts::Facts;
use crate::key::Key;
use crate::lines::{Line, Lines};
use crate::message::Detail;
use crate::repeats::Novelty;
use crate::scanner::Scanner;
use crate::summary::Summary;

/// The position of each message in a session, without its text.
#[derive(Debug)]
pub struct Outline {
    pub summary: Summary,
    /// The records that have a place in the conversation, in the file's order.
    pub entries: Vec<Entry>,
    /// The indexes of the entries on the active branch, from its root.
    pub active_path: Vec<usize>,
    /// For each record that repeats an entry, its offset and that entry's index.
    aliases: Vec<(u64, usize)>,
    active: Vec<Slot>,
    all: Vec<Slot>,
}

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// Where it first appears.
    pub offset: u64,
    /// Where its latest version is.
    pub source_offset: u64,
    pub source_len: u64,
    message_count: usize,
}

/// One message: an entry's index, and the message's index among those of the entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub entry: usize,
    pub part: usize,
}

impl Outline {
    /// Reads a session to its end. `path` is only looked at for its name.
    pub fn read(reader: impl BufRead, path: &Path) -> Result<Self, Error> {
        let mut lines = Lines::new(reader);
        let mut scanner = Scanner::new(Detail::Text);
        let mut builder = Builder::default();
        while let Some(line) = lines.next_line()? {
            scanner.records(&line, &mut |record, facts, novelty| builder.add(record, &facts, novelty));
        }
        let Builder { tree, entries, aliases } = builder;
        let active_path = tree.active_path();
        let slots_of = |entry: usize| (0..entries[entry].message_count).map(move |part| Slot { entry, part });
        let active = active_path.iter().copied().flat_map(slots_of).collect();
        let all = (0..entries.len()).flat_map(slots_of).collect();
        Ok(Self { summary: scanner.finish(path), entries, active_path, aliases, active, all })
    }

    pub fn slots(&self, branch: Branch) -> &[Slot] {
        match branch {
            Branch::Active => &self.active,
            Branch::All => &self.all,
        }
    }

    /// The message at `offset`, which is that of a record plus the message's index in the record.
    pub fn slot_at(&self, offset: u64) -> Option<Slot> {
        if let Some(&(_, entry)) = self.aliases.iter().find(|(alias, _)| *alias == offset) {
            // The user's words are the last message of their record.
            return Some(Slot { entry, part: self.entries[entry].message_count.checked_sub(1)? });
        }
        let entry = self.entries.partition_point(|entry| entry.offset <= offset).checked_sub(1)?;
        Some(Slot { entry, part: usize::try_from(offset - self.entries[entry].offset).ok()? })
    }
}

#[derive(Default)]
struct Builder {
    tree: Tree,
    entries: Vec<Entry>,
    aliases: Vec<(u64, usize)>,
}

impl Builder {
    fn add(&mut self, record: &Line<'_>, facts: &Facts<'_>, novelty: Novelty) {
        let id = facts.entry_id.map(Key::of);
        let entry = Entry {
            offset: record.offset,
            source_offset: record.offset,
            source_len: record.len,
            message_count: facts.messages.len(),
        };
        if matches!(novelty, Novelty::Replay | Novelty::Revision) {
            let Some(original) = id.and_then(|id| self.tree.find(id)) else { return };
            self.aliases.push((record.offset, original));
            if novelty == Novelty::Revision && entry.message_count > 0 {
                self.entries[original] = Entry { offset: self.entries[original].offset, ..entry };
            }
            return;
        }
        if !self.tree.add(id, facts.place) {
            return;
        }
        // A queued prompt is shown where the model received it, which is also where its images are.
        if let Novelty::Delivery(queued_at) = novelty
            && let Ok(queued) = self.entries.binary_search_by_key(&queued_at, |entry| entry.offset)
        {
            self.entries[queued].message_count = 0;
            self.aliases.push((queued_at, self.entries.len()));
        }
        self.entries.push(entry);
    }
}
