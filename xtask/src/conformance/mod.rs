//! `cargo xtask conformance`: vectors and tests for each numbered rule of the format pages.

mod chatbox;
mod crate_tests;
mod gunnaraf;
mod judge;
mod parity;
mod pwarc;
mod vector;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use self::judge::Commands;
use self::vector::Vectors;
use crate::project::{build_pwarc, root};
use crate::table::Table;

/// What the suite knows of one format.
struct Format {
    /// Its page is `docs/formats/<name>.md`.
    name: &'static str,
    vectors: fn() -> Result<Vectors>,
    /// The crate whose tests check what no vector can, and for each rule the names of such tests.
    tests: (&'static str, &'static [(&'static str, &'static [&'static str])]),
    /// How the `pwarc` command does each job.
    commands: &'static [(&'static str, &'static str)],
}

const FORMATS: [Format; 4] = [pwarc::FORMAT, gunnaraf::FORMAT, chatbox::FORMAT, parity::FORMAT];

#[derive(clap::Args, Default)]
pub struct Args {
    /// The format to check; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(FORMATS.map(|format| format.name)))]
    format: Vec<String>,
    /// Only write the vectors, with their expected results, to a new folder
    #[arg(long, value_name = "DIR", conflicts_with = "Commands")]
    write: Option<PathBuf>,
    /// The pwarc command to check [default: a build of this checkout]
    #[arg(long, value_name = "PATH", conflicts_with = "Commands")]
    pwarc: Option<PathBuf>,
    #[command(flatten)]
    other: Commands,
}

pub fn run(args: &Args) -> Result<bool> {
    if let Some(dir) = &args.write {
        write_vectors(dir, &args.format)?;
        return Ok(true);
    }
    if !args.other.is_empty() {
        let format = chosen(&args.format).next().filter(|_| args.format.len() == 1);
        return check(
            format.context("name the one --format that the other implementation handles")?,
            &args.other,
            false,
        );
    }
    let pwarc = args.pwarc.clone().map_or_else(|| build_pwarc("dev"), Ok)?;
    let mut passed = true;
    for format in chosen(&args.format) {
        passed &= check(format, &Commands::of_pwarc(&pwarc, format.commands), true)?;
    }
    Ok(passed)
}

/// The formats with these names, or all of them if there is none.
fn chosen(names: &[String]) -> impl Iterator<Item = &'static Format> {
    FORMATS.iter().filter(|format| names.is_empty() || names.iter().any(|name| name == format.name))
}

/// Writes the vectors of the formats with these names, or of all, to the new folder `dir`.
pub fn write_vectors(dir: &Path, names: &[String]) -> Result<()> {
    fs::create_dir(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    chosen(names).try_for_each(|format| (format.vectors)()?.write(&dir.join(format.name)))
}

/// The whole suite on this checkout, as a step of CI.
pub fn ci() -> Result<()> {
    ensure!(run(&Args::default())?, "pwarc does not conform");
    Ok(())
}

/// One result that counts for a rule.
struct Outcome {
    rule: &'static str,
    /// The table's column: 0 for a valid vector, 1 for one that must be refused, and 2 for a test of the crate.
    column: usize,
    name: String,
    failure: Option<String>,
}

fn check(format: &Format, commands: &Commands, ours: bool) -> Result<bool> {
    let vectors = (format.vectors)()?;
    let scratch = tempfile::tempdir()?;
    vectors.write(scratch.path())?;
    let mut outcomes = Vec::new();
    for vector in &vectors.list {
        if let Some(verdict) = commands.judge(vector, scratch.path())? {
            let rule = vector.rule;
            let column = usize::from(!vector.valid());
            outcomes.push(Outcome { rule, column, name: vector.file.clone(), failure: verdict.err() });
        }
    }
    ensure!(!outcomes.is_empty(), "no vector of {} uses the commands that were given", format.name);
    if ours {
        outcomes.extend(crate_tests::run(format.tests.0, format.tests.1)?);
    }

    let rules = rules(&root().join(format!("docs/formats/{}.md", format.name)))?;
    if let Some(stray) = outcomes.iter().find(|outcome| rules.iter().all(|rule| rule.0 != outcome.rule)) {
        anyhow::bail!("{} counts for the rule {}, which its page does not have", stray.name, stray.rule);
    }
    let mut table = Table::new(format.name, &["Rule", "Requirement", "Accepts", "Refuses", "Tests", "Result"]);
    let mut covered = true;
    for (rule, text) in rules {
        let own: Vec<_> = outcomes.iter().filter(|outcome| outcome.rule == rule).collect();
        let result = match (own.is_empty(), own.iter().all(|outcome| outcome.failure.is_none())) {
            (true, _) if !ours => continue,
            (true, _) => "UNCHECKED",
            (false, true) => "passed",
            (false, false) => "FAILED",
        };
        covered &= !own.is_empty();
        table.row([rule, text].into_iter().chain(scores(&own)).chain([result.into()]));
    }
    let all: Vec<_> = outcomes.iter().collect();
    table.row(["All".into(), String::new()].into_iter().chain(scores(&all)).chain([String::new()]));
    println!("{table}");
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| Some((outcome, outcome.failure.as_ref()?))).collect();
    for (outcome, failure) in &failures {
        println!("- {} {}: {failure}", outcome.rule, outcome.name);
    }
    Ok(covered && failures.is_empty())
}

/// The cell of each column, such as `3/4` if three of its four outcomes passed.
fn scores(outcomes: &[&Outcome]) -> [String; 3] {
    std::array::from_fn(|column| {
        let all = outcomes.iter().filter(|outcome| outcome.column == column);
        let passed = all.clone().filter(|outcome| outcome.failure.is_none()).count();
        Some(all.count()).filter(|&all| all > 0).map(|all| format!("{passed}/{all}")).unwrap_or_default()
    })
}

/// The rules of a page, which are table rows such as `| G1 | Text |`, with the start of each one's text.
fn rules(page: &Path) -> Result<Vec<(String, String)>> {
    let text = fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))?;
    let rule = |line: &str| {
        let (name, text) = line.strip_prefix("| ")?.strip_suffix(" |")?.split_once(" | ")?;
        name.strip_prefix(|c: char| c.is_ascii_uppercase())?.parse::<u32>().ok()?;
        let text = text.replace(['`', '*'], "");
        let start = text.char_indices().nth(60).map(|(end, _)| format!("{}…", text[..end].trim_end()));
        Some((name.to_owned(), start.unwrap_or(text)))
    };
    Ok(text.lines().filter_map(rule).collect())
}
