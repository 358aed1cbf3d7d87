//! Archiving, restoring and deleting.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_server::wire;
use pwarc_store::{ArchiveOptions, DeletePlan, RestoreOptions, Store};
use serde::Deserialize;
use ts_rs::TS;

use super::{AgentName, session_ids};
use crate::failure::{Failure, Result};
use crate::job::{Job, Reply};
use crate::package::Preset;
use crate::request::{NoOptions, Partial};
use crate::strings::JsString;

fn first_error(failed: Vec<pwarc_store::Failure>) -> Option<pwarc_store::Error> {
    failed.into_iter().next().map(|failure| failure.error)
}

#[derive(Deserialize, TS)]
pub struct PassRequest {
    #[ts(as = "Partial<ArchiveSettings>")]
    options: ArchiveSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ArchiveSettings {
    /// Takes these sessions, of any agent, age and size, in place of those that are due. It must not be empty.
    ids: Option<Vec<JsString>>,
    /// A session is due after this many days without activity. The default is the store's setting, or else 90.
    age_days: Option<f64>,
    /// A session is due above this many MiB. The default is the store's setting, or else 20.
    max_live_size_mb: Option<f64>,
    /// Takes what is due of these agents. The default is the store's setting, or else Pi.
    agents: Option<Vec<AgentName>>,
    /// Makes a backup: leaves the originals in place, and copies open sessions too.
    keep: bool,
    preset: Option<Preset>,
}

impl ArchiveSettings {
    fn into_options(self) -> Result<ArchiveOptions> {
        // The library takes an empty list for the automatic pass, which a caller whose selection is empty does not mean.
        if self.ids.as_ref().is_some_and(Vec::is_empty) || self.agents.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::invalid("options.ids and options.agents must not be empty; leave them out instead"));
        }
        let options = ArchiveOptions::new()
            .ids(session_ids(&self.ids.unwrap_or_default()))
            .agents(self.agents.into_iter().flatten().map(|agent| agent.0))
            .age_days(self.age_days)
            .max_size_mb(self.max_live_size_mb)
            .keep(self.keep);
        Ok(match self.preset {
            Some(preset) => options.compression(preset.compression()),
            None => options,
        })
    }
}

pub fn plan_archive(job: &Job<'_>, request: PassRequest) -> Result<Reply<wire::ArchivePlan<'static>>> {
    let plan = job.target::<Store>()?.plan_archive(&request.options.into_options()?, job.control())?;
    let reply: Reply<wire::ArchivePlan<'static>> = Reply::of(&wire::ArchivePlan::from(&plan))?;
    reply.unless_failed(first_error(plan.failed))
}

pub fn archive(job: &Job<'_>, request: PassRequest) -> Result<Reply<wire::ArchiveReport<'static>>> {
    let report = job.target::<Store>()?.archive(&request.options.into_options()?, job.control())?;
    let reply: Reply<wire::ArchiveReport<'static>> = Reply::of(&wire::ArchiveReport::from(&report))?;
    reply.unless_failed(first_error(report.failed))
}

#[derive(Deserialize, TS)]
pub struct RestoreRequest {
    ids: Vec<JsString>,
    #[ts(as = "Partial<RestoreSettings>")]
    options: RestoreSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct RestoreSettings {
    /// Leaves the archived copies in the store.
    keep: bool,
    /// Puts the files into this folder, and not where their agent finds them.
    to: Option<PathBuf>,
    /// For each folder of projects on the old machine, its path on this one.
    map: BTreeMap<String, PathBuf>,
    /// Says what would be restored, and changes nothing.
    dry_run: bool,
}

pub fn restore(job: &Job<'_>, request: RestoreRequest) -> Result<Reply<wire::Restoration<'static>>> {
    let store = job.target::<Store>()?;
    let ids = session_ids(&request.ids);
    let RestoreSettings { keep, to, map, dry_run } = request.options;
    let mut options = RestoreOptions::new().keep(keep).to(to);
    for (old, new) in map {
        if !pwarc_core::names::is_absolute_anywhere(&old) {
            return Err(Failure::invalid(format_args!("options.map: {old:?} is not an absolute path")));
        }
        options = options.map(old, new);
    }
    let reply: Reply<wire::Restoration<'static>>;
    let failed = if dry_run {
        let plan = store.plan_restore(&ids, options, job.control())?;
        reply = Reply::of(&wire::Restoration::from(&plan))?;
        plan.failed
    } else {
        let report = store.restore(&ids, options, job.control())?;
        reply = Reply::of(&wire::Restoration::from(&report))?;
        report.failed
    };
    reply.unless_failed(first_error(failed))
}

#[derive(Deserialize, TS)]
pub struct DeleteRequest {
    ids: Vec<JsString>,
    #[serde(rename = "options")]
    _options: NoOptions,
}

/// A plan that waits for the caller's confirmation, with the store that it is for.
struct PendingDeletion {
    store: Arc<Store>,
    plan: Mutex<DeletePlan>,
}

/// Plans a deletion. If one of the ids cannot be deleted, this fails, and so none is.
pub fn plan_delete(job: &Job<'_>, request: DeleteRequest) -> Result<Reply<wire::Deletion<'static>>> {
    let store = job.target::<Store>()?;
    let mut plan = store.plan_delete(&session_ids(&request.ids), job.control())?;
    let reply: Reply<wire::Deletion<'static>> = Reply::of(&wire::Deletion::new(&plan, true))?;
    let reply = reply.unless_failed(first_error(std::mem::take(&mut plan.failed)))?;
    Ok(reply.with_handle(PendingDeletion { store, plan: Mutex::new(plan) }))
}

pub fn apply_delete(job: &Job<'_>, (): ()) -> Result<Reply<wire::Deletion<'static>>> {
    let pending = job.target::<PendingDeletion>()?;
    let plan = std::mem::take(&mut *pending.plan.lock().unwrap_or_else(PoisonError::into_inner));
    let report = pending.store.apply_delete(plan, job.control())?;
    let reply: Reply<wire::Deletion<'static>> = Reply::of(&wire::Deletion::new(&report, false))?;
    reply.unless_failed(first_error(report.failed))
}
