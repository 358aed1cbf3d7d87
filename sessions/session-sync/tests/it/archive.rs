//! Archiving is not deleting.

use std::fs;

use agent_session::places::{Layout, SessionsRoot};
use archive_record::State;
use session_sync::Action::{Delete, Download, Upload};
use session_sync::{Level, Options, Syncer};

use crate::world::*;

#[test]
pub fn an_archived_session_stays_away_until_someone_goes_on_with_it() {
    let (_root, a, b) = synced("a");
    a.archive(FILE);
    // The archived copy has nothing new, so the sync must not need the store.
    fs::rename(a.store(), a.store().with_extension("away")).unwrap();
    assert_eq!(actions(&a.sync()), []);
    assert_eq!(a.ids(), ["-", "a"]);
    assert_eq!(a.tombstones(), (0, 0));
    b.append(FILE, &turns("b<a"));
    b.sync();
    assert_eq!(actions(&a.sync()), [Download]);
    assert_eq!(a.ids(), ["a b"; 2]);
}

#[test]
fn turns_that_were_archived_before_they_were_synced_reach_the_mirror() {
    let (_root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.archive(FILE);
    let elsewhere = a.in_project("elsewhere");
    elsewhere.put("never.jsonl", header("never"));
    elsewhere.archive("never.jsonl");
    assert_eq!(actions(&a.sync_with(Options::new().all(true))), [Upload; 2]);
    b.sync_with(Options::new().all(true));
    assert!(!a.has(FILE) && b.ids() == ["a b"; 2] && b.in_project("elsewhere").has("never.jsonl"));
}

#[test]
fn a_fragment_on_another_branch_does_not_hide_archived_turns() {
    let (_root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.archive(FILE);
    a.append(FILE, &turns("c<a"));
    a.sync();
    b.sync();
    assert_eq!([a.ids(), b.ids()], [["a b c"; 2]; 2]);
}

#[test]
fn a_restored_older_copy_is_brought_forward() {
    let (_root, a, b) = synced("a x<a");
    let archived = a.get(FILE);
    a.archive(FILE);
    b.append(FILE, &turns("b<a"));
    b.sync();
    a.sync();
    write(&a.path(FILE), &archived);
    a.record(FILE, State::Restored, &archived).unwrap();
    a.sync();
    assert_eq!(a.ids(), ["a b x"; 2]);
    assert_eq!(a.tombstones(), (0, 0));
}

#[test]
fn deleting_an_archived_session_affects_this_machine_only() {
    let (_root, a, b) = synced("a");
    let bytes = a.get(FILE);
    a.archive(FILE);
    a.record(FILE, State::Deleted, &bytes).unwrap();
    write(&a.mirrored(FILE), portable(session("a")));
    assert_eq!(actions(&a.sync()), []);
    assert_eq!(actions(&b.sync()), []);
    assert!(!a.has(FILE));
    assert!(b.has(FILE));
}

/// `a` archives [`FILE`], and `b` goes on with it.
pub fn coming_back(a: &Machine, b: &Machine) {
    a.archive(FILE);
    b.append(FILE, &turns("x<a"));
    b.sync();
}

#[test]
fn a_session_that_came_back_is_deleted_like_any_other() {
    for state in [State::Archived, State::Deleted] {
        let (_root, a, b) = synced("a");
        let archived = a.get(FILE);
        coming_back(&a, &b);
        a.record(FILE, state, &archived).unwrap();
        assert_eq!(actions(&a.sync()), [Download]);
        a.remove(FILE);
        assert_eq!(actions(&a.sync()), [Delete]);
        assert_eq!(actions(&b.sync()), [Delete]);
        assert_eq!([a.ids(), b.ids()], [["-"; 2]; 2]);
        assert!(pwarc_testkit::read_tree(&a.store()).into_values().eq([archived]));
    }
}

#[test]
fn a_session_that_came_back_can_be_archived_again() {
    let (_root, a, b) = synced("a");
    coming_back(&a, &b);
    a.sync();
    a.archive(FILE);
    // A folder in place of the mirror's file makes one sync skip the session, so its row still describes a live file.
    // That must not make this sync or the next take the archiving for a deletion.
    fs::remove_file(a.mirrored(FILE)).unwrap();
    fs::create_dir(a.mirrored(FILE)).unwrap();
    assert_eq!(a.try_sync().unwrap().level(), Level::Error);
    fs::remove_dir(a.mirrored(FILE)).unwrap();
    assert_eq!(actions(&a.sync()), [Upload]);
    assert_eq!(actions(&b.sync()), []);
    assert!(!a.has(FILE));
    assert_eq!(b.ids(), ["a x"; 2]);
    assert_eq!(a.tombstones(), (0, 0));
}

#[test]
fn a_file_that_a_killed_archiver_left_in_place_is_deleted_like_any_other_once_it_has_gone_on() {
    let (_root, a, _) = synced("a");
    a.record(FILE, State::Archived, &a.get(FILE)).unwrap();
    a.append(FILE, &turns("b<a"));
    a.sync();
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Delete]);
}

#[test]
fn a_copy_in_a_second_sessions_root_does_not_turn_archiving_into_deleting() {
    // The header in the second root may be longer, for example through the path of a fork's parent.
    for padding in ["", "    "] {
        let (_root, a, b) = synced("a");
        let root = a.environment.home().join("second");
        let copy = root.join(a.folder().file_name().unwrap()).join(FILE);
        write(&copy, replace(&a.get(FILE), r#""cwd":"#, &format!(r#"{padding}"cwd":"#)));
        let sessions = SessionsRoot::new(&root, Layout::PerProject);
        let second = Syncer::new(&a.environment, a.config.clone(), sessions, &a.control).unwrap();
        let second = second.with_archives(|_, it| fs::read(it.store.join(it.sha256.to_string())).map(Some));
        second.sync(&Options::new()).unwrap();
        a.sync();
        a.archive(FILE);
        assert_eq!(second.sync(&Options::new()).unwrap().unchanged, 2);
        assert_eq!(actions(&a.sync()), []);
        assert_eq!(a.tombstones(), (0, 0));
        b.sync();
        assert_eq!(b.ids(), ["a"; 2]);
    }
}

#[test]
fn a_tombstone_leaves_the_archive_alone_and_is_not_undone_from_it() {
    let (_root, a, b) = synced("a");
    a.archive(FILE);
    b.remove(FILE);
    b.sync();
    assert_eq!(actions(&a.sync()), []);
    assert_eq!(actions(&a.sync()), []);
    assert_eq!(a.ids(), ["-"; 2]);
}

#[test]
fn a_record_that_is_unreadable_or_lost_deletes_nothing() {
    let (_root, a, b) = synced("a");
    a.put("third.jsonl", header("third"));
    a.sync();
    a.archive(FILE);
    a.sync();
    b.remove("other.jsonl");
    b.sync_with(Options::new().confirm_deletions(true));
    let state = a.environment.local_state_dir();
    let is_record = |path: &std::path::PathBuf| path.is_file() && !path.ends_with("lock");
    let record: Vec<_> = fs::read_dir(state).unwrap().map(|entry| entry.unwrap().path()).filter(is_record).collect();
    record.iter().for_each(|path| write(path, "damaged\n"));

    let before = a.files();
    let report = a.try_sync().unwrap();
    assert_eq!(report.level(), Level::Error);
    assert_eq!(a.files(), before);
    assert_notes(&report, "nothing is deleted");
    record.iter().for_each(|path| fs::remove_file(path).unwrap());
    a.sync();
    assert_eq!(a.ids(), ["a"; 2]);
}
