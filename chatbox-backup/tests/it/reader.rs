//! What the reader accepts, and how it refuses the rest.

use chatbox_backup::manifest::Manifest;
use chatbox_backup::{Backup, Error, ErrorKind, ImportOptions, Item, ReadAt};
use pwarc_core::{Control, Crc32, Digest};
use pwarc_testkit::read_tree;

use crate::common::*;

/// Each file of `bad/`, and what its refusal must name.
const BAD: &[(&str, &str)] = &[
    ("app-name", "manifest.json: application.name"),
    ("checksum-mismatch", "resource-000001.bin: checksum mismatch"),
    ("checksum-uppercase", "resources[0].checksum.value"),
    ("corrupt-deflate", "cannot inflate"),
    ("date-offset", "exportedAt"),
    ("declared-json-too-large", "session.json: the size of the JSON entry is 134217729"),
    ("declared-resource-too-large", "resource-000001.bin: the size of the resource"),
    ("duplicate-entry", "resource-000001.bin: duplicate ZIP entry"),
    ("duplicate-key-across", r#"originalStorageKeys: "picture:a" is a duplicate"#),
    ("duplicate-resource-id", "resources[1].id"),
    ("duplicate-session-id", "sessions[1].id"),
    ("empty-mime", "resources[0].mimeType"),
    ("export-item", "exportItems[0]"),
    ("format-name", "manifest.json: format:"),
    ("leading-bytes", "neither a ZIP file nor a JSON object"),
    ("manifest-not-json", "manifest.json: expected a key"),
    ("meta-id-mismatch", "sessions[0].meta.id"),
    ("meta-no-sort-order", "sessions[0].meta.sortOrder: is missing"),
    ("meta-type", "sessions[0].meta.type"),
    ("method-bzip2", "compression method"),
    ("missing-entry", "resource-000001.bin: the manifest lists this entry, but it is missing"),
    ("no-entries", "manifest.json is missing"),
    ("no-manifest", "manifest.json is missing"),
    ("no-storage-keys", "originalStorageKeys: is empty"),
    ("no-warnings-field", "warnings: is missing"),
    ("null-message", "session.json: messages["),
    ("null-meta-field", "sessions[0].meta.starred"),
    ("null-optional", "resources[0].filename"),
    ("path-absolute", "is absolute"),
    ("path-backslash", "holds a backslash"),
    ("path-dot-segment", "`.` or `..` segment"),
    ("path-dotdot", "`.` or `..` segment"),
    ("path-empty-segment", "empty segment"),
    ("resource-kind", "resources[0].kind"),
    ("resource-outside-folders", "blobs/a.bin"),
    ("resource-unknown-session", r#""nope" is an unknown session"#),
    ("scope-session-without-session", "resources[1].scope"),
    ("session-invalid-utf8", "session.json: invalid UTF-8"),
    ("session-no-name", "session.json: name"),
    ("session-repeats-resource", "sessions[0].resourceIds"),
    ("session-settings-not-object", "session-settings.json: expected an object"),
    ("session-unknown-resource", r#""nope" is an unknown resource"#),
    ("settings-not-object", "settings.json: expected an object"),
    ("size-mismatch", "resource-000001.bin: size mismatch"),
    ("stats-mismatch", "stats."),
    ("too-short", "truncated"),
    ("trailing-bytes", "does not end where"),
    ("truncated", "truncated"),
    ("unknown-entry", "README.txt: this entry is not listed"),
    ("unlisted-resource", "resources/extra.bin: this entry is not listed"),
    ("version-1", "format 1 is not supported"),
    ("version-3", "format 3 is not supported"),
    ("warning-code", "warnings[0].code"),
];

fn check(bytes: Vec<u8>) -> Result<Backup, Error> {
    let backup = Backup::from_source(bytes)?;
    backup.verify(&Control::new().with_threads(1))?.damage.into_iter().next().map_or(Ok(backup), Err)
}

#[test]
fn c1_to_c16_each_bad_file_is_refused_with_its_cause_and_changes_nothing() {
    let mut files = read_tree(&fixture("bad"));
    let control = Control::new();
    let target = store_of(&read_json("collision.target.json"));
    let before = dump(&target);
    for (name, cause) in BAD {
        let bytes = files.remove(&format!("{name}.zip")).unwrap();
        let opened = || Backup::from_source(bytes.clone());
        let imported =
            opened().and_then(|backup| chatbox_backup::import(&backup, &target, &ImportOptions::new(), &control));
        let converted = opened().and_then(|backup| {
            chatbox_backup::convert(&backup, Vec::new(), &options(&[Item::Conversations]), &control)
        });
        for error in [check(bytes.clone()).err(), imported.err(), converted.err()] {
            let error = error.unwrap_or_else(|| panic!("{name} was accepted")).to_string();
            assert!(error.contains(cause), "{name}: {error}");
        }
        assert_eq!(dump(&target), before, "{name}");
    }
    // Chatbox refuses these two as well, but they are sound ZIP files with sound content.
    files.remove("results.tsv");
    assert_eq!(files.keys().collect::<Vec<_>>(), ["directory-entry.zip", "zip64-sentinel-offsets.zip"]);
    files.into_values().for_each(|bytes| assert_eq!(check(bytes).unwrap().chats().len(), 1));
}

#[test]
fn c2_c4_every_sound_variant_is_read() {
    let unsound = [
        "deflate-finished-streams-joined",
        "deflate-no-final-block",
        "encrypted-flag-only",
        "entry-not-in-central-directory",
        "wrong-crc",
    ];
    for (name, bytes) in read_tree(&fixture("variants")).into_iter().chain(read_tree(&fixture("unimportable"))) {
        let Some(name) = name.strip_suffix(".zip") else { continue };
        let result = check(bytes);
        assert_eq!(result.is_err(), unsound.contains(&name), "{name}: {result:?}");
    }
}

/// A ZIP file of stored entries, each followed by a descriptor without a signature.
fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut directory = Vec::new();
    for (name, bytes) in entries {
        let sizes = [Crc32::of(bytes), bytes.len() as u32, bytes.len() as u32].map(u32::to_le_bytes).concat();
        let start = [20, 0, 8, 0, 0, 0, 0, 0, 33, 0];
        let name_len = (name.len() as u32).to_le_bytes();
        let offset = file.len() as u32;
        file.extend([&b"PK\x03\x04"[..], &start, &[0; 12], &name_len, name.as_bytes(), bytes, &sizes].concat());
        directory.extend(
            [&b"PK\x01\x02\x14\0"[..], &start, &sizes, &name_len, &[0; 10], &offset.to_le_bytes(), name.as_bytes()]
                .concat(),
        );
    }
    let count = (entries.len() as u16).to_le_bytes();
    let place = [directory.len() as u32, file.len() as u32];
    [&file[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &place.map(u32::to_le_bytes).concat(), &[0, 0]]
        .concat()
}

const CHAT: &[u8] = b"\xEF\xBB\xBF{\"id\":\"a\",\"name\":\"A\",\"messages\":[],\"later\":\"k\"}";

/// A manifest that has an unknown field in every object. It lists [`CHAT`], and a resource that the chat refers to only
/// from an unknown field.
fn manifest() -> String {
    let file = |path: &str, bytes: &[u8]| {
        let checksum = format!(r#"{{"algorithm":"sha256","value":"{}"}}"#, Digest::of(bytes));
        format!(r#""path":"{path}","size":{}.0,"checksum":{checksum}"#, bytes.len())
    };
    format!(
        r#"{{"format":"chatbox-backup","formatVersion":2.0,"exportedAt":"2026-08-01T12:00Z","x0":"\ud83d",
        "application":{{"name":"Chatbox","version":"1","platform":"p","x1":1}},"exportItems":[],"data":{{"x2":2}},
        "sessions":[{{{},"id":"a","meta":{{"id":"a","name":"A","sortOrder":1,"createdAt":1,"x3":3}},"resourceIds":["r"],"x4":4}}],
        "resources":[{{{},"id":"r","originalStorageKeys":["k"],"sessionIds":["a"],"scope":"session","encoding":"utf8",
        "mimeType":"text/plain","kind":"tool-result","x5":5}}],
        "warnings":[{{"code":"session-read-failed","itemType":"session","message":"gone","x6":6}}],
        "stats":{{"sessionCount":1,"resourceCount":1,"deduplicatedResourceCount":0,"warningCount":1,"x7":7}}}}"#,
        file("sessions/a/session.json", CHAT),
        file("resources/r.txt", b"text"),
    )
}

fn backup_with(manifest: &str) -> Vec<u8> {
    zip(&[("manifest.json", manifest.as_bytes()), ("sessions/a/session.json", CHAT), ("resources/r.txt", b"text")])
}

#[test]
fn c8_unknown_fields_and_what_they_refer_to_survive_a_conversion() {
    let backup = check(backup_with(&format!("\u{FEFF}{}", manifest()))).unwrap();
    assert_eq!(&Manifest::parse(backup.manifest().unwrap().to_json().as_bytes()).unwrap(), backup.manifest().unwrap());
    let converted = merged(&[backup], &options(&KEYLESS));
    let json = converted.manifest().unwrap().to_json();
    assert!(json.contains(r#""x0":"\ud83d""#) && (1..8).all(|n| json.contains(&format!(r#""x{n}":{n}"#))), "{json}");
    assert_eq!(converted.blob(&"k".into()).unwrap().unwrap().as_bytes(), b"text");
}

#[test]
fn c9_to_c13_manifest_faults_beyond_the_fixtures_name_their_field() {
    let cases = [
        ("12:00Z", "12:00:61Z", "exportedAt"),
        ("08-01T12:00Z", "02-30T12:00Z", "exportedAt"),
        (r#""size":4.0"#, r#""size":4.5"#, "resources[0].size"),
        (r#""size":4.0"#, r#""size":536870913"#, "resources[0].size"),
        (r#""scope":"session""#, r#""scope":"global""#, "resources[0].scope"),
        (r#""resourceIds":["r"]"#, r#""resourceIds":[]"#, "resources[0].sessionIds"),
        (r#"["a"],"scope":"session""#, r#"[],"scope":"shared""#, "sessions[0].resourceIds"),
        ("resources/r.txt", "manifest.json", "resources[0].path"),
        ("sessions/a/session.json", "sessions/a/b/session.json", "sessions[0].path"),
    ];
    for (sound, wrong, field) in cases {
        let error = check(backup_with(&manifest().replace(sound, wrong))).unwrap_err();
        assert!(error.entry() == Some("manifest.json") && error.reason().starts_with(field), "{wrong}: {error}");
    }
}

#[test]
fn c6_a_backup_that_was_zipped_again_is_read_and_converts_to_the_safe_form() {
    let manifest = manifest();
    let entries: [(&str, &[u8]); 7] = [
        ("My backup/", b""),
        ("My backup/.DS_Store", b"x"),
        ("__MACOSX/My backup/._manifest.json", b"x"),
        ("My backup/sessions/a/", b""),
        ("My backup/sessions/a/session.json", CHAT),
        ("My backup/resources/r.txt", b"text"),
        ("My backup/manifest.json", manifest.as_bytes()),
    ];
    for backup in [check(zip(&entries)).unwrap(), open("bad/directory-entry.zip")] {
        assert!(backup.remarks()[0].contains("zipped again"));
        let converted = merged(&[backup], &options(&KEYLESS));
        assert!(converted.remarks().is_empty() && converted.chats().len() == 1);
    }
    let beside = check(zip(&[&entries[..], &[("notes.txt", b"x")]].concat())).unwrap_err();
    assert_eq!(beside.entry(), Some("notes.txt"));
}

/// The file with the 32-bit field at `offset` of its `nth` directory record set to `value`.
fn patched(mut zip: Vec<u8>, nth: usize, offset: usize, value: u32) -> Vec<u8> {
    let at = (0..zip.len()).filter(|at| zip[*at..].starts_with(b"PK\x01\x02")).nth(nth).unwrap() + offset;
    zip[at..at + 4].copy_from_slice(&value.to_le_bytes());
    zip
}

#[test]
fn c5_c7_overlaps_and_lying_sizes_are_refused() {
    assert!(check(patched(backup_with(&manifest()), 2, 42, 0)).unwrap_err().reason().contains("overlaps"));
    let ours = zip_of(&chats(&[("a", &"x".repeat(100))]), &KEYLESS);
    let bomb = check(patched(ours.clone(), 1, 24, 100 << 20)).unwrap_err();
    assert!(bomb.kind() == ErrorKind::Limit && bomb.reason().contains("ratio"), "{bomb}");
    assert!(check(patched(ours, 1, 24, 10)).unwrap_err().reason().contains("more than the declared 10 bytes"));
}

#[test]
fn a_cut_at_any_byte_is_refused_and_no_changed_byte_changes_what_is_read() {
    let bytes = std::fs::read(fixture("variants/descriptor-signed.zip")).unwrap();
    let expected = imported(&check(bytes.clone()).unwrap());
    for at in 0..bytes.len() {
        assert!(check(bytes[..at].to_vec()).is_err(), "cut at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 0x55;
        if let Ok(backup) = check(changed) {
            assert_eq!(imported(&backup), expected, "changed at {at}");
        }
    }
}

#[test]
fn one_chat_or_resource_is_read_alone_and_verify_reports_every_damaged_entry() {
    let mut zip = zip_of(&store_of(&read_json("full.store.json")), &KEYLESS);
    let damaged = ["sessions/s-garden/session.json", "resources/resource-000001.png"];
    let entries = local_entries(&zip).into_iter().filter(|(name, ..)| damaged.contains(&name.as_str()));
    for at in entries.map(|(name, at, _)| at + 30 + name.len() + 20).collect::<Vec<_>>() {
        zip[at] ^= 1;
    }
    let backup = Backup::from_source(zip).unwrap();
    assert_eq!(parse(backup.chat(&"s-orphan".into()).unwrap().unwrap())["name"], "No list record");
    assert_eq!(backup.blob(&"file:notes.md-12-2".into()).unwrap().unwrap().to_stored(), "# Bring rope\n");
    assert!(backup.chat(&"s-garden".into()).is_err() && backup.chat(&"none".into()).unwrap().is_none());
    let report = backup.verify(&Control::new()).unwrap();
    assert_eq!(report.damage.iter().map(|error| error.entry().unwrap()).collect::<Vec<_>>(), damaged);

    let rescued = merged(&[backup], &options(&KEYLESS).skip_broken(true));
    let warned: Vec<_> = rescued
        .manifest()
        .unwrap()
        .warnings
        .iter()
        .map(|warning| warning.item_id.clone().unwrap().to_string())
        .collect();
    assert_eq!((rescued.chats().len(), warned), (3, vec!["s-garden".to_owned(), "picture:user-avatar".to_owned()]));
}

#[test]
fn c16_dangling_references_are_reported_and_are_no_damage() {
    let report = open("missing.zip").verify(&Control::new()).unwrap();
    assert_eq!((report.damage.len(), report.dangling.len(), report.remarks.len()), (0, 15, 4));
    assert_eq!(report.dangling[0].to_string(), "settings refers to picture:gone-user, which is missing");
}

/// A source that reads as `bytes` with `len` zeros inserted at the offset `at`.
struct WithGap {
    bytes: Vec<u8>,
    at: u64,
    len: u64,
}

impl ReadAt for WithGap {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        let wanted = buffer.len() as u64;
        if offset < self.at {
            return self.bytes.read_at(&mut buffer[..wanted.min(self.at - offset) as usize], offset);
        }
        if offset >= self.at + self.len {
            return self.bytes.read_at(buffer, offset - self.len);
        }
        let zeros = &mut buffer[..wanted.min(self.at + self.len - offset) as usize];
        zeros.fill(0);
        Ok(zeros.len())
    }

    fn size(&self) -> std::io::Result<u64> {
        Ok(self.bytes.len() as u64 + self.len)
    }
}

#[test]
fn c4_offsets_that_wrapped_past_four_gibibytes_are_read() {
    let zip = zip_of(&chats(&[("a", "a"), ("b", "b"), ("c", "c"), ("d", "d")]), &WITH_KEYS);
    let entries = local_entries(&zip);
    let expected = imported(&Backup::from_source(zip.clone()).unwrap());
    let end = zip.len() - 22;
    let directory = u32::from_le_bytes(zip[end + 16..][..4].try_into().unwrap()) as usize;
    // Try a chat, the manifest and the directory as the first thing that lies past 4 GiB.
    for first in [entries[2].1, entries[4].1, directory] {
        let mut bytes = zip.clone();
        let at = entries[1].1 as u64;
        let len = (1 << 32) + 7 - first as u64;
        let mut shift = |field: usize, offset: usize| {
            bytes[field..][..4].copy_from_slice(&((offset as u64 + len) as u32).to_le_bytes());
        };
        shift(end + 16, directory);
        let mut record = directory;
        for (name, offset, _) in &entries {
            if *offset > 0 {
                shift(record + 42, *offset);
            }
            record += 46 + name.len();
        }
        assert_eq!(imported(&Backup::from_source(WithGap { bytes, at, len }).unwrap()), expected);
    }
}

#[test]
fn a_backup_gives_its_settings_and_the_names_of_its_chats() {
    let source = store(r#"{"kv":{"settings":{"theme":1},"session:a":{"id":"a","name":"Tides","messages":[]}}}"#);
    let backup = backup_of(&source, &WITH_KEYS);
    assert_eq!(backup.value("settings").unwrap().unwrap(), br#"{"theme":1}"#);
    assert_eq!(backup.value("myCopilots").unwrap(), None);
    assert_eq!(backup.chats().next().unwrap().name(), "Tides");
}

#[test]
fn an_unknown_key_of_the_session_settings_is_written_or_named() {
    let values = br#"{"chat-folders":[{"id":"f"}]}"#;
    let checksum = format!(r#"{{"algorithm":"sha256","value":"{}"}}"#, Digest::of(values));
    let entry = format!(r#"{{"path":"session-settings.json","size":{},"checksum":{checksum}}}"#, values.len());
    let manifest = manifest().replace(r#""x2":2"#, &format!(r#""sessionSettings":{entry}"#));
    let backups = [check(zip(&[
        ("manifest.json", manifest.as_bytes()),
        ("session-settings.json", values),
        ("sessions/a/session.json", CHAT),
        ("resources/r.txt", b"text"),
    ]))
    .unwrap()];
    assert!(merged(&backups, &options(&KEYLESS)).value("chat-folders").unwrap().is_some());
    let converted = chatbox_backup::merge(&backups, Vec::new(), &options(&[Item::Conversations]), &Control::new());
    assert!(converted.unwrap().remarks[0].ends_with("`chat-folders`"));
    assert!(import(&backups[0], &store("{}")).remarks[0].ends_with("`chat-folders`"));
}
