//! `list` and `restore`.

use anyhow::{Result, ensure};
use pwarc_core::time::format_iso;
use pwarc_server::wire;
use pwarc_store::{Agent, Outcome};
use serde_json::{Value, json};
use session_backup::{BackedUp, MemoryOutcome, RestoreReport, Selection, Vault};

use super::{key, messages, report_all};
use crate::context::{Context, Exit};
use crate::sessions::list::Filters;
use crate::sessions::local_time::minute;
use crate::sessions::restore::{Maps, explain};
use crate::sessions::sessions;
use crate::ui;

/// The most characters of a title in the table.
const TITLE_WIDTH: usize = 60;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filters: Filters,
}

impl List {
    pub fn run(self, vault: &Vault<'_>, context: &Context) -> Result<Exit> {
        let mut listing = vault.list(&key(vault, context)?, &self.filters.filter(), &context.control)?;
        listing.sessions.truncate(self.filters.limit());
        if context.json {
            ui::json(&listing.sessions.iter().map(describe).collect::<Value>())?;
        } else if listing.sessions.is_empty() {
            ui::note("no sessions");
        } else {
            let headings = ["ID", "AGENT", "STATE", "ACTIVE", ">SIZE", "MACHINE", "PROJECT", "TITLE"];
            ui::table(headings, listing.sessions.iter().map(row))?;
        }
        Ok(report_all(listing.problems))
    }
}

fn row(session: &BackedUp) -> [String; 8] {
    [
        session.id.clone(),
        session.agent.map_or("", Agent::name).to_owned(),
        if session.archived { "archived" } else { "live" }.to_owned(),
        minute(session.last_activity),
        ui::bytes(session.size),
        session.machines.join(","),
        session.project.clone().unwrap_or_default(),
        session.title.as_deref().unwrap_or("").chars().take(TITLE_WIDTH).collect(),
    ]
}

pub fn describe(session: &BackedUp) -> Value {
    json!({
        "sessionId": session.id,
        "agent": session.agent.map(Agent::name),
        "title": session.title,
        "cwd": session.project,
        "machines": session.machines,
        "lastActivity": format_iso(session.last_activity),
        "saved": format_iso(session.saved),
        "sizeBytes": session.size,
        "archived": session.archived,
        "olderVersions": session.older_versions,
    })
}

#[derive(clap::Args)]
pub struct Restore {
    /// The sessions' ids, or unique prefixes of them
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every session that passes the filters; archived ones stay archived
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Also fetch the versions from before a file was rewritten or shortened, into the store
    #[arg(long)]
    older: bool,
    #[command(flatten)]
    maps: Maps,
    #[command(flatten)]
    filters: Filters,
}

impl Restore {
    pub fn run(self, vault: &Vault<'_>, context: &Context) -> Result<Exit> {
        let has_filters = self.filters != Filters::default();
        ensure!(
            self.all || has_filters || !self.ids.is_empty(),
            "name some sessions, or give --all or a filter such as --project ."
        );
        ensure!(self.ids.is_empty() || !has_filters, "the filters choose among all sessions; give no ids with them");
        let selection = match self.ids.is_empty() {
            true => Selection::all(self.filters.filter().with_hidden(true)).limit(self.filters.limit()),
            false => Selection::ids(&self.ids),
        };
        let selection = selection.older_versions(self.older).options(self.maps.options());
        let done = vault.restore(&key(vault, context)?, &selection, &context.control)?;
        if context.json {
            ui::json(&restore_json(&done))?;
        } else {
            print_restore(&done, context)?;
        }
        for failure in &done.not_placed {
            let key = &failure.id;
            ui::note(format_args!("error: {}", failure.error));
            ui::note(format_args!(
                "hint: what is here is unchanged, and resumes as before. The fetched copy is in the store: \
                 `pwarc sessions show {key}` reads it, and `pwarc sessions restore {key} --to DIR` writes it out"
            ));
        }
        Ok(Exit::answer(done.not_placed.is_empty()).max(report_all(done.failed)))
    }
}

fn restore_json(done: &RestoreReport) -> Value {
    let memory = done.memory.iter().map(|file| match &file.outcome {
        MemoryOutcome::Beside(beside) => {
            json!({"path": file.path.to_string_lossy(), "beside": beside.to_string_lossy()})
        }
        _ => json!({"path": file.path.to_string_lossy()}),
    });
    json!({
        "restored": wire::each::<_, wire::Restored>(&done.restored),
        "archived": done.archived,
        "unchanged": done.unchanged,
        "notPlaced": wire::each::<_, wire::Failure>(&done.not_placed),
        "otherVersions": done.other_versions,
        "haveOlderVersions": done.have_older_versions,
        "memory": memory.collect::<Value>(),
        "failed": messages(&done.failed),
    })
}

fn print_restore(done: &RestoreReport, context: &Context) -> Result<()> {
    ui::lines(done.restored.iter().map(|restored| restored.path.display()))?;
    // A named session is listed even if it was live before, and is then counted among those that are here already.
    let written = done.restored.iter().filter(|restored| restored.outcome != Outcome::AlreadyThere);
    let mut parts = vec![format!("restored {}", sessions(written.count()))];
    parts.extend((done.archived > 0).then(|| format!("{} archived as before", done.archived)));
    parts.extend((done.unchanged > 0).then(|| format!("{} here already", done.unchanged)));
    parts.extend((!done.memory.is_empty()).then(|| ui::count(done.memory.len(), "memory file", "memory files")));
    ui::note(parts.join("; "));
    for file in &done.memory {
        if let MemoryOutcome::Beside(beside) = &file.outcome {
            ui::note(format_args!(
                "{} has other changes and stays; the fetched one is {}",
                file.path.display(),
                beside.display()
            ));
        }
    }
    for id in &done.other_versions {
        ui::note(format_args!(
            "another version of {id} is archived in the store; `pwarc sessions list` shows it as ID@TAG"
        ));
    }
    if !done.have_older_versions.is_empty() {
        ui::note(format_args!(
            "the backup has older versions of {}; --older fetches them",
            sessions(done.have_older_versions.len())
        ));
    }
    explain(&done.restored, context);
    Ok(())
}
