//! What is known of every session without reading it. It lives in the cache, and any call rebuilds what is out of date.

pub mod ids;
mod refresh;
mod scan;
mod shard;
pub mod text;
mod wire;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use pwarc_core::Hasher;
use pwarc_core::fs::Stat;
use pwarc_core::time::to_millis_f64;

pub use self::shard::{CachedText, ShardId, TextReader};
pub use self::wire::Frames;
use crate::companions::Companions;
use crate::{Error, ErrorKind, Problem, Result, Session, Total};

/// The sessions at one moment.
#[derive(Default)]
pub struct Catalog {
    /// By id. The copies of one id are in the order in which a plain id chooses among them.
    pub sessions: Vec<Session>,
    /// The archived companion files of those sessions.
    pub companions: Companions,
    pub problems: Vec<Problem>,
    pub packages: Total,
    /// Why the cache may still hold the text of a session that is gone.
    pub not_purged: Option<Error>,
    /// Indexes of the archived sessions, by the hash of their path.
    by_path: HashMap<u64, Vec<usize>>,
}

impl Catalog {
    /// Works out how the copies relate to one another.
    fn new(mut sessions: Vec<Session>, hidden: &BTreeSet<String>) -> Self {
        let companions = Companions::take_from(&mut sessions);
        let index = |sessions: &[Session]| {
            let mut by_path = HashMap::<u64, Vec<usize>>::new();
            for (at, session) in sessions.iter().enumerate().filter(|(_, session)| session.archived.is_some()) {
                by_path.entry(path_key(session)).or_default().push(at);
            }
            by_path
        };
        let by_path = index(&sessions);
        for live in 0..sessions.len() {
            if sessions[live].archived.is_some() {
                continue;
            }
            for &copy in by_path.get(&path_key(&sessions[live])).into_iter().flatten() {
                let Ok([live, copy]) = sessions.get_disjoint_mut([live, copy]) else { continue };
                copy.shadowed = copy.looks_like(live) && !copy.is_damaged();
                live.has_archived_copy |= copy.shadowed;
                if live.is_pi() && !live.has_header && copy.has_header && live.path == copy.path {
                    live.is_fragment = true;
                    (live.id, live.cwd) = (copy.id.clone(), copy.cwd.clone());
                }
            }
        }
        sessions.sort_unstable_by(|a, b| a.id.cmp(&b.id).then_with(|| preference(a, b)));
        for copies in sessions.chunk_by_mut(|a, b| a.id == b.id) {
            let (shares_id, hidden) = (copies.len() > 1, hidden.contains(&copies[0].id));
            copies.iter_mut().for_each(|copy| (copy.shares_id, copy.hidden) = (shares_id, hidden));
        }
        Self { by_path: index(&sessions), sessions, companions, ..Self::default() }
    }

    /// The archived copies of the file that `session` is, or is a copy of.
    pub fn archived_at<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a Session> {
        let indexes = self.by_path.get(&path_key(session)).into_iter().flatten();
        let companions = self.companions.copies_of(session);
        indexes.map(|&at| &self.sessions[at]).chain(companions).filter(|copy| copy.path == session.path)
    }

    /// The copies that an id, the start of an id, or a key names: at least one, with the preferred one first.
    pub fn resolve(&self, key: &str) -> Result<Vec<&Session>> {
        let starting = &self.sessions[self.starting_with(key)];
        let exact: Vec<_> = starting.iter().take_while(|session| session.id == key).collect();
        if !exact.is_empty() {
            return Ok(exact);
        }
        if let Some((start, tag)) = split_tag(key) {
            let copies = self.sessions[self.starting_with(start)].iter();
            let tagged: Vec<_> = copies.filter(|session| session.tag() == tag).collect();
            if tagged.first().zip(tagged.last()).is_some_and(|(first, last)| first.id == last.id) {
                return Ok(tagged);
            }
        }
        let ids: Vec<_> = starting.chunk_by(|a, b| a.id == b.id).map(|copies| &*copies[0].id).collect();
        match ids.len() {
            count if count == 0 || key.is_empty() => Err(self.not_found(key)),
            1 => Ok(starting.iter().collect()),
            count => {
                let (some, more) = (ids[..count.min(3)].join(", "), if count > 3 { ", ..." } else { "" });
                Err(Error::new(ErrorKind::Ambiguous, format!("{count} ids start with {key:?}: {some}{more}")))
            }
        }
    }

    /// Frees the rest, so that the next catalog does not double the memory.
    pub fn into_problems(self) -> Vec<Problem> {
        self.problems
    }

    fn not_found(&self, key: &str) -> Error {
        let doubt =
            self.problems.first().map(|problem| format!(", unless it is in what cannot be read: {}", problem.error));
        Error::new(ErrorKind::NotFound, format!("no session has the id {key:?}{}", doubt.unwrap_or_default()))
    }

    fn starting_with(&self, start: &str) -> Range<usize> {
        let first = self.sessions.partition_point(|session| *session.id < *start);
        first..first + self.sessions[first..].partition_point(|session| session.id.starts_with(start))
    }
}

/// Whole live files come first, then sound archived copies, each from the newest.
fn preference(a: &Session, b: &Session) -> std::cmp::Ordering {
    let rank = |session: &Session| (session.is_fragment, session.is_damaged(), session.archived.is_some());
    (rank(a).cmp(&rank(b)))
        .then(b.last_activity.cmp(&a.last_activity))
        .then(b.mtime_ms.total_cmp(&a.mtime_ms))
        .then(b.size.cmp(&a.size))
        .then_with(|| crate::session::newest_first(a, b))
}

/// The id and the tag of a key.
fn split_tag(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once('@').filter(|(_, tag)| tag.len() == 8)
}

fn path_key(session: &Session) -> u64 {
    short_hash(&[session.path_bytes()])
}

/// 64 bits that stand for `parts`, the same in every version.
pub fn short_hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    u64::from_le_bytes(std::array::from_fn({
        let digest = hasher.finish();
        move |at| digest.as_bytes()[at]
    }))
}

/// A number that changes whenever a file is written to or replaced.
pub fn stamp(stat: &Stat) -> u64 {
    let numbers = [stat.len, to_millis_f64(stat.modified).to_bits(), stat.identity.1, stat.changed as u64];
    short_hash(&[numbers.map(u64::to_le_bytes).as_flattened()])
}
