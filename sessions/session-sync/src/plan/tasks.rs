//! Plans a whole task for one project.

use std::collections::{BTreeMap, BTreeSet};

use pwarc_core::Pipeline;

use super::decide::{LostEntries, decide};
use super::job::Job;
use super::load::{Buffers, KEPT_BUFFER};
use super::outcome::{Outcome, Plan};
use super::planner::Planner;
use super::stage::Stage;
use crate::disk::conflicts::ConflictRecord;
use crate::disk::transaction::Transaction;
use crate::error::{Error, Result};
use crate::options::Resolution;

/// Each worker has a few files open at a time, and macOS allows a process 256 by default.
const MAX_WORKERS: usize = 32;

pub(crate) enum Task {
    Sync,
    Resolve(ConflictRecord, Resolution),
    /// Brings back the sessions with these file names.
    Undelete(BTreeSet<String>),
}

impl Planner<'_> {
    /// Decides what `task` needs, and stages it.
    pub fn plan(&self, task: &Task, transaction: &Transaction<'_>) -> Result<Plan> {
        let mut plan = Plan::default();
        match task {
            Task::Sync => self.plan_sync(transaction, &mut plan)?,
            Task::Resolve(record, resolution) => {
                let jobs = self.jobs_by_name(&BTreeSet::from([record.file.clone()]))?;
                plan.outcomes.push(self.resolve(find(&jobs, &record.file)?, record, *resolution, transaction)?);
            }
            Task::Undelete(files) => self.plan_undelete(files, transaction, &mut plan)?,
        }
        Ok(plan)
    }

    fn plan_sync(&self, transaction: &Transaction<'_>, plan: &mut Plan) -> Result<()> {
        let mut changed = Vec::new();
        for job in self.jobs(&BTreeSet::new(), plan)? {
            plan.found_cut |= job.cut_confirmed;
            match self.unchanged(&job) {
                Some(outcome) if outcome.action.is_some() || outcome.row.as_ref() != job.row => {
                    plan.outcomes.push(outcome);
                }
                Some(_) => plan.unchanged += usize::from(job.mirror.is_some()),
                None => changed.push(job),
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        let control = &self.context.syncer.control;
        control.begin(&self.project.name, changed.iter().map(Job::size).sum());
        let work = |buffers: &mut Buffers, index: usize| -> Result<_> {
            let job = &changed[index];
            let outcome = self.reconcile(job, buffers, transaction)?;
            buffers.release_if_large();
            control.advance(job.size())?;
            Ok((job, outcome))
        };
        let collect = |(job, outcome): (&Job<'_>, Result<Outcome>)| {
            match outcome {
                Ok(outcome) => plan.outcomes.push(outcome),
                Err(error) => {
                    plan.leave_out(&job.name, error)?;
                    plan.outcomes.extend(job.held_back.map(|_| Outcome::new(&job.name, job.postponed_row())));
                }
            }
            Ok(())
        };
        let control = control.clone().with_threads(control.threads().min(MAX_WORKERS));
        Pipeline::new(&control)
            .memory_per_worker(2 * KEPT_BUFFER as u64)
            .jobs(0..changed.len())
            .weight(|&index| changed[index].size())
            .worker_state(Buffers::default)
            .run(work, collect)?;
        plan.outcomes.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(())
    }

    /// Reads one session, decides what it needs, and stages that.
    ///
    /// The inner error is a failure to read, which holds up no other session. The outer error is a failure to stage,
    /// which ends the transaction.
    fn reconcile(
        &self,
        job: &Job<'_>,
        buffers: &mut Buffers,
        transaction: &Transaction<'_>,
    ) -> Result<Result<Outcome>> {
        let inputs = match self.load(job, buffers) {
            Ok(inputs) => inputs,
            Err(error) => return Ok(Err(error)),
        };
        let sides = self.sides(job, &inputs);
        let lost = if job.cut_confirmed { LostEntries::Deleted } else { LostEntries::Unexplained };
        let decision = decide(&self.context.syncer.config, job, &inputs, &sides, lost);
        Stage::new(self, job, &inputs, &sides, transaction).apply_synced(decision).map(Ok)
    }

    fn plan_undelete(&self, files: &BTreeSet<String>, transaction: &Transaction<'_>, plan: &mut Plan) -> Result<()> {
        let jobs = self.jobs_by_name(files)?;
        for file in files {
            self.context.syncer.control.check()?;
            // Staged writes cannot be taken back singly, so each of several sessions gets a dry run first.
            if files.len() > 1
                && let Err(error) = find(&jobs, file).and_then(|job| self.undelete(job, &Transaction::dry_run()))
            {
                plan.leave_out(file, error)?;
                continue;
            }
            plan.outcomes.push(self.undelete(find(&jobs, file)?, transaction)?);
        }
        Ok(())
    }

    /// The project's jobs, which include those for `files`. The notes about other sessions are left to a sync.
    fn jobs_by_name(&self, files: &BTreeSet<String>) -> Result<BTreeMap<String, Job<'_>>> {
        let jobs = self.jobs(files, &mut Plan::default())?;
        Ok(jobs.into_iter().map(|job| (job.name.clone(), job)).collect())
    }
}

fn find<'j, 'a>(jobs: &'j BTreeMap<String, Job<'a>>, file: &str) -> Result<&'j Job<'a>> {
    jobs.get(file).ok_or_else(|| Error::refused(format_args!("{file} cannot be synced now; a sync says why")))
}
