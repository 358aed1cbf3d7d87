//! The folder of Pi's sessions, in its two layouts.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Kind, optional};

use super::listing::{SessionFile, is_session_name, list};
use crate::Agent;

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
        let flat = entries.iter().any(|(name, kind)| *kind != Kind::Dir && is_session_name(Agent::Pi, name))
            && !entries.iter().any(|(name, kind)| *kind != Kind::File && is_project_folder_name(name));
        Ok(Self::new(path, if flat { Layout::Flat } else { Layout::PerProject }))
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

    /// Every session file, sorted by path. As in Pi, links are followed and folders below a project's are left out.
    /// What has two names is listed once.
    ///
    /// # Errors
    /// If a folder exists and cannot be listed.
    pub fn list(&self, control: &Control) -> io::Result<Vec<SessionFile>> {
        list(Agent::Pi, vec![(self.path.clone(), usize::from(self.layout == Layout::PerProject))], control)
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
    let separators: &[char] = if cwd.starts_with('/') { &['/'] } else { &['/', '\\'] };
    let trimmed = cwd.trim_end_matches(separators);
    // The root of a drive keeps its separator.
    let cwd = if trimmed.len() == 2 && trimmed.ends_with(':') { cwd.get(..3).unwrap_or(cwd) } else { trimmed };
    format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(cwd).replace(['/', '\\', ':'], "-"))
}

/// Whether `name` has the shape that [`project_folder_name`] gives.
pub fn is_project_folder_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().strip_prefix(b"--").is_some_and(|rest| rest.ends_with(b"--"))
}
