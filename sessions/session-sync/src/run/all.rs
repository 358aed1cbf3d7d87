//! A run over every project, in which the failure of one stops no other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use agent_session::places::{Layout, is_project_folder_name};
use pwarc_core::fs::{Dir, Kind, optional};

use super::Run;
use crate::disk::names_in;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Folder, Project, Task};
use crate::{Level, Options, Report, Syncer};

impl<'a> Run<'a> {
    /// Syncs every project that this machine or the mirror has.
    pub fn all(syncer: &'a Syncer, options: &'a Options) -> Result<Report> {
        let mut run = Self::start(syncer, options, true)?;
        let (folders, projects) = run.discover()?;
        run.find_clashes(projects.keys())?;
        let by_path: HashMap<_, _> = folders.iter().map(|folder| (&folder.path, folder)).collect();
        let mut served = BTreeSet::new();
        for project in projects.values() {
            // A folder that could not be scanned has been reported.
            let Some(folder) = by_path.get(&project.folder).copied() else { continue };
            let primary = syncer.sessions.layout() == Layout::PerProject && served.insert(&folder.path);
            let result = run.project((project, folder, primary), &Task::Sync);
            run.tolerate(&project.name, result)?;
        }
        for folder in folders.iter().filter(|folder| !served.contains(&folder.path)) {
            for (name, cwd) in folder.strays() {
                let unnamed = cwd.and_then(|cwd| syncer.names.encode(cwd).err()).map(|error| error.to_string());
                let reason = unnamed.unwrap_or("its header names no project of this folder".into());
                let path = folder.path.join(name);
                run.report.notes.push(Level::Warning.note(format_args!("{} was left out: {reason}", path.display())));
            }
        }
        run.finish(folders, &Task::Sync)
    }

    /// Pi's folders, and the projects that they and the mirror hold.
    fn discover(&mut self) -> Result<(Vec<Folder>, BTreeMap<String, Project>)> {
        let syncer = self.context.syncer;
        let mut projects = BTreeMap::new();
        for (name, _) in self.context.mirror.projects()? {
            match syncer.project_named(&name) {
                Ok(project) => drop(projects.insert(name, project)),
                Err(error) => self.report.notes.push(Level::Info.note(format_args!("skipped in the mirror: {error}"))),
            }
        }
        let (root, mut paths) =
            (syncer.sessions.path(), BTreeSet::from_iter(projects.values().map(|it| it.folder.clone())));
        if syncer.sessions.layout() == Layout::Flat {
            paths.insert(root.to_owned());
        } else {
            for (name, kind) in names_in(optional(Dir::open(root, &syncer.control))?.as_ref())? {
                let path = root.join(&name);
                if kind == Kind::Symlink && is_project_folder_name(name.as_ref()) {
                    let text = format!("{} was skipped: it is a symbolic link", path.display());
                    self.report.notes.push(Level::Warning.note(text));
                    paths.remove(&path);
                } else if kind == Kind::Dir && is_project_folder_name(name.as_ref()) {
                    paths.insert(path);
                }
            }
        }
        let mut folders = Vec::new();
        for path in paths {
            let scanned = Folder::scan(&self.context, &path);
            let Some(mut folder) = self.tolerate(&path.to_string_lossy(), scanned)? else { continue };
            self.report.notes.append(&mut folder.notes);
            for name in folder.projects() {
                projects.insert(name.to_owned(), syncer.project_named(name)?);
            }
            folders.push(folder);
        }
        Ok((folders, projects))
    }

    /// Turns the failure of one part into a note, so that the others go on.
    fn tolerate<T>(&mut self, part: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() != ErrorKind::Cancelled => {
                if error.kind() == ErrorKind::Recovery && self.git.is_some() {
                    self.git = Some(Err(Error::refused(format_args!("the sync of {part} is unfinished"))));
                }
                self.report.notes.push(Level::Error.note(format_args!("{part} was not synced: {error}")));
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}
