//! `search`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::ColorChoice;
use pwarc_core::names::printable;
use pwarc_server::wire;
use pwarc_store::{Match, Query, Store};

use super::list::{Filters, state};
use super::{minute, warn};
use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
pub struct Search {
    /// What to look for; letter case counts only if it has an upper-case letter
    text: String,
    /// Search tool calls, results and thinking too, not only what the user and the assistant wrote
    #[arg(long)]
    all: bool,
    /// Take TEXT as a regular expression
    #[arg(long)]
    regex: bool,
    /// Show at most N hits for each session; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 5)]
    max_hits: usize,
    /// When to highlight matches
    #[arg(long, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    color: ColorChoice,
    #[command(flatten)]
    filters: Filters,
}

impl Search {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let query = Query::new(self.text).regex(self.regex).all(self.all).max_hits(self.max_hits);
        let found = store.search(&query.filter(self.filters.filter()), &context.control)?;
        let matches = found.matches.iter().take(self.filters.limit());
        let color = self.color == ColorChoice::Always
            || (self.color == ColorChoice::Auto
                && io::stdout().is_terminal()
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
        if context.json {
            ui::json(&matches.map(wire::FlatMatch::from).collect::<Vec<_>>())?;
        } else {
            ui::styled(matches.map(|found| paragraph(found, color)))?;
        }
        warn(&found.problems);
        if found.matches.is_empty() && !context.json {
            ui::note(if self.all { "no match" } else { "no match; --all searches tool calls and results too" });
        }
        Ok(Exit::answer(!found.matches.is_empty()))
    }
}

/// A session and its hits, with the user's text escaped.
fn paragraph(Match { session, hits, more, .. }: &Match, color: bool) -> String {
    let mut out = String::new();
    let mut put = |style: &str, text: &str, end: &str| match printable(text) {
        text if color && !style.is_empty() => out.extend(["\x1b[", style, "m", &text, "\x1b[0m", end]),
        text => out.extend([&text, end]),
    };
    let (time, cwd) = (minute(session.last_activity), session.cwd.as_deref().unwrap_or(""));
    put("35", &session.key(), "  ");
    put("2", &format!("{}  {time}  {cwd}", state(session)), "\n  ");
    put("1", session.title.as_deref().unwrap_or("(no title)"), "\n");
    for hit in hits {
        put("2", &format!("  {}:", if hit.kind == "text" { hit.role.name() } else { hit.kind }), " ");
        let mut done = 0;
        for range in &hit.highlights {
            put("", &hit.snippet[done..range.start], "");
            put("1;31", &hit.snippet[range.clone()], "");
            done = range.end;
        }
        put("", &hit.snippet[done..], "\n");
    }
    if *more {
        put("2", "  and more; --max-hits 0 shows all", "\n");
    }
    out + "\n"
}
