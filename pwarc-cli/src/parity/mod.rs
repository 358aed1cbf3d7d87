//! `pwarc protect` and `pwarc repair`.

mod local_copy;

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use pwarc_any::Sidecar;
use pwarc_io::parity::{self, DEFAULT_PERCENT, Report, SUFFIX, Soundness, Verdict};
use pwarc_io::place::display_name;
use serde_json::{Value, json};

use self::local_copy::LocalCopy;
use crate::context::{self, Context, Exit};
use crate::ui;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write FILE.parity beside any file: extra data from which later damage can be repaired
    Protect {
        /// The files or URLs
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The parity's size, which is also how much of the file it can repair [default: 5, or as before]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
        percent: Option<u32>,
        /// Accept the file as it is now, even if its old parity says that it is damaged
        #[arg(long)]
        force: bool,
    },
    /// Repair damaged files from their FILE.parity
    Repair {
        /// The files or URLs
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Go back to the protected content, even if the file seems to have been changed on purpose
        #[arg(long)]
        force: bool,
        /// Say what would be repaired, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Protect { files, percent, force } => {
                for_each(&files, context, |file| protect(file, percent, force, context))
            }
            Self::Repair { files, force, dry_run } => {
                for_each(&files, context, |file| repair(file, force, dry_run, context))
            }
        }
    }
}

/// Runs `work` on each file, whatever becomes of the others. It gives the file's exit status and its `--json` fields.
fn for_each(files: &[PathBuf], context: &Context, work: impl Fn(&Path) -> Result<(Exit, Value)>) -> Result<Exit> {
    let mut worst = Exit::Done;
    let mut rows = Vec::new();
    for file in files {
        let name = display_name(file);
        // A pattern such as `*` also matches the parity files.
        if files.len() > 1 && name.ends_with(SUFFIX) {
            ui::note(format_args!("skipped {name}: it is a parity file"));
            continue;
        }
        let outcome = work(file);
        context.control.check()?;
        let (exit, mut row) =
            outcome.unwrap_or_else(|error| (context::report(&error), json!({"error": context::describe(&error)})));
        row["file"] = json!(name);
        row["ok"] = json!(exit == Exit::Done);
        rows.push(row);
        worst = worst.max(exit);
    }
    if context.json {
        ui::json(&rows)?;
    }
    Ok(worst)
}

/// What the file's own format says about it.
fn soundness(address: &Path, context: &Context) -> io::Result<Soundness> {
    pwarc_any::soundness(address, &context.archives).map_err(io::Error::other)
}

/// The `--json` form of a report.
pub fn report_json(report: &Report) -> Value {
    let state = match report.verdict {
        Verdict::Intact => "intact",
        Verdict::Repairable => "repairable",
        Verdict::Unrepairable => "unrepairable",
        Verdict::Stale => "stale",
        _ => "doubtful",
    };
    json!({
        "state": state,
        "damagedBytes": report.damaged_shards * report.shard_size,
        "spareBytes": report.spare_shards * report.shard_size,
        "missingBytes": report.missing_shards * report.shard_size,
        "parityDamaged": report.parity_damaged,
    })
}

/// What the user can do about a report, if anything is called for.
pub fn advice(report: &Report) -> Option<&'static str> {
    match report.verdict {
        Verdict::Intact if report.parity_damaged => Some("`pwarc repair FILE` writes the parity anew"),
        Verdict::Repairable => Some("`pwarc repair FILE` repairs it"),
        Verdict::Stale | Verdict::Doubtful => {
            Some("`pwarc protect --force FILE` accepts it as it is, and `pwarc repair --force FILE` undoes the change")
        }
        _ => None,
    }
}

fn protect(address: &Path, percent: Option<u32>, force: bool, context: &Context) -> Result<(Exit, Value)> {
    let name = display_name(address);
    let copy = LocalCopy::of(address, context)?;
    let old = Sidecar::of(copy.path(), &context.archives)?;
    if let Some(old) = old.as_ref().filter(|_| !force) {
        let found = Cell::new(Soundness::Sound);
        let report = old.check(|| soundness(copy.path(), context).inspect(|&own| found.set(own)), &context.archives)?;
        let outdated = |report: &Report| report.verdict == Verdict::Stale && found.get() != Soundness::Damaged;
        // The old parity may be the only thing that can repair the file.
        if let Some(report) = report.filter(|report| report.verdict != Verdict::Intact && !outdated(report)) {
            ui::note(format_args!("{name}: the old parity is kept, because {report}"));
            ui::note(
                "hint: `pwarc repair FILE` repairs damage, and `pwarc protect --force FILE` accepts the file as it is",
            );
            return Ok((Exit::Negative, json!({"parity": report_json(&report)})));
        }
    }
    let percent = percent.or(old.map(|old| old.percent())).unwrap_or(DEFAULT_PERCENT);
    let len = parity::protect(copy.path(), percent, &context.control)?;
    copy.publish_parity(context)?;
    ui::note(format_args!("wrote {name}{SUFFIX}: {}", ui::bytes(len)));
    Ok((Exit::Done, json!({"output": format!("{name}{SUFFIX}"), "percent": percent, "paritySize": len})))
}

fn repair(address: &Path, force: bool, dry_run: bool, context: &Context) -> Result<(Exit, Value)> {
    let control = &context.control;
    let name = display_name(address);
    let copy = LocalCopy::of(address, context)?;
    let missing =
        || format!("{name} has no parity: there is no {name}{SUFFIX}, which `pwarc protect` writes beforehand");
    let path = copy.path();

    let own = Cell::new(None);
    let ask = || -> io::Result<Soundness> {
        let found = match own.get() {
            Some(found) => found,
            None if force => Soundness::Overruled,
            None => soundness(path, context)?,
        };
        own.set(Some(found));
        Ok(found)
    };
    let report = parity::check(path, ask, control)?.with_context(missing)?;
    let can_mend = matches!(report.verdict, Verdict::Intact | Verdict::Repairable);
    let is_damaged = report.verdict == Verdict::Repairable;
    let mut kept = None;
    if can_mend && !dry_run && (is_damaged || report.parity_damaged) {
        // Unless the file's own checks speak of damage, the difference may be an edit that the user wants back.
        if is_damaged && matches!(own.get(), Some(Soundness::Unknown | Soundness::Overruled)) {
            kept = Some(copy.keep_damaged(context)?);
        }
        let repaired = parity::repair(path, ask, control)?;
        anyhow::ensure!(repaired == report, "{name}: another program changed it meanwhile; try again");
        if is_damaged {
            copy.publish_file(context)?;
        }
        if report.parity_damaged {
            copy.publish_parity(context)?;
        }
    }

    let done = if dry_run { "would repair" } else { "repaired" };
    match report.verdict {
        Verdict::Repairable => {
            let size = ui::bytes(report.damaged_shards * report.shard_size);
            ui::note(format_args!("{done} {name}: {size} rebuilt from its parity"));
        }
        Verdict::Intact if report.parity_damaged => ui::note(format_args!("{done} {name}{SUFFIX}; {name} is intact")),
        Verdict::Intact => ui::note(format_args!("{name} is intact; nothing to repair")),
        _ => {
            ui::note(format_args!("{name} was not changed: {report}"));
            advice(&report).inspect(|advice| ui::note(format_args!("hint: {advice}")));
        }
    }
    if let Some(kept) = &kept {
        ui::note(format_args!("kept what it held before as {kept}, in case that was an edit and not damage"));
    }
    let is_well = can_mend || (report.verdict == Verdict::Stale && own.get() == Some(Soundness::Sound));
    let row =
        json!({"repaired": is_damaged && !dry_run, "dryRun": dry_run, "kept": kept, "parity": report_json(&report)});
    Ok((Exit::answer(is_well), row))
}
