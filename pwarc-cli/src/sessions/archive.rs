//! `archive`.

use agent_session::Agent;
use anyhow::Result;
use pwarc_server::wire;
use pwarc_store::{ArchiveOptions, ArchivePlan, ArchiveReport, Compression, Reason, Session, Skipped, Store};

use super::{
    amount, list, parse_agent, report_failures, report_left_behind, sessions, warn, warn_of_settings, with_companions,
};
use crate::context::{Context, Exit};
use crate::package::{PI_WEB, Preset};
use crate::ui;

#[derive(clap::Args)]
#[command(after_help = PI_WEB)]
pub struct Archive {
    /// Archive these sessions, whatever their agent, age and size [default: all that are due: old or large enough]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// A session is due after this many idle days [default: 90, or the setting archiveAgeDays]
    #[arg(long, value_name = "N")]
    age_days: Option<f64>,
    /// A session is due above this many MiB [default: 20, or the setting maxLiveSizeMb]
    #[arg(long, value_name = "N")]
    max_size_mb: Option<f64>,
    /// Whose sessions to archive, such as `claude,codex`, or `all` [default: pi, or the setting archiveAgents]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_agents, conflicts_with = "ids")]
    agent: Vec<Vec<Agent>>,
    /// Copy instead of moving, and include open sessions. A later run stores only what has changed
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    preset: Preset,
    /// Say what would be archived, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_agents(name: &str) -> Result<Vec<Agent>, String> {
    if name.eq_ignore_ascii_case("all") {
        return Ok(Agent::ALL.to_vec());
    }
    parse_agent(name).map(|agent| vec![agent]).map_err(|expected| format!("{expected}, or all"))
}

impl Archive {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        warn_of_settings(store, context)?;
        let mut options = ArchiveOptions::new()
            .ids(&self.ids)
            .age_days(self.age_days)
            .max_size_mb(self.max_size_mb)
            .agents(self.agent.iter().flatten())
            .keep(self.keep);
        // Without --dense or --best, the store's settings decide.
        if self.preset.compression() != Compression::default() {
            options = options.compression(self.preset.compression());
        }
        if self.dry_run {
            self.show_plan(store.plan_archive(&options, &context.control)?, context)
        } else {
            self.show_report(store.archive(&options, &context.control)?, context)
        }
    }

    fn show_plan(&self, plan: ArchivePlan, context: &Context) -> Result<Exit> {
        if context.json {
            ui::json(&wire::ArchivePlan::from(&plan))?;
        } else if !plan.sessions.is_empty() {
            list::table(&plan.sessions)?;
        }
        warn(&plan.problems);
        ui::note(format_args!("would archive {}{}", amount(&plan.sessions), with_companions(plan.companions)));
        report_needed(&plan.needed);
        report_left_behind(&plan.left_behind);
        Ok(self.report_skipped(&plan.skipped).max(report_failures(plan.failed)))
    }

    fn show_report(&self, report: ArchiveReport, context: &Context) -> Result<Exit> {
        if context.json {
            ui::json(&wire::ArchiveReport::from(&report))?;
        } else if report.candidates == 0 {
            ui::note("nothing is old or large enough; give ids, lower --age-days, or choose other agents with --agent");
        } else {
            ui::note(summary(&report));
        }
        warn(&report.problems);
        report_needed(&report.needed);
        report_left_behind(&report.left_behind);
        Ok(self.report_skipped(&report.skipped).max(report_failures(report.failed)))
    }

    /// Says why sessions stay. Leaving one that was named, or leaving one out of a backup, is a negative answer.
    fn report_skipped(&self, skipped: &[Skipped]) -> Exit {
        // These reasons can apply to hundreds of sessions, so they are only counted.
        let common = [
            (Reason::Recent, "that changed in the last hour; give the id of one to archive it anyway"),
            (Reason::Compressed, "that their agent has compressed already"),
            (Reason::CopyOnly, "of agents whose files are never removed; --keep copies them"),
        ];
        for left in skipped.iter().filter(|left| common.iter().all(|(reason, _)| left.reason != *reason)) {
            ui::note(format_args!("skipped {}: {}", left.session.key(), left.reason));
        }
        for (reason, words) in common {
            let count = skipped.iter().filter(|left| left.reason == reason).count();
            if count > 0 {
                ui::note(format_args!("skipped {} {words}", sessions(count)));
            }
        }
        Exit::answer(skipped.is_empty() || (self.ids.is_empty() && !self.keep))
    }
}

fn summary(report: &ArchiveReport) -> String {
    let mut line = format!("archived {}{}", amount(&report.archived), with_companions(report.companions));
    if !report.packages.is_empty() {
        let size = ui::bytes(report.packages.iter().map(|(_, size)| size).sum());
        line += &format!(", in {}, {size}", ui::count(report.packages.len(), "package", "packages"));
    }
    if !report.unchanged.is_empty() {
        line += &format!("; {} archived already", ui::count(report.unchanged.len(), "was", "were"));
    }
    format!("{line}; removed {}", ui::count(report.removed, "original", "originals"))
}

fn report_needed(needed: &[Session]) {
    for session in needed {
        ui::note(format_args!("{} stays live, and a copy of it goes with the fork that continues it", session.id));
    }
}
