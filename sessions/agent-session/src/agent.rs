//! The list of agents, and the way from each to its module.

use std::fmt;
use std::path::Path;

use pwarc_core::json::Json;

use crate::agents::claude::Claude;
use crate::agents::codex::Codex;
use crate::agents::copilot::Copilot;
use crate::agents::gemini::Gemini;
use crate::agents::pi::Pi;
use crate::facts::Reader;
use crate::files::AgentFiles;

/// A program that writes sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Agent {
    /// The Pi coding agent.
    Pi,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// GitHub Copilot CLI.
    Copilot,
}

/// Everything that is known about one agent.
trait Module: AgentFiles + Reader {}

impl<T: AgentFiles + Reader> Module for T {}

impl Agent {
    /// Every agent.
    pub const ALL: &[Self] = &[Self::Pi, Self::Claude, Self::Codex, Self::Gemini, Self::Copilot];

    fn module(self) -> &'static dyn Module {
        match self {
            Self::Pi => &Pi,
            Self::Claude => &Claude,
            Self::Codex => &Codex,
            Self::Gemini => &Gemini,
            Self::Copilot => &Copilot,
        }
    }

    /// How the agent keeps its files: where they are, what belongs together, and when they may be touched.
    pub fn files(self) -> &'static dyn AgentFiles {
        self.module()
    }

    pub(crate) fn reader(self) -> &'static dyn Reader {
        self.module()
    }

    /// Its name in options and file names, such as `claude`.
    pub fn name(self) -> &'static str {
        self.files().profile().name
    }

    /// Its name in a sentence, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.files().profile().title
    }

    /// The agent with that [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.name().eq_ignore_ascii_case(name))
    }

    /// The session id that this agent puts in a file's name.
    pub fn id_in_name(self, path: &Path) -> String {
        self.files().id_in_name(path)
    }

    /// The agent that writes such a line.
    pub(crate) fn of_line(line: &Json<'_>) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.reader().recognises(line))
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Whether `path` is one of the files in which an agent keeps keys or login tokens, in its usual folder, or the one
/// with the key that signs this machine's backups of sessions.
///
/// ```
/// assert!(agent_session::is_credential_file("/home/alice/.codex/auth.json".as_ref()));
/// assert!(agent_session::is_credential_file("/home/alice/.pi/agent/pwarc-local/backup/settings.json".as_ref()));
/// assert!(!agent_session::is_credential_file("/home/alice/app/auth.json".as_ref()));
/// ```
pub fn is_credential_file(path: &Path) -> bool {
    if path.ends_with("pwarc-local/backup/settings.json") {
        return true;
    }
    Agent::ALL.iter().map(|agent| agent.files().profile()).any(|profile| {
        let is_this_file = |name: &&str| path.ends_with(Path::new(profile.usual_folder).join(name));
        profile.credential_files.iter().any(is_this_file)
    })
}
