//! Rescuing the whole chats of a backup that is cut short.

use chatbox_backup::{Backup, Blob, Change, Control, ErrorKind, Store, convert};

use crate::common::*;

/// What `convert` rescues of `bytes`, or `None` if they cannot be opened at all.
fn rescued(bytes: &[u8]) -> Option<Backup> {
    let backup = Backup::salvage(bytes.to_vec(), &Control::new()).ok()?;
    assert!(!backup.verify(&Control::new()).unwrap().is_sound());
    let refused = convert(&backup, Vec::new(), &options(&WITH_KEYS), &Control::new()).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Damaged);
    Some(merged(&[backup], &options(&WITH_KEYS).skip_broken(true)))
}

fn ids(backup: Option<Backup>) -> Vec<String> {
    let mut ids: Vec<_> = backup.iter().flat_map(Backup::chats).map(|chat| chat.id.to_string()).collect();
    ids.sort();
    ids
}

#[test]
fn a_zip_file_that_is_cut_at_any_byte_gives_exactly_its_whole_chats() {
    let zip = zip_of(&chats(&[("a", "x"), ("b", "y"), ("c", "z")]), &WITH_KEYS);
    let entries = local_entries(&zip);
    let ends: Vec<_> = entries[1..].iter().map(|(_, offset, _)| *offset).collect();
    for len in 0..zip.len() {
        let whole = ends.iter().filter(|end| **end <= len).count();
        assert_eq!(ids(rescued(&zip[..len])), ["a", "b", "c"][..whole], "cut at {len}");
    }
}

#[test]
fn a_file_of_chatbox_keeps_its_images_while_its_manifest_is_whole_and_its_chats_without_it() {
    for name in ["full.zip", "nested-zip.zip", "unimportable/false-descriptor.zip"] {
        let zip = std::fs::read(fixture(name)).unwrap();
        let original = open(name);
        assert_same(&imported(&rescued(&zip[..zip.len() - 30]).unwrap()), &imported(&original), name);

        let ranges = original.manifest().unwrap().files().map(|file| original.byte_range(file).unwrap());
        let manifest_start = ranges.map(|range| range.end()).max().unwrap() as usize;
        let without_manifest = rescued(&zip[..manifest_start + 60]).unwrap();
        for chat in original.chats() {
            let found = parse(without_manifest.chat(chat.id).unwrap().unwrap());
            let expected = parse(original.chat(chat.id).unwrap().unwrap());
            assert_same(&found, &expected, name);
        }
        assert_eq!(without_manifest.chats().len(), original.chats().len());
    }
}

#[test]
fn the_chats_of_an_attached_backup_are_not_taken_for_those_of_the_file() {
    let bytes = zip_of(&chats(&[("inner", "x")]), &WITH_KEYS);
    let mut noise = pwarc_testkit::Rng::new(1);
    let bytes = bytes.into_iter().chain((0..40_000).map(|_| noise.below(256) as u8)).collect();
    let outer = store(r#"{"kv":{"session:a":{"id":"a","name":"A","messages":[{"files":[{"rawStorageKey":"k"}]}]}}}"#);
    let blob = Some(Blob::Data { mime_type: "application/zip".into(), bytes });
    outer.apply(Change::Blob { key: "k".into(), blob }).unwrap();
    let zip = &zip_of(&outer, &WITH_KEYS)[..20_000];
    assert!(zip.windows(14).any(|window| window == b"sessions/inner"));
    assert_eq!(ids(rescued(zip)), ["a"]);
}

#[test]
fn a_legacy_file_that_is_cut_at_any_byte_gives_exactly_its_whole_chats() {
    let chat = |id: &str| format!(r#"{{"id":"{id}","messages":[{{"content":"温 }}]\\\" \\"}}]}}"#);
    let a = chat("a");
    let b = chat("b");
    let keyed = format!(r#"{{"configVersion":13,"session:a":{a},"session:b":{b}}}"#);
    let array = format!(r#"{{"chat-sessions":[{a},{b}],"configVersion":5}}"#);
    for file in [keyed, array] {
        let ends = [&a, &b].map(|chat| file.find(chat).unwrap() + chat.len());
        for len in 0..file.len() {
            let whole = ends.iter().filter(|end| **end <= len).count();
            assert_eq!(ids(rescued(&file.as_bytes()[..len])), ["a", "b"][..whole], "cut at {len} of {file}");
        }
    }
}
