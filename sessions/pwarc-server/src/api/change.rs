//! The routes that change the store.

use std::collections::HashSet;

use axum::extract::State;
use axum::response::IntoResponse;
use pwarc_store::{ArchiveOptions, Session};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Body, Params};
use super::reply::json;
use crate::app::{Reply, Shared};
use crate::failure::{Failure, status_of};
use crate::wire;

/// A list of at least one id. An empty list is refused, because the store would take it to mean every session that is
/// due.
#[derive(Deserialize)]
#[serde(try_from = "Vec<String>")]
struct Ids(Vec<String>);

impl TryFrom<Vec<String>> for Ids {
    type Error = &'static str;

    fn try_from(ids: Vec<String>) -> Result<Self, Self::Error> {
        if ids.is_empty() { Err("ids is empty") } else { Ok(Self(ids)) }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Run {
    ids: Option<Ids>,
    age_days: Option<f64>,
    max_live_size_mb: Option<f64>,
    #[serde(default)]
    keep: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Several {
    ids: Ids,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct One {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hide {
    ids: Ids,
    hidden: bool,
}

pub async fn run(State(app): Shared, Body(run): Body<Run>) -> Reply {
    let ids = run.ids.into_iter().flat_map(|ids| ids.0);
    let options =
        ArchiveOptions::new().ids(ids).age_days(run.age_days).max_size_mb(run.max_live_size_mb).keep(run.keep);
    app.change(move |app, control| {
        let report = app.store.archive(&options, control)?;
        let names: Vec<_> = report.packages.iter().map(|(name, _)| name).collect();
        let body = json!({
            "archived": report.archived.len() + report.unchanged.len(),
            "deleted": report.removed,
            "packageName": names.first(),
            "packageNames": names,
            "sizeBytes": report.packages.iter().map(|(_, size)| size).sum::<u64>(),
            "candidates": report.candidates,
            "skippedIds": report.skipped.iter().map(|left| &left.session.id).collect::<Vec<_>>(),
            "skipped": wire::each::<_, wire::Skipped>(&report.skipped),
            "companions": report.companions,
            "leftBehind": wire::paths(&report.left_behind),
            "problems": wire::problems(&report.problems),
        });
        batch(body, &report.failed)
    })
    .await
}

pub async fn restore(State(app): Shared, Body(Several { ids }): Body<Several>) -> Reply {
    app.change(move |app, control| {
        let report = app.store.restore(&ids.0, None, control)?;
        let restored: Vec<wire::Restored> = wire::each(&report.restored);
        let problems = wire::problems(&report.problems);
        batch(json!({ "restored": restored, "companions": report.companions, "problems": problems }), &report.failed)
    })
    .await
}

pub async fn delete(State(app): Shared, Body(Several { ids }): Body<Several>) -> Reply {
    app.change(move |app, control| {
        // A request that is sent twice must not go on to a session whose id merely starts like the first one's.
        let untagged = ids.0.iter().filter_map(|key| Some(key.rsplit_once('@')?.0));
        let named: HashSet<_> = ids.0.iter().map(String::as_str).chain(untagged).collect();
        let planned = app.store.plan_delete(&ids.0, control)?.deleted;
        if let Some(session) = planned.iter().find(|session| !named.contains(&*session.id)) {
            return Err(Failure::bad_request(format!("deleting takes whole ids, not the start of {:?}", session.id)));
        }
        let report = app.store.delete(&ids.0, control)?;
        let ids = |sessions: &[Session]| sessions.iter().map(|session| session.id.clone()).collect::<Vec<_>>();
        let body = json!({
            "deletedIds": ids(&report.deleted),
            "stillLiveIds": ids(&report.still_live),
            "companions": report.companions,
            "leftBehind": wire::paths(&report.left_behind),
            "piWebIndex": wire::paths(&report.pi_web_index),
            "problems": wire::problems(&report.problems),
        });
        batch(body, &report.failed)
    })
    .await
}

pub async fn extract(State(app): Shared, Body(One { id }): Body<One>) -> Reply {
    app.read(move |app, control| {
        let path = app.store.extract(&app.store.find(&id, control)?, control)?;
        json(&json!({ "path": path.to_string_lossy() }))
    })
    .await
}

pub async fn hide(State(app): Shared, Body(Hide { ids, hidden }): Body<Hide>) -> Reply {
    app.change(move |app, control| {
        json(&json!({ "ids": app.store.set_hidden(&ids.0, hidden, control)?, "hidden": hidden }))
    })
    .await
}

pub async fn cache(State(app): Shared, mut params: Params) -> Reply {
    let clear = params.flag("clear")?;
    params.finish()?;
    app.change(move |app, control| {
        let cleared = if clear { app.store.clear_cache(control)?.total() } else { 0 };
        json(&json!({ "cacheBytes": app.store.cache_usage(control)?.total(), "clearedBytes": cleared }))
    })
    .await
}

/// The reply to a batch. If a part of it failed, so did the request, and the body still says what was done.
fn batch(mut body: Value, failed: &[pwarc_store::Failure]) -> Reply {
    body["failed"] = json!(wire::each::<_, wire::Failure>(failed));
    let Some(first) = failed.first() else { return json(&body) };
    body["error"] = first.error.to_string().into();
    Ok((status_of(&first.error), json(&body)?).into_response())
}
