//! Compares our imports and exports with those that Chatbox's own code made.

use chatbox_backup::manifest::Manifest;
use chatbox_backup::{Backup, ImportOptions, Item, MemoryStore, Source};
use pwarc_core::Control;
use pwarc_core::json::{Json, Text};

use crate::common::*;

const NAMES: [&str; 11] = [
    "full",
    "conversations-only",
    "secrets-off",
    "secrets-on",
    "missing",
    "ids",
    "nested-zip",
    "unicode",
    "encodings",
    "empty",
    "zero-byte",
];

#[test]
fn c26_each_import_equals_that_of_chatbox() {
    for name in NAMES {
        let mut expected = read_json(&format!("{name}.imported.json"));
        if name == "unicode" {
            // A deliberate difference: Chatbox loses the byte order mark of a text.
            object(&mut expected, "blobs").set("file:bom", "\u{FEFF}starts with a BOM");
        }
        assert_same(&imported(&open(&format!("{name}.zip"))), &expected, name);
    }
}

#[test]
fn c25_replacing_on_collision_equals_that_of_chatbox() {
    let store = store_of(&read_json("collision.target.json"));
    let report =
        chatbox_backup::import(&open("full.zip"), &store, &ImportOptions::new().replace(true), &Control::new())
            .unwrap();
    assert_same(&dump(&store), &read_json("collision.imported.json"), "collision");
    assert_eq!((report.added, report.replaced, report.renamed_keys), (3, 1, 4));
    assert_eq!(report.dropped_keys, ["settings.providers.openai.apiKey"]);
}

#[test]
fn c25_by_default_a_collision_loses_nothing_and_a_second_import_adds_nothing() {
    let mut before = read_json("collision.target.json");
    let store = store_of(&before);
    assert_eq!(import(&open("full.zip"), &store).diverged, 1);
    let mut after = dump(&store);
    assert_eq!(after["kv"]["session:s-harbour"], before["kv"]["session:s-harbour"]);
    assert_eq!(after["kv"]["session:s-harbour-diverged-2"]["name"], "Harbour plans (version 2)");
    assert_eq!(at(&mut after, "kv/myCopilots/0"), at(&mut before, "kv/myCopilots/0"));
    assert_eq!(at(&mut after, "kv/myCopilots/2")["id"], "c2");
    assert!(object(&mut before, "blobs").iter().all(|(key, blob)| after["blobs"][&*key.to_str_lossy()] == *blob));

    let again = import(&open("full.zip"), &store);
    assert_eq!((again.unchanged, again.blobs), (4, 0));
    assert_same(&dump(&store), &after, "the second import");
}

#[test]
fn c27_a_snapshot_follows_the_renewed_memory_token() {
    let store = imported(&open("full.zip"));
    let token = store["kv"]["settings"]["memoryStateToken"].as_str_lossy().unwrap();
    assert_ne!(token, "tok-global");
    let snapshot = &store["kv"]["session:s-harbour"]["settings"]["sessionPromptContextSnapshot"];
    assert_eq!(snapshot["memoryStateToken"], format!(":{token}").as_str());
}

/// The manifest without what depends on the writer: its name, the spelling of JSON, and the words of warnings.
fn comparable(manifest: &Manifest) -> Json<'static> {
    let mut json = parse(manifest.to_json());
    for field in ["application", "data"] {
        json.as_object_mut().unwrap().remove(field);
    }
    for session in at(&mut json, "sessions").as_array_mut().unwrap() {
        session.as_object_mut().unwrap().retain(|key, _| key != "size" && key != "checksum");
    }
    for warning in at(&mut json, "warnings").as_array_mut().unwrap() {
        warning.as_object_mut().unwrap().remove("message");
    }
    json
}

#[test]
fn c17_c18_each_export_has_the_manifest_and_content_of_that_of_chatbox() {
    for name in NAMES.into_iter().filter(|name| !matches!(*name, "secrets-off" | "unicode")) {
        let theirs = open(&format!("{name}.zip"));
        let options = options(&theirs.manifest().unwrap().items).skip_broken(true);
        let mut zip = Vec::new();
        chatbox_backup::export(
            &store_of(&read_json(&format!("{name}.store.json"))),
            &mut zip,
            &options,
            &Control::new(),
        )
        .unwrap();
        let ours = Backup::from_source(zip).unwrap();
        assert_same(&comparable(ours.manifest().unwrap()), &comparable(theirs.manifest().unwrap()), name);
        assert_same(&imported(&ours), &imported(&theirs), name);
    }
}

#[test]
fn c8_lone_surrogates_survive_even_in_an_id() {
    let mut store = read_json("unicode.store.json");
    let ours = imported(&backup_of(&store_of(&store), &KEYLESS));
    object(&mut store, "kv").remove("configVersion");
    assert_same(&ours["kv"], &store["kv"], "values");
    assert_same(&ours["meta"], &store["meta"], "records");
    assert!(ours["blobs"].to_string().contains("\\ud83d"));
}

#[test]
fn converting_changes_nothing_that_an_import_sees() {
    let unimportable = ["unimportable/false-descriptor", "unimportable/signature-in-directory"];
    for name in NAMES.into_iter().chain(unimportable) {
        let original = open(&format!("{name}.zip"));
        let expected = imported(&original);
        assert_same(&imported(&merged(&[original], &options(&WITH_KEYS))), &expected, name);
    }
}

#[test]
fn the_index_hook_runs_after_the_commit_and_a_failure_is_a_warning() {
    let file = "kv/session:s-harbour/messages/1/files/0";
    let run = |outcome: Result<(), String>| {
        let options = ImportOptions::new().rebuild_indexes(move |attachment| {
            assert_eq!((attachment.chat_id, attachment.message_id), (&Text::new("s-harbour"), &Text::new("a1")));
            assert!(attachment.text.unwrap().as_bytes().starts_with(b"High water"));
            outcome.clone().map(|()| attachment.file.set("sessionAttachmentId", 42))
        });
        let store = MemoryStore::new();
        let report = chatbox_backup::import(&open("full.zip"), &store, &options, &Control::new()).unwrap();
        (at(&mut dump(&store), file).clone(), report.warnings)
    };
    let (indexed, warnings) = run(Ok(()));
    assert_eq!((indexed["sessionAttachmentId"].as_u64(), warnings.len()), (Some(42), 0));
    let (failed, warnings) = run(Err("no model".into()));
    assert_eq!(failed["ragMode"], "inline");
    assert_eq!(warnings[0].to_string(), "attachment tides.pdf was not indexed: no model");
}

#[test]
fn a_dry_run_reports_the_same_and_writes_nothing() {
    let store = MemoryStore::new();
    let backup = open("missing.zip");
    let planned =
        chatbox_backup::import(&backup, &store, &ImportOptions::new().dry_run(true), &Control::new()).unwrap();
    assert!(store.keys().unwrap().is_empty());
    assert_eq!(planned.pruned, 15);
    assert_eq!(planned, import(&backup, &store));
}

#[test]
fn a_folder_of_version_1_still_opens() {
    let store = chatbox_backup::FolderStore::open(fixture("folder-v1"), &Control::new()).unwrap();
    let items = [Item::Conversations];
    assert_same(&imported(&backup_of(&store, &items)), &imported(&open("unicode.zip")), "folder-v1");
}
