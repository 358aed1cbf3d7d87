//! The store's sizes, and what needs attention.

use std::collections::HashSet;
use std::time::Duration;

use agent_session::Agent;
use pwarc_core::Control;

use crate::archive::{ArchiveOptions, Reason, Skipped};
use crate::cache::CacheUsage;
use crate::catalog::Catalog;
use crate::error::{Problem, Result};
use crate::file_row::FileRow;
use crate::session::Session;
use crate::settings::Settings;
use crate::store::Store;

/// A number of things and their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Total {
    /// How many there are.
    pub count: u64,
    /// Their length together.
    pub bytes: u64,
}

impl FromIterator<u64> for Total {
    fn from_iter<I: IntoIterator<Item = u64>>(sizes: I) -> Self {
        let add = |total: Self, size| Self { count: total.count + 1, bytes: total.bytes.saturating_add(size) };
        sizes.into_iter().fold(Self::default(), add)
    }
}

/// The live sessions that their agent will delete by itself, and of which the store has no equal copy.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiring {
    /// Their agent.
    pub agent: Agent,
    /// How long after its last change the agent deletes a session.
    pub cleanup_age: Duration,
    /// How many there are.
    pub sessions: Total,
    /// From when the first of them may be deleted, in milliseconds since 1970.
    pub first: i64,
}

/// The answer to [`Store::status`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Status {
    /// The settings.
    pub settings: Settings,
    /// The live sessions.
    pub live: Total,
    /// The archived sessions, at their original size and with their companion files.
    pub archived: Total,
    /// The packages that hold them.
    pub packages: Total,
    /// The bytes that archiving has freed: those of the archived files that are not live too, less the packages.
    pub saved: u64,
    /// What an automatic pass would archive now.
    pub candidates: Vec<Session>,
    /// What is due as well, but would be left.
    pub skipped: Vec<Skipped>,
    /// For each agent that has any, the sessions that a pass for that agent would archive now, or copy if its
    /// files are never removed.
    pub old: Vec<(Agent, Total)>,
    /// The sessions that are at risk from their own agent.
    pub expiring: Vec<Expiring>,
    /// The size of the cache.
    pub cache: CacheUsage,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

impl Store {
    /// The store's sizes and settings, and what is due for archiving.
    ///
    /// # Errors
    /// As for [`list`](Self::list) and [`settings`](Self::settings).
    pub fn status(&self, control: &Control) -> Result<Status> {
        let catalog = self.catalog(control)?;
        let settings = self.settings(control)?;
        let choice = self.choose(&catalog, &ArchiveOptions::new().agents(&self.agents), &settings, control)?;
        let automatic = settings.archive_agents();
        let is_automatic = |session: &Session| session.agent.is_some_and(|agent| automatic.contains(&agent));
        let old_of = |&agent: &Agent| {
            let uncopied =
                choice.skipped.iter().filter(|left| left.reason == Reason::CopyOnly && !left.session.has_archived_copy);
            let sessions = choice.taken.iter().copied().chain(uncopied.map(|left| &left.session));
            let sessions = sessions.filter(|session| session.agent == Some(agent));
            Some((agent, sessions.map(|session| session.size).collect::<Total>())).filter(|(_, total)| total.count > 0)
        };
        let total = |archived| {
            let sessions = catalog.sessions.iter().filter(|session| session.archived.is_some() == archived);
            sessions.map(|session| session.size).collect::<Total>()
        };
        let mut archived = total(true);
        archived.bytes =
            catalog.companions.all().iter().map(|file| file.size).fold(archived.bytes, u64::saturating_add);
        let packages: Total = catalog.packages.iter().map(|(_, size)| *size).collect();
        Ok(Status {
            settings,
            live: total(false),
            archived,
            packages,
            saved: bytes_only_archived(&catalog).saturating_sub(packages.bytes),
            candidates: choice.taken.iter().copied().filter(|session| is_automatic(session)).cloned().collect(),
            old: self.agents.iter().filter_map(old_of).collect(),
            skipped: choice.skipped.into_iter().filter(|skipped| is_automatic(&skipped.session)).collect(),
            expiring: self.agents.iter().filter_map(|&agent| self.expiring(agent, &catalog, control)).collect(),
            cache: self.cache_usage(control)?,
            problems: catalog.problems,
        })
    }

    fn expiring(&self, agent: Agent, catalog: &Catalog, control: &Control) -> Option<Expiring> {
        let cleanup_age = agent.files().cleanup_age(&self.environment, control)?;
        let is_at_risk = |session: &&Session| {
            session.agent == Some(agent) && session.archived.is_none() && !session.has_archived_copy
        };
        let at_risk = catalog.sessions.iter().filter(is_at_risk);
        let oldest = at_risk.clone().map(|session| session.files.latest.mtime_ms as i64).min()?;
        let first = oldest.saturating_add(cleanup_age.as_millis().try_into().unwrap_or(i64::MAX));
        Some(Expiring { agent, cleanup_age, sessions: at_risk.map(|session| session.size).collect(), first })
    }
}

/// The original size of the archived files that have no live counterpart. A file with several versions counts once.
fn bytes_only_archived(catalog: &Catalog) -> u64 {
    let is_live_too = |file: &FileRow| {
        catalog.files_with_id(&file.id).iter().any(|other| !other.is_archived() && other.name() == file.name())
    };
    let mut seen = HashSet::new();
    let files = catalog.files().iter().filter(|file| file.is_archived() && !is_live_too(file));
    let files = files.filter(|file| seen.insert(file.path_bytes()));
    let with_companions = files.flat_map(|file| catalog.companions.latest_of(file).chain([file]));
    with_companions.map(|file| file.size).fold(0, u64::saturating_add)
}
