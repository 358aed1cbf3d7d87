//! This machine's name and its processes, for judging a lock or marker that names its owner.
//!
//! ```
//! use pwarc_core::process;
//!
//! assert!(process::is_alive(std::process::id()));
//! let host = process::Host::current(None);
//! assert!(host.may_be(host.name()));
//! ```

#[cfg_attr(target_os = "linux", path = "procfs.rs")]
#[cfg_attr(not(target_os = "linux"), path = "programs.rs")]
mod sys;

use std::path::PathBuf;

/// The name of a host that cannot tell its own.
const UNKNOWN_HOST: &str = "unknown-host";

/// The name of this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    name: String,
    from_system: bool,
}

impl Host {
    /// Asks the system. If it has no answer the name is `fallback`, usually `HOSTNAME`, or else `unknown-host`.
    pub fn current(fallback: Option<&str>) -> Self {
        let system = system_host_name().filter(|name| !name.is_empty());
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

/// A running process.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its working directory, with links resolved.
    pub cwd: PathBuf,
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
/// On Linux it is the boot id, `:` and field 22 of `/proc/<pid>/stat`; on other Unix systems, what
/// `LC_ALL=C TZ=UTC ps -o lstart=` prints, trimmed. `None` on Windows, or if the process cannot be seen.
pub fn start_token(pid: u32) -> Option<String> {
    sys::start_token(pid)
}

/// On Linux, the space in which our process ids have their meaning, such as `pid:[4026531836]`. A container or sandbox
/// may have its own under the same host name.
pub fn pid_namespace() -> Option<String> {
    sys::pid_namespace()
}

/// The processes called one of `names` whose working directory can be seen. On Windows none can.
pub fn named(names: &[&str]) -> Vec<Process> {
    sys::named(names)
}

fn system_host_name() -> Option<String> {
    #[cfg(unix)]
    return Some(rustix::system::uname().nodename().to_string_lossy().into_owned());
    #[cfg(not(unix))]
    return sys::output("hostname", &[]);
}
