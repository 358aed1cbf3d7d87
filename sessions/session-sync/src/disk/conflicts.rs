//! The conflict archive: for each conflict a record, and snapshots of both sides and of the baseline.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use pwarc_core::Digest;
use pwarc_core::fs::Dir;
use serde::{Deserialize, Serialize};

use super::mirror::{Mirror, shard};
use super::{Format, SESSION_LIMIT, json_line, names_in, read_json};
use crate::error::{Error, ErrorKind, Result};

/// The endings of a conflict's snapshots, in the order of [`Record::snapshots`].
pub const SNAPSHOTS: [&str; 3] = ["local", "external", "baseline"];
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
    /// The folder of its snapshots, `<id>.local` and `<id>.external`. A side that had no file has no snapshot.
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

/// It holds nothing about the machine or the time, so that finding a conflict again adds no second record.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format_version: Format,
    pub file: String,
    pub kind: ConflictKind,
    pub reason: String,
    /// The SHA-256 of each of [`SNAPSHOTS`] that exists.
    pub snapshots: [Option<String>; 3],
}

impl Record {
    pub fn id(&self) -> String {
        Digest::of(&json_line(&(&self.file, self.kind, &self.snapshots))).to_string()[..ID_DIGITS].to_owned()
    }
}

/// The conflicts of one project, listed but not read.
#[derive(Debug)]
pub struct Conflicts {
    /// Their folder, relative to the sync root.
    pub path: String,
    pub ids: BTreeSet<String>,
    dir: Option<Dir>,
}

impl Conflicts {
    pub fn list(mirror: &Mirror, project: &str) -> Result<Self> {
        let path = format!("{}/conflicts", shard(project));
        let dir = mirror.folder(&path)?;
        let id = |(name, _): (String, _)| name.strip_suffix(".json").filter(|id| id.len() == ID_DIGITS).map(Into::into);
        Ok(Self { ids: names_in(dir.as_ref())?.into_iter().filter_map(id).collect(), path, dir })
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        let (dir, name) = (self.dir()?, format!("{id}.json"));
        let record = read_json::<Record>(dir, &name, REMEDY)?.filter(|record| record.id() == id);
        record.ok_or_else(|| Error::damaged(&dir.path().join(name), "its content does not match its name", REMEDY))
    }

    /// The bytes of snapshot `which` of [`SNAPSHOTS`], if the record has one.
    pub fn snapshot(&self, record: &Record, which: usize) -> Result<Option<Vec<u8>>> {
        let Some(digest) = &record.snapshots[which] else { return Ok(None) };
        let (dir, name) = (self.dir()?, format!("{}.{}", record.id(), SNAPSHOTS[which]));
        match dir.read(&name, SESSION_LIMIT)? {
            Some(bytes) if Digest::of(&bytes).to_string() == *digest => Ok(Some(bytes)),
            _ => Err(Error::damaged(&dir.path().join(name), "it is missing, or is not what was archived", REMEDY)),
        }
    }

    fn dir(&self) -> Result<&Dir> {
        self.dir.as_ref().ok_or_else(|| Error::new(ErrorKind::NotFound, "this project has no conflicts"))
    }
}
