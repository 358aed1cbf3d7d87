//! The manifest and the settings of a Chatbox backup, each alone.

use chatbox_backup::manifest::Manifest;
use chatbox_backup::{Backup, Change, ExportOptions, ImportOptions, Item, MemoryStore, Store, export, import};
use pwarc_core::json::Json;

use crate::{SEPARATOR, control, fixtures, split};

const FIXTURES: &str = "chatbox-backup/tests/fixtures";

pub fn keyless() -> ExportOptions {
    ExportOptions::new().items(&[Item::Settings, Item::Conversations, Item::Copilots]).at_time(0).without_images(true)
}

/// The input is a manifest. Inside a backup, the ZIP file's CRC would keep the fuzzer from this parser.
pub fn manifest(input: &[u8]) {
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(Manifest::parse(manifest.to_json().as_bytes()).unwrap(), manifest);
    }
}

pub fn manifest_seeds() -> Vec<Vec<u8>> {
    let backups = fixtures(FIXTURES, ".zip").into_iter().filter_map(|zip| Backup::from_source(zip).ok());
    backups.filter_map(|backup| Some(backup.manifest()?.to_json().into_bytes())).collect()
}

/// The settings of two devices: the second's are stripped of their keys and imported by the first.
pub fn settings(input: &[u8]) {
    let [device, other] = split(input).map(|json| {
        let store = MemoryStore::new();
        store.apply(Change::Value { key: "settings".into(), json: Some(json.to_vec()) }).unwrap();
        store
    });
    let mut zip = Vec::new();
    if export(&other, &mut zip, &keyless(), &control()).is_ok() {
        let result = import(&Backup::from_source(zip).unwrap(), &device, &ImportOptions::new(), &control());
        // An import refuses to write over settings that it cannot read.
        let [own_settings, _] = split(input);
        assert!(result.is_ok() || Json::parse(own_settings).is_err(), "{result:?}");
    }
}

pub fn settings_seeds() -> Vec<Vec<u8>> {
    let twice = |store: Vec<u8>| {
        let settings = Json::parse(&store).unwrap()["kv"]["settings"].to_string();
        [settings.as_bytes(), SEPARATOR, settings.as_bytes()].concat()
    };
    fixtures(FIXTURES, ".store.json").into_iter().map(twice).collect()
}
