//! The folders and variables from which the agents work out their places.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};

use pwarc_core::fs::File;
use pwarc_core::json::{Json, strip_bom};
use pwarc_core::process::Host;
use pwarc_core::{Control, Limit};

use super::{Layout, SessionsRoot};

const SETTINGS_LIMIT: Limit = Limit::new("the size of Pi's settings", 16 << 20);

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
    pi_agent_dir: Option<OsString>,
    pi_session_dir: Option<OsString>,
    claude_config_dir: Option<OsString>,
    codex_home: Option<OsString>,
    host_name: Option<OsString>,
}

impl Environment {
    /// An environment with no variable set. Both paths should be absolute.
    pub fn new(home: impl Into<PathBuf>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            cwd: cwd.into(),
            pi_agent_dir: None,
            pi_session_dir: None,
            claude_config_dir: None,
            codex_home: None,
            host_name: None,
        }
    }

    /// Takes `PI_CODING_AGENT_DIR`, `PI_CODING_AGENT_SESSION_DIR`, `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `HOSTNAME`
    /// from `vars` and passes over the rest. An empty value unsets its variable.
    #[must_use]
    pub fn with_vars(mut self, vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        for (name, value) in vars {
            let slot = match name.as_ref().to_str() {
                Some("PI_CODING_AGENT_DIR") => &mut self.pi_agent_dir,
                Some("PI_CODING_AGENT_SESSION_DIR") => &mut self.pi_session_dir,
                Some("CLAUDE_CONFIG_DIR") => &mut self.claude_config_dir,
                Some("CODEX_HOME") => &mut self.codex_home,
                Some("HOSTNAME") => &mut self.host_name,
                _ => continue,
            };
            *slot = Some(value.as_ref().to_owned()).filter(|value| !value.is_empty());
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
        Host::current(self.host_name.as_deref().and_then(OsStr::to_str))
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

    /// Pi's agent folder: `PI_CODING_AGENT_DIR`, else `~/.pi/agent`.
    pub fn pi_agent_dir(&self) -> PathBuf {
        self.folder(self.pi_agent_dir.as_deref(), "~/.pi/agent")
    }

    /// `pwarc-local` in Pi's agent folder. It holds what is true of this machine whichever store or mirror is used: the
    /// markers of open sessions, and the archive record with its lock.
    pub fn local_state_dir(&self) -> PathBuf {
        self.pi_agent_dir().join("pwarc-local")
    }

    /// Claude Code's folder: `CLAUDE_CONFIG_DIR`, else `~/.claude`.
    pub fn claude_code_dir(&self) -> PathBuf {
        self.folder(self.claude_config_dir.as_deref(), "~/.claude")
    }

    /// Codex's folder: `CODEX_HOME`, else `~/.codex`.
    pub fn codex_dir(&self) -> PathBuf {
        self.folder(self.codex_home.as_deref(), "~/.codex")
    }

    /// Where a Pi started in the working directory keeps its sessions: flat in `PI_CODING_AGENT_SESSION_DIR`, else flat
    /// in the `sessionDir` of the project's or the agent folder's `settings.json`, else by project in `sessions`.
    ///
    /// # Errors
    /// If a settings file that matters cannot be read or understood, since a guess could name the wrong folder.
    pub fn pi_sessions(&self, control: &Control) -> io::Result<SessionsRoot> {
        if let Some(folder) = &self.pi_session_dir {
            return Ok(SessionsRoot::new(self.resolve(folder), Layout::Flat));
        }
        let agent_dir = self.pi_agent_dir();
        for folder in [&self.cwd.join(".pi"), &agent_dir] {
            match session_dir_setting(&folder.join("settings.json"), control)? {
                // The project's empty value still hides the agent folder's.
                Some(folder) if folder.is_empty() => break,
                Some(folder) => return Ok(SessionsRoot::new(self.resolve(folder), Layout::Flat)),
                None => {}
            }
        }
        Ok(SessionsRoot::new(agent_dir.join("sessions"), Layout::PerProject))
    }

    fn folder(&self, variable: Option<&OsStr>, default: &str) -> PathBuf {
        self.resolve(variable.unwrap_or(default.as_ref()))
    }
}

/// The `sessionDir` of a settings file; empty for `null`.
fn session_dir_setting(path: &Path, control: &Control) -> io::Result<Option<String>> {
    let bytes = match File::open(path, control) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        file => file?.read_all(SETTINGS_LIMIT)?,
    };
    if strip_bom(&bytes).trim_ascii().is_empty() {
        return Ok(None);
    }
    let invalid = |problem: &dyn std::fmt::Display| {
        let message = format!("cannot tell where Pi keeps its sessions from {}: {problem}", path.display());
        io::Error::new(io::ErrorKind::InvalidData, message)
    };
    let settings = Json::parse_shallow(&bytes, 1).map_err(|error| invalid(&error))?;
    match settings.as_object().ok_or_else(|| invalid(&"expected a JSON object"))?.get("sessionDir") {
        None => Ok(None),
        Some(Json::Null) => Ok(Some(String::new())),
        Some(Json::String(folder)) => Ok(Some(folder.to_string())),
        Some(_) => Err(invalid(&"expected sessionDir to be a string")),
    }
}
