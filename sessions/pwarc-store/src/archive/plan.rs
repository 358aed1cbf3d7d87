//! Which sessions an archiving pass takes, and which it must leave.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agent_session::Agent;
use agent_session::open::OpenSessions;
use pwarc_core::Control;
use pwarc_core::time::to_millis;
use pwarc_format::Compression;

use super::folders::Folders;
use crate::catalog::Catalog;
use crate::{Error, ErrorKind, Failure, Problem, Result, Session, Store, live};

const HOUR_MS: f64 = 3_600_000.0;
const DAY_MS: f64 = 24.0 * HOUR_MS;
const MIB: f64 = 1_048_576.0;

/// What to archive, and how. The default is the automatic pass: Pi's sessions that are due by the store's settings.
#[derive(Debug, Clone, Default)]
pub struct ArchiveOptions {
    ids: Vec<String>,
    age_days: Option<f64>,
    max_size_mb: Option<f64>,
    agents: Vec<Agent>,
    pub(super) keep: bool,
    pub(super) compression: Compression,
}

impl ArchiveOptions {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes these sessions, of any agent, age and size, in place of those that are due. None leaves it automatic.
    #[must_use]
    pub fn ids(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: ids.into_iter().map(Into::into).collect(), ..self }
    }

    /// In place of the setting `archiveAgeDays`.
    #[must_use]
    pub fn age_days(self, days: impl Into<Option<f64>>) -> Self {
        Self { age_days: days.into(), ..self }
    }

    /// In place of the setting `maxLiveSizeMb`.
    #[must_use]
    pub fn max_size_mb(self, mib: impl Into<Option<f64>>) -> Self {
        Self { max_size_mb: mib.into(), ..self }
    }

    /// Takes what is due of these agents. None means Pi.
    #[must_use]
    pub fn agents(self, agents: impl IntoIterator<Item = Agent>) -> Self {
        Self { agents: agents.into_iter().collect(), ..self }
    }

    /// Leaves the originals where they are.
    #[must_use]
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// In place of the default, which pi-web reads.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }
}

/// Why a session that was due or named stays as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The process with this id has it open.
    Open(u32),
    /// The `pi` process with this id runs in its project, and it is not past the age threshold.
    PiRunning(u32),
    /// Its file changed in the last hour, and it was not named.
    Recent,
    /// Its file changed while it was archived.
    Changed,
    /// It is [a fragment](Session::is_fragment) of an archived session.
    Fragment,
    /// Its file is a symbolic link. Removing that would free nothing, and restoring could not make it again.
    Link,
    /// Codex has compressed its file.
    Compressed,
    /// Its path is not UTF-8, so a package cannot say where it goes back to.
    Name,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(pid) => write!(f, "it is open in process {pid}"),
            Self::PiRunning(pid) => write!(f, "pi is running in its project (process {pid})"),
            Self::Recent => f.write_str("it changed in the last hour"),
            Self::Changed => f.write_str("it changed while it was being archived"),
            Self::Fragment => f.write_str("it continues an archived session; restore that to join the two"),
            Self::Link => f.write_str("its file is a symbolic link"),
            Self::Compressed => f.write_str("Codex has compressed it already"),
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

/// The answer to [`Store::plan_archive`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ArchivePlan {
    /// What would be archived, oldest first.
    pub sessions: Vec<Session>,
    /// What is due or named, but would be left.
    pub skipped: Vec<Skipped>,
    /// How many companion files would go with them.
    pub companions: usize,
    /// What lies in or is a folder with a session's name, and would not be archived with it.
    pub left_behind: Vec<PathBuf>,
    /// The sessions whose companion files cannot be read.
    pub failed: Vec<Failure>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

pub(crate) struct Choice<'a> {
    pub taken: Vec<&'a Session>,
    pub skipped: Vec<Skipped>,
    /// Named sessions that have no live file any more.
    pub done: Vec<&'a Session>,
    pub rules: Rules,
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    now: f64,
    age_days: f64,
    named: bool,
}

impl Rules {
    fn is_older(self, session: &Session, days: f64) -> bool {
        self.now - session.last_activity as f64 > days * DAY_MS
    }

    /// Why `session` has to stay, given what is open.
    pub fn objection(self, session: &Session, open: &[OpenSessions]) -> Option<Reason> {
        let open = &open[session.agent.map_or(0, |agent| agent as usize)];
        if let Some(holder) = open.holders(&session.path).next() {
            return Some(Reason::Open(holder.pid));
        }
        let lasting = [
            (session.is_fragment, Reason::Fragment),
            (session.is_link, Reason::Link),
            (live::is_compressed(&session.path), Reason::Compressed),
            (session.path.to_str().is_none(), Reason::Name),
        ];
        if let Some((_, reason)) = lasting.into_iter().find(|(holds, _)| *holds) {
            return Some(reason);
        }
        // However low the threshold is set, today's session may be the one that a running Pi has loaded.
        let project =
            session.cwd.as_deref().filter(|_| session.is_pi() && !self.is_older(session, self.age_days.max(1.0)));
        // A Pi that writes markers has said which session is its own, so the user may name the others.
        let pi_in = if self.named { OpenSessions::unmarked_in } else { OpenSessions::running_in };
        if let Some(pid) = project.and_then(|project| pi_in(open, Path::new(project))) {
            return Some(Reason::PiRunning(pid));
        }
        self.is_too_recent(session).then_some(Reason::Recent)
    }

    pub fn is_too_recent(self, file: &Session) -> bool {
        !self.named && self.now - file.mtime_ms < HOUR_MS
    }
}

impl Store {
    /// What [`archive`](Self::archive) would take now. Nothing is written.
    ///
    /// # Errors
    /// As for [`archive`](Self::archive).
    pub fn plan_archive(&self, options: &ArchiveOptions, control: &Control) -> Result<ArchivePlan> {
        let catalog = self.catalog_without_saving(control)?;
        let (mut choice, mut failed) = (self.choose(&catalog, options, control)?, Vec::new());
        let folders = Folders::read(&mut choice, &catalog, &mut failed, control)?;
        let Choice { taken, skipped, .. } = choice;
        let sessions = taken.into_iter().filter(|session| !(options.keep && session.has_archived_copy));
        Ok(ArchivePlan {
            sessions: sessions.cloned().collect(),
            skipped,
            companions: folders.files().count(),
            left_behind: folders.staying(),
            failed,
            problems: catalog.problems,
        })
    }

    pub(crate) fn open_sessions(&self, control: &Control) -> Result<Vec<OpenSessions>> {
        Agent::ALL.iter().map(|&agent| Ok(OpenSessions::of(agent, &self.environment, control)?)).collect()
    }

    pub(crate) fn choose<'a>(
        &self,
        catalog: &'a Catalog,
        options: &ArchiveOptions,
        control: &Control,
    ) -> Result<Choice<'a>> {
        let settings = self.settings(control)?;
        let age_days = threshold("the age in days", options.age_days.unwrap_or(settings.archive_age_days))?;
        let max_size = threshold("the size in MiB", options.max_size_mb.unwrap_or(settings.max_live_size_mb))? * MIB;
        let rules = Rules { now: to_millis(SystemTime::now()) as f64, age_days, named: !options.ids.is_empty() };
        let (mut wanted, mut done) = (Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for id in &options.ids {
            let copies = catalog.resolve(id)?;
            let session = copies.iter().find(|copy| copy.archived.is_none()).unwrap_or(&copies[0]);
            if seen.insert(std::ptr::from_ref(*session)) {
                if session.archived.is_none() { &mut wanted } else { &mut done }.push(*session);
            }
        }
        if !rules.named {
            let agents = if options.agents.is_empty() { &[Agent::Pi] } else { &options.agents[..] };
            wanted.extend(catalog.sessions.iter().filter(|session| {
                session.archived.is_none()
                    && session.agent.is_some_and(|agent| agents.contains(&agent))
                    && (rules.is_older(session, age_days) || session.size as f64 > max_size)
            }));
        }
        wanted.sort_by_key(|session| session.last_activity);
        let open = if wanted.is_empty() { Vec::new() } else { self.open_sessions(control)? };
        let mut skipped = Vec::new();
        wanted.retain(|&session| {
            let objection = rules.objection(session, &open);
            skipped.extend(objection.map(|reason| Skipped { session: session.clone(), reason }));
            objection.is_none()
        });
        Ok(Choice { taken: wanted, skipped, done, rules })
    }
}

fn threshold(what: &str, value: f64) -> Result<f64> {
    if value >= 0.0 {
        return Ok(value);
    }
    Err(Error::new(ErrorKind::Invalid, format!("{what} must be a number from 0, not {value}")))
}
