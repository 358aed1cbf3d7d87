//! The entry point.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use agent_session::places::{Environment, SessionsRoot};
use archive_record::Recorded;
use pwarc_core::Control;

use crate::config::real_path;
use crate::disk::conflicts::Conflicts;
use crate::disk::locks::{self, LockName};
use crate::disk::mirror::Mirror;
use crate::disk::state::ProjectState;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::Hash;
use crate::plan::{Project, Task};
use crate::run::Run;
use crate::{Config, Conflict, Names, Report, Resolution, Scope};

type ArchiveReader = dyn Fn(&Path, &Recorded) -> io::Result<Option<Vec<u8>>> + Send + Sync;

/// What one call may do beyond the usual. The default is an ordinary sync.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(crate) all: bool,
    pub(crate) dry_run: bool,
    pub(crate) confirm_deletions: bool,
    pub(crate) replace_open: Option<PathBuf>,
    pub(crate) confirm_cut: Option<PathBuf>,
}

impl Options {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Visits every project, whatever the configured scope.
    #[must_use]
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Makes the plan and reports it, but takes no lock and writes nothing.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Takes a project folder that has lost all its sessions as emptied on purpose. Otherwise they are brought back.
    #[must_use]
    pub fn confirm_deletions(self, confirm_deletions: bool) -> Self {
        Self { confirm_deletions, ..self }
    }

    /// Lets the session `file` be replaced although one Pi has it open, because the caller will reload it.
    #[must_use]
    pub fn replace_open(self, file: impl Into<Option<PathBuf>>) -> Self {
        Self { replace_open: file.into(), ..self }
    }

    /// Takes the entries that the session `file` lacks as deleted. Otherwise they are brought back if they were at its
    /// end, and are a [conflict](crate::ConflictKind::Missing) if they were a side branch.
    #[must_use]
    pub fn confirm_cut(self, file: impl Into<Option<PathBuf>>) -> Self {
        Self { confirm_cut: file.into(), ..self }
    }
}

/// One machine's link to one mirror. The current project is the environment's working directory.
#[derive(Clone)]
pub struct Syncer {
    pub(crate) environment: Environment,
    pub(crate) config: Config,
    pub(crate) sessions: SessionsRoot,
    pub(crate) control: Control,
    pub(crate) names: Names,
    /// This machine's state for this pair of sync root and sessions root.
    pub(crate) state: PathBuf,
    archives: Option<Arc<ArchiveReader>>,
}

impl Syncer {
    /// Uses the user's configuration and the sessions root that Pi would use.
    ///
    /// # Errors
    /// As for [`Config::load`] and [`new`](Self::new).
    pub fn open(environment: &Environment, control: &Control) -> Result<Self> {
        Self::new(environment, Config::load(environment, false, control)?, environment.pi_sessions(control)?, control)
    }

    /// Uses the given configuration and sessions root.
    ///
    /// # Errors
    /// If the labels are wrong, or one root lies inside the other.
    pub fn new(environment: &Environment, config: Config, sessions: SessionsRoot, control: &Control) -> Result<Self> {
        check_apart(&config.sync_root, &sessions)?;
        let pair = format!("{}\0{}", real_path(&config.sync_root), real_path(sessions.path()));
        Ok(Self {
            state: environment.local_state_dir().join("sync").join(&Hash::of(pair.as_bytes()).to_string()[..16]),
            names: config.names(environment)?,
            environment: environment.clone(),
            control: control.clone(),
            archives: None,
            config,
            sessions,
        })
    }

    /// Lets a sync read archived sessions, so that turns which were archived before they were synced reach the mirror.
    /// `read` gets the path that the session had and its row in the archive record, and gives `None` if it has no such
    /// session. An archived session is never taken as deleted, with or without this.
    #[must_use]
    pub fn with_archives(
        self,
        read: impl Fn(&Path, &Recorded) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Self {
        Self { archives: Some(Arc::new(read)), ..self }
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Reconciles the current project, or all of them, with the mirror.
    ///
    /// # Errors
    /// If the mirror, this machine's state or Git cannot be trusted, a lock is held, or a write fails. What was written
    /// is then undone. A single file, or one project of many, that cannot be synced is a note in the report instead.
    pub fn sync(&self, options: &Options) -> Result<Report> {
        if options.all || self.config.scope == Scope::All {
            Run::all(self, options)
        } else {
            Run::one(self, options, &Task::Sync)
        }
    }

    /// The conflict records of the current project, by file name.
    ///
    /// # Errors
    /// If the mirror or a record cannot be read.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let (mirror, project) = (self.mirror()?, self.project()?);
        let (conflicts, index) = (Conflicts::list(&mirror, &project.name)?, self.state_of(&project.name)?.index()?);
        let describe = |id: &String| {
            let record = conflicts.record(id)?;
            let here = index.files.get(&record.file).is_some_and(|row| row.conflict.as_ref() == Some(id));
            let folder = mirror.root.path().join(&conflicts.path);
            Ok(Conflict { id: id.clone(), file: record.file, kind: record.kind, reason: record.reason, here, folder })
        };
        let mut list = conflicts.ids.iter().map(describe).collect::<Result<Vec<_>>>()?;
        list.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(list)
    }

    /// Settles the conflict whose id starts with `id`, and clears the tombstones of its session, unless it is
    /// of the kind [`Missing`](crate::ConflictKind::Missing).
    ///
    /// # Errors
    /// If the chosen version is missing or invalid, a merge is ambiguous, either file has changed since the record was
    /// made, or Pi has the session open; and as for [`sync`](Self::sync). The record then stays.
    pub fn resolve(&self, id: &str, resolution: Resolution, options: &Options) -> Result<Report> {
        let conflicts = Conflicts::list(&self.mirror()?, &self.project()?.name)?;
        let wanted = id.to_ascii_lowercase();
        let id = only(conflicts.ids.iter().filter(|known| known.starts_with(&wanted)), "conflict", id)?;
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
        let files = self.deleted()?;
        let id_in = |file: &str| agent_session::Agent::Pi.id_in_name(file.as_ref());
        let matching = files.iter().filter(|file| file.starts_with(session) || id_in(file).starts_with(session));
        Run::one(self, options, &Task::Undelete(only(matching, "deleted session", session)?.clone()))
    }

    /// Commits the managed files of all projects as they are, and gives the commit if anything had changed.
    ///
    /// # Errors
    /// If Git is not in use, fails or is in a merge; if a lock is held; or if a sync is unfinished.
    pub fn checkpoint(&self) -> Result<Option<String>> {
        Run::checkpoint(self)
    }

    /// Removes the owner file that a dead process left on a lock, and says whether there was one. A sync does not need
    /// this, since a lock ends with its process.
    ///
    /// # Errors
    /// If the lock is held, or its owner is alive on this host.
    pub fn unlock(&self, lock: LockName) -> Result<bool> {
        let project = if lock == LockName::Project { self.project()?.name } else { String::new() };
        locks::clear(
            &Mirror::open(&self.config.sync_root, &self.control)?,
            &lock.folder(&project),
            &self.environment.host(),
        )
    }

    /// The mirror, once its root is known to be ours.
    pub(crate) fn mirror(&self) -> Result<Mirror> {
        let mirror = Mirror::open(&self.config.sync_root, &self.control)?;
        if !mirror.is_marked()? && ProjectState::any_in(&self.state, &self.control)? {
            let message = format!(
                "{} is missing, although this machine has synced with that mirror; mount or restore it. To start a new \
                 mirror there, move {} away, which holds the old baselines and backups",
                mirror.root.path().join(crate::disk::mirror::GLOBAL).display(),
                self.state.display()
            );
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        Ok(mirror)
    }

    pub(crate) fn project(&self) -> Result<Project> {
        let cwd = real_path(self.environment.cwd());
        Ok(Project { name: self.names.encode(&cwd)?, folder: self.sessions.folder_for(&cwd), cwd })
    }

    pub(crate) fn project_named(&self, name: &str) -> Result<Project> {
        let cwd = self.names.decode(name)?;
        Ok(Project { name: name.to_owned(), folder: self.sessions.folder_for(&cwd), cwd })
    }

    pub(crate) fn state_of(&self, project: &str) -> Result<ProjectState> {
        ProjectState::open(&self.state, project, &self.control)
    }

    /// The bytes of the archived session that was at `path`, if they can be had.
    pub(crate) fn archived(&self, path: &Path, recorded: &Recorded) -> io::Result<Option<Vec<u8>>> {
        let stored = recorded.state == archive_record::State::Archived;
        self.archives.as_ref().filter(|_| stored).map_or(Ok(None), |read| read(path, recorded))
    }
}

impl fmt::Debug for Syncer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Syncer").field("config", &self.config).field("sessions", &self.sessions).finish_non_exhaustive()
    }
}

/// Pi would list the mirror's files as sessions, or Git would see Pi's.
pub(crate) fn check_apart(sync_root: &Path, sessions: &SessionsRoot) -> Result<()> {
    let (mirror, local) = (real_path(sync_root), real_path(sessions.path()));
    if Path::new(&mirror).starts_with(&local) || Path::new(&local).starts_with(&mirror) {
        let message = format!("the sync root {mirror} and the sessions root {local} overlap; choose another syncRoot");
        return Err(Error::new(ErrorKind::Config, message));
    }
    Ok(())
}

/// The one match of what the user typed.
fn only<'a>(mut matches: impl Iterator<Item = &'a String>, what: &str, typed: &str) -> Result<&'a String> {
    match (matches.next().filter(|_| !typed.is_empty()), matches.next()) {
        (Some(found), None) => Ok(found),
        (Some(one), Some(other)) => Err(Error::refused(format_args!("{typed:?} could be {one} or {other}; give more"))),
        (None, _) => Err(Error::new(ErrorKind::NotFound, format_args!("this project has no {what} {typed:?}"))),
    }
}
