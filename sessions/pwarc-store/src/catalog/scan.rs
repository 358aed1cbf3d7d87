//! Reads a live file or a package for the catalog, and takes over what an outdated shard still has right.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use agent_session::places::SessionFile;
use agent_session::{Agent, Summary};
use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, Kind};
use pwarc_core::time::to_millis_f64;

use super::shard::{Scanned, Shard};
use super::{Frames, TextReader, short_hash, stamp, text};
use crate::layout::agent_of_package;
use crate::read::copy;
use crate::{Error, ErrorKind, Result, Session, Store, live};

pub fn file(listed: &SessionFile, frames: &mut Frames, control: &Control) -> Result<Scanned> {
    let SessionFile { path, agent, is_link, .. } = listed;
    let file = File::open(path, control).map_err(|error| match listed.stat.kind {
        Kind::Symlink => Error::from(io::Error::other(format!("cannot follow a symbolic link: {error}"))),
        _ => error.into(),
    })?;
    let stat = file.stat()?;
    let (summary, text) = text::scan(live::content(&file)?, path, frames, control)?;
    let session = Session {
        id: if summary.agent.is_some() { summary.id.clone() } else { agent.id_in_name(path) },
        agent: Some(*agent),
        path: path.clone(),
        size: stat.len,
        mtime_ms: to_millis_f64(stat.modified),
        stamp: stamp(&stat),
        is_link: *is_link,
        ..Session::default()
    };
    Ok((described(session, summary), text))
}

/// The stamp of a package and its sessions. A damaged entry is one of them, and says so.
pub fn package(
    store: &Store,
    name: &Arc<str>,
    known: &mut Known<'_>,
    control: &Control,
) -> Result<(u64, Vec<Scanned>)> {
    let control = control.without_progress();
    let package = store.open_package(name, &control)?;
    let entries = package.sessions();
    // Rewrites only remove entries. A package that changed in any other way may be damaged, so all of it is read.
    if entries.len() >= known.sessions.len() {
        known.sessions.clear();
    }
    let mut scanned: Vec<_> = entries.iter().map(|entry| known.take(entry)).collect();
    let missing: Vec<_> = (0..entries.len()).filter(|&index| scanned[index].is_none()).collect();
    let scan = |frames: &mut Frames, index: usize, reader: &mut dyn io::BufRead| {
        if entries[index].owner.is_some() {
            return copy(reader, &mut io::sink(), &control).map(|_| (Summary::default(), None));
        }
        text::scan(reader, &entries[index].path, frames, &control)
    };
    for (index, outcome) in package.read_each(&missing, Frames::default, scan)? {
        let agent = entries[index].owner.as_ref().map_or_else(|| agent_of_package(name), |_| Some(Agent::Claude));
        let mut session = Session { agent, ..entries[index].clone() };
        scanned[index] = Some(match outcome {
            Ok((summary, text)) => (described(session, summary), text),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                session.archived.iter_mut().for_each(|place| place.damage = Some(error.to_string()));
                (described(session, Summary::default()), None)
            }
            Err(error) => return Err(error),
        });
    }
    Ok((stamp(package.stat()), scanned.into_iter().flatten().collect()))
}

/// `session` with what its content says.
fn described(session: Session, summary: Summary) -> Session {
    Session {
        agent: summary.agent.or(session.agent),
        title: summary.title().map(str::to_owned),
        cwd: summary.cwd,
        messages: summary.messages,
        last_activity: summary.last_activity.unwrap_or(session.mtime_ms as i64),
        has_header: summary.has_header,
        ..session
    }
}

/// The sessions of an outdated shard, for those that have not changed.
pub struct Known<'a> {
    sessions: HashMap<u64, Session>,
    texts: TextReader<'a>,
}

impl<'a> Known<'a> {
    pub fn new(old: Option<Shard>, dir: Option<&'a Dir>) -> Self {
        let sound = old.into_iter().flat_map(|old| old.sessions).filter(|session| !session.is_damaged());
        Self { sessions: sound.map(|session| (Self::key(&session), session)).collect(), texts: TextReader::new(dir) }
    }

    fn key(session: &Session) -> u64 {
        let path = session.path.to_string_lossy();
        match &session.archived {
            None => short_hash(&[path.as_bytes(), &session.stamp.to_le_bytes()]),
            Some(place) => {
                let time = session.mtime_ms.to_le_bytes();
                short_hash(&[path.as_bytes(), place.sha256.as_bytes(), &time, session.id.as_bytes()])
            }
        }
    }

    pub fn take(&mut self, wanted: &Session) -> Option<Scanned> {
        let session = self.sessions.remove(&Self::key(wanted))?;
        let text = self.texts.carry_over(&session)?;
        Some((Session { path: wanted.path.clone(), is_link: wanted.is_link, text: None, ..session }, text))
    }
}
