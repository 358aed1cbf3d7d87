//! The operations of a [`Syncer`], apart from its status and pruning.

use std::collections::BTreeSet;

use agent_session::Agent;
use pwarc_core::ids::{IdError, Purpose, select};

use crate::disk::conflicts::{Conflict, Conflicts};
use crate::disk::locks::{self, LockName};
use crate::disk::mirror::Mirror;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Repository;
use crate::options::{Options, Resolution};
use crate::plan::Task;
use crate::report::Report;
use crate::run::Run;
use crate::syncer::Syncer;

impl Syncer {
    /// Reconciles the current project, or all of them, with the mirror.
    ///
    /// # Errors
    /// If the mirror, this machine's state or Git cannot be trusted, a lock is held, or a write fails. What was written
    /// is then undone. A single file, or one project of many, that cannot be synced is a note in the report instead.
    /// [`Excluded`](ErrorKind::Excluded) if only the current project is asked for and the configuration leaves it out.
    pub fn sync(&self, options: &Options) -> Result<Report> {
        if self.visits_all(options) { Run::all(self, options) } else { Run::one(self, options, &Task::Sync) }
    }

    /// The conflict records of the current project, by file name.
    ///
    /// # Errors
    /// If the mirror or a record cannot be read.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let mirror = self.mirror()?;
        let project = self.project()?;
        let conflicts = Conflicts::list(&mirror, &project.name)?;
        let index = self.state_of(&project.name)?.index()?;
        let mut list = Vec::new();
        for id in &conflicts.ids {
            let record = conflicts.record(id)?;
            list.push(Conflict {
                id: id.clone(),
                here: index.files.get(&record.file).is_some_and(|row| row.conflict.as_ref() == Some(id)),
                file: record.file,
                kind: record.kind,
                reason: record.reason,
                folder: mirror.root.path().join(&conflicts.path),
            });
        }
        list.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(list)
    }

    /// Settles the conflict whose id starts with `id`. Earlier deletions in its session no longer apply afterwards,
    /// unless the conflict is of the kind [`Missing`](crate::ConflictKind::Missing).
    ///
    /// # Errors
    /// If the chosen version is missing or invalid, a merge is ambiguous, either file has changed since the record was
    /// made, or Pi has the session open; and as for [`sync`](Self::sync). The record then stays.
    pub fn resolve(&self, id: &str, resolution: Resolution, options: &Options) -> Result<Report> {
        let conflicts = Conflicts::list(&self.mirror()?, &self.project()?.name)?;
        let known = conflicts.ids.iter().map(String::as_str);
        let id = select(&id.to_ascii_lowercase(), known, Purpose::Read).map_err(|error| no_match("conflict", error))?;
        Run::one(self, options, &Task::Resolve(conflicts.record(id)?, resolution))
    }

    /// The file names of the current project's sessions of which this machine has kept deleted entries.
    ///
    /// # Errors
    /// If the backups cannot be listed.
    pub fn deleted(&self) -> Result<Vec<String>> {
        self.state_of(&self.project()?.name)?.removed()
    }

    /// Brings back what was deleted of `session`: a file name, or the start of a file name or session id.
    ///
    /// # Errors
    /// If there is no such backup or Pi has the session open; and as for [`sync`](Self::sync).
    pub fn undelete(&self, session: &str, options: &Options) -> Result<Report> {
        self.undelete_many(&[session], options)
    }

    /// Like [`undelete`](Self::undelete), for any number of sessions, such as all that are [`deleted`](Self::deleted).
    /// If one of several cannot be brought back, that is a note in the report, and the others still are.
    ///
    /// # Errors
    /// As for [`undelete`](Self::undelete). If any name fits no backup, nothing is done.
    pub fn undelete_many(&self, sessions: &[impl AsRef<str>], options: &Options) -> Result<Report> {
        let deleted = BTreeSet::from_iter(self.deleted()?);
        let files = sessions.iter().map(|session| find_deleted(session.as_ref(), &deleted)).collect::<Result<_>>()?;
        Run::one(self, options, &Task::Undelete(files))
    }

    /// Commits the mirror's sessions and records as they are, for all projects. Gives the commit if any had changed.
    ///
    /// # Errors
    /// If Git is not in use, fails or is in a merge; if a lock is held; if a sync is unfinished; or if a file is larger
    /// than `gitFileLimitMiB`.
    pub fn checkpoint(&self) -> Result<Option<String>> {
        if !self.config.require_git {
            return Err(Error::new(ErrorKind::Config, "nothing is committed while requireGit is false"));
        }
        let mirror = self.mirror()?;
        let _machine_lock = self.lock_machine()?;
        let repository = Repository::open(&mirror)?;
        let _git_lock = locks::take(&mirror, &LockName::Git.folder(""), &self.environment.host())?;

        let mut projects = BTreeSet::from_iter(mirror.projects_with_shared_state()?);
        projects.extend(mirror.projects()?.into_iter().filter(|name| self.names.decode(name).is_ok()));
        projects.retain(|name| !self.names.decode(name).is_ok_and(|cwd| self.is_excluded(&cwd)));
        for project in &projects {
            self.check_finished(project)?;
        }
        mirror.add_fixed_files(None, true)?;
        let changes = repository.changes(true)?;
        for path in changes.managed_paths(&projects) {
            let size = mirror.root.stat(path)?.map_or(0, |stat| stat.len);
            if let Some(reason) = self.config.too_large_for_git(size) {
                return Err(Error::refused(format_args!("{path} cannot be committed: {reason}")));
            }
        }
        repository.commit(&changes, &projects, "Checkpoint sessions")
    }

    /// Removes the owner file that a dead process left on a lock, and says whether there was one. A sync does not need
    /// this, since a lock ends with its process.
    ///
    /// # Errors
    /// If the lock is held, or its owner is alive on this host.
    pub fn unlock(&self, lock: LockName) -> Result<bool> {
        let project = if lock == LockName::Project { self.project()?.name } else { String::new() };
        let mirror = Mirror::open(&self.config.mirror, &self.control)?;
        locks::clear(&mirror, &lock.folder(&project), &self.environment.host())
    }
}

/// The one of the `deleted` files whose name, or else whose session id, starts with `typed`.
fn find_deleted(typed: &str, deleted: &BTreeSet<String>) -> Result<String> {
    if deleted.contains(typed) {
        return Ok(typed.to_owned());
    }
    let matches = deleted.iter().filter(|file| Agent::Pi.id_in_name(file.as_ref()).starts_with(typed));
    let by_id: Vec<_> = matches.collect();
    match (select(typed, deleted.iter().map(String::as_str), Purpose::Read), &by_id[..]) {
        (Ok(file), _) => Ok(file.to_owned()),
        (Err(IdError::NotFound { .. }), [file]) if !typed.is_empty() => Ok((*file).clone()),
        (Err(IdError::NotFound { .. }), [one, other, ..]) => {
            Err(Error::new(ErrorKind::Ambiguous, format_args!("{typed:?} could be {one} or {other}; give more of it")))
        }
        (Err(error), _) => Err(no_match("deleted session", error)),
    }
}

fn no_match(what: &str, error: IdError) -> Error {
    match &error {
        IdError::NotFound { typed } => {
            Error::new(ErrorKind::NotFound, format_args!("this project has no {what} {typed:?}"))
        }
        _ => Error::new(ErrorKind::Ambiguous, &error).with_source(error),
    }
}
