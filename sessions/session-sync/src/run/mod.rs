//! One run: the locks that it holds, its projects, and the Git commit that ends it.

mod all;
mod bookkeeping;
mod project;

use std::collections::{BTreeMap, BTreeSet};

use agent_session::places::Layout;
use archive_record::{ArchiveRecord, LocalLock};
use pwarc_core::fs::optional;

use crate::disk::journal::JOURNAL;
use crate::disk::locks::{self, HeldLock, LockName};
use crate::error::{Error, ErrorKind, Hint, Result};
use crate::git::{Changes, OwnChanges, Repository};
use crate::options::Options;
use crate::plan::{Context, Folder, Subject, Task, case_clashes};
use crate::report::{Level, Report};
use crate::syncer::Syncer;

pub(crate) struct Run<'a> {
    context: Context<'a>,
    report: Report,
    git: Git,
    own_changes: OwnChanges,
    /// The projects that have a journal, which is removed after the Git commit.
    with_journal: Vec<String>,
    /// For each project whose name differs from another's only in case, that other name.
    clashes: BTreeMap<String, String>,
    found_cut: bool,
    _mirror_locks: Vec<HeldLock>,
    /// `None` in a dry run.
    machine_lock: Option<LocalLock>,
}

/// Whether a run can end with a Git commit.
enum Git {
    NotInUse,
    Ready { repository: Repository, before: Changes },
    Unavailable(Error),
}

impl<'a> Run<'a> {
    /// Does `task` for the current project.
    pub fn one(syncer: &'a Syncer, options: &'a Options, task: &Task) -> Result<Report> {
        syncer.check_not_excluded()?;
        let project = syncer.project()?;
        let mut run = Self::start(syncer, options, false)?;
        let folder = run.scan(&project.folder)?;
        run.find_clashes([&project.name])?;
        let takes_strays = syncer.sessions.layout() == Layout::PerProject;
        run.project(Subject { project: &project, folder: &folder, takes_strays }, task)?;
        run.finish(vec![folder], task)
    }

    /// Takes the locks, and reads what all projects share.
    fn start(syncer: &'a Syncer, options: &'a Options, all_projects: bool) -> Result<Self> {
        let writes = !options.dry_run;
        let mirror = syncer.mirror()?;
        let repository = syncer.config.require_git.then(|| Repository::open(&mirror)).transpose()?;
        let machine_lock = writes.then(|| syncer.lock_machine()).transpose()?;
        let mut mirror_locks = Vec::new();
        let mut lock = |name: LockName| -> Result<()> {
            if writes {
                mirror_locks.push(locks::take(&mirror, &name.folder(""), &syncer.environment.host())?);
            }
            Ok(())
        };
        if all_projects {
            lock(LockName::Global)?;
        }
        let git = match repository {
            None => Git::NotInUse,
            Some(repository) => match lock(LockName::Git) {
                Ok(()) => Git::Ready { before: repository.changes(writes)?, repository },
                Err(error) if error.kind() == ErrorKind::Locked => {
                    // The files are still synced, but not while Git has unmerged ones, which this reports.
                    repository.changes(false)?;
                    Git::Unavailable(error)
                }
                Err(error) => return Err(error),
            },
        };

        let mut report = Report { notes: syncer.config.warnings.clone(), ..Report::default() };
        let archive_record = ArchiveRecord::read(&syncer.environment, &syncer.control);
        if let Err(error) = &archive_record {
            report.notes.push(Level::Error.note(format_args!("nothing is deleted for now: {error}")));
        }
        Ok(Self {
            context: Context::new(syncer, options, mirror, archive_record.ok()),
            report,
            git,
            own_changes: OwnChanges::default(),
            with_journal: Vec::new(),
            clashes: BTreeMap::new(),
            found_cut: false,
            _mirror_locks: mirror_locks,
            machine_lock,
        })
    }

    fn uses_git(&self) -> bool {
        !matches!(self.git, Git::NotInUse)
    }

    fn scan(&mut self, path: &std::path::Path) -> Result<Folder> {
        let Context { syncer, options, archive_record, .. } = &self.context;
        let mut folder = Folder::scan(syncer, archive_record.as_ref(), path, options.dry_run)?;
        self.report.notes.append(&mut folder.notes);
        Ok(folder)
    }

    fn find_clashes<'n>(&mut self, local_projects: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let mut names = BTreeSet::from_iter(self.context.mirror.projects()?);
        names.extend(local_projects.into_iter().cloned());
        self.clashes = case_clashes(names.iter()).into_iter().map(|(one, other)| (one.into(), other.into())).collect();
        Ok(())
    }

    fn finish(mut self, folders: Vec<Folder>, task: &Task) -> Result<Report> {
        let Context { syncer, options, .. } = self.context;
        if let Some(file) = options.confirm_cut.as_ref().filter(|_| !self.found_cut) {
            self.report.notes.push(Level::Error.note(format_args!("there is no session {} to cut", file.display())));
        }
        if options.dry_run {
            return Ok(self.report);
        }
        if self.own_changes.projects.is_empty() {
            self.context.mirror.add_fixed_files(None, self.uses_git())?;
        }
        for folder in folders {
            folder.save_cache(syncer);
        }
        match self.commit(task) {
            Ok(commit) => self.report.commit = commit,
            Err(reason) => {
                let note = Level::Warning.note(format_args!("the files are synced, but not committed: {reason}"));
                self.report.notes.push(note.with_hint(Hint::Commit));
            }
        }
        for project in &self.with_journal {
            let remove = || -> Result<_> { Ok(optional(syncer.state_of(project)?.create()?.remove_file(JOURNAL))?) };
            if let Err(error) = remove() {
                self.report.notes.push(Level::Warning.note(format_args!("{error}; the next sync removes the journal")));
            }
        }
        Ok(self.report)
    }

    /// Commits what this run changed in the mirror, and gives the commit if there was anything.
    fn commit(&mut self, task: &Task) -> Result<Option<String>> {
        let verb = match task {
            Task::Sync => "Sync sessions",
            Task::Resolve(..) => "Resolve a conflict",
            Task::Undelete(_) => "Undelete sessions",
        };
        let projects = &self.own_changes.projects;
        let message = match projects.first().filter(|_| projects.len() == 1) {
            Some(project) => format!("{verb} of {project}"),
            None => format!("{verb} of {} projects", projects.len()),
        };
        match std::mem::replace(&mut self.git, Git::NotInUse) {
            Git::Ready { repository, before } => repository.commit_own(&before, &self.own_changes, &message),
            Git::Unavailable(reason) if !self.own_changes.written.is_empty() => Err(reason),
            _ => Ok(None),
        }
    }
}
