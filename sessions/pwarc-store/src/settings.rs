//! The store's settings.

use std::io;
use std::path::Path;

use agent_session::Agent;
use pwarc_core::Control;
use pwarc_core::json::{Json, Object, read_settings};

use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

const AGE: &str = "archiveAgeDays";
const SIZE: &str = "maxLiveSizeMb";
const AGENTS: &str = "archiveAgents";
const DENSE: &str = "archiveDense";
const AUTO: &str = "autoArchive";
const INTERVAL: &str = "autoArchiveIntervalH";
const KEYS: [&str; 6] = [AGE, SIZE, AGENTS, DENSE, AUTO, INTERVAL];

/// An unknown key that shares this much of its spelling with one of ours is taken for a mistyped one.
const MIN_SIMILARITY: f64 = 0.7;

/// What `config/settings.json` says. The file is only ever read, so the keys of other programs stay.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// `archiveAgeDays`: a session is due after this many days without activity. 90 by default.
    pub archive_age_days: f64,
    /// `maxLiveSizeMb`: a session is due above this many MiB. 20 by default.
    pub max_live_size_mb: f64,
    /// `archiveDense`: whether packages are dense unless a pass says otherwise. They are not by default.
    pub archive_dense: bool,
    /// `autoArchive`: whether a server archives by itself. It does by default.
    pub auto_archive: bool,
    /// `autoArchiveIntervalH`: the hours between a server's passes, above 0. 6 by default.
    pub auto_archive_interval_h: f64,
    /// For each of [`Agent::ALL`], whether `archiveAgents` names it.
    agents: [bool; Agent::ALL.len()],
}

impl Settings {
    /// `archiveAgents`: the agents whose due sessions a pass takes, unless it names others. Pi by default.
    pub fn archive_agents(&self) -> Vec<Agent> {
        Agent::ALL.iter().zip(self.agents).filter_map(|(&agent, is_named)| is_named.then_some(agent)).collect()
    }
}

impl Store {
    /// The settings as they are now.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] if the file or one of its values cannot be understood: a guess could move files.
    pub fn settings(&self, control: &Control) -> Result<Settings> {
        let path = self.layout.settings();
        let json = Json::Object(read_object(&path, control)?);
        let wrong = |key: &str, wanted: &str| invalid(&path, format!("{key} must be {wanted}, not {}", json[key]));
        let number = |key, default, wanted, is_allowed: fn(f64) -> bool| match &json[key] {
            Json::Null => Ok(default),
            value => value.as_f64().filter(|&n| n.is_finite() && is_allowed(n)).ok_or_else(|| wrong(key, wanted)),
        };
        let flag = |key, default| match &json[key] {
            Json::Null => Ok(default),
            value => value.as_bool().ok_or_else(|| wrong(key, "true or false")),
        };
        let agents = agents_in(&json[AGENTS]).ok_or_else(|| {
            let names: Vec<_> = Agent::ALL.iter().map(|agent| agent.name()).collect();
            wrong(AGENTS, &format!("a list of names from {names:?}"))
        })?;
        Ok(Settings {
            archive_age_days: number(AGE, 90.0, "a number from 0", |n| n >= 0.0)?,
            max_live_size_mb: number(SIZE, 20.0, "a number from 0", |n| n >= 0.0)?,
            archive_dense: flag(DENSE, false)?,
            auto_archive: flag(AUTO, true)?,
            auto_archive_interval_h: number(INTERVAL, 6.0, "a number above 0", |n| n > 0.0)?,
            agents: std::array::from_fn(|index| agents.contains(&Agent::ALL[index])),
        })
    }

    /// A sentence for each key in the settings that has no effect and resembles one that has. Other unknown keys are
    /// not mentioned, because pi-web keeps the settings of its other features in the same file.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn settings_warnings(&self, control: &Control) -> Result<Vec<String>> {
        let path = self.layout.settings();
        let mut warnings = Vec::new();
        for (key, _) in read_object(&path, control)?.iter() {
            let key = key.to_string();
            if let Some(meant) = similar_key(&key) {
                warnings.push(format!("{} has the unknown key {key:?}; did you mean {meant:?}?", path.display()));
            }
        }
        Ok(warnings)
    }
}

fn agents_in(list: &Json<'_>) -> Option<Vec<Agent>> {
    match list {
        Json::Null => Some(vec![Agent::Pi]),
        list => list.as_array()?.iter().map(|name| Agent::from_name(&name.as_str_lossy()?)).collect(),
    }
}

/// The key that was probably meant, unless `typed` is one of ours or like none of them.
fn similar_key(typed: &str) -> Option<&'static str> {
    let similarity = |key: &str| strsim::normalized_damerau_levenshtein(&typed.to_lowercase(), &key.to_lowercase());
    let closest = KEYS.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)))?;
    (closest != typed && similarity(closest) >= MIN_SIMILARITY).then_some(closest)
}

/// The JSON object in a file. A missing or empty file has no members.
pub(crate) fn read_object(path: &Path, control: &Control) -> Result<Object<'static>> {
    match read_settings(path, control) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Error::new(ErrorKind::Invalid, error)),
        other => Ok(other?.unwrap_or_default()),
    }
}

pub(crate) fn invalid(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot use {}: {problem}", path.display()))
}
