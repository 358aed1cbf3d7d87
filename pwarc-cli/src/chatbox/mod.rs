//! `pwarc chatbox`: backups of the Chatbox app.

mod inspect;
mod write;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chatbox_backup::{Backup, ErrorKind, FolderStore, ImportOptions, Item};
use pwarc_any::{Source, ensure_local};
use pwarc_core::fs::Existing;
use serde_json::json;

pub use self::inspect::list;
use self::write::Writing;
use crate::context::{Context, Exit, cause};
use crate::output::FORCE_HINT;
use crate::ui;

const RESCUE_HINT: &str = "`pwarc chatbox convert --skip-broken` keeps whatever is whole";
const IMAGES_HINT: &str = "to keep them, give convert, merge or import the option --blobs with the chatbox-blobs \
                           folder of the device that made the backup; or give --without-images to accept the loss";

pub const TERMS: &str = "\
Since version 1.22, Chatbox exports a ZIP file. A legacy backup is the JSON file of an earlier version. A resource \
is an image or attachment. To check a backup or to see its chats, run `pwarc verify FILE` or `pwarc list FILE`.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a backup to a folder in which you collect chats as plain files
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
    /// Write a backup of a folder that `import` has filled
    Export {
        /// The folder
        dir: PathBuf,
        #[command(flatten)]
        writing: Writing,
    },
    /// Write a new backup from an old one: remove its API keys, pick chats, rescue it or upgrade it
    Convert {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        writing: Writing,
    },
    /// Join backups without losing a message
    Merge {
        /// The backups; the settings are taken from the first that has any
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
    /// The backup, as a file or a URL: a ZIP file, or the legacy JSON file of Chatbox before 1.22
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
    /// Opens a backup, and fills in what it lacks from the folder.
    fn open(&self, file: &Path, salvage: bool, context: &Context) -> Result<(Backup, Source)> {
        let (mut backup, input) = pwarc_any::chatbox::open_input(file, salvage, &context.archives)?;
        if let Some(folder) = &self.blobs {
            let found = ui::count(backup.fill_in_blobs(folder, &context.control)?, "resource", "resources");
            ui::note(format_args!("{}: took {found} from {}", input.name, folder.display()));
        }
        Ok((backup, input))
    }
}

impl Input {
    fn open(&self, salvage: bool, context: &Context) -> Result<(Backup, Source)> {
        self.blobs.open(&self.file, salvage, context)
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let control = &context.control;
        match self {
            Self::Import { input, into, replace, dry_run } => {
                ensure_local(&into)?;
                import(&input.open(false, context)?.0, &into, replace, dry_run, context)
            }
            Self::Export { dir, writing } => {
                ensure_local(&dir)?;
                let store = FolderStore::open(dir, control)?;
                writing.run(&[], context, |out, options| chatbox_backup::export(&store, out, options, control))
            }
            Self::Convert { input, writing } => {
                let (backup, source) = input.open(writing.skip_broken, context)?;
                writing.run(&[source], context, |out, options| chatbox_backup::convert(&backup, out, options, control))
            }
            Self::Merge { files, blobs, writing } => {
                let (backups, sources): (Vec<_>, Vec<_>) =
                    files.iter().map(|file| blobs.open(file, writing.skip_broken, context)).collect::<Result<_>>()?;
                writing.run(&sources, context, |out, options| chatbox_backup::merge(&backups, out, options, control))
            }
            Self::Markdown { input, output, sessions, force } => {
                let existing = if force { Existing::Replace } else { Existing::Refuse };
                ensure_local(&output)?;
                markdown(&input.open(false, context)?.0, &sessions, &output, existing, context)
            }
        }
    }
}

fn markdown(
    backup: &Backup,
    sessions: &[String],
    folder: &Path,
    existing: Existing,
    context: &Context,
) -> Result<Exit> {
    let written = chatbox_backup::write_markdown(backup, sessions, folder, existing, &context.control)?;
    written.remarks.iter().for_each(|remark| ui::note(format_args!("warning: {remark}")));
    if written.missing > 0 {
        let missing = ui::count(written.missing, "resource", "resources");
        ui::note(format_args!("warning: the backup lacks {missing}; the pages mark their places"));
    }
    ui::note(format_args!("wrote {}: {}", folder.display(), contents(written.pages.len(), written.files)));
    if context.json {
        ui::json(&json!({
            "pages": written.pages,
            "resources": written.files,
            "missing": written.missing,
            "warnings": written.remarks,
        }))?;
    }
    Ok(Exit::Done)
}

fn import(backup: &Backup, into: &Path, replace: bool, dry_run: bool, context: &Context) -> Result<Exit> {
    let store = FolderStore::open_or_new(into, &context.control)?;
    let options = ImportOptions::new().replace(replace).dry_run(dry_run);
    let done = chatbox_backup::import(backup, &store, &options, &context.control)?;
    let warnings = [backup.remarks(), done.remarks].concat();
    warnings.iter().for_each(|remark| ui::note(format_args!("warning: {remark}")));
    for place in &done.dropped_keys {
        ui::note(format_args!("warning: the key in {place} is not kept, because the backup gives it another host"));
    }
    if done.pruned > 0 {
        let references = ui::count(done.pruned, "reference", "references");
        ui::note(format_args!("warning: removed {references} to content that the backup lacks"));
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
            "warnings": warnings,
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
    let error: &chatbox_backup::Error = cause(error)?;
    let concerns_folder = error.to_string().contains("chatbox-store.json") || error.reason().starts_with("the store's");
    Some(match error.kind() {
        ErrorKind::Damaged if !concerns_folder => (Exit::Negative, Some(RESCUE_HINT)),
        ErrorKind::ImagesLeftBehind => (Exit::Negative, Some(IMAGES_HINT)),
        ErrorKind::Damaged | ErrorKind::NotABackup | ErrorKind::Limit => (Exit::Negative, None),
        ErrorKind::NotFound => (Exit::Negative, Some("`pwarc list FILE` shows the ids")),
        ErrorKind::Ambiguous => (Exit::Failed, Some("give more of the id")),
        _ => (Exit::Failed, (error.io_kind() == Some(io::ErrorKind::AlreadyExists)).then_some(FORCE_HINT)),
    })
}
