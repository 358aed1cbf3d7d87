//! The tools `search_sessions` and `list_sessions`.

use agent_session::Agent;
use pwarc_core::Control;
use pwarc_core::time::parse_date_or_iso;
use pwarc_store::{Filter, Hit, Match, Problem, Query, Store};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{MAX_NOTE, Outcome, PAGE_BYTES, clip, summary};

const DEFAULT_LIMIT: usize = 10;
const HITS_EACH: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: Option<String>,
    #[serde(default)]
    tools: bool,
    project: Option<String>,
    agent: Option<String>,
    since: Option<String>,
    before: Option<String>,
    #[serde(default)]
    offset: usize,
    limit: Option<std::num::NonZeroUsize>,
}

pub fn list_arguments() -> Value {
    let agents: Vec<_> = Agent::ALL.iter().map(|agent| agent.name()).collect();
    json!({
        "project": { "type": "string", "description": "A project's absolute folder, or any part of its path" },
        "agent": { "type": "string", "enum": agents, "description": "Only sessions with this coding agent" },
        "since": { "type": "string", "description": "Last active on or after this date, such as 2026-03-01" },
        "before": { "type": "string", "description": "Last active before this date" },
        "offset": { "type": "integer", "minimum": 0, "description": "For the next page: nextOffset of the last reply" },
        "limit": { "type": "integer", "minimum": 1, "default": DEFAULT_LIMIT, "description": "Sessions on one page" },
    })
}

pub fn search_arguments() -> Value {
    let mut arguments = list_arguments();
    arguments["query"] = json!({ "type": "string", "description": "Words in any order; double quotes make a phrase" });
    arguments["tools"] = json!({ "type": "boolean", "description": "Search tool calls, results and thinking too" });
    arguments
}

pub fn list(store: &Store, arguments: Value, control: &Control) -> Outcome {
    let arguments = Arguments::deserialize(arguments)?;
    if arguments.query.is_some() {
        return Err("list_sessions takes no query: use search_sessions".into());
    }
    let listing = store.list(&arguments.filter()?, control)?;
    Ok(arguments.page(&listing.sessions, listing.sessions.len(), summary, &listing.problems))
}

pub fn search(store: &Store, arguments: Value, control: &Control) -> Outcome {
    let arguments = Arguments::deserialize(arguments)?;
    let text = arguments.query.as_deref().ok_or("query must give the words to search for")?;
    let query = Query::new(text).all(arguments.tools).max_hits(HITS_EACH).filter(arguments.filter()?);
    let found = store.search(&query.limit(arguments.offset.saturating_add(arguments.limit())), control)?;
    Ok(arguments.page(&found.matches, found.total, result, &found.problems))
}

fn result(found: &Match) -> Value {
    let describe = |hit: &Hit| {
        // A hit in a title, in a companion file or between the messages has no message to open.
        let is_in_message = hit.file.is_none() && !matches!(hit.kind, "title" | "other");
        let at = is_in_message.then_some(hit.offset);
        json!({ "at": at, "role": hit.role.name(), "text": clip(&hit.snippet, MAX_NOTE) })
    };
    let mut result = summary(&found.session);
    result["hits"] = found.hits.iter().map(describe).collect();
    result
}

impl Arguments {
    fn filter(&self) -> Result<Filter, String> {
        let agent = |name: &str| Agent::from_name(name).ok_or_else(|| format!("there is no agent {name:?}"));
        let time =
            |text: &str| parse_date_or_iso(text).ok_or_else(|| format!("{text:?} is not a date like 2026-03-01"));
        Ok(Filter::new()
            .project(self.project.clone())
            .agent(self.agent.as_deref().map(agent).transpose()?)
            .since(self.since.as_deref().map(time).transpose()?)
            .before(self.before.as_deref().map(time).transpose()?))
    }

    fn limit(&self) -> usize {
        self.limit.map_or(DEFAULT_LIMIT, usize::from)
    }

    /// The reply with the wanted page of `items`. The page ends early if the next item would not fit.
    fn page<T>(&self, items: &[T], total: usize, describe: fn(&T) -> Value, problems: &[Problem]) -> Value {
        let mut sessions = Vec::new();
        let mut bytes = 0;
        for item in items.iter().skip(self.offset).take(self.limit()).map(describe) {
            bytes += item.to_string().len() + ",".len();
            if bytes > PAGE_BYTES {
                break;
            }
            sessions.push(item);
        }
        let next = Some(self.offset + sessions.len()).filter(|&next| next < total);
        let mut reply = json!({ "total": total, "nextOffset": next, "sessions": sessions });
        if let Some(first) = problems.first() {
            reply["unreadable"] = json!({ "files": problems.len(), "first": clip(&first.error.to_string(), MAX_NOTE) });
        }
        reply
    }
}
