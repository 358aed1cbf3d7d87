//! `stats`.

use anyhow::Result;
use indicatif::HumanCount;
use pwarc_server::wire;
use pwarc_store::{StatsBy, StatsGroup, StatsQuery, Store};

use super::list::Filters;
use super::{local_time, warn};
use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
#[command(mut_arg("limit", |arg| arg.help("Only the first N rows; the total still covers all")))]
pub struct Stats {
    /// What each row is: project, month, agent or model
    #[arg(long, value_name = "WHAT", default_value = "project", value_parser = parse_grouping)]
    by: StatsBy,
    #[command(flatten)]
    filters: Filters,
}

fn parse_grouping(name: &str) -> Result<StatsBy, &'static str> {
    StatsBy::from_name(&name.to_lowercase()).ok_or("expected project, month, agent or model")
}

impl Stats {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        let query = StatsQuery::new(self.by).filter(self.filters.filter()).utc_offset(local_time::utc_offset);
        let mut stats = store.stats(&query, &context.control)?;
        stats.groups.truncate(self.filters.limit());
        if context.json {
            ui::json(&wire::Stats::from(&stats))?;
        } else {
            // The names come last, so that one long path does not push the numbers off the screen.
            let names = self.by.name().to_uppercase();
            let headings =
                [">LIVE", ">SIZE", ">ARCHIVED", ">SIZE", ">TOKENS IN", ">OUT", ">CACHE WRITE", ">CACHE READ", &names];
            ui::table(headings, stats.groups.iter().chain([&stats.total]).map(row))?;
        }
        warn(&stats.problems);
        Ok(Exit::Done)
    }
}

fn row(group: &StatsGroup) -> [String; 9] {
    let number = |number| HumanCount(number).to_string();
    [
        number(group.live.count),
        ui::bytes(group.live.bytes),
        number(group.archived.count),
        ui::bytes(group.archived.bytes),
        number(group.tokens.input),
        number(group.tokens.output),
        number(group.tokens.cache_write),
        number(group.tokens.cache_read),
        group.name.clone(),
    ]
}
