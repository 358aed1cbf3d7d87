//! What one machine remembers of one project: the index, baselines and backups. None of it is in the mirror, because a
//! shared baseline would make "not pulled yet" look like "deleted".

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{Dir, Existing, Kind, Stamp, optional};
use pwarc_core::{Control, Hasher};
use serde::{Deserialize, Serialize};

use super::backups::REMOVED;
use super::files::{Format, SESSION_LIMIT, STATE_LIMIT, json_line, names_in, read_json};
use crate::error::{Error, Result};
use crate::merge::{Baseline, Hash};

const INDEX: &str = "index.json";
const BASELINES: &str = "baselines";
const REMEDY: &str =
    "remove this project's index.json there, and the next sync will merge both sides and delete nothing";

/// What the last sync left of one session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Row {
    /// The session id of the mirror's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The name of its file in `baselines`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// The stamp of the local file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<Stamp>,
    /// The digest in the archive record, if it was archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived: Option<String>,
    /// The stamp of the mirror's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Stamp>,
    /// The names of its tombstones, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tombstones: Vec<String>,
    /// The ids of its restores from an archive, on any machine.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub restores: BTreeSet<Hash>,
    /// When it was found missing and brought back for want of a confirmation, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_back: Option<u64>,
    /// The id of the conflict that this machine found in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    /// Whether it needs another look even if nothing above changes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
}

impl Row {
    /// Whether the last sync left the mirror's file with the entries of the baseline, and nothing to do.
    pub fn is_settled(&self) -> bool {
        self.baseline.is_some() && self.mirror.is_some() && self.conflict.is_none() && !self.pending
    }
}

/// The row of each session, by file name.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Index {
    format_version: Format,
    pub files: BTreeMap<String, Row>,
}

/// The state folder of one project, which may not exist yet.
#[derive(Debug)]
pub struct ProjectState {
    pub path: PathBuf,
    pub dir: Option<Dir>,
    machine: PathBuf,
    name: String,
    control: Control,
}

impl ProjectState {
    /// Opens the state of `project` in `machine`, the folder for one pair of mirror and sessions root.
    pub fn open(machine: &Path, project: &str, control: &Control) -> Result<Self> {
        let name = format!("projects/{project}");
        let dir = optional(Dir::open(machine, control).and_then(|machine| machine.open_dir(&name)))?;
        Ok(Self { path: machine.join(&name), dir, machine: machine.to_owned(), name, control: control.clone() })
    }

    /// The projects that have state in `machine`.
    pub fn list(machine: &Path, control: &Control) -> Result<Vec<String>> {
        let names = names_in(optional(Dir::open(machine.join("projects"), control))?.as_ref())?;
        Ok(names.into_iter().filter(|(_, kind)| *kind == Kind::Dir).map(|(name, _)| name).collect())
    }

    /// Whether any project in `machine` has been synced.
    pub fn any_in(machine: &Path, control: &Control) -> Result<bool> {
        let Some(projects) = optional(Dir::open(machine.join("projects"), control))? else { return Ok(false) };
        for (project, kind) in names_in(Some(&projects))? {
            if kind == Kind::Dir && projects.stat(Path::new(&project).join(INDEX))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn create(&self) -> io::Result<Dir> {
        self.dir.clone().map_or_else(|| Dir::create(&self.machine, &self.control)?.create_dir(&self.name), Ok)
    }

    pub fn index(&self) -> Result<Index> {
        Ok(self.dir.as_ref().map(|dir| read_json(dir, INDEX, REMEDY)).transpose()?.flatten().unwrap_or_default())
    }

    /// Replaces the index, and then removes the baselines that it no longer names.
    pub fn save(&self, index: &Index) -> io::Result<()> {
        let dir = self.create()?;
        dir.write(INDEX, &json_line(index), Existing::Replace)?;
        let Some(baselines) = optional(dir.open_dir(BASELINES))? else { return Ok(()) };
        let used: HashSet<_> = index.files.values().filter_map(|row| row.baseline.as_deref()).collect();
        let names = names_in(Some(&baselines))?;
        names.iter().filter(|(name, _)| !used.contains(&**name)).try_for_each(|(name, _)| baselines.remove_file(name))
    }

    /// The baseline called `name` of the session `file`.
    pub fn baseline(&self, file: &str, name: &str) -> Result<Baseline> {
        let path = baseline_path(name);
        let bytes = self.dir.as_ref().map(|dir| dir.read(&path, STATE_LIMIT)).transpose()?.flatten();
        let intact = bytes.filter(|bytes| baseline_name(file, bytes) == name);
        intact.and_then(|bytes| Baseline::from_bytes(&bytes)).ok_or_else(|| {
            Error::damaged(&self.path.join(path), "it is missing, or its content does not match its name", REMEDY)
        })
    }

    /// The sessions of which deleted entries are kept.
    pub fn removed(&self) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for (file, _) in names_in(self.folder(REMOVED)?.as_ref())? {
            if !names_in(self.folder(&format!("{REMOVED}/{file}"))?.as_ref())?.is_empty() {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// The path and bytes of each copy of `file` that holds deleted entries.
    pub fn removed_copies(&self, file: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let path = format!("{REMOVED}/{file}");
        let Some(dir) = self.folder(&path)? else { return Ok(Vec::new()) };
        let read = |(name, _)| Ok((format!("{path}/{name}"), dir.open_file(name)?.read_all(SESSION_LIMIT)?));
        names_in(Some(&dir))?.into_iter().map(read).collect()
    }

    pub fn folder(&self, path: &str) -> io::Result<Option<Dir>> {
        self.dir.as_ref().map_or(Ok(None), |dir| optional(dir.open_dir(path)))
    }
}

/// A baseline is named after its session and its content, so the index alone says which one is current.
pub fn baseline_name(file: &str, bytes: &[u8]) -> String {
    let mut hasher = Hasher::new();
    hasher.update(file.as_bytes());
    hasher.update(bytes);
    Hash::from(hasher.finish()).to_string()
}

pub fn baseline_path(name: &str) -> String {
    format!("{BASELINES}/{name}")
}
