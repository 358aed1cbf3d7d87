//! One run: the locks, each project's plan and its commit, and the checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use agent_session::open::OpenSessions;
use agent_session::places::{Layout, is_project_folder_name};
use agent_session::record::{ArchiveRecord, LocalLock};
use pwarc_core::fs::{Dir, Kind, optional};

use crate::disk::locks::{self, Held, LockName};
use crate::disk::state::{Index, ProjectState};
use crate::disk::transaction::{Area, JOURNAL, Journal, Operation, Transaction};
use crate::disk::{Stamp, names_in};
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Changes, Claim, Repository};
use crate::plan::{Context, Folder, Plan, Project, Shard, Task, case_clashes};
use crate::{Action, Change, Level, Options, Report, Syncer};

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
    _locks: (Vec<Held>, Option<LocalLock>),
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

    /// Syncs every project that this machine or the mirror has.
    pub fn all(syncer: &'a Syncer, options: &'a Options) -> Result<Report> {
        let mut run = Self::start(syncer, options, true)?;
        let (folders, projects) = run.discover()?;
        run.find_clashes(projects.keys())?;
        let mut served = BTreeSet::new();
        for project in projects.values() {
            // A folder that could not be scanned has been reported.
            let Some(folder) = folders.iter().find(|folder| folder.path == project.folder) else { continue };
            let primary = syncer.sessions.layout() == Layout::PerProject && served.insert(&folder.path);
            let result = run.project((project, folder, primary), &Task::Sync);
            run.tolerate(&project.name, result)?;
        }
        for folder in folders.iter().filter(|folder| !served.contains(&folder.path)) {
            for (name, cwd) in folder.strays() {
                let unnamed = cwd.and_then(|cwd| syncer.names.encode(cwd).err()).map(|error| error.to_string());
                let reason = unnamed.unwrap_or("its header names no project of this folder".into());
                let path = folder.path.join(name);
                run.report.notes.push(Level::Warning.note(format_args!("{} was left out: {reason}", path.display())));
            }
        }
        run.finish(folders, &Task::Sync)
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
        projects
            .iter()
            .filter_map(|name| syncer.project_named(name).ok())
            .try_for_each(|it| syncer.check_finished(&it))?;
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
        Ok(Self { context, report, git, claim, journals, clashes, found_cut: false, _locks: (held, local_lock) })
    }

    /// Pi's folders, and the projects that they and the mirror hold.
    fn discover(&mut self) -> Result<(Vec<Folder>, BTreeMap<String, Project>)> {
        let syncer = self.context.syncer;
        let mut projects = BTreeMap::new();
        for (name, _) in self.context.mirror.projects()? {
            match syncer.project_named(&name) {
                Ok(project) => drop(projects.insert(name, project)),
                Err(error) => self.report.notes.push(Level::Info.note(format_args!("skipped in the mirror: {error}"))),
            }
        }
        let (root, mut paths) =
            (syncer.sessions.path(), BTreeSet::from_iter(projects.values().map(|it| it.folder.clone())));
        if syncer.sessions.layout() == Layout::Flat {
            paths.insert(root.to_owned());
        } else {
            for (name, kind) in names_in(optional(Dir::open(root, &syncer.control))?.as_ref())? {
                let path = root.join(&name);
                if kind == Kind::Symlink && is_project_folder_name(name.as_ref()) {
                    let text = format!("{} was skipped: it is a symbolic link", path.display());
                    self.report.notes.push(Level::Warning.note(text));
                    paths.remove(&path);
                } else if kind == Kind::Dir && is_project_folder_name(name.as_ref()) {
                    paths.insert(path);
                }
            }
        }
        let mut folders = Vec::new();
        for path in paths {
            let scanned = Folder::scan(&self.context, &path);
            let Some(mut folder) = self.tolerate(&path.to_string_lossy(), scanned)? else { continue };
            self.report.notes.append(&mut folder.notes);
            for name in folder.projects() {
                projects.insert(name.to_owned(), syncer.project_named(name)?);
            }
            folders.push(folder);
        }
        Ok((folders, projects))
    }

    fn find_clashes<'n>(&mut self, local: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let mirrored = self.context.mirror.projects()?.into_iter().map(|(name, _)| name);
        let names: BTreeSet<_> = mirrored.chain(local.into_iter().cloned()).collect();
        self.clashes = case_clashes(names.iter()).into_iter().map(|(one, other)| (one.into(), other.into())).collect();
        Ok(())
    }

    /// Turns the failure of one part into a note, so that the others go on.
    fn tolerate<T>(&mut self, part: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() != ErrorKind::Cancelled => {
                if error.kind() == ErrorKind::Recovery && self.git.is_some() {
                    self.git = Some(Err(Error::refused(format_args!("the sync of {part} is unfinished"))));
                }
                self.report.notes.push(Level::Error.note(format_args!("{part} was not synced: {error}")));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Plans `task` for one project, and applies the plan.
    fn project(&mut self, subject: (&Project, &Folder, bool), task: &Task) -> Result<()> {
        let (context, (project, folder, _)) = (&self.context, subject);
        let (syncer, mirror, writes) = (context.syncer, &context.mirror, !context.options.dry_run);
        if let Some(other) = self.clashes.get(&project.name) {
            let remedy = "give one of the two projects a label in portableName.extraPrefixes";
            let message = format!("the portable names {} and {other} differ only in case; {remedy}", project.name);
            return Err(Error::new(ErrorKind::Name, message));
        }
        let state = syncer.state_of(project)?;
        if folder.is_empty() && state.dir.is_none() && mirror.folder(&project.name)?.is_none() {
            return Ok(());
        }
        let (mut index, journal) = (state.index()?, Journal::read(state.dir.as_ref())?);
        let lock = LockName::Project.folder(&project.name);
        let _lock = writes.then(|| locks::take(mirror, &lock, &syncer.environment.host())).transpose()?;
        let mut earlier = Vec::new();
        for operation in journal.iter().flat_map(|journal| &journal.operations) {
            if operation.area == Area::Mirror && operation.is_in_effect(&mirror.root)? {
                earlier.push(operation.clone());
            }
        }

        let open = |area| match area {
            Area::State => state.create(),
            Area::Mirror => Ok(mirror.root.clone()),
            Area::Local => folder.dir.clone().map_or_else(|| Folder::create(syncer, &folder.path), Ok),
        };
        let transaction = Transaction::new(if writes { Some(&open) } else { None });
        let mut plan = Shard::open(context, subject, &state, &index)?.plan(task, &transaction)?;
        if writes {
            syncer.control.check()?;
            let mirrored = plan.unchanged > 0 || plan.outcomes.iter().any(|it| it.staged_mirror.is_some());
            mirror.furnish(mirrored.then_some(&project.name), self.git.is_some())?;
            let done = transaction.commit(&earlier, |files| still_closed(context, project, files))?;
            if let Err(error) = record(context, (project, folder), &state, &mut index, &plan) {
                let text = format!("the files are synced, but the next sync must compare them again: {error}");
                plan.notes.push(Level::Warning.note(text));
            }
            if journal.is_some() || !done.is_empty() {
                self.journals.extend(state.create().ok());
            }
            self.claim(project, &earlier, &done);
        }
        self.tell(project, plan);
        Ok(())
    }

    fn claim(&mut self, project: &Project, earlier: &[Operation], done: &[Operation]) {
        self.claim.projects.insert(project.name.clone());
        self.claim.inherited.extend(earlier.iter().map(|operation| operation.path.clone()));
        for operation in done {
            match operation.area {
                Area::Mirror => drop(self.claim.written.insert(operation.path.clone())),
                _ if operation.new.is_some() && operation.backup.is_some() => {
                    self.report.replaced.push(project.folder.join(&operation.path));
                }
                _ => {}
            }
        }
    }

    fn tell(&mut self, project: &Project, plan: Plan) {
        self.found_cut |= plan.found_cut;
        self.report.unchanged += plan.unchanged;
        self.report.notes.extend(plan.notes);
        for outcome in plan.outcomes {
            self.report.notes.extend(outcome.notes);
            match outcome.action {
                None => self.report.unchanged += usize::from(outcome.row.is_some_and(|row| row.mirror.is_some())),
                Some(action) => {
                    let conflict = outcome.row.and_then(|row| row.conflict).filter(|_| action == Action::Conflict);
                    self.report.changes.push(Change {
                        project: project.name.clone(),
                        file: outcome.file,
                        action,
                        conflict,
                    });
                }
            }
        }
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
fn lock_machine(syncer: &Syncer) -> Result<LocalLock> {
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

/// Looks again, since Pi may have opened one of `files` while the plan was made.
fn still_closed(context: &Context<'_>, project: &Project, files: &[&str]) -> Result<()> {
    let open = OpenSessions::look(&context.syncer.environment, &context.syncer.control)?;
    let in_use = files.iter().find_map(|file| Some((file, context.in_use(&open, project, file, true)?)));
    in_use.map_or(Ok(()), |(file, reason)| Err(Error::refused(format_args!("{file} must stay: {reason}; sync again"))))
}

/// Brings the index up to the plan, which has been applied.
fn record(
    context: &Context<'_>,
    (project, folder): (&Project, &Folder),
    state: &ProjectState,
    index: &mut Index,
    plan: &Plan,
) -> Result<()> {
    let news: Vec<_> =
        plan.outcomes.iter().filter(|it| it.is_written() || it.row.as_ref() != index.files.get(&it.file)).collect();
    if news.is_empty() {
        return Ok(());
    }
    let (local, external) = (Folder::open(context.syncer, &folder.path)?, context.mirror.folder(&project.name)?);
    for outcome in news {
        let Some(mut row) = outcome.row.clone() else {
            index.files.remove(&outcome.file);
            continue;
        };
        let written =
            [(outcome.staged_local, &local, &mut row.local), (outcome.staged_mirror, &external, &mut row.mirror)];
        for (staged, dir, stamp) in written {
            if let Some((staged, dir)) = staged.zip(dir.as_ref()) {
                *stamp = dir.stat(&outcome.file)?.filter(|now| staged.moved_to(now)).as_ref().map(Stamp::of);
                row.pending |= stamp.is_none();
            }
        }
        if let (Some(_), Some(stamp), Some(id)) = (outcome.staged_local, row.local, &row.id) {
            folder.wrote(&outcome.file, stamp, id, &project.cwd);
        }
        index.files.insert(outcome.file.clone(), row);
    }
    // Pi syncs no folder. If a power cut took a name that the index has, that would look like a deletion.
    local.iter().try_for_each(Dir::sync)?;
    state.save(index)?;
    let mut spent = plan.outcomes.iter().flat_map(|outcome| &outcome.spent_backups);
    Ok(spent.try_for_each(|path| state.create()?.remove_file(path))?)
}
