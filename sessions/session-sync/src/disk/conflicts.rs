//! The conflicts in the mirror: for each conflict a record, and snapshots of both sides and of the baseline.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use pwarc_core::Digest;
use pwarc_core::fs::Dir;
use serde::{Deserialize, Serialize};

use super::files::{Format, SESSION_LIMIT, json_line, names_in, read_json};
use super::mirror::{Mirror, shared_state};
use crate::error::{Error, ErrorKind, Result};

const ID_DIGITS: usize = 12;
const REMEDY: &str = "remove the files of that conflict, and the next sync will record it again";

/// An open conflict.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// Its id, for [`Syncer::resolve`](crate::Syncer::resolve).
    pub id: String,
    /// The session's file name.
    pub file: String,
    /// What sort of conflict it is.
    pub kind: ConflictKind,
    /// What is wrong, in words.
    pub reason: String,
    /// Whether this machine recorded it. A conflict is resolved on the machine that did.
    pub here: bool,
    /// The folder of its snapshots, `<id>.local` and, for the mirror's version, `<id>.external`. A side that had no
    /// file has no snapshot.
    pub folder: PathBuf,
}

/// The sorts of [`Conflict`]. Each prints as its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ConflictKind {
    /// A file is not a valid session of this project.
    Invalid,
    /// One session id has two file names, or one file name has two ids.
    Identity,
    /// The two versions cannot be merged without a guess.
    Diverged,
    /// The file was deleted on one side and changed on the other.
    Deletion,
    /// The local file lacks a side branch, which was either removed on purpose or lost when another copy was put over
    /// the file. [`Local`](crate::Resolution::Local) deletes the missing entries everywhere, and the other resolutions
    /// bring them back. All three keep every other entry of both sides.
    Missing,
}

impl fmt::Display for ConflictKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Invalid => "invalid",
            Self::Identity => "identity",
            Self::Diverged => "diverged",
            Self::Deletion => "deletion",
            Self::Missing => "missing",
        })
    }
}

/// The copies that are kept beside a conflict's record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Snapshot {
    Local,
    Mirror,
    Baseline,
}

impl Snapshot {
    pub const ALL: [Self; 3] = [Self::Local, Self::Mirror, Self::Baseline];

    /// The ending of its file name.
    pub fn ending(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Mirror => "external",
            Self::Baseline => "baseline",
        }
    }
}

/// A conflict as its file has it. It names no machine and no time, so finding a conflict again adds no second record.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConflictRecord {
    pub format_version: Format,
    pub file: String,
    pub kind: ConflictKind,
    pub reason: String,
    /// The SHA-256 of each of [`Snapshot::ALL`] that exists.
    pub snapshots: [Option<String>; 3],
}

impl ConflictRecord {
    pub fn digest(&self, snapshot: Snapshot) -> Option<&String> {
        self.snapshots[snapshot as usize].as_ref()
    }

    pub fn id(&self) -> String {
        Digest::of(&json_line(&(&self.file, self.kind, &self.snapshots))).to_string()[..ID_DIGITS].to_owned()
    }
}

/// The conflicts of one project, listed but not read.
#[derive(Debug)]
pub struct Conflicts {
    /// Their folder, relative to the mirror.
    pub path: String,
    pub ids: BTreeSet<String>,
    dir: Option<Dir>,
}

impl Conflicts {
    pub fn list(mirror: &Mirror, project: &str) -> Result<Self> {
        let path = format!("{}/conflicts", shared_state(project));
        let dir = mirror.folder(&path)?;
        let id = |(name, _): (String, _)| name.strip_suffix(".json").filter(|id| id.len() == ID_DIGITS).map(Into::into);
        Ok(Self { ids: names_in(dir.as_ref())?.into_iter().filter_map(id).collect(), path, dir })
    }

    pub fn record(&self, id: &str) -> Result<ConflictRecord> {
        let dir = self.dir()?;
        let name = format!("{id}.json");
        let record = read_json::<ConflictRecord>(dir, &name, REMEDY)?.filter(|record| record.id() == id);
        record.ok_or_else(|| Error::damaged(&dir.path().join(name), "its content does not match its name", REMEDY))
    }

    /// The bytes of a snapshot, if the record has one.
    pub fn snapshot(&self, record: &ConflictRecord, snapshot: Snapshot) -> Result<Option<Vec<u8>>> {
        let Some(digest) = record.digest(snapshot) else { return Ok(None) };
        let dir = self.dir()?;
        let name = format!("{}.{}", record.id(), snapshot.ending());
        match dir.read(&name, SESSION_LIMIT)? {
            Some(bytes) if Digest::of(&bytes).to_string() == *digest => Ok(Some(bytes)),
            _ => Err(Error::damaged(&dir.path().join(name), "it is missing, or is not what was recorded", REMEDY)),
        }
    }

    fn dir(&self) -> Result<&Dir> {
        self.dir.as_ref().ok_or_else(|| Error::new(ErrorKind::NotFound, "this project has no conflicts"))
    }
}
