//! Runs one command and prints its cost.
//!
//! This is a process of its own because a child's peak memory starts from that of the process that spawned it, and a
//! suite may have held much.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(clap::Args)]
pub struct Args {
    program: OsString,
    args: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub status: Option<i32>,
    pub seconds: f64,
    /// Processor seconds and peak resident bytes, where the system tells them.
    pub usage: Option<(f64, u64)>,
}

pub fn run(args: &Args) -> Result<bool> {
    let start = Instant::now();
    let status = Command::new(&args.program).args(&args.args).stdout(Stdio::null()).status();
    let seconds = start.elapsed().as_secs_f64();
    let status = status.with_context(|| format!("cannot start {}", args.program.display()))?.code();
    println!("{}", serde_json::to_string(&Cost { status, seconds, usage: usage() })?);
    Ok(true)
}

#[cfg(unix)]
fn usage() -> Option<(f64, u64)> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Some(((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6, usage.max_rss() as u64 * unit))
}

#[cfg(not(unix))]
fn usage() -> Option<(f64, u64)> {
    None
}
