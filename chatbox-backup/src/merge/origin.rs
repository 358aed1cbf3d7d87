//! What the export of a merge carries over from the merged backups.

use std::collections::HashSet;

use pwarc_core::json::{Object, Text};

use super::Merged;
use crate::chat::references::Reference;
use crate::export::Origin;
use crate::manifest::{Item, ResourceEntry, SessionEntry, Warning, WarningCode};
use crate::{Backup, data, json};

impl<'a> Merged<'a> {
    fn session(&self, id: &Text<'static>) -> Option<&'a SessionEntry> {
        let (backup_index, index) = self.chats.get(id)?.location;
        self.backups[backup_index].manifest()?.sessions.get(index)
    }
}

impl Origin for Merged<'_> {
    fn backups(&self) -> &[Backup] {
        self.backups
    }

    fn remarks(&self) -> Vec<String> {
        self.remarks.clone()
    }

    fn has(&self, item: Item) -> bool {
        match item {
            Item::Settings => data::KEYS.iter().any(|(key, of)| *of == item && self.data.get(key).is_some()),
            Item::Keys => self.backups.iter().any(Backup::has_keys),
            Item::Conversations | Item::Copilots => true,
        }
    }

    fn unknown_keys(&self) -> Vec<Text<'static>> {
        json::members(&self.data).map(|(key, _)| key.clone()).filter(|key| !data::is_known(key)).collect()
    }

    fn inherited_warnings(&self) -> Vec<Warning> {
        let is_supplied_now =
            |warning: &Warning| warning.item_id.as_ref().is_some_and(|id| self.chats.contains_key(id));
        let old = self.backups.iter().filter_map(Backup::manifest).flat_map(|manifest| &manifest.warnings);
        let old = old.filter(|warning| warning.code != WarningCode::ResourceReadFailed && !is_supplied_now(warning));
        let mut seen = HashSet::new();
        old.chain(&self.skipped).filter(|warning| seen.insert((warning.code, &warning.item_id))).cloned().collect()
    }

    fn session_extra(&self, id: &Text<'static>) -> Option<&Object<'static>> {
        self.chats.get(id)?.extra.as_ref().or_else(|| Some(&self.session(id)?.extra))
    }

    fn resource(&self, key: &Text<'_>) -> Option<&ResourceEntry> {
        self.blob_location(key).and_then(|(backup_index, index)| self.backups[backup_index].resources().get(index))
    }

    fn unreferenced_resources(&self, id: &Text<'static>, seen: &HashSet<&Text<'static>>) -> Vec<Reference<'static>> {
        let Some((backup_index, session)) = self.chats.get(id).map(|kept| kept.location.0).zip(self.session(id)) else {
            return Vec::new();
        };
        let mut unreferenced = Vec::new();
        for index in session.resource_ids.iter().filter_map(|id| self.resource_positions[backup_index].get(id)) {
            let entry = &self.backups[backup_index].resources()[*index];
            let keys = entry.keys.iter().map(|key| self.renamed[backup_index].get(key).unwrap_or(key));
            // One picture can have thousands of keys. It is then quicker to go through the few keys of the chat.
            let is_seen = if entry.keys.len() > seen.len() {
                let identity = entry.identity();
                seen.iter().any(|key| self.identity(key) == Some(identity))
            } else {
                keys.clone().any(|key| seen.contains(key))
            };
            if !is_seen {
                let kind = entry.kind;
                let mime_type = Some(entry.mime_type.clone());
                let template = Reference { key: Text::default(), kind, mime_type, filename: entry.filename.clone() };
                unreferenced.extend(keys.map(|key| Reference { key: key.clone(), ..template.clone() }));
            }
        }
        unreferenced
    }
}
