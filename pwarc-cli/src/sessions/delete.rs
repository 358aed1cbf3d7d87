//! `delete`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use pwarc_server::wire;
use pwarc_store::{DeleteReport, Session, Store};

use super::{amount, list, local_time, report_failures, report_left_behind, sessions, warn, with_companions};
use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
pub struct Delete {
    /// The sessions' ids; of a UUID, the first 8 characters are enough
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
        let report = if self.dry_run {
            store.plan_delete(&self.ids, &context.control)?
        } else if self.yes {
            store.delete(&self.ids, &context.control)?
        } else {
            let plan = store.plan_delete(&self.ids, &context.control)?;
            if !plan.deleted.is_empty() && !confirm(&plan.deleted, context)? {
                ui::note("nothing was deleted");
                return Ok(Exit::Negative);
            }
            store.apply_delete(plan, &context.control)?
        };
        if context.json {
            ui::json(&wire::Deletion::new(&report, self.dry_run))?;
        } else {
            self.describe(&report)?;
        }
        warn(&report.problems);
        Ok(report_failures(report.failed))
    }

    fn describe(&self, report: &DeleteReport) -> Result<()> {
        if self.dry_run && !report.deleted.is_empty() {
            list::table(&report.deleted)?;
        }
        let verb = if self.dry_run { "would delete" } else { "deleted" };
        ui::note(format_args!("{verb} {}{}", amount(&report.deleted), with_companions(report.companions)));
        for path in report.still_live.iter().flat_map(Session::paths) {
            ui::note(format_args!("the live file {} stays", path.display()));
        }
        report_left_behind(&report.left_behind);
        for path in &report.traces {
            ui::note(format_args!(
                "the agent's own {} still holds some of the text, and is not touched",
                path.display()
            ));
        }
        if let Some(index) = report.pi_web_index.first() {
            let verb = if self.dry_run { "would remove" } else { "removed" };
            ui::note(format_args!("{verb} pi-web's index {} too; if pi-web is running, restart it", index.display()));
        }
        Ok(())
    }
}

fn confirm(doomed: &[Session], context: &Context) -> Result<bool> {
    let line = |session: &Session| {
        format!(
            "{}  {}  {}",
            session.key(),
            local_time::minute(session.last_activity),
            session.title.as_deref().unwrap_or("")
        )
    };
    let deed = format!("deleting {}", sessions(doomed.len()));
    ask(&deed, doomed.iter().map(line), &format!("Delete {} for good?", amount(doomed)), context)
}

/// Shows `lines` and asks `question` before a `deed` that cannot be undone. Without a terminal, that is an error.
pub fn ask(deed: &str, lines: impl Iterator<Item = String>, question: &str, context: &Context) -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "{deed} cannot be undone; give --yes to do it");
    lines.for_each(ui::note);
    ui::note(format_args!("{question} [y/N]"));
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
