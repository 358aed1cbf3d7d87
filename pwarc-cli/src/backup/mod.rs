//! `pwarc backup`: the encrypted off-site copy of every agent's sessions.

mod init;
mod maintain;
mod read;

use std::time::SystemTime;

use anyhow::Result;
use pwarc_core::time::{format_iso, to_millis};
use pwarc_store::Store;
use serde_json::{Value, json};
use session_backup::{Error, ErrorKind, Key, Place, Settings, Vault, place};

use crate::context::{Context, Exit, report};
use crate::sessions::local_time::minute;
use crate::sessions::{Places, sessions};
use crate::ui;

/// Back up every agent's sessions, encrypted, to a folder or a bucket
#[derive(clap::Args)]
#[command(
    after_help = "Run `pwarc backup init` once. After that, `pwarc backup` alone stores what is new. It needs no \
secret key and asks nothing, so it can run from cron. The other commands read the key from where `init` found it, or \
from --identity."
)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    places: Places,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a backup, or join this machine to one
    Init(init::Init),
    /// List the sessions in the backup, from all machines
    List(read::List),
    /// Fetch sessions, and put them where their agents resume them
    Restore(read::Restore),
    /// Read the whole backup, and repair what is damaged
    Check,
    /// Remove sessions from the backup for good, and never store them again
    Forget(maintain::Forget),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = &self.places.open(context)?;
        match self.action {
            None => back_up(&open(store, context)?, context),
            Some(Action::Init(init)) => init.run(store, context),
            Some(Action::List(list)) => list.run(&open(store, context)?, context),
            Some(Action::Restore(restore)) => restore.run(&open(store, context)?, context),
            Some(Action::Check) => maintain::check(&open(store, context)?, context),
            Some(Action::Forget(forget)) => forget.run(&open(store, context)?, context),
        }
    }
}

fn variables() -> place::Settings {
    place::Settings::from_vars(std::env::vars_os())
}

fn open<'a>(store: &'a Store, context: &Context) -> Result<Vault<'a>> {
    let settings = Settings::read(store.environment(), &context.control)?;
    let place = Place::open(settings.place(), &variables(), &context.control)?;
    Ok(Vault::new(store, settings, place)?)
}

/// The key that was named on the command line or in the environment, or else the one that `init` was given.
fn key(vault: &Vault<'_>, context: &Context) -> Result<Key> {
    if context.archives.has_identity() {
        return Ok(Key::new(context.archives.identity()?)?);
    }
    Ok(Key::read(vault.settings().key_file(), &context.control)?)
}

fn back_up(vault: &Vault<'_>, context: &Context) -> Result<Exit> {
    let done = vault.back_up(&context.control)?;
    if context.json {
        ui::json(&json!({
            "sessions": done.sessions,
            "changed": done.changed,
            "readBytes": done.read_bytes,
            "writtenBytes": done.written_bytes,
            "forgotten": done.forgotten,
            "forgottenMeanwhile": done.forgotten_meanwhile,
            "problems": messages(&done.problems),
        }))?;
    } else {
        let mut line = format!(
            "{}, {} new or changed; wrote {}",
            sessions(done.sessions),
            done.changed,
            ui::bytes(done.written_bytes)
        );
        if done.forgotten > 0 {
            line += &format!("; left out {} that had been forgotten", sessions(done.forgotten));
        }
        ui::lines([line])?;
    }
    for id in &done.forgotten_meanwhile {
        ui::note(format_args!(
            "warning: {id} was forgotten while this ran; `pwarc backup forget` removes what is left of it"
        ));
    }
    done.problems.iter().for_each(|problem| ui::note(format_args!("warning: {problem}")));
    Ok(Exit::answer(done.problems.is_empty() && done.forgotten_meanwhile.is_empty()))
}

fn messages(errors: &[Error]) -> Value {
    errors.iter().map(ToString::to_string).collect()
}

/// Prints `errors`, and gives the worst exit status among them.
fn report_all(errors: Vec<Error>) -> Exit {
    errors.into_iter().map(|error| report(&error.into())).max().unwrap_or(Exit::Done)
}

/// When this machine was last backed up: in words, and for JSON.
pub fn last_backup(store: &Store, context: &Context) -> Result<(String, Value)> {
    let Some(time) = session_backup::last_backup(store.environment(), &context.control)? else {
        let is_set_up = Settings::read(store.environment(), &context.control).is_ok();
        let words =
            if is_set_up { "none yet; `pwarc backup` makes one" } else { "none; `pwarc backup init` sets one up" };
        return Ok((words.to_owned(), Value::Null));
    };
    let minutes = usize::try_from((to_millis(SystemTime::now()) - time) / 60_000).unwrap_or(0);
    let age = match minutes {
        0..120 => ui::count(minutes, "minute", "minutes"),
        120..2880 => format!("{} hours", minutes / 60),
        _ => format!("{} days", minutes / 1440),
    };
    Ok((format!("{age} ago ({})", minute(time)), format_iso(time).into()))
}

/// What an error of the backup means for the exit status, and the next step.
pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    Some(match error.downcast_ref::<Error>()?.kind() {
        ErrorKind::NotSetUp => {
            (Exit::Failed, Some("connect its disk, or set one up with `pwarc backup init PLACE --key FILE`"))
        }
        ErrorKind::Key => {
            (Exit::Failed, Some("name the backup's key file with --key for `init`, and with --identity otherwise"))
        }
        ErrorKind::NotFound => (Exit::Negative, Some("`pwarc backup list` shows the ids")),
        ErrorKind::Damaged => (Exit::Negative, Some("`pwarc backup check` says what is affected")),
        _ => (Exit::Failed, None),
    })
}
