//! Processes on systems without Linux's `/proc`, from the `sysinfo` library.

use std::io;
use std::path::{Path, PathBuf};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::Program;

pub fn host_name() -> Option<String> {
    System::host_name().ok()
}

pub fn machine_id() -> String {
    String::new()
}

pub fn has_ended(pid: u32) -> bool {
    match inspect(pid, |process| process.status() == ProcessStatus::Zombie) {
        Some(is_zombie) => is_zombie,
        // On Unix the caller has seen that the process exists, so it is merely hidden from us. Windows lists every
        // process, but a list that lacks even our own has failed.
        None => cfg!(windows) && inspect(std::process::id(), |_| ()).is_some(),
    }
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

/// The id and the working directory of each process of `program`.
///
/// # Errors
/// If the processes cannot be listed.
pub fn working_directories(program: &Program) -> io::Result<Vec<(u32, Option<PathBuf>)>> {
    let mut system = System::new().map_err(|error| io::Error::other(format!("cannot list the processes: {error}")))?;
    let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    if system.processes().is_empty() {
        return Err(io::Error::other("cannot list the processes"));
    }
    let running = system.processes().values().filter(|process| is_process_of(program, process));
    let found = running.map(|process| (process.pid().as_u32(), process.cwd().map(Path::to_owned)));
    // Unix hides the folder only of other users' processes. Windows also hides that of our own user's process if it
    // runs as administrator, and then still shows its arguments.
    let is_ours = |pid| cfg!(windows) && system.process(Pid::from_u32(pid)).is_some_and(|one| !one.cmd().is_empty());
    Ok(found.filter(|(pid, folder)| folder.is_some() || is_ours(*pid)).collect())
}

/// A Node program is listed as `node`. On Unix it shows the name that it has chosen as its first argument. On Windows
/// only the path of its script tells what it is.
fn is_process_of(program: &Program, process: &Process) -> bool {
    let arguments = process.cmd().iter().map(Path::new);
    let own_names = arguments.clone().take(1).chain([Path::new(process.name())]);
    let mut stems = own_names.filter_map(|name| name.file_stem()?.to_str());
    let is_its_script = |argument: &Path| {
        argument.extension().is_some_and(|ending| ending == "js") && argument.iter().any(|name| name == program.package)
    };
    stems.any(|stem| program.names.iter().any(|name| name.eq_ignore_ascii_case(stem.trim())))
        || arguments.clone().any(is_its_script)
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
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).map(look)
}
