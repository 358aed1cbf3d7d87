//! `list` and `verify` for any of the formats, which are told apart by their content.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use pwarc_core::ReadAt;
use pwarc_io::ErrorKind;
use pwarc_io::parity::{Report, Soundness, Verdict};
use pwarc_io::place::display_name;
use serde::Serialize;
use serde_json::Value;

use crate::archive::{self, Access, Source};
use crate::context::{self, Context, Exit};
use crate::parity::{self, Sidecar};
use crate::{package, ui};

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

/// What the commands for all formats need of each.
pub struct Format {
    /// Its name in `--json`.
    pub name: &'static str,
    /// Whether a file looks like one, sound or not.
    pub recognises: fn(&Source) -> std::io::Result<bool>,
    /// Prints what a file holds.
    pub list: fn(Source, &Context) -> Result<Exit>,
    /// Checks a file. Damage that stops the check may be an error.
    pub verify: fn(Source, &Context) -> Result<Findings>,
    /// Fails at the first damage, if that is quicker than finding all of it.
    pub fail_if_damaged: Option<fn(Source, &Context) -> Result<()>>,
}

/// The first that recognises a file gets it.
const FORMATS: &[Format] = &[crate::gunnar::FORMAT, package::FORMAT, crate::chatbox::FORMAT];

/// What `verify` found in one file.
#[derive(Default, Serialize)]
pub struct Findings {
    /// How many entries were checked.
    pub entries: usize,
    /// Their size before compression.
    pub bytes: u64,
    /// Each makes the exit status 1.
    pub problems: Vec<Problem>,
    /// These leave the exit status alone.
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Problem {
    /// `None` if it is about the whole file.
    pub entry: Option<String>,
    pub error: String,
}

/// One file in the output of `verify --json`.
#[derive(Serialize)]
struct Row {
    file: String,
    format: Option<&'static str>,
    ok: bool,
    #[serde(flatten)]
    findings: Findings,
    #[serde(skip_serializing_if = "Option::is_none")]
    parity: Option<Value>,
}

/// A file that is none of the formats.
#[derive(Debug)]
pub struct Unrecognised(String);

impl std::fmt::Display for Unrecognised {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unrecognised {}

fn open(address: &Path, access: Access, context: &Context) -> Result<(Source, &'static Format)> {
    let source = Source::open(address, access, context)?;
    for format in FORMATS {
        if (format.recognises)(&source).with_context(|| source.name.clone())? {
            return Ok((source, format));
        }
    }
    let what = if source.size()? == 0 { "empty, so it is not" } else { "not" };
    Err(Unrecognised(format!("{} is {what} a .pwarc package, GUNNARAF archive or Chatbox backup", source.name)).into())
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::List { file } => {
                let (source, format) = open(&file, Access::Parts, context)?;
                (format.list)(source, context)
            }
            Self::Verify { files } => verify(&files, context),
        }
    }
}

/// What the file at `address` says about itself, for telling damage from a rewrite.
pub fn soundness(address: &Path, context: &Context) -> Result<Soundness> {
    let checked = open(address, Access::Whole, context).and_then(|(source, format)| match format.fail_if_damaged {
        Some(check) => check(source, context).map(|()| Findings::default()),
        None => (format.verify)(source, context),
    });
    context.control.check()?;
    Ok(soundness_of(&checked))
}

fn soundness_of(checked: &Result<Findings>) -> Soundness {
    match checked {
        Ok(findings) if findings.problems.is_empty() => Soundness::Sound,
        Ok(_) => Soundness::Damaged,
        Err(error) if !is_other_kind_of_file(error) && crate::explain(error).0 == Exit::Negative => Soundness::Damaged,
        // The checks could not run: there is no key, a sector is unreadable, or the file is of an unknown kind.
        Err(_) => Soundness::Unknown,
    }
}

fn is_other_kind_of_file(error: &anyhow::Error) -> bool {
    // Any JSON or ZIP file looks like a Chatbox backup at first.
    let chatbox = error.downcast_ref().map(chatbox_backup::Error::kind);
    error.is::<Unrecognised>() || chatbox == Some(chatbox_backup::ErrorKind::NotABackup)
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

/// Checks one file and prints the result. It fails only if the work is cancelled.
fn verify_one(address: &Path, context: &Context) -> Result<(Exit, Row)> {
    let name = display_name(address);
    let mut format = None;
    let mut checked = open(address, Access::Whole, context).and_then(|(source, found)| {
        format = Some(found.name);
        (found.verify)(source, context)
    });
    context.control.check()?;

    let mut of_parity = Findings::default();
    let is_out_of_reach = checked.as_ref().is_err_and(|error| {
        matches!(archive::error_kind(error), Some(ErrorKind::Io | ErrorKind::Credentials | ErrorKind::Invalid))
    });
    let compared =
        if is_out_of_reach { Ok(None) } else { compare_with_parity(address, soundness_of(&checked), context) };
    context.control.check()?;
    let report = compared.unwrap_or_else(|error| {
        of_parity.warnings.push(format!("its parity was not used: {}", context::describe(&error)));
        None
    });
    if let Some(report) = &report {
        if checked.as_ref().is_err_and(is_other_kind_of_file) && report.verdict == Verdict::Intact {
            format = None;
            checked = Ok(Findings::default());
        }
        match report.verdict {
            Verdict::Intact if !report.parity_damaged => {}
            Verdict::Intact | Verdict::Stale => of_parity.warnings.push(report.to_string()),
            _ => of_parity.problems.push(Problem { entry: None, error: report.to_string() }),
        }
    }

    let mut exit = Exit::Done;
    let findings = match checked {
        Ok(mut findings) => {
            findings.problems.append(&mut of_parity.problems);
            findings.warnings.append(&mut of_parity.warnings);
            print_findings(&name, &findings);
            let matches_parity = report.as_ref().is_some_and(|report| report.verdict == Verdict::Intact);
            print_summary(&name, &findings, format.is_some(), matches_parity);
            findings
        }
        Err(error) => {
            exit = context::report(&error);
            // Parity that finds damage has answered the question that the format's own check could not.
            if !of_parity.problems.is_empty() {
                exit = Exit::Negative;
            }
            print_findings(&name, &of_parity);
            of_parity.problems.insert(0, Problem { entry: None, error: context::describe(&error) });
            of_parity
        }
    };
    if let Some(advice) = report.as_ref().and_then(parity::advice) {
        ui::note(format_args!("hint: {advice}"));
    }
    let ok = findings.problems.is_empty();
    let row = Row { file: name, format, ok, findings, parity: report.as_ref().map(parity::report_json) };
    Ok((exit.max(Exit::answer(ok)), row))
}

fn compare_with_parity(address: &Path, soundness: Soundness, context: &Context) -> Result<Option<Report>> {
    let Some(sidecar) = Sidecar::of(address, context)? else { return Ok(None) };
    if let Some(defect) = sidecar.defect() {
        anyhow::bail!("{defect}");
    }
    sidecar.check(|| Ok(soundness), context)
}

fn print_findings(name: &str, findings: &Findings) {
    for warning in &findings.warnings {
        ui::note(format_args!("{name}: warning: {warning}"));
    }
    for Problem { entry, error } in &findings.problems {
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
