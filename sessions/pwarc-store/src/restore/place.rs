//! Where a restored file goes. A manifest may name any path, so that is followed only into the agents' own folders.

use std::path::{Component, Path, PathBuf};

use agent_session::Agent;
use agent_session::files::{Naming, SessionFolder};
use pwarc_core::Control;
use pwarc_core::fs::{self, Kind};
use pwarc_core::names::{file_name_for, native_name};

use super::options::RestoreOptions;
use crate::companions;
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::{Check, FileRow};
use crate::projects::{home_of, rebase};
use crate::session::Session;
use crate::store::Store;

/// The name under which `file` is written, relative to its folder. It is checked against the session's own id.
pub fn file_name(file: &FileRow) -> PathBuf {
    let old_name = file.name().filter(|name| native_name(name.as_bytes()) == **name);
    let naming = Naming { id: &file.id, old_name, started: file.content.created.unwrap_or(file.last_activity()) };
    match (file.agent, old_name) {
        (Some(agent), _) => agent.files().file_name(naming),
        (None, Some(name)) if name.ends_with(".jsonl") => name.into(),
        (None, _) => format!("{}.jsonl", file_name_for(file.id.as_bytes())).into(),
    }
}

/// A session's project on this machine.
#[derive(Debug, Clone, Default)]
pub struct Project {
    pub path: Option<String>,
    /// Whether that is another path than the session had when it was archived.
    pub has_moved: bool,
}

pub struct Placer<'a> {
    store: &'a Store,
    options: &'a RestoreOptions,
    control: &'a Control,
    /// Where any agent keeps sessions on this machine.
    folders: Vec<SessionFolder>,
}

impl<'a> Placer<'a> {
    pub fn new(store: &'a Store, options: &'a RestoreOptions, control: &'a Control) -> Result<Self> {
        let mut folders = Vec::new();
        for agent in Agent::ALL {
            folders.extend(agent.files().session_folders(&store.environment, control)?);
        }
        Ok(Self { store, options, control, folders })
    }

    pub fn project(&self, session: &Session) -> Project {
        let Some(old) = &session.cwd else { return Project::default() };
        let new = self.by_map(old).or_else(|| self.by_home(old, &session.files.latest));
        // On Unix an agent names a project by its real path. On Windows it keeps the links, as they were typed.
        let real =
            |path: PathBuf| fs::canonical(&path, self.control).unwrap_or(None).filter(|_| cfg!(unix)).unwrap_or(path);
        let path = new.and_then(|new| real(new).into_os_string().into_string().ok()).unwrap_or_else(|| old.clone());
        Project { has_moved: path != *old, path: Some(path) }
    }

    fn by_map(&self, project: &str) -> Option<PathBuf> {
        let mapped = self.options.maps.iter().filter_map(|(old, new)| {
            let moved = rebase(project, old, &self.store.environment.resolve(new))?;
            // A folder that is mapped to itself stays as it is, even if it is one of another operating system.
            Some((old.len(), if new == Path::new(old) { project.into() } else { moved }))
        });
        mapped.max_by_key(|(len, _)| *len).map(|(_, path)| path)
    }

    fn by_home(&self, project: &str, file: &FileRow) -> Option<PathBuf> {
        let old_home = home_of(file)
            .filter(|old| Path::new(old) != self.store.home && Path::new(old) != self.store.environment.home())?;
        let new = rebase(project, old_home, &self.store.home)?;
        // A container may have another home folder and still see the project at its old path.
        let is_only_at_old_path = self.is_folder(project.as_ref()) && !self.is_folder(&new);
        (!is_only_at_old_path).then_some(new)
    }

    /// Whether `path` is a folder that we can use. One that is forbidden, such as another user's, is not.
    fn is_folder(&self, path: &Path) -> bool {
        path.is_absolute() && matches!(fs::stat(path, self.control), Ok(Some(stat)) if stat.kind == Kind::Dir)
    }

    /// Where the archived `file` of a session of `project` goes.
    pub fn target(&self, file: &FileRow, project: &Project) -> Result<PathBuf> {
        if let Some(companion) = &file.companion {
            // Its session is gone, so it goes where that session's folder would be.
            let path = PathBuf::from(&companion.owner);
            let id = file.id.split('/').next().unwrap_or_default().to_owned();
            let owner = FileRow { id, path, companion: None, ..file.clone() };
            return companions::target(file, &self.target(&owner, project)?);
        }
        let name = file_name(file);
        if let Some(folder) = &self.options.to {
            return Ok(self.store.environment.resolve(folder).join(name));
        }
        let by_project = match file.agent {
            Some(agent) => {
                agent.files().folder_for(&name, project.path.as_deref(), &self.store.environment, self.control)?
            }
            None => None,
        };
        let is_in_an_agents_folder =
            file.path.ends_with(&name) && self.folders.iter().any(|folder| holds(folder, &file.path));
        match by_project {
            Some(folder) if !is_in_an_agents_folder || project.has_moved || !self.can_trust_path(file) => {
                Ok(folder.join(name))
            }
            _ if is_in_an_agents_folder => Ok(file.path.clone()),
            _ => {
                let path = file.path.display();
                let message = format!(
                    "session {} came from {path}, which is in no sessions folder; name a folder for it",
                    file.id
                );
                Err(Error::new(ErrorKind::Invalid, message))
            }
        }
    }

    /// Whether the path in the manifest counts for more than the project in the session's own lines. The two can differ
    /// with good reason, as for a session that was imported into another project, or because the manifest is damaged.
    fn can_trust_path(&self, file: &FileRow) -> bool {
        match file.stored().map(|stored| stored.check) {
            Some(Check::Passed) => true,
            // Archiving never removes a folder, so one that is missing may never have existed.
            Some(Check::Absent) => self.is_folder(file.folder()),
            Some(Check::Failed) | None => false,
        }
    }
}

fn holds(folder: &SessionFolder, path: &Path) -> bool {
    let Ok(rest) = path.strip_prefix(&folder.path) else { return false };
    rest.components().count() <= folder.depth + 1 && rest.components().all(|part| matches!(part, Component::Normal(_)))
}
