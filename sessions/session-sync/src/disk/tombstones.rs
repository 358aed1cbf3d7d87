//! Tombstones: the only way in which a deletion travels. Each is a file of its own, so clones merge without conflict.

use std::collections::HashMap;

use pwarc_core::fs::Dir;
use serde::{Deserialize, Serialize};

use super::mirror::{Mirror, shard};
use super::{Format, json_line, names_in, read_json};
use crate::error::{Error, Result};
use crate::merge::{Hash, Id, Mark};

const REMEDY: &str = "restore it from Git, or remove it and the deleted turns may come back";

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
    pub session: String,
    pub marks: Vec<Mark>,
}

/// A tombstone as its file has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    format_version: Format,
    kind: Target,
    file: String,
    session: String,
    /// Pairs of id and hash.
    entries: Vec<(String, String)>,
}

impl Stored {
    /// The name follows from the content, which makes damage visible.
    fn name(&self) -> String {
        format!("{}-{}.json", key(&self.file), Hash::of(&json_line(self)))
    }

    /// `None` if a hash is not one.
    pub fn into_tombstone(self) -> Option<Tombstone> {
        let mark = |(id, hash): &(String, String)| {
            Some(Mark { id: if id.is_empty() { Id::NONE } else { Id::new(id.as_bytes()) }, hash: hash.parse().ok()? })
        };
        let marks = self.entries.iter().map(mark).collect::<Option<_>>()?;
        Some(Tombstone { target: self.kind, session: self.session, marks })
    }
}

impl Tombstone {
    /// The name and bytes of this tombstone for the session `file`.
    pub fn encode(&self, file: &str) -> (String, Vec<u8>) {
        let entries = self.marks.iter().map(|mark| (mark.id.to_string(), mark.hash.to_string())).collect();
        let (file, session) = (file.to_owned(), self.session.clone());
        let stored = Stored { format_version: Format, kind: self.target, file, session, entries };
        (stored.name(), json_line(&stored))
    }
}

/// The tombstones of one project, listed but not read.
#[derive(Debug)]
pub struct Tombstones {
    /// Their folder, relative to the sync root.
    pub path: String,
    dir: Option<Dir>,
    by_file: HashMap<String, Vec<String>>,
}

impl Tombstones {
    pub fn list(mirror: &Mirror, project: &str) -> Result<Self> {
        let path = format!("{}/tombstones", shard(project));
        let dir = mirror.folder(&path)?;
        let mut by_file: HashMap<_, Vec<_>> = HashMap::new();
        for (name, _) in names_in(dir.as_ref())? {
            let parts = name.strip_suffix(".json").and_then(|stem| stem.split_once('-'));
            if let Some((key, _)) = parts.filter(|(_, content)| content.parse::<Hash>().is_ok()) {
                by_file.entry(key.to_owned()).or_default().push(name);
            }
        }
        Ok(Self { path, dir, by_file })
    }

    /// The names of those for the session `file`, sorted.
    pub fn of(&self, file: &str) -> &[String] {
        if self.by_file.is_empty() { &[] } else { self.by_file.get(&key(file)).map_or(&[], Vec::as_slice) }
    }

    /// The names of all, grouped by session.
    pub fn groups(&self) -> impl Iterator<Item = &[String]> {
        self.by_file.values().map(Vec::as_slice)
    }

    pub fn read(&self, names: &[String]) -> Result<Vec<Tombstone>> {
        let Some(dir) = &self.dir else { return Ok(Vec::new()) };
        let read = |name: &String| {
            let damaged = || Error::damaged(&dir.path().join(name), "its content does not match its name", REMEDY);
            let stored = read_json::<Stored>(dir, name, REMEDY)?.filter(|stored| stored.name() == *name);
            stored.and_then(Stored::into_tombstone).ok_or_else(damaged)
        };
        names.iter().map(read).collect()
    }
}

fn key(file: &str) -> String {
    Hash::of(file.as_bytes()).to_string()[..16].to_owned()
}
