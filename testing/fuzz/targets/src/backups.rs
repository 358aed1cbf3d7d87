//! Chatbox backups, in ZIP and legacy form, and the folder store.

use std::fs;

use chatbox_backup::{
    Backup, ExportOptions, FolderStore, ImportOptions, MemoryStore, Source, convert, export, import, merge,
    write_markdown,
};
use pwarc_core::Digest;
use pwarc_core::fs::Existing;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::read_tree;

use crate::{SEPARATOR, control, fixtures, split};

const FIXTURES: &str = "chatbox-backup/tests/fixtures";

fn sound(bytes: Vec<u8>) -> Backup {
    let backup = Backup::from_source(bytes).unwrap();
    let damage = backup.verify(&control()).unwrap().damage;
    assert!(damage.is_empty(), "{damage:?}");
    backup
}

/// The input is a backup. If it verifies, everything can be done with it, and what is written verifies too. If not, an
/// import changes nothing. Either way its whole chats can be saved.
pub fn backup(input: &[u8]) {
    let Ok(backup) = Backup::salvage(input.to_vec(), &control()) else { return };
    let store = MemoryStore::new();
    let options = ExportOptions::new().at_time(0).without_images(true);
    let control = control();
    let imported = import(&backup, &store, &ImportOptions::new().at_time(0), &control);
    let mut saved = Vec::new();
    convert(&backup, &mut saved, &crate::chatbox::keyless().skip_broken(true), &control).unwrap();
    let saved = sound(saved).chats().len();
    if !backup.verify(&control).unwrap().damage.is_empty() {
        return assert!(imported.is_err() && store.keys().unwrap().is_empty() && store.blob_keys().is_empty());
    }
    imported.unwrap();
    assert_eq!(saved, backup.chats().len());
    let [mut converted, mut exported, mut merged] = [const { Vec::new() }; 3];
    convert(&backup, &mut converted, &options, &control).unwrap();
    export(&store, &mut exported, &options, &control).unwrap();
    merge(&[sound(converted.clone()), sound(converted.clone())], &mut merged, &options, &control).unwrap();
    for bytes in [converted, exported, merged] {
        assert_eq!(sound(bytes).chats().len(), backup.chats().len());
    }
    let outer = scratch();
    write_markdown(&backup, &[], outer.path().join("in/here"), Existing::Refuse, &control).unwrap();
    assert!(read_tree(outer.path()).keys().all(|path| path.starts_with("in/here/")));
}

pub fn zip_seeds() -> Vec<Vec<u8>> {
    fixtures(FIXTURES, ".zip")
}

pub fn legacy_seeds() -> Vec<Vec<u8>> {
    fixtures(&format!("{FIXTURES}/legacy"), ".json")
}

const PATHS: [&str; 5] =
    ["sessions/a/session.json", "settings.json", "copilots.json", "session-settings.json", "resources/r.txt"];

/// The input is a manifest and the files of [`PATHS`]. `@0` to `@4` in the manifest stand for their descriptors.
pub fn content(input: &[u8]) {
    let [manifest, files @ ..] = split::<6>(input);
    let mut manifest = String::from_utf8_lossy(manifest).into_owned();
    for (number, (path, bytes)) in PATHS.iter().zip(files).enumerate() {
        let checksum = format!(r#"{{"algorithm":"sha256","value":"{}"}}"#, Digest::of(bytes));
        let descriptor = format!(r#""path":"{path}","size":{},"checksum":{checksum}"#, bytes.len());
        manifest = manifest.replace(&format!("@{number}"), &descriptor);
    }
    backup(&zip(PATHS.into_iter().zip(files).chain([("manifest.json", manifest.as_bytes())])));
}

/// A ZIP file of stored entries.
fn zip<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut body = Vec::new();
    let mut directory = Vec::new();
    let mut count = 0;
    let numbers =
        |numbers: &[usize]| numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect::<Vec<_>>();
    for (name, bytes) in files {
        let sizes = numbers(&[crc32fast::hash(bytes) as usize, bytes.len(), bytes.len(), name.len()]);
        let shared = [&b"\x14\0\0\0\0\0\0\0\x21\0"[..], &sizes].concat();
        directory
            .extend([b"PK\x01\x02\x14\0", &shared[..], &[0; 10], &numbers(&[body.len()]), name.as_bytes()].concat());
        body.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), bytes].concat());
        count += 0x1_0001;
    }
    [&body[..], &directory, b"PK\x05\x06", &numbers(&[0, count, directory.len(), body.len()]), &[0; 2]].concat()
}

pub fn content_seeds() -> Vec<Vec<u8>> {
    let manifest = r#"{"format":"chatbox-backup","formatVersion":2,"exportedAt":"2026-08-01T12:00:00.000Z",
"application":{"name":"Chatbox","version":"1","platform":"linux"},"exportItems":["conversations","setting","copilot"],
"data":{"settings":{@1},"copilots":{@2},"sessionSettings":{@3}},
"sessions":[{@0,"id":"a","meta":{"id":"a","name":"One","sortOrder":1,"createdAt":1},"resourceIds":["r"]}],
"resources":[{@4,"id":"r","originalStorageKeys":["k"],"sessionIds":["a"],"scope":"shared","encoding":"utf8",
"mimeType":"text/plain","kind":"parsed-attachment","filename":"a.txt"}],
"warnings":[{"code":"resource-read-failed","itemType":"resource","itemId":"gone","message":""}],
"stats":{"sessionCount":1,"resourceCount":1,"deduplicatedResourceCount":0,"warningCount":1}}"#;
    let chat = r#"{"id":"a","name":"One","assistantAvatarKey":"gone","messages":[{"id":"m","role":"user",
"contentParts":[{"type":"text","text":"```\n<b>"},{"type":"image","storageKey":"k"},
{"type":"tool-call","toolName":"t","args":{},"resultStorageKey":"k"}],
"files":[{"name":"a","storageKey":"k","localPath":"/a"}],"links":[{"url":"https://example.com","title":"t"}]}],
"threads":[{"id":"t","name":"Old","messages":[{"id":"o","role":"assistant","content":"x","pictures":[{"url":"u"}]}]}],
"messageForksHash":{"m":{"position":0,"lists":[{"id":"l","messages":[]},{"id":"n","messages":[{"id":"f"}]}]}}}"#;
    let settings = r#"{"proxy":"http://me:secret@example.com:8","userAvatarKey":"k",
"providers":{"openai":{"apiKey":"secret","apiHost":"https://example.com/?key=secret"}},
"mcp":{"servers":[{"transport":{"type":"stdio","command":"run --token secret","args":["secret"],"env":{}}}]}}"#;
    let copilots = r#"[{"id":"c","name":"C","prompt":"p","avatar":{"type":"storage-key","storageKey":"k"}}]"#;
    let values =
        r#"{"agent-memories":[{"id":"1","content":"x"}],"copilot-memories":{"c":[]},"chat-session-settings":{}}"#;
    vec![[manifest, chat, settings, copilots, values, "text"].map(str::as_bytes).join(SEPARATOR)]
}

/// The input is the index of a folder store. What opens can be imported into and opens again, and neither touches a
/// file beside the store.
pub fn store_index(input: &[u8]) {
    let outer = scratch();
    let folder = outer.path().join("store");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("chatbox-store.json"), input).unwrap();
    fs::write(outer.path().join("beside"), "").unwrap();
    let Ok(store) = FolderStore::open(&folder, &control()) else { return };
    let mut exported = Vec::new();
    if export(&store, &mut exported, &ExportOptions::new().skip_broken(true), &control()).is_ok() {
        sound(exported);
    }
    let imported = import(&one_chat(), &store, &ImportOptions::new(), &control());
    drop(store);
    let store = FolderStore::open(&folder, &control()).unwrap();
    assert!(imported.is_err() || store.value(&"session:a".into()).unwrap().is_some());
    assert!(read_tree(outer.path()).keys().filter(|path| !path.starts_with("store/")).eq(["beside"]));
}

fn one_chat() -> Backup {
    sound(br#"{"configVersion":15,"settings":{},"session:a":{"id":"a","name":"One","messages":[]}}"#.into())
}

pub fn store_index_seeds() -> Vec<Vec<u8>> {
    let folder = scratch();
    let store = FolderStore::open_or_new(folder.path(), &control()).unwrap();
    import(&one_chat(), &store, &ImportOptions::new().at_time(0), &control()).unwrap();
    let index = fs::read_to_string(folder.path().join("chatbox-store.json")).unwrap();
    vec![index.replace("session:a", "session:b").into(), index.into()]
}
