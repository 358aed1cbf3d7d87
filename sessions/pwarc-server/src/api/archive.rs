//! The routes that plan and run archiving.

use agent_session::Agent;
use axum::extract::State;
use axum::http::StatusCode;
use pwarc_store::{ArchiveOptions, ArchiveReport};
use serde::Deserialize;
use serde_json::json;

use super::input::{Body, Ids};
use super::reply::{batch, json};
use crate::app::{Reply, Shared};
use crate::failure::Failure;
use crate::wire;

/// The number of hexadecimal digits in a plan's id.
const PLAN_ID_LEN: usize = 16;

/// The body of both routes: which sessions to archive.
#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Choice {
    ids: Option<Ids>,
    agent: Option<String>,
    age_days: Option<f64>,
    max_live_size_mb: Option<f64>,
    #[serde(default)]
    keep: bool,
    /// The id of an earlier plan, in place of all the other keys.
    plan: Option<String>,
}

impl Choice {
    fn into_options(self) -> Result<ArchiveOptions, Failure> {
        let unknown = |name| Failure::bad_request(format!("agent must be an agent's name or all, not {name:?}"));
        let agents = match self.agent.as_deref() {
            None => Vec::new(),
            Some("all") => Agent::ALL.to_vec(),
            Some(name) => vec![Agent::from_name(name).ok_or_else(|| unknown(name))?],
        };
        Ok(ArchiveOptions::new()
            .ids(self.ids.into_iter().flat_map(|ids| ids.0))
            .agents(agents)
            .age_days(self.age_days)
            .max_size_mb(self.max_live_size_mb)
            .keep(self.keep))
    }
}

pub async fn plan(State(app): Shared, Body(choice): Body<Choice>) -> Reply {
    if choice.plan.is_some() {
        return Err(Failure::bad_request("only archive/run takes a plan"));
    }
    let options = choice.into_options()?;
    app.read(move |app, control| {
        let plan = app.store.plan_archive(&options, control)?;
        let id = pwarc_core::fs::random_hex(PLAN_ID_LEN).map_err(Failure::internal)?;
        let reply = json(&json!({
            "id": id,
            "sessions": wire::each::<_, wire::Session>(&plan.sessions),
            "skipped": wire::each::<_, wire::Skipped>(&plan.skipped),
            "leftBehind": wire::paths(&plan.left_behind),
            "failed": wire::each::<_, wire::Failure>(&plan.failed),
            "problems": wire::problems(&plan.problems),
        }));
        app.plans.keep(id, plan);
        reply
    })
    .await
}

pub async fn run(State(app): Shared, Body(mut choice): Body<Choice>) -> Reply {
    let Some(id) = choice.plan.take() else {
        let options = choice.into_options()?;
        return app.change(move |app, control| describe(&app.store.archive(&options, control)?)).await;
    };
    if choice != Choice::default() {
        return Err(Failure::bad_request("a plan cannot be combined with other keys"));
    }
    let gone = || Failure::new(StatusCode::NOT_FOUND, "that plan has been applied or has expired; make a new one");
    let plan = app.plans.take(&id).ok_or_else(gone)?;
    app.change(move |app, control| describe(&app.store.apply_archive(plan, control)?)).await
}

fn describe(report: &ArchiveReport) -> Reply {
    let names: Vec<_> = report.packages.iter().map(|(name, _)| name).collect();
    let body = json!({
        "archived": report.archived.len() + report.unchanged.len(),
        "deleted": report.removed,
        "packageName": names.first(),
        "packageNames": names,
        "sizeBytes": report.packages.iter().map(|(_, size)| size).sum::<u64>(),
        "candidates": report.candidates,
        "skippedIds": report.skipped.iter().map(|skipped| &skipped.session.id).collect::<Vec<_>>(),
        "skipped": wire::each::<_, wire::Skipped>(&report.skipped),
        "companions": report.companions,
        "leftBehind": wire::paths(&report.left_behind),
        "problems": wire::problems(&report.problems),
    });
    batch(body, &report.failed)
}
