//! `list`, and the filters that other commands share with it.

use std::path::Path;

use agent_session::Agent;
use anyhow::Result;
use pwarc_core::{Control, fs};
use pwarc_server::wire;
use pwarc_store::{Filter, Session, Store};

use super::{local_time, parse_agent, warn};
use crate::context::{Context, Exit};
use crate::ui;

/// Which sessions to list or search.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only sessions of projects in or below this folder, such as `.`; or give any part of the project's path
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// Only this agent's sessions: pi, claude, codex, gemini or copilot; or all
    #[arg(long, value_name = "NAME", value_parser = parse_agent_choice)]
    agent: Option<AgentChoice>,
    /// Only sessions last active since then: an age such as 7d or 12h, a day such as 2026-03-01, or a time
    #[arg(long, value_name = "WHEN", value_parser = local_time::parse)]
    since: Option<i64>,
    /// Only sessions last active before then
    #[arg(long, value_name = "WHEN", value_parser = local_time::parse)]
    before: Option<i64>,
    /// Only live sessions: those in their agent's own folder
    #[arg(long, conflicts_with = "archived")]
    live: bool,
    /// Only archived sessions
    #[arg(long)]
    archived: bool,
    /// Include the sessions that `sessions hide` has hidden
    #[arg(long)]
    hidden: bool,
    /// Only the first N sessions
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// One agent, or `None` for all of them.
#[derive(Clone, Copy, PartialEq)]
struct AgentChoice(Option<Agent>);

fn parse_agent_choice(name: &str) -> Result<AgentChoice, String> {
    if name.eq_ignore_ascii_case("all") {
        return Ok(AgentChoice(None));
    }
    parse_agent(name).map(|agent| AgentChoice(Some(agent))).map_err(|expected| expected + ", or all")
}

impl Filters {
    pub fn filter(&self) -> Filter {
        let is_relative_path = |text: &&str| Path::new(text).starts_with(".") || Path::new(text).starts_with("..");
        let relative_path = self.project.as_deref().filter(is_relative_path);
        let folder = relative_path.and_then(|path| fs::canonical(path, &Control::new()).ok()?);
        Filter::new()
            .project(folder.map(|folder| folder.to_string_lossy().into_owned()).or_else(|| self.project.clone()))
            .agent(self.agent.and_then(|choice| choice.0))
            .since(self.since)
            .before(self.before)
            .archived((self.live || self.archived).then_some(self.archived))
            .with_hidden(self.hidden)
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }
}

/// The order of a list.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Order {
    /// The latest activity first
    Time,
    /// The largest first
    Size,
}

#[derive(clap::Args)]
pub struct List {
    /// The order of the sessions
    #[arg(long, value_name = "BY", value_enum, ignore_case = true, default_value_t = Order::Time)]
    sort: Order,
    #[command(flatten)]
    filters: Filters,
}

impl List {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let mut listing = store.list(&self.filters.filter(), &context.control)?;
        if self.sort == Order::Size {
            listing.sessions.sort_by_key(|session| std::cmp::Reverse(session.size));
        }
        listing.sessions.truncate(self.filters.limit());
        if context.json {
            ui::json(&wire::each::<_, wire::Session>(&listing.sessions))?;
        } else if listing.sessions.is_empty() && self.filters != Filters::default() {
            ui::note("no session passes these filters");
        } else if listing.sessions.is_empty() {
            ui::note(format_args!("no sessions (Pi's are looked for in {})", store.sessions_root().display()));
        } else {
            super::table::print(&listing.sessions, self.sort)?;
        }
        warn(&listing.problems);
        Ok(Exit::Done)
    }
}

/// Prints `sessions` as a table that fits the terminal.
pub fn table(sessions: &[Session]) -> Result<()> {
    super::table::print(sessions, Order::Time)
}

/// Where a session is, in a word or two.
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
