//! Checks that the mirror and the sessions root are folders that a sync may write in.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use agent_session::places::{Environment, SessionsRoot, is_project_folder_name};
use agent_session::{Agent, HEAD_LEN, identify};
use pwarc_core::fs::{Dir, Kind, canonical};
use pwarc_core::names::names_below;
use pwarc_core::{Control, ReadAt, Span};

use crate::error::{Error, ErrorKind, Result};

/// How many folders, and how many files in each, are looked at to tell whose sessions a root holds.
const SAMPLED_FOLDERS: usize = 32;
const SAMPLED_FILES: usize = 4;

/// `path` as Pi would put it in a header. On Unix its links are resolved, and on Windows they are not.
pub(crate) fn real_path(path: &Path) -> String {
    let real = if cfg!(unix) { resolve_links(path) } else { path.to_owned() };
    real.to_string_lossy().into_owned()
}

/// `path` with the links resolved in as much of it as exists.
fn resolve_links(path: &Path) -> PathBuf {
    // A folder that cannot be entered is treated like a missing one: the links above it are still resolved.
    let control = Control::new();
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(canonical(start, &control).ok()??.iter().chain(rest).collect::<PathBuf>())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

fn is_inside(path: &Path, folder: &Path) -> bool {
    names_below(&resolve_links(path).to_string_lossy(), &resolve_links(folder).to_string_lossy()).is_some()
}

/// Refuses folders that overlap, because Pi would list the mirror's files as sessions, or Git would see Pi's.
pub(crate) fn check_apart(mirror: &Path, sessions: &SessionsRoot) -> Result<()> {
    if is_inside(mirror, sessions.path()) || is_inside(sessions.path(), mirror) {
        let message = format!(
            "the mirror {} and the sessions folder {} overlap; choose another syncRoot",
            mirror.display(),
            sessions.path().display()
        );
        return Err(Error::new(ErrorKind::Config, message));
    }
    Ok(())
}

/// Refuses a sessions root that belongs to another agent, by its place or by what it holds.
pub(crate) fn check_is_pis(sessions: &SessionsRoot, environment: &Environment, control: &Control) -> Result<()> {
    let root = sessions.path();
    if root == environment.pi_agent_dir().join("sessions") {
        return Ok(());
    }
    let mut others = Agent::ALL.iter().filter(|agent| **agent != Agent::Pi);
    let in_other_agents_folder = others.any(|agent| is_inside(root, &agent.files().home(environment)));
    if in_other_agents_folder || first_agent_in(root, control).is_some_and(|agent| agent != Agent::Pi) {
        let message = format!("{} is another agent's folder, and only Pi's sessions are synced", root.display());
        return Err(Error::new(ErrorKind::Config, message));
    }
    Ok(())
}

/// The agent whose sessions lie nearest to `root`, outside Pi's project folders. Pi wins in a folder that it shares.
///
/// What cannot be read is passed over here. The sync reports it if it needs it.
fn first_agent_in(root: &Path, control: &Control) -> Option<Agent> {
    let mut waiting = VecDeque::from([root.to_owned()]);
    for _ in 0..SAMPLED_FOLDERS {
        let Ok(dir) = Dir::open(waiting.pop_front()?, control) else { continue };
        let entries = dir.entries().unwrap_or_default();
        let files = entries.iter().map(|(name, _)| Path::new(name));
        let files = files.filter(|name| name.extension().is_some_and(|extension| extension == "jsonl"));
        let agents = files.take(SAMPLED_FILES).filter_map(|name| agent_of(&dir, name).ok().flatten());
        if let Some(agent) = agents.max_by_key(|agent| *agent == Agent::Pi) {
            return Some(agent);
        }
        let folders = entries.iter().filter(|(name, kind)| *kind == Kind::Dir && !is_project_folder_name(name));
        waiting.extend(folders.map(|(name, _)| dir.path().join(name)));
    }
    None
}

fn agent_of(dir: &Dir, name: &Path) -> io::Result<Option<Agent>> {
    let file = dir.open_file(name)?;
    let start = file.read_span(Span::first(file.size()?.min(HEAD_LEN as u64)))?;
    Ok(identify(&start, name).map(|identity| identity.agent))
}
