//! A backup of either kind, open for reading.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{Dir, File};
use pwarc_core::json::{Json, Object, Text, strip_bom};
use pwarc_core::{Control, Digest, ReadAt, Span};

use crate::archive::Archive;
use crate::error::{Error, ErrorKind, Result};
use crate::legacy::{Legacy, blobs};
use crate::manifest::{Item, Manifest, ResourceEntry};
use crate::{Blob, chat, data, json, limits, zip};

/// A ZIP backup or a legacy JSON one. Many threads can read it at once.
///
/// Opening a ZIP backup reads its directory and manifest. Every other entry is read, and checked, when it is asked for.
pub struct Backup {
    name: Option<PathBuf>,
    form: Form,
    chat_positions: HashMap<Text<'static>, usize>,
    /// Positions among the resources, which go on into `found`.
    key_positions: HashMap<Text<'static>, usize>,
    found: Vec<Found>,
}

enum Form {
    Zip(Box<Archive>),
    Legacy(Legacy),
}

/// A blob that the backup lacks and the app's blob folder has.
struct Found {
    key: [Text<'static>; 1],
    folder: Dir,
    identity: Digest,
    size: u64,
}

/// What a backup tells of a chat without reading it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Listing<'a> {
    /// Its id.
    pub id: &'a Text<'static>,
    /// Its list record: `name`, `starred`, `createdAt` and so on. In a legacy backup the times can be absent.
    pub record: &'a Object<'static>,
    /// The size of its JSON.
    pub size: u64,
}

impl<'a> Listing<'a> {
    /// Its title, as the user or the app wrote it.
    pub fn name(&self) -> Cow<'a, str> {
        self.record.get("name").map(json::string).unwrap_or_default()
    }
}

/// One content, and the storage keys that have it.
pub(crate) struct Content<'a> {
    pub keys: &'a [Text<'static>],
    pub identity: Digest,
    pub size: u64,
}

impl Backup {
    /// Opens a file.
    ///
    /// # Errors
    /// As for [`from_source`](Self::from_source).
    pub fn open(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        let path = path.as_ref();
        let backup = Self::from_source(File::open(path, control)?).map_err(|error| error.in_file(Some(path)))?;
        Ok(Self { name: Some(path.to_owned()), ..backup })
    }

    /// Opens bytes, or any other source that can be read at an offset.
    ///
    /// # Errors
    /// If it is not a backup, is of another format version, or breaks a rule of the container or the manifest.
    pub fn from_source(source: impl ReadAt + 'static) -> Result<Self> {
        let size = source.size()?;
        let start = source.read_span(Span::first(size.min(4096)))?;
        let form = if zip::has_signature(&start) {
            Form::Zip(Box::new(Archive::open(Box::new(source))?))
        } else if Self::recognises(&start) {
            Form::Legacy(Legacy::parse(&source.read_span(Span::first(limits::LEGACY_FILE.check(size)?))?)?)
        } else {
            let reason = "not a Chatbox backup: it starts like neither a ZIP file nor a JSON object in UTF-8";
            return Err(Error::new(ErrorKind::NotABackup, reason));
        };
        let mut backup =
            Self { name: None, form, chat_positions: HashMap::new(), key_positions: HashMap::new(), found: Vec::new() };
        backup.chat_positions = backup.chats().map(|chat| chat.id.clone()).zip(0..).collect();
        let keys =
            backup.resources().iter().enumerate().flat_map(|(at, entry)| entry.keys.iter().map(move |key| (key, at)));
        backup.key_positions = keys.map(|(key, at)| (key.clone(), at)).collect();
        Ok(backup)
    }

    /// Whether a file that starts with these bytes could be a backup: a ZIP file, or a JSON object.
    pub fn recognises(start: &[u8]) -> bool {
        zip::has_signature(start) || strip_bom(start).trim_ascii_start().starts_with(b"{")
    }

    /// Takes the images and attachments that the backup lacks from the app's `chatbox-blobs` folder, and returns how
    /// many it found there. A legacy backup lacks them all.
    ///
    /// # Errors
    /// If the folder or the backup cannot be read.
    pub fn fill_in_blobs(&mut self, folder: impl AsRef<Path>, control: &Control) -> Result<usize> {
        let (folder, before) = (Dir::open(folder, control)?, self.found.len());
        for dangling in self.verify(control)?.dangling {
            control.check()?;
            if !self.key_positions.contains_key(&dangling.key)
                && let Some(blob) = blobs::read(&folder, &dangling.key)?
            {
                self.key_positions.insert(dangling.key.clone(), self.content_count());
                let (identity, size) = (blob.identity(), blob.as_bytes().len() as u64);
                self.found.push(Found { key: [dangling.key], folder: folder.clone(), identity, size });
            }
        }
        Ok(self.found.len() - before)
    }

    /// The manifest. A legacy backup has none.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.archive().map(|archive| &archive.manifest)
    }

    /// The chats, in the backup's order.
    pub fn chats(&self) -> impl ExactSizeIterator<Item = Listing<'_>> {
        let count = match &self.form {
            Form::Zip(archive) => archive.manifest.sessions.len(),
            Form::Legacy(legacy) => legacy.chats.len(),
        };
        (0..count).map(|at| self.listing(at))
    }

    /// The JSON of the chat `id`, or `None` if there is no such chat.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn chat(&self, id: &Text<'_>) -> Result<Option<Vec<u8>>> {
        let Some(&at) = self.chat_positions.get(&id.clone().into_owned()) else { return Ok(None) };
        let bytes = self.chat_bytes(at)?;
        self.parse_chat(at, &bytes)?;
        Ok(Some(bytes))
    }

    /// The JSON of a store value other than a chat, such as `settings` or `myCopilots`, or `None` if the backup lacks it.
    ///
    /// # Errors
    /// If one of the entries that hold such values is damaged.
    pub fn value(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.data(Err)?.get(key).map(|value| json::to_bytes(value, 0)))
    }

    /// The content of a storage key, or `None` if the backup lacks it.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>> {
        self.position_of(key).map(|at| self.read_content(at)).transpose()
    }

    /// Checks that every entry of the manifest is there with its size, without reading any.
    ///
    /// # Errors
    /// For the first that is not.
    pub fn check_complete(&self) -> Result<()> {
        let Some(archive) = self.archive() else { return Ok(()) };
        self.named(archive.manifest.files().try_for_each(|file| archive.entry(file).map(drop)))
    }

    /// What a user should know of the form of this backup, in sentences.
    pub fn remarks(&self) -> Vec<String> {
        match &self.form {
            Form::Legacy(legacy) => legacy.remarks.clone(),
            Form::Zip(archive) if archive.zipped_again => {
                vec!["this backup was unzipped and zipped again, so Chatbox refuses it until it is converted".into()]
            }
            Form::Zip(_) => Vec::new(),
        }
    }

    /// Whether it was made with the item `key`.
    pub(crate) fn has_keys(&self) -> bool {
        match &self.form {
            Form::Zip(archive) => archive.manifest.items.contains(&Item::Keys),
            Form::Legacy(legacy) => !legacy.is_keyless,
        }
    }

    pub(crate) fn archive(&self) -> Option<&Archive> {
        if let Form::Zip(archive) = &self.form { Some(archive) } else { None }
    }

    pub(crate) fn resources(&self) -> &[ResourceEntry] {
        self.manifest().map_or(&[], |manifest| &manifest.resources)
    }

    pub(crate) fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.in_file(self.name.as_deref()))
    }

    pub(crate) fn listing(&self, at: usize) -> Listing<'_> {
        match &self.form {
            Form::Zip(archive) => {
                let entry = &archive.manifest.sessions[at];
                Listing { id: &entry.id, record: &entry.meta, size: entry.file.size }
            }
            Form::Legacy(legacy) => {
                let chat = &legacy.chats[at];
                Listing { id: &chat.id, record: &chat.record, size: chat.json.len() as u64 }
            }
        }
    }

    pub(crate) fn chat_bytes(&self, at: usize) -> Result<Vec<u8>> {
        match &self.form {
            Form::Zip(archive) => self.named(archive.read(&archive.manifest.sessions[at].file)),
            Form::Legacy(legacy) => Ok(legacy.chats[at].json.clone()),
        }
    }

    pub(crate) fn parse_chat<'a>(&self, at: usize, bytes: &'a [u8]) -> Result<Json<'a>> {
        let id = self.listing(at).id;
        self.named(chat::parse(bytes, id).map_err(|error| match self.manifest() {
            Some(manifest) => error.in_entry(&manifest.sessions[at].file.path),
            None => error.in_entry(chat::key(id)),
        }))
    }

    /// The store values other than chats. `on_damage` hears of each entry that is damaged, and may end the work.
    pub(crate) fn data(&self, mut on_damage: impl FnMut(Error) -> Result<()>) -> Result<Object<'static>> {
        let archive = match &self.form {
            Form::Zip(archive) => archive,
            Form::Legacy(legacy) => return Ok(legacy.data.clone()),
        };
        let mut values = Object::new();
        for (file, entry) in archive.manifest.data.files() {
            let unpacked = archive.read(&entry.file).and_then(|bytes| data::unpack(file, &bytes, &mut values));
            match self.named(unpacked.map_err(|error| error.in_entry(file.path()))) {
                Err(error) if error.is_in_the_data() => on_damage(error)?,
                other => other?,
            }
        }
        Ok(values)
    }

    pub(crate) fn content_count(&self) -> usize {
        self.resources().len() + self.found.len()
    }

    pub(crate) fn position_of(&self, key: &Text<'_>) -> Option<usize> {
        let positions: &HashMap<Text<'_>, usize> = &self.key_positions;
        positions.get(&key.borrowed()).copied()
    }

    pub(crate) fn content(&self, at: usize) -> Content<'_> {
        match self.resources().get(at) {
            Some(entry) => Content { keys: &entry.keys, identity: entry.identity(), size: entry.file.size },
            None => {
                let found = &self.found[at - self.resources().len()];
                Content { keys: &found.key, identity: found.identity, size: found.size }
            }
        }
    }

    pub(crate) fn read_content(&self, at: usize) -> Result<Blob> {
        if let Some((archive, entry)) = self.archive().zip(self.resources().get(at)) {
            let blob = archive.read(&entry.file).and_then(|bytes| Blob::from_parts(entry.data_type(), bytes));
            return self.named(blob.map_err(|error| error.in_entry(&entry.file.path)));
        }
        let found = &self.found[at - self.resources().len()];
        let blob = blobs::read(&found.folder, &found.key[0])?.filter(|blob| blob.identity() == found.identity);
        blob.ok_or_else(|| Error::damaged("its file in the blob folder changed meanwhile").in_entry(&found.key[0]))
    }
}

impl fmt::Debug for Backup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backup").field("name", &self.name).field("chats", &self.chats().len()).finish_non_exhaustive()
    }
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<Backup>();
};
