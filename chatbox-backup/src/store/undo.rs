//! A transaction over a store that has none of its own.

use std::collections::VecDeque;
use std::mem;
use std::sync::Mutex;

use pwarc_core::fs::random_hex;
use pwarc_core::json::Text;

use super::{Change, Store, Transaction, locked};
use crate::error::{Error, ErrorKind, Result};

const STAGING_PREFIX: &str = "__chatbox_backup_import:";

pub struct UndoLog<'s, S: Store + ?Sized> {
    store: &'s S,
    prefix: String,
    /// The changes that have not been applied yet.
    staged: Mutex<VecDeque<Staged>>,
}

/// A staged change. A value or blob waits in the store under a temporary key.
#[derive(Clone)]
enum Staged {
    Value {
        key: Text<'static>,
        temporary: Text<'static>,
    },
    Blob {
        key: Text<'static>,
        temporary: Text<'static>,
    },
    /// A list record or a removal, which is small enough to wait in memory.
    Whole(Change),
}

impl Staged {
    fn removal(&self) -> Option<Change> {
        match self {
            Self::Value { temporary, .. } => Some(Change::Value { key: temporary.clone(), json: None }),
            Self::Blob { temporary, .. } => Some(Change::Blob { key: temporary.clone(), blob: None }),
            Self::Whole(_) => None,
        }
    }
}

impl<'s, S: Store + ?Sized> UndoLog<'s, S> {
    pub fn new(store: &'s S) -> Result<Self> {
        Ok(Self { store, prefix: format!("{STAGING_PREFIX}{}:", random_hex(16)?), staged: Mutex::default() })
    }

    /// Applies each change. The change that would undo it is added to `undo` first, because a write that reports a
    /// failure may still have happened.
    fn apply_all(&self, undo: &mut Vec<Change>) -> Result<()> {
        let mut records = crate::chat::records_by_id(self.store.records()?);
        let lost = |key: &Text<'_>| Error::new(ErrorKind::Io, "the store lost what was staged").in_entry(key);
        let mut staged = locked(&self.staged);
        while let Some(next) = staged.front().cloned() {
            let removal = next.removal();
            let change = match next {
                Staged::Value { key, temporary } => {
                    Change::Value { json: Some(self.store.value(&temporary)?.ok_or_else(|| lost(&key))?), key }
                }
                Staged::Blob { key, temporary } => {
                    Change::Blob { blob: Some(self.store.blob(&temporary)?.ok_or_else(|| lost(&key))?), key }
                }
                Staged::Whole(change) => change,
            };
            undo.push(match &change {
                Change::Value { key, .. } => Change::Value { key: key.clone(), json: self.store.value(key)? },
                Change::Blob { key, .. } => Change::Blob { key: key.clone(), blob: self.store.blob(key)? },
                Change::Record { id, .. } => Change::Record { id: id.clone(), record: records.remove(id) },
            });
            [change].into_iter().chain(removal).try_for_each(|change| self.store.apply(change))?;
            staged.pop_front();
        }
        Ok(())
    }
}

impl<S: Store + ?Sized> Transaction for UndoLog<'_, S> {
    fn stage(&self, mut change: Change) -> Result<()> {
        let mut staged = locked(&self.staged);
        let temporary = Text::new(format!("{}{}", self.prefix, staged.len()));
        let next = match &mut change {
            Change::Value { key, json: Some(_) } => {
                Staged::Value { key: mem::replace(key, temporary.clone()), temporary }
            }
            Change::Blob { key, blob: Some(_) } => {
                Staged::Blob { key: mem::replace(key, temporary.clone()), temporary }
            }
            _ => {
                staged.push_back(Staged::Whole(change));
                return Ok(());
            }
        };
        staged.push_back(next);
        drop(staged);
        self.store.apply(change)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let mut undo = Vec::new();
        let Err(error) = self.apply_all(&mut undo) else { return Ok(()) };
        let failures: Vec<_> = undo.into_iter().rev().filter_map(|change| self.store.apply(change).err()).collect();
        let Some(first) = failures.first() else { return Err(error) };
        let reason = format_args!("{error}; then {} change(s) could not be undone: {first}", failures.len());
        Err(Error::new(ErrorKind::Io, reason))
    }
}

impl<S: Store + ?Sized> Drop for UndoLog<'_, S> {
    fn drop(&mut self) {
        for removal in locked(&self.staged).iter().filter_map(Staged::removal) {
            // A failure is ignored: another error is already being reported, and a leftover temporary key is never
            // exported.
            let _ = self.store.apply(removal);
        }
    }
}
