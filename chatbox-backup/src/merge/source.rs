//! The merged backups as an export reads them.

use pwarc_core::json::{Json, Object, Text};

use super::Merged;
use crate::chat::{self, versions};
use crate::error::{Error, Result};
use crate::{Blob, Source, json};

impl Source for Merged<'_> {
    fn keys(&self) -> Result<Vec<Text<'static>>> {
        Ok(json::members(&self.data).map(|(key, _)| key.clone()).chain(self.order.iter().map(chat::key)).collect())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>> {
        match self.chat_in(key) {
            Some((id, kept)) => self.chat_json(&id, kept).map(Some),
            None => Ok(json::member(&self.data, key).map(|value| json::to_bytes(value, 0))),
        }
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>> {
        let Some((backup_index, index)) = self.blob_location(key) else { return Ok(None) };
        let mut read = self.backups[backup_index].read_content(index);
        for &(backup_index, index) in self.other_copies.get(&key.clone().into_owned()).into_iter().flatten() {
            if read.as_ref().is_err_and(Error::is_damage) {
                read = self.backups[backup_index].read_content(index);
            }
        }
        read.map(Some)
    }

    fn records(&self) -> Result<Vec<Object<'static>>> {
        let record = |id: &Text<'static>| {
            let kept = &self.chats[id];
            let mut record: Json<'static> = kept.record.clone().unwrap_or_else(|| self.record_at(kept.location));
            versions::rename(&mut record, id);
            record.into_object()
        };
        Ok(self.order.iter().filter_map(record).collect())
    }

    fn value_size(&self, key: &Text<'_>) -> u64 {
        self.chat_in(key).map_or(0, |(_, kept)| self.listing(kept.location).size)
    }

    fn is_left_behind(&self, key: &Text<'_>) -> bool {
        self.blob_location(key).is_none() && self.left_behind.contains(&key.clone().into_owned())
    }

    fn blob_size(&self, key: &Text<'_>) -> u64 {
        self.blob_location(key).map_or(0, |(backup_index, index)| self.backups[backup_index].content(index).size)
    }
}
