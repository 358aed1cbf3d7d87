//! `restore` and `resume`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use pwarc_core::fs;
use pwarc_server::wire;
use pwarc_store::{Outcome, RestoreOptions, Restored, ResumeCommand, Store};
use serde_json::json;

use super::list::Filters;
use super::{Places, report_failures, sessions, warn, with_companions};
use crate::context::{Context, Exit};
use crate::ui;

/// With more sessions than this, a line about each would bury the rest of the output.
const MAX_DETAILED: usize = 10;

/// `--map`.
#[derive(clap::Args)]
pub struct Maps {
    /// Projects that were in or below OLD are now in NEW; may be repeated. A changed home folder needs no --map
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_map)]
    map: Vec<(String, PathBuf)>,
}

fn parse_map(text: &str) -> Result<(String, PathBuf), &'static str> {
    let is_valid = |(old, new): &(&str, &str)| pwarc_core::names::is_absolute_anywhere(old) && !new.is_empty();
    let (old, new) = text.split_once('=').filter(is_valid).ok_or("expected OLD=NEW, where OLD is an absolute path")?;
    Ok((old.to_owned(), new.into()))
}

impl Maps {
    pub fn options(&self) -> RestoreOptions {
        self.map.iter().fold(RestoreOptions::new(), |options, (old, new)| options.map(old, new))
    }

    fn arguments(&self) -> impl Iterator<Item = OsString> {
        self.map.iter().map(|(old, new)| format!("--map={old}={}", new.display()).into())
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The sessions' ids, or unique prefixes of them
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every archived session that passes the filters
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Leave the archived copies in the store
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    maps: Maps,
    /// Put the files into this folder instead
    #[arg(long, value_name = "DIR", conflicts_with = "map")]
    to: Option<PathBuf>,
    /// Say what would be restored, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Restore {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        ensure!(
            self.all || self.filters == Filters::default(),
            "the filters choose among all sessions; give --all, and no ids"
        );
        let ids = if self.all { self.chosen_by_filters(store, context)? } else { self.ids.clone() };
        let options = self.maps.options().to(self.to.clone()).keep(self.keep);
        if self.dry_run {
            let plan = store.plan_restore(&ids, options, &context.control)?;
            self.show(&plan.restored, plan.companions, &(&plan).into(), context)?;
            warn(&plan.problems);
            return Ok(report_failures(plan.failed));
        }
        let report = store.restore(&ids, options, &context.control)?;
        self.show(&report.restored, report.companions, &(&report).into(), context)?;
        warn(&report.problems);
        // With --all, a package that cannot be read means that not all have come back.
        Ok(report_failures(report.failed).max(Exit::answer(!self.all || report.problems.is_empty())))
    }

    fn chosen_by_filters(&self, store: &Store, context: &Context) -> Result<Vec<String>> {
        let sessions = store.restorable(&self.filters.filter(), &context.control)?;
        Ok(sessions.iter().take(self.filters.limit()).map(|session| session.exact_key()).collect())
    }

    fn show(
        &self,
        restored: &[Restored],
        companions: usize,
        json: &wire::Restoration<'_>,
        context: &Context,
    ) -> Result<()> {
        if context.json {
            return Ok(ui::json(json)?);
        }
        ui::lines(restored.iter().map(|done| done.path.display()))?;
        let verb = if self.dry_run { "would restore" } else { "restored" };
        ui::note(format_args!("{verb} {}{}", sessions(restored.len()), with_companions(companions)));
        explain(restored, context);
        Ok(())
    }
}

/// Says what was unusual about each restore, and how to resume the sessions.
pub fn explain(restored: &[Restored], context: &Context) {
    let is_detailed = restored.len() <= MAX_DETAILED;
    for done in restored {
        let id = &done.session.id;
        match done.outcome {
            Outcome::Joined => ui::note(format_args!("{id} is joined with what its agent has written since")),
            Outcome::Completed => ui::note(format_args!("{id} takes the place of a file that had only its start")),
            Outcome::AlreadyThere if is_detailed => ui::note(format_args!("{id} is there already")),
            _ => {}
        }
        if let Some(fork) = done.needed_by.as_ref().filter(|_| is_detailed) {
            ui::note(format_args!("{id} comes too, because {fork} continues it"));
        }
        if let Some(reason) = done.kept.filter(|_| is_detailed) {
            ui::note(format_args!("{id} stays archived too, because {reason}"));
        }
    }
    let commands = restored.iter().filter(|done| done.needed_by.is_none()).filter_map(|done| done.resume.as_ref());
    let projects: std::collections::BTreeSet<_> =
        commands.clone().filter_map(|command| command.directory.as_ref()).collect();
    let missing: Vec<_> =
        projects.into_iter().filter(|project| !fs::exists(project, &context.control).unwrap_or(true)).collect();
    for project in missing.iter().take(MAX_DETAILED) {
        ui::note(format_args!(
            "warning: the project {} is not on this machine; --map says where it is",
            project.display()
        ));
    }
    if missing.len() > MAX_DETAILED {
        ui::note(format_args!("warning: nor are {} more", missing.len() - MAX_DETAILED));
    }
    if is_detailed {
        commands.for_each(|command| ui::note(format_args!("resume it with: {command}")));
    } else {
        ui::note("`pwarc sessions resume ID` starts the agent on one of them");
    }
}

#[derive(clap::Args)]
pub struct Resume {
    /// The session's id, or a unique prefix of it
    id: String,
    /// Only print the shell command that does this, and change nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    maps: Maps,
}

impl Resume {
    pub fn run(self, store: &Store, places: &Places, context: &Context) -> Result<Exit> {
        let options = self.maps.options().prefer_live(true);
        let mut plan = store.plan_restore(&[&self.id], options, &context.control)?;
        let Some(planned) = plan.restored.first().filter(|planned| planned.needed_by.is_none()).cloned() else {
            return Ok(report_failures(plan.failed));
        };
        let Some(command) = planned.resume else {
            bail!("session {} belongs to no agent that is known here", planned.session.id)
        };
        let needs_restore = plan.restored.iter().any(|one| one.session.archived.is_some());
        if self.print || context.json {
            let first_step = needs_restore.then(|| self.restore_command(&planned.session.key(), store, places));
            let line = first_step.map_or_else(|| command.to_string(), |first| command.after(&first));
            if context.json {
                ui::json(&json!({"sessionId": planned.session.id, "archived": needs_restore, "command": line}))?;
            } else {
                ui::lines([line])?;
            }
            return Ok(report_failures(std::mem::take(&mut plan.failed)));
        }
        if let Some(project) = &command.directory {
            let is_there = fs::exists(project, &context.control)?;
            ensure!(is_there, "the project {} is not on this machine; say where it is with --map", project.display());
        }
        if needs_restore || plan.companions > 0 {
            let report = store.apply_restore(plan, &context.control)?;
            let is_restored = report.restored.iter().any(|done| done.needed_by.is_none());
            let exit = report_failures(report.failed);
            if !is_restored {
                return Ok(exit);
            }
        }
        super::launch::start(&command, context)
    }

    /// The `pwarc` command line that restores the session `key` as this command would.
    fn restore_command(&self, key: &str, store: &Store, places: &Places) -> ResumeCommand {
        let mut arguments: Vec<OsString> = vec!["pwarc".into(), "sessions".into(), "restore".into()];
        arguments.extend(places.arguments(store));
        arguments.extend(self.maps.arguments());
        arguments.extend(key.starts_with('-').then(|| "--".into()));
        arguments.push(key.into());
        ResumeCommand::new(None, arguments)
    }
}
