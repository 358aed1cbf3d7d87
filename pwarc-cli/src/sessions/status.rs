//! `status`, `verify` and `cache`: the state of the store as a whole.

use agent_session::Agent;
use anyhow::Result;
use pwarc_core::time::format_iso;
use pwarc_server::wire;
use pwarc_store::{Expiring, Status, Store, Total};
use serde_json::json;

use super::{sessions, warn, warn_of_settings};
use crate::context::{Context, Exit};
use crate::ui;

const DAY_SECONDS: u64 = 24 * 60 * 60;

pub fn status(store: &Store, context: &Context) -> Result<Exit> {
    let status = store.status(&context.control)?;
    let (backup_age, backup_time) = crate::backup::last_backup(store, context)?;
    if context.json {
        let mut json = serde_json::to_value(wire::Status::new(store, &status))?;
        json["lastBackup"] = backup_time;
        ui::json(&json)?;
    } else {
        ui::lines(status_lines(store, &status).into_iter().chain([format!("Backup    {backup_age}")]))?;
    }
    status.expiring.iter().for_each(warn_of_cleanup);
    warn_of_settings(store, context)?;
    warn(&status.problems);
    Ok(Exit::answer(status.problems.is_empty()))
}

fn status_lines(store: &Store, status: &Status) -> Vec<String> {
    let settings = &status.settings;
    let automatic = settings.archive_agents();
    let names = automatic.iter().copied().map(Agent::title).collect::<Vec<_>>().join(", ");
    let rule =
        format!("idle for over {} days, or larger than {} MiB", settings.archive_age_days, settings.max_live_size_mb);
    let due = status.candidates.iter().map(|session| session.size).collect();
    let mut lines = vec![
        format!("Store     {}", store.root().display()),
        format!("Sessions  {}", store.sessions_root().display()),
        format!("Live      {}", session_total(status.live)),
        format!("Archived  {}, in {}", session_total(status.archived), package_total(status.packages)),
        format!("Saved     {}", ui::bytes(status.saved)),
        format!("Cache     {}", ui::bytes(status.cache.total())),
        format!("Due       {} ({names}: {rule})", session_total(due)),
    ];
    if !status.skipped.is_empty() {
        lines.push(format!("Waiting   {} that are due but in use or just changed", status.skipped.len()));
    }
    for (agent, total) in status.old.iter().filter(|(agent, _)| !automatic.contains(agent)) {
        let keep = if agent.files().profile().allows_removal { "" } else { " --keep" };
        let command = format!("pwarc sessions archive --agent {agent}{keep}");
        lines.push(format!("Old       {} of {}, which `{command}` takes", session_total(*total), agent.title()));
    }
    lines
}

fn warn_of_cleanup(expiring: &Expiring) {
    ui::note(format_args!(
        "warning: {} deletes sessions after {} days, and the store has no copy of {}; the first may go from {}",
        expiring.agent.title(),
        expiring.cleanup_age.as_secs() / DAY_SECONDS,
        sessions(expiring.sessions.count as usize),
        &format_iso(expiring.first.max(0))[.."2026-01-01".len()],
    ));
    ui::note(format_args!("hint: `pwarc sessions archive --agent {} --age-days 0 --keep` copies them", expiring.agent));
}

fn session_total(total: Total) -> String {
    format!("{}, {}", sessions(total.count as usize), ui::bytes(total.bytes))
}

fn package_total(total: Total) -> String {
    format!("{}, {}", ui::count(total.count as usize, "package", "packages"), ui::bytes(total.bytes))
}

pub fn verify(store: &Store, context: &Context) -> Result<Exit> {
    let verification = store.verify(&context.control)?;
    if context.json {
        ui::json(&json!({
            "ok": verification.is_sound(),
            "packages": wire::Total::from(&verification.packages),
            "sessions": verification.sessions,
            "repaired": wire::paths(&verification.repaired),
            "protected": wire::paths(&verification.protected),
            "problems": wire::problems(&verification.problems),
        }))?;
    } else {
        let mut lines: Vec<_> =
            verification.repaired.iter().map(|path| format!("repaired {}", path.display())).collect();
        if !verification.protected.is_empty() {
            lines.push(format!("wrote parity for {}", ui::count(verification.protected.len(), "package", "packages")));
        }
        let verdict = if verification.is_sound() { "ok" } else { "damaged" };
        lines.push(format!(
            "{verdict}: {} in {}",
            sessions(verification.sessions),
            package_total(verification.packages)
        ));
        ui::lines(lines)?;
    }
    warn(&verification.problems);
    Ok(Exit::answer(verification.is_sound()))
}

pub fn cache(store: &Store, clear: bool, context: &Context) -> Result<Exit> {
    let usage = if clear { store.clear_cache(&context.control) } else { store.cache_usage(&context.control) }?;
    if context.json {
        ui::json(&json!({
            "cacheBytes": usage.total(),
            "catalogBytes": usage.catalog,
            "extractedBytes": usage.extracted,
            "cleared": clear,
        }))?;
    } else if clear {
        ui::note(format_args!("cleared {}", ui::bytes(usage.total())));
    } else {
        ui::lines([
            format!("Catalog and search text  {}", ui::bytes(usage.catalog)),
            format!("Decoded sessions         {}", ui::bytes(usage.extracted)),
        ])?;
    }
    Ok(Exit::Done)
}
