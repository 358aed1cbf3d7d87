//! The folders and variables from which the agents work out their places.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use super::folder::SessionFolder;
use crate::process::Host;

/// The home folder, the working directory and the agents' variables, as a value. That of the running program is:
///
/// ```
/// use std::env;
///
/// let home = env::home_dir().ok_or("no home folder")?;
/// let environment = agent_session::places::Environment::new(home, env::current_dir()?).with_vars(env::vars_os());
/// assert_eq!(environment.resolve("."), env::current_dir()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Environment {
    home: PathBuf,
    cwd: PathBuf,
    vars: BTreeMap<String, OsString>,
    /// The folder of Pi's sessions, if the caller has named one.
    pub(crate) pi_sessions: Option<SessionFolder>,
}

impl Environment {
    /// An environment with no variable set. Both paths should be absolute.
    pub fn new(home: impl Into<PathBuf>, cwd: impl Into<PathBuf>) -> Self {
        Self { home: home.into(), cwd: cwd.into(), vars: BTreeMap::new(), pi_sessions: None }
    }

    /// Takes `HOSTNAME` from `vars`, and the variables that can move an agent's folder, whose names end with `_DIR` or
    /// `_HOME`. The others may hold secrets and are not kept. An empty value unsets its variable.
    #[must_use]
    pub fn with_vars(mut self, vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        let is_kept = |name: &&str| *name == "HOSTNAME" || name.ends_with("_DIR") || name.ends_with("_HOME");
        for (name, value) in vars {
            // Windows ignores the letter case of a variable's name.
            let name = if cfg!(windows) { name.as_ref().to_ascii_uppercase() } else { name.as_ref().to_owned() };
            if let Some(name) = name.to_str().filter(is_kept) {
                self.vars.insert(name.to_owned(), value.as_ref().to_owned());
            }
        }
        self
    }

    /// The home folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The working directory.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// This machine's name: the system's, else `HOSTNAME`, else a fixed word.
    pub fn host(&self) -> Host {
        Host::current(self.var("HOSTNAME").and_then(OsStr::to_str))
    }

    /// `path` made absolute as Pi does it: `~` is the home folder, a relative path starts at the working directory, and
    /// `.` and `..` are folded without looking at the disk.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let whole = path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest));
        let mut folded = PathBuf::new();
        for part in whole.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(folded.pop()),
                _ => folded.push(part),
            }
        }
        folded
    }

    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        self.vars.get(name).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, or else `usual` in the home folder.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.resolve(self.var(variable).map_or_else(|| Path::new("~").join(usual), PathBuf::from))
    }
}
