//! Finds session files without reading them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, Kind, Stat, optional};

use super::Environment;
use crate::Agent;

/// Codex files its sessions under year, month and day.
const CODEX_DEPTH: usize = 3;

/// A session file in a place where an agent keeps them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFile {
    /// Where it is.
    pub path: PathBuf,
    /// The agent in whose folder it is.
    pub agent: Agent,
    /// Its metadata when it was listed. A link has its target's, or its own if that is no file that can be opened.
    pub stat: Stat,
    /// Whether it is a symbolic link.
    pub is_link: bool,
}

/// Whether the session file at `path` is a rollout that Codex has compressed with zstd. The readers take its decoded
/// bytes.
pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zst")
}

impl Environment {
    /// The session files of `agent`, sorted by path; none if its folder does not exist. Those of subagents are left
    /// out. Links are followed, and a file that is reached in several ways is listed once.
    ///
    /// # Errors
    /// If a folder exists and cannot be listed, or as for [`pi_sessions`](Self::pi_sessions).
    pub fn session_files(&self, agent: Agent, control: &Control) -> io::Result<Vec<SessionFile>> {
        let roots = match agent {
            Agent::Pi => return self.pi_sessions(control)?.list(control),
            Agent::Claude => vec![(self.claude_code_dir().join("projects"), 1)],
            Agent::Codex => {
                let home = self.codex_dir();
                vec![(home.join("archived_sessions"), 0), (home.join("sessions"), CODEX_DEPTH)]
            }
        };
        list(agent, roots, control)
    }
}

/// The session files in `folders`, each of which comes with the number of levels to look at below it.
pub(super) fn list(
    agent: Agent,
    mut folders: Vec<(PathBuf, usize)>,
    control: &Control,
) -> io::Result<Vec<SessionFile>> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (mut files, mut linked, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    // Real folders go first, so that a link never stands in for one.
    while let Some((folder, depth)) = folders.pop().or_else(|| linked.pop()) {
        control.check()?;
        let Some(dir) = optional(Dir::open(&folder, control))? else { continue };
        if !seen.insert(real(&folder)) {
            continue;
        }
        for (name, kind) in dir.entries()? {
            let (path, is_link) = (folder.join(&name), kind == Kind::Symlink);
            if kind == Kind::Dir || (is_link && path.is_dir()) {
                if is_link { &mut linked } else { &mut folders }
                    .extend(depth.checked_sub(1).map(|depth| (path, depth)));
            } else if kind != Kind::Other && is_session_name(agent, &name) {
                let target = is_link.then(|| File::open(&path, control).and_then(|file| file.stat()).ok()).flatten();
                let stat = if target.is_some() { target } else { dir.stat(&name)? };
                files.extend(stat.map(|stat| SessionFile { path, agent, stat, is_link }));
            }
        }
    }
    files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    let mut targets = HashSet::new();
    let is_listed = |target: &Path| {
        target.file_name().is_some_and(|name| is_session_name(agent, name))
            && target.parent().is_some_and(|folder| seen.contains(folder))
    };
    files.retain(|file| {
        let target = file.is_link.then(|| file.path.canonicalize().ok()).flatten();
        target.is_none_or(|target| !is_listed(&target) && targets.insert(target))
    });
    Ok(files)
}

pub(super) fn is_session_name(agent: Agent, name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.ends_with(b".jsonl") || (agent == Agent::Codex && name.ends_with(b".jsonl.zst"))
}
