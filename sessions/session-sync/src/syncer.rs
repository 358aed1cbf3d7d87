//! One machine's link to one mirror: its settings, and the places that follow from them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use agent_session::places::{Environment, SessionsRoot};
use archive_record::{LocalLock, Recorded};
use pwarc_core::{Control, Digest};

use crate::archives::Archives;
use crate::config::{Config, Scope};
use crate::disk::journal::Journal;
use crate::disk::mirror::{GLOBAL, Mirror};
use crate::disk::state::ProjectState;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::Hash;
use crate::names::{Names, URI_SCHEME};
use crate::options::Options;
use crate::roots::{check_apart, check_is_pis, real_path};

/// How long to wait for an archiver, or for the sync of another Pi that quit at the same moment.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// One machine's link to one mirror. The current project is the environment's working directory.
#[derive(Clone)]
pub struct Syncer {
    pub(crate) environment: Environment,
    pub(crate) config: Config,
    pub(crate) sessions: SessionsRoot,
    pub(crate) control: Control,
    pub(crate) names: Names,
    /// The folder of this machine's state for this pair of mirror and sessions root.
    pub(crate) state: PathBuf,
    pub(crate) archives: Archives,
    /// The excluded folders, in lower case and with their links resolved.
    excluded: Vec<PathBuf>,
}

/// A folder that Pi was started in.
#[derive(Debug, Clone)]
pub(crate) struct Project {
    /// Its portable name.
    pub name: String,
    /// Its path on this machine.
    pub cwd: String,
    /// Pi's folder for its sessions, which other projects may share.
    pub folder: PathBuf,
}

impl Project {
    /// The `cwd` that its sessions have in the mirror.
    pub fn uri(&self) -> String {
        format!("{URI_SCHEME}{}", self.name)
    }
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
    /// If the labels are wrong, the mirror and the sessions root overlap, or the sessions root is another agent's.
    pub fn new(environment: &Environment, config: Config, sessions: SessionsRoot, control: &Control) -> Result<Self> {
        check_apart(&config.mirror, &sessions)?;
        check_is_pis(&sessions, environment, control)?;
        let pair = format!("{}\0{}", real_path(&config.mirror), real_path(sessions.path()));
        let key = &Hash::of(pair.as_bytes()).to_string()[..16];
        Ok(Self {
            state: environment.local_state_dir().join("sync").join(key),
            names: config.names(environment)?,
            excluded: config.exclude.iter().map(|folder| real_path(folder).to_lowercase().into()).collect(),
            environment: environment.clone(),
            control: control.clone(),
            archives: Archives::default(),
            config,
            sessions,
        })
    }

    /// Lets a sync read archived sessions, so that turns which were archived before they were synced reach the mirror.
    /// `read` gets the path that the session had and its row in the archive record, and gives `None` if it has no such
    /// session. A session that the record lists is never taken as deleted, with or without this.
    #[must_use]
    pub fn with_archives(
        mut self,
        read: impl Fn(&Path, &Recorded) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Self {
        self.archives.read = Some(Arc::new(read));
        self
    }

    /// Has a sync ask the store at `root` before it takes a missing session as deleted, because other programs move
    /// sessions there without writing the archive record. `holds` gets `root` and a file name, and gives the digest
    /// and size of each copy that the store has. Call this once for each store.
    #[must_use]
    pub fn with_store(
        mut self,
        root: impl Into<PathBuf>,
        holds: impl Fn(&Path, &OsStr) -> io::Result<Vec<(Digest, u64)>> + Send + Sync + 'static,
    ) -> Self {
        self.archives.stores.push((root.into(), Arc::new(holds)));
        self
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Opens the mirror. One that this machine has synced with must still have its `global.json`.
    pub(crate) fn mirror(&self) -> Result<Mirror> {
        let mirror = Mirror::open(&self.config.mirror, &self.control)?;
        if !mirror.is_marked()? && ProjectState::any_in(&self.state, &self.control)? {
            let message = format!(
                "{} is missing, although this machine has synced with that mirror; mount or restore it. To start a new \
                 mirror there, move {} away, which holds the state and safety copies of the old one",
                mirror.root.path().join(GLOBAL).display(),
                self.state.display()
            );
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        Ok(mirror)
    }

    pub(crate) fn visits_all(&self, options: &Options) -> bool {
        options.all || self.config.scope == Scope::All
    }

    /// The project in the working directory.
    pub(crate) fn project(&self) -> Result<Project> {
        let cwd = real_path(self.environment.cwd());
        Ok(Project { name: self.names.encode(&cwd)?, folder: self.sessions.folder_for(&cwd), cwd })
    }

    pub(crate) fn project_named(&self, name: &str) -> Result<Project> {
        let cwd = self.names.decode(name)?;
        Ok(Project { name: name.to_owned(), folder: self.sessions.folder_for(&cwd), cwd })
    }

    /// Whether the configuration leaves out the project at `cwd`. Letter case is ignored, as many file systems do.
    pub(crate) fn is_excluded(&self, cwd: &str) -> bool {
        if self.excluded.is_empty() {
            return false;
        }
        let real = real_path(cwd.as_ref()).to_lowercase();
        self.excluded.iter().any(|folder| Path::new(&real).starts_with(folder))
    }

    pub(crate) fn check_not_excluded(&self) -> Result<()> {
        let cwd = self.environment.cwd().to_string_lossy();
        if self.is_excluded(&cwd) {
            let message = format!("{cwd} is not synced, because the setting \"exclude\" leaves it out");
            return Err(Error::new(ErrorKind::Excluded, message));
        }
        Ok(())
    }

    pub(crate) fn state_of(&self, project: &str) -> Result<ProjectState> {
        ProjectState::open(&self.state, project, &self.control)
    }

    /// Fails if a sync of `project` was cut short.
    pub(crate) fn check_finished(&self, project: &str) -> Result<()> {
        let state = self.state_of(project)?;
        if Journal::read(state.dir.as_ref())?.is_none() {
            return Ok(());
        }
        let path = state.path.display();
        let message =
            format!("a sync of {project} is unfinished; sync it again. Its journal and safety copies are in {path}");
        Err(Error::new(ErrorKind::Recovery, message))
    }

    /// Takes the lock that every sync and archiver on this machine shares.
    pub(crate) fn lock_machine(&self) -> Result<LocalLock> {
        let start = Instant::now();
        while start.elapsed() <= LOCK_TIMEOUT {
            if let Some(lock) = LocalLock::try_acquire(&self.environment, &self.control)? {
                return Ok(lock);
            }
            self.control.check()?;
            std::thread::sleep(Duration::from_millis(10));
        }
        let message = format!(
            "another sync or an archiver holds the lock in {}; try again when that has ended",
            self.environment.local_state_dir().display()
        );
        Err(Error::new(ErrorKind::Locked, message))
    }
}

impl fmt::Debug for Syncer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Syncer").field("config", &self.config).field("sessions", &self.sessions).finish_non_exhaustive()
    }
}
