//! Restoring: archived sessions back to files.

mod files;
mod place;
pub(crate) mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agent_session::Agent;
use archive_record::{LocalLock, State};
use pwarc_core::Control;
use pwarc_core::fs::{File, optional};

use self::write::judge;
use crate::catalog::Catalog;
use crate::{Error, Failure, Problem, Result, Session, Store, companions};

/// How a session came to be at its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its file was written, with its modification time.
    Written,
    /// It was put in front of the entries that Pi had written to its path since.
    Joined,
    /// The file there already held all of it.
    AlreadyThere,
}

/// One restored session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Restored {
    /// The session as it was before.
    pub session: Session,
    /// Its file.
    pub path: PathBuf,
    /// How it came to be there.
    pub outcome: Outcome,
    /// Whether its archived copy stays. That of Claude Code does, because Claude Code deletes old transcripts.
    pub still_archived: bool,
}

impl Restored {
    fn new(session: &Session, path: PathBuf, outcome: Outcome) -> Self {
        let still_archived = session.archived.is_some() && session.agent == Some(Agent::Claude);
        Self { session: session.clone(), path, outcome, still_archived }
    }
}

/// The answer to [`Store::restore`] and [`Store::plan_restore`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The sessions that are files again.
    pub restored: Vec<Restored>,
    /// How many of their companion files are back beside them. Those stay archived too.
    pub companions: usize,
    /// The sessions and companion files that stay as they were.
    pub failed: Vec<Failure>,
    /// What could not be read. A package among them may hold companion files of a restored session, or a later copy.
    pub problems: Vec<Problem>,
}

impl RestoreReport {
    /// Has `put` take the latest version of each companion file of the sessions that are restored.
    fn add_companions(
        &mut self,
        catalog: &Catalog,
        put: impl FnOnce(&[(&Session, PathBuf)], &mut Self) -> Result<()>,
    ) -> Result<()> {
        let (mut targets, mut own) = (Vec::new(), Self::default());
        for done in &self.restored {
            for copies in catalog.companions.of(&done.session).chunk_by(|a, b| a.path == b.path) {
                let file = &copies[0];
                match companions::target(file, &done.path) {
                    Ok(path) => targets.push((file, path)),
                    Err(error) => own.failed.push(Failure { id: file.key(), error }),
                }
            }
        }
        if !targets.is_empty() {
            put(&targets, &mut own)?;
        }
        self.companions = own.restored.len();
        self.failed.append(&mut own.failed);
        Ok(())
    }

    fn add(&mut self, session: &Session, path: &Path, outcome: Result<Outcome>) -> Result<()> {
        match outcome {
            Ok(outcome) => self.restored.push(Restored::new(session, path.to_owned(), outcome)),
            Err(error) => self.failed.push(Failure { id: session.key(), error: error.unless_cancelled()? }),
        }
        Ok(())
    }
}

impl Store {
    /// What [`restore`](Self::restore) would do now. Nothing is written.
    ///
    /// # Errors
    /// As for [`list`](Self::list).
    pub fn plan_restore(&self, ids: &[impl AsRef<str>], to: Option<&Path>, control: &Control) -> Result<RestoreReport> {
        let (catalog, mut report) = (self.catalog_without_saving(control)?, RestoreReport::default());
        let look = |targets: &[(&Session, PathBuf)], report: &mut RestoreReport| {
            targets.iter().try_for_each(|(session, path)| {
                let existing = optional(File::open(path, control)).map_err(Error::from);
                report.add(session, path, existing.and_then(|file| judge(session, file.as_ref(), control)))
            })
        };
        look(&self.targets(&catalog, ids, to, &mut report), &mut report)?;
        report.add_companions(&catalog, look)?;
        Ok(RestoreReport { problems: catalog.problems, ..report })
    }

    /// Writes archived sessions back, with their modification times, and then takes them out of their packages with one
    /// rewrite for each. Other content is never replaced. After an error or a kill, run it again.
    ///
    /// A session goes into the folder `to`, if one is given. Otherwise it goes to its old path if that is where its
    /// agent looks, and else to where its agent keeps that project on this machine.
    ///
    /// # Errors
    /// If the store cannot be listed, locked or rewritten. What concerns one session is a [`Failure`].
    pub fn restore(&self, ids: &[impl AsRef<str>], to: Option<&Path>, control: &Control) -> Result<RestoreReport> {
        let _lock = self.lock(control)?;
        self.settle(control)?;
        let (catalog, mut report) = (self.catalog(control)?, RestoreReport::default());
        let targets = self.targets(&catalog, ids, to, &mut report);
        // Another program may have restored a session without its companion files.
        if targets.is_empty() && report.restored.iter().all(|done| catalog.companions.of(&done.session).is_empty()) {
            return Ok(RestoreReport { problems: catalog.problems, ..report });
        }
        let mut local = LocalLock::acquire(&self.environment, control)?;
        self.write_files(&targets, &mut report, control)?;
        report.add_companions(&catalog, |targets, report| self.write_files(targets, report, control))?;

        let moved = || report.restored.iter().filter(|done| done.session.archived.is_some() && !done.still_archived);
        let leaving: Vec<_> = moved().map(|done| &done.session).collect();
        let is_home = |done: &&Restored| to.is_none() || done.session.path.exists();
        let homes = moved().filter(is_home).filter_map(|done| {
            done.session.change(if to.is_none() { &done.path } else { &done.session.path }, State::Restored)
        });
        local.record(self.root(), catalog.farewells(&leaving).chain(homes))?;
        drop(local);
        self.drop_entries(leaving.iter().copied(), control)?;
        self.purge_extracted(&leaving, control)?;
        Ok(RestoreReport { problems: catalog.problems, ..report })
    }

    /// The archived sessions that `ids` name, each with the path that it goes to. The rest is reported.
    fn targets<'a>(
        &self,
        catalog: &'a Catalog,
        ids: &[impl AsRef<str>],
        to: Option<&Path>,
        report: &mut RestoreReport,
    ) -> Vec<(&'a Session, PathBuf)> {
        let (mut targets, mut seen) = (Vec::new(), HashSet::new());
        for id in ids.iter().map(AsRef::as_ref) {
            let found = catalog.resolve(id).and_then(|copies| {
                let session = *copies.iter().find(|copy| copy.archived.is_some()).unwrap_or(&copies[0]);
                Ok((session, self.target_of(session, to)?))
            });
            match found {
                Ok((session, _)) if !seen.insert(std::ptr::from_ref(session)) => {}
                Ok((session, path)) if session.archived.is_some() => targets.push((session, path)),
                // An earlier run has got this far.
                Ok((session, path)) => report.restored.push(Restored::new(session, path, Outcome::AlreadyThere)),
                Err(error) => report.failed.push(Failure { id: id.to_owned(), error }),
            }
        }
        targets
    }
}
