//! `list` and `verify`, for any of the formats, told apart by content.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pwarc_core::fs::File;
use serde::Serialize;

use crate::context::{Context, Exit};
use crate::{package, ui};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what a .pwarc package, GUNNARAF archive or Chatbox backup holds
    List {
        /// The archive
        file: PathBuf,
    },
    /// Check every entry of archives, and report each damaged one
    Verify {
        /// .pwarc packages, GUNNARAF archives or Chatbox backups
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

/// What `list` and `verify` need of a format.
pub struct Format {
    /// Its name in `--json`.
    pub name: &'static str,
    /// Whether a file looks like one, sound or not.
    pub recognises: fn(&File) -> std::io::Result<bool>,
    /// Prints what a file holds.
    pub list: fn(File, &Context) -> Result<Exit>,
    /// Checks a file. Damage that stops the check may be an error.
    pub verify: fn(File, &Context) -> Result<Findings>,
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

#[derive(Serialize)]
struct Verdict {
    file: String,
    format: Option<&'static str>,
    ok: bool,
    #[serde(flatten)]
    findings: Findings,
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

fn open(path: &Path, context: &Context) -> Result<(File, &'static Format)> {
    let file = File::open(path, &context.control)?;
    for format in FORMATS {
        if (format.recognises)(&file)? {
            return Ok((file, format));
        }
    }
    let what = if file.stat()?.len == 0 { "empty, so it is not" } else { "not" };
    Err(Unrecognised(format!("{} is {what} a .pwarc package, GUNNARAF archive or Chatbox backup", path.display()))
        .into())
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::List { file } => open(&file, context).and_then(|(file, format)| (format.list)(file, context)),
            Self::Verify { files } => verify(&files, context),
        }
    }
}

fn verify(paths: &[PathBuf], context: &Context) -> Result<Exit> {
    let (mut exit, mut verdicts) = (Exit::Done, Vec::new());
    for path in paths {
        let mut format = None;
        let checked = open(path, context).and_then(|(file, found)| {
            format = Some(found.name);
            (found.verify)(file, context)
        });
        context.control.check()?;
        let findings = checked.inspect(|findings| print(path, findings)).unwrap_or_else(|error| {
            exit = exit.max(crate::context::report(&error));
            Findings { problems: vec![Problem { entry: None, error: format!("{error:#}") }], ..Findings::default() }
        });
        let ok = findings.problems.is_empty();
        exit = exit.max(Exit::answer(ok));
        verdicts.push(Verdict { file: path.display().to_string(), format, ok, findings });
    }
    if context.json {
        ui::json(&verdicts)?;
    }
    Ok(exit)
}

fn print(path: &Path, findings: &Findings) {
    let path = path.display();
    for warning in &findings.warnings {
        ui::note(format_args!("{path}: warning: {warning}"));
    }
    for Problem { entry, error } in &findings.problems {
        let entry = entry.as_ref().map_or(String::new(), |entry| format!("entry {entry:?}: "));
        ui::note(format_args!("{path}: {entry}{error}"));
    }
    let entries = ui::count(findings.entries, "entry", "entries");
    match findings.problems.len() {
        0 => ui::note(format_args!("{path}: ok, {entries}, {}", ui::bytes(findings.bytes))),
        problems => {
            ui::note(format_args!("{path}: FAILED, {} in {entries}", ui::count(problems, "problem", "problems")))
        }
    }
}
