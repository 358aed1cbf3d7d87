//! Which sessions a running agent has open.
//!
//! Two kinds of sign count: what the agent's processes [reveal](crate::files::AgentFiles::signs_of_use), and, on
//! Linux, a descriptor that any visible process has on the file. Windows tells only that a file
//! [has a writer](OpenSessions::has_unnamed_writer). An agent's own locks are
//! [asked separately](crate::files::AgentFiles::is_locked).
//!
//! ```
//! use agent_session::{Agent, Control, open::OpenSessions, places::Environment};
//!
//! # let home = tempfile::tempdir()?;
//! let environment = Environment::new(home.path(), home.path());
//! let open = OpenSessions::of(Agent::Pi, &environment, &Control::new())?;
//! assert!(!open.is_open(&home.path().join("session.jsonl")));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::{Control, fs};

use crate::Agent;
use crate::files::Signs;
use crate::places::Environment;
pub use crate::process::Holder;
use crate::process::{self, OpenFiles};

/// The sessions of one agent that were open at one moment. Look again just before removing or replacing a file.
#[derive(Debug, Clone)]
pub struct OpenSessions {
    agent: Agent,
    signs: Signs,
    files: OpenFiles,
    control: Control,
}

impl OpenSessions {
    /// Looks at the processes of `agent`, and at the files that any process has open. It changes nothing.
    ///
    /// # Errors
    /// If a file that would tell exists and cannot be read. No session of the agent is then known to be closed.
    pub fn of(agent: Agent, environment: &Environment, control: &Control) -> io::Result<Self> {
        let mut signs = agent.files().signs_of_use(environment, control)?;
        // Windows gives a process's folder as it was typed.
        for folder in signs.by_project.iter_mut().filter_map(|(_, folder)| folder.as_mut()) {
            if let Ok(Some(real)) = fs::canonical(&folder, control) {
                *folder = real;
            }
        }
        Ok(Self { agent, signs, files: OpenFiles::look(), control: control.clone() })
    }

    /// Whether a process has the file `path` open.
    pub fn is_open(&self, path: &Path) -> bool {
        self.holders(path).next().is_some() || self.has_unnamed_writer(path)
    }

    /// Whether the file `path` is open for writing in a process that Windows does not name, and that is therefore not
    /// among its [`holders`](Self::holders). This is asked only for an agent that keeps its files open.
    pub fn has_unnamed_writer(&self, path: &Path) -> bool {
        self.signs.keeps_files_open && process::has_writer(path)
    }

    /// The processes that have the file `path` open, through a link or under any name of its folder. Each comes once.
    pub fn holders(&self, path: &Path) -> impl Iterator<Item = Holder> + use<> {
        let mut holders = Vec::new();
        for holder in self.uses(path) {
            if !holders.contains(&holder) {
                holders.push(holder);
            }
        }
        holders.into_iter()
    }

    /// Like [`holders`](Self::holders), but a process comes once for each time that it has loaded the session. A
    /// program that embeds Pi can load one session several times, and reloading one leaves the others out of date.
    pub fn uses(&self, path: &Path) -> impl Iterator<Item = Holder> + use<> {
        let is_this_file = |open: &Option<PathBuf>| open.as_deref().is_some_and(|open| self.is_same_file(open, path));
        let by_path = self.signs.by_path.iter().filter(|(_, open)| is_this_file(open)).map(|(holder, _)| holder);
        let is_this_session = |id: &str| id == self.agent.id_in_name(path);
        let by_id = self.signs.by_id.iter().filter(|(_, id)| is_this_session(id)).map(|(holder, _)| holder);

        let mut uses: Vec<_> = by_path.chain(by_id).cloned().collect();
        // The descriptors of a process that has named the session belong to the use that it named.
        for holder in self.files.holders(path).into_iter().map(Holder::local) {
            if !uses.contains(&holder) {
                uses.push(holder);
            }
        }
        uses.into_iter()
    }

    /// The id of one of the agent's processes that runs in `project`, and so may have loaded one of its sessions.
    pub fn running_in(&self, project: &Path) -> Option<u32> {
        self.each_running_in(project).next()
    }

    /// Like [`running_in`](Self::running_in), but only for a process that has not said which session is its own.
    pub fn unmarked_in(&self, project: &Path) -> Option<u32> {
        let is_marked = |pid| self.signs.by_path.iter().any(|(holder, _)| *holder == Holder::local(pid));
        self.each_running_in(project).find(|&pid| !is_marked(pid))
    }

    fn each_running_in(&self, project: &Path) -> impl Iterator<Item = u32> {
        let running = &self.signs.by_project;
        let real_path = if running.is_empty() { None } else { self.real_path(project) };
        let may_be_project =
            move |cwd: Option<&Path>| cwd.is_none_or(|cwd| cwd == real_path.as_deref().unwrap_or(project));
        running.iter().filter(move |(_, cwd)| may_be_project(cwd.as_deref())).map(|(pid, _)| *pid)
    }

    /// Whether two paths name one place. The file need not exist, and the disk is asked only when the names agree.
    fn is_same_file(&self, a: &Path, b: &Path) -> bool {
        let folder = |path: &Path| self.real_path(std::path::absolute(path).ok()?.parent()?);
        let have_one_name = a
            .file_name()
            .zip(b.file_name())
            .is_some_and(|(a, b)| a == b || (cfg!(windows) && a.eq_ignore_ascii_case(b)));
        a == b || (have_one_name && folder(a).is_some_and(|real| Some(real) == folder(b)))
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        fs::canonical(path, &self.control).unwrap_or(None)
    }
}
