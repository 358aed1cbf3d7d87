//! Helpers for the tests. A store is written as JSON in the form `{"kv":{},"blobs":{},"meta":[]}`, which holds its
//! values, its blobs and its list records.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatbox_backup::{Backup, Blob, Change, ExportOptions, ImportOptions, Imported, Item, MemoryStore, Source, Store};
use pwarc_core::Control;
use pwarc_core::json::{Json, Object};

/// The time at which the fixtures were made.
pub const NOW: i64 = 1_785_585_600_000;
pub const KEYLESS: [Item; 3] = [Item::Settings, Item::Conversations, Item::Copilots];
pub const WITH_KEYS: [Item; 4] = [Item::Settings, Item::Keys, Item::Conversations, Item::Copilots];

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn open(name: &str) -> Backup {
    Backup::open(fixture(name), &Control::new()).unwrap()
}

pub fn parse(text: impl AsRef<[u8]>) -> Json<'static> {
    Json::parse(text.as_ref()).unwrap().into_owned()
}

pub fn read_json(name: &str) -> Json<'static> {
    parse(std::fs::read(fixture(name)).unwrap())
}

pub fn store_of(json: &Json<'static>) -> MemoryStore {
    let store = MemoryStore::new();
    let members = |name: &str| json[name].as_object().cloned().unwrap_or_default();
    for (key, value) in members("kv") {
        store.apply(Change::Value { key, json: Some(value.to_string().into_bytes()) }).unwrap();
    }
    for (key, value) in members("blobs") {
        store.apply(Change::Blob { key, blob: Blob::from_stored(&value.as_str_lossy().unwrap()) }).unwrap();
    }
    for record in json["meta"].as_array().unwrap_or_default() {
        let id = record["id"].as_text().unwrap().clone();
        store.apply(Change::Record { id, record: record.as_object().cloned() }).unwrap();
    }
    store
}

pub fn store(json: &str) -> MemoryStore {
    store_of(&parse(json))
}

/// The content of a store as JSON, the reverse of [`store_of`].
pub fn dump(store: &MemoryStore) -> Json<'static> {
    let values = store.keys().unwrap().into_iter().map(|key| (key.clone(), parse(store.value(&key).unwrap().unwrap())));
    let blobs =
        store.blob_keys().into_iter().map(|key| (key.clone(), store.blob(&key).unwrap().unwrap().to_stored().into()));
    let records: Vec<Json<'_>> = store.records().unwrap().into_iter().map(Json::from).collect();
    Object::new()
        .with("kv", Object::from_iter(values))
        .with("blobs", Object::from_iter(blobs))
        .with("meta", records)
        .into()
}

/// Options for a reproducible backup, which also accept a legacy backup without its images.
pub fn options(items: &[Item]) -> ExportOptions {
    ExportOptions::new().items(items).at_time(NOW).without_images(true)
}

pub fn zip_of(source: &dyn Source, items: &[Item]) -> Vec<u8> {
    let mut zip = Vec::new();
    chatbox_backup::export(source, &mut zip, &options(items), &Control::new()).unwrap();
    zip
}

pub fn backup_of(source: &dyn Source, items: &[Item]) -> Backup {
    Backup::from_source(zip_of(source, items)).unwrap()
}

/// Merges or converts `backups`, and opens the result.
pub fn merged(backups: &[Backup], options: &ExportOptions) -> Backup {
    let mut zip = Vec::new();
    chatbox_backup::merge(backups, &mut zip, options, &Control::new()).unwrap();
    Backup::from_source(zip).unwrap()
}

pub fn import(backup: &Backup, store: &dyn Store) -> Imported {
    chatbox_backup::import(backup, store, &ImportOptions::new().at_time(NOW), &Control::new()).unwrap()
}

/// The content of an empty store after `backup` is imported into it.
pub fn imported(backup: &Backup) -> Json<'static> {
    let store = MemoryStore::new();
    import(backup, &store);
    dump(&store)
}

/// The value at a `/`-separated path.
pub fn at<'j>(json: &'j mut Json<'static>, path: &str) -> &'j mut Json<'static> {
    path.split('/').fold(json, |json, step| match json {
        Json::Array(items) => &mut items[step.parse::<usize>().unwrap()],
        other => other.get_mut(step).unwrap_or_else(|| panic!("no {step} in {path}")),
    })
}

pub fn object<'j>(json: &'j mut Json<'static>, path: &str) -> &'j mut Object<'static> {
    at(json, path).as_object_mut().unwrap()
}

/// Every leaf of `json` by its path, for comparisons that ignore the order of members, the spelling and generated
/// UUIDs.
pub fn leaves(json: &Json<'_>) -> BTreeMap<String, String> {
    fn walk(json: &Json<'_>, path: String, out: &mut BTreeMap<String, String>) {
        let shown = |text: &pwarc_core::json::Text<'_>| without_uuids(&text.to_wtf8().escape_ascii().to_string());
        let leaf = match json {
            Json::Object(members) if !members.is_empty() => {
                return members.iter().for_each(|(key, value)| walk(value, format!("{path}/{}", shown(key)), out));
            }
            Json::Array(items) if !items.is_empty() => {
                return items.iter().enumerate().for_each(|(at, item)| walk(item, format!("{path}/{at}"), out));
            }
            Json::String(text) => format!("'{}'", shown(text)),
            other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
        };
        out.insert(path, leaf);
    }
    let mut out = BTreeMap::new();
    walk(json, String::new(), &mut out);
    out
}

fn without_uuids(text: &str) -> String {
    let fits = |(at, byte): (usize, &u8)| {
        if matches!(at, 8 | 13 | 18 | 23) { *byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    match text.as_bytes().windows(36).position(|window| window.iter().enumerate().all(fits)) {
        Some(at) => format!("{}<uuid>{}", &text[..at], without_uuids(&text[at + 36..])),
        None => text.to_owned(),
    }
}

#[track_caller]
pub fn assert_same(found: &Json<'_>, expected: &Json<'_>, what: &str) {
    let found = leaves(found);
    let expected = leaves(expected);
    let paths = found.keys().chain(expected.keys()).filter(|path| found.get(*path) != expected.get(*path));
    let differences: Vec<_> =
        paths.map(|path| format!("{path}: {:?}, expected {:?}", found.get(path), expected.get(path))).collect();
    assert!(differences.is_empty(), "{what}:\n{}", differences.join("\n"));
}

/// A store with one chat for each `(id, texts)`. Each letter of `texts` becomes a message that has this letter as its
/// id and its text.
pub fn chats(chats: &[(&str, &str)]) -> MemoryStore {
    let chat = |(id, texts): &(&str, &str)| {
        let message =
            |text| format!(r#"{{"id":"{text}","role":"user","contentParts":[{{"type":"text","text":"{text}"}}]}}"#);
        let messages: Vec<_> = texts.chars().map(message).collect();
        format!(r#""session:{id}":{{"id":"{id}","name":"Chat","messages":[{}]}}"#, messages.join(","))
    };
    store(&format!(r#"{{"kv":{{{}}}}}"#, chats.iter().map(chat).collect::<Vec<_>>().join(",")))
}

/// The chats of a dumped store as `id=texts`, the reverse of [`chats`].
pub fn summary(store: &Json<'_>) -> Vec<String> {
    let chats =
        store["kv"].as_object().unwrap().iter().filter_map(|(_, chat)| Some((chat, chat["messages"].as_array()?)));
    let text = |message: &Json<'_>| {
        message["contentParts"].as_array().unwrap()[0]["text"].as_str_lossy().unwrap().into_owned()
    };
    chats
        .map(|(chat, messages)| {
            format!("{}={}", chat["id"].as_str_lossy().unwrap(), messages.iter().map(text).collect::<String>())
        })
        .collect()
}

/// The entries of a ZIP file that has its sizes in its local headers: name, offset, and the bytes as stored.
pub fn local_entries(zip: &[u8]) -> Vec<(String, usize, &[u8])> {
    let field =
        |at: usize, len: usize| zip[at..at + len].iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    let mut entries = Vec::new();
    let mut at = 0;
    while zip[at..].starts_with(b"PK\x03\x04") {
        assert_eq!(field(at + 6, 2), 0, "flags");
        let data = at + 30 + field(at + 26, 2) + field(at + 28, 2);
        let name = String::from_utf8(zip[at + 30..][..field(at + 26, 2)].to_vec()).unwrap();
        entries.push((name, at, &zip[data..][..field(at + 18, 4)]));
        at = data + field(at + 18, 4);
    }
    assert!(zip[at..].starts_with(b"PK\x01\x02"), "the directory follows the last entry");
    entries
}
