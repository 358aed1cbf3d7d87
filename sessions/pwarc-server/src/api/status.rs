//! Facts about the server and the store as a whole.

use std::time::SystemTime;

use agent_session::Agent;
use axum::extract::State;
use pwarc_core::time::{format_iso, to_millis};
use pwarc_store::{Expiring, Session, StatsBy, StatsQuery};
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Params;
use super::reply::json;
use crate::app::{Reply, Shared};
use crate::wire;

const DAY_MS: i64 = 86_400_000;

/// The version and the known agents. It does not touch the store, so the page can ask often whether the server is up.
pub async fn about(params: Params) -> Reply {
    params.finish()?;
    let agents: Vec<_> =
        Agent::ALL.iter().map(|agent| json!({ "name": agent.name(), "label": agent.title() })).collect();
    json(&json!({ "version": env!("CARGO_PKG_VERSION"), "agents": agents }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    candidates: Vec<Candidate<'a>>,
    due: Value,
    expiring: Vec<Value>,
    cache_bytes: u64,
    settings: wire::Settings,
    live: Value,
    archived: Value,
    next_auto_archive: Option<String>,
    problems: Vec<String>,
}

/// A session that is due for archiving, in the form that pi-web specifies.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    session_id: &'a str,
    cwd: Option<&'a str>,
    modified: String,
    size_bytes: u64,
    age_days: i64,
}

impl<'a> From<&'a Session> for Candidate<'a> {
    fn from(session: &'a Session) -> Self {
        Self {
            session_id: &session.id,
            cwd: session.cwd.as_deref(),
            modified: format_iso(session.last_activity),
            size_bytes: session.size,
            age_days: to_millis(SystemTime::now()).saturating_sub(session.last_activity).max(0) / DAY_MS,
        }
    }
}

fn describe_expiring(expiring: &Expiring) -> Value {
    json!({ "agent": expiring.agent.name(), "sessions": expiring.sessions.count, "from": format_iso(expiring.first) })
}

pub async fn status(State(app): Shared, params: Params) -> Reply {
    params.finish()?;
    app.read(|app, control| {
        let status = app.store.status(control)?;
        let old = status.old.iter().map(|(_, total)| total);
        json(&Status {
            due: json!({
                "sessions": old.clone().map(|total| total.count).sum::<u64>(),
                "sizeBytes": old.map(|total| total.bytes).sum::<u64>(),
            }),
            expiring: status.expiring.iter().map(describe_expiring).collect(),
            candidates: wire::each(&status.candidates),
            cache_bytes: status.cache.total(),
            settings: (&status.settings).into(),
            live: json!({ "sessions": status.live.count, "sizeBytes": status.live.bytes }),
            archived: json!({
                "sessions": status.archived.count,
                "sizeBytes": status.archived.bytes,
                "packages": status.packages.count,
                "storedBytes": status.packages.bytes,
                "savedBytes": status.saved,
            }),
            next_auto_archive: app.schedule.next().map(|at| format_iso(to_millis(at))),
            problems: wire::problems(&status.problems),
        })
    })
    .await
}

/// Space and tokens, in groups.
pub async fn stats(State(app): Shared, mut params: Params) -> Reply {
    let by = params.parsed("by", "project, month, agent or model", StatsBy::from_name)?.unwrap_or(StatsBy::Project);
    let minutes: Option<i16> = params.parsed("utcOffset", "a number of minutes", |text| text.parse().ok())?;
    params.finish()?;
    let query = StatsQuery::new(by).utc_offset(move |_| 60 * i32::from(minutes.unwrap_or(0)));
    app.search(move |app, control| json(&wire::Stats::from(&app.store.stats(&query, control)?))).await
}
