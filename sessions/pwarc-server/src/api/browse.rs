//! Lists, searches and the store's status.

use std::collections::HashMap;

use agent_session::Agent;
use axum::extract::State;
use pwarc_core::time::{format_iso, parse_date_or_iso, to_millis};
use pwarc_store::{Filter, Hit, Match, Query, Session};
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Params;
use super::{Reply, Shared, json, wire};
use crate::failure::Failure;

const DEFAULT_LIMIT: usize = 100;
const HITS_EACH: usize = 3;

/// Which sessions a list or search covers, and which page of them is wanted.
struct Selection {
    filter: Filter,
    has_project: bool,
    /// A whole working directory; empty for the sessions that have none.
    cwd: Option<String>,
    only_hidden: bool,
    offset: usize,
    limit: usize,
}

impl Selection {
    fn take(params: &mut Params) -> Result<Self, Failure> {
        let states = [("live", Some(false)), ("archived", Some(true)), ("hidden", None)];
        let state = params.choice("state", &states)?;
        let project = params.text("project");
        let filter = Filter::new()
            .project(project.clone())
            .agent(params.choice("agent", &Agent::ALL.iter().map(|agent| (agent.name(), *agent)).collect::<Vec<_>>())?)
            .since(params.parsed("since", "a date or an ISO 8601 time", parse_date_or_iso)?)
            .before(params.parsed("before", "a date or an ISO 8601 time", parse_date_or_iso)?)
            .archived(state.flatten())
            .with_hidden(state == Some(None));
        Ok(Self {
            filter,
            has_project: project.is_some(),
            cwd: params.text("cwd"),
            only_hidden: state == Some(None),
            offset: params.number("offset")?.unwrap_or(0),
            limit: params.number("limit")?.unwrap_or(DEFAULT_LIMIT),
        })
    }

    fn has_state(&self, session: &Session) -> bool {
        session.hidden || !self.only_hidden
    }

    /// The number of `items` that are covered, and the wanted page of them.
    fn page<'a, T, W>(&self, items: &'a [T], session: fn(&T) -> &Session, wire: fn(&'a T) -> W) -> (usize, Vec<W>) {
        let in_cwd =
            |session: &Session| self.cwd.as_ref().is_none_or(|cwd| cwd == session.cwd.as_deref().unwrap_or(""));
        let covered = items.iter().filter(|item| self.has_state(session(item)) && in_cwd(session(item)));
        (covered.clone().count(), covered.skip(self.offset).take(self.limit).map(wire).collect())
    }
}

#[derive(Serialize)]
struct Listing<'a> {
    total: usize,
    sessions: Vec<wire::Session<'a>>,
    projects: Vec<Project<'a>>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Project<'a> {
    cwd: Option<&'a str>,
    sessions: usize,
}

pub async fn sessions(State(app): Shared, mut params: Params) -> Reply {
    let selection = Selection::take(&mut params)?;
    params.finish()?;
    app.read(move |app, control| {
        let listing = app.store.list(&selection.filter, control)?;
        let (mut projects, mut places) = (Vec::new(), HashMap::new());
        for session in listing.sessions.iter().filter(|session| selection.has_state(session)) {
            let cwd = session.cwd.as_deref();
            let place = *places.entry(cwd).or_insert(projects.len());
            if place == projects.len() {
                projects.push(Project { cwd, sessions: 0 });
            }
            projects[place].sessions += 1;
        }
        let (total, sessions) = selection.page(&listing.sessions, |session| session, wire::Session::from);
        json(&Listing { total, sessions, projects, problems: wire::problems(&listing.problems) })
    })
    .await
}

pub async fn search(State(app): Shared, mut params: Params) -> Reply {
    let selection = Selection::take(&mut params)?;
    let text = params.text("q").ok_or_else(|| Failure::bad_request("q must give the text to search for"))?;
    let query = Query::new(text).regex(params.flag("regex")?).all(params.flag("all")?).max_hits(HITS_EACH);
    params.finish()?;
    // The store can then pass over most other projects.
    let filter = match selection.cwd.clone().filter(|_| !selection.has_project) {
        Some(cwd) => selection.filter.clone().project(cwd),
        None => selection.filter.clone(),
    };
    app.read(move |app, control| {
        let found = app.store.search(&query.filter(filter), control)?;
        let (total, results) = selection.page(&found.matches, |found| &found.session, result);
        json(&json!({ "total": total, "results": results, "problems": wire::problems(&found.problems) }))
    })
    .await
}

fn result(found: &Match) -> Value {
    let hits: Vec<_> = found.hits.iter().map(hit).collect();
    json!({ "session": wire::Session::from(&found.session), "hits": hits, "more": found.more })
}

/// The snippet is cut into parts, since clients do not agree on how to count characters.
fn hit(hit: &Hit) -> Value {
    let edges = hit.highlights.iter().flat_map(|range| [range.start, range.end]);
    let edges: Vec<_> = [0].into_iter().chain(edges).chain([hit.snippet.len()]).collect();
    let parts: Vec<_> = edges.windows(2).map(|pair| hit.snippet.get(pair[0]..pair[1]).unwrap_or_default()).collect();
    json!({
        "at": hit.offset,
        "role": hit.role.name(),
        "kind": hit.kind,
        "timestamp": hit.time.map(format_iso),
        "parts": parts,
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    candidates: Vec<wire::Candidate<'a>>,
    cache_bytes: u64,
    settings: Value,
    live: Value,
    archived: Value,
    next_auto_archive: Option<String>,
    problems: Vec<String>,
}

pub async fn status(State(app): Shared, params: Params) -> Reply {
    params.finish()?;
    app.read(|app, control| {
        let status = app.store.status(control)?;
        json(&Status {
            candidates: wire::candidates(&status.candidates),
            cache_bytes: status.cache.total(),
            settings: json!({
                "archiveAgeDays": status.settings.archive_age_days,
                "maxLiveSizeMb": status.settings.max_live_size_mb,
                "autoArchive": status.settings.auto_archive,
                "autoArchiveIntervalH": status.settings.auto_archive_interval_h,
            }),
            live: json!({ "sessions": status.live.count, "sizeBytes": status.live.bytes }),
            archived: json!({
                "sessions": status.archived.count,
                "sizeBytes": status.archived.bytes,
                "packages": status.packages.count,
                "storedBytes": status.packages.bytes,
            }),
            next_auto_archive: app.schedule.next().map(|at| format_iso(to_millis(at))),
            problems: wire::problems(&status.problems),
        })
    })
    .await
}
