//! The mirror's layout, and its fixed files: those that mark it as a mirror and that set up Git.

use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, Existing, Kind, optional};
use serde::{Deserialize, Serialize};

use super::files::{Format, STATE_LIMIT, json_line, names_in, read_json};
use crate::error::{Error, ErrorKind, Hint, Result};

pub const STATE: &str = ".pi-session-sync";
pub const GLOBAL: &str = ".pi-session-sync/global.json";
const SHARED_STATE: &str = ".pi-session-sync/sessions";
/// With these, Git joins two clones' additions to a session, and converts no line ends.
const PROJECT_ATTRIBUTES: &str = "*.jsonl merge=union -text\n";
const GIT_FILES: [(&str, &str); 2] = [
    (".pi-session-sync/.gitattributes", "* -text\n"),
    (".pi-session-sync/.gitignore", "/locks/\n/sessions/*/lock/\n.pwarc-*.tmp\n"),
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Global {
    kind: GlobalKind,
    format_version: Format,
}

#[derive(Serialize, Deserialize)]
enum GlobalKind {
    #[serde(rename = "global")]
    Global,
}

/// The folder of one project's shared state, relative to the mirror.
pub fn shared_state(project: &str) -> String {
    format!("{SHARED_STATE}/{project}")
}

/// The project that the file `path` belongs to, or `""` for the root's own files. `None` if a sync does not write it.
pub fn project_of(path: &str) -> Option<&str> {
    match path.split('/').collect::<Vec<_>>()[..] {
        [STATE, "global.json" | ".gitattributes" | ".gitignore"] => Some(""),
        [STATE, "sessions", project, "tombstones" | "conflicts", name] if !name.starts_with('.') => Some(project),
        [project, name] if project != STATE && (name.ends_with(".jsonl") || name == ".gitattributes") => Some(project),
        _ => None,
    }
}

#[derive(Debug, Clone)]
pub struct Mirror {
    pub root: Dir,
}

impl Mirror {
    /// Opens the mirror. It is never made here: a missing one is more likely an unmounted disk than a new mirror.
    pub fn open(path: &Path, control: &Control) -> Result<Self> {
        let missing = || {
            let message = format!("the mirror {} does not exist; mount or clone it, or make a new one", path.display());
            Error::new(ErrorKind::Config, message).with_hint(Hint::SetUp)
        };
        Ok(Self { root: optional(Dir::open(path, control))?.ok_or_else(missing)? })
    }

    /// Whether it has its `global.json`.
    ///
    /// # Errors
    /// If that is damaged or of another version.
    pub fn is_marked(&self) -> Result<bool> {
        Ok(read_json::<Global>(&self.root, GLOBAL, "restore it from Git or from another clone")?.is_some())
    }

    /// Writes what is missing of the root's fixed files and of those of `project`.
    pub fn add_fixed_files(&self, project: Option<&str>, git: bool) -> Result<()> {
        let attributes = project.filter(|_| git).map(|project| format!("{project}/.gitattributes"));
        let git_files = GIT_FILES.iter().filter(|_| git).map(|(path, _)| *path);
        for path in [GLOBAL].into_iter().chain(git_files).chain(attributes.as_deref()) {
            if let Some((folder, name)) = path.split_once('/')
                && let Some(bytes) = fixed_bytes(path)
                && self.root.stat(path)?.is_none()
            {
                self.root.create_dir(folder)?.write(name, &bytes, Existing::Replace)?;
            }
        }
        Ok(())
    }

    /// Whether `path` is one of the fixed files, and has exactly the bytes that a sync gives it.
    pub fn is_fixed_file(&self, path: &str) -> bool {
        fixed_bytes(path).is_some_and(|bytes| self.root.read(path, STATE_LIMIT).is_ok_and(|found| found == Some(bytes)))
    }

    /// Opens a folder below the root, if it exists.
    pub fn folder(&self, path: &str) -> Result<Option<Dir>> {
        Ok(optional(self.root.open_dir(path))?)
    }

    /// The names at the root that could be projects.
    pub fn projects(&self) -> Result<Vec<String>> {
        let mut names = names_in(Some(&self.root))?;
        names.retain(|(name, kind)| !name.starts_with('.') && matches!(kind, Kind::Dir | Kind::Symlink));
        Ok(names.into_iter().map(|(name, _)| name).collect())
    }

    /// The projects that have a folder of shared state.
    pub fn projects_with_shared_state(&self) -> Result<Vec<String>> {
        Ok(names_in(self.folder(SHARED_STATE)?.as_ref())?.into_iter().map(|(name, _)| name).collect())
    }
}

fn fixed_bytes(path: &str) -> Option<Vec<u8>> {
    if path == GLOBAL {
        return Some(json_line(&Global { kind: GlobalKind::Global, format_version: Format }));
    }
    let listed = GIT_FILES.iter().find(|(name, _)| *name == path).map(|(_, text)| *text);
    listed.or(path.ends_with("/.gitattributes").then_some(PROJECT_ATTRIBUTES)).map(Vec::from)
}
