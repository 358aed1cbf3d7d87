//! The mirror's folder of what happened to a project's sessions: deletions, edits and restores.
//!
//! Each event is a file of its own, named `<hash of the session's file name>-<hash of the event>.<kind>`. Clones
//! therefore never disagree about one, and a damaged file no longer matches its name.

use std::collections::{BTreeSet, HashMap};

use pwarc_core::fs::Dir;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::edits::{Edits, StoredEdits};
use super::files::{json_line, names_in, read_json};
use super::mirror::{Mirror, shared_state};
use super::tombstones::{StoredTombstone, Tombstone};
use crate::error::{Error, Result};
use crate::merge::Hash;

/// The file name ending of each kind of record.
pub const TOMBSTONE: &str = "json";
pub const EDIT: &str = "edited";
pub const RESTORE: &str = "restored";

const TOMBSTONE_REMEDY: &str = "restore it from Git, or remove it and the deleted turns may come back";
const EDIT_REMEDY: &str = "restore it from Git, or remove it and the edit that it records becomes a conflict";

/// The records of one session, listed but not read.
#[derive(Debug, Default)]
pub struct SessionRecords {
    /// The file names of its tombstones, sorted.
    pub tombstones: Vec<String>,
    /// The file names of its edit records.
    edits: Vec<String>,
    /// The ids of its restores. A restore's file name says all that there is to know.
    pub restores: BTreeSet<Hash>,
}

static NO_RECORDS: SessionRecords =
    SessionRecords { tombstones: Vec::new(), edits: Vec::new(), restores: BTreeSet::new() };

/// The records of one project, listed but not read.
#[derive(Debug)]
pub struct Records {
    /// Their folder, relative to the mirror.
    pub path: String,
    dir: Option<Dir>,
    by_session: HashMap<String, SessionRecords>,
}

impl Records {
    pub fn list(mirror: &Mirror, project: &str) -> Result<Self> {
        let path = format!("{}/tombstones", shared_state(project));
        let dir = mirror.folder(&path)?;
        let mut by_session = HashMap::<_, SessionRecords>::new();
        for (name, _) in names_in(dir.as_ref())? {
            let Some((key, hash, kind)) = split_name(&name) else { continue };
            let session = by_session.entry(key.to_owned()).or_default();
            match kind {
                TOMBSTONE => session.tombstones.push(name),
                EDIT => session.edits.push(name),
                RESTORE => session.restores.extend([hash]),
                _ => {}
            }
        }
        Ok(Self { path, dir, by_session })
    }

    /// The records of the session `file`.
    pub fn of(&self, file: &str) -> &SessionRecords {
        // Most projects have none, which spares hashing every file name.
        if self.by_session.is_empty() {
            return &NO_RECORDS;
        }
        self.by_session.get(&session_key(file)).unwrap_or(&NO_RECORDS)
    }

    pub fn sessions(&self) -> impl Iterator<Item = &SessionRecords> {
        self.by_session.values()
    }

    pub fn read_tombstones(&self, session: &SessionRecords) -> Result<Vec<Tombstone>> {
        self.read(&session.tombstones, TOMBSTONE_REMEDY, StoredTombstone::into_tombstone)
    }

    pub fn read_edits(&self, session: &SessionRecords) -> Result<Edits> {
        let records = self.read(&session.edits, EDIT_REMEDY, |stored: StoredEdits| Some(stored.lines))?;
        Ok(Edits::new(records.concat()))
    }

    /// Reads the files `names`, checks each against its name, and converts it.
    fn read<S: Serialize + DeserializeOwned, T>(
        &self,
        names: &[String],
        remedy: &str,
        convert: impl Fn(S) -> Option<T>,
    ) -> Result<Vec<T>> {
        let Some(dir) = &self.dir else { return Ok(Vec::new()) };
        let mut records = Vec::new();
        for name in names {
            let expected = split_name(name).map(|(_, hash, _)| hash);
            let intact = read_json(dir, name, remedy)?.filter(|stored| Some(Hash::of(&json_line(stored))) == expected);
            let damaged = || Error::damaged(&dir.path().join(name), "its content does not match its name", remedy);
            records.push(intact.and_then(&convert).ok_or_else(damaged)?);
        }
        Ok(records)
    }
}

/// The name of a record of this `kind` for the session `file`.
pub fn record_name(file: &str, hash: Hash, kind: &str) -> String {
    format!("{}-{hash}.{kind}", session_key(file))
}

/// The session key, hash and kind in the name of a record.
fn split_name(name: &str) -> Option<(&str, Hash, &str)> {
    let (stem, kind) = name.rsplit_once('.')?;
    let (key, hash) = stem.split_once('-')?;
    Some((key, hash.parse().ok()?, kind))
}

fn session_key(file: &str) -> String {
    Hash::of(file.as_bytes()).to_string()[..16].to_owned()
}
