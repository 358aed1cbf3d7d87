//! A backup of either kind, open for reading.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pwarc_core::fs::{Dir, File};
use pwarc_core::json::{Json, Object, Text, strip_bom};
use pwarc_core::{Control, Digest, ReadAt, Span};

use crate::archive::{Archive, Contents};
use crate::error::{Error, ErrorKind, Result};
use crate::legacy::{Legacy, blobs, salvage};
use crate::manifest::{Descriptor, Item, Manifest, ResourceEntry};
use crate::zip::fetch::Window;
use crate::{Blob, chat, data, json, limits, zip};

/// A ZIP backup or a legacy JSON one. Many threads can read it at once.
///
/// Opening a ZIP backup reads its directory and manifest. Every other entry is read, and checked, when it is asked for.
pub struct Backup {
    name: Option<String>,
    form: Form,
    /// Why the backup as a whole is damaged, although it could be opened.
    damage: Option<String>,
    chat_positions: HashMap<Text<'static>, usize>,
    /// The position of each storage key's content. The manifest's resources come first, and then the `folder_blobs`.
    key_positions: HashMap<Text<'static>, usize>,
    folder_blobs: Vec<FolderBlob>,
}

enum Form {
    Zip(Box<Archive>),
    Legacy(Box<Legacy>),
}

/// A blob that is missing from the backup and was found in the app's blob folder.
struct FolderBlob {
    key: [Text<'static>; 1],
    folder: Arc<BlobFolder>,
    identity: Digest,
    size: u64,
}

/// The app's blob folder. It is opened for each read, so that many backups can be merged with few open files.
struct BlobFolder {
    path: PathBuf,
    control: Control,
}

/// What is known about a chat without reading it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Listing<'a> {
    /// Its id.
    pub id: &'a Text<'static>,
    /// Its list record: `name`, `starred`, `createdAt` and so on. In a legacy or salvaged backup the times can be absent.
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

/// One blob of a backup, with all the storage keys that refer to it.
pub(crate) struct Content<'a> {
    pub keys: &'a [Text<'static>],
    pub identity: Digest,
    pub size: u64,
}

impl Backup {
    /// Opens a file, and keeps it open. A [`DetachedFile`](crate::DetachedFile) is the source that does not.
    ///
    /// # Errors
    /// As for [`from_source`](Self::from_source).
    pub fn open(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let backup = Self::from_source(File::open(path, control)?).map_err(|error| error.in_file(&name))?;
        Ok(backup.named(name))
    }

    /// Opens bytes, or any other source that can be read at an offset.
    ///
    /// # Errors
    /// If it is not a backup, is of another format version, or breaks a rule of the container or the manifest.
    pub fn from_source(source: impl ReadAt + 'static) -> Result<Self> {
        Self::load(Box::new(source), None)
    }

    /// Like [`from_source`](Self::from_source), but a backup that is cut short, or has lost its ZIP directory or its
    /// manifest, opens with every chat that is whole. It still counts as damaged, so [`convert`](crate::convert) writes
    /// it only with [`skip_broken`](crate::ExportOptions::skip_broken).
    ///
    /// # Errors
    /// As for `from_source`, if nothing in it is whole.
    pub fn salvage(source: impl ReadAt + 'static, control: &Control) -> Result<Self> {
        Self::load(Box::new(source), Some(control))
    }

    /// Sets what later errors call this backup, such as its URL.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// `salvage` is the control for rescuing a damaged backup, or `None` if such a backup is refused.
    fn load(source: Box<dyn ReadAt>, salvage: Option<&Control>) -> Result<Self> {
        let window = Window::tail(&*source)?;
        let size = window.size()?;
        let start = window.read_span(Span::first(size.min(4096)))?;
        if zip::has_signature(&start) {
            let (contents, damage) = match (Contents::read(&window), salvage) {
                (Err(error), Some(control)) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotABackup) => {
                    let damage = Some(error.to_string());
                    (Contents::salvage(&window, control)?.ok_or(error)?, damage)
                }
                (result, _) => (result?, None),
            };
            return Ok(Self::new(Form::Zip(Box::new(Archive::new(source, contents)?)), damage));
        }
        if !Self::recognises(&start) {
            let reason = "not a Chatbox backup: it starts like neither a ZIP file nor a JSON object in UTF-8";
            return Err(Error::new(ErrorKind::NotABackup, reason));
        }

        let mut bytes = window.read_span(Span::first(limits::LEGACY_FILE.check(size)?))?;
        let (legacy, mut damage) = match Legacy::parse(&bytes) {
            Err(error) if salvage.is_some() && error.kind() == ErrorKind::Damaged => {
                let damage = Some(error.to_string());
                salvage::close_after_last_whole_value(&mut bytes);
                let rescued = Legacy::parse(&bytes).ok();
                (rescued.filter(|legacy| !legacy.chats.is_empty() || !legacy.data.is_empty()).ok_or(error)?, damage)
            }
            result => (result?, None),
        };
        if legacy.chats.is_empty() && legacy.lost_chats > 0 {
            damage.get_or_insert_with(|| format!("none of its {} chat(s) can be read", legacy.lost_chats));
        }
        Ok(Self::new(Form::Legacy(Box::new(legacy)), damage))
    }

    fn new(form: Form, damage: Option<String>) -> Self {
        let mut backup = Self {
            name: None,
            form,
            damage,
            chat_positions: HashMap::new(),
            key_positions: HashMap::new(),
            folder_blobs: Vec::new(),
        };
        backup.chat_positions = backup.chats().map(|chat| chat.id.clone()).zip(0..).collect();
        let resources = backup.resources().iter().enumerate();
        let keys = resources.flat_map(|(index, entry)| entry.keys.iter().map(move |key| (key.clone(), index)));
        backup.key_positions = keys.collect();
        backup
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
        let dir = Dir::open(&folder, control)?;
        let folder = Arc::new(BlobFolder { path: std::path::absolute(folder)?, control: control.clone() });
        let before = self.folder_blobs.len();
        for dangling in self.verify(control)?.dangling {
            control.check()?;
            if !self.key_positions.contains_key(&dangling.key)
                && let Some(blob) = blobs::read(&dir, &dangling.key)?
            {
                self.key_positions.insert(dangling.key.clone(), self.content_count());
                self.folder_blobs.push(FolderBlob {
                    key: [dangling.key],
                    folder: Arc::clone(&folder),
                    identity: blob.identity(),
                    size: blob.as_bytes().len() as u64,
                });
            }
        }
        Ok(self.folder_blobs.len() - before)
    }

    /// The manifest. A legacy backup has none.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.archive().map(Archive::manifest)
    }

    /// The bytes of the ZIP file that are read for one entry of the manifest, for a caller that fetches ahead. `None` if
    /// the entry is missing.
    pub fn byte_range(&self, file: &Descriptor) -> Option<Span> {
        Some(self.archive()?.entry(file).ok()?.span)
    }

    /// The chats, in the backup's order.
    pub fn chats(&self) -> impl ExactSizeIterator<Item = Listing<'_>> {
        let count = match &self.form {
            Form::Zip(archive) => archive.manifest().sessions.len(),
            Form::Legacy(legacy) => legacy.chats.len(),
        };
        (0..count).map(|index| self.listing(index))
    }

    /// The JSON of the chat `id`, or `None` if there is no such chat.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn chat(&self, id: &Text<'_>) -> Result<Option<Vec<u8>>> {
        let Some(&index) = self.chat_positions.get(&id.clone().into_owned()) else { return Ok(None) };
        let bytes = self.chat_bytes(index)?;
        self.parse_chat(index, &bytes)?;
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
        self.position_of(key).map(|index| self.read_content(index)).transpose()
    }

    /// Checks that every entry of the manifest is there with its size, without reading any.
    ///
    /// # Errors
    /// For the first that is not, for a salvaged backup, and for a legacy one that has lost all its chats.
    pub fn check_complete(&self) -> Result<()> {
        if let Some(damage) = self.overall_damage() {
            return Err(damage);
        }
        let Some(archive) = self.archive() else { return Ok(()) };
        self.with_name(archive.manifest().files().try_for_each(|file| archive.entry(file).map(drop)))
    }

    /// What a user should know about this backup as a whole, in sentences that are safe on a terminal.
    pub fn remarks(&self) -> Vec<String> {
        match &self.form {
            Form::Legacy(legacy) => legacy.remarks.clone(),
            Form::Zip(archive) => archive.contents.remarks.clone(),
        }
    }

    /// The damage that concerns no single entry.
    pub(crate) fn overall_damage(&self) -> Option<Error> {
        self.with_name::<()>(Err(Error::damaged(self.damage.as_ref()?))).err()
    }

    pub(crate) fn legacy(&self) -> Option<&Legacy> {
        if let Form::Legacy(legacy) = &self.form { Some(legacy) } else { None }
    }

    /// Whether a blob folder has supplied any of its content.
    pub(crate) fn has_folder_blobs(&self) -> bool {
        !self.folder_blobs.is_empty()
    }

    /// Whether it was made with its credentials.
    pub(crate) fn has_keys(&self) -> bool {
        match &self.form {
            Form::Zip(archive) => archive.manifest().items.contains(&Item::Keys),
            Form::Legacy(legacy) => !legacy.is_keyless,
        }
    }

    pub(crate) fn archive(&self) -> Option<&Archive> {
        if let Form::Zip(archive) = &self.form { Some(archive) } else { None }
    }

    pub(crate) fn resources(&self) -> &[ResourceEntry] {
        self.manifest().map_or(&[], |manifest| &manifest.resources)
    }

    /// Adds the name of this backup to the error in `result`.
    pub(crate) fn with_name<T>(&self, result: Result<T>) -> Result<T> {
        match &self.name {
            Some(name) => result.map_err(|error| error.in_file(name)),
            None => result,
        }
    }

    pub(crate) fn listing(&self, index: usize) -> Listing<'_> {
        match &self.form {
            Form::Zip(archive) => {
                let entry = &archive.manifest().sessions[index];
                Listing { id: &entry.id, record: &entry.meta, size: entry.file.size }
            }
            Form::Legacy(legacy) => {
                let chat = &legacy.chats[index];
                Listing { id: &chat.id, record: &chat.record, size: chat.json.len() as u64 }
            }
        }
    }

    pub(crate) fn chat_bytes(&self, index: usize) -> Result<Vec<u8>> {
        match &self.form {
            Form::Zip(archive) => self.with_name(archive.read(&archive.manifest().sessions[index].file)),
            Form::Legacy(legacy) => Ok(legacy.chats[index].json.clone()),
        }
    }

    pub(crate) fn parse_chat<'a>(&self, index: usize, bytes: &'a [u8]) -> Result<Json<'a>> {
        let id = self.listing(index).id;
        self.with_name(chat::parse(bytes, id).map_err(|error| match self.manifest() {
            Some(manifest) => error.in_entry(&manifest.sessions[index].file.path),
            None => error.in_entry(chat::key(id)),
        }))
    }

    /// The store values other than chats. `on_damage` is called for each damaged entry, and its error ends the work.
    pub(crate) fn data(&self, mut on_damage: impl FnMut(Error) -> Result<()>) -> Result<Object<'static>> {
        let archive = match &self.form {
            Form::Zip(archive) => archive,
            Form::Legacy(legacy) => return Ok(legacy.data.clone()),
        };
        let mut values = Object::new();
        for (file, entry) in archive.manifest().data.files() {
            let unpacked = archive.read(&entry.file).and_then(|bytes| data::unpack(file, &bytes, &mut values));
            match self.with_name(unpacked.map_err(|error| error.in_entry(file.path()))) {
                Err(error) if error.is_damage() => on_damage(error)?,
                other => other?,
            }
        }
        Ok(values)
    }

    /// The number of distinct blobs: the resources of the manifest, and then those from a blob folder.
    pub(crate) fn content_count(&self) -> usize {
        self.resources().len() + self.folder_blobs.len()
    }

    /// The position of the blob that has this storage key.
    pub(crate) fn position_of(&self, key: &Text<'_>) -> Option<usize> {
        let positions: &HashMap<Text<'_>, usize> = &self.key_positions;
        positions.get(&key.borrowed()).copied()
    }

    pub(crate) fn content(&self, index: usize) -> Content<'_> {
        match self.resources().get(index) {
            Some(entry) => Content { keys: &entry.keys, identity: entry.identity(), size: entry.file.size },
            None => {
                let found = &self.folder_blobs[index - self.resources().len()];
                Content { keys: &found.key, identity: found.identity, size: found.size }
            }
        }
    }

    pub(crate) fn read_content(&self, index: usize) -> Result<Blob> {
        if let Some((archive, entry)) = self.archive().zip(self.resources().get(index)) {
            let blob = archive.read(&entry.file).and_then(|bytes| Blob::from_parts(entry.data_type(), bytes));
            return self.with_name(blob.map_err(|error| error.in_entry(&entry.file.path)));
        }
        let found = &self.folder_blobs[index - self.resources().len()];
        let dir = Dir::open(&found.folder.path, &found.folder.control)?;
        let blob = blobs::read(&dir, &found.key[0])?.filter(|blob| blob.identity() == found.identity);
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
