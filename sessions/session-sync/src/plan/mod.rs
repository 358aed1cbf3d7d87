//! Planning: what each session of a project needs, decided from both sides and staged in a transaction.

mod decide;
mod folder;
mod jobs;
mod load;
mod outcome;
mod repair;
mod sides;
mod stage;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use agent_session::open::OpenSessions;
use archive_record::ArchiveRecord;
use pwarc_core::Pipeline;
use pwarc_core::fs::Dir;

pub(crate) use folder::Folder;
pub(crate) use jobs::case_clashes;
pub(crate) use outcome::Outcome;
pub use repair::Resolution;

use self::jobs::Job;
use self::load::Buffers;
use crate::config::real_path;
use crate::disk::conflicts::{Conflicts, Record};
use crate::disk::mirror::Mirror;
use crate::disk::state::{Index, ProjectState};
use crate::disk::tombstones::Tombstones;
use crate::disk::transaction::Transaction;
use crate::error::{Error, ErrorKind, Result};
use crate::names::URI_SCHEME;
use crate::{Level, Note, Options, Syncer};

#[derive(Debug, Clone)]
pub(crate) struct Project {
    /// Its portable name.
    pub name: String,
    /// Its path on this machine.
    pub cwd: String,
    /// Pi's folder for it, which other projects may share.
    pub folder: PathBuf,
}

impl Project {
    fn uri(&self) -> String {
        format!("{URI_SCHEME}{}", self.name)
    }
}

pub(crate) enum Task {
    Sync,
    Resolve(Record, Resolution),
    /// Of the session with this file name.
    Undelete(String),
}

/// What holds for every project of one run.
pub(crate) struct Context<'a> {
    pub syncer: &'a Syncer,
    pub options: &'a Options,
    pub mirror: Mirror,
    /// `None` if it cannot be read, which stops all deletions.
    pub record: Option<ArchiveRecord>,
    /// What is open, once a session has had to ask.
    pub open: OnceLock<OpenSessions>,
}

impl Context<'_> {
    fn open(&self) -> Result<&OpenSessions> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let open = OpenSessions::look(&self.syncer.environment, &self.syncer.control)?;
        Ok(self.open.get_or_init(|| open))
    }

    /// Whether `given`, which is a path or a bare file name, names the session `file` of `project`.
    fn names(&self, given: &Path, project: &Project, file: &str) -> bool {
        let real = |path: &Path| real_path(&self.syncer.environment.resolve(path));
        given == Path::new(file) || (given.ends_with(file) && real(given) == real(&project.folder.join(file)))
    }

    /// Why the existing local `file` must stay as it is, according to `open`. Only a replacement can be allowed.
    pub fn in_use(&self, open: &OpenSessions, project: &Project, file: &str, replace: bool) -> Option<String> {
        let own = self.options.replace_open.as_ref().is_some_and(|own| replace && self.names(own, project, file));
        if let Some(holder) = open.holders(&project.folder.join(file)).nth(usize::from(own)) {
            return Some(format!("Pi (process {}) has it open", holder.pid));
        }
        let pid = open.unmarked_pi_in(project.cwd.as_ref()).filter(|_| !own)?;
        Some(format!("a Pi without the sync extension (process {pid}) runs in this project and may have it open"))
    }
}

/// One project, as it stands on both sides.
pub(crate) struct Shard<'a> {
    context: &'a Context<'a>,
    project: &'a Project,
    folder: &'a Folder,
    /// Whether the files of the folder that name no project are this one's concern.
    primary: bool,
    state: &'a ProjectState,
    index: &'a Index,
    /// The project's folder in the mirror.
    external: Option<Dir>,
    tombstones: Tombstones,
    conflicts: Conflicts,
}

/// What planning found. The writes themselves are in the transaction.
#[derive(Default)]
pub(crate) struct Plan {
    pub outcomes: Vec<Outcome>,
    pub unchanged: usize,
    pub notes: Vec<Note>,
    /// Whether the session of [`Options::confirm_cut`] is one of this project.
    pub found_cut: bool,
}

impl<'a> Shard<'a> {
    pub fn open(
        context: &'a Context<'a>,
        (project, folder, primary): (&'a Project, &'a Folder, bool),
        state: &'a ProjectState,
        index: &'a Index,
    ) -> Result<Self> {
        let external = context.mirror.folder(&project.name)?;
        let tombstones = Tombstones::list(&context.mirror, &project.name)?;
        let conflicts = Conflicts::list(&context.mirror, &project.name)?;
        Ok(Self { context, project, folder, primary, state, index, external, tombstones, conflicts })
    }

    /// Decides what `task` needs, and stages it.
    pub fn plan(&self, task: &Task, transaction: &Transaction<'_>) -> Result<Plan> {
        let mut plan = Plan::default();
        let file = match task {
            Task::Sync => {
                let jobs = self.jobs(None, &mut plan.notes)?;
                self.plan_all(jobs, transaction, &mut plan)?;
                return Ok(plan);
            }
            Task::Resolve(record, _) => &record.file,
            Task::Undelete(file) => file,
        };
        let job = self.jobs(Some(file), &mut Vec::new())?.into_iter().find(|job| job.name == *file);
        let job = job.ok_or_else(|| Error::refused(format_args!("{file} cannot be synced now; a sync says why")))?;
        plan.outcomes.push(self.repair(&job, task, transaction)?);
        Ok(plan)
    }

    fn plan_all(&self, jobs: Vec<Job<'_>>, transaction: &Transaction<'_>, plan: &mut Plan) -> Result<()> {
        let control = &self.context.syncer.control;
        let mut due = Vec::new();
        for job in jobs {
            plan.found_cut |= job.cut;
            match self.unchanged(&job) {
                Some(outcome) if outcome.is_news(job.row) => plan.outcomes.push(outcome),
                Some(_) => plan.unchanged += usize::from(job.mirror.is_some()),
                None => due.push(job),
            }
        }
        if !due.is_empty() {
            control.begin(&self.project.name, due.iter().map(Job::weight).sum());
        }
        let work = |buffers: &mut Buffers, job: &Job<'_>| -> Result<Result<Outcome>> {
            // A file that cannot be read holds up no other. A failure to stage ends the transaction.
            let outcome = match self.load(job, buffers) {
                Ok(inputs) => Ok(self.reconcile(job, &inputs, transaction)?),
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(error) => Err(Error::new(error.kind(), format_args!("{} was not synced: {error}", job.name))),
            };
            control.advance(job.weight())?;
            Ok(outcome)
        };
        Pipeline::new(control).run(
            due.iter().map(Ok),
            |job| job.weight(),
            Buffers::default,
            work,
            |outcome| {
                match outcome {
                    Ok(outcome) => plan.outcomes.push(outcome),
                    Err(error) => plan.notes.push(Level::Error.note(error)),
                }
                Ok(())
            },
        )?;
        plan.outcomes.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(())
    }
}
