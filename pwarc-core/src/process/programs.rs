//! Processes on systems without Linux's `/proc`, from the programs that come with them.

use std::process::{Command, Stdio};

use super::Process;

pub fn has_ended(pid: u32) -> bool {
    if cfg!(windows) {
        let rows = output("tasklist", &["/NH", "/FO", "CSV", "/FI", &format!("PID eq {pid}")]);
        return rows.is_some_and(|rows| !rows.contains(&format!("\",\"{pid}\",\"")));
    }
    ps(&["-o", "stat=", "-p", &pid.to_string()]).is_some_and(|state| state.starts_with('Z'))
}

pub fn start_token(pid: u32) -> Option<String> {
    ps(&["-o", "lstart=", "-p", &pid.to_string()]).filter(|start| !start.is_empty())
}

pub fn pid_namespace() -> Option<String> {
    None
}

pub fn named(names: &[&str]) -> Vec<Process> {
    let describe = |row: &str| {
        let (pid, _) = row.trim().split_once(' ').filter(|(_, name)| names.contains(&name.trim()))?;
        let fields = output("lsof", &["-a", "-d", "cwd", "-Fn", "-p", pid])?;
        let cwd = fields.lines().find_map(|field| field.strip_prefix('n'))?.into();
        Some(Process { pid: pid.parse().ok()?, cwd })
    };
    ps(&["-A", "-o", "pid=", "-o", "comm="]).unwrap_or_default().lines().filter_map(describe).collect()
}

fn ps(arguments: &[&str]) -> Option<String> {
    if cfg!(unix) { output("ps", arguments) } else { None }
}

/// What a program prints if it succeeds, trimmed.
pub fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    let output = command.args(arguments).env("LC_ALL", "C").env("TZ", "UTC").stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
