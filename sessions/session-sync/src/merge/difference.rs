//! How a later version of a session differs from an earlier one.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::baseline::Baseline;
use super::entry::{Hash, Id, Mark};
use super::legacy;
use super::session::Session;

/// A line that both versions have, with different content.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ChangedLine {
    /// The entry's id, or [`Id::NONE`] for the header.
    pub id: Id,
    pub old: Hash,
    pub new: Hash,
}

impl fmt::Display for ChangedLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.id == Id::NONE { f.write_str("the header") } else { write!(f, "entry {}", self.id) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Difference {
    /// Whether the later version lacks any entry of the earlier.
    pub lost_entries: bool,
    pub changed: Vec<ChangedLine>,
    /// Whether the earlier version has entries without ids that the later has in another form, or not at all.
    pub migrated: bool,
}

impl Difference {
    /// Compares the entries of an earlier version, given as `marks`, with those of `later`.
    fn of(marks: impl Iterator<Item = Mark>, later: &Session<'_>) -> Self {
        // Usually the later version only has more at its end, and no map is needed.
        let mut later_marks = later.marks().peekable();
        let rest: Vec<_> = marks.skip_while(|mark| later_marks.next_if_eq(mark).is_some()).collect();
        let mut difference = Self { migrated: rest.iter().any(|mark| mark.id == Id::NONE), ..Self::default() };
        if rest.is_empty() || difference.migrated {
            return difference;
        }
        let later_hashes: HashMap<_, _> = later_marks.map(|mark| (mark.id, mark.hash)).collect();
        for Mark { id, hash: old } in rest {
            match later_hashes.get(&id) {
                None => difference.lost_entries = true,
                Some(&new) if new != old => difference.changed.push(ChangedLine { id, old, new }),
                Some(_) => {}
            }
        }
        difference
    }

    fn with_header(mut self, old: Hash, new: Hash) -> Self {
        if old != new {
            self.changed.push(ChangedLine { id: Id::NONE, old, new });
        }
        self
    }
}

impl Session<'_> {
    /// How `later` differs from this version. A header that Pi moved to a newer format version is no change.
    pub(crate) fn compare(&self, later: &Session<'_>) -> Difference {
        let difference = Difference::of(self.marks(), later);
        if self.header.version != later.header.version {
            return difference;
        }
        difference.with_header(self.header.hash, later.header.hash)
    }

    /// The hashes of its header and of all its entries.
    pub(crate) fn line_hashes(&self) -> HashSet<Hash> {
        self.marks().map(|mark| mark.hash).chain([self.header.hash]).collect()
    }

    /// An entry that `other` lacks, but has under another id, as it does if one byte of that id is damaged.
    pub(crate) fn entry_renamed_in(&self, other: &Session<'_>) -> Option<Id> {
        let shared = self.marks().zip(other.marks()).take_while(|(ours, theirs)| ours == theirs).count();
        let ours = &self.entries[shared..];
        let theirs = &other.entries[shared..];
        if ours.is_empty() || theirs.is_empty() || legacy::applies(self, other) {
            return None;
        }
        let our_ids: HashSet<_> = ours.iter().map(|entry| entry.mark.id).collect();
        let their_ids: HashSet<_> = theirs.iter().map(|entry| entry.mark.id).collect();
        let only_theirs = theirs.iter().filter(|entry| !our_ids.contains(&entry.mark.id));
        let by_place: HashMap<_, _> = only_theirs.map(|entry| ((entry.parent, entry.time), entry)).collect();
        let mut only_ours = ours.iter().filter(|entry| !their_ids.contains(&entry.mark.id));
        let renamed = only_ours.find(|entry| {
            let Some(candidate) = by_place.get(&(entry.parent, entry.time)) else { return false };
            let differing_bytes = entry.line.iter().zip(candidate.line).filter(|(a, b)| a != b).count();
            entry.line.len() == candidate.line.len() && differing_bytes == 1
        });
        renamed.map(|entry| entry.mark.id)
    }
}

impl Baseline {
    /// The entries that `later` has with another content.
    pub(crate) fn changes_in(&self, later: &Session<'_>) -> Vec<ChangedLine> {
        Difference::of(self.marks().iter().copied(), later).changed
    }
}
