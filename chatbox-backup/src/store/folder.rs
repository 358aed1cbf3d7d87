//! A store of plain files.
//!
//! No file is ever changed. A commit writes and syncs new ones under new names, replaces the index in one step, and
//! only then removes what the index no longer names. A kill therefore leaves the old content or the new.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pwarc_core::fs::{Batch, Dir, Existing, Lock, optional};
use pwarc_core::json::{Object, Text};
use pwarc_core::names::file_name_for;
use pwarc_core::{Control, Digest, Limit};

use super::index::{Index, Slot, Slots};
use super::maps::{get, put};
use super::{Change, Source, Store, Transaction, locked};
use crate::error::{Error, ErrorKind, Result};
use crate::{Blob, chat, limits};

const INDEX: &str = "chatbox-store.json";
const LOCK: &str = "chatbox-store.lock";
const FOLDERS: [&str; 3] = ["chats", "values", "blobs"];
const INDEX_SIZE: Limit = Limit::new("the size of the index", 1 << 30);

/// A [`Store`] that is a folder of plain files: one JSON file for each chat, and images as images.
///
/// An import into it survives a kill. It is locked while it is open, so opening it a second time waits.
#[derive(Debug)]
pub struct FolderStore {
    path: PathBuf,
    control: Control,
    /// `None` until the first commit of a new store.
    state: Mutex<Option<State>>,
}

#[derive(Debug, Clone)]
struct State {
    dir: Dir,
    index: Arc<Index>,
    lock: StoreLock,
}

/// The lock that an open store holds.
#[derive(Debug, Clone)]
enum StoreLock {
    /// The store was copied without its lock file. The next commit makes one.
    Nothing,
    /// The lock file cannot be written, as on a read-only disk. This keeps writers out while the store is read.
    Shared {
        _lock: Arc<Lock>,
    },
    Exclusive {
        _lock: Arc<Lock>,
    },
}

impl StoreLock {
    /// Waits for the lock. NFS grants an exclusive one only on a file that is open for writing.
    fn acquire(dir: &Dir) -> io::Result<Self> {
        match optional(dir.open_file_mut(LOCK)) {
            Ok(None) => Ok(Self::Nothing),
            Ok(Some(file)) => Ok(Self::Exclusive { _lock: file.lock()?.into() }),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) =>
            {
                let Some(file) = optional(dir.open_file(LOCK))? else { return Ok(Self::Nothing) };
                Ok(Self::Shared { _lock: file.lock_shared()?.into() })
            }
            Err(error) => Err(error),
        }
    }
}

impl FolderStore {
    /// Opens a store that exists.
    ///
    /// # Errors
    /// If the folder holds no store, or a damaged one.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        Dir::open(&path, control)?;
        let store = Self::open_or_new(path, control)?;
        if store.state().is_none() {
            let reason = format_args!("it has no {INDEX}, so it is not a folder that a backup was imported into");
            return Err(Error::new(ErrorKind::NotABackup, reason).in_file(store.path.display()));
        }
        Ok(store)
    }

    /// Opens a store, or starts an empty one. Nothing is written until the first commit.
    ///
    /// # Errors
    /// If the folder holds a damaged store.
    pub fn open_or_new(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        let path = path.as_ref();
        let state = optional(Dir::open(path, control))?
            .map_or(Ok(None), load)
            .map_err(|error| error.in_file(path.display()))?;
        Ok(Self { path: path.to_owned(), control: control.clone(), state: Mutex::new(state) })
    }

    fn state(&self) -> Option<State> {
        locked(&self.state).clone()
    }

    fn slot(&self, slots: fn(&Index) -> &Slots, key: &Text<'_>) -> Option<(Dir, Slot)> {
        let state = self.state()?;
        let slot = get(slots(&state.index), key)?.clone();
        Some((state.dir, slot))
    }

    fn read(&self, dir: &Dir, slot: &Slot) -> Result<Vec<u8>> {
        let missing = || Error::damaged("the index lists this file, but it is missing").in_entry(&slot.file);
        dir.read(&*slot.file, limits::STORED_BLOB)?.ok_or_else(|| missing().in_file(self.path.display()))
    }
}

fn load(dir: Dir) -> Result<Option<State>> {
    let lock = StoreLock::acquire(&dir)?;
    if let Some(index) = read_index(&dir)? {
        return Ok(Some(State { dir, index: Arc::new(index), lock }));
    }
    // A folder with files but no index is refused. If it were taken for a new store, the first commit would delete
    // those files.
    for name in FOLDERS {
        if !optional(dir.open_dir(name))?.map_or(Ok(Vec::new()), |folder| folder.entries())?.is_empty() {
            return Err(Error::damaged(format_args!("it has files in {name}/, but no {INDEX}")));
        }
    }
    Ok(None)
}

fn read_index(dir: &Dir) -> Result<Option<Index>> {
    dir.read(INDEX, INDEX_SIZE)?.map(|bytes| Index::parse(&bytes).map_err(|error| error.in_entry(INDEX))).transpose()
}

impl Source for FolderStore {
    fn keys(&self) -> Result<Vec<Text<'static>>> {
        Ok(self.state().map(|state| state.index.values.keys().cloned().collect()).unwrap_or_default())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>> {
        self.slot(|index| &index.values, key).map(|(dir, slot)| self.read(&dir, &slot)).transpose()
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>> {
        let Some((dir, slot)) = self.slot(|index| &index.blobs, key) else { return Ok(None) };
        let bytes = self.read(&dir, &slot)?;
        Blob::from_parts(slot.mime_type, bytes).map(Some).map_err(|error| error.in_entry(&slot.file))
    }

    fn records(&self) -> Result<Vec<Object<'static>>> {
        self.state().map_or(Ok(Vec::new()), |state| state.index.records.objects())
    }

    fn value_size(&self, key: &Text<'_>) -> u64 {
        self.slot(|index| &index.values, key).map_or(0, |(_, slot)| slot.size)
    }

    fn blob_size(&self, key: &Text<'_>) -> u64 {
        self.slot(|index| &index.blobs, key).map_or(0, |(_, slot)| slot.size)
    }

    /// Importing a ZIP backup removes the references without content. Any that remain came from a legacy backup.
    fn is_left_behind(&self, key: &Text<'_>) -> bool {
        self.slot(|index| &index.blobs, key).is_none()
    }
}

impl Store for FolderStore {
    fn apply(&self, change: Change) -> Result<()> {
        let transaction = self.transaction()?;
        transaction.stage(change)?;
        transaction.commit()
    }

    fn transaction(&self) -> Result<Box<dyn Transaction + '_>> {
        let new_folder = NewFolder(optional(Dir::open(&self.path, &self.control))?.is_none().then_some(self));
        let dir = Dir::create(&self.path, &self.control)?;
        // Remove the temporary files of an import that was killed.
        dir.sweep()?;
        let base = self.state().map(|state| state.index).unwrap_or_default();
        let next = Index { generation: base.generation + 1, ..Index::clone(&base) };
        Ok(Box::new(Pending {
            store: self,
            batch: dir.batch()?,
            dir,
            base,
            next: Mutex::new(next),
            _new_folder: new_folder,
        }))
    }
}

/// Removes the folder of a new store again if it is still empty.
struct NewFolder<'s>(Option<&'s FolderStore>);

impl Drop for NewFolder<'_> {
    fn drop(&mut self) {
        let Some(store) = self.0 else { return };
        // After a commit the store keeps the folder open, and Windows would wait in vain for it to be closed.
        let is_empty =
            Dir::open(&store.path, &store.control).and_then(|dir| dir.entries()).is_ok_and(|all| all.is_empty());
        if is_empty && let Some((parent, name)) = store.path.parent().zip(store.path.file_name()) {
            let _ = Dir::open(parent, &store.control).and_then(|parent| parent.remove_dir(name));
        }
    }
}

/// A transaction on a folder store. `base` is the index that it started from, and `next` the one that it will write.
struct Pending<'s> {
    store: &'s FolderStore,
    batch: Batch,
    dir: Dir,
    base: Arc<Index>,
    next: Mutex<Index>,
    // This field is dropped last, after the batch has removed its temporary files from the folder.
    _new_folder: NewFolder<'s>,
}

impl Pending<'_> {
    /// Stages one file. If it `replaces` an older one, it is read back first, because the commit deletes the older one.
    fn write(&self, folder: &str, key: &Text<'_>, suffix: &str, bytes: &[u8], replaces: bool) -> Result<Slot> {
        let file = format!("{folder}/{}.g{}.{suffix}", file_name_for(&key.to_wtf8()), self.base.generation + 1);
        let mut staged = self.batch.create(&file, Existing::Replace)?;
        staged.write_all(bytes)?;
        if replaces {
            staged.file().verify(Digest::of(bytes))?;
        }
        staged.finish();
        Ok(Slot { file: file.as_str().into(), size: bytes.len() as u64, mime_type: None })
    }

    /// Makes sure that the store is locked and has an index on disk, and returns its state. This fails if another
    /// import has committed since this transaction began.
    fn lock_for_commit<'g>(&self, state: &'g mut Option<State>) -> Result<&'g mut State> {
        let changed = || Error::new(ErrorKind::Io, "another import changed the folder meanwhile; run this one again");
        if state.as_ref().is_none_or(|state| !matches!(state.lock, StoreLock::Exclusive { .. })) {
            // Release a shared lock first, or the exclusive one would wait for it forever.
            state.iter_mut().for_each(|state| state.lock = StoreLock::Nothing);
            let lock = StoreLock::Exclusive { _lock: self.dir.lock(LOCK)?.into() };
            match read_index(&self.dir)? {
                None => write_index(&self.dir, &self.base)?,
                Some(index) if index.generation == self.base.generation => {}
                Some(_) => return Err(changed()),
            }
            *state = Some(State { dir: self.dir.clone(), index: self.base.clone(), lock });
        }
        state.as_mut().filter(|state| state.index.generation == self.base.generation).ok_or_else(changed)
    }
}

impl Transaction for Pending<'_> {
    fn stage(&self, change: Change) -> Result<()> {
        match change {
            Change::Value { key, json } => {
                let (folder, name) = chat::id_in_key(&key).map_or_else(|| ("values", key.clone()), |id| ("chats", id));
                let replaces = self.base.values.contains_key(&key);
                let slot = json.map(|json| self.write(folder, &name, "json", &json, replaces)).transpose()?;
                put(&mut locked(&self.next).values, key, slot);
            }
            Change::Blob { key, blob } => {
                let replaces = self.base.blobs.contains_key(&key);
                let write = |blob: Blob| -> Result<Slot> {
                    let slot = self.write("blobs", &key, &blob.extension(None, None), blob.as_bytes(), replaces)?;
                    Ok(Slot { mime_type: blob.mime_type().map(String::from), ..slot })
                };
                let slot = blob.map(write).transpose()?;
                put(&mut locked(&self.next).blobs, key, slot);
            }
            Change::Record { id, record } => locked(&self.next).records.set(id, record),
        }
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let mut guard = locked(&self.store.state);
        let state = self.lock_for_commit(&mut guard)?;
        let next = std::mem::take(&mut *locked(&self.next));
        let result = self.batch.commit().and_then(|()| write_index(&self.dir, &next));
        if result.is_ok() {
            state.index = Arc::new(next);
        }
        // After a failure the new index may be in place although its sync failed. So no file is removed until the old
        // index has been written back.
        if result.is_ok() || write_index(&self.dir, &self.base).is_ok() {
            // A failure here is harmless, because the next commit removes what is left.
            let _ = remove_unlisted(&self.dir, &state.index);
        }
        Ok(result?)
    }
}

fn write_index(dir: &Dir, index: &Index) -> io::Result<()> {
    dir.atomic(INDEX, Existing::Replace)?.fill_and_commit(|out| index.write(out))
}

fn remove_unlisted(dir: &Dir, index: &Index) -> Result<()> {
    let listed: HashSet<&str> = index.values.values().chain(index.blobs.values()).map(|slot| &*slot.file).collect();
    let is_ours = |name: &str| {
        let generation = name.split('.').nth(1).and_then(|part| part.strip_prefix('g'));
        name.split('.').count() == 3 && generation.is_some_and(|number| number.parse::<u64>().is_ok())
    };
    for folder_name in FOLDERS {
        let Some(folder) = optional(dir.open_dir(folder_name))? else { continue };
        for name in folder.entries()?.iter().filter_map(|(name, _)| name.to_str()) {
            if is_ours(name) && !listed.contains(format!("{folder_name}/{name}").as_str()) {
                folder.remove_file(name)?;
            }
        }
    }
    Ok(())
}
