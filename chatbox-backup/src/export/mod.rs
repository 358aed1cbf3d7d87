//! Writes a backup: the settings, the chats, what they refer to, and last the manifest.

mod chats;
mod file;
mod options;
mod origin;
mod resources;
mod values;

use std::io::Write;
use std::time::SystemTime;

pub use file::to_file;
pub use options::ExportOptions;
pub(crate) use origin::Origin;
use pwarc_core::Control;
use pwarc_core::json::{Json, Object};
use pwarc_core::time::{format_iso, to_millis};

use self::resources::Collector;
use crate::error::Result;
use crate::manifest::{self, Application, Descriptor, Item, Manifest, Warning, WarningCode};
use crate::secrets::Stripper;
use crate::zip::write::{CLASSIC_ENTRIES, Packed, Packer, ZipWriter};
use crate::{Source, credentials, data};

/// What an export, conversion or merge wrote.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exported {
    /// The items that the backup has.
    pub items: Vec<Item>,
    /// The number of chats.
    pub chats: usize,
    /// How many of them a merge kept as a further version of a chat that diverged.
    pub diverged: usize,
    /// The number of images and attachments.
    pub resources: usize,
    /// The size of the ZIP file.
    pub bytes: u64,
    /// What could not be included. The manifest has the same.
    pub warnings: Vec<Warning>,
    /// Anything else that the user should know, in sentences that are safe on a terminal.
    pub remarks: Vec<String>,
}

/// Writes a backup of `source` to `out`, which need not seek. The bytes do not depend on the number of threads.
///
/// # Errors
/// If a chat is damaged, a limit of the format is passed, [images were left behind](Source::is_left_behind), `source` or
/// `out` fails, or the work is cancelled. What was written is then no ZIP file, and [`to_file`] discards it.
pub fn export(source: &dyn Source, out: impl Write, options: &ExportOptions, control: &Control) -> Result<Exported> {
    write(source, None, &mut { out }, options, control)
}

/// The current time, unless the caller gave one.
pub(crate) fn now(given: Option<i64>) -> i64 {
    given.unwrap_or_else(|| to_millis(SystemTime::now()))
}

/// The inputs and options of one export.
struct Job<'a> {
    source: &'a dyn Source,
    /// The backups that `source` is made of, whose unknown fields are carried over.
    origin: Option<&'a dyn Origin>,
    options: &'a ExportOptions,
    control: &'a Control,
    /// `None` if the keys are included.
    stripper: Option<Stripper>,
    now: i64,
}

/// The parts of the backup that have been written or collected so far.
struct Output<'w> {
    zip: ZipWriter<&'w mut dyn Write>,
    manifest: Manifest,
    collector: Collector,
    remarks: Vec<String>,
}

impl Output<'_> {
    fn add(&mut self, path: String, packed: Packed) -> Result<Descriptor> {
        let file = Descriptor { path, size: packed.size, checksum: packed.checksum };
        self.zip.add(&file.path, packed)?;
        Ok(file)
    }
}

/// Writes a backup. `origin` is given if `source` is made of other backups.
pub(crate) fn write(
    source: &dyn Source,
    origin: Option<&dyn Origin>,
    out: &mut dyn Write,
    options: &ExportOptions,
    control: &Control,
) -> Result<Exported> {
    let mut job = Job { source, origin, options, control, stripper: None, now: now(options.time) };
    let mut remarks = origin.map(Origin::remarks).unwrap_or_default();
    let values = job.read_values(&mut remarks)?;
    if !options.has(Item::Keys) {
        job.stripper = Some(match origin {
            Some(origin) => credentials::learn_from_backups(origin.backups(), control)?,
            None => credentials::learn_from_source(source, &values, control)?,
        });
    }
    let manifest = job.empty_manifest()?;
    let zip = ZipWriter::new(out, &manifest.exported_at);
    let mut output = Output { zip, manifest, collector: Collector::default(), remarks };
    job.write_values(values, &mut output)?;
    if options.has(Item::Conversations) {
        job.write_chats(&mut output)?;
    }
    job.write_resources(&mut output)?;

    output.manifest.warnings.iter_mut().for_each(|warning| job.clean_warning(warning));
    let mut remarks = output.remarks;
    if let Some(stripper) = &job.stripper {
        stripper.remarks(&mut remarks);
    }
    let json = std::mem::take(&mut output.manifest).to_json().into_bytes();
    // Parsing our own manifest applies every rule of the reader to it.
    let manifest = Manifest::parse(&json)?;
    let packed = Packer::default().json(json, control).map_err(|error| error.in_entry(manifest::PATH))?;
    control.check()?;
    let (entries, bytes) = output.zip.finish(manifest::PATH, &packed)?;
    if entries > CLASSIC_ENTRIES {
        remarks.push(format!(
            "with {entries} entries, more than {CLASSIC_ENTRIES}, the backup needs a ZIP64 end record: \
             the released Chatbox imports it, but its development importer does not"
        ));
    }
    let chats = manifest.sessions.len();
    let resources = manifest.resources.len();
    Ok(Exported { items: manifest.items, chats, diverged: 0, resources, bytes, warnings: manifest.warnings, remarks })
}

impl Job<'_> {
    fn empty_manifest(&self) -> Result<Manifest> {
        let version = self.source.value(&data::CONFIG_VERSION.into())?.unwrap_or_default();
        let mut manifest = Manifest {
            exported_at: format_iso(self.now),
            application: Application::this_crate(),
            items: self.options.items.clone(),
            source_config_version: Json::parse(&version).ok().and_then(|version| version.as_u64()),
            ..Manifest::default()
        };
        let Some(origin) = self.origin else { return Ok(manifest) };

        manifest.items.retain(|item| origin.has(*item));
        // Warnings name chats and files, and someone who picks single chats does not mean to share the names of others.
        if self.options.chats.is_all() && self.options.has(Item::Conversations) {
            manifest.warnings = origin.inherited_warnings();
        }
        if let Some(first) = origin.first_manifest() {
            manifest.application = first.application.clone();
            manifest.source_config_version = first.source_config_version;
            manifest.application.extra = self.carry_over(Some(&first.application.extra));
            manifest.data.extra = self.carry_over(Some(&first.data.extra));
            manifest.stats_extra = self.carry_over(Some(&first.stats_extra));
            manifest.extra = self.carry_over(Some(&first.extra));
        }
        Ok(manifest)
    }

    fn clean_warning(&self, warning: &mut Warning) {
        let Some(stripper) = &self.stripper else { return };
        stripper.label(&mut warning.message);
        // These two warnings have a file name as their id. The ids of the others must stay, because importers use them.
        if matches!(warning.code, WarningCode::ExternalResourceSkipped | WarningCode::RagRebuildFailed) {
            warning.item_id.iter_mut().for_each(|name| stripper.label(name));
        }
        warning.extra = self.carry_over(Some(&warning.extra));
    }

    /// A copy of unknown fields of the old manifest, without credentials unless the keys are included.
    fn carry_over(&self, extra: Option<&Object<'static>>) -> Object<'static> {
        let mut extra = Json::Object(extra.cloned().unwrap_or_default());
        if let Some(stripper) = &self.stripper {
            stripper.user_content(&mut extra);
        }
        extra.into_object().unwrap_or_default()
    }
}
