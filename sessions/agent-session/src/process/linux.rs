//! Processes on Linux, from `/proc`. What cannot be read there belongs to a process that is not visible to us.

#![allow(clippy::disallowed_methods, reason = "here a forbidden file does mean that there is nothing to see")]

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The fields of `/proc/<pid>/stat`, numbered as in proc(5).
const STATE_FIELD: usize = 3;
const START_TIME_FIELD: usize = 22;

pub fn host_name() -> Option<String> {
    Some(rustix::system::uname().nodename().to_string_lossy().into_owned())
}

/// The id of this installation. It is empty in containers that have none.
pub fn machine_id() -> String {
    fs::read_to_string("/etc/machine-id").unwrap_or_default().trim().to_owned()
}

/// Whether the process has exited, and only keeps its id until its parent collects it.
pub fn has_ended(pid: u32) -> bool {
    stat_field(pid, STATE_FIELD).is_some_and(|state| state == "Z" || state == "X")
}

/// When the process started, in clock ticks since the boot.
pub fn start_time(pid: u32) -> Option<String> {
    stat_field(pid, START_TIME_FIELD)
}

pub fn start_token(pid: u32) -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}:{}", boot.trim(), start_time(pid)?))
}

pub fn pid_namespace() -> Option<String> {
    fs::read_link("/proc/self/ns/pid").ok()?.into_os_string().into_string().ok()
}

/// The id and the working directory of each process of `program`. Those of other users are hidden.
pub fn working_directories(program: &super::Program) -> std::io::Result<Vec<(u32, Option<PathBuf>)>> {
    let running = pids().filter(|&pid| name_of(pid).is_some_and(|name| program.names.contains(&&*name)));
    Ok(running.filter_map(|pid| Some((pid, Some(fs::read_link(format!("/proc/{pid}/cwd")).ok()?)))).collect())
}

/// The files that other processes had open at one moment.
#[derive(Debug, Clone, Default)]
pub struct OpenFiles {
    /// Each process and its link in `/proc`, by the name of the file. A container may know the file by another path.
    by_name: HashMap<OsString, Vec<(u32, PathBuf)>>,
}

impl OpenFiles {
    pub fn look() -> Self {
        let mut open = Self::default();
        for pid in pids().filter(|&pid| pid != std::process::id()) {
            for descriptor in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
                let link = descriptor.path();
                let target = fs::read_link(&link).ok().filter(|target| target.is_absolute());
                if let Some(name) = target.as_deref().and_then(Path::file_name) {
                    open.by_name.entry(name.to_owned()).or_default().push((pid, link));
                }
            }
        }
        open
    }

    /// The ids of the processes that have the file `path` open.
    pub fn holders(&self, path: &Path) -> Vec<u32> {
        let Some(candidates) = path.file_name().and_then(|name| self.by_name.get(name)) else { return Vec::new() };
        let identity = |path: &Path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
        let Some(wanted) = identity(path) else { return Vec::new() };
        let holding = candidates.iter().filter(|(_, link)| identity(link) == Some(wanted));
        holding.filter(|(pid, link)| !is_our_reader(*pid, link)).map(|(pid, _)| *pid).collect()
    }
}

/// Whether the descriptor behind `link` is that of another pwarc that only reads, such as a viewer. It copes with the
/// file's removal, so it must not keep the session from being archived.
fn is_our_reader(pid: u32, link: &Path) -> bool {
    // The link's own permissions show how the file was opened.
    let is_read_only = fs::symlink_metadata(link).is_ok_and(|metadata| metadata.permissions().mode() & 0o200 == 0);
    is_read_only && name_of(pid).is_some_and(|name| name == "pwarc")
}

fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn name_of(pid: u32) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim_end().to_owned())
}

/// One of the fields after the name. The name is field 2, and may itself hold spaces and brackets.
fn stat_field(pid: u32, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - STATE_FIELD).map(str::to_owned)
}
