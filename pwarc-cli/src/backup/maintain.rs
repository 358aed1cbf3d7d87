//! `check` and `forget`.

use anyhow::Result;
use serde_json::{Value, json};
use session_backup::{BackedUp, Vault};

use super::read::describe;
use super::{key, messages, report_all};
use crate::context::{Context, Exit};
use crate::sessions::delete::ask;
use crate::sessions::local_time::minute;
use crate::sessions::sessions;
use crate::ui;

pub fn check(vault: &Vault<'_>, context: &Context) -> Result<Exit> {
    let found = vault.check(&key(vault, context)?, &context.control)?;
    if context.json {
        ui::json(&json!({
            "ok": found.is_sound(),
            "objects": found.objects,
            "sizeBytes": found.bytes,
            "mended": found.mended,
            "damage": messages(&found.damage),
            "incomplete": found.incomplete,
            "holdsForgotten": found.holds_forgotten,
        }))?;
        return Ok(Exit::answer(found.is_sound()));
    }
    let mut lines: Vec<_> = found.mended.iter().map(|name| format!("repaired {name}")).collect();
    lines.extend(found.damage.iter().map(ToString::to_string));
    lines.extend(found.incomplete.iter().map(|id| format!("session {id} is not whole")));
    lines.extend(
        found
            .holds_forgotten
            .then(|| "data of a forgotten session is left; `pwarc backup forget` removes it".to_owned()),
    );
    let verdict = if found.is_sound() { "ok" } else { "not ok" };
    lines.push(format!("{verdict}: {}, {}", ui::count(found.objects, "object", "objects"), ui::bytes(found.bytes)));
    ui::lines(lines)?;
    if !found.incomplete.is_empty() {
        ui::note("hint: on each machine that still has these sessions, run this check and then `pwarc backup`");
    }
    Ok(Exit::answer(found.is_sound()))
}

#[derive(clap::Args)]
pub struct Forget {
    /// The sessions' ids; of a UUID, the first 8 characters are enough. With none, finish an earlier `forget`
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Forget {
    pub fn run(self, vault: &Vault<'_>, context: &Context) -> Result<Exit> {
        let key = key(vault, context)?;
        let plan = vault.plan_forget(&key, &self.ids, &context.control)?;
        let amount = sessions(plan.sessions.len());
        let line = |session: &BackedUp| {
            format!("{}  {}  {}", session.id, minute(session.last_activity), session.title.as_deref().unwrap_or(""))
        };
        let question = format!("Forget {amount} for good, and never back it up again?");
        if !self.yes
            && !plan.sessions.is_empty()
            && !ask(&format!("forgetting {amount}"), plan.sessions.iter().map(line), &question, context)?
        {
            ui::note("nothing was forgotten");
            return Ok(Exit::Negative);
        }
        let done = vault.forget(&key, &plan, &context.control)?;
        if context.json {
            let forgotten: Value = plan.sessions.iter().map(describe).collect();
            ui::json(&json!({"forgotten": forgotten, "packs": done.packs, "problems": messages(&done.problems)}))?;
        } else {
            ui::note(format_args!(
                "forgot {amount}, and cleared {}; local files stay",
                ui::count(done.packs, "object", "objects")
            ));
        }
        if !done.problems.is_empty() {
            ui::note("what follows cannot be read, and may still hold forgotten data");
        }
        Ok(report_all(done.problems))
    }
}
