//! Restoring: archived sessions back to where their agents resume them.
//!
//! `place` and `plan` decide which file goes where, and `write` puts each there.

mod options;
mod place;
mod plan;
mod report;
mod shell;
mod write;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::SystemTime;

use agent_session::Agent;
use agent_session::open::OpenSessions;
use archive_record::{LocalLock, State};
use pwarc_core::Control;
use pwarc_core::time::to_millis;

pub use self::options::RestoreOptions;
pub(crate) use self::place::{Placer, file_name};
pub use self::plan::RestorePlan;
use self::plan::{Job, keep_what_is_needed, lacks};
pub use self::report::{Kept, Outcome, RestoreReport, Restored, ResumeCommand};
pub(crate) use self::write::Placement;
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Failure, Result};
use crate::file_row::{FileKey, FileRow};
use crate::package::only_damage;
use crate::restore_log::{Restore, RestoreLog};
use crate::store::Store;
use crate::sync_record;

/// Why each job that has failed did, by the job's key.
type Failures = HashMap<FileKey, Error>;

impl Store {
    /// Writes archived sessions back, each with all its files and with the sessions that it continues:
    /// [`plan_restore`](Self::plan_restore) and [`apply_restore`](Self::apply_restore) in one step. After an error or a
    /// kill, run it again.
    ///
    /// `options` are [`RestoreOptions`], or `None` for the default, or `Some(folder)`. By default a session goes where
    /// its agent keeps that project on this machine. Other content is never replaced, and a newer copy never hidden.
    ///
    /// # Errors
    /// If the store cannot be listed or locked. What concerns one session is a [`Failure`].
    pub fn restore(
        &self,
        ids: &[impl AsRef<str>],
        options: impl Into<RestoreOptions>,
        control: &Control,
    ) -> Result<RestoreReport> {
        let options = options.into();
        self.restore_planned(control, |catalog| self.plan_restore_in(catalog, ids, &options, control))
    }

    /// Carries out `plan`, and then takes the archived copies that are not to stay out of their packages, with one
    /// rewrite for each. A store that cannot be written to keeps them all.
    ///
    /// # Errors
    /// As for [`restore`](Self::restore).
    pub fn apply_restore(&self, plan: RestorePlan, control: &Control) -> Result<RestoreReport> {
        self.restore_planned(control, |_| Ok(plan))
    }

    fn restore_planned(
        &self,
        control: &Control,
        make_plan: impl FnOnce(&Catalog) -> Result<RestorePlan>,
    ) -> Result<RestoreReport> {
        let lock = self.lock_if_writable(control)?;
        let catalog =
            if lock.is_some() { self.catalog_for_writing(&self.agents, control) } else { self.catalog(control) }?;
        let RestorePlan { mut jobs, failed, is_elsewhere, .. } = make_plan(&catalog)?;
        let mut report = RestoreReport { failed, ..RestoreReport::default() };
        if jobs.iter().any(|job| job.latest.is_some() || !job.companions.is_empty() || job.project.has_moved) {
            let mut local = LocalLock::acquire(&self.environment, control)?;
            self.write_jobs(&mut jobs, &mut report, control)?;
            if lock.is_none() {
                jobs.iter_mut().for_each(|job| job.restored.keep_because(Kept::NotWritable));
            }
            keep_what_is_needed(&catalog, &mut jobs, is_elsewhere);
            self.record_restores(&jobs, is_elsewhere, &catalog, &mut local, control)?;
            drop(local);
            if !is_elsewhere {
                self.give_names_back(&jobs, control)?;
            }
            self.drop_restored(&mut jobs, &mut report, control)?;
        }
        report.restored = jobs.into_iter().map(|job| job.restored).collect();
        report.problems.splice(..0, catalog.problems);
        Ok(report)
    }

    /// Writes the files of `jobs`, and moves each job that fails from there into the report.
    ///
    /// A session's latest file is written before its earlier pages. Otherwise, after a kill, its agent could take an
    /// earlier page for the whole conversation and go on from there.
    fn write_jobs(&self, jobs: &mut Vec<Job>, report: &mut RestoreReport, control: &Control) -> Result<()> {
        let all = |job: &'_ Job| {
            job.fragment
                .iter()
                .chain(&job.latest)
                .chain(&job.parts)
                .chain(&job.companions)
                .map(|one| one.file.size)
                .sum::<u64>()
        };
        control.begin("restoring", jobs.iter().map(all).sum());
        let mut failures = Failures::new();
        let mut open = HashMap::new();
        for job in jobs.iter() {
            if let Err(error) = self.check_closed(job, &mut open, control) {
                failures.insert(job.key(), error.unless_cancelled()?);
            }
        }
        self.write_step(jobs, |job| job.fragment.as_slice(), &mut failures, control)?;
        let mut outcomes = self.write_step(jobs, |job| job.latest.as_slice(), &mut failures, control)?;
        self.write_step(jobs, |job| &job.parts, &mut failures, control)?;

        let sessions: HashMap<_, _> = jobs.iter().map(|job| (job.key(), &job.restored.session)).collect();
        for job in jobs.iter() {
            if let Some((key, cause)) = job.needs.iter().find_map(|key| failures.get_key_value(key)) {
                let error = lacks(&job.restored.session, sessions[key], cause);
                failures.entry(job.key()).or_insert(error);
            }
        }
        jobs.retain_mut(|job| {
            job.restored.outcome = outcomes.remove(&job.key()).unwrap_or(job.restored.outcome);
            let Some(error) = failures.remove(&job.key()) else { return true };
            report.failed.push(Failure { id: job.restored.session.key(), error });
            false
        });

        let companions: Vec<_> = jobs.iter().flat_map(|job| &job.companions).collect();
        for (placement, outcome) in companions.iter().zip(self.write_files(&companions, control)?) {
            match outcome {
                Ok(_) => report.companions += 1,
                Err(error) => report.failed.push(Failure::new(&placement.file.id, error)?),
            }
        }
        Ok(())
    }

    /// Writes the files that `step` picks from each job that has not failed. Gives each job's last outcome.
    fn write_step(
        &self,
        jobs: &[Job],
        step: fn(&Job) -> &[Placement],
        failures: &mut Failures,
        control: &Control,
    ) -> Result<HashMap<FileKey, Outcome>> {
        let going_on = jobs.iter().filter(|job| !step(job).is_empty() && !failures.contains_key(&job.key()));
        let (keys, placements): (Vec<_>, Vec<_>) =
            going_on.flat_map(|job| step(job).iter().map(|one| (job.key(), one))).unzip();
        let mut outcomes = HashMap::new();
        for (key, outcome) in keys.into_iter().zip(self.write_files(&placements, control)?) {
            match outcome {
                Ok(outcome) => drop(outcomes.insert(key, outcome)),
                Err(error) => drop(failures.entry(key).or_insert(error)),
            }
        }
        Ok(outcomes)
    }

    /// Fails if the job would replace a file that its agent may go on writing to. `open` has what is known of
    /// each agent's processes so far.
    fn check_closed(&self, job: &Job, open: &mut HashMap<Agent, OpenSessions>, control: &Control) -> Result<()> {
        let session = &job.restored.session;
        let placements = job.latest.iter().chain(&job.parts).chain(&job.companions);
        let Some(agent) = session.agent else { return Ok(()) };
        for placement in placements.filter(|one| matches!(one.outcome, Outcome::Joined | Outcome::Completed)) {
            let is_replaced = placement.outcome == Outcome::Completed;
            if is_replaced && let Entry::Vacant(slot) = open.entry(agent) {
                slot.insert(OpenSessions::of(agent, &self.environment, control)?);
            }
            // An agent that left a fragment writes by path, so joining is safe while it runs, unless it holds a lock.
            let mut is_open = agent.files().is_locked(&placement.file.id, &self.environment, control)?;
            if is_replaced {
                let open = &open[&agent];
                is_open |= open.is_open(&placement.target);
                // A process in the project that has not said which session is its own may have this one.
                is_open |=
                    job.project.path.as_ref().is_some_and(|project| open.unmarked_in(project.as_ref()).is_some());
            }
            if is_open {
                let message = format!(
                    "{} is or may be open in {}; close it and try again",
                    placement.target.display(),
                    agent.title()
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(())
    }

    /// Tells the sync and the next archiving pass that the sessions of `jobs` are back.
    fn record_restores(
        &self,
        jobs: &[Job],
        is_elsewhere: bool,
        catalog: &Catalog,
        lock: &mut LocalLock,
        control: &Control,
    ) -> Result<()> {
        let mut changes = sync_record::deletions(catalog, &leaving_files(jobs), control)?;
        for Job { restored, .. } in jobs {
            let latest = &restored.session.files.latest;
            if !is_elsewhere {
                changes.extend(sync_record::change(latest, &restored.path, State::Restored));
            } else if restored.is_leaving() && sync_record::is_live(latest, control)? {
                changes.extend(sync_record::change(latest, &latest.path, State::Restored));
            }
        }
        lock.record(self.root(), changes)?;

        let time = to_millis(SystemTime::now());
        let rows = jobs.iter().filter(|_| !is_elsewhere).filter_map(|job| {
            let session = &job.restored.session;
            let named = session.files.pages().rev().find_map(|file| file.content.cwd.clone());
            let moved = named.zip(job.project.path.clone()).filter(|(named, project)| named != project);
            Some((session.agent?, &*session.id, Restore { time, moved }))
        });
        RestoreLog::add(rows.collect(), lock, &self.environment, control)
    }

    /// Tells each agent the names of its restored sessions, unless it has a name for them already.
    fn give_names_back(&self, jobs: &[Job], control: &Control) -> Result<()> {
        let mut known = HashMap::new();
        for session in jobs.iter().map(|job| &job.restored.session) {
            let name = session.files.latest.stored().and_then(|stored| stored.origin.name.as_ref());
            let Some((agent, name)) = session.agent.zip(name) else { continue };
            if let Entry::Vacant(slot) = known.entry(agent) {
                slot.insert(agent.files().session_names(&self.environment, control)?);
            }
            if !known[&agent].contains_key(&session.id) {
                agent.files().set_session_name(&session.id, name, &self.environment, control)?;
            }
        }
        Ok(())
    }

    /// Takes the archived copies that are not to stay out of the store.
    fn drop_restored(&self, jobs: &mut [Job], report: &mut RestoreReport, control: &Control) -> Result<()> {
        for problem in only_damage(self.drop_entries(leaving_files(jobs), control)?)? {
            let concerned =
                jobs.iter_mut().filter(|job| job.restored.session.files.own().any(|file| problem.concerns(file)));
            concerned.for_each(|job| job.restored.keep_because(Kept::NotWritable));
            report.problems.push(problem);
        }
        let left = jobs.iter().filter(|job| job.restored.is_leaving());
        match left.clone().next() {
            Some(_) => self.purge_extracted(left.map(|job| &*job.restored.session.id), control),
            None => Ok(()),
        }
    }
}

/// The archived files that are to be taken out of the store.
fn leaving_files(jobs: &[Job]) -> Vec<&FileRow> {
    let leaving = jobs.iter().filter(|job| job.restored.is_leaving());
    let placements = leaving.flat_map(|job| job.latest.iter().chain(&job.parts).chain(&job.fragment));
    placements.map(|placement| &*placement.file).filter(|file| !file.is_kept()).collect()
}
