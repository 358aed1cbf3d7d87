//! The index of a ZIP backup, `manifest.json`.
//!
//! [`Manifest::parse`] checks the schema and every rule that needs no other entry. The writer passes its own manifest
//! through it too, so the two cannot disagree. Each `extra` holds the fields that this version does not know.

mod decode;
mod encode;
mod fields;
mod invariants;
mod words;

use std::fmt;

pub(crate) use decode::{RECORD_FIELDS, compact_record, fits_record};
pub(crate) use invariants::below_chat_folder;
use pwarc_core::Digest;
use pwarc_core::json::{Object, Text};
use pwarc_core::names::printable;
pub(crate) use words::{DataFile, Word};
pub use words::{Encoding, Item, ItemType, Kind, Scope, WarningCode};

use crate::error::Result;

/// The name of the manifest's own entry.
pub(crate) const PATH: &str = "manifest.json";

/// The index of a ZIP backup.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// When it was written: an ISO 8601 time that ends in `Z`.
    pub exported_at: String,
    /// What wrote it.
    pub application: Application,
    /// What the user chose to export.
    pub items: Vec<Item>,
    /// The `configVersion` of the store that it came from.
    pub source_config_version: Option<u64>,
    /// The entries that are not chats or resources.
    pub data: Data,
    /// The chats.
    pub sessions: Vec<SessionEntry>,
    /// The images and attachments.
    pub resources: Vec<ResourceEntry>,
    /// What the export could not include.
    pub warnings: Vec<Warning>,
    /// How many storage keys have the same content as an earlier key, and share its resource.
    pub deduplicated: u64,
    /// The unknown fields of `stats`.
    pub stats_extra: Object<'static>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

impl Manifest {
    /// Reads and checks a manifest.
    ///
    /// # Errors
    /// Naming the field, if it breaks the schema or an invariant, or is of another format version.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let checked = decode::manifest(bytes).and_then(|manifest| invariants::check(&manifest).map(|()| manifest));
        checked.map_err(|error| error.in_entry(PATH))
    }

    /// Every entry that it lists.
    pub fn files(&self) -> impl Iterator<Item = &Descriptor> {
        let data = self.data.files().map(|(_, entry)| &entry.file);
        data.chain(self.sessions.iter().map(|entry| &entry.file)).chain(self.resources.iter().map(|entry| &entry.file))
    }
}

/// The program that wrote a backup. Its name is always `Chatbox`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Application {
    /// Its version.
    pub version: Text<'static>,
    /// The system that it ran on.
    pub platform: Text<'static>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

impl Application {
    /// What this crate writes about itself.
    pub(crate) fn this_crate() -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            platform: env!("CARGO_PKG_NAME").into(),
            extra: Object::new(),
        }
    }
}

/// The place, size and checksum of one entry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Its name in the ZIP file.
    pub path: String,
    /// Its uncompressed size.
    pub size: u64,
    /// The SHA-256 of its uncompressed bytes.
    pub checksum: Digest,
}

/// The entries that are not chats or resources.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Data {
    /// `settings.json`.
    pub settings: Option<DataEntry>,
    /// `copilots.json`.
    pub copilots: Option<DataEntry>,
    /// `session-settings.json`.
    pub session_settings: Option<DataEntry>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

impl Data {
    pub(crate) fn files(&self) -> impl Iterator<Item = (DataFile, &DataEntry)> {
        let entries = [&self.settings, &self.copilots, &self.session_settings];
        DataFile::ALL.iter().zip(entries).filter_map(|(file, entry)| Some((*file, entry.as_ref()?)))
    }

    pub(crate) fn entry_mut(&mut self, file: DataFile) -> &mut Option<DataEntry> {
        match file {
            DataFile::Settings => &mut self.settings,
            DataFile::Copilots => &mut self.copilots,
            DataFile::SessionSettings => &mut self.session_settings,
        }
    }
}

/// One entry of [`Data`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataEntry {
    /// Where it is.
    pub file: Descriptor,
    /// Unknown fields.
    pub extra: Object<'static>,
}

/// One chat.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionEntry {
    /// Where it is.
    pub file: Descriptor,
    /// Its id.
    pub id: Text<'static>,
    /// Its list record, whose known fields have been checked.
    pub meta: Object<'static>,
    /// The resources that it refers to.
    pub resource_ids: Vec<Text<'static>>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

/// One image or attachment.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceEntry {
    /// Where it is.
    pub file: Descriptor,
    /// Its id.
    pub id: Text<'static>,
    /// The storage keys that had this content.
    pub keys: Vec<Text<'static>>,
    /// The chats that refer to it.
    pub session_ids: Vec<Text<'static>>,
    /// Who refers to it.
    pub scope: Scope,
    /// How the app stores it.
    pub encoding: Encoding,
    /// Its type.
    pub mime_type: Text<'static>,
    /// What its first reference uses it for.
    pub kind: Kind,
    /// The name of the attached file.
    pub filename: Option<Text<'static>>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

impl ResourceEntry {
    /// The type, if the app stores it as a data URL.
    pub(crate) fn data_type(&self) -> Option<String> {
        (self.encoding == Encoding::DataUrl).then(|| self.mime_type.to_string())
    }

    pub(crate) fn identity(&self) -> Digest {
        crate::blob::identity(self.data_type().as_deref(), self.file.checksum)
    }
}

/// Something that an export or import could not do. It prints as one line that is safe on a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What happened.
    pub code: WarningCode,
    /// What it happened to.
    pub item_type: ItemType,
    /// The chat's id, the storage key or the file's name.
    pub item_id: Option<Text<'static>>,
    /// A description for the user.
    pub message: Text<'static>,
    /// Unknown fields.
    pub extra: Object<'static>,
}

impl Warning {
    pub(crate) fn new(code: WarningCode, item_id: &Text<'_>, message: impl fmt::Display) -> Self {
        Self {
            code,
            item_type: if code == WarningCode::SessionReadFailed { ItemType::Session } else { ItemType::Resource },
            item_id: Some(item_id.clone().into_owned()),
            message: message.to_string().into(),
            extra: Object::new(),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, outcome) = match self.code {
            WarningCode::SessionReadFailed => ("chat", "was left out"),
            WarningCode::ResourceReadFailed => ("resource", "is missing"),
            WarningCode::ExternalResourceSkipped => ("file", "was left out"),
            WarningCode::RagRebuildFailed => ("attachment", "was not indexed"),
        };
        let id = self.item_id.as_ref().map_or_else(|| "?".into(), Text::to_str_lossy);
        f.write_str(&printable(&format!("{subject} {id} {outcome}: {}", self.message)))
    }
}
