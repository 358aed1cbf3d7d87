//! Missing sessions that may be an accident are brought back, until the user confirms their deletion.

use std::fs;

use pwarc_testkit::read_tree;
use session_sync::Action::{Defer, Delete, Download, Restore};
use session_sync::{ErrorKind, Hint, Level, Options};
use tempfile::TempDir;

use crate::world::*;

fn confirmed() -> Options {
    Options::new().confirm_deletions(true)
}

/// Two machines in sync, with the sessions `1.jsonl` to `3.jsonl` besides the usual two.
fn five_sessions() -> (TempDir, Machine, Machine) {
    let (root, a, b) = synced("a");
    for id in ["1", "2", "3"] {
        a.put(&format!("{id}.jsonl"), header(id) + &turns("a"));
    }
    a.sync();
    b.sync();
    (root, a, b)
}

#[test]
fn an_older_copy_of_the_folder_deletes_nothing() {
    for newer_sessions in [1, 2, 50] {
        let (_root, a, b) = synced("a");
        let older = read_tree(&a.folder());
        for id in 0..newer_sessions {
            b.put(&format!("{id}.jsonl"), header(&id.to_string()));
        }
        b.sync();
        a.append(FILE, &turns("b<a"));
        a.sync();
        b.sync();
        a.put_back(&older);
        assert_eq!(a.sync().notes[0].hint, Some(Hint::ConfirmDeletions));
        for machine in [&a, &b] {
            assert_eq!(actions(&machine.sync()), []);
            assert_eq!(read_tree(&machine.folder()).len(), newer_sessions + 2);
        }
    }
}

#[test]
fn a_confirmation_deletes_what_was_brought_back_and_is_untouched() {
    let (_root, a, b) = five_sessions();
    ["1.jsonl", "2.jsonl", "3.jsonl"].iter().for_each(|file| a.remove(file));
    assert_eq!(actions(&a.sync()), [Download; 3]);
    a.append("3.jsonl", &turns("b<a"));
    a.sync();
    assert_eq!(actions(&a.sync_with(confirmed())), [Delete; 2]);
    b.sync();
    assert!(read_tree(&b.folder()).keys().eq(["3.jsonl", "other.jsonl", FILE]));
}

#[test]
fn a_confirmation_is_for_the_latest_loss_only() {
    let (_root, a, _) = five_sessions();
    a.remove("1.jsonl");
    a.remove("2.jsonl");
    a.sync();
    a.remove("3.jsonl");
    assert_eq!(actions(&a.sync_with(confirmed())), [Delete]);
    assert_eq!(actions(&a.sync_with(confirmed())), []);
}

#[test]
fn a_confirmation_after_more_than_a_day_deletes_nothing() {
    let (_root, a, _) = five_sessions();
    a.remove("1.jsonl");
    a.remove("2.jsonl");
    a.sync();
    let mut index: serde_json::Value = serde_json::from_slice(&fs::read(a.state("index.json")).unwrap()).unwrap();
    let since = &mut index["files"]["1.jsonl"]["heldBack"];
    *since = (since.as_u64().unwrap() - 25 * 60 * 60).into();
    write(&a.state("index.json"), index.to_string());
    a.sync_with(confirmed());
    assert!(a.has("1.jsonl") && !a.has("2.jsonl"));
}

#[test]
fn the_last_one_to_come_back_is_not_taken_for_a_single_deletion() {
    let (_root, a, _) = five_sessions();
    let marker = a.open("1.jsonl");
    a.remove("1.jsonl");
    a.remove("2.jsonl");
    assert_eq!(actions(&a.sync()), [Defer, Download]);
    fs::remove_file(marker).unwrap();
    assert_eq!(actions(&a.sync()), [Download]);
}

#[test]
fn one_loss_in_each_of_several_projects_is_held_back() {
    let (_root, a, _) = synced("a");
    let second = a.in_project("second");
    second.put("1.jsonl", header("1"));
    second.put("2.jsonl", header("2"));
    let all = Options::new().all(true);
    a.sync_with(all.clone());
    a.remove(FILE);
    second.remove("1.jsonl");
    assert_eq!(actions(&a.sync_with(all.clone())), [Download; 2]);
    assert_eq!(actions(&a.sync_with(all.confirm_deletions(true))), [Delete; 2]);
}

#[test]
fn confirming_a_loss_in_one_project_spares_an_earlier_accident_in_another() {
    // Projects are synced in the order of their names, and either may come first.
    for name in ["0", "z"] {
        let (_root, a, _) = five_sessions();
        let second = a.in_project(name);
        second.put("8.jsonl", header("8"));
        second.put("9.jsonl", header("9"));
        let all = Options::new().all(true);
        a.sync_with(all.clone());
        a.remove("1.jsonl");
        a.remove("2.jsonl");
        assert_eq!(actions(&a.sync_with(all.clone())), [Download; 2]);

        second.remove("8.jsonl");
        second.remove("9.jsonl");
        assert_eq!(actions(&a.sync_with(all.clone())), [Download; 2]);
        assert_eq!(actions(&a.sync_with(all.confirm_deletions(true))), [Delete; 2]);
        assert!(a.has("1.jsonl") && a.has("2.jsonl"));
    }
}

#[test]
fn several_sessions_are_undeleted_together_and_one_that_is_open_stops_no_other() {
    let (_root, a, b) = five_sessions();
    ["1.jsonl", "2.jsonl", "3.jsonl"].iter().for_each(|file| a.remove(file));
    a.sync_with(confirmed());
    b.sync();
    assert_fails(b.syncer().undelete_many(&["1", "9"], &Options::new()), ErrorKind::NotFound, "\"9\"");
    assert!(!b.has("1.jsonl"));

    let _marker = b.open("2.jsonl");
    let report = b.syncer().undelete_many(&b.syncer().deleted().unwrap(), &Options::new()).unwrap();
    assert_eq!(actions(&report), [Restore; 2]);
    assert_eq!(report.level(), Level::Error);
    assert_eq!(b.syncer().deleted().unwrap(), ["2.jsonl"]);
    assert_eq!(actions(&a.sync()), [Download; 2]);
}

#[test]
fn a_file_that_a_killed_sync_had_set_aside_is_not_missing() {
    let (_root, a, _) = synced("a");
    fs::rename(a.path(FILE), a.path(&format!("{FILE}{}", pwarc_core::fs::SET_ASIDE))).unwrap();
    assert_eq!(actions(&a.sync_with(confirmed().dry_run(true))), []);
    assert_eq!(actions(&a.sync_with(confirmed())), []);
    assert_eq!(a.ids(), ["a"; 2]);
}
