//! The table of sessions, made to fit the terminal.

use std::collections::HashMap;

use agent_session::Agent;
use anyhow::Result;
use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use pwarc_core::ids::is_uuid;
use pwarc_core::names::{last_name, printable};
use pwarc_store::Session;

use super::list::{Order, state};
use super::local_time;
use crate::ui;

/// The width of the titles where nothing limits the table. Other columns give way until titles have the least width.
const TITLE_WIDTH: usize = 60;
const LEAST_TITLE_WIDTH: usize = 20;
/// Many UUIDs start with the time, and this many characters reach the millisecond.
const SHORT_ID_LEN: usize = 13;
const GAP: &str = "  ";

struct Column {
    heading: &'static str,
    cells: Vec<String>,
    width: usize,
}

impl Column {
    fn new(heading: &'static str, sessions: &[Session], cell: impl Fn(&Session) -> String) -> Self {
        let cells: Vec<_> = sessions.iter().map(|session| printable(&cell(session)).into_owned()).collect();
        let width = cells.iter().map(|cell| measure_text_width(cell)).fold(heading.len(), usize::max);
        Self { heading, cells, width }
    }

    fn at_most(self, width: usize) -> Self {
        Self { width: self.width.min(width), ..self }
    }

    /// Its part of a line of the table. Line 0 has the headings.
    fn part_of_line(&self, line: usize) -> String {
        let text = line.checked_sub(1).map_or(self.heading, |row| &self.cells[row]);
        let alignment = if self.heading == "SIZE" { Alignment::Right } else { Alignment::Left };
        let fitted =
            if measure_text_width(text) > self.width { truncate_str(text, self.width, "…") } else { text.into() };
        pad_str(&fitted, self.width, alignment, None).into_owned()
    }
}

/// Prints `sessions`, which are in this `order`.
pub fn print(sessions: &[Session], order: Order) -> Result<()> {
    let mut columns = vec![
        Column::new("ID", sessions, Session::key),
        Column::new("AGENT", sessions, |session| session.agent.map_or("", Agent::name).to_owned()),
        Column::new("STATE", sessions, state),
        Column::new("ACTIVE", sessions, |session| local_time::minute(session.last_activity)),
        Column::new("SIZE", sessions, |session| ui::bytes(session.size)),
        Column::new("PROJECT", sessions, |session| session.cwd.clone().unwrap_or_default()),
    ];
    let titles = Column::new("TITLE", sessions, |session| session.title.clone().unwrap_or_default());
    let title_width = match terminal_width() {
        Some(width) => make_room(&mut columns, titles.width, width, sessions, order),
        None => TITLE_WIDTH,
    };
    columns.push(titles.at_most(title_width));
    let line = |line| columns.iter().map(|column| column.part_of_line(line)).collect::<Vec<_>>().join(GAP);
    Ok(ui::lines((0..=sessions.len()).map(|number| line(number).trim_end().to_owned()))?)
}

/// The width that `COLUMNS` gives, or else that of the terminal. `None` for a pipe or a file.
fn terminal_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated.or_else(|| Some(Term::stdout().size_checked()?.1.into())).filter(|&width| width > 0)
}

/// Shortens and drops `columns` until the titles have room in a table of `width`, and says how much they have.
fn make_room(columns: &mut Vec<Column>, title_width: usize, width: usize, sessions: &[Session], order: Order) -> usize {
    let room = |columns: &[Column]| width.saturating_sub(columns.iter().map(|column| column.width + GAP.len()).sum());
    let replace = |columns: &mut [Column], new: Column| {
        if let Some(old) = columns.iter_mut().find(|old| old.heading == new.heading) {
            *old = new;
        }
    };
    if room(columns) < title_width.min(TITLE_WIDTH) {
        let project_name = |session: &Session| last_name(session.cwd.as_deref().unwrap_or_default()).to_owned();
        replace(columns, short_ids(sessions));
        replace(columns, Column::new("PROJECT", sessions, project_name).at_most((width / 7).max("PROJECT".len())));
    }
    let least = title_width.min(LEAST_TITLE_WIDTH);
    if room(columns) < least {
        replace(columns, Column::new("ACTIVE", sessions, |session| local_time::day(session.last_activity)));
    }
    let (sorted_by, not_sorted_by) = if order == Order::Size { ("SIZE", "ACTIVE") } else { ("ACTIVE", "SIZE") };
    for heading in [not_sorted_by, "AGENT", "PROJECT", "STATE", sorted_by] {
        if room(columns) < least {
            columns.retain(|column| column.heading != heading);
        }
    }
    // An id is of no use once it is cut, so a very long one may make the table too wide.
    room(columns).max(1)
}

/// The keys of `sessions`, with each UUID cut to its start unless another has the same.
fn short_ids(sessions: &[Session]) -> Column {
    let mut ids_by_start = HashMap::<&str, Vec<&str>>::new();
    for session in sessions.iter().filter(|session| is_uuid(&session.id)) {
        ids_by_start.entry(&session.id[..SHORT_ID_LEN]).or_default().push(&session.id);
    }
    Column::new("ID", sessions, |session| {
        let mut key = session.key();
        let alike = session.id.get(..SHORT_ID_LEN).and_then(|start| ids_by_start.get(start));
        if alike.is_some_and(|ids| ids.iter().all(|id| *id == session.id)) {
            key.replace_range(SHORT_ID_LEN..session.id.len(), "");
        }
        key
    })
}
