//! The single-JSON backups.

use std::fs;

use chatbox_backup::manifest::WarningCode;
use chatbox_backup::{Backup, ErrorKind, ExportOptions, FolderStore, Item, MemoryStore, convert, export, merge};
use pwarc_core::Control;
use pwarc_core::json::Json;
use pwarc_testkit::faults::scratch;

use crate::common::*;

const NAMES: [&str; 5] =
    ["v5-array", "v5-array-no-settings", "v9-keys-stale-array", "v15-keys-no-list", "v15-keys-records"];

fn legacy(json: &str) -> Backup {
    Backup::from_source(json.as_bytes().to_vec()).unwrap()
}

/// The ids of a store's chats as its list shows them, starred or not.
fn by_sort_order(store: &Json<'_>) -> Vec<String> {
    let mut records = store["meta"].as_array().unwrap().to_vec();
    records.sort_by_key(|record| -record["sortOrder"].as_i64().unwrap());
    records.iter().map(|record| record["id"].as_str_lossy().unwrap().into_owned()).collect()
}

#[test]
fn c23_c24_each_import_equals_that_of_chatbox_but_for_its_faults() {
    for name in NAMES {
        let mut found = imported(&open(&format!("legacy/{name}.json")));
        let mut expected = read_json(&format!("legacy/{name}.imported.json"));
        // The deliberate differences: no junk, an untyped chat is a chat, and the list keeps its order.
        object(&mut expected, "kv")
            .retain(|key, _| !["chat-sessions", "remoteConfig", "session:undefined"].iter().any(|junk| key == *junk));
        if name == "v5-array" {
            *at(&mut expected, "kv/session:old-1/settings") =
                parse(r#"{"provider":"claude","modelId":"demo-c","temperature":0.2,"topP":1}"#);
            assert_eq!(by_sort_order(&found), ["old-2", "old-4", "old-3", "old-1"]);
        }
        for store in [&mut found, &mut expected] {
            let records = at(store, "meta").as_array_mut().unwrap();
            records.sort_by_key(|record| record["id"].to_string());
            for record in records.iter_mut().filter(|_| !name.starts_with("v15")) {
                record.as_object_mut().unwrap().retain(|key, _| key != "sortOrder" && key != "createdAt");
            }
        }
        assert_same(&found, &expected, name);
    }
}

#[test]
fn c16_a_conversion_has_the_same_chats_and_a_warning_for_each_dangling_key() {
    for name in NAMES {
        let source = open(&format!("legacy/{name}.json"));
        let store = imported(&source);
        let dangling = source.verify(&Control::new()).unwrap().dangling;
        let converted = merged(&[source], &options(&WITH_KEYS));
        for chat in converted.chats() {
            assert_eq!(parse(converted.chat(chat.id).unwrap().unwrap()), store["kv"][&format!("session:{}", chat.id)]);
        }
        assert_eq!(imported(&converted)["meta"], store["meta"]);
        let warnings = converted
            .manifest()
            .unwrap()
            .warnings
            .iter()
            .filter(|warning| warning.code == WarningCode::ResourceReadFailed);
        assert!(
            !dangling.is_empty()
                && warnings.map(|warning| warning.item_id.as_ref()).eq(dangling.iter().map(|found| Some(&found.key)))
        );
    }
}

#[test]
fn the_blob_folder_fills_in_what_it_has() {
    let folder = scratch();
    let mut backup = open("legacy/v5-array.json");
    fs::write(folder.path().join("pictureold-2p1"), "data:image/png;base64,AAEC").unwrap();
    fs::write(folder.path().join("parseFile-0001"), "the text").unwrap();
    assert_eq!(backup.fill_in_blobs(folder.path(), &Control::new()).unwrap(), 2);
    let expected = r#"{"parseFile-0001":"the text","picture:old-2:p1":"data:image/png;base64,AAEC"}"#;
    assert_eq!(imported(&backup)["blobs"].to_string(), expected);
    let converted = merged(&[backup], &options(&KEYLESS));
    assert_eq!(
        (imported(&converted)["blobs"].to_string().as_str(), converted.manifest().unwrap().warnings.len()),
        (expected, 1)
    );
}

#[test]
fn c23_odd_shapes_lose_no_chat() {
    let said = |text| format!(r#"{{"contentParts":[{{"type":"text","text":"{text}"}}]}}"#);
    let a = said("a");
    let b = said("b");
    let cases = [
        (format!("\u{FEFF}\r\n{{\"chat-sessions\":[{{\"id\":\"x\",\"messages\":[null,{a}]}},null]}}\r\n"), vec!["x=a"]),
        (
            format!(r#"{{"chat-sessions":[{{"id":"x","messages":[{a}]}},{{"id":"x","messages":[{b}]}}]}}"#),
            vec!["x=a", "x-diverged-2=b"],
        ),
        (
            format!(
                r#"{{"configVersion":12,"chat-sessions-list":[{{"id":"gone"}}],"session:x":{{"messages":[{a}]}}}}"#
            ),
            vec!["x=a"],
        ),
        (format!(r#"{{"configVersion":7,"chat-sessions":[],"session:x":{{"id":"x","messages":[{a}]}}}}"#), vec!["x=a"]),
    ];
    for (file, expected) in cases {
        assert_eq!(summary(&imported(&legacy(&file))), expected);
    }
}

#[test]
fn c23_a_chat_without_an_id_is_kept_for_its_earlier_threads() {
    let backup = legacy(r#"{"session:x":{"messages":[],"threads":[{"messages":[{"content":"said"}]}]}}"#);
    assert!(imported(&backup)["kv"]["session:x"].to_string().contains("said"));
}

#[test]
fn c24_new_settings_in_a_file_without_a_version_are_left_alone() {
    let settings = r#"{"providers":{"a":{"apiKey":"k"}},"customProviders":[{"id":"a"}]}"#;
    let chat = r#"{"id":"x","name":"X","messages":[],"settings":{"provider":"a"}}"#;
    let store = imported(&legacy(&format!(r#"{{"settings":{settings},"session:x":{chat}}}"#)));
    assert_eq!((&store["kv"]["settings"], &store["kv"]["session:x"]), (&parse(settings), &parse(chat)));
}

#[test]
fn c1_other_json_is_not_taken_for_an_empty_backup() {
    for file in [r#"{"name":"package"}"#, "[]", ""] {
        assert_eq!(Backup::from_source(file.as_bytes().to_vec()).unwrap_err().kind(), ErrorKind::NotABackup);
    }
    let cut = Backup::from_source(br#"{"configVersion":15,"session:a":{"id""#.to_vec()).unwrap_err();
    assert!(cut.reason().starts_with("not valid JSON"));
}

#[test]
fn each_listed_chat_that_the_file_lacks_is_named() {
    let list = r#""chat-sessions-list":[{"id":"a"},{"id":"b","name":"onions"},{"id":"c","name":"leeks"}]"#;
    let backup = legacy(&format!(r#"{{"configVersion":13,{list},"session:a":{{"id":"a","messages":[]}}}}"#));
    let verified = backup.verify(&Control::new()).unwrap();
    let converted = convert(&backup, Vec::new(), &ExportOptions::new(), &Control::new()).unwrap();
    assert!(verified.is_sound());
    assert_eq!(converted.remarks, verified.remarks);
    assert!(matches!(&verified.remarks[..], [b, c] if b.contains("onions") && c.contains("leeks")));
}

#[test]
fn a_file_with_no_chat_that_can_be_read_is_damaged() {
    for (file, is_sound) in [
        (r#"{"configVersion":13,"chat-sessions-list":[{"id":"a"}]}"#, false),
        (r#"{"configVersion":13,"session:a":"torn"}"#, false),
        (r#"{"chat-sessions":[0,1]}"#, false),
        (r#"{"chat-sessions":"torn"}"#, false),
        (r#"{"configVersion":15,"settings":{},"session:undefined":{}}"#, true),
    ] {
        let backup = legacy(file);
        assert_eq!(backup.verify(&Control::new()).unwrap().is_sound(), is_sound, "{file}");
        assert_eq!(convert(&backup, Vec::new(), &ExportOptions::new(), &Control::new()).is_ok(), is_sound, "{file}");
    }
}

#[test]
fn images_that_stayed_on_the_device_are_given_up_only_on_request() {
    let control = Control::new();
    let refusal =
        |backup: &Backup, options| convert(backup, Vec::new(), &options, &control).err().map(|error| error.kind());
    let mut backup = open("legacy/v5-array.json");
    assert_eq!(refusal(&backup, ExportOptions::new()), Some(ErrorKind::ImagesLeftBehind));
    assert_eq!(refusal(&backup, ExportOptions::new().without_images(true)), None);
    assert_eq!(refusal(&backup, ExportOptions::new().items(&[Item::Conversations]).pick_chat("old-1")), None);

    let folder = scratch();
    let store = FolderStore::open_or_new(folder.path(), &control).unwrap();
    import(&backup, &store);
    let error = export(&store, Vec::new(), &ExportOptions::new(), &control).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ImagesLeftBehind);

    // An empty folder is probably the wrong one. What the right one lacks is gone from the device too.
    let blobs = scratch();
    backup.fill_in_blobs(blobs.path(), &control).unwrap();
    assert_eq!(refusal(&backup, ExportOptions::new()), Some(ErrorKind::ImagesLeftBehind));
    fs::write(blobs.path().join("pictureold-2p1"), "data:image/png;base64,AAEC").unwrap();
    backup.fill_in_blobs(blobs.path(), &control).unwrap();
    assert_eq!(refusal(&backup, ExportOptions::new()), None);
}

#[test]
fn the_blob_folder_of_one_device_does_not_give_up_the_images_of_another() {
    let control = Control::new();
    let blobs = scratch();
    fs::write(blobs.path().join("laptop"), "data:image/png;base64,AAEC").unwrap();
    let backups = ["laptop", "phone"].map(|device| {
        let message = format!(r#"{{"contentParts":[{{"type":"image","storageKey":"{device}"}}]}}"#);
        let mut backup = legacy(&format!(r#"{{"configVersion":15,"session:{device}":{{"messages":[{message}]}}}}"#));
        backup.fill_in_blobs(blobs.path(), &control).unwrap();
        backup
    });
    let error = merge(&backups, Vec::new(), &ExportOptions::new(), &control).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ImagesLeftBehind);
    assert_eq!(merge(&backups[..1], Vec::new(), &ExportOptions::new(), &control).unwrap().resources, 1);
}

#[test]
fn an_unknown_key_is_named_when_it_is_left_out() {
    let backup = legacy(r#"{"configVersion":15,"__exported_at":"today","remoteConfig":{"a":1},"folders":[1]}"#);
    let converted = convert(&backup, Vec::new(), &options(&WITH_KEYS), &Control::new()).unwrap();
    for remarks in [converted.remarks, import(&backup, &MemoryStore::new()).remarks] {
        assert!(matches!(&remarks[..], [only] if only.ends_with(": `folders`")), "{remarks:?}");
    }
}

#[test]
fn very_wide_json_is_refused_as_over_a_limit() {
    for (key, count) in [("chat-sessions", 200_000), ("myCopilots", 2_000_000), ("chat-sessions-list", 2_000_000)] {
        let file = format!(r#"{{"{key}":[{}0]}}"#, "0,".repeat(count));
        assert_eq!(Backup::from_source(file.into_bytes()).unwrap_err().kind(), ErrorKind::Limit, "{key}");
    }
}
