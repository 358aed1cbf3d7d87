//! `list`, and the filters and the table that other commands share with it.

use std::path::Path;

use agent_session::Agent;
use anyhow::Result;
use pwarc_core::time::parse_date_or_iso;
use pwarc_server::wire;
use pwarc_store::{Filter, Session, Store};

use super::{minute, parse_agent, warn};
use crate::context::{Context, Exit};
use crate::ui;

/// The most characters of a title in a table.
const TITLE_WIDTH: usize = 60;

/// Which sessions to list or search.
#[derive(clap::Args, Default, PartialEq)]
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
            ui::json(&wire::each::<_, wire::Session>(&listing.sessions))?;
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
