//! `init`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use pwarc_store::Store;
use serde_json::json;
use session_backup::{InitOptions, place};

use crate::context::{Context, Exit};
use crate::ui;

#[derive(clap::Args)]
pub struct Init {
    /// A folder, or a bucket such as s3://bucket/prefix
    place: String,
    /// The file of the secret key; it is made if it is missing and the backup is new
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Leave out the projects in or below this folder; may be repeated, and is remembered
    #[arg(long, value_name = "DIR")]
    exclude: Vec<PathBuf>,
    /// Undo an earlier --exclude of this folder
    #[arg(long, value_name = "DIR")]
    include: Vec<PathBuf>,
    /// This machine's name in lists [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

impl Init {
    pub fn run(self, store: &Store, context: &Context) -> Result<Exit> {
        ensure!(
            !pwarc_any::holds_secret_key(self.key.as_os_str()),
            "--key takes the name of a file, not the key itself"
        );
        let options = InitOptions::new(self.place, self.key).machine(self.machine);
        let options = self.exclude.into_iter().fold(options, InitOptions::exclude);
        let options = self.include.into_iter().fold(options, InitOptions::include);
        let done = session_backup::init(store.environment(), &options, &super::variables(), &context.control)?;
        let settings = &done.settings;
        let place = place::display_name(settings.place());
        let key = settings.key_file().to_string_lossy();
        if context.json {
            ui::json(&json!({
                "place": place,
                "key": key,
                "madeKey": done.made_key,
                "joined": done.joined,
                "machine": settings.machine(),
                "excluded": settings.excluded(),
            }))?;
        } else {
            let verb = if done.joined { "joined the" } else { "started a" };
            ui::note(format_args!("{verb} backup at {place}, as the machine {}", settings.machine()));
            ui::note(format_args!("{} {key} opens it", if done.made_key { "the new key" } else { "the key" }));
            settings.excluded().iter().for_each(|folder| ui::note(format_args!("projects in {folder} are left out")));
            let restore = if done.joined { "; `pwarc backup restore --all` fetches what is there" } else { "" };
            ui::note(format_args!("next: `pwarc backup` stores this machine's sessions{restore}"));
        }
        if !done.joined {
            ui::note(format_args!(
                "Keep a copy of {key} elsewhere, such as in a password manager. Without it nothing can be restored."
            ));
        }
        Ok(Exit::Done)
    }
}
