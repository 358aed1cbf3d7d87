//! `cargo xtask fuzz`: libFuzzer on the stable compiler, with coverage counters and no sanitizer.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::project::{Run, cargo, cmd, remove, root, target_dir};
use crate::table::Table;

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Args {
    /// The targets to run, one after another [default: all]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Print the names of the targets
    #[arg(long)]
    list: bool,
}

pub fn run(args: &Args) -> Result<bool> {
    let work = target_dir()?.join("fuzz");
    let runner = build(&work)?;
    let names = String::from_utf8(cmd!(runner, work.join("corpus")).read()?)?;
    if args.list {
        print!("{names}");
        return Ok(true);
    }
    for target in &args.targets {
        ensure!(names.lines().any(|name| name == target), "no target is called `{target}`; there are:\n{names}");
    }
    let mut table = Table::new("Fuzzing", &["Target", "Inputs", "Edges reached", "Result"]);
    let mut all_passed = true;
    for name in names.lines().filter(|name| args.targets.is_empty() || args.targets.iter().any(|ours| ours == name)) {
        let program = work.join(format!("fuzz_{name}"));
        let log = work.join(format!("{name}.log"));
        remove(&program)?;
        fs::hard_link(&runner, &program)?;
        eprintln!("Fuzzing {name} for {} s; see {}", args.seconds, log.display());
        let mut fuzzer = cmd!(program, work.join("corpus").join(name), format!("-max_total_time={}", args.seconds));
        fuzzer.args(["-max_len=20000", "-timeout=120", "-rss_limit_mb=1024", "-print_final_stats=1"]);
        fuzzer.arg(format!("-artifact_prefix={name}-")).current_dir(&work).stderr(File::create(&log)?);
        let passed = fuzzer.status()?.success();
        let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let last = |key: &str| Some(text.rsplit_once(key)?.1.split_whitespace().next()?.to_owned());
        let input = last("Test unit written to").map_or(log, |file| work.join(file));
        let result = if passed { "passed".into() } else { format!("FAILED: {}", input.display()) };
        let cells = [Some(name.into()), last("stat::number_of_executed_units:"), last(" cov:"), Some(result)];
        table.row(cells.map(Option::unwrap_or_default));
        all_passed &= passed;
    }
    print!("\n{table}");
    Ok(all_passed)
}

fn build(work: &Path) -> Result<PathBuf> {
    fs::copy(root().join("Cargo.lock"), root().join("testing/fuzz/runner/Cargo.lock"))?;
    let version = String::from_utf8(cargo("-vV").read()?)?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).context("cargo names no host")?;
    // With `--target`, cargo does not pass RUSTFLAGS to build scripts, which cannot be linked with coverage counters.
    let mut build = cargo(&format!("build --release --manifest-path testing/fuzz/runner/Cargo.toml --target {host}"));
    build.arg("--target-dir").arg(work).env("RUSTFLAGS", COVERAGE).run()?;
    Ok(work.join(host).join("release/fuzz-runner"))
}
