//! `cargo xtask faults`: the real command, killed at each call that makes a change last, and on disks that are too full.

mod cases;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::cases::{CASES, Case};
use crate::project::{Run, build_pwarc, cmd, remove, root, target_dir};
use crate::table::Table;

const CALLS: [&str; 5] = ["fsync", "syncfs", "renameat", "renameat2", "unlinkat"];
/// The size of the small disk, and the step by which its free room grows, in KiB.
const DISK: u64 = 4096;
const PAGE: u64 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the cases whose command holds this text
    filter: Option<String>,
    /// Leave out the full disks, which need the right to mount a tmpfs
    #[arg(long)]
    kills_only: bool,
}

pub fn run(args: &Args) -> Result<bool> {
    let pwarc = build_pwarc("release")?;
    let home = target_dir()?.join("faults");
    let mut table = Table::new("Faults", &["Command", "Kills", "Full disks", "Result"]);
    let mut passed = true;
    fs::create_dir_all(&home)?;
    for case in CASES.iter().filter(|case| case.command.contains(args.filter.as_deref().unwrap_or_default())) {
        let counts = Trial::new(case, &pwarc, &home).and_then(|trial| {
            let full = (!args.kills_only).then(|| trial.full_disks()).transpose()?;
            Ok([trial.kills()?.to_string(), full.map(|count| count.to_string()).unwrap_or_default(), "passed".into()])
        });
        passed &= counts.is_ok();
        let cells = counts.unwrap_or_else(|error| {
            eprintln!("{}: {error:#}", case.command);
            [String::new(), String::new(), "FAILED".into()]
        });
        table.row([format!("`{}`", case.command)].into_iter().chain(cells));
    }
    remove(&home)?;
    print!("{table}");
    Ok(passed)
}

/// A case, and its result when nothing goes wrong.
struct Trial<'a> {
    case: &'a Case,
    pwarc: &'a Path,
    /// The home and the working folder of every command.
    home: &'a Path,
    done: Vec<u8>,
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, pwarc: &'a Path, home: &'a Path) -> Result<Self> {
        let mut trial = Self { case, pwarc, home, done: Vec::new() };
        let kept = trial.prepare()?;
        let undone = trial.shell(case.done).read().ok();
        trial.command("").read()?;
        trial.done = trial.shell(case.done).read()?;
        ensure!(!kept.is_empty() && undone.as_ref() != Some(&trial.done), "its checks would notice nothing");
        Ok(trial)
    }

    fn shell(&self, script: &str) -> Command {
        let mut path = vec![PathBuf::from(self.pwarc.parent().unwrap_or(self.pwarc))];
        path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let mut shell = cmd!("sh", "-ec", format!(r#"eval "$FUNCTIONS"; {script}"#));
        shell.env_clear().env("PATH", std::env::join_paths(path).unwrap_or_default());
        shell.env("HOME", self.home).env("CHECKOUT", root()).env("FUNCTIONS", cases::FUNCTIONS).current_dir(self.home);
        shell
    }

    fn command(&self, prefix: &str) -> Command {
        self.shell(&format!("{prefix} pwarc {}", self.case.command))
    }

    /// Makes the input anew, and gives the data that has to be kept.
    fn prepare(&self) -> Result<Vec<u8>> {
        self.home.read_dir()?.try_for_each(|entry| remove(&entry?.path()))?;
        self.shell(self.case.prepare).read()?;
        self.shell(self.case.kept).read()
    }

    /// After a fault, nothing may be lost, and a second run has to finish the job.
    fn judge(&self, kept: &[u8]) -> Result<()> {
        ensure!(self.shell(self.case.kept).read()? == kept, "data was lost");
        // Its status does not count: the first run may have done all that there was to do.
        let rerun = self.command("").output()?;
        let finished = self.shell(self.case.done).read().is_ok_and(|done| done == self.done);
        ensure!(finished, "a second run did not finish the job: {}", String::from_utf8_lossy(&rerun.stderr));
        ensure!(self.shell(self.case.kept).read()? == kept, "the second run lost data");
        Ok(())
    }

    fn kills(&self) -> Result<u32> {
        let mut kills = 0;
        for call in CALLS {
            for nth in 1.. {
                let kept = self.prepare()?;
                let strace = format!("strace -f -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={nth}");
                let output = self.command(&strace).output()?;
                if output.status.success() {
                    break;
                }
                let killed = output.status.code().is_none_or(|code| code == 128 + 9);
                ensure!(killed, "it failed unkilled: {}", String::from_utf8_lossy(&output.stderr));
                self.judge(&kept).with_context(|| format!("after a kill at {call} number {nth}"))?;
                kills += 1;
            }
        }
        Ok(kills)
    }

    fn full_disks(&self) -> Result<u64> {
        cmd!("mount", "-t", "tmpfs", "-o", format!("size={DISK}k"), "none", self.home).read()?;
        let failures = self.with_more_and_more_room();
        cmd!("umount", self.home).read()?;
        failures
    }

    fn with_more_and_more_room(&self) -> Result<u64> {
        for failures in 0..DISK / PAGE {
            let free = failures * PAGE;
            let kept = self.prepare()?;
            self.shell(&format!("cat /dev/zero >ballast || truncate -s -{free}K ballast")).read()?;
            let succeeded = self.command("").output()?.status.success();
            remove(&self.home.join("ballast"))?;
            let finished = self.shell(self.case.done).read().is_ok_and(|done| done == self.done);
            ensure!(finished || !succeeded, "with {free} KiB free, it claimed a success that it had not had");
            self.judge(&kept).with_context(|| format!("after a run with {free} KiB free"))?;
            if succeeded {
                return Ok(failures);
            }
        }
        anyhow::bail!("it failed on an empty disk")
    }
}
