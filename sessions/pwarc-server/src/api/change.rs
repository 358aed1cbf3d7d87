//! The routes that restore, delete and hide sessions, and those of the cache.

use std::collections::HashSet;

use axum::extract::State;
use pwarc_store::{RestoreOptions, Session};
use serde::Deserialize;
use serde_json::json;

use super::input::{Body, Ids, Params};
use super::reply::{batch, json};
use crate::app::{Reply, Shared};
use crate::failure::Failure;
use crate::wire;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Delete {
    ids: Ids,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    ids: Ids,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extract {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hide {
    ids: Ids,
    hidden: bool,
}

pub async fn restore(State(app): Shared, Body(Restore { ids }): Body<Restore>) -> Reply {
    app.change(move |app, control| {
        let report = app.store.restore(&ids.0, RestoreOptions::new(), control)?;
        let restored: Vec<wire::Restored> = wire::each(&report.restored);
        let problems = wire::problems(&report.problems);
        batch(json!({ "restored": restored, "companions": report.companions, "problems": problems }), &report.failed)
    })
    .await
}

pub async fn delete(State(app): Shared, Body(Delete { ids, dry_run }): Body<Delete>) -> Reply {
    app.change(move |app, control| {
        let plan = app.store.plan_delete(&ids.0, control)?;
        // The start of an id is refused. If such a request were sent twice, the second could delete another session.
        let untagged = ids.0.iter().filter_map(|key| Some(key.rsplit_once('@')?.0));
        let named: HashSet<_> = ids.0.iter().map(String::as_str).chain(untagged).collect();
        if let Some(session) = plan.deleted.iter().find(|session| !named.contains(&*session.id)) {
            return Err(Failure::bad_request(format!("deleting takes whole ids, not the start of {:?}", session.id)));
        }
        let report = if dry_run { plan } else { app.store.apply_delete(plan, control)? };
        let ids = |sessions: &[Session]| sessions.iter().map(|session| session.id.clone()).collect::<Vec<_>>();
        let body = json!({
            "deletedIds": ids(&report.deleted),
            "stillLiveIds": ids(&report.still_live),
            "companions": report.companions,
            "leftBehind": wire::paths(&report.left_behind),
            "traces": wire::paths(&report.traces),
            "piWebIndex": wire::paths(&report.pi_web_index),
            "problems": wire::problems(&report.problems),
        });
        batch(body, &report.failed)
    })
    .await
}

pub async fn extract(State(app): Shared, Body(Extract { id }): Body<Extract>) -> Reply {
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
