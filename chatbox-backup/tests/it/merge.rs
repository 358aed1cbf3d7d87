//! Merging backups, and importing over chats that exist, which must agree.

use chatbox_backup::{Backup, Control, MemoryStore, merge};
use pwarc_core::json::Json;

use crate::common::*;

/// Merges the backups of `stores`. It also asserts that importing them one after another gives the same chats.
fn join(stores: Vec<MemoryStore>) -> Json<'static> {
    let backups: Vec<_> = stores.iter().map(|store| backup_of(store, &WITH_KEYS)).collect();
    let result = imported(&merged(&backups, &options(&WITH_KEYS)));
    let target = MemoryStore::new();
    backups.iter().for_each(|backup| drop(import(backup, &target)));
    assert_eq!(summary(&dump(&target)), summary(&result));
    result
}

#[test]
fn c29_a_chat_that_grew_is_taken_once_and_one_that_diverged_twice() {
    let cases: [(&[&str], &[&str]); 8] = [
        (&["ab", "ab"], &["s=ab"]),
        (&["ab", "abc"], &["s=abc"]),
        (&["abc", "ab"], &["s=abc"]),
        (&["ac", "abc"], &["s=abc"]),
        (&["a", "aa"], &["s=aa"]),
        (&["abx", "aby"], &["s=abx", "s-diverged-2=aby"]),
        (&["abx", "aby", "abyz"], &["s=abx", "s-diverged-2=abyz"]),
        (&["x", "y", "z", "y"], &["s=x", "s-diverged-2=y", "s-diverged-3=z"]),
    ];
    for (versions, expected) in cases {
        assert_eq!(summary(&join(versions.iter().map(|texts| chats(&[("s", texts)])).collect())), expected);
    }
}

fn one_chat(fields: &str, blobs: &str) -> MemoryStore {
    store(&format!(r#"{{"kv":{{"session:s":{{"id":"s","name":"S",{fields}}}}},"blobs":{{{blobs}}}}}"#))
}

#[test]
fn c29_only_what_a_message_says_makes_it_another() {
    let part = |text| format!(r#""contentParts":[{{"type":"text","text":"{text}"}}]"#);
    let message = |fields: &str| format!(r#""messages":[{{"id":"1",{fields}}}]"#);
    let hello = message(&part("hello"));
    let cases = [
        (message(&format!(r#""tokenCount":5,{}"#, part(r"hell\u006f"))), 1),
        (message(&format!(r#""generating":true,{}"#, part("hel"))), 1),
        (format!(r#""messages":[],"threads":[{{{hello}}}]"#), 1),
        (message(&part("hel")), 2),
        (message(&format!(r#""future":"words",{}"#, part("hello"))), 2),
        (format!(r#""messages":[],"messageForksHash":{{"0":{{"lists":[{{{}}}]}}}}"#, message(&part("bye"))), 2),
    ];
    for (other, count) in cases {
        assert_eq!(
            join(vec![one_chat(&other, ""), one_chat(&hello, "")])["meta"].as_array().unwrap().len(),
            count,
            "{other}"
        );
    }
    let old = backup_of(&one_chat(&message(r#""content":"hello""#), ""), &WITH_KEYS);
    assert_eq!(merged(&[old, backup_of(&one_chat(&hello, ""), &WITH_KEYS)], &options(&WITH_KEYS)).chats().len(), 1);
}

fn with_picture(more: &str, blobs: &str) -> MemoryStore {
    let first = r#"{"id":"1","contentParts":[{"type":"text","text":"a"},{"type":"image","storageKey":"k"}]}"#;
    one_chat(&format!(r#""messages":[{first}{more}]"#), blobs)
}

fn picture_of(store: &mut Json<'static>, id: &str) -> String {
    let key = at(store, &format!("kv/session:{id}/messages/0/contentParts/1/storageKey"))
        .as_str_lossy()
        .unwrap()
        .into_owned();
    store["blobs"][&key].as_str_lossy().unwrap().into_owned()
}

#[test]
fn c25_one_key_with_two_contents_keeps_both() {
    let mut store = join(vec![with_picture("", r#""k":"one""#), with_picture("", r#""k":"two""#)]);
    assert_eq!([picture_of(&mut store, "s"), picture_of(&mut store, "s-diverged-2")], ["one", "two"]);
}

#[test]
fn a_picture_that_one_device_lost_comes_from_the_other() {
    let more = r#",{"id":"2","contentParts":[{"type":"text","text":"b"}]}"#;
    let device = with_picture("", r#""k":"one""#);
    import(&backup_of(&with_picture(more, ""), &WITH_KEYS), &device);
    let joined = join(vec![with_picture("", ""), with_picture(more, r#""k":"one""#)]);
    for mut store in [dump(&device), joined] {
        assert_eq!((summary(&store), picture_of(&mut store, "s")), (vec!["s=ab".to_owned()], "one".to_owned()));
    }
}

#[test]
fn copilots_memories_and_keys_of_both_devices_are_kept() {
    let device = |n: u32| {
        store(&format!(
            r#"{{"kv":{{"settings":{{"theme":{n},"providers":{{"p{n}":{{"apiKey":"k{n}"}}}}}},"agent-memories":[{{"id":"m{n}"}}],
            "myCopilots":[{{"id":"same","prompt":"p","usedCount":{n}}},{{"id":"c","name":"C","prompt":"{n}"}}],
            "copilot-memories":{{"c":[{{"id":"m{n}"}}]}}}}}}"#
        ))
    };
    let store = join(vec![device(1), device(2), device(2)]);
    let ids = |list: &Json<'_>| {
        list.as_array().unwrap().iter().map(|item| item["id"].as_str_lossy().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let values = &store["kv"];
    assert_eq!(ids(&values["myCopilots"]), "same c c-diverged-2");
    assert_eq!([ids(&values["agent-memories"]), ids(&values["copilot-memories"]["c"])], ["m1 m2", "m1 m2"]);
    assert_eq!(values["settings"]["theme"].as_u64(), Some(1));
    assert_eq!(values["settings"]["providers"].to_string(), r#"{"p1":{"apiKey":"k1"},"p2":{"apiKey":"k2"}}"#);
}

#[test]
fn a_chat_of_the_store_that_cannot_be_read_is_not_overwritten() {
    let device = store(r#"{"kv":{"session:s":{"id":"s","messages":"torn"}}}"#);
    assert_eq!(import(&backup_of(&chats(&[("s", "a")]), &WITH_KEYS), &device).diverged, 1);
    assert_eq!(dump(&device)["kv"]["session:s"]["messages"], "torn");
}

#[test]
fn a_picture_that_is_damaged_in_one_backup_comes_from_the_other() {
    let sound = zip_of(&with_picture("", r#""k":"one""#), &WITH_KEYS);
    let (name, at, _) = local_entries(&sound).into_iter().find(|(name, ..)| name.contains("resources/")).unwrap();
    let mut damaged = sound.clone();
    damaged[at + 30 + name.len()] ^= 1;
    let backups = [damaged, sound].map(|zip| Backup::from_source(zip).unwrap());
    assert!(backups[0].blob(&"k".into()).is_err());
    let mut store = imported(&merged(&backups, &options(&WITH_KEYS).skip_broken(true)));
    assert_eq!(picture_of(&mut store, "s"), "one");
}

#[test]
fn a_damaged_version_of_a_picked_chat_is_reported() {
    let older = zip_of(&chats(&[("s", "a")]), &WITH_KEYS);
    let mut newer = zip_of(&chats(&[("s", "a b")]), &WITH_KEYS);
    let (name, at, _) = local_entries(&newer).into_iter().find(|(name, ..)| name.ends_with("/session.json")).unwrap();
    newer[at + 30 + name.len() + 10] ^= 0xff;
    let backups = [older, newer].map(|zip| Backup::from_source(zip).unwrap());
    let picked = options(&WITH_KEYS).skip_broken(true).pick_chat("s");
    let remarks = merge(&backups, Vec::new(), &picked, &Control::new()).unwrap().remarks;
    assert!(remarks.iter().any(|remark| remark.starts_with("a damaged version of chat s")), "{remarks:?}");
}

#[test]
fn a_persona_loses_no_word_unless_it_is_replaced() {
    let with = |text: &str| store(&format!(r#"{{"kv":{{"agent-soul":"{text}"}}}}"#));
    let persona = |store: &Json<'_>| store["kv"]["agent-soul"].to_string();
    for (ours, theirs, both) in [
        ("Use token=abc here.", "Use token=abc here.", "Use token=abc here."),
        ("Use token=abc here.", r"Use token=abc here.\n\nRhyme.", r"Use token=abc here.\n\nRhyme."),
        ("Be brief.", "Be kind.", r"Be brief.\n\nBe kind."),
        ("Be brief.", "Be brief. Be kind.", "Be brief. Be kind."),
        ("Be brief.", "", "Be brief."),
        ("", "Be kind.", "Be kind."),
    ] {
        let device = with(ours);
        let backup = backup_of(&with(theirs), &KEYLESS);
        let both = format!("\"{both}\"");
        for _ in 0..2 {
            import(&backup, &device);
            assert_eq!(persona(&dump(&device)), both);
        }
        let replace = chatbox_backup::ImportOptions::new().replace(true);
        chatbox_backup::import(&backup, &device, &replace, &pwarc_core::Control::new()).unwrap();
        assert_eq!(persona(&dump(&device)), persona(&imported(&backup)));
        assert_eq!(
            persona(&imported(&merged(&[backup_of(&with(ours), &WITH_KEYS), backup], &options(&WITH_KEYS)))),
            both
        );
    }
}

/// The resulting store and the remarks, first of merging the two stores' backups and then of importing one after the
/// other.
fn both_ways(stores: [MemoryStore; 2]) -> [(Json<'static>, String); 2] {
    let backups = stores.each_ref().map(|store| backup_of(store, &WITH_KEYS));
    let mut zip = Vec::new();
    let done = chatbox_backup::merge(&backups, &mut zip, &options(&WITH_KEYS), &pwarc_core::Control::new()).unwrap();
    let target = MemoryStore::new();
    let remarks: Vec<_> = backups.iter().flat_map(|backup| import(backup, &target).remarks).collect();
    [(imported(&Backup::from_source(zip).unwrap()), done.remarks.join("\n")), (dump(&target), remarks.join("\n"))]
}

#[test]
fn c29_the_fields_of_a_version_that_gives_way_are_taken_over_or_named() {
    let short = || {
        store(
            r#"{"kv":{"session:s":{"id":"s","name":"Old","starred":true,"hidden":true,"future":{"a":1},"both":1,
            "messageForksHash":{"1":{"position":0,"note":"n","lists":[]}},
            "assistantAvatarKey":"k","settings":{"temperature":1,"apiKey":"secret-1"},"messages":[{"id":"1"}],
            "threads":[{"id":"t","name":"T","settings":{"topP":1},"messages":[{"id":"0"}]},{"id":"e","name":"E","messages":[]}]}},
            "blobs":{"k":"face"},"meta":[{"id":"s","name":"Old","pinned":3,"sortOrder":1,"createdAt":1}]}"#,
        )
    };
    let long = || {
        let threads = r#""threads":[{"id":"t","messages":[{"id":"0"}]}]"#;
        one_chat(
            &format!(r#""both":2,"settings":{{"temperature":0}},{threads},"messages":[{{"id":"1"}},{{"id":"2"}}]"#),
            "",
        )
    };
    for (mut store, remarks) in [[short(), long()], [long(), short()]].into_iter().flat_map(both_ways) {
        let expected = r#"{"id":"s","name":"S","starred":true,"future":{"a":1},"both":2,"assistantAvatarKey":"k",
            "settings":{"temperature":0,"apiKey":"secret-1"},"messages":[{"id":"1","contentParts":[]},{"id":"2","contentParts":[]}],
            "threads":[{"id":"t","name":"T","settings":{"topP":1},"messages":[{"id":"0","contentParts":[]}]}]}"#;
        assert_same(&store["kv"]["session:s"], &parse(expected), &remarks);
        assert_eq!(store["blobs"]["k"], "face");
        assert_eq!(at(&mut store, "meta/0/pinned").as_u64(), Some(3));
        let lost = r#"left out name "Old", hidden, both, settings.temperature, messageForksHash.1.note, threads.e.name "E", where"#;
        assert!(remarks.starts_with("chat s of ") && remarks.contains(lost), "{remarks}");
    }
}

#[test]
fn a_version_that_differs_only_in_its_messages_gives_way_without_a_remark() {
    let before = one_chat(r#""threadName":"First","settings":{"topP":1.0},"messages":[{"id":"1"}]"#, "");
    let threads = r#""threads":[{"id":"t","name":"First","messages":[{"id":"1"}]}]"#;
    let after = one_chat(&format!(r#""settings":{{"topP":1}},{threads},"messages":[{{"id":"2"}}]"#), "");
    for (store, remarks) in both_ways([before, after]) {
        assert_eq!((remarks.as_str(), store["kv"]["session:s"].get("threadName")), ("", None));
    }
}

#[test]
fn a_version_that_gives_way_gives_no_key_another_host() {
    for (kept, gone) in [
        (r#""apiKey":"k""#, r#""apiHost":"https://b.example""#),
        (r#""settings":{"apiKey":"k"}"#, r#""settings":{"apiHost":"https://b.example"}"#),
    ] {
        let stores = [kept, gone].map(|fields| one_chat(&format!(r#"{fields},"messages":[]"#), ""));
        for (store, remarks) in both_ways(stores) {
            assert!(!store.to_string().contains("b.example") && remarks.contains("apiHost"), "{store} {remarks}");
        }
    }
}

#[test]
fn the_fields_of_a_copilot_and_settings_that_give_way_are_taken_over_or_named() {
    let device = |theme: u32, fields: &str| {
        store(&format!(
            r#"{{"kv":{{"settings":{{"theme":{theme}}},"myCopilots":[{{"id":"c","prompt":"p",{fields}}}]}}}}"#
        ))
    };
    let results =
        both_ways([device(1, r#""name":"A","usedCount":1"#), device(2, r#""name":"B","usedCount":2,"tags":["x"]"#)]);
    for (store, remarks) in &results {
        assert_eq!(
            store["kv"]["myCopilots"].to_string(),
            r#"[{"id":"c","prompt":"p","name":"A","usedCount":1,"tags":["x"]}]"#
        );
        assert!(remarks.contains(r#"left out name "B", where"#), "{remarks}");
    }
    assert!(results[0].1.contains("settings of backup 2: left out theme,"), "{}", results[0].1);
}

#[test]
fn a_copilot_that_lost_a_key_in_an_export_is_still_the_same() {
    let json =
        r#"{"kv":{"settings":{"apiKey":"hunter"},"myCopilots":[{"id":"c","name":"hunter","prompt":"Say hunter."}]}}"#;
    let device = store(json);
    assert_eq!(import(&backup_of(&device, &KEYLESS), &device).remarks, [""; 0]);
    assert_eq!(dump(&device)["kv"]["myCopilots"], parse(json)["kv"]["myCopilots"]);
}

#[test]
fn a_text_or_list_that_the_user_emptied_stays_empty() {
    let device = |fields: &str| store(&format!(r#"{{"kv":{{"myCopilots":[{{"id":"c","prompt":"p",{fields}}}]}}}}"#));
    let cleared = r#""description":"","tags":[]"#;
    let before = r#""description":"Private","tags":["x"]"#;
    for (store, remarks) in both_ways([device(cleared), device(before)]) {
        assert_eq!(store["kv"]["myCopilots"].to_string(), format!(r#"[{{"id":"c","prompt":"p",{cleared}}}]"#));
        assert!(remarks.contains("left out description, tags,"), "{remarks}");
    }
}

#[test]
fn c29_a_keyless_copy_and_its_original_stay_one_however_often_they_are_merged() {
    let json = r#"{"kv":{"settings":{"apiKey":"hunter"},"myCopilots":[{"id":"c","name":"C","prompt":"Say hunter."}],
        "session:a":{"id":"a","name":"My hunter","messages":[]}}}"#;
    let device = store(json);
    let target = MemoryStore::new();
    let mut joined = backup_of(&device, &KEYLESS);
    for _ in 0..2 {
        joined = merged(&[joined, backup_of(&device, &WITH_KEYS)], &options(&KEYLESS));
        assert_eq!(
            imported(&joined)["kv"]["myCopilots"].to_string(),
            r#"[{"id":"c","name":"C","prompt":"Say [removed]."}]"#
        );
    }
    import(&joined, &target);
    import(&backup_of(&device, &WITH_KEYS), &target);
    for key in ["myCopilots", "session:a"] {
        assert_eq!(dump(&target)["kv"][key], parse(json)["kv"][key]);
    }
}

#[test]
fn copilots_of_the_store_that_cannot_be_read_are_not_overwritten() {
    use chatbox_backup::{Change, Control, ImportOptions, Source, Store};

    let device = MemoryStore::new();
    let torn = br#"[{"id":"c","prompt":"Mine"#;
    device.apply(Change::Value { key: "myCopilots".into(), json: Some(torn.to_vec()) }).unwrap();
    let error = chatbox_backup::import(&open("full.zip"), &device, &ImportOptions::new(), &Control::new()).unwrap_err();
    assert_eq!(error.entry(), Some("myCopilots"));
    assert_eq!(device.value(&"myCopilots".into()).unwrap().unwrap(), torn);
}
