//! The list records of a store.

use std::collections::BTreeMap;

use pwarc_core::json::{Object, Text};

use super::maps::put;
use crate::error::Result;
use crate::json;
use crate::manifest::compact_record;

/// Records in the order in which they first came. They are kept as text, which is a fifth of the size of a tree.
#[derive(Debug, Clone, Default)]
pub struct Records {
    by_id: BTreeMap<Text<'static>, (u64, Box<str>)>,
    next: u64,
}

impl Records {
    pub fn set(&mut self, id: Text<'static>, record: Option<Object<'_>>) {
        let position = self.by_id.get(&id).map_or(self.next, |(position, _)| *position);
        self.next += 1;
        let text = |record: Object<'_>| {
            let mut text = String::new();
            record.write(&mut text);
            (position, text.as_str().into())
        };
        put(&mut self.by_id, id, record.map(text));
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let mut records: Vec<_> = self.by_id.values().collect();
        records.sort_unstable_by_key(|(position, _)| *position);
        records.into_iter().map(|(_, record)| &**record)
    }

    pub fn objects(&self) -> Result<Vec<Object<'static>>> {
        let object = |text: &str| Ok(compact_record(json::parse(text.as_bytes())?.into_object().unwrap_or_default()));
        self.texts().map(object).collect()
    }
}
