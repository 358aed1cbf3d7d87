//! `status`, `list` and `cache`.

use std::path::Path;

use agent_session::Agent;
use anyhow::Result;
use pwarc_core::time::parse_date_or_iso;
use pwarc_store::{Filter, Session, Store, Total};
use serde_json::json;

use super::{minute, parse_agent, sessions, warn, wire};
use crate::context::{Context, Exit};
use crate::ui;

/// The most characters of a title in a table.
const TITLE_WIDTH: usize = 60;

/// Which sessions to list or search.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only sessions in or below this folder, such as `.`; or whose folder's path holds this word
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// Only this agent's sessions: pi, claude or codex
    #[arg(long, value_name = "NAME", value_parser = parse_agent)]
    agent: Option<Agent>,
    /// Only sessions last active on or after this day, such as 2026-03-01 (in UTC), or this time
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    since: Option<i64>,
    /// Only sessions last active before this day or time
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    before: Option<i64>,
    /// Only live sessions
    #[arg(long, conflicts_with = "archived")]
    live: bool,
    /// Only archived sessions
    #[arg(long)]
    archived: bool,
    /// Hidden sessions too
    #[arg(long)]
    hidden: bool,
    /// Only the latest N sessions
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

fn parse_time(text: &str) -> Result<i64, &'static str> {
    parse_date_or_iso(text).ok_or("expected a day such as 2026-03-01, or a time such as 2026-03-01T09:30:00+01:00")
}

impl Filters {
    pub fn filter(&self) -> Filter {
        let is_relative_path = |text: &&str| Path::new(text).starts_with(".") || Path::new(text).starts_with("..");
        let folder = self.project.as_deref().filter(is_relative_path).and_then(|path| std::fs::canonicalize(path).ok());
        Filter::new()
            .project(folder.map(|folder| folder.to_string_lossy().into_owned()).or_else(|| self.project.clone()))
            .agent(self.agent)
            .since(self.since)
            .before(self.before)
            .archived((self.live || self.archived).then_some(self.archived))
            .with_hidden(self.hidden)
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filters: Filters,
}

impl List {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let mut listing = store.list(&self.filters.filter(), &context.control)?;
        listing.sessions.truncate(self.filters.limit());
        if context.json {
            ui::json(&wire::rows(&listing.sessions))?;
        } else if listing.sessions.is_empty() {
            ui::note(format_args!("no sessions (Pi's are looked for in {})", store.sessions_root().display()));
        } else {
            table(&listing.sessions)?;
        }
        warn(&listing.problems);
        Ok(Exit::Done)
    }
}

pub fn table(sessions: &[Session]) -> Result<()> {
    let row = |session: &Session| {
        let title = session.title.as_deref().unwrap_or("");
        let cut = title.char_indices().nth(TITLE_WIDTH).map(|(end, _)| format!("{}…", &title[..end]));
        [
            session.key(),
            session.agent.map_or("", Agent::name).to_owned(),
            state(session),
            minute(session.last_activity),
            ui::bytes(session.size),
            session.cwd.clone().unwrap_or_default(),
            cut.unwrap_or_else(|| title.to_owned()),
        ]
    };
    Ok(ui::table(["ID", "AGENT", "STATE", "ACTIVE (UTC)", ">SIZE", "PROJECT", "TITLE"], sessions.iter().map(row))?)
}

pub fn state(session: &Session) -> String {
    let state = match &session.archived {
        Some(place) if place.damage.is_some() => "damaged",
        Some(_) => "archived",
        None if session.is_fragment => "fragment",
        None if session.has_archived_copy => "live+archived",
        None => "live",
    };
    if session.hidden { format!("{state},hidden") } else { state.to_owned() }
}

pub fn status(store: &Store, context: &Context) -> Result<Exit> {
    let status = store.status(&context.control)?;
    let (settings, archived, packages) = (status.settings, status.archived, status.packages);
    if context.json {
        let total = |total: Total| json!({"count": total.count, "sizeBytes": total.bytes});
        ui::json(&json!({
            "store": wire::path(store.root()),
            "sessions": wire::path(store.sessions_root()),
            "live": total(status.live),
            "archived": total(archived),
            "packages": total(packages),
            "cacheBytes": status.cache.total(),
            "settings": {
                "archiveAgeDays": settings.archive_age_days,
                "maxLiveSizeMb": settings.max_live_size_mb,
                "autoArchive": settings.auto_archive,
                "autoArchiveIntervalH": settings.auto_archive_interval_h,
            },
            "candidates": wire::rows(&status.candidates),
            "skipped": wire::skipped(&status.skipped),
            "problems": wire::problems(&status.problems),
        }))?;
    } else {
        let total = |total: Total| format!("{}, {}", sessions(total.count as usize), ui::bytes(total.bytes));
        let (age, size) = (settings.archive_age_days, settings.max_live_size_mb);
        let due = total(status.candidates.iter().map(|session| session.size).collect());
        let stored =
            format!("{}, {}", ui::count(packages.count as usize, "package", "packages"), ui::bytes(packages.bytes));
        let waiting = format!("Waiting   {} that are due but open or just changed", status.skipped.len());
        let lines = [
            format!("Store     {}", store.root().display()),
            format!("Sessions  {}", store.sessions_root().display()),
            format!("Live      {}", total(status.live)),
            format!("Archived  {}, in {stored}", total(archived)),
            format!("Saved     {}", ui::bytes(archived.bytes.saturating_sub(packages.bytes))),
            format!("Cache     {}", ui::bytes(status.cache.total())),
            format!("Due       {due} (Pi's, idle for over {age} days or over {size} MiB)"),
        ];
        ui::lines(lines.into_iter().chain((!status.skipped.is_empty()).then_some(waiting)))?;
    }
    warn(&status.problems);
    Ok(Exit::answer(status.problems.is_empty()))
}

pub fn cache(store: &Store, clear: bool, context: &Context) -> Result<Exit> {
    let usage = if clear { store.clear_cache(&context.control) } else { store.cache_usage(&context.control) }?;
    if context.json {
        let (catalog, extracted) = (usage.catalog, usage.extracted);
        ui::json(
            &json!({"cacheBytes": usage.total(), "catalogBytes": catalog, "extractedBytes": extracted, "cleared": clear}),
        )?;
    } else if clear {
        ui::note(format_args!("cleared {}", ui::bytes(usage.total())));
    } else {
        let parts = [("Catalog and search text", usage.catalog), ("Decoded sessions       ", usage.extracted)];
        ui::lines(parts.map(|(name, bytes)| format!("{name}  {}", ui::bytes(bytes))))?;
    }
    Ok(Exit::Done)
}
