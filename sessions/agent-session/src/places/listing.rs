//! Finds session files without reading them.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{self, Dir, Kind, Stat, optional};
use pwarc_core::{Cancelled, Control};

use super::environment::Environment;
use crate::agent::Agent;
use crate::agents::pi::root::SessionsRoot;
use crate::files::SessionFolder;

/// A session file in a place where an agent keeps them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFile {
    /// Where it is.
    pub path: PathBuf,
    /// The agent in whose folder it is.
    pub agent: Agent,
    /// Its metadata when it was listed. A link has that of its target, or its own if the target is not a file.
    pub stat: Stat,
    /// Whether it is a symbolic link.
    pub is_link: bool,
}

/// The answer to [`Environment::find_session_files`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FoundFiles {
    /// The session files, sorted by path.
    pub files: Vec<SessionFile>,
    /// Each folder that was looked for, with its metadata from just before it was listed, or `None` if it is missing.
    /// While none of these changes, no session file has been added or removed.
    pub folders: Vec<(PathBuf, Option<Stat>)>,
    /// The folders that could not be listed, each with the cause.
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

impl FoundFiles {
    /// The files, or the first error if some may be missing.
    fn into_complete(self) -> io::Result<Vec<SessionFile>> {
        self.unreadable.into_iter().next().map_or(Ok(self.files), |(_, error)| Err(error))
    }
}

impl Environment {
    /// The session files of `agent`, sorted by path; none if its folder does not exist. Files in companion folders are
    /// left out. Links are followed, and a file that is reached in several ways is listed once.
    ///
    /// # Errors
    /// If a folder exists and cannot be listed, or as for [`find_session_files`](Self::find_session_files).
    pub fn session_files(&self, agent: Agent, control: &Control) -> io::Result<Vec<SessionFile>> {
        self.find_session_files(agent, control)?.into_complete()
    }

    /// Like [`session_files`](Self::session_files), but goes on after a folder that cannot be listed.
    ///
    /// # Errors
    /// If the work is cancelled, or the settings that say where the agent keeps its sessions cannot be read.
    pub fn find_session_files(&self, agent: Agent, control: &Control) -> io::Result<FoundFiles> {
        walk(agent, agent.files().session_folders(self, control)?, control)
    }
}

impl SessionsRoot {
    /// Every session file, sorted by path. As in Pi, links are followed and folders below a project's are left out.
    /// A file that is reached in several ways is listed once.
    ///
    /// # Errors
    /// If a folder exists and cannot be listed.
    pub fn list(&self, control: &Control) -> io::Result<Vec<SessionFile>> {
        walk(Agent::Pi, vec![self.as_session_folder()], control)?.into_complete()
    }
}

fn walk(agent: Agent, folders: Vec<SessionFolder>, control: &Control) -> io::Result<FoundFiles> {
    let mut walk =
        Walk { agent, control, folders, linked_folders: Vec::new(), listed: HashSet::new(), found: Default::default() };
    // Real folders go first, so that a folder with two names is listed under its real one.
    while let Some(folder) = walk.folders.pop().or_else(|| walk.linked_folders.pop()) {
        control.check()?;
        match walk.list(&folder) {
            Ok(()) => {}
            Err(error) if Cancelled::caused(&error) => return Err(error),
            Err(error) => walk.found.unreadable.push((folder.path, error)),
        }
    }
    Ok(walk.finish())
}

struct Walk<'a> {
    agent: Agent,
    control: &'a Control,
    /// The real folders that are still to be listed.
    folders: Vec<SessionFolder>,
    /// The links to folders that are still to be listed.
    linked_folders: Vec<SessionFolder>,
    /// The real paths of the folders that have been listed.
    listed: HashSet<PathBuf>,
    found: FoundFiles,
}

impl Walk<'_> {
    fn list(&mut self, folder: &SessionFolder) -> io::Result<()> {
        self.found.folders.push((folder.path.clone(), fs::stat(&folder.path, self.control)?));
        let Some(real_path) = fs::canonical(&folder.path, self.control)? else { return Ok(()) };
        if !self.listed.insert(real_path) {
            return Ok(());
        }
        let Some(dir) = optional(Dir::open(&folder.path, self.control))? else { return Ok(()) };
        for (name, kind) in dir.entries()? {
            let path = folder.path.join(&name);
            let is_link = kind == Kind::Symlink;
            // A link that cannot be followed is listed as a file, and is reported when it is read.
            let target = if is_link { fs::stat(&path, self.control).unwrap_or(None) } else { None };
            if target.map_or(kind, |target| target.kind) == Kind::Dir {
                let waiting = if is_link { &mut self.linked_folders } else { &mut self.folders };
                waiting.extend(folder.depth.checked_sub(1).map(|depth| SessionFolder { path, depth }));
            } else if kind != Kind::Other && self.agent.files().is_session_name(&name) {
                let stat = match target {
                    Some(target) if target.kind == Kind::File => Some(target),
                    _ => dir.stat(&name)?,
                };
                self.found.files.extend(stat.map(|stat| SessionFile { path, agent: self.agent, stat, is_link }));
            }
        }
        Ok(())
    }

    /// Sorts the files, and drops each link to a file that is listed under another name.
    fn finish(mut self) -> FoundFiles {
        let mut files = std::mem::take(&mut self.found.files);
        files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        let mut targets = HashSet::new();
        files.retain(|file| {
            let target = if file.is_link { fs::canonical(&file.path, self.control).unwrap_or(None) } else { None };
            target.is_none_or(|target| !self.is_listed(&target) && targets.insert(target))
        });
        FoundFiles { files, ..self.found }
    }

    fn is_listed(&self, real_path: &Path) -> bool {
        real_path.file_name().is_some_and(|name| self.agent.files().is_session_name(name))
            && real_path.parent().is_some_and(|folder| self.listed.contains(folder))
    }
}
