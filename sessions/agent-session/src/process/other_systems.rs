//! Processes on systems without Linux's `/proc`, from the `sysinfo` library.

use std::path::{Path, PathBuf};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub fn host_name() -> Option<String> {
    System::host_name()
}

pub fn machine_id() -> String {
    String::new()
}

pub fn has_ended(pid: u32) -> bool {
    // On Unix the caller has seen that the process exists, so one that is not listed is merely hidden from us.
    inspect(pid, |process| process.status() == ProcessStatus::Zombie).unwrap_or(cfg!(windows))
}

/// When the process started, as `ps` prints it in UTC. `None` on Windows, where agents record a finer time than the
/// library gives.
pub fn start_time(pid: u32) -> Option<String> {
    let seconds = inspect(pid, Process::start_time).filter(|&seconds| cfg!(unix) && seconds > 0)?;
    let time = jiff::Timestamp::from_second(seconds.try_into().ok()?).ok()?;
    Some(time.strftime("%a %b %e %H:%M:%S %Y").to_string())
}

pub fn start_token(pid: u32) -> Option<String> {
    start_time(pid)
}

pub fn pid_namespace() -> Option<String> {
    None
}

/// The id and the working directory of each process that is called one of `names`. A Node program is listed as `node`,
/// and shows the name that it has chosen as its first argument.
pub fn working_directories(names: &[&str]) -> Vec<(u32, PathBuf)> {
    let mut system = System::new();
    let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let is_wanted = |process: &&Process| {
        let own_names = [Some(process.name()), process.cmd().first().map(|argument| argument.as_os_str())];
        let mut stems = own_names.into_iter().flatten().filter_map(|name| Path::new(name).file_stem()?.to_str());
        stems.any(|stem| names.contains(&stem.trim()))
    };
    let wanted = system.processes().values().filter(is_wanted);
    wanted.filter_map(|process| Some((process.pid().as_u32(), process.cwd()?.to_owned()))).collect()
}

/// The files that other processes have open. These systems do not show them to us, so there are none.
#[derive(Debug, Clone, Default)]
pub struct OpenFiles;

impl OpenFiles {
    pub fn look() -> Self {
        Self
    }

    pub fn holders(&self, _: &Path) -> Vec<u32> {
        Vec::new()
    }
}

fn inspect<T>(pid: u32, look: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).map(look)
}
