//! The store, and what it can say without changing a session.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_session::places::{Environment, SessionsRoot};
use pwarc_core::Control;
use pwarc_core::fs::{Dir, Lock};

use crate::catalog::{Catalog, ids};
use crate::layout::Layout;
use crate::read::Recent;
use crate::session::newest_first;
use crate::{ArchiveOptions, Filter, Problem, Result, Session, Settings, Skipped};

/// Where a store and Pi's sessions are. The default is where Pi and pwarc keep them.
#[derive(Debug, Clone, Default)]
pub struct StoreOptions {
    store: Option<PathBuf>,
    sessions: Option<PathBuf>,
}

impl StoreOptions {
    /// The default.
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
}

/// A folder of packages, and the live sessions beside it. Any number of threads and processes may use one: every call
/// sees the files as they are then, and those that write take turns.
#[derive(Debug)]
pub struct Store {
    pub(crate) layout: Layout,
    pub(crate) environment: Environment,
    pub(crate) sessions: SessionsRoot,
    pub(crate) recent: Mutex<Recent>,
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

/// A number of things and their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Total {
    /// How many there are.
    pub count: u64,
    /// Their length together.
    pub bytes: u64,
}

impl FromIterator<u64> for Total {
    fn from_iter<I: IntoIterator<Item = u64>>(sizes: I) -> Self {
        let add = |total: Self, size| Self { count: total.count + 1, bytes: total.bytes.saturating_add(size) };
        sizes.into_iter().fold(Self::default(), add)
    }
}

/// The answer to [`Store::status`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Status {
    /// The settings.
    pub settings: Settings,
    /// The live sessions.
    pub live: Total,
    /// The archived sessions, at their original size and with their companion files.
    pub archived: Total,
    /// The packages that hold them.
    pub packages: Total,
    /// What an automatic pass would archive now.
    pub candidates: Vec<Session>,
    /// What is due as well, but would be left.
    pub skipped: Vec<Skipped>,
    /// The size of the cache.
    pub cache: crate::CacheUsage,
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
        let root = options.store.as_ref().map(|root| environment.resolve(root));
        let layout = Layout(root.unwrap_or_else(|| environment.pi_agent_dir().join("pwarc")));
        Ok(Self { layout, environment: environment.clone(), sessions, recent: Mutex::default() })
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
    /// If a folder cannot be listed. A file or package that cannot be read is only a [`Problem`].
    pub fn list(&self, filter: &Filter, control: &Control) -> Result<Listing> {
        let Catalog { mut sessions, problems, .. } = self.catalog(control)?;
        sessions.retain(|session| filter.accepts(session));
        sessions.sort_unstable_by(newest_first);
        Ok(Listing { sessions, problems })
    }

    /// The session with this id, start of an id, or [key](Session::key). Of several copies it gives a live one, else
    /// the newest. Its time does not grow with the store.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), [`Ambiguous`](crate::ErrorKind::Ambiguous), or as for
    /// [`list`](Self::list).
    pub fn find(&self, id: &str, control: &Control) -> Result<Session> {
        let first = |catalog: Catalog| catalog.resolve(id).map(|copies| copies[0].clone());
        match ids::look_up(self, id, control).map(first) {
            Some(Ok(session)) => Ok(session),
            _ => first(self.catalog(control)?),
        }
    }

    /// The store's sizes and settings, and what is due for archiving.
    ///
    /// # Errors
    /// As for [`list`](Self::list) and [`settings`](Self::settings).
    pub fn status(&self, control: &Control) -> Result<Status> {
        let catalog = self.catalog(control)?;
        let choice = self.choose(&catalog, &ArchiveOptions::new(), control)?;
        let total = |archived| {
            let sessions = catalog.sessions.iter().filter(|session| session.archived.is_some() == archived);
            sessions.map(|session| session.size).collect::<Total>()
        };
        let (sessions, companions) = (total(true), catalog.companions.all().iter().map(|file| file.size));
        Ok(Status {
            settings: self.settings(control)?,
            live: total(false),
            archived: Total { bytes: companions.fold(sessions.bytes, u64::saturating_add), ..sessions },
            packages: catalog.packages,
            candidates: choice.taken.into_iter().cloned().collect(),
            skipped: choice.skipped,
            cache: self.cache_usage(control)?,
            problems: catalog.problems,
        })
    }

    /// Waits for the right to change the store. Take it before the machine's `LocalLock`, never after.
    pub(crate) fn lock(&self, control: &Control) -> Result<Lock> {
        Ok(Dir::create(self.layout.state(), control)?.lock(Layout::LOCK)?)
    }
}
