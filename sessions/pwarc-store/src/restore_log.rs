//! What this machine remembers of its restores: when a session came back, and into which project.
//!
//! A restored file keeps its bytes, so it still shows its old times and the project path of its old machine. The log
//! is `restored.json` in the machine's local state. Losing it loses no session.

use std::collections::BTreeMap;
use std::io::Write;

use agent_session::Agent;
use agent_session::places::Environment;
use archive_record::LocalLock;
use pwarc_core::fs::{Dir, Existing, optional};
use pwarc_core::{Control, Limit};
use serde::{Deserialize, Serialize};

use crate::error::Result;

const FILE: &str = "restored.json";
const LIMIT: Limit = Limit::new("the size of the log of restores", 256 << 20);
/// A row that has nothing but a time is dropped after ten years.
const MAX_AGE_MS: i64 = 3653 * 24 * 60 * 60 * 1000;

/// By the agent's name, and then by session id.
#[derive(Default, Serialize, Deserialize)]
pub struct RestoreLog(BTreeMap<String, BTreeMap<String, Restore>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restore {
    /// When it happened, in milliseconds since 1970.
    pub time: i64,
    /// The project that the session's file names, and the one that it was restored into, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<(String, String)>,
}

impl RestoreLog {
    /// The log. It is empty if its file is missing or damaged.
    pub fn read(environment: &Environment, control: &Control) -> Result<Self> {
        let Some(dir) = optional(Dir::open(environment.local_state_dir(), control))? else {
            return Ok(Self::default());
        };
        let bytes = dir.read(FILE, LIMIT)?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn get(&self, agent: Option<Agent>, id: &str) -> Option<&Restore> {
        self.0.get(agent?.name())?.get(id)
    }

    /// Adds rows to the file. The lock keeps two processes from doing so at once.
    pub fn add(
        rows: Vec<(Agent, &str, Restore)>,
        _: &LocalLock,
        environment: &Environment,
        control: &Control,
    ) -> Result<()> {
        let Some(now) = rows.first().map(|(.., restore)| restore.time) else { return Ok(()) };
        let mut log = Self::read(environment, control)?;
        for (agent, id, restore) in rows {
            log.0.entry(agent.name().to_owned()).or_default().insert(id.to_owned(), restore);
        }
        for rows in log.0.values_mut() {
            rows.retain(|_, restore| restore.moved.is_some() || now.saturating_sub(restore.time) < MAX_AGE_MS);
        }
        let bytes = serde_json::to_vec(&log).map_err(std::io::Error::from)?;
        let dir = Dir::open(environment.local_state_dir(), control)?;
        if log.0.values().flat_map(BTreeMap::values).any(|restore| restore.moved.is_some()) {
            return Ok(dir.write(FILE, &bytes, Existing::Replace)?);
        }
        // If a power cut takes a log of times alone, sessions are merely archived again sooner, so it is not synced.
        let mut file = dir.atomic(FILE, Existing::Replace)?;
        file.write_all(&bytes)?;
        Ok(file.commit_unsynced()?)
    }
}
