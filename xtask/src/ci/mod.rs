//! `cargo xtask ci`: every check, or the named ones.
//!
//! A check is a function in [`STEPS`]. One that needs a Debian package names it in `.ci/run`, and one that needs an
//! npm package names it in `testing/package.json` and calls [`scripts::npm_install`].

mod chatbox;
mod clients;
mod edges;
mod node;
pub mod npm;
mod rust;
pub mod scripts;
mod storage;
mod test_output;
mod windows;

use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::table::Table;

/// The name, what it checks, and the check.
type Step = (&'static str, &'static str, fn() -> Result<()>);

#[rustfmt::skip]
const STEPS: &[Step] = &[
    ("fmt", "rustfmt would change nothing", rust::fmt),
    ("edges", "crates depend only on what the architecture allows", edges::run),
    ("scripts", "scripts in other languages pass their linters and type checkers", scripts::run),
    ("test", "the tests pass", rust::test),
    ("git", "the sync's tests that need Git pass", rust::git),
    ("clippy", "clippy has no warning on any target", rust::clippy),
    ("doc", "rustdoc has no warning", rust::doc),
    ("features", "each published crate builds with no feature, and with each one alone", rust::features),
    ("node", "Node's brotli reads our packages, and we read its", node::run),
    ("conformance", "every rule of the format pages has vectors or tests, and they pass", crate::conformance::ci),
    ("npm", "the npm package installs from its tarball, and passes its tests on Node and Bun", npm::run),
    ("viewer", "the viewer page works in headless Chromium", clients::viewer),
    ("extension", "the Pi extension works in real Pi, offline", clients::extension),
    ("agents", "real Codex, Claude Code and Pi resume what was archived, offline", clients::agents),
    ("chatbox", "Python's zipfile and fflate read our Chatbox backups", chatbox::run),
    ("storage", "the Go age program and a real MinIO work with our archives", storage::run),
    ("windows", "built for Windows, the tests pass under Wine, and data goes to Linux and back", windows::run),
    ("json-features", "the tests pass with the serde_json features that an app may turn on", rust::json_features),
    ("package", "the crates can be packaged, and build from their packages", rust::package),
];

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(STEPS.iter().map(|(name, about, _)| PossibleValue::new(name).help(about)))
}

#[derive(clap::Args)]
pub struct Args {
    /// The steps to run [default: all]
    #[arg(value_parser = names())]
    steps: Vec<String>,
    /// Leave out a step; may be repeated
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = names(), hide_possible_values = true)]
    skip: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let among = |names: &[String], step: &Step| names.iter().any(|name| name == step.0);
    let chosen = |step: &&Step| (args.steps.is_empty() || among(&args.steps, step)) && !among(&args.skip, step);
    let mut table = Table::new("Checks", &["Step", "Time", "Result"]);
    let mut failures = Vec::new();
    for (name, about, check) in STEPS.iter().filter(chosen) {
        eprintln!("\n== {name}: {about}");
        let start = Instant::now();
        let outcome = check();
        let time = format!("{} s", start.elapsed().as_secs());
        let result = if outcome.is_ok() { "passed" } else { "FAILED" };
        table.row([name.to_string(), time, result.into()]);
        if let Err(error) = outcome {
            eprintln!("error: {error:#}");
            failures.push(format!("{name} failed: {error:#}"));
        }
    }
    print!("\n{table}");
    // The causes are repeated here, because the end of a long log is often all that is kept or read.
    for failure in &failures {
        println!("\n{failure}");
    }
    Ok(failures.is_empty())
}
