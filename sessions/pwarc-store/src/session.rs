//! What the store says about sessions, and how callers choose among them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::Agent;
use archive_record::{Change, State};
use pwarc_core::Digest;

use crate::Error;
use crate::catalog::{CachedText, short_hash};

/// One copy of a session: a live file, or an entry of a package.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// Its id. Untrusted, like all its text, and not always unique: name it by its [`key`](Self::key).
    pub id: String,
    /// The agent that it belongs to, if that is known.
    pub agent: Option<Agent>,
    /// Its project.
    pub cwd: Option<String>,
    /// Its name, else the start of its first prompt.
    pub title: Option<String>,
    /// The number of its messages, as its agent counts them.
    pub messages: u64,
    /// The time of its latest message, else of its file, in milliseconds since 1970.
    pub last_activity: i64,
    /// Where its file is, or was.
    pub path: PathBuf,
    /// The length of its file.
    pub size: u64,
    /// The modification time of its file, in milliseconds since 1970; 0 if unknown.
    pub mtime_ms: f64,
    /// Where it is archived; `None` for a live file.
    pub archived: Option<Archived>,
    /// Whether it is a live file of which the archive has a copy as well.
    pub has_archived_copy: bool,
    /// Whether it is what Pi wrote after the file had been archived. Restoring joins the two.
    pub is_fragment: bool,
    /// Whether it is hidden.
    pub hidden: bool,

    pub(crate) has_header: bool,
    /// Whether its live file is a symbolic link.
    pub(crate) is_link: bool,
    /// For a companion file, the path of the session that it belongs to.
    pub(crate) owner: Option<Box<Path>>,
    /// For a companion file, a number above those of its earlier copies. Times cannot tell: a file may get an old one.
    pub(crate) version: u32,
    /// Whether another copy has its id.
    pub(crate) shares_id: bool,
    /// Whether it is an archived copy that its live file stands for in lists.
    pub(crate) shadowed: bool,
    /// The stamp of its live file when that was read.
    pub(crate) stamp: u64,
    pub(crate) text: Option<CachedText>,
}

/// A session's place in the archive.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Archived {
    /// The file name of its package.
    pub package: Arc<str>,
    /// The digest of its bytes.
    pub sha256: Digest,
    /// Why it could not be decoded when it was catalogued.
    pub damage: Option<String>,
}

impl Session {
    /// What names this very copy: its id, or `id@tag` where several copies share the id.
    pub fn key(&self) -> String {
        if self.shares_id || self.id.is_empty() { self.exact_key() } else { self.id.clone() }
    }

    /// `id@tag`, which names no other copy even if one appears later.
    pub fn exact_key(&self) -> String {
        format!("{}@{}", self.id, self.tag())
    }

    pub(crate) fn tag(&self) -> String {
        let place = self.archived.as_ref().map(|place| format!("{}\0{}", place.package, place.sha256));
        format!("{:08x}", short_hash(&[place.unwrap_or_default().as_bytes(), self.path_bytes()]) as u32)
    }

    pub(crate) fn path_bytes(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }

    /// Whether `other` has the path, length and modification time of this one.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        self.size == other.size && (self.mtime_ms - other.mtime_ms).abs() < 1.0 && self.path == other.path
    }

    /// The digest of its bytes, if it is archived.
    pub(crate) fn sha256(&self) -> Option<Digest> {
        self.archived.as_ref().map(|place| place.sha256)
    }

    /// The row of the archive record that gives this archived copy's file `state`. Only Pi's sessions are synced.
    pub(crate) fn change<'a>(&self, path: &'a Path, state: State) -> Option<Change<'a>> {
        Some(Change { path, state, sha256: self.sha256().filter(|_| self.is_pi())?, size: self.size })
    }

    pub(crate) fn is_pi(&self) -> bool {
        self.agent == Some(Agent::Pi)
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.archived.as_ref().is_some_and(|place| place.damage.is_some())
    }
}

/// A package or file that could not be read. The rest of the store works without it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The package or file.
    pub path: PathBuf,
    /// What is wrong. The message names the file.
    pub error: Error,
}

/// A session of a batch that was left as it was.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The id as the caller gave it, or the [key](Session::key) of the copy that it named.
    pub id: String,
    /// Why.
    pub error: Error,
}

/// Which sessions to list or search. The default is all that are not hidden.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    project: Option<String>,
    agent: Option<Agent>,
    since: Option<i64>,
    before: Option<i64>,
    archived: Option<bool>,
    hidden: bool,
}

impl Filter {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only sessions in this folder or below it, if it is an absolute path. Other text may be any part of the folder's
    /// path, in any letter case.
    #[must_use]
    pub fn project(self, project: impl Into<Option<String>>) -> Self {
        Self { project: project.into(), ..self }
    }

    /// Only this agent's sessions.
    #[must_use]
    pub fn agent(self, agent: impl Into<Option<Agent>>) -> Self {
        Self { agent: agent.into(), ..self }
    }

    /// Only sessions last active at or after this time, in milliseconds since 1970.
    #[must_use]
    pub fn since(self, since: impl Into<Option<i64>>) -> Self {
        Self { since: since.into(), ..self }
    }

    /// Only sessions last active before this time.
    #[must_use]
    pub fn before(self, before: impl Into<Option<i64>>) -> Self {
        Self { before: before.into(), ..self }
    }

    /// Only archived sessions, or only live ones. Otherwise a live file stands for an archived copy that equals it.
    #[must_use]
    pub fn archived(self, archived: impl Into<Option<bool>>) -> Self {
        Self { archived: archived.into(), ..self }
    }

    /// Whether hidden sessions count too.
    #[must_use]
    pub fn with_hidden(self, hidden: bool) -> Self {
        Self { hidden, ..self }
    }

    pub(crate) fn accepts(&self, session: &Session) -> bool {
        let in_project = |project: &str, cwd: &str| match Path::new(project) {
            folder if folder.is_absolute() => Path::new(cwd).starts_with(folder),
            _ => cwd.to_lowercase().contains(&project.to_lowercase()),
        };
        (self.hidden || !session.hidden)
            && self.archived.map_or(!session.shadowed, |archived| archived == session.archived.is_some())
            && self.agent.is_none_or(|agent| session.agent == Some(agent))
            && self.since.is_none_or(|since| session.last_activity >= since)
            && self.before.is_none_or(|before| session.last_activity < before)
            && self.project.as_ref().is_none_or(|project| in_project(project, session.cwd.as_deref().unwrap_or("")))
    }
}

pub(crate) fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// Sorts the latest activity first, and the same way every time.
pub(crate) fn newest_first(a: &Session, b: &Session) -> std::cmp::Ordering {
    fn package(session: &Session) -> Option<&str> {
        session.archived.as_ref().map(|place| &*place.package)
    }
    (b.last_activity.cmp(&a.last_activity))
        .then_with(|| (&a.id, a.path_bytes()).cmp(&(&b.id, b.path_bytes())))
        .then_with(|| package(a).cmp(&package(b)))
}
