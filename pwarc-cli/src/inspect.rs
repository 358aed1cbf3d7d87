//! `list` and `verify` for any of the formats, which are told apart by their content.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pwarc_any::{Access, Findings, Format, Problem, Verification};
use pwarc_io::parity::Verdict;
use serde_json::{Value, json};

use crate::context::{self, Context, Exit};
use crate::{chatbox, gunnar, package, parity, ui};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what an archive holds: a .pwarc package, a git store's archive or a Chatbox backup
    List {
        /// The archive: a file or a URL
        file: PathBuf,
    },
    /// Check archives for damage
    Verify {
        /// Packages, git stores' archives, Chatbox backups, or any file that `protect` was run on; files or URLs
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::List { file } => match Format::open(&file, Access::Parts, &context.archives)? {
                (source, Format::Gunnar) => gunnar::list(source, context),
                (source, Format::Package) => package::list(source, context),
                (source, Format::Chatbox) => chatbox::list(source, context),
            },
            Self::Verify { files } => verify(&files, context),
        }
    }
}

fn verify(addresses: &[PathBuf], context: &Context) -> Result<Exit> {
    let mut worst = Exit::Done;
    let mut rows = Vec::new();
    for address in addresses {
        let (exit, row) = verify_one(address, context)?;
        worst = worst.max(exit);
        rows.push(row);
    }
    if context.json {
        ui::json(&rows)?;
    }
    Ok(worst)
}

/// Checks one file, prints the result, and gives its row for `--json`. It fails only if the work is cancelled.
fn verify_one(address: &Path, context: &Context) -> Result<(Exit, Value)> {
    let verification = pwarc_any::verify(address, &context.archives)?;
    let ok = verification.is_sound();
    let Verification { name, format, error, findings, parity, .. } = verification;
    let mut exit = Exit::answer(ok);
    let mut problems = Vec::new();
    if let Some(error) = error.map(anyhow::Error::from) {
        let reported = context::report(&error);
        // Parity that finds damage has answered the question that the format's own check could not.
        if findings.problems.is_empty() {
            exit = reported;
        }
        print_findings(&name, &findings);
        problems.push(json!({ "entry": null, "error": context::describe(&error) }));
    } else {
        print_findings(&name, &findings);
        let matches_parity = parity.as_ref().is_some_and(|report| report.verdict == Verdict::Intact);
        print_summary(&name, &findings, format.is_some(), matches_parity);
    }
    if let Some(advice) = parity.as_ref().and_then(parity::advice) {
        ui::note(format_args!("hint: {advice}"));
    }

    problems.extend(findings.problems.iter().map(|problem| json!({ "entry": problem.entry, "error": problem.error })));
    let mut row = json!({
        "file": name,
        "format": format.map(Format::name),
        "ok": ok,
        "entries": findings.entries,
        "bytes": findings.bytes,
        "problems": problems,
        "warnings": findings.warnings,
    });
    if let Some(report) = &parity {
        row["parity"] = parity::report_json(report);
    }
    Ok((exit, row))
}

fn print_findings(name: &str, findings: &Findings) {
    for warning in &findings.warnings {
        ui::note(format_args!("{name}: warning: {warning}"));
    }
    for Problem { entry, error, .. } in &findings.problems {
        let entry = entry.as_ref().map_or(String::new(), |entry| format!("entry {entry:?}: "));
        ui::note(format_args!("{name}: {entry}{error}"));
    }
}

fn print_summary(name: &str, findings: &Findings, is_archive: bool, matches_parity: bool) {
    let entries = ui::count(findings.entries, "entry", "entries");
    if !findings.problems.is_empty() {
        let problems = ui::count(findings.problems.len(), "problem", "problems");
        return ui::note(format_args!("{name}: FAILED, {problems} in {entries}"));
    }
    let contents = if is_archive { format!(", {entries}, {}", ui::bytes(findings.bytes)) } else { String::new() };
    let parity = if matches_parity { ", matches its parity" } else { "" };
    ui::note(format_args!("{name}: ok{contents}{parity}"));
}
