//! An app's data: JSON values by key, blobs by key, and the list records of its chats.

mod folder;
mod index;
mod maps;
mod memory;
mod records;
mod undo;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use folder::FolderStore;
pub use memory::MemoryStore;
use pwarc_core::json::{Object, Text};

use crate::Blob;
use crate::error::Result;

/// The size that is assumed if a source does not report sizes.
const USUAL_SIZE: u64 = 1 << 20;

/// Data that can be exported. Its methods are called from several threads at once.
///
/// The keys are Chatbox's: `settings`, `myCopilots`, `session:<id>` and so on. Keys and ids are [`Text`], because
/// JavaScript strings may hold lone surrogates.
pub trait Source: Sync {
    /// The key of every value.
    fn keys(&self) -> Result<Vec<Text<'static>>>;

    /// A value, as JSON.
    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>>;

    /// The content of a storage key.
    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>>;

    /// The list records, each with the `id` of its chat.
    fn records(&self) -> Result<Vec<Object<'static>>>;

    /// The approximate size of a value. It is used to report progress, and to limit how many values are in memory at
    /// once.
    fn value_size(&self, _key: &Text<'_>) -> u64 {
        USUAL_SIZE
    }

    /// Like [`value_size`](Self::value_size), for a blob.
    fn blob_size(&self, _key: &Text<'_>) -> u64 {
        USUAL_SIZE
    }

    /// Whether this source lacks the content of a storage key which the device that the chat came from may still have.
    /// An export then fails, unless it is [`without_images`](crate::ExportOptions::without_images). Content that is
    /// simply gone only gets a warning, and that is the default.
    fn is_left_behind(&self, _key: &Text<'_>) -> bool {
        false
    }
}

/// One write to a [`Store`]. `None` removes what is there, and is no error if nothing is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Sets a value.
    Value {
        /// Its key.
        key: Text<'static>,
        /// The value.
        json: Option<Vec<u8>>,
    },
    /// Sets a blob.
    Blob {
        /// Its storage key.
        key: Text<'static>,
        /// The content.
        blob: Option<Blob>,
    },
    /// Sets a list record, whole.
    Record {
        /// The id of its chat.
        id: Text<'static>,
        /// The record.
        record: Option<Object<'static>>,
    },
}

/// Data that can be imported into. Beyond [`Source`], only [`apply`](Self::apply) has to be written.
pub trait Store: Source {
    /// Makes one change.
    fn apply(&self, change: Change) -> Result<()>;

    /// Starts changes that happen together or not at all.
    ///
    /// By default they are staged under keys that start with `__chatbox_backup_import:`, then applied one by one and
    /// undone if one fails. That does not survive a kill, so a store with real transactions should offer those.
    fn transaction(&self) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(undo::UndoLog::new(self)?))
    }
}

/// Changes that a [`Store`] does not show until they are committed. Dropping it discards them.
pub trait Transaction: Sync {
    /// Adds a change. It is called from several threads at once, and at most once for each key.
    fn stage(&self, change: Change) -> Result<()>;

    /// Makes all the changes, or after an error none.
    fn commit(self: Box<Self>) -> Result<()>;
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
