//! `cargo xtask bench`: whole processes, timed in turn, beside their peers.
//!
//! Without `--suite` this only compares the codecs and their peers, on a sample.
//!
//! A suite is a function in [`SUITES`]. It writes its input below [`Bench::path`], with sizes from [`Bench::scaled`].
//! It then times [`Contender`]s with [`Bench::race`], and judges the results with [`Bench::target`].

mod backup;
mod chatbox;
mod codecs;
mod growth;
mod gunnar;
pub mod library;
mod mcp;
pub mod measure;
mod node;
mod packers;
mod plot;
mod pwarc;
mod race;
mod ranking;
mod report;
mod serve;
mod storage;
mod store;
mod sweep;
mod sync;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use pwarc_testkit::sessions::{Agent, Sessions};
use tempfile::TempDir;

pub use self::race::{Contender, Measured};
pub use self::report::{Bound, Unit};
use self::report::{Item, Report};
use crate::project::{build_pwarc, target_dir};
use crate::table::Table;

type Suite = fn(&mut Bench) -> Result<()>;

#[rustfmt::skip]
const SUITES: &[(&str, Suite)] = &[
    ("pwarc", pwarc::run),
    ("sync", sync::run),
    ("serve", serve::run),
    ("store", store::run),
    ("backup", backup::run),
    ("sweep", sweep::run),
    ("growth", growth::run),
    ("gunnar", gunnar::run),
    ("chatbox", chatbox::run),
    ("storage", storage::run),
    ("node", node::run),
];

#[derive(clap::Args)]
pub struct Args {
    /// A folder of sessions to measure on; it is only read [default: generated sessions]
    dir: Option<PathBuf>,
    /// Measure these suites against their targets, for minutes each [default: only compare the codecs, on a sample]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| suite.0).chain(["all"])))]
    suite: Vec<String>,
    /// Run only these parts of a suite; its output names them
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "suite")]
    part: Vec<String>,
    /// Multiply the size of generated input and of the sample; 0.1 is a quick look, and the targets are set for 1
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    scale: f64,
    /// Take the best of up to N runs; slow commands get fewer
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The pwarc command to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    pwarc: Option<PathBuf>,
    /// The built library of pwarc-node to measure in the suite `node` [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    addon: Option<PathBuf>,
    /// Where to put input and output, and so which disk to measure [default: the target folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Write the tables to FILE
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write every figure to FILE
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the plot of ratio against speed to FILE [default: ratio-speed.svg in the target folder]
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Exit with status 1 if a target is missed
    #[arg(long, requires = "suite")]
    check: bool,
}

/// What a suite works with.
pub struct Bench<'a> {
    /// The command under test.
    pub pwarc: PathBuf,
    args: &'a Args,
    scratch: TempDir,
    report: &'a mut Report,
}

impl Bench<'_> {
    /// A path in a folder that is empty when the suite starts, and removed when it ends.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A size or count for generated input, after `--scale`. At least 1.
    pub fn scaled(&self, full: u64) -> u64 {
        ((full as f64 * self.args.scale) as u64).max(1)
    }

    /// Tells whether the part called `name` is to run, and prints which it is.
    pub fn part(&mut self, name: &str) -> bool {
        let wanted = self.args.part.is_empty() || self.args.part.iter().any(|part| part == name);
        self.report.parts.push(name.into());
        eprintln!("{} the part `{name}`", if wanted { "Running" } else { "Leaving out" });
        wanted
    }

    /// The folder that the user named, or else generated sessions of Pi, Claude Code and Codex.
    pub fn sessions(&self) -> Result<PathBuf> {
        if let Some(dir) = &self.args.dir {
            return Ok(std::path::absolute(dir)?);
        }
        let dir = self.path("generated-sessions");
        if !dir.exists() {
            let count = self.scaled(80).max(3) as usize;
            let bytes = self.scaled(60_000_000);
            Sessions::new(1).count(count).total_bytes(bytes).agents(&Agent::ALL).write(&dir)?;
        }
        Ok(dir)
    }

    /// Times the contenders in turn, reports them in a table, and gives their results in the same order. `bytes` is
    /// the amount of data that each one handles, or 0 to show no speed.
    pub fn race(&mut self, title: &str, bytes: u64, mut contenders: Vec<Contender<'_>>) -> Result<Vec<Measured>> {
        let results = self.measure(&mut contenders)?;
        self.report.add(Item::Race { title: title.into(), bytes, results: results.clone() });
        Ok(results)
    }

    /// Times the contenders like [`race`](Self::race), for a suite that makes its own [`table`](Self::table).
    pub fn measure(&self, contenders: &mut [Contender<'_>]) -> Result<Vec<Measured>> {
        race::run(contenders, self.args.runs, self.scratch.path())
    }

    /// Reports a table.
    pub fn table(&mut self, table: Table) {
        self.report.add(Item::Table(table));
    }

    /// Reports a sentence, such as why a comparison was left out.
    pub fn note(&mut self, text: impl Into<String>) {
        self.report.add(Item::Note { text: text.into() });
    }

    /// Judges `measured` against a target. `None`, as when a peer is not installed, shows as not measured.
    pub fn target(&mut self, work: &str, measured: impl Into<Option<f64>>, bound: Bound, unit: Unit) {
        self.report.target(work, measured.into(), bound, unit);
    }
}

/// The command `pwarc`, for a user whose home is `home` and who has set none of the agents' variables.
fn pwarc_at(pwarc: &Path, home: &Path) -> Command {
    let mut command = Command::new(pwarc);
    command.env("HOME", home).env("USERPROFILE", home);
    // Each agent has variables that move its folder, such as CODEX_HOME. They would lead to the user's real sessions.
    let names_a_folder = |name: &str| name.ends_with("_HOME") || name.ends_with("_DIR");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(names_a_folder)) {
        command.env_remove(name);
    }
    command
}

pub fn run(args: &Args) -> Result<bool> {
    ensure!(args.scale > 0.0 && args.scale.is_finite(), "--scale must be above 0");
    if let Some(dir) = &args.dir {
        ensure!(dir.is_dir(), "{} is not a folder", dir.display());
    }
    for file in [&args.markdown, &args.json, &args.svg].into_iter().flatten() {
        let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        ensure!(folder.is_dir(), "cannot write {}: its folder does not exist", file.display());
    }
    let pwarc = match &args.pwarc {
        Some(path) => path.canonicalize().with_context(|| format!("no command at {}", path.display()))?,
        None => build_pwarc("release")?,
    };
    let scratch = args.scratch.as_ref().map_or_else(target_dir, |dir| Ok(std::path::absolute(dir)?))?;
    let svg = match &args.svg {
        Some(file) => file.clone(),
        None => target_dir()?.join("ratio-speed.svg"),
    };
    let mut report = Report::new(args.scale, args.runs);
    for (name, suite) in chosen_suites(&args.suite) {
        let scratch = TempDir::with_prefix_in("bench-", &scratch)?;
        report.begin(name);
        suite(&mut Bench { pwarc: pwarc.clone(), args, scratch, report: &mut report })
            .with_context(|| format!("in the suite {name}"))?;
        report.end();
        // Write the files after each suite, so that the figures so far are kept if a later suite fails.
        save(args.markdown.as_deref(), || Ok(report.to_string()))?;
        save(args.json.as_deref(), || Ok(serde_json::to_string_pretty(&report)? + "\n"))?;
        if !report.points.is_empty() {
            save(Some(&svg), || Ok(plot::svg(&report.points)))?;
        }
    }
    if !report.points.is_empty() {
        eprintln!("\nWrote the plot of ratio against speed to {}", svg.display());
    }
    if let Some(unknown) = args.part.iter().find(|part| !report.parts.contains(part)) {
        anyhow::bail!("no part is called `{unknown}`; there are: {}", report.parts.join(", "));
    }
    ensure!(args.svg.is_none() || !report.points.is_empty(), "--svg needs the part `codecs` of the suite `pwarc`");
    Ok(!args.check || !report.missed())
}

/// The suites that `--suite` names, or else the quick comparison of the codecs.
fn chosen_suites(names: &[String]) -> Vec<(&'static str, Suite)> {
    if names.is_empty() {
        return vec![("codecs", codecs::on_a_sample)];
    }
    SUITES.iter().copied().filter(|(suite, _)| names.iter().any(|name| name == suite || name == "all")).collect()
}

fn save(file: Option<&Path>, text: impl FnOnce() -> Result<String>) -> Result<()> {
    file.map_or(Ok(()), |file| fs::write(file, text()?).with_context(|| format!("cannot write {}", file.display())))
}
