//! The state of a store as a whole.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pwarc_core::time::format_iso;
use pwarc_store::Store;
use serde::Serialize;

use super::{Session, Settings, Skipped, Total, each, problems};

const DAY_SECONDS: u64 = 24 * 60 * 60;

/// A store's sizes and settings, and what is due for archiving.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    /// The store's folder.
    store: Cow<'a, str>,
    /// The folder of Pi's sessions.
    sessions: Cow<'a, str>,
    live: Total,
    archived: Total,
    packages: Total,
    saved_bytes: u64,
    cache_bytes: u64,
    settings: Settings,
    /// What an automatic pass would archive now.
    candidates: Vec<Session<'a>>,
    /// What is due as well, but would be left.
    skipped: Vec<Skipped<'a>>,
    /// For each agent, what a pass for that agent would take now.
    old: BTreeMap<&'static str, Total>,
    expiring: Vec<Expiring>,
    /// What could not be read.
    problems: Vec<String>,
}

impl<'a> Status<'a> {
    /// The JSON form of `status`, which is that of `store`.
    pub fn new(store: &'a Store, status: &'a pwarc_store::Status) -> Self {
        Self {
            store: store.root().to_string_lossy(),
            sessions: store.sessions_root().to_string_lossy(),
            live: Total::from(&status.live),
            archived: Total::from(&status.archived),
            packages: Total::from(&status.packages),
            saved_bytes: status.saved,
            cache_bytes: status.cache.total(),
            settings: Settings::from(&status.settings),
            candidates: each(&status.candidates),
            skipped: each(&status.skipped),
            old: status.old.iter().map(|(agent, total)| (agent.name(), Total::from(total))).collect(),
            expiring: each(&status.expiring),
            problems: problems(&status.problems),
        }
    }
}

/// The live sessions that their agent will delete by itself, and of which the store has no copy.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct Expiring {
    agent: &'static str,
    count: u64,
    size_bytes: u64,
    cleanup_days: u64,
    /// From when the first of them may be deleted.
    first: String,
}

impl From<&pwarc_store::Expiring> for Expiring {
    fn from(expiring: &pwarc_store::Expiring) -> Self {
        Self {
            agent: expiring.agent.name(),
            count: expiring.sessions.count,
            size_bytes: expiring.sessions.bytes,
            cleanup_days: expiring.cleanup_age.as_secs() / DAY_SECONDS,
            first: format_iso(expiring.first),
        }
    }
}
