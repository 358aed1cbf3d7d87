//! A run over every project, in which the failure of one stops no other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use agent_session::places::{Layout, is_project_folder_name};
use pwarc_core::fs::{Dir, Kind, optional};

use super::{Git, Run};
use crate::disk::files::names_in;
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;
use crate::plan::{Folder, Subject, Task};
use crate::report::{Level, Report};
use crate::syncer::{Project, Syncer};

impl<'a> Run<'a> {
    /// Syncs every project that this machine or the mirror has, unless the configuration leaves it out.
    pub fn all(syncer: &'a Syncer, options: &'a Options) -> Result<Report> {
        let mut run = Self::start(syncer, options, true)?;
        let mut projects = run.projects_in_mirror()?;
        let mut folders = Vec::new();
        for path in run.folders_to_scan(&projects)? {
            let scanned = run.scan(&path);
            let Some(folder) = run.note_failure(&path.to_string_lossy(), scanned)? else { continue };
            for name in folder.projects() {
                projects.insert(name.to_owned(), syncer.project_named(name)?);
            }
            folders.push(folder);
        }
        projects.retain(|_, project| !syncer.is_excluded(&project.cwd));
        run.find_clashes(projects.keys())?;

        let by_path: HashMap<_, _> = folders.iter().map(|folder| (&folder.path, folder)).collect();
        // A folder that could not be scanned has been reported.
        projects.retain(|_, project| by_path.contains_key(&project.folder));
        run.context.projects = projects.values().cloned().collect();
        let mut strays_taken = BTreeSet::new();
        for project in projects.values() {
            let folder = by_path[&project.folder];
            let takes_strays = syncer.sessions.layout() == Layout::PerProject && strays_taken.insert(&folder.path);
            let result = run.project(Subject { project, folder, takes_strays }, &Task::Sync);
            run.note_failure(&project.name, result)?;
        }
        for folder in folders.iter().filter(|folder| !strays_taken.contains(&folder.path)) {
            run.note_strays(folder);
        }
        run.finish(folders, &Task::Sync)
    }

    /// The mirror's projects that have a path on this machine, by name.
    fn projects_in_mirror(&mut self) -> Result<BTreeMap<String, Project>> {
        let mut projects = BTreeMap::new();
        for name in self.context.mirror.projects()? {
            match self.context.syncer.project_named(&name) {
                Ok(project) => {
                    projects.insert(name, project);
                }
                Err(error) => self.report.notes.push(Level::Info.note(format_args!("skipped in the mirror: {error}"))),
            }
        }
        Ok(projects)
    }

    /// Pi's folders: those that exist, and those that `projects` would have.
    fn folders_to_scan(&mut self, projects: &BTreeMap<String, Project>) -> Result<BTreeSet<PathBuf>> {
        let syncer = self.context.syncer;
        let root = syncer.sessions.path();
        if syncer.sessions.layout() == Layout::Flat {
            return Ok(BTreeSet::from([root.to_owned()]));
        }
        let mut paths: BTreeSet<_> = projects.values().map(|project| project.folder.clone()).collect();
        let names = names_in(optional(Dir::open(root, &syncer.control))?.as_ref())?;
        for (name, kind) in names.into_iter().filter(|(name, _)| is_project_folder_name(name.as_ref())) {
            let path = root.join(&name);
            if kind == Kind::Symlink {
                let text = format!("{} was skipped: it is a symbolic link", path.display());
                self.report.notes.push(Level::Warning.note(text));
                paths.remove(&path);
            } else if kind == Kind::Dir {
                paths.insert(path);
            }
        }
        Ok(paths)
    }

    /// Reports the files of `folder` that no project has synced.
    fn note_strays(&mut self, folder: &Folder) {
        for name in folder.strays() {
            let reason = match folder.cwd_of(name).map(|cwd| self.context.syncer.names.encode(cwd)) {
                Some(Err(error)) => error.to_string(),
                _ => "its header names no project of this folder".into(),
            };
            let path = folder.path.join(name);
            self.report.notes.push(Level::Warning.note(format_args!("{} was left out: {reason}", path.display())));
        }
    }

    /// Turns the failure of one project or folder into a note, so that the others go on.
    fn note_failure<T>(&mut self, part: &str, result: Result<T>) -> Result<Option<T>> {
        let error = match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error.unless_cancelled()?,
        };
        if error.kind() == ErrorKind::Recovery && self.uses_git() {
            self.git = Git::Unavailable(Error::refused(format_args!("the sync of {part} is unfinished")));
        }
        self.report.notes.push(Level::Error.note_of(&error.context(format_args!("{part} was not synced"))));
        Ok(None)
    }
}
