//! Opening a store, and finding sessions in it.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_session::places::{Environment, SessionsRoot};
use agent_session::{Agent, Transcript};
use pwarc_core::fs::{self, Dir, Lock};
use pwarc_core::ids::Purpose;
use pwarc_core::{Control, ReadAt};

use crate::error::{Problem, Result};
use crate::filter::Filter;
use crate::layout::Layout;
use crate::session::{Session, newest_first};

/// Where a store and the sessions are, and how packages are read and written. The default suits almost everyone.
#[derive(Debug, Clone, Default)]
pub struct StoreOptions {
    store: Option<PathBuf>,
    sessions: Option<PathBuf>,
    agents: Option<Vec<Agent>>,
    packages: pwarc_format::Options,
}

impl StoreOptions {
    /// The default: all agents, in their usual folders.
    pub fn new() -> Self {
        Self::default()
    }

    /// The store's root, in place of `pwarc` in Pi's agent folder.
    #[must_use]
    pub fn store(self, store: impl Into<Option<PathBuf>>) -> Self {
        Self { store: store.into(), ..self }
    }

    /// The folder of Pi's sessions, flat or with one folder for each project.
    #[must_use]
    pub fn sessions(self, sessions: impl Into<Option<PathBuf>>) -> Self {
        Self { sessions: sessions.into(), ..self }
    }

    /// Works on the sessions of these agents only. The folders of the others are not looked at.
    #[must_use]
    pub fn agents(self, agents: impl IntoIterator<Item = impl Borrow<Agent>>) -> Self {
        Self { agents: Some(agents.into_iter().map(|agent| *agent.borrow()).collect()), ..self }
    }

    /// The codecs and limits for packages. Their control is not used: each call of the store takes its own.
    #[must_use]
    pub fn packages(self, packages: pwarc_format::Options) -> Self {
        Self { packages, ..self }
    }
}

/// A folder of packages, and the live sessions beside it. Any number of threads and processes may use one: every call
/// sees the files as they are then, and those that write take turns.
pub struct Store {
    pub(crate) layout: Layout,
    pub(crate) environment: Environment,
    pub(crate) agents: Vec<Agent>,
    /// The home folder with its links resolved, as agents write it in the paths of projects.
    pub(crate) home: PathBuf,
    sessions: SessionsRoot,
    packages: pwarc_format::Options,
    recent: Mutex<Recent>,
}

/// The conversations that were opened last, each with a hash of what it was read from.
pub(crate) type Recent = VecDeque<(u64, Arc<Transcript<Box<dyn ReadAt>>>)>;

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("root", &self.root()).field("agents", &self.agents).finish_non_exhaustive()
    }
}

/// The answer to [`Store::list`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The sessions, latest activity first.
    pub sessions: Vec<Session>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

impl Store {
    /// Finds the store and the sessions. Neither has to exist, and nothing is created yet.
    ///
    /// # Errors
    /// If Pi's settings, or a sessions folder that `options` names, cannot be read.
    pub fn open(environment: &Environment, options: &StoreOptions, control: &Control) -> Result<Self> {
        let sessions = match &options.sessions {
            Some(folder) => SessionsRoot::detect(environment.resolve(folder), control)?,
            None => environment.pi_sessions(control)?,
        };
        let root = match &options.store {
            Some(root) => environment.resolve(root),
            None => environment.pi_agent_dir().join("pwarc"),
        };
        let is_chosen = |agent: &Agent| options.agents.as_ref().is_none_or(|chosen| chosen.contains(agent));
        // A home folder that cannot be looked at is no reason to refuse a store that lies elsewhere.
        let real_home = fs::canonical(environment.home(), control).unwrap_or(None).filter(|_| cfg!(unix));
        Ok(Self {
            layout: Layout(root),
            environment: environment.clone().with_pi_sessions(sessions.clone()),
            agents: Agent::ALL.iter().copied().filter(is_chosen).collect(),
            home: real_home.unwrap_or_else(|| environment.home().to_owned()),
            sessions,
            packages: options.packages.clone(),
            recent: Mutex::default(),
        })
    }

    /// The store's root.
    pub fn root(&self) -> &Path {
        self.layout.root()
    }

    /// The folder of Pi's sessions.
    pub fn sessions_root(&self) -> &Path {
        self.sessions.path()
    }

    /// The live and archived sessions that `filter` accepts.
    ///
    /// # Errors
    /// If the store's own folders or its list of hidden sessions cannot be read. A package, a session file or an
    /// agent's folder that cannot be read is only a [`Problem`].
    pub fn list(&self, filter: &Filter, control: &Control) -> Result<Listing> {
        let catalog = self.catalog_for(filter, control)?;
        let mut sessions = catalog.sessions;
        sessions.retain(|session| filter.accepts(session, &self.home));
        sessions.sort_unstable_by(newest_first);
        Ok(Listing { sessions, problems: catalog.problems })
    }

    /// The session with this id, start of an id, or [key](Session::key). Of several copies it gives a whole one: the
    /// live one, else the newest. It looks at each folder of live sessions, but usually reads only that session's row.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), [`Ambiguous`](crate::ErrorKind::Ambiguous), or as for
    /// [`list`](Self::list).
    pub fn find(&self, id: &str, control: &Control) -> Result<Session> {
        if let Some(catalog) = self.look_up(id, control)
            && let Ok(copies) = catalog.resolve(id, Purpose::Read)
        {
            return Ok(copies[0].clone());
        }
        Ok(self.catalog(control)?.resolve(id, Purpose::Read)?[0].clone())
    }

    /// Waits for the right to change the store. Take it before the machine's `LocalLock`, never after.
    pub(crate) fn lock(&self, control: &Control) -> Result<Lock> {
        Ok(Dir::create(self.layout.state(), control)?.lock(Layout::LOCK)?)
    }

    /// Like [`lock`](Self::lock), but gives `None` for a store that we may only read, such as a backup disk.
    pub(crate) fn lock_if_writable(&self, control: &Control) -> Result<Option<Lock>> {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        match self.lock(control) {
            Err(error) if matches!(error.io_kind(), Some(PermissionDenied | ReadOnlyFilesystem)) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn package_options(&self, control: &Control) -> pwarc_format::Options {
        self.packages.clone().control(control)
    }

    pub(crate) fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
