//! The plan of a restore: which file goes where.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent_session::Agent;
use agent_session::files::is_compressed;
use pwarc_core::Control;
use pwarc_core::fs::Stamp;
use pwarc_core::ids::Purpose;
use pwarc_core::names::{is_absolute_anywhere, without_verbatim_prefix};
use pwarc_core::time::to_millis;

use super::options::RestoreOptions;
use super::place::{Placer, Project, file_name};
use super::report::{Kept, Outcome, Restored, ResumeCommand};
use super::write::{Placement, open_existing};
use crate::catalog::Catalog;
use crate::companions;
use crate::error::{Error, ErrorKind, Failure, Problem, Result};
use crate::file_row::{Check, Extent, FileKey, FileRow};
use crate::filter::Filter;
use crate::session::{Session, newest_first};
use crate::store::Store;

/// A file that gets a new time gets the present, less its age divided by this. So sessions that are restored together
/// keep their order in their agent's picker, and one of ten years is still less than an hour old.
const AGE_DIVISOR: u64 = 100_000;

/// What a restore will do. [`Store::apply_restore`] does that and no more.
#[derive(Debug)]
#[non_exhaustive]
pub struct RestorePlan {
    /// The sessions that will be live again. Those that were asked for come first.
    pub restored: Vec<Restored>,
    /// How many of their companion files will be back beside them.
    pub companions: usize,
    /// The sessions and companion files that will stay archived as they are.
    pub failed: Vec<Failure>,
    /// What could not be read.
    pub problems: Vec<Problem>,

    pub(super) jobs: Vec<Job>,
    /// Whether the files go to a folder of the caller's choice.
    pub(super) is_elsewhere: bool,
}

/// One session to restore. A session that is live already has a job too, for what it needs and lacks.
#[derive(Debug)]
pub(super) struct Job {
    pub restored: Restored,
    /// What the agent wrote after the session was first archived, if only the store has that now.
    pub fragment: Option<Placement>,
    pub latest: Option<Placement>,
    /// The session's other own files.
    pub parts: Vec<Placement>,
    pub companions: Vec<Placement>,
    /// The latest files of the sessions without which this one cannot be resumed, and which have jobs of their own.
    pub needs: Vec<FileKey>,
    pub project: Project,
}

impl Job {
    pub fn key(&self) -> FileKey {
        self.restored.session.files.latest.key()
    }
}

impl Store {
    /// The archived sessions that `filter` accepts, each in its preferred version only, latest activity first. Give their
    /// [exact keys](Session::exact_key) to [`restore`](Self::restore) to bring them all back.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn restorable(&self, filter: &Filter, control: &Control) -> Result<Vec<Session>> {
        let filter = filter.clone().archived(true);
        let mut sessions = self.catalog_for(&filter, control)?.sessions;
        sessions.retain(|session| session.archived.is_some());
        // The versions of a session are in the order of preference, so the first is the one to take.
        let mut seen = HashSet::new();
        sessions.retain(|session| seen.insert((session.id.clone(), session.distinguishing_path().map(Path::to_owned))));
        sessions.retain(|session| filter.accepts(session, &self.home));
        sessions.sort_unstable_by(newest_first);
        Ok(sessions)
    }

    /// What [`restore`](Self::restore) would do now. Nothing is written.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn plan_restore(
        &self,
        ids: &[impl AsRef<str>],
        options: impl Into<RestoreOptions>,
        control: &Control,
    ) -> Result<RestorePlan> {
        let catalog = self.catalog_of(&self.agents, false, control)?;
        let plan = self.plan_restore_in(&catalog, ids, &options.into(), control)?;
        let restored = plan.jobs.iter().map(|job| job.restored.clone()).collect();
        Ok(RestorePlan { restored, problems: catalog.problems, ..plan })
    }

    /// The plan without `restored` and `problems`, which only a caller who shows the plan needs.
    pub(super) fn plan_restore_in(
        &self,
        catalog: &Catalog,
        ids: &[impl AsRef<str>],
        options: &RestoreOptions,
        control: &Control,
    ) -> Result<RestorePlan> {
        let cleans_up = |agent: &Agent| agent.files().cleanup_age(&self.environment, control).is_some();
        let mut planner = Planner {
            store: self,
            catalog,
            options,
            control,
            placer: Placer::new(self, options, control)?,
            cleaning_agents: self.agents.iter().copied().filter(cleans_up).collect(),
            now: SystemTime::now(),
            failed: Vec::new(),
        };
        let wanted = planner.wanted(ids)?;
        let mut jobs = planner.jobs(&wanted)?;
        keep_what_is_needed(catalog, &mut jobs, options.to.is_some());
        Ok(RestorePlan {
            restored: Vec::new(),
            companions: jobs.iter().map(|job| job.companions.len()).sum(),
            failed: planner.failed,
            problems: Vec::new(),
            jobs,
            is_elsewhere: options.to.is_some(),
        })
    }
}

/// Keeps the archived copy of each session of `jobs` that a fork goes on depending on. A live fork counts only if the
/// session goes elsewhere than to its agent.
pub(super) fn keep_what_is_needed(catalog: &Catalog, jobs: &mut [Job], is_elsewhere: bool) {
    let mut restored: Vec<_> = jobs.iter_mut().map(|job| &mut job.restored).collect();
    let forks = catalog.sessions.iter().filter(|session| !session.files.ancestors.is_empty());
    let forks = forks.filter(|fork| is_elsewhere || fork.archived.is_some());
    // A session that is kept may itself depend on another, so this goes on until nothing changes.
    loop {
        let leaving: HashSet<_> =
            restored.iter().filter(|one| one.is_leaving()).map(|one| one.session.files.latest.key()).collect();
        let staying = forks.clone().filter(|fork| !leaving.contains(&fork.files.latest.key()));
        let needed: HashSet<_> =
            staying.flat_map(|fork| &fork.files.ancestors).map(|ancestor| ancestor.file.key()).collect();
        let is_needed =
            |one: &Restored| one.is_leaving() && one.session.files.own().any(|file| needed.contains(&file.key()));
        let newly_kept =
            restored.iter_mut().filter(|one| is_needed(one)).map(|one| one.keep_because(Kept::Needed)).count();
        if newly_kept == 0 {
            return;
        }
    }
}

struct Planner<'a> {
    store: &'a Store,
    catalog: &'a Catalog,
    options: &'a RestoreOptions,
    control: &'a Control,
    placer: Placer<'a>,
    /// The agents that delete old sessions by themselves.
    cleaning_agents: Vec<Agent>,
    now: SystemTime,
    failed: Vec<Failure>,
}

impl<'a> Planner<'a> {
    /// The sessions that were asked for, each once.
    fn wanted(&mut self, ids: &[impl AsRef<str>]) -> Result<Vec<&'a Session>> {
        let mut wanted = Vec::new();
        for id in ids.iter().map(AsRef::as_ref) {
            match self.catalog.resolve(id, Purpose::Read) {
                Ok(copies) => {
                    let archived =
                        copies.iter().find(|copy| copy.archived.is_some()).filter(|_| !self.options.prefer_live);
                    wanted.push(*archived.unwrap_or(&copies[0]));
                }
                Err(error) => self.failed.push(Failure::new(id, error)?),
            }
        }
        let mut seen = HashSet::new();
        wanted.retain(|session| seen.insert(session.files.latest.key()));
        Ok(wanted)
    }

    /// The jobs for `wanted`, and then those for the archived sessions that they need.
    fn jobs(&mut self, wanted: &[&'a Session]) -> Result<Vec<Job>> {
        let mut sessions = Vec::with_capacity(wanted.len());
        let mut jobs = Vec::with_capacity(wanted.len());
        for session in wanted {
            match self.job(session) {
                Ok(job) => {
                    sessions.push(*session);
                    jobs.push(job);
                }
                Err(error) => self.failed.push(Failure::new(session.key(), error)?),
            }
        }
        // For each session that has been tried, why it cannot be restored.
        let mut tried: HashMap<_, _> = jobs.iter().map(|job| (job.key(), None)).collect();
        let mut needed_jobs = Vec::new();
        let mut impossible = HashSet::new();
        for (session, job) in sessions.into_iter().zip(&mut jobs) {
            let mut obstacle = None;
            for other in self.catalog.needs_of(session).into_iter().filter(|other| other.archived.is_some()) {
                let key = other.files.latest.key();
                if !tried.contains_key(&key) {
                    let outcome = self.needed_job(other, session).map(|job| needed_jobs.push(job));
                    tried.insert(key.clone(), outcome.err().map(Error::unless_cancelled).transpose()?);
                }
                if !self.has_live_stand_in(other, session) {
                    obstacle = obstacle.or_else(|| tried[&key].as_ref().map(|error| lacks(session, other, error)));
                    job.needs.push(key);
                }
            }
            if let Some(error) = obstacle {
                self.failed.push(Failure::new(session.key(), error)?);
                impossible.insert(job.key());
            }
        }
        jobs.retain(|job| !impossible.contains(&job.key()));
        jobs.extend(needed_jobs);
        Ok(jobs)
    }

    fn needed_job(&mut self, session: &Session, needed_by: &Session) -> Result<Job> {
        let mut job = self.job(session)?;
        job.restored.needed_by = Some(needed_by.id.clone());
        if self.options.to.is_some() {
            job.restored.keep_because(Kept::Needed);
        }
        Ok(job)
    }

    /// Whether each file that `fork` needs of the archived session `other` is live too, so that `fork` can do without it.
    fn has_live_stand_in(&self, other: &Session, fork: &Session) -> bool {
        let mut needed = fork.files.ancestors.iter().filter(|ancestor| ancestor.file.id == other.id);
        needed.all(|ancestor| self.live_copies(&ancestor.file).any(|live| live.content.len >= ancestor.len))
    }

    fn job(&mut self, session: &Session) -> Result<Job> {
        if self.options.to.is_none() {
            session.check_nothing_is_missing()?;
        }
        let mut project = self.placer.project(session);
        let files = &session.files;
        let mut latest = None;
        let mut parts = Vec::new();
        if session.archived.is_some() {
            latest = Some(self.place(&files.latest, &project)?);
            for file in files.earlier.iter().chain(&files.subagents) {
                parts.push(self.place(file, &project)?);
            }
        } else if self.options.to.is_some() {
            return Err(Error::new(ErrorKind::NotFound, format!("session {} is not archived", session.id)));
        }
        let path = latest.as_ref().map_or(&session.path, |latest| &latest.target).clone();
        let fragment = latest.as_mut().and_then(|latest| self.archived_fragment(latest));
        let outcome = latest.as_ref().map_or(Outcome::AlreadyThere, |latest| latest.outcome);
        let live = self.catalog.copies(&session.id).iter().find(|copy| copy.archived.is_none() && copy.path == path);
        if let Some(live) = live.filter(|_| outcome == Outcome::AlreadyThere) {
            self.check_map_can_apply(session, &path, &project)?;
            if !project.has_moved {
                // An earlier restore may have moved it to another project, where it stays.
                project.path = live.cwd.clone();
            }
        }
        let has_gone_on = outcome == Outcome::AlreadyThere && live.is_some_and(|live| !live.has_archived_copy);
        let mut restored = Restored {
            session: session.clone(),
            outcome,
            still_archived: false,
            kept: None,
            needed_by: None,
            resume: self.resume_command(session, &path, &project),
            path,
        };
        if let Some(reason) = self.reason_to_keep(&restored) {
            restored.keep_because(reason);
        }
        let companions = self.place_companions(session, &restored.path, has_gone_on)?;
        Ok(Job { restored, fragment, latest, parts, companions, needs: Vec::new(), project })
    }

    fn place(&self, file: &Arc<FileRow>, project: &Project) -> Result<Placement> {
        let placement = self.place_at(file, self.placer.target(file, project)?)?;
        if placement.outcome != Outcome::Written || self.options.to.is_some() {
            return Ok(placement);
        }
        // The agent may have the same file under another path or compressed. Writing ours could hide that one.
        for live in self.live_copies(file).filter(|live| live.path != placement.target) {
            match self.place_at(file, live.path.clone()) {
                Ok(there) if there.outcome == Outcome::AlreadyThere => return Ok(there),
                Err(error) if error.kind() != ErrorKind::Conflict => return Err(error),
                _ if live.last_activity() > file.last_activity() => {
                    let message = format!(
                        "{} is a newer copy with other content; restore to another folder",
                        live.path.display()
                    );
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
                _ if is_compressed(&placement.target) && !is_compressed(&live.path) => {
                    let path = live.path.display();
                    let message =
                        format!("{path} is an older copy, which would hide the restored one; remove it first");
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
                _ => {}
            }
        }
        Ok(placement)
    }

    fn place_at(&self, file: &Arc<FileRow>, target: PathBuf) -> Result<Placement> {
        if let Some(damage) = file.damage() {
            return Err(Error::new(ErrorKind::Damaged, damage));
        }
        let mut placement = Placement { target, ..Placement::as_it_was(file) };
        if self.options.to.is_none() && file.agent.is_some_and(|agent| self.cleaning_agents.contains(&agent)) {
            let age_ms = u64::try_from(to_millis(self.now).saturating_sub(file.mtime_ms as i64)).unwrap_or(0);
            placement.modified = self.now.checked_sub(Duration::from_micros(age_ms.saturating_mul(1000) / AGE_DIVISOR));
        }
        if let Some(existing) = open_existing(&placement.target, self.control)? {
            placement.seen = Some(Stamp::of(&existing.stat()?));
            placement.outcome = self.store.judge(file, &existing, self.control)?;
        }
        Ok(placement)
    }

    /// The live files that the agent would take for the archived `file`, wherever they are.
    fn live_copies<'f>(&'f self, file: &'f FileRow) -> impl Iterator<Item = &'f Arc<FileRow>> {
        let finds_by_id = file.agent.is_some_and(|agent| agent.files().profile().finds_by_id);
        self.catalog.files_with_id(&file.id).iter().filter(move |live| {
            finds_by_id && !live.is_archived() && live.agent == file.agent && live.content.page == file.content.page
        })
    }

    /// If a backup has what the agent wrote after `latest` had been archived, and that is not live any more, it is
    /// written first, and `latest` is then joined to it.
    fn archived_fragment(&self, latest: &mut Placement) -> Option<Placement> {
        let file = &latest.file;
        let is_later = |other: &&Arc<FileRow>| {
            other.extent == Extent::Fragment && other.content.messages > 0 && other.content.continues(&file.content)
        };
        let fragment = self.catalog.archived_at(file).iter().find(is_later)?;
        if latest.outcome != Outcome::Written
            || file.extent != Extent::Whole
            || fragment.content.activity <= file.content.activity
        {
            return None;
        }
        let placement = self.place_at(fragment, latest.target.clone()).ok()?;
        latest.outcome = Outcome::Joined;
        Some(placement)
    }

    /// A companion file that cannot be restored is a failure of its own, and does not hold its session back.
    ///
    /// If the live session `has_gone_on` since it was archived, so may its companion files, and they are left as they are.
    fn place_companions(
        &mut self,
        session: &Session,
        session_path: &Path,
        has_gone_on: bool,
    ) -> Result<Vec<Placement>> {
        // To resume a live session, nothing is taken from its backup: what the session lacks, it may have removed.
        let takes_backups = session.archived.is_some() || !self.options.prefer_live;
        let mut placements = Vec::new();
        for file in
            self.catalog.companions.latest_of(&session.files.latest).filter(|file| takes_backups || !file.is_kept())
        {
            match companions::target(file, session_path).and_then(|target| self.place_at(file, target)) {
                Ok(placement) if has_gone_on && placement.outcome == Outcome::Completed => {}
                Ok(placement) => placements.push(placement),
                Err(error) if has_gone_on && error.kind() == ErrorKind::Conflict => {}
                Err(error) => self.failed.push(Failure::new(&file.id, error)?),
            }
        }
        let is_safe = |placement: &&Placement| !would_spoil_a_database(placement, &placements);
        Ok(placements.iter().filter(is_safe).cloned().collect())
    }

    /// Fails if the caller has mapped the project of a session whose file is live in the folder of the old one.
    fn check_map_can_apply(&self, session: &Session, live_path: &Path, project: &Project) -> Result<()> {
        let Some(agent) = session.agent else { return Ok(()) };
        if self.options.maps.is_empty() || self.options.prefer_live || !project.has_moved {
            return Ok(());
        }
        let file = &session.files.latest;
        let folder = agent.files().folder_for(
            &file_name(file),
            project.path.as_deref(),
            &self.store.environment,
            self.control,
        )?;
        // Pages are filed by day, so their place does not depend on the project.
        if file.content.page.is_some() || folder.is_none_or(|folder| live_path.starts_with(folder)) {
            return Ok(());
        }
        let path = live_path.display();
        let message =
            format!("session {} is live at {path}; archive it, and then restore it into the other project", session.id);
        Err(Error::new(ErrorKind::Conflict, message))
    }

    fn reason_to_keep(&self, restored: &Restored) -> Option<Kept> {
        let session = &restored.session;
        let latest = &session.files.latest;
        // The first release did not mark the copies that it made as backups. An unmarked copy is taken for one if its
        // original is still there, or if it comes from another machine.
        let is_unmarked = latest.stored()?.check == Check::Absent;
        let is_back_in_its_folder = latest.path.is_absolute() && restored.path.starts_with(latest.folder());
        let is_from_elsewhere = self.options.to.is_none() && !is_back_in_its_folder;
        let may_be_backup = is_unmarked && (is_from_elsewhere || restored.outcome == Outcome::AlreadyThere);
        if self.options.keep {
            Some(Kept::Asked)
        } else if session.agent.is_some_and(|agent| self.cleaning_agents.contains(&agent)) {
            Some(Kept::AgentCleansUp)
        } else {
            (may_be_backup || session.files.own().any(|file| file.is_kept())).then_some(Kept::Backup)
        }
    }

    fn resume_command(&self, session: &Session, path: &Path, project: &Project) -> Option<ResumeCommand> {
        let agent = session.agent.filter(|_| self.options.to.is_none() && session.files.latest.companion.is_none())?;
        let directory = project.path.as_deref().filter(|path| is_absolute_anywhere(path));
        let directory = directory.map(|path| PathBuf::from(&*without_verbatim_prefix(path)));
        Some(ResumeCommand {
            arguments: agent.files().resume_command(&session.id, path, directory.as_deref()),
            directory,
        })
    }
}

/// Whether `placement` is a journal of an SQLite database that does not belong to the database beside it. SQLite would
/// replay it over newer rows.
fn would_spoil_a_database(placement: &Placement, all: &[Placement]) -> bool {
    let Some((database, ending)) = placement.file.id.rsplit_once('-') else { return false };
    let is_database = database.ends_with(".db") || database.ends_with(".sqlite");
    let is_its_database = |other: &Placement| {
        let is_as_archived = other.seen.is_none_or(|seen| seen.file_len() == other.file.size);
        other.file.id == database && is_as_archived && other.file.mtime_ms <= placement.file.mtime_ms
    };
    is_database && (ending == "shm" || (matches!(ending, "wal" | "journal") && !all.iter().any(is_its_database)))
}

/// The error for a `fork` that stays archived because the session `other`, which it needs, cannot be restored.
pub(super) fn lacks(fork: &Session, other: &Session, cause: &Error) -> Error {
    Error::new(cause.kind(), format!("session {} continues {}, which cannot be restored: {cause}", fork.id, other.id))
}

impl Session {
    /// Its path, if its agent can have several different sessions with one id. Copies that agree in their id and in this
    /// are versions of one session.
    pub(crate) fn distinguishing_path(&self) -> Option<&Path> {
        Some(&*self.path).filter(|_| !self.agent.is_some_and(|agent| agent.files().profile().finds_by_id))
    }
}
