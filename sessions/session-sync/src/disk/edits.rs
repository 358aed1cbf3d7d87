//! Edit records. A machine that uploads a changed line says so in the mirror, which tells the change from damage.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::files::{Format, json_line};
use crate::merge::Hash;

/// One edit record as its file has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredEdits {
    format_version: Format,
    file: String,
    /// The hash of each changed line before and after.
    pub lines: Vec<(Hash, Hash)>,
}

impl StoredEdits {
    /// The bytes of the record of these changed `lines` in the session `file`.
    pub fn to_bytes(file: &str, lines: Vec<(Hash, Hash)>) -> Vec<u8> {
        json_line(&Self { format_version: Format, file: file.to_owned(), lines })
    }
}

/// All the recorded edits of one session.
#[derive(Debug, Default)]
pub struct Edits {
    /// Pairs of old and new hash, sorted.
    lines: Vec<(Hash, Hash)>,
}

impl Edits {
    pub fn new(mut lines: Vec<(Hash, Hash)>) -> Self {
        lines.sort_unstable();
        Self { lines }
    }

    /// Whether a series of recorded edits turns the line `old` into the line `new`.
    pub fn explain(&self, old: Hash, new: Hash) -> bool {
        let mut reached = HashSet::from([old]);
        let mut waiting = vec![old];
        while let Some(line) = waiting.pop() {
            let first = self.lines.partition_point(|(before, _)| *before < line);
            let successors = self.lines[first..].iter().take_while(|(before, _)| *before == line);
            waiting.extend(successors.map(|(_, after)| *after).filter(|after| reached.insert(*after)));
        }
        reached.contains(&new)
    }
}
