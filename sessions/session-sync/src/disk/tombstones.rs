//! Tombstones. A tombstone is a file in the mirror that says what was deleted, and a deletion travels in no other way.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::files::{Format, json_line};
use crate::merge::{Hash, Id, Mark};

/// What a tombstone deletes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Any copy of the file that has no other entries than those listed.
    File,
    /// The entries listed.
    Entries,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tombstone {
    pub target: Target,
    /// The session's id.
    pub session: String,
    pub marks: Vec<Mark>,
}

/// A tombstone as its file has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTombstone {
    format_version: Format,
    kind: Target,
    file: String,
    session: String,
    /// Pairs of id and hash.
    entries: Vec<(String, String)>,
}

impl StoredTombstone {
    /// `None` if one of its hashes is malformed.
    pub fn into_tombstone(self) -> Option<Tombstone> {
        let mut marks = Vec::new();
        for (id, hash) in &self.entries {
            let id = if id.is_empty() { Id::NONE } else { Id::new(id.as_bytes()) };
            marks.push(Mark { id, hash: hash.parse().ok()? });
        }
        Some(Tombstone { target: self.kind, session: self.session, marks })
    }
}

impl Tombstone {
    /// A tombstone for these entries of `session`, if there are any.
    pub fn of_entries(session: &str, marks: Vec<Mark>) -> Option<Self> {
        (!marks.is_empty()).then(|| Self { target: Target::Entries, session: session.to_owned(), marks })
    }

    /// A tombstone for the file of `session`. It lists each of `marks` once, unless another has `covered` it already.
    pub fn of_file(session: &str, marks: impl Iterator<Item = Mark>, mut covered: HashSet<Mark>) -> Self {
        let marks = marks.filter(|mark| covered.insert(*mark)).collect();
        Self { target: Target::File, session: session.to_owned(), marks }
    }

    /// The bytes of this tombstone for the session `file`.
    pub fn to_bytes(&self, file: &str) -> Vec<u8> {
        json_line(&StoredTombstone {
            format_version: Format,
            kind: self.target,
            file: file.to_owned(),
            session: self.session.clone(),
            entries: self.marks.iter().map(|mark| (mark.id.to_string(), mark.hash.to_string())).collect(),
        })
    }
}

/// The mark by which a file's tombstone says that the deleting machine knew of this restore from an archive.
///
/// A restore counts as one more entry of the session. A tombstone that does not list it is older, and deletes nothing.
pub fn restore_mark(restore: &Hash) -> Mark {
    Mark { id: Id::new(b"restored"), hash: *restore }
}
