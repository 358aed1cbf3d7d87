//! What is known of every session without reading it. It lives in the cache, and any call rebuilds what is out of date.
//!
//! The cache holds one row for each file. `refresh` brings the rows up to date, and `assemble` makes sessions of them.

mod assemble;
pub mod frames;
mod look_up;
mod refresh;
mod scan;
pub mod shard;
mod sources;
pub mod text;
pub mod visit;

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::ids::{self, IdError, Purpose};

use crate::companions::ArchivedCompanions;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::file_row::FileRow;
use crate::restore_log::RestoreLog;
use crate::session::Session;

/// How many hex digits follow the `@` of a key.
const TAG_LEN: usize = 8;

/// The sessions at one moment.
#[derive(Default)]
pub struct Catalog {
    /// Sorted by id. The copies of one id are in the order of preference.
    pub sessions: Vec<Session>,
    pub companions: ArchivedCompanions,
    pub restores: RestoreLog,
    pub problems: Vec<Problem>,
    /// The name and size of each package.
    pub packages: Vec<(Arc<str>, u64)>,
    /// Why the cache may still hold the text of a session that is gone.
    pub not_purged: Option<Error>,
    /// The names that each agent keeps for its sessions, by id.
    names: HashMap<Agent, HashMap<String, String>>,
    /// Every file but the companions, sorted by id.
    files: Vec<Arc<FileRow>>,
    /// The archived ones among them by their path, each list in the order of preference.
    archived_by_path: HashMap<OsString, Vec<Arc<FileRow>>>,
}

impl Catalog {
    /// Every file but the companions of sessions.
    pub fn files(&self) -> &[Arc<FileRow>] {
        &self.files
    }

    /// The name that the agent keeps for the session of `file`, outside the file.
    pub fn name_of(&self, file: &FileRow) -> Option<&str> {
        self.names.get(&file.agent?)?.get(&file.id).map(String::as_str)
    }

    /// Frees the rest, so that the next catalog does not double the memory.
    pub fn into_problems(self) -> Vec<Problem> {
        self.problems
    }

    /// The live and archived files that hold a part of the session or subagent `id`.
    pub fn files_with_id(&self, id: &str) -> &[Arc<FileRow>] {
        equal_range(&self.files, |file| file.id.as_str().cmp(id))
    }

    /// The copies of the session `id`, in the order of preference.
    pub fn copies(&self, id: &str) -> &[Session] {
        equal_range(&self.sessions, |session| session.id.as_str().cmp(id))
    }

    /// The archived copies from the path of `file`, in the order of preference.
    pub fn archived_at(&self, file: &FileRow) -> &[Arc<FileRow>] {
        if file.companion.is_some() {
            return self.companions.versions_of(file);
        }
        self.archived_by_path.get(file.path.as_os_str()).map_or(&[], Vec::as_slice)
    }

    /// The session that owns `file`. Of several, it is the preferred one.
    pub fn owner_of(&self, file: &FileRow) -> Option<&Session> {
        let owns = |session: &&Session| {
            session.files.own().chain(&session.files.other_versions).any(|own| own.key() == file.key())
        };
        // Only the file of a subagent has another id than its session, and that is seldom asked for.
        self.copies(&file.id).iter().find(owns).or_else(|| self.sessions.iter().find(owns))
    }

    /// The other sessions whose files `session` needs, and those that these need in turn.
    pub fn needs_of<'a>(&'a self, session: &'a Session) -> Vec<&'a Session> {
        let mut needed: Vec<&Session> = Vec::new();
        let mut unvisited = vec![session];
        while let Some(next) = unvisited.pop() {
            for owner in next.files.ancestors.iter().filter_map(|ancestor| self.owner_of(&ancestor.file)) {
                let is_owner = |other: &Session| other.files.latest.key() == owner.files.latest.key();
                if !is_owner(session) && !needed.iter().any(|other| is_owner(other)) {
                    needed.push(owner);
                    unvisited.push(owner);
                }
            }
        }
        needed
    }

    /// The copies that an id, the start of an id, or a key names: at least one, with the preferred one first.
    pub fn resolve(&self, key: &str, purpose: Purpose) -> Result<Vec<&Session>> {
        if self.copies(key).is_empty()
            && let Some((start, tag)) = split_tag(key)
        {
            let tagged: Vec<_> = self.starting_with(start).iter().filter(|session| session.tag() == tag).collect();
            if tagged.first().zip(tagged.last()).is_some_and(|(first, last)| first.id == last.id) {
                return Ok(tagged);
            }
        }
        match ids::select(key, self.starting_with(key).iter().map(|session| &*session.id), purpose) {
            Ok(id) => Ok(self.copies(id).iter().collect()),
            Err(IdError::NotFound { .. }) => Err(self.not_found(key)),
            Err(error @ IdError::Ambiguous { .. }) => Err(Error::new(ErrorKind::Ambiguous, error)),
            Err(error) => Err(Error::new(ErrorKind::Invalid, error)),
        }
    }

    fn not_found(&self, key: &str) -> Error {
        let mut message = format!("no session has the id {key:?}");
        if let Some(parent) = self.files_with_id(key).first().and_then(|file| file.content.subagent_of.as_ref()) {
            message += &format!("; it is a subagent, and goes with the session {parent}");
        } else if let Some(problem) = self.problems.first() {
            message += &format!(", unless it is in what cannot be read: {}", problem.error);
        }
        Error::new(ErrorKind::NotFound, message)
    }

    fn starting_with(&self, start: &str) -> &[Session] {
        let rest = &self.sessions[self.sessions.partition_point(|session| *session.id < *start)..];
        &rest[..rest.partition_point(|session| session.id.starts_with(start))]
    }
}

/// The id and the tag of a key.
fn split_tag(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once('@').filter(|(_, tag)| tag.len() == TAG_LEN)
}

/// The items of a sorted slice for which `compare` gives `Equal`.
pub fn equal_range<T>(sorted: &[T], compare: impl Fn(&T) -> std::cmp::Ordering) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| compare(item).is_lt())..];
    &rest[..rest.partition_point(|item| compare(item).is_eq())]
}
