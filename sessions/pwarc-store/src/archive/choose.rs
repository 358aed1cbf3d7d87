//! Which sessions an archiving pass takes, and which it must leave.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use agent_session::Agent;
use agent_session::files::is_compressed;
use agent_session::open::OpenSessions;
use pwarc_core::Control;
use pwarc_core::ids::Purpose;
use pwarc_core::time::to_millis;

use super::options::ArchiveOptions;
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Failure, Result};
use crate::file_row::FileRow;
use crate::session::Session;
use crate::settings::Settings;
use crate::store::Store;

const HOUR_MS: f64 = 3_600_000.0;
const DAY_MS: f64 = 24.0 * HOUR_MS;
const MIB: f64 = 1_048_576.0;

/// Why a session that was due or named stays as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The process with this id has it open.
    Open(u32),
    /// Its agent holds the lock on it, or on Windows has its file open.
    Locked,
    /// A process of its agent, with this id, runs in its project and may have loaded it.
    AgentRunning(u32),
    /// One of its files changed in the last hour, and it was not named.
    Recent,
    /// One of its files changed while it was archived.
    Changed,
    /// A live session continues it, and could not be resumed without it.
    Needed,
    /// It is [a fragment](Session::is_fragment) of an archived session.
    Fragment,
    /// Its file is a symbolic link. Removing that would free nothing, and restoring could not make it again.
    Link,
    /// Its agent has compressed it.
    Compressed,
    /// The files of its agent are only ever copied.
    CopyOnly,
    /// Its path is not UTF-8, so a package cannot say where it goes back to.
    Name,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(pid) => write!(f, "it is open in process {pid}"),
            Self::Locked => f.write_str("its agent has it open"),
            Self::AgentRunning(pid) => write!(f, "its agent is running in its project (process {pid})"),
            Self::Recent => f.write_str("it changed in the last hour"),
            Self::Changed => f.write_str("it changed while it was being archived"),
            Self::Needed => f.write_str("a live fork continues it, and could not be resumed without it"),
            Self::Fragment => f.write_str("it continues an archived session; restore that to join the two"),
            Self::Link => f.write_str("its file is a symbolic link"),
            Self::Compressed => f.write_str("its agent has compressed it already"),
            Self::CopyOnly => {
                f.write_str("the sessions of its agent can be copied into the store, but are never removed")
            }
            Self::Name => f.write_str("its path is not UTF-8, so it could not be restored under its name; rename it"),
        }
    }
}

/// A session that was due or named, and stays as it is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Skipped {
    /// The session.
    pub session: Session,
    /// Why.
    pub reason: Reason,
}

impl Skipped {
    pub(super) fn new(session: &Session, reason: Reason) -> Self {
        Self { session: session.clone(), reason }
    }
}

/// The sessions that were due or named, sorted by what happens to them.
pub struct Choice<'a> {
    /// Oldest first.
    pub taken: Vec<&'a Session>,
    pub skipped: Vec<Skipped>,
    /// The sessions of which it cannot be told whether they are open.
    pub failed: Vec<Failure>,
    /// Named sessions that have no live file any more.
    pub archived_already: Vec<&'a Session>,
    pub rules: Rules,
}

/// What decides whether a session may be taken.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    now_ms: f64,
    age_days: f64,
    /// Whether the user named the sessions.
    named: bool,
    /// Whether the originals stay.
    pub keep: bool,
}

impl Rules {
    fn is_older(self, time_ms: i64, days: f64) -> bool {
        days == 0.0 || self.now_ms - time_ms as f64 > days * DAY_MS
    }

    pub fn is_too_recent(self, file: &FileRow) -> bool {
        !self.named && !self.keep && self.now_ms - file.mtime_ms < HOUR_MS
    }
}

/// Finds the reasons for which sessions have to stay. It looks at each agent's processes once, when first asked.
pub struct Guard<'a> {
    store: &'a Store,
    rules: Rules,
    control: &'a Control,
    open: HashMap<Agent, Result<OpenSessions>>,
}

impl<'a> Guard<'a> {
    pub fn new(store: &'a Store, rules: Rules, control: &'a Control) -> Self {
        Self { store, rules, control, open: HashMap::new() }
    }

    /// Why the live `session` has to stay, if it does. `companions` are its companion files, as far as they are known.
    pub fn objection<'f>(
        &mut self,
        session: &'f Session,
        companions: impl Iterator<Item = &'f FileRow> + Clone,
    ) -> Result<Option<Reason>> {
        let Self { store, rules, control, .. } = *self;
        let mut files = session.files.own().map(|file| &**file).chain(companions);
        if files.clone().any(|file| file.path.to_str().is_none()) {
            return Ok(Some(Reason::Name));
        }
        if rules.keep {
            return Ok(None);
        }
        let Some(agent) = session.agent.filter(|agent| agent.files().profile().allows_removal) else {
            return Ok(Some(Reason::CopyOnly));
        };
        let open = self.open_sessions(agent)?;
        if let Some(holder) = files.clone().find_map(|file| open.holders(&file.path).next()) {
            return Ok(Some(Reason::Open(holder.pid)));
        }
        if files.clone().any(|file| open.has_unnamed_writer(&file.path)) {
            return Ok(Some(Reason::Locked));
        }
        for id in session.own_ids() {
            if agent.files().is_locked(id, &store.environment, control)? {
                return Ok(Some(Reason::Locked));
            }
        }
        Ok(if session.is_fragment {
            Some(Reason::Fragment)
        } else if files.clone().any(FileRow::is_link) {
            Some(Reason::Link)
        } else if is_compressed(&session.path) || !session.files.other_versions.is_empty() {
            // A second copy of a page is left while the agent compresses it, and must not stay behind alone.
            Some(Reason::Compressed)
        } else if let Some(pid) = running_in_project(session, open, rules) {
            Some(Reason::AgentRunning(pid))
        } else {
            files.any(|file| rules.is_too_recent(file)).then_some(Reason::Recent)
        })
    }

    fn open_sessions(&mut self, agent: Agent) -> Result<&OpenSessions> {
        let looked = match self.open.entry(agent) {
            Entry::Occupied(looked) => looked.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(OpenSessions::of(agent, &self.store.environment, self.control).map_err(Error::from))
            }
        };
        looked.as_ref().map_err(Error::duplicate)
    }
}

/// A process that runs in the session's project and may have loaded it without saying so.
fn running_in_project(session: &Session, open: &OpenSessions, rules: Rules) -> Option<u32> {
    // However low the threshold is set, today's session may be the one that a running agent has loaded.
    if rules.is_older(session.last_activity, rules.age_days.max(1.0)) {
        return None;
    }
    let project = Path::new(session.cwd.as_deref()?);
    // For a session that the user has named, only a process that has not marked its own session counts.
    if rules.named { open.unmarked_in(project) } else { open.running_in(project) }
}

impl Session {
    /// Its id and those of its subagents, each of which the agent may lock.
    pub(crate) fn own_ids(&self) -> Vec<&str> {
        let mut ids: Vec<_> = self.files.own().map(|file| &*file.id).collect();
        ids.dedup();
        ids
    }
}

impl Store {
    pub(crate) fn choose<'a>(
        &self,
        catalog: &'a Catalog,
        options: &ArchiveOptions,
        settings: &Settings,
        control: &Control,
    ) -> Result<Choice<'a>> {
        let rules = Rules {
            now_ms: to_millis(SystemTime::now()) as f64,
            age_days: threshold("the age in days", options.age_days.unwrap_or(settings.archive_age_days))?,
            named: !options.ids.is_empty(),
            keep: options.keep,
        };
        let max_size = threshold("the size in MiB", options.max_size_mb.unwrap_or(settings.max_live_size_mb))? * MIB;
        let wanted = if rules.named {
            named_sessions(catalog, &options.ids)?
        } else {
            let agents = options.agents_to_read(settings);
            let is_wanted = |session: &&Session| {
                session.archived.is_none()
                    && session.agent.is_some_and(|agent| agents.contains(&agent))
                    && is_due(session, catalog, rules, max_size)
            };
            catalog.sessions.iter().filter(is_wanted).collect()
        };
        let (mut live, archived_already): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|session| session.archived.is_none());
        live.sort_by_key(|session| session.last_activity);

        let mut choice = Choice { taken: Vec::new(), skipped: Vec::new(), failed: Vec::new(), archived_already, rules };
        let mut guard = Guard::new(self, rules, control);
        for session in live {
            match guard.objection(session, std::iter::empty()) {
                Ok(None) => choice.taken.push(session),
                Ok(Some(reason)) => choice.skipped.push(Skipped::new(session, reason)),
                Err(error) => choice.failed.push(Failure::new(session.key(), error)?),
            }
        }
        choice.leave_what_is_needed(catalog);
        Ok(choice)
    }
}

impl ArchiveOptions {
    /// The agents whose sessions the pass may take.
    pub(super) fn agents_to_read(&self, settings: &Settings) -> Vec<Agent> {
        if !self.ids.is_empty() {
            Agent::ALL.to_vec()
        } else if self.agents.is_empty() {
            settings.archive_agents()
        } else {
            self.agents.clone()
        }
    }
}

impl Choice<'_> {
    /// Gives up each taken session that a session which stays live depends on.
    pub fn leave_what_is_needed(&mut self, catalog: &Catalog) {
        if self.rules.keep {
            return;
        }
        // A session that is given up may itself depend on another, so this goes on until nothing changes.
        loop {
            let taken: HashSet<_> = self.taken.iter().map(|session| &*session.path).collect();
            let staying =
                catalog.sessions.iter().filter(|session| session.archived.is_none() && !taken.contains(&*session.path));
            let needed: HashSet<_> =
                staying.flat_map(|session| &session.files.ancestors).map(|ancestor| &*ancestor.file.path).collect();
            let is_needed = |session: &mut &Session| session.paths().any(|path| needed.contains(path));
            let given_up: Vec<_> = self.taken.extract_if(.., is_needed).collect();
            if given_up.is_empty() {
                return;
            }
            self.skipped.extend(given_up.into_iter().map(|session| Skipped::new(session, Reason::Needed)));
        }
    }
}

/// For each id its live copy, or else its preferred archived one. Each session comes once.
fn named_sessions<'a>(catalog: &'a Catalog, ids: &[String]) -> Result<Vec<&'a Session>> {
    let mut sessions = Vec::new();
    let mut seen = HashSet::new();
    for id in ids {
        let copies = catalog.resolve(id, Purpose::Read)?;
        let session = *copies.iter().find(|copy| copy.archived.is_none()).unwrap_or(&copies[0]);
        if seen.insert(session.files.latest.key()) {
            sessions.push(session);
        }
    }
    Ok(sessions)
}

fn is_due(session: &Session, catalog: &Catalog, rules: Rules, max_size: f64) -> bool {
    // Restoring a session counts as using it, however old or large it is.
    let restore = catalog.restores.get(session.agent, &session.id).filter(|_| !rules.keep);
    let was_just_restored = restore.is_some_and(|restore| !rules.is_older(restore.time, rules.age_days));
    !was_just_restored && (rules.is_older(session.last_activity, rules.age_days) || session.size as f64 > max_size)
}

fn threshold(what: &str, value: f64) -> Result<f64> {
    if value >= 0.0 {
        return Ok(value);
    }
    Err(Error::new(ErrorKind::Invalid, format!("{what} must be a number from 0, not {value}")))
}
