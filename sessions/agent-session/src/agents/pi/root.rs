//! Where Pi keeps its sessions, in either of its two layouts.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Kind, optional};
use pwarc_core::json::{Json, read_settings};
use pwarc_core::names::separators;

use crate::files::{SessionFolder, is_json_lines};
use crate::places::environment::Environment;

/// Pi's agent folder, relative to the home folder.
pub const USUAL_FOLDER: &str = ".pi/agent";

impl Environment {
    /// Pi's agent folder: `PI_CODING_AGENT_DIR`, else `~/.pi/agent`.
    pub fn pi_agent_dir(&self) -> PathBuf {
        self.folder("PI_CODING_AGENT_DIR", USUAL_FOLDER)
    }

    /// `pwarc-local` in Pi's agent folder. It holds what is true of this machine whichever store or mirror is used,
    /// such as the markers of open sessions, and the archive record with its lock.
    pub fn local_state_dir(&self) -> PathBuf {
        self.pi_agent_dir().join("pwarc-local")
    }

    /// Fixes the answer of [`pi_sessions`](Self::pi_sessions).
    #[must_use]
    pub fn with_pi_sessions(mut self, root: SessionsRoot) -> Self {
        self.pi_sessions = Some(root.as_session_folder());
        self
    }

    /// Where a Pi started in the working directory keeps its sessions: flat in `PI_CODING_AGENT_SESSION_DIR`, else flat
    /// in the `sessionDir` of the project's or the agent folder's `settings.json`, else by project in `sessions`.
    ///
    /// # Errors
    /// If a settings file that matters cannot be read or understood, since a guess could name the wrong folder.
    pub fn pi_sessions(&self, control: &Control) -> io::Result<SessionsRoot> {
        if let Some(folder) = &self.pi_sessions {
            let layout = if folder.depth == 0 { Layout::Flat } else { Layout::PerProject };
            return Ok(SessionsRoot::new(&folder.path, layout));
        }
        if let Some(folder) = self.var("PI_CODING_AGENT_SESSION_DIR") {
            return Ok(SessionsRoot::new(self.resolve(folder), Layout::Flat));
        }
        let agent_dir = self.pi_agent_dir();
        for folder in [&self.cwd().join(".pi"), &agent_dir] {
            match session_dir_setting(&folder.join("settings.json"), control)? {
                // An empty value in the project's settings switches off the value in the agent folder's.
                Some(folder) if folder.is_empty() => break,
                Some(folder) => return Ok(SessionsRoot::new(self.resolve(folder), Layout::Flat)),
                None => {}
            }
        }
        Ok(SessionsRoot::new(agent_dir.join("sessions"), Layout::PerProject))
    }
}

/// The `sessionDir` of a settings file. It is empty for `null`.
fn session_dir_setting(path: &Path, control: &Control) -> io::Result<Option<String>> {
    match read_settings(path, control)?.unwrap_or_default().get("sessionDir") {
        None => Ok(None),
        Some(Json::Null) => Ok(Some(String::new())),
        Some(Json::String(folder)) => Ok(Some(folder.to_string())),
        Some(_) => {
            let message = format!("cannot use {}: expected sessionDir to be a string", path.display());
            Err(io::Error::new(io::ErrorKind::InvalidData, message))
        }
    }
}

/// How sessions are arranged below their root.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// One folder for each project, named by [`project_folder_name`]. This is Pi's default.
    PerProject,
    /// The files of all projects side by side.
    Flat,
}

/// A folder of Pi sessions. It need not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionsRoot {
    path: PathBuf,
    layout: Layout,
}

impl SessionsRoot {
    /// A root whose layout is known.
    pub fn new(path: impl Into<PathBuf>, layout: Layout) -> Self {
        Self { path: path.into(), layout }
    }

    /// A root that the user named. It is flat if it holds session files and no project folder.
    ///
    /// # Errors
    /// If it exists and cannot be listed.
    pub fn detect(path: impl Into<PathBuf>, control: &Control) -> io::Result<Self> {
        let path = path.into();
        let entries = optional(Dir::open(&path, control))?.map(|dir| dir.entries()).transpose()?.unwrap_or_default();
        let has_sessions = entries.iter().any(|(name, kind)| *kind != Kind::Dir && is_json_lines(name));
        let has_projects = entries.iter().any(|(name, kind)| *kind != Kind::File && is_project_folder_name(name));
        Ok(Self::new(path, if has_sessions && !has_projects { Layout::Flat } else { Layout::PerProject }))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The folder in which Pi puts the sessions of the project at `cwd`. Other projects may share it.
    pub fn folder_for(&self, cwd: impl AsRef<Path>) -> PathBuf {
        match self.layout {
            Layout::PerProject => self.path.join(project_folder_name(&cwd.as_ref().to_string_lossy())),
            Layout::Flat => self.path.clone(),
        }
    }

    pub(crate) fn as_session_folder(&self) -> SessionFolder {
        SessionFolder { path: self.path.clone(), depth: usize::from(self.layout == Layout::PerProject) }
    }
}

/// The name of Pi's folder for the project at the absolute path `cwd`, from any system.
///
/// It is lossy, so take a session's project from its header and never from its folder.
///
/// ```
/// use agent_session::places::project_folder_name;
///
/// assert_eq!(project_folder_name("/a/b-c"), project_folder_name("/a-b/c/"));
/// assert_eq!(project_folder_name(r"C:\Users\a\p"), "--C--Users-a-p--");
/// ```
pub fn project_folder_name(cwd: &str) -> String {
    let trimmed = cwd.trim_end_matches(separators(cwd));
    // The root of a drive keeps its separator.
    let cwd = if trimmed.len() == 2 && trimmed.ends_with(':') { cwd.get(..3).unwrap_or(cwd) } else { trimmed };
    format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(cwd).replace(['/', '\\', ':'], "-"))
}

/// Whether `name` has the shape that [`project_folder_name`] gives.
pub fn is_project_folder_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().strip_prefix(b"--").is_some_and(|rest| rest.ends_with(b"--"))
}
