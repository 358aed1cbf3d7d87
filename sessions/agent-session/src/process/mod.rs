//! This machine's name and its processes, for judging a lock or a marker that names its owner.
//!
//! ```
//! use agent_session::process;
//!
//! assert!(process::is_alive(std::process::id()));
//! let host = process::Host::current(None);
//! assert!(host.may_be(host.name()));
//! ```

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_systems.rs")]
mod sys;

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use pwarc_core::fs::{Dir, Kind, optional};
use pwarc_core::json::Json;
use pwarc_core::{Control, Limit};

pub(crate) use self::sys::{OpenFiles, machine_id, start_time, working_directories};

/// The name of a host that cannot tell its own.
const UNKNOWN_HOST: &str = "unknown-host";
/// A process of another machine or container cannot be seen. It counts as running for this long after it last wrote
/// its pid file.
const FOREIGN_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const PID_FILE_LIMIT: Limit = Limit::new("the size of a pid file", 1 << 20);

/// The name of this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    name: String,
    from_system: bool,
}

impl Host {
    /// Asks the system. If it has no answer the name is `fallback`, usually `HOSTNAME`, or else `unknown-host`.
    pub fn current(fallback: Option<&str>) -> Self {
        let system = sys::host_name().filter(|name| !name.is_empty());
        let fallback = || fallback.filter(|name| !name.is_empty()).unwrap_or(UNKNOWN_HOST).to_owned();
        Self { from_system: system.is_some(), name: system.unwrap_or_else(fallback) }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a process that gave `name` as its host may run here. A fallback name on either side rules nothing out.
    pub fn may_be(&self, name: &str) -> bool {
        !self.from_system || name == UNKNOWN_HOST || name.eq_ignore_ascii_case(&self.name)
    }
}

/// A process that has a session open.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Its id.
    pub pid: u32,
    /// Its machine or container, if that is not this one.
    pub other_host: Option<String>,
}

impl Holder {
    pub(crate) fn local(pid: u32) -> Self {
        Self { pid, other_host: None }
    }
}

/// What an agent's processes are recognised by.
pub(crate) struct Program {
    /// The names under which they appear.
    pub names: &'static [&'static str],
    /// The folder of its npm package, for systems on which a Node program keeps the name `node`.
    #[cfg_attr(target_os = "linux", expect(dead_code))]
    pub package: &'static str,
}

/// Whether Windows says that some process has the file `path` open for writing. It does not say which.
///
/// During this call nobody can open the file for writing, so never ask about a file that its agent opens for each line.
pub(crate) fn has_writer(path: &Path) -> bool {
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;
        const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
        const SHARING_VIOLATION: i32 = 32;
        let without_writers = std::fs::File::options().read(true).share_mode(SHARE_READ_AND_DELETE).open(path);
        without_writers.is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
    }
    #[cfg(not(windows))]
    {
        let _ = path;
        false
    }
}

/// Whether a process has this id, whoever owns it. When the system will not say, the answer is yes.
pub fn is_alive(pid: u32) -> bool {
    #[cfg(unix)]
    {
        let Some(id) = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw) else { return false };
        if rustix::process::test_kill_process(id) == Err(rustix::io::Errno::SRCH) {
            return false;
        }
    }
    !sys::has_ended(pid)
}

/// Text that tells this process from every other that had or will have its id, whatever happens to the clock.
///
/// On Linux it is the boot id, `:` and field 22 of `/proc/<pid>/stat`. On other Unix systems it is the start time as
/// `LC_ALL=C TZ=UTC ps -o lstart=` prints it. `None` on Windows, or if the process cannot be seen.
pub fn start_token(pid: u32) -> Option<String> {
    sys::start_token(pid)
}

/// On Linux, the space in which our process ids have their meaning, such as `pid:[4026531836]`. A container or sandbox
/// may have its own under the same host name.
pub fn pid_namespace() -> Option<String> {
    sys::pid_namespace()
}

/// A JSON file in which a process has written its id.
pub(crate) struct PidFile {
    pub pid: u32,
    json: Json<'static>,
    written: SystemTime,
}

impl PidFile {
    /// Reads each `.json` file of `folder` that has a `pid`. One that does not parse was left by a power cut, so its
    /// process has ended.
    pub fn read_all(folder: &Path, control: &Control) -> io::Result<Vec<Self>> {
        let mut pid_files = Vec::new();
        let Some(dir) = optional(Dir::open(folder, control))? else { return Ok(pid_files) };
        for (name, kind) in dir.entries()? {
            if kind == Kind::File
                && name.as_encoded_bytes().ends_with(b".json")
                && let Some(file) = optional(dir.open_file(&name))?
                && let Ok(json) = Json::parse_shallow(&file.read_all(PID_FILE_LIMIT)?, 1)
                && let Some(pid) = json["pid"].as_u64().and_then(|pid| pid.try_into().ok())
            {
                pid_files.push(Self { pid, json: json.into_owned(), written: file.stat()?.modified });
            }
        }
        Ok(pid_files)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.json[key].as_str_lossy().map(|text| text.into_owned())
    }

    /// Whether the file's value for `key` equals `ours`. `None` if either is missing.
    pub fn agrees(&self, key: &str, ours: Option<String>) -> Option<bool> {
        Some(self.text(key)? == ours?)
    }

    /// The file's process, which ran on this machine, unless it has ended. If the process that now has its id is known
    /// not to have the `same_start`, it is another one.
    pub fn local_holder(&self, same_start: Option<bool>) -> Option<Holder> {
        (same_start != Some(false) && is_alive(self.pid)).then(|| Holder::local(self.pid))
    }

    /// The file's process, which ran on `host` and cannot be seen from here, unless the file is too old to count.
    pub fn foreign_holder(&self, host: String) -> Option<Holder> {
        let has_expired = self.written.elapsed().is_ok_and(|age| age > FOREIGN_LIFETIME);
        (!has_expired).then_some(Holder { pid: self.pid, other_host: Some(host) })
    }
}
