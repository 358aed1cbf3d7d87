//! The plan of an archiving pass.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use pwarc_core::Control;
use pwarc_format::Compression;

use super::choose::{Reason, Rules, Skipped};
use super::options::ArchiveOptions;
use crate::catalog::Catalog;
use crate::companions::LiveCompanions;
use crate::error::{Failure, Problem, Result};
use crate::file_row::FileRow;
use crate::session::Session;
use crate::settings::Settings;
use crate::store::Store;

/// What an archiving pass will do. [`Store::apply_archive`] does that and no more.
#[derive(Debug)]
#[non_exhaustive]
pub struct ArchivePlan {
    /// What will be archived, oldest first. If the originals stay, those with an equal archived copy are not listed.
    pub sessions: Vec<Session>,
    /// The live sessions that stay, and are copied because one of the others continues them.
    pub needed: Vec<Session>,
    /// What is due or named, but will be left.
    pub skipped: Vec<Skipped>,
    /// How many companion files will go with the sessions.
    pub companions: usize,
    /// What lies in or is a folder with a session's name, and will not be archived with it.
    pub left_behind: Vec<PathBuf>,
    /// The sessions whose companion files cannot be read, or of which it cannot be told whether they are open.
    pub failed: Vec<Failure>,
    /// What could not be read.
    pub problems: Vec<Problem>,

    pub(super) work: Work,
}

/// The part of a plan that is applied.
#[derive(Debug)]
pub(super) struct Work {
    pub jobs: Vec<Job>,
    /// As [`ArchivePlan::needed`].
    pub needed: Vec<Session>,
    pub archived_already: Vec<Session>,
    pub rules: Rules,
    pub compression: Compression,
}

/// One session to archive.
#[derive(Debug)]
pub(super) struct Job {
    pub session: Session,
    pub companions: LiveCompanions,
    /// The live files of the other sessions that it needs.
    pub needs: Vec<Arc<FileRow>>,
}

impl Job {
    /// The files that leave with the session. Its latest file comes last.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &Arc<FileRow>> + Clone {
        self.companions.files.iter().chain(self.session.files.own())
    }
}

impl Store {
    /// What [`archive`](Self::archive) would do now. Nothing is written.
    ///
    /// # Errors
    /// For an id or a setting that is wrong, or as for [`list`](Self::list).
    pub fn plan_archive(&self, options: &ArchiveOptions, control: &Control) -> Result<ArchivePlan> {
        let settings = self.settings(control)?;
        let catalog = self.catalog_of(&options.agents_to_read(&settings), false, control)?;
        let plan = self.plan_archive_in(&catalog, options, &settings, control)?;
        Ok(ArchivePlan { problems: catalog.problems, ..plan })
    }

    pub(super) fn plan_archive_in(
        &self,
        catalog: &Catalog,
        options: &ArchiveOptions,
        settings: &Settings,
        control: &Control,
    ) -> Result<ArchivePlan> {
        let mut choice = self.choose(catalog, options, settings, control)?;
        let rules = choice.rules;
        let mut jobs = Vec::new();
        for session in std::mem::take(&mut choice.taken) {
            match LiveCompanions::read(&session.files.latest, &catalog.companions, control) {
                Ok(companions) if companions.files.iter().any(|file| rules.is_too_recent(file)) => {
                    choice.skipped.push(Skipped::new(session, Reason::Recent));
                }
                Ok(companions) => {
                    choice.taken.push(session);
                    jobs.push(Job { session: session.clone(), companions, needs: Vec::new() });
                }
                Err(error) => choice.failed.push(Failure::new(session.key(), error)?),
            }
        }
        choice.leave_what_is_needed(catalog);
        let mut planned: HashSet<_> = choice.taken.iter().map(|session| &*session.path).collect();
        jobs.retain(|job| planned.contains(&*job.session.path));

        let mut needed = Vec::new();
        for (job, session) in jobs.iter_mut().zip(&choice.taken) {
            for other in catalog.needs_of(session).into_iter().filter(|other| other.archived.is_none()) {
                job.needs.extend(other.files.own().cloned());
                if planned.insert(&other.path) {
                    needed.push(other.clone());
                }
            }
        }
        let is_to_be_stored = |session: &&Session| !(rules.keep && session.has_archived_copy);
        let by_settings = || if settings.archive_dense { Compression::dense() } else { Compression::default() };
        Ok(ArchivePlan {
            sessions: choice.taken.iter().copied().filter(is_to_be_stored).cloned().collect(),
            needed: needed.clone(),
            skipped: choice.skipped,
            companions: jobs.iter().map(|job| job.companions.files.len()).sum(),
            left_behind: jobs.iter().flat_map(|job| job.companions.staying.clone()).collect(),
            failed: choice.failed,
            problems: Vec::new(),
            work: Work {
                jobs,
                needed,
                archived_already: choice.archived_already.into_iter().cloned().collect(),
                rules,
                compression: options.compression.clone().unwrap_or_else(by_settings),
            },
        })
    }
}
