//! Processes on Linux, from `/proc`.

use std::fs;

use super::Process;

/// A process that has exited keeps its id until its parent collects it.
pub fn has_ended(pid: u32) -> bool {
    stat_field(pid, 3).is_some_and(|state| state == "Z" || state == "X")
}

pub fn start_token(pid: u32) -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}:{}", boot.trim(), stat_field(pid, 22)?))
}

pub fn pid_namespace() -> Option<String> {
    fs::read_link("/proc/self/ns/pid").ok()?.into_os_string().into_string().ok()
}

pub fn named(names: &[&str]) -> Vec<Process> {
    let describe = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        let cwd = names.contains(&name.trim_end()).then(|| fs::read_link(entry.path().join("cwd")))?.ok()?;
        Some(Process { pid, cwd })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect()
}

/// A field after the name, numbered as in proc(5). The name is field 2, and may hold spaces and brackets.
fn stat_field(pid: u32, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - 3).map(str::to_owned)
}
