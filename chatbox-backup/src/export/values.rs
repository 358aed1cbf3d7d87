//! The settings, copilots and other values of an export that are not chats.

use pwarc_core::json::{Json, Object, Text};

use super::{Job, Origin, Output};
use crate::chat::references;
use crate::error::Result;
use crate::manifest::{DataEntry, DataFile, Item};
use crate::zip::write::Packer;
use crate::{data, json, secrets};

impl Job<'_> {
    /// Reads every value, because those that are not exported still tell which strings are credentials.
    pub(super) fn read_values(&self, remarks: &mut Vec<String>) -> Result<Object<'static>> {
        let mut values = Object::new();
        let unknown = self.origin.map(Origin::unknown_keys).unwrap_or_default();
        if !self.options.has(Item::Settings) {
            remarks.extend(data::remark_on_unknown(&unknown, "which is only written with the settings"));
        }
        for key in data::KEYS.iter().map(|(key, _)| Text::new(*key)).chain(unknown) {
            let parse = |bytes: Vec<u8>| -> Result<Json<'static>> {
                let value = json::parse_owned(&bytes)?;
                if let Some(file) = data::own_file(&key).filter(|_| !value.is_null()) {
                    data::check_shape(file, &value)?;
                }
                Ok(value)
            };
            let value = self.source.value(&key).and_then(|bytes| bytes.map(parse).transpose());
            match self.options.tolerate(value.map_err(|error| error.in_entry(&key)))? {
                Ok(None | Some(Json::Null)) => {}
                Ok(Some(value)) => values.push(key, value),
                Err(damage) => remarks.push(format!("left out {damage}")),
            }
        }
        Ok(values)
    }

    pub(super) fn write_values(&self, values: Object<'static>, output: &mut Output<'_>) -> Result<()> {
        let mut files = Vec::new();
        let mut shared = Object::new();
        for (key, mut value) in values {
            if !self.options.has(data::item(&key)) {
                continue;
            }
            output.remarks.extend(secrets::report_changes(&key, &mut value, |value| self.clean(&key, value)));
            for reference in references::collect(data::walk(&key), &mut value) {
                output.collector.add(reference.into(), None);
            }
            match data::own_file(&key) {
                Some(file) => files.push((file, value)),
                None => shared.push(key, value),
            }
        }
        files.extend((!shared.is_empty()).then(|| (DataFile::SessionSettings, shared.into())));

        let mut packer = Packer::default();
        let old = self.origin.and_then(Origin::first_manifest);
        for (file, value) in files {
            let packed =
                packer.json(json::to_bytes(&value, 0), self.control).map_err(|error| error.in_entry(file.path()))?;
            let old = old.and_then(|old| old.data.files().find(|(old, _)| *old == file));
            let extra = self.carry_over(old.map(|(_, entry)| &entry.extra));
            let entry = DataEntry { file: output.add(file.path().to_owned(), packed)?, extra };
            *output.manifest.data.entry_mut(file) = Some(entry);
        }
        Ok(())
    }

    fn clean(&self, key: &Text<'_>, value: &mut Json<'_>) {
        if key == data::SETTINGS {
            secrets::remove_device_licence(value);
        }
        match &self.stripper {
            // These tokens are no credentials. They tell the app whether a chat's snapshot of its memories is current.
            Some(_) if key == data::COPILOT_TOKENS => {}
            Some(stripper) if data::is_collection(key) => stripper.user_content(value),
            Some(stripper) => stripper.settings(value),
            None => {}
        }
    }
}
