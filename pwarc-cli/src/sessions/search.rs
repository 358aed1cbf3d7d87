//! `search`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::ColorChoice;
use pwarc_core::names::printable;
use pwarc_server::wire;
use pwarc_store::{Hit, Match, Query, Store};

use super::list::{Filters, state};
use super::{local_time, sessions, warn};
use crate::context::{Context, Exit};
use crate::ui;

/// How many sessions a ranked search shows to a person, unless `--limit` is given.
const BEST_SESSIONS: usize = 20;

/// The terminal's codes for the styles of a result.
const PLAIN: &str = "";
const BOLD: &str = "1";
const DIM: &str = "2";
const MAGENTA: &str = "35";
const BOLD_RED: &str = "1;31";

#[derive(clap::Args)]
#[command(mut_arg("limit", |arg| {
    arg.help("Only the first N sessions [default: the best 20; all with --exact, --regex or --json]")
}))]
pub struct Search {
    /// The words to find, in any order; write a phrase as '"these words"'
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// Search everything, not only what you and the assistant wrote: tools, thinking, subagents and their files
    #[arg(long)]
    all: bool,
    /// Find the text just as it is, latest session first; letter case counts only if it has an upper-case letter
    #[arg(long, conflicts_with = "regex")]
    exact: bool,
    /// Like --exact, but take the text as a regular expression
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
        let query = Query::new(self.words.join(" ")).exact(self.exact).regex(self.regex).all(self.all);
        let default_limit = if !context.json && query.is_ranked() { BEST_SESSIONS } else { usize::MAX };
        let limit = self.filters.limit.unwrap_or(default_limit);
        let query = query.max_hits(self.max_hits).filter(self.filters.filter()).limit(limit);
        let found = store.search(&query, &context.control)?;
        if context.json {
            ui::json(&wire::each::<_, wire::FlatMatch>(&found.matches))?;
        } else {
            let is_colored = self.is_colored();
            ui::styled(found.matches.iter().map(|found| Paragraph::of(found, is_colored)))?;
            if found.total == 0 {
                ui::note(if self.all { "no match" } else { "no match; --all searches tool calls and results too" });
            } else if found.total > limit && self.filters.limit.is_none() {
                ui::note(format_args!("these are the best {limit} of {}; --limit shows more", sessions(found.total)));
            }
        }
        warn(&found.problems);
        Ok(Exit::answer(found.total > 0))
    }

    fn is_colored(&self) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                // On Windows this question also switches the console's colours on.
                let understands_colors = !cfg!(windows) || console::Term::stdout().features().colors_supported();
                io::stdout().is_terminal()
                    && understands_colors
                    && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            }
        }
    }
}

/// A session and its hits, with the user's text escaped.
struct Paragraph {
    text: String,
    is_colored: bool,
}

impl Paragraph {
    fn of(found: &Match, is_colored: bool) -> String {
        let session = &found.session;
        let time = local_time::minute(session.last_activity);
        let mut paragraph = Self { text: String::new(), is_colored };
        paragraph.put(MAGENTA, &session.key());
        paragraph.put_line(DIM, &format!("  {}  {time}  {}", state(session), session.cwd.as_deref().unwrap_or("")));
        paragraph.put_line(BOLD, &format!("  {}", session.title.as_deref().unwrap_or("(no title)")));
        for hit in found.hits.iter().filter(|hit| hit.kind != "title") {
            paragraph.put_hit(hit);
        }
        if found.more {
            paragraph.put_line(DIM, "  and more; --max-hits 0 shows all");
        }
        paragraph.text + "\n"
    }

    fn put_hit(&mut self, hit: &Hit) {
        self.put(DIM, &format!("  {}: ", if hit.kind == "text" { hit.role.name() } else { hit.kind }));
        let mut done = 0;
        for range in &hit.highlights {
            self.put(PLAIN, &hit.snippet[done..range.start]);
            self.put(BOLD_RED, &hit.snippet[range.clone()]);
            done = range.end;
        }
        self.put(PLAIN, hit.snippet[done..].trim_end());
        match &hit.file {
            Some(file) => self.put_line(DIM, &format!("  [in {}]", file.display())),
            None if hit.kind == "other" => self.put_line(DIM, "  [only in `export`]"),
            None => self.put_line(DIM, &format!("  [at {}]", hit.offset)),
        }
    }

    fn put(&mut self, style: &str, text: &str) {
        let text = printable(text);
        if self.is_colored && style != PLAIN {
            self.text.extend(["\x1b[", style, "m", &text, "\x1b[0m"]);
        } else {
            self.text.push_str(&text);
        }
    }

    fn put_line(&mut self, style: &str, text: &str) {
        self.put(style, text);
        self.text.push('\n');
    }
}
