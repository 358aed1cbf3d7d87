//! `pwarc chatbox`, and `list` and `verify` on Chatbox backups.

use std::path::Path;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::{read_tree, write_tree};
use serde_json::json;
use tempfile::TempDir;

use crate::run::{Run, pwarc};

/// A folder with the library's fixtures.
fn folder() -> TempDir {
    let folder = scratch();
    write_tree(
        folder.path(),
        &read_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../chatbox-backup/tests/fixtures")),
    );
    folder
}

fn run(folder: &TempDir, line: &str) -> Run {
    pwarc(folder.path(), &line.split(' ').collect::<Vec<_>>())
}

#[test]
fn list_and_verify_tell_a_backup_by_its_content() {
    let folder = folder();
    assert!(run(&folder, "list full.zip").exits(0).text().contains("Harbour plans"));
    assert_eq!(run(&folder, "list legacy/v5-array.json --json").exits(0).json()["sessions"][0]["id"], "old-2");
    run(&folder, "verify full.zip unicode.zip").exits(0).says("full.zip: ok, 25 entries");
    run(&folder, "verify missing.zip").exits(0).says("warning: session:s-gaps refers to picture:gone,");
    run(&folder, "verify bad/checksum-mismatch.zip").exits(1).says("resource-000001.bin").says("checksum mismatch");
    run(&folder, "verify bad/version-3.zip").exits(2).says("format 3 is not supported");
}

#[test]
fn import_then_export_gives_the_chats_back() {
    let folder = folder();
    run(&folder, "chatbox import full.zip --into chats --dry-run").exits(0).says("would import");
    run(&folder, "chatbox import bad/null-message.zip --into chats").exits(1).says("--skip-broken");
    assert!(!folder.path().join("chats").exists());
    run(&folder, "chatbox import full.zip --into chats").exits(0).says("4 chats added");
    assert_eq!(run(&folder, "chatbox import full.zip --into chats --json").exits(0).json()["unchanged"], 4);
    run(&folder, "chatbox import full.zip --into chats --replace").exits(0).says("4 replaced");

    run(&folder, "chatbox export chats -o out.zip").exits(0).says("settings are left out");
    run(&folder, "chatbox export chats -o out.zip").exits(2).says("--force");
    let sessions = |file| run(&folder, &format!("list {file} --json")).json()["sessions"].as_array().unwrap().len();
    assert_eq!(sessions("out.zip"), sessions("full.zip"));
    assert!(run(&folder, "chatbox export chats -o -").exits(0).stdout.starts_with(b"PK\x03\x04"));
    run(&folder, "chatbox export legacy -o none.zip").exits(1).says("chatbox-store.json");
}

#[test]
fn the_options_choose_the_items() {
    let folder = folder();
    for (options, items, words, has_keys) in [
        ("", json!(["conversations", "copilot"]), "settings are left out", false),
        (" --settings", json!(["setting", "conversations", "copilot"]), "erases a device's keys", false),
        (" --include-keys", json!(["setting", "key", "conversations", "copilot"]), "keep it private", true),
        (" --items settings,key", json!(["setting", "key"]), "keep it private", true),
        (" --session s-1", json!(["conversations"]), "settings are left out", false),
    ] {
        let report = run(&folder, &format!("chatbox convert secrets-on.zip -o out.zip --force --json{options}"));
        assert_eq!(report.exits(0).says(words).json()["items"], items);
        let store = scratch();
        pwarc(folder.path(), &["chatbox", "import", "out.zip", "--into", store.path().to_str().unwrap()]).exits(0);
        let leaks =
            read_tree(store.path()).values().any(|bytes| String::from_utf8_lossy(bytes).contains("FAKE-SECRET"));
        assert_eq!(leaks, has_keys, "{options}");
    }
}

#[test]
fn convert_skips_broken_chats_only_when_asked_and_says_which() {
    let folder = folder();
    run(&folder, "chatbox convert bad/session-no-name.zip -o out.zip").exits(1).says("sessions/s1/session.json");
    assert!(!folder.path().join("out.zip").exists());
    run(&folder, "chatbox convert bad/session-no-name.zip -o out.zip --skip-broken")
        .exits(0)
        .says("chat s1 was left out");
}

#[test]
fn legacy_backups_merge_and_render_with_their_blobs() {
    let folder = folder();
    write_tree(folder.path(), &[("blobs/pictureold-2p1".to_owned(), b"data:image/png;base64,AAEC".to_vec())].into());
    let merge = "chatbox merge legacy/v5-array.json legacy/v9-keys-stale-array.json full.zip --blobs blobs -o all.zip";
    run(&folder, merge).exits(0).says("took 1 resource").says("8 chats");
    let pages = run(&folder, "chatbox markdown all.zip --session old-2 -o pages --json").exits(0).json();
    let files = read_tree(&folder.path().join("pages"));
    assert!(String::from_utf8_lossy(&files[pages["pages"][0].as_str().unwrap()]).contains("Added after the split."));
    assert!(files.values().any(|bytes| bytes == &[0, 1, 2]));
    std::fs::write(folder.path().join("pages").join(pages["pages"][0].as_str().unwrap()), "Edited").unwrap();
    run(&folder, "chatbox markdown all.zip -o pages").exits(2).says("--force");
}

#[test]
fn a_legacy_backup_loses_its_images_only_on_request() {
    let folder = folder();
    run(&folder, "chatbox convert legacy/v5-array.json -o out.zip").exits(1).says("--blobs").says("--without-images");
    assert!(!folder.path().join("out.zip").exists());
    run(&folder, "chatbox convert legacy/v5-array.json -o out.zip --without-images").exits(0).says("4 chats");
}

#[test]
fn a_backup_that_is_cut_short_is_rescued_on_request() {
    let folder = folder();
    let zip = std::fs::read(folder.path().join("full.zip")).unwrap();
    std::fs::write(folder.path().join("cut.zip"), &zip[..zip.len() - 100]).unwrap();
    run(&folder, "chatbox convert cut.zip -o out.zip").exits(1).says("cut.zip").says("--skip-broken");
    run(&folder, "chatbox convert cut.zip -o out.zip --skip-broken").exits(0).says("truncated").says("4 chats");
}

#[cfg(unix)] // Windows has no such limit.
#[test]
fn more_backups_are_merged_than_files_may_be_open() {
    let folder = folder();
    let script = format!(r#"ulimit -n 64; exec "$0" chatbox merge {} -o out.zip"#, "unicode.zip ".repeat(100));
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_pwarc")]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
