//! Which sessions a running agent has open.
//!
//! No agent locks its session or keeps it open as a file, so there are three other signs: the markers that pwarc's Pi
//! extension writes, the working directories of `pi` processes, and Claude Code's pid files.
//!
//! A marker is a file `<pid>-<random>.json` in `open` below [`Environment::local_state_dir`], written by renaming:
//!
//! | Key | Value |
//! |---|---|
//! | `version` | 1. Later versions keep these keys |
//! | `pid`, `host` | the process and its machine |
//! | `session` | the absolute path of the session file, which may not exist yet; `null` if there is none |
//! | `processStart` | optional: [`process::start_token`], which tells when the id has passed to another process |
//! | `pidNamespace` | optional: [`process::pid_namespace`] |
//!
//! A marker counts while its process lives. The process of another host or namespace cannot be seen, so its marker
//! counts for a day after it was last written; the extension writes it again every ten minutes.
//!
//! ```
//! use agent_session::{open::OpenSessions, places::Environment};
//!
//! # let home = tempfile::tempdir()?;
//! let environment = Environment::new(home.path(), home.path());
//! let open = OpenSessions::look(&environment, &pwarc_core::Control::new())?;
//! assert!(!open.is_open(&home.path().join("session.jsonl")));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pwarc_core::fs::{Dir, Kind, optional};
use pwarc_core::json::Json;
use pwarc_core::process::{self, Host, Process};
use pwarc_core::{Control, Limit};

use crate::places::Environment;

const PI_NAMES: &[&str] = &["pi", "pi-rpc"];
const FOREIGN_MARKER_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const PID_FILE_LIMIT: Limit = Limit::new("the size of a pid file", 1 << 20);

/// A process that has a session open.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Its id.
    pub pid: u32,
    /// Its machine, if that is not this one.
    pub other_host: Option<String>,
}

/// What was open at one moment. Look again just before removing or replacing a file.
#[derive(Debug, Clone, Default)]
pub struct OpenSessions {
    /// The live markers, each with its session file, and again with that file's target if it is a link.
    markers: Vec<(Holder, Option<PathBuf>)>,
    /// Claude Code's processes, each with the name of its transcript.
    claude_code: Vec<(Holder, String)>,
    pi: Vec<Process>,
}

impl OpenSessions {
    /// Reads the markers and pid files, and finds the running `pi` processes. It changes nothing.
    ///
    /// # Errors
    /// If a marker or its folder exists and cannot be read: then nothing is known to be closed.
    pub fn look(environment: &Environment, control: &Control) -> io::Result<Self> {
        let mut open = Self { pi: process::named(PI_NAMES), ..Self::default() };
        let host = environment.host();
        each_pid_file(&environment.local_state_dir().join("open"), control, |pid, marker, written| {
            let session = marker["session"].as_str_lossy().map(|path| PathBuf::from(&*path));
            let Some(holder) = marker_holder(pid, marker, written, &host) else { return };
            let target = session.as_deref().filter(|path| path.is_symlink()).and_then(|link| link.canonicalize().ok());
            open.markers.extend(target.map(|target| (holder.clone(), Some(target))));
            open.markers.push((holder, session));
        })?;
        each_pid_file(&environment.claude_code_dir().join("sessions"), control, |pid, file, _| {
            if let Some(id) = file["sessionId"].as_text().filter(|_| process::is_alive(pid)) {
                open.claude_code.push((Holder { pid, other_host: None }, format!("{id}.jsonl")));
            }
        })?;
        Ok(open)
    }

    /// Whether a marker or one of Claude Code's pid files names the session file `path`.
    pub fn is_open(&self, path: &Path) -> bool {
        self.holders(path).next().is_some()
    }

    /// The processes that have the session file `path` open, through a link or under any name of its folder.
    pub fn holders(&self, path: &Path) -> impl Iterator<Item = &Holder> {
        let pi = self.markers.iter().filter(move |(_, open)| open.as_deref().is_some_and(|open| same_file(open, path)));
        let claude_code = self.claude_code.iter().filter(move |(_, name)| path.file_name() == Some(OsStr::new(name)));
        pi.map(|(holder, _)| holder).chain(claude_code.map(|(holder, _)| holder))
    }

    /// The id of a `pi` process whose working directory is `project`.
    pub fn pi_in(&self, project: &Path) -> Option<u32> {
        self.each_pi_in(project).next()
    }

    /// Like [`pi_in`](Self::pi_in), for a Pi that has no marker, so that any session of the project may be its own.
    pub fn unmarked_pi_in(&self, project: &Path) -> Option<u32> {
        self.each_pi_in(project)
            .find(|&pid| !self.markers.iter().any(|(by, _)| *by == Holder { pid, other_host: None }))
    }

    fn each_pi_in(&self, project: &Path) -> impl Iterator<Item = u32> {
        let real = if self.pi.is_empty() { None } else { project.canonicalize().ok() };
        self.pi.iter().filter(move |pi| pi.cwd == real.as_deref().unwrap_or(project)).map(|pi| pi.pid)
    }
}

/// The process of a marker, unless it has ended.
fn marker_holder(pid: u32, marker: &Json<'_>, written: SystemTime, host: &Host) -> Option<Holder> {
    let text = |key| marker[key].as_str_lossy();
    let agrees = |key, ours: Option<String>| text(key).zip(ours).map(|(theirs, ours)| theirs == ours);
    let same_start = agrees("processStart", process::start_token(pid));
    let their_host = text("host").unwrap_or(host.name().into());
    // A laptop's name can change with its network while the process goes on.
    let visible = same_start == Some(true)
        || (host.may_be(&their_host) && agrees("pidNamespace", process::pid_namespace()) != Some(false));
    if visible {
        return (same_start != Some(false) && process::is_alive(pid)).then_some(Holder { pid, other_host: None });
    }
    let expired = written.elapsed().is_ok_and(|age| age > FOREIGN_MARKER_LIFE);
    (!expired).then(|| Holder { pid, other_host: Some(their_host.into_owned()) })
}

/// Visits each `.json` file of `folder` that has a `pid`. One that does not parse is what a power cut left.
fn each_pid_file(
    folder: &Path,
    control: &Control,
    mut visit: impl FnMut(u32, &Json<'_>, SystemTime),
) -> io::Result<()> {
    let Some(dir) = optional(Dir::open(folder, control))? else { return Ok(()) };
    for (name, kind) in dir.entries()? {
        if kind == Kind::File
            && name.as_encoded_bytes().ends_with(b".json")
            && let Some(file) = optional(dir.open_file(&name))?
            && let Ok(json) = Json::parse_shallow(&file.read_all(PID_FILE_LIMIT)?, 1)
            && let Some(pid) = json["pid"].as_u64().and_then(|pid| pid.try_into().ok())
        {
            visit(pid, &json, file.stat()?.modified);
        }
    }
    Ok(())
}

/// Whether two paths name one place. The file need not exist, and the disk is asked only when the names agree.
fn same_file(a: &Path, b: &Path) -> bool {
    let folder = |path: &Path| std::path::absolute(path).ok()?.parent()?.canonicalize().ok();
    a == b || (a.file_name() == b.file_name() && folder(a).is_some_and(|real| Some(real) == folder(b)))
}
