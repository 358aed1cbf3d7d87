//! Archiving: live sessions into new packages.
//!
//! `choose` and `plan` decide what is taken. `copies` brings files into packages, and `removal` takes the originals away.

mod choose;
mod copies;
mod options;
mod plan;
mod removal;

use std::path::PathBuf;

use agent_session::Agent;
use pwarc_core::Control;

pub use self::choose::{Reason, Skipped};
use self::copies::{Copier, Copies};
pub use self::options::ArchiveOptions;
pub use self::plan::ArchivePlan;
use self::plan::{Job, Work};
use self::removal::{Remover, Verdict};
use crate::catalog::Catalog;
use crate::error::{Failure, Problem, Result};
use crate::layout::holds_companions;
use crate::session::Session;
use crate::store::Store;

/// The answer to [`Store::archive`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ArchiveReport {
    /// How many sessions were due or named, skipped ones included.
    pub candidates: usize,
    /// The archived copies that this pass made.
    pub archived: Vec<Session>,
    /// The archived copies that were there already.
    pub unchanged: Vec<Session>,
    /// The live sessions that stay, and were copied because one of the others continues them.
    pub needed: Vec<Session>,
    /// How many sessions had their originals removed.
    pub removed: usize,
    /// The name and size of each new package, those of companion files last.
    pub packages: Vec<(String, u64)>,
    /// What had to stay as it is.
    pub skipped: Vec<Skipped>,
    /// How many companion files of the sessions are in a package now, such as the transcripts of their subagents.
    pub companions: usize,
    /// What lies in or is a folder with a session's name, and is not archived with it.
    pub left_behind: Vec<PathBuf>,
    /// The sessions whose originals could not be removed, or whose companion files could not be read.
    pub failed: Vec<Failure>,
    /// What could not be read, and the packages that could not be tidied or protected.
    pub problems: Vec<Problem>,
}

impl Store {
    /// Archives the sessions that are due or named, one project to a package: [`plan_archive`](Self::plan_archive) and
    /// [`apply_archive`](Self::apply_archive) in one step. After an error or a kill, run it again.
    ///
    /// A session goes with all its files. One that a live session continues stays, and one that continues a live
    /// session takes a copy of that along.
    ///
    /// # Errors
    /// For an id or a setting that is wrong, before anything is changed; or if a package cannot be written.
    pub fn archive(&self, options: &ArchiveOptions, control: &Control) -> Result<ArchiveReport> {
        let settings = self.settings(control)?;
        let agents = options.agents_to_read(&settings);
        let _lock = self.lock(control)?;
        let catalog = self.catalog_for_writing(&agents, control)?;
        let plan = self.plan_archive_in(&catalog, options, &settings, control)?;
        self.apply_archive_in(catalog, plan, &agents, control)
    }

    /// Carries out `plan`. A session that has changed or been opened since the plan was made stays, and no other
    /// session is taken, however due it has become.
    ///
    /// An original is removed only when its package is synced and has been read back, the removal is recorded for the
    /// sync, and the file is still closed and unchanged. What is archived already is checked and not stored again, and
    /// a copy that is only the start of the new one is dropped.
    ///
    /// # Errors
    /// If the store cannot be locked, or a package cannot be written.
    pub fn apply_archive(&self, plan: ArchivePlan, control: &Control) -> Result<ArchiveReport> {
        let agents: Vec<_> = plan.work.jobs.iter().filter_map(|job| job.session.agent).collect();
        let _lock = self.lock(control)?;
        self.apply_archive_in(self.catalog_for_writing(&agents, control)?, plan, &agents, control)
    }

    fn apply_archive_in(
        &self,
        catalog: Catalog,
        plan: ArchivePlan,
        agents: &[Agent],
        control: &Control,
    ) -> Result<ArchiveReport> {
        let ArchivePlan { skipped, failed, left_behind, work, .. } = plan;
        let candidates = work.jobs.len() + work.archived_already.len() + skipped.len() + failed.len();
        let unchanged = work.archived_already.clone();
        let mut report =
            ArchiveReport { candidates, unchanged, skipped, failed, left_behind, ..ArchiveReport::default() };
        self.run_jobs(&work, &catalog, &mut report, control)?;
        report.needed = work.needed;
        report.packages.sort_by_key(|(name, _)| holds_companions(name));
        report.problems.splice(..0, catalog.into_problems());
        if report.removed > 0 {
            // Until the cache is refreshed, it has the text of each removed file twice.
            self.catalog_of(agents, true, &control.without_progress())?;
        }
        Ok(report)
    }

    /// Copies the files of all jobs, and finishes each job as soon as everything that it needs is in a package.
    fn run_jobs(&self, work: &Work, catalog: &Catalog, report: &mut ArchiveReport, control: &Control) -> Result<()> {
        let mut waiting: Vec<_> = work.jobs.iter().collect();
        let mut remover = Remover::new(self, catalog, work.rules, control);
        let mut copies = Copies::default();
        let copier = Copier { store: self, catalog, work, control };
        copier.copy_all(&mut copies, |copies| {
            let is_copied = |job: &mut &Job| job.files().chain(&job.needs).all(|file| copies.get(file).is_some());
            let copied: Vec<_> = waiting.extract_if(.., is_copied).collect();
            for (job, verdict) in remover.finish(copied, copies)? {
                // The session that needs this one may still be removed in a later round.
                if matches!(verdict, Verdict::Stays(Reason::Needed)) {
                    waiting.push(job);
                } else {
                    report.add(job, verdict, copies);
                }
            }
            Ok(())
        })?;
        for job in waiting {
            let is_copied = job.files().chain(&job.needs).all(|file| copies.get(file).is_some());
            report.skipped.push(Skipped::new(&job.session, if is_copied { Reason::Needed } else { Reason::Changed }));
        }
        report.packages = copies.packages;
        report.problems = copies.problems;
        Ok(())
    }
}

impl ArchiveReport {
    /// Adds a session whose files are all in packages.
    fn add(&mut self, job: &Job, verdict: Verdict, copies: &Copies) {
        let is_new = job.session.files.own().any(|file| copies.get(file).is_some_and(|copy| copy.is_new));
        if is_new { &mut self.archived } else { &mut self.unchanged }.push(copies.archived_form(&job.session));
        self.companions += job.companions.files.len();
        match verdict {
            Verdict::OnlyCopied => {}
            Verdict::Removed => self.removed += 1,
            Verdict::Stays(reason) => self.skipped.push(Skipped::new(&job.session, reason)),
            Verdict::Failed(error) => self.failed.push(Failure { id: job.session.key(), error }),
        }
    }
}
