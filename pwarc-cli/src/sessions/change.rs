//! `archive`, `restore`, `delete` and `hide`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use agent_session::Agent;
use anyhow::{Result, ensure};
use pwarc_store::{ArchiveOptions, Outcome, Reason, Restored, Session, Skipped, Store};
use serde_json::{Value, json};

use super::{Ids, browse, parse_agent, report_failures, sessions, warn, wire};
use crate::context::{Context, Exit};
use crate::package::Preset;
use crate::ui;

#[derive(clap::Args)]
pub struct Archive {
    /// Sessions of any agent, age and size, by id or an unambiguous start of it [default: those that are due]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Due after this many days without activity [default: the store's archiveAgeDays, else 90]
    #[arg(long, value_name = "N")]
    age_days: Option<f64>,
    /// Due above this many MiB [default: the store's maxLiveSizeMb, else 20]
    #[arg(long, value_name = "N")]
    max_size_mb: Option<f64>,
    /// Take what is due of these agents: pi, claude, codex [default: pi]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_agent, conflicts_with = "ids")]
    agent: Vec<Agent>,
    /// Leave the originals in place; a rerun stores only what has changed
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    preset: Preset,
    /// Say what would be archived, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Archive {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let options = ArchiveOptions::new().ids(&self.ids).age_days(self.age_days).max_size_mb(self.max_size_mb);
        let options = options.agents(self.agent.clone()).keep(self.keep).compression(self.preset.compression());
        if self.dry_run {
            let plan = store.plan_archive(&options, &context.control)?;
            if context.json {
                ui::json(&json!({
                    "dryRun": true,
                    "archived": wire::rows(&plan.sessions),
                    "companions": plan.companions,
                    "leftBehind": wire::paths(&plan.left_behind),
                    "skipped": wire::skipped(&plan.skipped),
                    "failed": wire::failed(&plan.failed),
                }))?;
            } else if !plan.sessions.is_empty() {
                browse::table(&plan.sessions)?;
            }
            warn(&plan.problems);
            ui::note(format_args!("would archive {}{}", amount(&plan.sessions), with_companions(plan.companions)));
            report_left_behind(&plan.left_behind);
            return Ok(self.report_skipped(&plan.skipped).max(report_failures(plan.failed)));
        }
        let report = store.archive(&options, &context.control)?;
        if context.json {
            let package = |(name, size): &(String, u64)| json!({"name": name, "sizeBytes": size});
            ui::json(&json!({
                "dryRun": false,
                "archived": wire::rows(&report.archived),
                "unchanged": wire::rows(&report.unchanged),
                "removed": report.removed,
                "companions": report.companions,
                "leftBehind": wire::paths(&report.left_behind),
                "packages": report.packages.iter().map(package).collect::<Value>(),
                "skipped": wire::skipped(&report.skipped),
                "failed": wire::failed(&report.failed),
            }))?;
        } else if report.candidates == 0 {
            ui::note("nothing is due; name sessions, or lower --age-days");
        } else {
            let mut line = format!("archived {}{}", amount(&report.archived), with_companions(report.companions));
            if !report.packages.is_empty() {
                let size = ui::bytes(report.packages.iter().map(|(_, size)| size).sum());
                line += &format!(", in {}, {size}", ui::count(report.packages.len(), "package", "packages"));
            }
            if !report.unchanged.is_empty() {
                line += &format!("; {} archived already", ui::count(report.unchanged.len(), "was", "were"));
            }
            ui::note(format_args!("{line}; removed {}", ui::count(report.removed, "original", "originals")));
        }
        warn(&report.problems);
        report_left_behind(&report.left_behind);
        Ok(self.report_skipped(&report.skipped).max(report_failures(report.failed)))
    }

    /// Leaving a session that was named is a negative answer.
    fn report_skipped(&self, skipped: &[Skipped]) -> Exit {
        let common = [
            (Reason::Recent, "that changed in the last hour, unless named"),
            (Reason::Compressed, "that Codex has compressed already"),
        ];
        for left in skipped.iter().filter(|left| common.iter().all(|(reason, _)| left.reason != *reason)) {
            ui::note(format_args!("skipped {}: {}", left.session.key(), left.reason));
        }
        for (reason, words) in common {
            match skipped.iter().filter(|left| left.reason == reason).count() {
                0 => {}
                count => ui::note(format_args!("skipped {} {words}", sessions(count))),
            }
        }
        Exit::answer(self.ids.is_empty() || skipped.is_empty())
    }
}

fn with_companions(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", with {}", ui::count(count, "companion file", "companion files")) }
}

pub fn report_left_behind(paths: &[PathBuf]) {
    paths.iter().for_each(|path| ui::note(format_args!("{} is not archived, and stays", path.display())));
}

/// `3 sessions, 1.50 MiB`.
fn amount(all: &[Session]) -> String {
    format!(
        "{}, {}",
        sessions(all.len()),
        ui::bytes(all.iter().map(|session| session.size).fold(0, u64::saturating_add))
    )
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    ids: Ids,
    /// Move them into this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Say what would be restored, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Restore {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let restore = if self.dry_run { Store::plan_restore } else { Store::restore };
        let report = restore(store, &self.ids.ids, self.to.as_deref(), &context.control)?;
        if context.json {
            let describe = |done: &Restored| {
                let (id, joined) = (&done.session.id, done.outcome == Outcome::Joined);
                json!({"sessionId": id, "path": wire::path(&done.path), "joined": joined, "stillArchived": done.still_archived})
            };
            let (restored, failed) =
                (report.restored.iter().map(describe).collect::<Value>(), wire::failed(&report.failed));
            ui::json(
                &json!({"dryRun": self.dry_run, "restored": restored, "companions": report.companions, "failed": failed}),
            )?;
        } else {
            ui::lines(report.restored.iter().map(|done| done.path.display()))?;
            for Restored { session: Session { id, .. }, outcome, still_archived, .. } in &report.restored {
                match outcome {
                    Outcome::Joined => ui::note(format_args!("{id} is joined with what Pi has written since")),
                    Outcome::AlreadyThere => ui::note(format_args!("{id} is there already")),
                    _ => {}
                }
                if *still_archived {
                    ui::note(format_args!("{id} stays archived too, since Claude Code deletes old transcripts"));
                }
            }
            let verb = if self.dry_run { "would restore" } else { "restored" };
            ui::note(format_args!("{verb} {}{}", sessions(report.restored.len()), with_companions(report.companions)));
        }
        warn(&report.problems);
        Ok(report_failures(report.failed))
    }
}

#[derive(clap::Args)]
pub struct Delete {
    /// The sessions' ids; a UUID may be cut to its first eight characters or more
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Say what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Delete {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let mut report = store.plan_delete(&self.ids, &context.control)?;
        if !self.dry_run {
            if !self.yes && !report.deleted.is_empty() && !confirm(&report.deleted, context)? {
                ui::note("nothing was deleted");
                return Ok(Exit::Negative);
            }
            // Exactly what was shown, whatever has been archived while the question stood.
            let done =
                store.delete(&report.deleted.iter().map(Session::exact_key).collect::<Vec<_>>(), &context.control)?;
            let planned = std::mem::replace(&mut report, done);
            report.still_live = planned.still_live;
            report.failed.splice(..0, planned.failed);
        }
        if context.json {
            ui::json(&json!({
                "dryRun": self.dry_run,
                "deleted": wire::rows(&report.deleted),
                "stillLive": wire::rows(&report.still_live),
                "companions": report.companions,
                "leftBehind": wire::paths(&report.left_behind),
                "piWebIndex": wire::paths(&report.pi_web_index),
                "failed": wire::failed(&report.failed),
            }))?;
        } else {
            if self.dry_run && !report.deleted.is_empty() {
                browse::table(&report.deleted)?;
            }
            let (delete, remove) = if self.dry_run { ("would delete", "would remove") } else { ("deleted", "removed") };
            ui::note(format_args!("{delete} {}{}", amount(&report.deleted), with_companions(report.companions)));
            for live in &report.still_live {
                ui::note(format_args!("the live file {} stays", live.path.display()));
            }
            report_left_behind(&report.left_behind);
            if let Some(index) = report.pi_web_index.first().map(|path| path.display()) {
                ui::note(format_args!("{remove} pi-web's index {index} too; if pi-web is running, restart it"));
            }
        }
        warn(&report.problems);
        Ok(report_failures(report.failed))
    }
}

fn confirm(doomed: &[Session], context: &Context) -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "deleting {} cannot be undone; give --yes to do it", sessions(doomed.len()));
    for session in doomed {
        let title = session.title.as_deref().unwrap_or("");
        ui::note(format_args!("{}  {}  {title}", session.key(), super::minute(session.last_activity)));
    }
    ui::note(format_args!("Delete {} for good? [y/N]", amount(doomed)));
    // Ctrl-C does not end a read, so another thread waits for the line.
    let reader = std::thread::spawn(|| io::stdin().lines().next().transpose());
    while !reader.is_finished() {
        context.control.check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    let answer = reader.join().unwrap_or(Ok(None))?.unwrap_or_default();
    context.control.check()?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

pub fn hide(store: &Store, ids: &[String], hidden: bool, context: &Context) -> Result<Exit> {
    let ids = store.set_hidden(ids, hidden, &context.control)?;
    if context.json {
        ui::json(&json!({"ids": ids, "hidden": hidden}))?;
    } else {
        ui::note(format_args!("{} {}", if hidden { "hid" } else { "unhid" }, sessions(ids.len())));
    }
    Ok(Exit::Done)
}
