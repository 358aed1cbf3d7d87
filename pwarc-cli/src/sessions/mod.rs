//! `pwarc sessions`: the store of archived sessions, and the live ones beside it.

mod archive;
pub mod delete;
mod launch;
pub mod list;
pub mod local_time;
mod pager;
pub mod restore;
mod search;
pub mod serve;
mod show;
mod stats;
mod status;
mod table;

use std::ffi::OsString;
use std::path::PathBuf;

use agent_session::Agent;
use anyhow::Result;
use pwarc_core::time::format_iso;
use pwarc_store::{ErrorKind, Failure, Problem, Session, Store, StoreOptions};
use serde_json::json;

use crate::context::{Context, Exit, report};
use crate::ui;

/// `--store` and `--sessions`.
#[derive(clap::Args)]
pub struct Places {
    /// The store: the folder that holds the archived sessions [default: ~/.pi/agent/pwarc]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    store: Option<PathBuf>,
    /// The folder of Pi's sessions, if Pi is started with --session-dir [default: where Pi looks]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    sessions: Option<PathBuf>,
}

impl Places {
    pub fn open(&self, context: &Context) -> Result<Store> {
        let environment = crate::environment::environment()?;
        let options = StoreOptions::new().store(self.store.clone()).sessions(self.sessions.clone());
        let store = Store::open(
            &environment,
            &options.packages(pwarc_any::package::options(&context.control)),
            &context.control,
        )?;
        if self.sessions.is_some() && !pwarc_core::fs::exists(store.sessions_root(), &context.control).unwrap_or(true) {
            ui::note(format_args!("warning: {} does not exist", store.sessions_root().display()));
        }
        Ok(store)
    }

    /// These options as they were given, for a command line that we suggest.
    fn arguments(&self, store: &Store) -> Vec<OsString> {
        let mut arguments = Vec::new();
        if self.store.is_some() {
            arguments.extend(["--store".into(), store.root().into()]);
        }
        if self.sessions.is_some() {
            arguments.extend(["--sessions".into(), store.sessions_root().into()]);
        }
        arguments
    }
}

const TERMS: &str = "\
A session is one conversation with a coding agent: Claude Code, Codex, Pi, Gemini CLI or Copilot CLI. It is live in \
the agent's own folder, or archived in the store, a folder of compressed packages. Its project is the folder in which \
the agent ran.";

#[derive(clap::Args)]
#[command(after_help = TERMS)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    places: Places,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how much is live and archived, and what is old or large enough to archive
    Status,
    /// List live and archived sessions, latest first
    List(list::List),
    /// Find live and archived sessions by their words, best match first
    Search(search::Search),
    /// Print a conversation as its agent would resume it
    Show(show::Show),
    /// Write a session as its original lines, or as Markdown
    Export(show::Export),
    /// Add up the space and the tokens of live and archived sessions
    Stats(stats::Stats),
    /// Move old or large sessions into the store
    Archive(archive::Archive),
    /// Move archived sessions back to where their agent finds them
    Restore(restore::Restore),
    /// Continue a session in its agent, restoring it first if it is archived
    Resume(restore::Resume),
    /// Delete archived sessions, for good
    Delete(delete::Delete),
    /// Read the whole store, and repair the damage that can be repaired
    Verify,
    /// Leave sessions out of lists and searches; their files are not touched
    Hide(Ids),
    /// Undo `hide`
    Unhide(Ids),
    /// Show the size of the store's cache, which holds the search index
    Cache {
        /// Empty it; it is rebuilt when it is needed
        #[arg(long)]
        clear: bool,
    },
}

#[derive(clap::Args)]
struct Ids {
    /// The sessions' ids, or unique prefixes of them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = &self.places.open(context)?;
        match self.action {
            Action::Status => status::status(store, context),
            Action::List(list) => list.run(store, context),
            Action::Search(search) => search.run(store, context),
            Action::Show(show) => show.run(store, context),
            Action::Export(export) => export.run(store, context),
            Action::Stats(stats) => stats.run(store, context),
            Action::Archive(archive) => archive.run(store, context),
            Action::Restore(restore) => restore.run(store, context),
            Action::Resume(resume) => resume.run(store, &self.places, context),
            Action::Verify => status::verify(store, context),
            Action::Delete(delete) => delete.run(store, context),
            Action::Hide(Ids { ids }) => hide(store, &ids, true, context),
            Action::Unhide(Ids { ids }) => hide(store, &ids, false, context),
            Action::Cache { clear } => status::cache(store, clear, context),
        }
    }
}

fn hide(store: &Store, ids: &[String], hidden: bool, context: &Context) -> Result<Exit> {
    let ids = store.set_hidden(ids, hidden, &context.control)?;
    if context.json {
        ui::json(&json!({"ids": ids, "hidden": hidden}))?;
    } else {
        ui::note(format_args!("{} {}", if hidden { "hid" } else { "unhid" }, sessions(ids.len())));
    }
    Ok(Exit::Done)
}

fn parse_agent(name: &str) -> Result<Agent, String> {
    let names: Vec<_> = Agent::ALL.iter().map(|agent| agent.name()).collect();
    Agent::from_name(name).ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

/// A number of sessions and their size, such as `3 sessions, 1.50 MiB`.
fn amount(all: &[Session]) -> String {
    let bytes = all.iter().map(|session| session.size).fold(0, u64::saturating_add);
    format!("{}, {}", sessions(all.len()), ui::bytes(bytes))
}

/// The words that add a number of companion files to a sentence about sessions.
fn with_companions(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", with {}", ui::count(count, "companion file", "companion files")) }
}

fn report_left_behind(paths: &[PathBuf]) {
    paths.iter().for_each(|path| ui::note(format_args!("{} is not archived, and stays", path.display())));
}

/// Names the keys in the store's settings that look mistyped.
fn warn_of_settings(store: &Store, context: &Context) -> Result<()> {
    store.settings_warnings(&context.control)?.iter().for_each(|warning| ui::note(format_args!("warning: {warning}")));
    Ok(())
}

/// A time in UTC, to the minute.
fn minute(millis: i64) -> String {
    format_iso(millis.max(0))[.."2026-01-01T00:00".len()].replace('T', " ")
}

pub fn sessions(count: usize) -> String {
    ui::count(count, "session", "sessions")
}

/// Names what could not be read. The answer stands for the rest.
fn warn(problems: &[Problem]) {
    problems.iter().for_each(|problem| ui::note(format_args!("warning: {}", problem.error)));
    if problems.iter().any(|problem| problem.error.kind() == ErrorKind::Damaged) {
        ui::note(format_args!("hint: {SALVAGE_HINT}"));
    }
}

/// Prints the failures of a batch, and gives the worst exit status among them.
fn report_failures(failed: Vec<Failure>) -> Exit {
    failed.into_iter().map(|failure| report(&failure.error.into())).max().unwrap_or(Exit::Done)
}

const SALVAGE_HINT: &str = "`pwarc salvage PACKAGE -o NEW` saves the entries that are still whole";

/// What an error of the store means for the exit status, and the next step.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    Some(match error.downcast_ref::<pwarc_store::Error>()?.kind() {
        ErrorKind::NotFound => (Exit::Negative, Some("`pwarc sessions list` shows the ids")),
        ErrorKind::Damaged => (Exit::Negative, Some(SALVAGE_HINT)),
        ErrorKind::Conflict => (Exit::Negative, None),
        _ => (Exit::Failed, None),
    })
}
