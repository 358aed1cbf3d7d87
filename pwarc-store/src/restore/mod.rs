//! Restoring: archived sessions back to files.

pub(crate) mod write;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use agent_session::Agent;
use agent_session::places::Layout;
use agent_session::record::{LocalLock, State};
use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, optional};
use pwarc_core::names::{file_name_for, native_name};
use pwarc_core::time::format_iso;

use self::write::{Target, judge};
use crate::catalog::Catalog;
use crate::package::by_package;
use crate::read::original_name;
use crate::{Error, ErrorKind, Failure, Result, Session, Store, companions};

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
}

impl RestoreReport {
    /// Has `put` take the newest copy of each companion file of the sessions that are restored.
    fn add_companions(
        &mut self,
        catalog: &Catalog,
        put: impl FnOnce(&[(&Session, PathBuf)], &mut Self) -> Result<()>,
    ) -> Result<()> {
        let (mut targets, mut own) = (Vec::new(), Self::default());
        for done in self.restored.iter().filter(|done| done.session.archived.is_some()) {
            for copies in catalog.companions.of(&done.session).chunk_by(|a, b| a.path == b.path) {
                let file = copies.iter().find(|copy| !copy.is_damaged()).unwrap_or(&copies[0]);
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
        Ok(report)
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
        if targets.is_empty() {
            return Ok(report);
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
        Ok(report)
    }

    fn write_files(
        &self,
        targets: &[(&Session, PathBuf)],
        report: &mut RestoreReport,
        control: &Control,
    ) -> Result<()> {
        control.begin("restoring", targets.iter().map(|(session, _)| session.size).sum());
        for folder in targets.iter().filter_map(|(_, path)| path.parent()).collect::<BTreeSet<_>>() {
            // Tidying must not stop the restore.
            let _ = Dir::open(folder, control).and_then(|dir| dir.sweep());
        }
        let paths: BTreeMap<_, _> =
            targets.iter().map(|(session, path)| (std::ptr::from_ref(*session), path)).collect();
        for (name, sessions) in by_package(targets.iter().map(|(session, _)| *session)) {
            let package = self.open_package(name, &control.without_progress())?;
            let indexes = package.indexes_of(sessions.iter().copied())?;
            let jobs = sessions.iter().map(|&session| (session, paths[&std::ptr::from_ref(session)]));
            let jobs: BTreeMap<_, _> = indexes.iter().copied().zip(jobs).collect();
            let outcomes = package.read_each(
                &indexes,
                || (),
                |(), index, content| {
                    let (session, path) = jobs[&index];
                    let dir = Dir::create(path.parent().unwrap_or(path), control)?;
                    let name = Path::new(path.file_name().unwrap_or_default());
                    let outcome = Target { dir: &dir, name, control }.restore(session, content)?;
                    control.advance(session.size)?;
                    Ok(outcome)
                },
            )?;
            for (index, outcome) in outcomes {
                report.add(jobs[&index].0, jobs[&index].1, outcome)?;
            }
        }
        Ok(())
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

    /// A manifest may name any path, so only its last parts are ever trusted.
    fn target_of(&self, session: &Session, to: Option<&Path>) -> Result<PathBuf> {
        if let Some(owner) = session.owner.as_deref() {
            let owner = Session { path: owner.to_owned(), owner: None, ..session.clone() };
            return companions::target(session, &self.target_of(&owner, to)?);
        }
        let id = &session.id;
        let is_safe = |name: &&str| native_name(name.as_bytes()) == **name && name.ends_with(".jsonl");
        let name = original_name(session).filter(is_safe);
        let name = name.map_or_else(|| file_name_for(id.as_bytes()) + ".jsonl", str::to_owned);
        match (to, &session.archived) {
            (Some(_), None) => return Err(Error::new(ErrorKind::NotFound, format!("session {id} is not archived"))),
            (None, None) => return Ok(session.path.clone()),
            (Some(folder), _) => return Ok(self.environment.resolve(folder).join(name)),
            (None, _) => {}
        }
        let [(_, pi), (_, claude), (_, codex)] = self.live_roots();
        let roots =
            [(pi, 2), (claude.join("projects"), 2), (codex.join("sessions"), 4), (codex.join("archived_sessions"), 1)];
        let is_below = |(root, depth): &(PathBuf, usize)| {
            let Ok(rest) = session.path.strip_prefix(root) else { return false };
            rest.components().count() <= *depth && rest.components().all(|part| matches!(part, Component::Normal(_)))
        };
        if roots.iter().any(is_below) && session.path.file_name() == Some(name.as_ref()) {
            return Ok(session.path.clone());
        }
        let folder = match (session.agent, session.cwd.as_deref()) {
            (Some(Agent::Pi), Some(cwd)) => self.sessions.folder_for(cwd),
            (Some(Agent::Pi), None) if self.sessions.layout() == Layout::Flat => self.sessions.path().to_owned(),
            (Some(Agent::Claude), Some(cwd)) => {
                let keep = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
                roots[1].0.join(cwd.encode_utf16().map(keep).collect::<String>())
            }
            (Some(Agent::Codex), _) => {
                roots[2].0.join(format_iso(session.last_activity.max(0))[..10].replace('-', "/"))
            }
            _ => {
                let path = session.path.display();
                let message =
                    format!("session {id} came from {path}, which is in no sessions folder; name a folder for it");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        };
        Ok(folder.join(name))
    }
}
