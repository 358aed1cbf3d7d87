//! `pwarc chatbox`: backups of the Chatbox app.

mod inspect;
mod write;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chatbox_backup::{Backup, ErrorKind, FolderStore, ImportOptions, Item};
use pwarc_core::fs::Existing;
use serde_json::json;

pub use self::inspect::FORMAT;
use self::write::Writing;
use crate::context::{Context, Exit};
use crate::output::FORCE_HINT;
use crate::ui;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Import a backup into a folder of plain files, whole or not at all
    Import {
        #[command(flatten)]
        input: Input,
        /// The folder; it is made if it is missing
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
        /// Replace chats that have the same id, and the copilots and memories, as Chatbox does [default: merge them]
        #[arg(long)]
        replace: bool,
        /// Make every check, say what would change, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Write a backup of a folder that backups were imported into
    Export {
        /// The folder
        dir: PathBuf,
        #[command(flatten)]
        writing: Writing,
    },
    /// Write a backup again: upgrade a legacy or re-zipped one, strip its keys, or pick chats
    Convert {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        writing: Writing,
    },
    /// Join backups without losing a message
    Merge {
        /// The backups; where nothing else decides, as for settings, the earlier one wins
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        blobs: Blobs,
        #[command(flatten)]
        writing: Writing,
    },
    /// Write chats as Markdown, with their images and attachments beside them
    Markdown {
        #[command(flatten)]
        input: Input,
        /// The folder to write into
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        /// Write only this chat; may be repeated
        #[arg(long = "session", value_name = "ID")]
        sessions: Vec<String>,
        /// Replace files that exist
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Input {
    /// A ZIP backup, or a legacy JSON one
    file: PathBuf,
    #[command(flatten)]
    blobs: Blobs,
}

#[derive(clap::Args)]
pub struct Blobs {
    /// The app's chatbox-blobs folder, for the images and attachments that a legacy backup lacks
    #[arg(long, value_name = "DIR")]
    blobs: Option<PathBuf>,
}

impl Blobs {
    fn open(&self, file: &Path, context: &Context) -> Result<Backup> {
        let mut backup = Backup::open(file, &context.control)?;
        if let Some(folder) = &self.blobs {
            let found = ui::count(backup.fill_in_blobs(folder, &context.control)?, "resource", "resources");
            ui::note(format_args!("{}: took {found} from {}", file.display(), folder.display()));
        }
        Ok(backup)
    }
}

impl Input {
    fn open(&self, context: &Context) -> Result<Backup> {
        self.blobs.open(&self.file, context)
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let control = &context.control;
        match self {
            Self::Import { input, into, replace, dry_run } => {
                import(&input.open(context)?, &into, replace, dry_run, context)
            }
            Self::Export { dir, writing } => {
                let store = FolderStore::open(dir, control)?;
                writing.run(context, |out, options| chatbox_backup::export(&store, out, options, control))
            }
            Self::Convert { input, writing } => {
                let backup = input.open(context)?;
                writing.run(context, |out, options| chatbox_backup::convert(&backup, out, options, control))
            }
            Self::Merge { files, blobs, writing } => {
                let backups = files.iter().map(|file| blobs.open(file, context)).collect::<Result<Vec<_>>>()?;
                writing.run(context, |out, options| chatbox_backup::merge(&backups, out, options, control))
            }
            Self::Markdown { input, output, sessions, force } => {
                let existing = if force { Existing::Replace } else { Existing::Refuse };
                let written =
                    chatbox_backup::write_markdown(&input.open(context)?, &sessions, &output, existing, control)?;
                if written.missing > 0 {
                    let missing = ui::count(written.missing, "resource", "resources");
                    ui::note(format_args!("warning: the backup lacks {missing}; the pages mark their places"));
                }
                ui::note(format_args!("wrote {}: {}", output.display(), contents(written.pages.len(), written.files)));
                if context.json {
                    ui::json(
                        &json!({ "pages": written.pages, "resources": written.files, "missing": written.missing }),
                    )?;
                }
                Ok(Exit::Done)
            }
        }
    }
}

fn import(backup: &Backup, into: &Path, replace: bool, dry_run: bool, context: &Context) -> Result<Exit> {
    let store = FolderStore::open_or_new(into, &context.control)?;
    let options = ImportOptions::new().replace(replace).dry_run(dry_run);
    let done = chatbox_backup::import(backup, &store, &options, &context.control)?;
    backup.remarks().iter().chain(&done.remarks).for_each(|remark| ui::note(format_args!("warning: {remark}")));
    for place in &done.dropped_keys {
        ui::note(format_args!("warning: the key in {place} is not kept, because the backup gives it another host"));
    }
    if done.pruned > 0 {
        let references = ui::count(done.pruned, "reference", "references");
        ui::note(format_args!("warning: pruned {references} to content that the backup lacks"));
    }
    ui::note(format_args!(
        "{} into {}: {} added, {} {}, {} kept in both versions, {} unchanged; {} added",
        if dry_run { "would import" } else { "imported" },
        into.display(),
        ui::count(done.added, "chat", "chats"),
        done.replaced,
        if replace { "replaced" } else { "grown" },
        done.diverged,
        done.unchanged,
        ui::count(done.blobs, "resource", "resources"),
    ));
    if context.json {
        ui::json(&json!({
            "added": done.added,
            "replaced": done.replaced,
            "diverged": done.diverged,
            "unchanged": done.unchanged,
            "resources": done.blobs,
            "renamedKeys": done.renamed_keys,
            "pruned": done.pruned,
            "droppedKeys": done.dropped_keys,
            "warnings": done.remarks,
        }))?;
    }
    Ok(Exit::Done)
}

fn contents(chats: usize, resources: usize) -> String {
    format!("{}, {}", ui::count(chats, "chat", "chats"), ui::count(resources, "resource", "resources"))
}

fn names(items: &[Item]) -> Vec<String> {
    items.iter().map(Item::to_string).collect()
}

pub fn explain(error: &anyhow::Error) -> Option<(Exit, Option<&'static str>)> {
    let error: &chatbox_backup::Error = error.downcast_ref()?;
    let in_one_chat =
        error.entry().is_some_and(|entry| entry.starts_with("session:") || entry.starts_with("sessions/"));
    Some(match error.kind() {
        ErrorKind::Damaged if in_one_chat => {
            (Exit::Negative, Some("`pwarc chatbox convert --skip-broken` keeps whatever is sound"))
        }
        ErrorKind::Damaged | ErrorKind::NotABackup | ErrorKind::Limit => (Exit::Negative, None),
        ErrorKind::NotFound => (Exit::Negative, Some("`pwarc list FILE` shows the ids")),
        ErrorKind::Ambiguous => (Exit::Failed, Some("give more of the id")),
        _ => (Exit::Failed, (error.io_kind() == Some(io::ErrorKind::AlreadyExists)).then_some(FORCE_HINT)),
    })
}
