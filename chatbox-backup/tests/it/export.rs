//! The form of what is written, and the choice of what goes into it.

use chatbox_backup::{Backup, ErrorKind, ExportOptions, Item, export, to_file};
use pwarc_core::fs::{Call, Existing};
use pwarc_core::{CancelFlag, Control};
use pwarc_testkit::faults::{scratch, watching};

use crate::common::*;

#[test]
fn c20_the_form_is_safe_and_the_same_for_any_number_of_threads() {
    let store = store_of(&read_json("ids.store.json"));
    let with = |threads| {
        let mut zip = Vec::new();
        export(&store, &mut zip, &options(&KEYLESS), &Control::new().with_threads(threads)).unwrap();
        zip
    };
    let zip = with(1);
    assert_eq!(zip, with(4));
    let entries = local_entries(&zip);
    assert!(entries.iter().all(|(name, ..)| name.is_ascii()));
    assert_eq!(entries.last().unwrap().0, "manifest.json");
}

#[test]
fn c21_tiny_chats_are_padded_to_under_two_thousand_in_two_mebibytes() {
    let ids: Vec<_> = (0..2500).map(|number| number.to_string()).collect();
    let zip = zip_of(&chats(&ids.iter().map(|id| (id.as_str(), "")).collect::<Vec<_>>()), &KEYLESS);
    let entries = local_entries(&zip);
    assert!(entries.windows(2000).all(|run| run[1999].1 - run[0].1 > 2 << 20));
    assert!(entries[100].1 < 100 * 150, "a few need no padding");
}

#[test]
fn c22_a_crc_that_spells_the_signature_cannot_be_taken_for_an_entry() {
    let zip = zip_of(&store_of(&read_json("unimportable/signature-in-directory.store.json")), &KEYLESS);
    let (_, last, data) = local_entries(&zip).pop().unwrap();
    let false_header = (last + data.len()..zip.len()).find(|at| zip[*at..].starts_with(b"PK\x03\x04")).unwrap();
    let name_len = u16::from_le_bytes([zip[false_header + 26], zip[false_header + 27]]);
    assert!(false_header + 30 + usize::from(name_len) > zip.len());
}

#[test]
fn settings_are_left_out_by_default() {
    let backup = merged(&[open("full.zip")], &ExportOptions::new());
    assert_eq!(backup.manifest().unwrap().items, [Item::Conversations, Item::Copilots]);
    let store = imported(&backup);
    assert!(store["kv"]["settings"].is_null() && store["kv"]["agent-soul"].is_null());
    assert!(store["blobs"]["picture:app-background"].is_null() && !store["kv"]["myCopilots"].is_null());
}

#[test]
fn the_items_do_not_claim_keys_or_settings_that_the_source_lacks() {
    assert_eq!(merged(&[open("full.zip")], &options(&WITH_KEYS)).manifest().unwrap().items, KEYLESS);
    assert!(!merged(&[open("ids.zip")], &options(&KEYLESS)).manifest().unwrap().items.contains(&Item::Settings));
}

#[test]
fn a_picked_chat_comes_with_its_own_resources_and_no_trace_of_the_others() {
    let backup = merged(&[open("full.zip"), open("missing.zip")], &options(&[Item::Conversations]).pick_chat("s-gar"));
    let manifest = backup.manifest().unwrap();
    assert_eq!((manifest.sessions.len(), manifest.resources.len()), (1, 3));
    assert!(!manifest.to_json().contains("harbour") && manifest.warnings.is_empty());
    for (id, kind) in [("s-", ErrorKind::Ambiguous), ("nobody", ErrorKind::NotFound)] {
        let result = chatbox_backup::convert(
            &open("full.zip"),
            Vec::new(),
            &ExportOptions::new().pick_chat(id),
            &Control::new(),
        );
        assert_eq!(result.unwrap_err().kind(), kind);
    }
}

#[test]
fn a_broken_chat_fails_the_export_and_a_wrong_mark_does_not() {
    let broken = store(r#"{"kv":{"session:a":{"id":"a","name":"A"}}}"#);
    let error = export(&broken, Vec::new(), &ExportOptions::new(), &Control::new()).unwrap_err();
    assert_eq!(error.to_string(), "session:a: messages: expected an array");
    let marked = store(r#"{"kv":{"session:a":{"id":"a","name":"A","messages":[],"starred":null,"type":"new"}}}"#);
    assert_eq!(backup_of(&marked, &KEYLESS).chats().next().unwrap().record.len(), 4);
}

#[test]
fn c19_without_keys_the_folder_in_an_attachments_key_is_hidden() {
    for folder in ["/home/ann/tax/", r"C:\\Users\\ann\\"] {
        let key = format!("file:{folder}a.pdf-40-1750000000000");
        let source = store(&format!(
            r#"{{"kv":{{"session:a":{{"id":"a","name":"A","messages":[{{"files":[{{"id":"{key}","storageKey":"{key}",
            "rawStorageKey":"{key}_raw","localPath":"{folder}a.pdf"}}]}}]}}}},"blobs":{{"{key}":"text","{key}_raw":"raw"}}}}"#
        ));
        let keyless = backup_of(&source, &KEYLESS);
        let mut store = imported(&keyless);
        assert!(!store.to_string().contains("ann") && !keyless.manifest().unwrap().to_json().contains("ann"));
        let raw = at(&mut store, "kv/session:a/messages/0/files/0/rawStorageKey").as_str_lossy().unwrap().into_owned();
        assert_eq!(store["blobs"][&raw], "raw");
        assert_eq!(merged(&[keyless, backup_of(&source, &WITH_KEYS)], &options(&WITH_KEYS)).chats().len(), 1);
    }
}

#[test]
fn c15_the_references_of_later_versions_are_collected() {
    let source = store(
        r#"{"kv":{"session:a":{"id":"a","name":"A","messages":[{"compactedFiles":[{"storageKey":"1"}],
        "compactedLinks":[{"storageKey":"2"}],"contentParts":[{"type":"image","url":"https://example.com/a.png"},
        {"type":"tool-call","toolName":"create_download","state":"result",
        "result":{"artifacts":[{"path":"artifacts/x","storageKey":"3"}]}}]}]}},"blobs":{"1":"a","2":"b","3":"c"}}"#,
    );
    let found = imported(&backup_of(&source, &KEYLESS));
    let expected = dump(&source);
    assert_eq!((&found["kv"], &found["blobs"]), (&expected["kv"], &expected["blobs"]));
}

#[test]
fn a_tool_result_of_any_depth_survives() {
    let chat = format!(r#"{{"id":"a","name":"A","messages":[{{"deep":{}{}}}]}}"#, "[".repeat(5000), "]".repeat(5000));
    let legacy = Backup::from_source(format!(r#"{{"configVersion":15,"session:a":{chat}}}"#).into_bytes()).unwrap();
    assert_eq!(merged(&[legacy], &options(&KEYLESS)).chat(&"a".into()).unwrap().unwrap(), chat.as_bytes());
}

#[test]
fn cancellation_leaves_no_file() {
    let folder = scratch();
    let flag = CancelFlag::default();
    let store = store_of(&read_json("full.store.json"));
    let trigger = flag.clone();
    let control = watching(move |call| {
        matches!(call, Call::Write(_)).then(|| trigger.cancel());
        Ok(())
    });
    let control = control.with_cancel(flag);
    let result = to_file(folder.path().join("b.zip"), Existing::Refuse, &control, |out| {
        export(&store, out, &options(&KEYLESS), &control)
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_list_of_ids_picks_exactly_those_chats_even_if_it_is_empty() {
    let backups = [backup_of(&chats(&[("a", "a"), ("ab", "b"), ("a-diverged-2", "c")]), &WITH_KEYS)];
    let only = |ids: &[&'static str]| {
        options(&WITH_KEYS).only_chats(&ids.iter().map(|id| (*id).into()).collect::<Vec<chatbox_backup::Text<'_>>>())
    };
    assert_eq!(summary(&imported(&merged(&backups, &only(&["a"])))), ["a=a"]);
    assert_eq!(merged(&backups, &only(&[])).chats().len(), 0);
    let error = chatbox_backup::merge(&backups, Vec::new(), &only(&["b"]), &Control::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}
