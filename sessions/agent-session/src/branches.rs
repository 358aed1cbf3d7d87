//! Works out which entries of a session are on its active branch.

use std::collections::HashMap;

use crate::facts::{Place, Undo};
use crate::key::Key;

/// Which messages of a session to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Branch {
    /// The conversation that the agent would resume. Turns that were rewound, rolled back or edited are left out.
    #[default]
    Active,
    /// Every message, in the file's order.
    All,
}

/// The links between the entries of a session. An entry is known by its index in the file's order.
#[derive(Debug, Default)]
pub struct Tree {
    entries: Vec<Entry>,
    /// The entry that has each id. Where an id repeats, the later entry has it.
    by_id: HashMap<Key, usize>,
    /// The end of the conversation so far.
    leaf: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    link: Link,
    /// Its ordinal, or 0 if it has none.
    ordinal: u64,
    starts_turn: bool,
}

#[derive(Debug, Clone, Copy)]
enum Link {
    /// It follows this earlier entry, or is a root.
    After(Option<usize>),
    /// It follows the entry with this id, which may come later in the file.
    AfterId(Key),
    /// It is active whenever this earlier entry is. An entry that comes before the first turn is always active.
    With(Option<usize>),
}

impl Tree {
    /// The entry with this id.
    pub fn find(&self, id: Key) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// Takes the next record, and returns whether it became an entry.
    pub fn add(&mut self, id: Option<Key>, place: Place<'_>) -> bool {
        let linked = |link| Entry { link, ordinal: 0, starts_turn: false };
        let entry = match place {
            Place::Outside => return false,
            Place::Undo(undo) => {
                self.undo(undo);
                return false;
            }
            Place::Next { ordinal, starts_turn } => {
                Entry { link: Link::After(self.leaf), ordinal: ordinal.unwrap_or(0), starts_turn }
            }
            Place::Child(None) | Place::Turn(None) => linked(Link::After(None)),
            Place::Child(Some(parent)) => linked(Link::AfterId(Key::of(parent))),
            Place::Turn(Some(parent)) => linked(Link::After(self.turn_of(Key::of(parent)))),
            Place::InTurn(Some(parent)) => linked(Link::With(self.turn_of(Key::of(parent)))),
            Place::InTurn(None) => linked(Link::With(self.leaf)),
        };
        let index = self.entries.len();
        if !matches!(entry.link, Link::With(_)) {
            self.leaf = Some(index);
        }
        self.by_id.extend(id.map(|id| (id, index)));
        self.entries.push(entry);
        true
    }

    /// The entry that starts the turn of the entry `id`. Real files name parents that were never written. Such a gap
    /// must not hide what came before it, so an unknown id stands for the latest turn.
    fn turn_of(&self, id: Key) -> Option<usize> {
        let Some(index) = self.find(id) else { return self.leaf };
        match self.entries[index].link {
            Link::With(turn) => turn,
            Link::After(_) | Link::AfterId(_) => Some(index),
        }
    }

    fn parent(&self, index: usize) -> Option<usize> {
        match self.entries[index].link {
            Link::After(parent) | Link::With(parent) => parent,
            Link::AfterId(id) => self.find(id),
        }
    }

    fn undo(&mut self, undo: Undo<'_>) {
        match undo {
            Undo::FromEntry(id) => {
                if let Some(index) = self.find(Key::of(id)) {
                    self.leaf = self.parent(index);
                }
            }
            Undo::FromOrdinal(ordinal) => {
                while let Some(leaf) = self.leaf.filter(|&leaf| self.entries[leaf].ordinal >= ordinal) {
                    self.leaf = self.parent(leaf);
                }
            }
            Undo::Turns(mut remaining) => {
                while let Some(leaf) = self.leaf.filter(|_| remaining > 0) {
                    remaining -= u64::from(self.entries[leaf].starts_turn);
                    self.leaf = self.parent(leaf);
                }
            }
        }
    }

    /// The entries of the active branch, from its root.
    pub fn active_path(&self) -> Vec<usize> {
        let mut is_on_path = vec![false; self.entries.len()];
        let mut path = Vec::new();
        let mut next = self.leaf;
        // An entry that is met again closes a cycle of parents.
        while let Some(index) = next.filter(|&index| !is_on_path[index]) {
            is_on_path[index] = true;
            path.push(index);
            next = self.parent(index);
        }
        path.reverse();

        let turn_count = path.len();
        for (index, entry) in self.entries.iter().enumerate() {
            if matches!(entry.link, Link::With(turn) if turn.is_none_or(|turn| is_on_path[turn])) {
                path.push(index);
            }
        }
        if path.len() > turn_count {
            path.sort();
        }
        path
    }
}
