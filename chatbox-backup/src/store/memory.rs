//! A store in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use pwarc_core::json::{Object, Text};

use super::maps::{get, put};
use super::records::Records;
use super::{Change, Source, Store, locked};
use crate::Blob;
use crate::error::Result;

/// A [`Store`] in memory.
#[derive(Debug, Default)]
pub struct MemoryStore {
    values: Mutex<BTreeMap<Text<'static>, Vec<u8>>>,
    blobs: Mutex<BTreeMap<Text<'static>, Blob>>,
    records: Mutex<Records>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// The key of every blob.
    pub fn blob_keys(&self) -> Vec<Text<'static>> {
        locked(&self.blobs).keys().cloned().collect()
    }
}

impl Source for MemoryStore {
    fn keys(&self) -> Result<Vec<Text<'static>>> {
        Ok(locked(&self.values).keys().cloned().collect())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>> {
        Ok(get(&locked(&self.values), key).cloned())
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>> {
        Ok(get(&locked(&self.blobs), key).cloned())
    }

    fn records(&self) -> Result<Vec<Object<'static>>> {
        locked(&self.records).objects()
    }

    fn value_size(&self, key: &Text<'_>) -> u64 {
        get(&locked(&self.values), key).map_or(0, |value| value.len() as u64)
    }

    fn blob_size(&self, key: &Text<'_>) -> u64 {
        get(&locked(&self.blobs), key).map_or(0, |blob| blob.as_bytes().len() as u64)
    }
}

impl Store for MemoryStore {
    fn apply(&self, change: Change) -> Result<()> {
        match change {
            Change::Value { key, json } => put(&mut locked(&self.values), key, json),
            Change::Blob { key, blob } => put(&mut locked(&self.blobs), key, blob),
            Change::Record { id, record } => locked(&self.records).set(id, record),
        }
        Ok(())
    }
}
