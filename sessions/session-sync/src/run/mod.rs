//! One run: the locks that it holds, and the checkpoint that ends it.

mod all;
mod project;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use agent_session::places::Layout;
use archive_record::{ArchiveRecord, LocalLock};
use pwarc_core::fs::{Dir, optional};

use crate::disk::journal::JOURNAL;
use crate::disk::locks::{self, Held, LockName};
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Changes, Claim, Repository};
use crate::plan::{Context, Folder, Task, case_clashes};
use crate::{Level, Options, Report, Syncer};

/// How long to wait for an archiver, or for the sync of another Pi that quit at the same moment.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Run<'a> {
    context: Context<'a>,
    report: Report,
    /// The repository and its state before the run, or why this run cannot commit. `None` without Git.
    git: Option<Result<(Repository, Changes)>>,
    claim: Claim,
    /// The state folders whose journals end with the checkpoint.
    journals: Vec<Dir>,
    /// The projects that both sides know, which differ from another only in case.
    clashes: BTreeMap<String, String>,
    found_cut: bool,
    _held: Vec<Held>,
    /// `None` in a dry run.
    local_lock: Option<LocalLock>,
}

impl<'a> Run<'a> {
    /// Does `task` for the current project.
    pub fn one(syncer: &'a Syncer, options: &'a Options, task: &Task) -> Result<Report> {
        let project = syncer.project()?;
        let mut run = Self::start(syncer, options, false)?;
        let mut folder = Folder::scan(&run.context, &project.folder)?;
        run.report.notes.append(&mut folder.notes);
        run.find_clashes([&project.name])?;
        run.project((&project, &folder, syncer.sessions.layout() == Layout::PerProject), task)?;
        run.finish(vec![folder], task)
    }

    /// Commits the managed files of all projects as they are.
    pub fn checkpoint(syncer: &Syncer) -> Result<Option<String>> {
        if !syncer.config.require_git {
            return Err(Error::new(ErrorKind::Config, "there are no checkpoints while requireGit is false"));
        }
        let (mirror, _local) = (syncer.mirror()?, lock_machine(syncer)?);
        let repository = Repository::open(&mirror)?;
        let _git = locks::take(&mirror, &LockName::Git.folder(""), &syncer.environment.host())?;
        let mut projects: BTreeSet<_> = mirror.shards()?.into_iter().collect();
        projects
            .extend(mirror.projects()?.into_iter().map(|(name, _)| name).filter(|it| syncer.names.decode(it).is_ok()));
        projects.iter().try_for_each(|project| syncer.check_finished(project))?;
        mirror.furnish(None, true)?;
        repository.commit(&repository.changes(true)?, &projects, "Checkpoint sessions")
    }

    fn start(syncer: &'a Syncer, options: &'a Options, all: bool) -> Result<Self> {
        let (environment, control, writes) = (&syncer.environment, &syncer.control, !options.dry_run);
        let mirror = syncer.mirror()?;
        let repository = syncer.config.require_git.then(|| Repository::open(&mirror)).transpose()?;
        let local_lock = writes.then(|| lock_machine(syncer)).transpose()?;
        let take =
            |lock: LockName| writes.then(|| locks::take(&mirror, &lock.folder(""), &environment.host())).transpose();
        let mut held = Vec::from_iter(if all { take(LockName::Global)? } else { None });
        let mut git = None;
        if let Some(repository) = repository {
            let locked = take(LockName::Git).map(|lock| held.extend(lock));
            let before = repository.changes(writes && locked.is_ok())?;
            git = Some(match locked {
                Err(error) if error.kind() != ErrorKind::Locked => return Err(error),
                locked => locked.map(|()| (repository, before)),
            });
        }

        let mut report = Report::default();
        report.notes.extend(syncer.config.warnings.iter().map(|warning| Level::Warning.note(warning)));
        let record = ArchiveRecord::read(environment, control)
            .map_err(|error| report.notes.push(Level::Error.note(format_args!("nothing is deleted for now: {error}"))));
        let context = Context { syncer, options, mirror, record: record.ok(), open: Default::default() };
        let (claim, journals, clashes) = Default::default();
        Ok(Self { context, report, git, claim, journals, clashes, found_cut: false, _held: held, local_lock })
    }

    fn find_clashes<'n>(&mut self, local: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let mirrored = self.context.mirror.projects()?.into_iter().map(|(name, _)| name);
        let names: BTreeSet<_> = mirrored.chain(local.into_iter().cloned()).collect();
        self.clashes = case_clashes(names.iter()).into_iter().map(|(one, other)| (one.into(), other.into())).collect();
        Ok(())
    }

    fn finish(mut self, folders: Vec<Folder>, task: &Task) -> Result<Report> {
        if let Some(file) = self.context.options.confirm_cut.as_ref().filter(|_| !self.found_cut) {
            self.report.notes.push(Level::Error.note(format_args!("there is no session {} to cut", file.display())));
        }
        if self.context.options.dry_run {
            return Ok(self.report);
        }
        if self.claim.projects.is_empty() {
            self.context.mirror.furnish(None, self.git.is_some())?;
        }
        folders.into_iter().for_each(|folder| folder.remember(self.context.syncer));
        let verb = match task {
            Task::Sync => "Sync sessions",
            Task::Resolve(..) => "Resolve a conflict",
            Task::Undelete(_) => "Undelete a session",
        };
        let projects = &self.claim.projects;
        let message = match projects.first().filter(|_| projects.len() == 1) {
            Some(project) => format!("{verb} of {project}"),
            None => format!("{verb} of {} projects", projects.len()),
        };
        let committed = match self.git.take() {
            Some(Ok((repository, before))) => repository.checkpoint(&before, &self.claim, &message),
            Some(Err(reason)) if !self.claim.written.is_empty() => Err(reason),
            _ => Ok(None),
        };
        match committed {
            Ok(commit) => self.report.commit = commit,
            Err(reason) => self.report.notes.push(Level::Warning.note(format_args!(
                "no checkpoint was made: {reason}. Look at `git status` in the mirror, then run `pwarc sync checkpoint`"
            ))),
        }
        for state in &self.journals {
            if let Err(error) = optional(state.remove_file(JOURNAL)) {
                self.report.notes.push(Level::Warning.note(format_args!("{error}; the next sync removes it")));
            }
        }
        Ok(self.report)
    }
}

/// Takes the lock that every sync and archiver on this machine shares.
pub(crate) fn lock_machine(syncer: &Syncer) -> Result<LocalLock> {
    let start = Instant::now();
    loop {
        if let Some(lock) = LocalLock::try_acquire(&syncer.environment, &syncer.control)? {
            return Ok(lock);
        }
        if start.elapsed() > PATIENCE {
            let folder = syncer.environment.local_state_dir();
            let holder = "another sync or an archiver";
            let message = format!("{holder} holds the lock in {}; try again when that has ended", folder.display());
            return Err(Error::new(ErrorKind::Locked, message));
        }
        syncer.control.check()?;
        std::thread::sleep(Duration::from_millis(10));
    }
}
