//! Times commands in turn, so that a change in the machine's load hits all of them alike.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::measure::Cost;
use crate::project::{Run, cmd, remove, size_of};

/// A command that has run for this many seconds in all is not run again, unless it has a budget of its own.
pub const USUAL_BUDGET_SECONDS: f64 = 10.0;

/// One command to time. It runs in its own working folder and with the variables that it adds or removes, but
/// `env_clear` has no effect.
pub struct Contender<'a> {
    name: String,
    command: Command,
    output: Option<PathBuf>,
    status: i32,
    budget_seconds: f64,
    before: Box<dyn FnMut() -> Result<()> + 'a>,
}

impl<'a> Contender<'a> {
    /// `command` must exit with status 0. Its standard output is dropped.
    pub fn new(name: impl Into<String>, command: Command) -> Self {
        Self {
            name: name.into(),
            command,
            output: None,
            status: 0,
            budget_seconds: USUAL_BUDGET_SECONDS,
            before: Box::new(|| Ok(())),
        }
    }

    /// The file or folder that it makes: removed before each run, and measured after it. Contenders may share one.
    pub fn output(self, path: impl Into<PathBuf>) -> Self {
        Self { output: Some(path.into()), ..self }
    }

    /// Expects this exit status instead of 0.
    pub fn status(self, status: i32) -> Self {
        Self { status, ..self }
    }

    /// Stops repeating the command once it has run for this many seconds in all.
    pub fn budget(self, budget_seconds: f64) -> Self {
        Self { budget_seconds, ..self }
    }

    /// Untimed work before each run, after the output has been removed.
    pub fn before(self, work: impl FnMut() -> Result<()> + 'a) -> Self {
        Self { before: Box::new(work), ..self }
    }

    fn run_once(&mut self, scratch: &Path) -> Result<(Cost, Option<u64>)> {
        self.output.as_deref().map_or(Ok(()), remove)?;
        (self.before)()?;
        // Flush the disk first. Otherwise a command that syncs would also wait for what earlier commands wrote.
        if cfg!(target_os = "linux") {
            cmd!("sync", "--file-system", scratch).read()?;
        }
        let mut runner = cmd!(std::env::current_exe()?, "measure");
        runner.arg("--").arg(self.command.get_program()).args(self.command.get_args());
        runner.current_dir(self.command.get_current_dir().unwrap_or(scratch));
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => runner.env(name, value),
                None => runner.env_remove(name),
            };
        }
        let output = runner.stdin(Stdio::null()).output()?;
        let failure = || format!("`{}` failed\n{}", self.command.shown(), String::from_utf8_lossy(&output.stderr));
        let cost: Cost = serde_json::from_slice(&output.stdout).ok().with_context(failure)?;
        ensure!(cost.status == Some(self.status), "with status {:?}, {}", cost.status, failure());
        Ok((cost, self.output.as_deref().map(size_of).transpose()?))
    }
}

/// The time, memory and output size of one contender.
#[derive(Debug, Clone, Serialize)]
pub struct Measured {
    pub name: String,
    /// The shortest run, by the clock.
    pub seconds: f64,
    /// The processor time of that run.
    pub cpu_seconds: Option<f64>,
    /// The most memory that one of its processes held in any run.
    pub peak_bytes: Option<u64>,
    /// The size of its output, if it named one.
    pub output_bytes: Option<u64>,
    pub runs: usize,
}

impl Measured {
    /// How many times faster this is than `other`.
    pub fn speedup(&self, other: &Self) -> f64 {
        other.seconds / self.seconds
    }

    /// The size of its output as a multiple of `other`'s.
    pub fn size_against(&self, other: &Self) -> Option<f64> {
        Some(self.output_bytes? as f64 / other.output_bytes? as f64)
    }

    pub fn peak_mib(&self) -> Option<f64> {
        self.peak_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20))
    }
}

/// Runs each contender once in each round, and gives their results in the same order.
pub fn run(contenders: &mut [Contender<'_>], rounds: u32, scratch: &Path) -> Result<Vec<Measured>> {
    let mut runs: Vec<(Vec<Cost>, Option<u64>)> = contenders.iter().map(|_| (Vec::new(), None)).collect();
    for _ in 0..rounds {
        for (contender, (costs, output)) in contenders.iter_mut().zip(&mut runs) {
            if costs.iter().map(|cost| cost.seconds).sum::<f64>() < contender.budget_seconds {
                let (cost, size) = contender.run_once(scratch)?;
                costs.push(cost);
                *output = size;
            }
        }
    }
    let summarise = |(contender, (costs, output_bytes)): (&Contender<'_>, (Vec<Cost>, _))| {
        let best = costs.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("no run was made")?;
        Ok(Measured {
            name: contender.name.clone(),
            seconds: best.seconds,
            cpu_seconds: best.usage.map(|usage| usage.0),
            peak_bytes: costs.iter().filter_map(|cost| Some(cost.usage?.1)).max(),
            output_bytes,
            runs: costs.len(),
        })
    };
    contenders.iter().zip(runs).map(summarise).collect()
}
