//! Writing a backup: from the app's data, from another backup, or from several.

use std::io::Write;
use std::path::{Path, PathBuf};

use chatbox_backup::{Backup, ExportOptions, Exported, Item};
use pwarc_any::Source;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::source::JsSource;
use crate::failure::{Failure, Result};
use crate::job::{Job, Reply};
use crate::request::{Keys, Partial, output_to};
use crate::strings::JsString;

/// A part of the app's data, by the name that Chatbox gives it. `key` stands for API keys and other credentials.
#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
enum BackupItem {
    Setting,
    Key,
    Conversations,
    Copilot,
}

impl From<BackupItem> for Item {
    fn from(item: BackupItem) -> Self {
        match item {
            BackupItem::Setting => Self::Settings,
            BackupItem::Key => Self::Keys,
            BackupItem::Conversations => Self::Conversations,
            BackupItem::Copilot => Self::Copilots,
        }
    }
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct BackupSettings {
    /// What to write. The default is `conversations` and `copilot`: Chatbox erases a device's keys when it imports
    /// `setting` without `key`.
    items: Option<Vec<BackupItem>>,
    /// Writes only the chats with these ids, and no copilots unless `items` asks for them.
    ids: Option<Vec<JsString>>,
    /// Leaves out a damaged chat or resource with a warning, where by default the call fails.
    skip_broken: bool,
    /// Writes the chats of a legacy backup without their images. Chatbox removes those when it imports the chats.
    without_images: bool,
    /// Replaces the output if it exists.
    force: bool,
    /// The public keys to encrypt for. By default the output is encrypted as the inputs are.
    encrypt_to: Option<Keys>,
    /// Writes an unencrypted backup, although an input or the replaced file is encrypted.
    no_encryption: bool,
    /// Does all the work, and writes nothing.
    dry_run: bool,
}

/// What was written into a Chatbox backup.
#[derive(Serialize, TS)]
pub struct WrittenBackup {
    #[ts(as = "Vec<BackupItem>")]
    items: Vec<String>,
    /// The number of chats.
    chats: usize,
    /// How many of them a merge kept as a further version of a chat that diverged.
    diverged: usize,
    /// The number of images and attachments.
    resources: usize,
    /// The size of the ZIP file.
    bytes: u64,
    /// What could not be included, and anything else that the user should know.
    warnings: Vec<String>,
}

impl BackupSettings {
    fn write(
        self,
        address: &Path,
        inputs: &[Source],
        job: &Job<'_>,
        write: impl FnOnce(&mut dyn Write, &ExportOptions) -> Result<Exported, chatbox_backup::Error>,
    ) -> Result<Reply<WrittenBackup>> {
        let items = match self.items {
            Some(items) => items.into_iter().map(Item::from).collect(),
            None => pwarc_any::chatbox::default_items(self.ids.is_some()),
        };
        let mut options =
            ExportOptions::new().items(&items).skip_broken(self.skip_broken).without_images(self.without_images);
        if let Some(ids) = &self.ids {
            options = options.only_chats(ids.iter().map(|id| &id.0));
        }
        let output = output_to(address, self.encrypt_to, self.no_encryption)?.replace(self.force).dry_run(self.dry_run);
        let destination = output.prepare(inputs, &job.context)?;
        let exported = destination.write(|out| Ok(write(out, &options)?), |_| Ok(()))?.value;
        Reply::of(&WrittenBackup {
            items: exported.items.iter().map(ToString::to_string).collect(),
            chats: exported.chats,
            diverged: exported.diverged,
            resources: exported.resources,
            bytes: exported.bytes,
            warnings: exported.warnings.iter().map(ToString::to_string).chain(exported.remarks).collect(),
        })
    }
}

#[derive(Deserialize, TS)]
pub struct WriteBackupRequest {
    /// The store key of each value and chat.
    keys: Vec<JsString>,
    output: PathBuf,
    #[ts(as = "Partial<BackupSettings>")]
    options: BackupSettings,
}

pub fn write(job: &Job<'_>, request: WriteBackupRequest) -> Result<Reply<WrittenBackup>> {
    let source = JsSource::new(job, request.keys.into_iter().map(|key| key.0).collect())?;
    let export = |out: &mut dyn Write, options: &_| chatbox_backup::export(&source, out, options, job.control());
    request.options.write(&request.output, &[], job, export)
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RewriteRequest {
    inputs: Vec<PathBuf>,
    blobs_folder: Option<PathBuf>,
    output: PathBuf,
    #[ts(as = "Partial<BackupSettings>")]
    options: BackupSettings,
}

impl RewriteRequest {
    fn open_inputs(&self, job: &Job<'_>) -> Result<(Vec<Backup>, Vec<Source>)> {
        if self.inputs.is_empty() {
            return Err(Failure::invalid("there is no backup to read"));
        }
        let open = |address: &PathBuf| {
            let (mut backup, source) = pwarc_any::chatbox::open_input(address, self.options.skip_broken, &job.context)?;
            if let Some(folder) = &self.blobs_folder {
                backup.fill_in_blobs(folder, job.control())?;
            }
            Ok((backup, source))
        };
        self.inputs.iter().map(open).collect()
    }
}

pub fn convert(job: &Job<'_>, request: RewriteRequest) -> Result<Reply<WrittenBackup>> {
    let (backups, sources) = request.open_inputs(job)?;
    let convert = |out: &mut dyn Write, options: &_| chatbox_backup::convert(&backups[0], out, options, job.control());
    request.options.write(&request.output, &sources, job, convert)
}

pub fn merge(job: &Job<'_>, request: RewriteRequest) -> Result<Reply<WrittenBackup>> {
    let (backups, sources) = request.open_inputs(job)?;
    let merge = |out: &mut dyn Write, options: &_| chatbox_backup::merge(&backups, out, options, job.control());
    request.options.write(&request.output, &sources, job, merge)
}
