//! Lists and searches.

use std::collections::HashMap;

use agent_session::Agent;
use axum::extract::State;
use pwarc_core::time::parse_date_or_iso;
use pwarc_store::{Filter, Query, Session};
use serde::Serialize;
use serde_json::json;

use super::input::{Id, Params};
use super::reply::json;
use crate::app::{Reply, Shared};
use crate::failure::Failure;
use crate::wire;

const DEFAULT_LIMIT: usize = 100;
/// How many hits a search of many sessions gives for each of them.
const HITS_EACH: usize = 3;
/// How many hits a search of one session gives by default.
const DEFAULT_HITS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum SessionState {
    Live,
    Archived,
    Hidden,
}

/// Which sessions a list or search covers, and which page of them is wanted.
struct Selection {
    filter: Filter,
    has_project: bool,
    /// The exact working directory. It is empty to choose the sessions that have none.
    cwd: Option<String>,
    only_hidden: bool,
    offset: usize,
    limit: usize,
}

impl Selection {
    fn take(params: &mut Params) -> Result<Self, Failure> {
        use SessionState::{Archived, Hidden, Live};

        let state = params.choice("state", &[("live", Live), ("archived", Archived), ("hidden", Hidden)])?;
        let agents: Vec<_> = Agent::ALL.iter().map(|agent| (agent.name(), *agent)).collect();
        let project = params.text("project");
        let filter = Filter::new()
            .project(project.clone())
            .agent(params.choice("agent", &agents)?)
            .since(params.parsed("since", "a date or an ISO 8601 time", parse_date_or_iso)?)
            .before(params.parsed("before", "a date or an ISO 8601 time", parse_date_or_iso)?)
            .archived(state.filter(|&state| state != Hidden).map(|state| state == Archived))
            .with_hidden(state == Some(Hidden));
        Ok(Self {
            filter,
            has_project: project.is_some(),
            cwd: params.text("cwd"),
            only_hidden: state == Some(Hidden),
            offset: params.number("offset")?.unwrap_or(0),
            limit: params.number("limit")?.unwrap_or(DEFAULT_LIMIT),
        })
    }

    fn has_state(&self, session: &Session) -> bool {
        session.hidden || !self.only_hidden
    }

    /// Whether a session that the store's filter has accepted also meets the conditions which that filter lacks.
    fn covers(&self, session: &Session) -> bool {
        self.has_state(session) && self.cwd.as_ref().is_none_or(|cwd| cwd == session.cwd.as_deref().unwrap_or(""))
    }

    /// The wanted page of `items`, in their JSON form.
    fn page<'a, T, W: From<&'a T>>(&self, items: &'a [T]) -> Vec<W> {
        items.iter().skip(self.offset).take(self.limit).map(W::from).collect()
    }
}

#[derive(Serialize)]
struct Listing<'a> {
    total: usize,
    sessions: Vec<wire::Session<'a>>,
    projects: Vec<Project>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Project {
    cwd: Option<String>,
    sessions: usize,
}

pub async fn sessions(State(app): Shared, mut params: Params) -> Reply {
    let selection = Selection::take(&mut params)?;
    params.finish()?;
    app.read(move |app, control| {
        let mut listing = app.store.list(&selection.filter, control)?;
        let projects = projects_of(listing.sessions.iter().filter(|session| selection.has_state(session)));
        listing.sessions.retain(|session| selection.covers(session));
        json(&Listing {
            total: listing.sessions.len(),
            sessions: selection.page(&listing.sessions),
            projects,
            problems: wire::problems(&listing.problems),
        })
    })
    .await
}

/// The projects of `sessions`, in the order in which they first appear.
fn projects_of<'a>(sessions: impl Iterator<Item = &'a Session>) -> Vec<Project> {
    let mut projects = Vec::new();
    let mut indexes = HashMap::new();
    for session in sessions {
        let index = *indexes.entry(&session.cwd).or_insert_with(|| {
            projects.push(Project { cwd: session.cwd.clone(), sessions: 0 });
            projects.len() - 1
        });
        projects[index].sessions += 1;
    }
    projects
}

/// Takes the parameters that say what to search for.
fn take_query(params: &mut Params) -> Result<Query, Failure> {
    let text = params.text("q").ok_or_else(|| Failure::bad_request("q must give the text to search for"))?;
    Ok(Query::new(text).exact(params.flag("exact")?).regex(params.flag("regex")?).all(params.flag("all")?))
}

pub async fn search(State(app): Shared, mut params: Params) -> Reply {
    let selection = Selection::take(&mut params)?;
    let query = take_query(&mut params)?.max_hits(HITS_EACH);
    params.finish()?;
    // With the working directory as its project filter, the store does not have to search the other projects.
    let filter = match selection.cwd.clone().filter(|_| !selection.has_project) {
        Some(cwd) => selection.filter.clone().project(cwd),
        None => selection.filter.clone(),
    };
    app.search(move |app, control| {
        // The store is much quicker if it may stop at the wanted page. It may not if matches are still to be removed.
        let is_narrowed = selection.cwd.is_some() || selection.only_hidden;
        let query = if is_narrowed { query } else { query.limit(selection.offset.saturating_add(selection.limit)) };
        let mut found = app.store.search(&query.filter(filter), control)?;
        found.matches.retain(|found| selection.covers(&found.session));
        let total = if is_narrowed { found.matches.len() } else { found.total };
        let results: Vec<wire::Match> = selection.page(&found.matches);
        json(&json!({ "total": total, "results": results, "problems": wire::problems(&found.problems) }))
    })
    .await
}

/// The hits in one session, in the order of its file.
pub async fn hits(State(app): Shared, Id(id): Id, mut params: Params) -> Reply {
    let limit = params.number::<std::num::NonZeroUsize>("limit")?.map_or(DEFAULT_HITS, usize::from);
    let query = take_query(&mut params)?.max_hits(limit);
    params.finish()?;
    app.read(move |app, control| {
        let session = app.store.find(&id, control)?;
        let mut found = app.store.search(&query.within(&session), control)?;
        let (mut hits, more) = found.matches.pop().map(|own| (own.hits, own.more)).unwrap_or_default();
        // The store gives the best hits first, but a reader steps through them from top to bottom.
        hits.sort_by_key(|hit| (hit.file.clone(), hit.offset));
        let hits: Vec<wire::Hit> = wire::each(&hits);
        json(&json!({ "hits": hits, "more": more, "problems": wire::problems(&found.problems) }))
    })
    .await
}
