//! The space and the tokens that sessions take.

use serde::Serialize;

use super::report::Total;

/// Statistics, as `{total, groups}`.
#[derive(Debug, Serialize)]
pub struct Stats<'a> {
    total: Group<'a>,
    groups: Vec<Group<'a>>,
    problems: Vec<String>,
}

impl<'a> From<&'a pwarc_store::Stats> for Stats<'a> {
    fn from(stats: &'a pwarc_store::Stats) -> Self {
        Self {
            total: Group::from(&stats.total),
            groups: super::each(&stats.groups),
            problems: super::problems(&stats.problems),
        }
    }
}

#[derive(Debug, Serialize)]
struct Group<'a> {
    name: &'a str,
    live: Total,
    archived: Total,
    tokens: Tokens,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl<'a> From<&'a pwarc_store::StatsGroup> for Group<'a> {
    fn from(group: &'a pwarc_store::StatsGroup) -> Self {
        let tokens = Tokens {
            input: group.tokens.input,
            output: group.tokens.output,
            cache_read: group.tokens.cache_read,
            cache_write: group.tokens.cache_write,
        };
        Self { name: &group.name, live: Total::from(&group.live), archived: Total::from(&group.archived), tokens }
    }
}
