//! Deleting files and entries, and what only looks like a deletion.

use std::fs;

use session_sync::Action::{Conflict, Defer, Delete, Download, Upload};
use session_sync::{ConflictKind, DeletionConflict, ErrorKind, Options, Resolution, SameIdConflict};

use crate::world::*;

#[test]
pub fn a_deleted_file_goes_everywhere_with_a_copy_kept_on_each_machine() {
    let (root, a, b) = synced("a b<a");
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Delete]);
    assert_eq!(a.tombstones(), (1, 0));
    assert_eq!(actions(&b.sync()), [Delete]);
    // A machine that has never synced, and a stale clone's copy, obey it too.
    let late = Machine::new(root.path(), "carol");
    late.put(FILE, session("a"));
    write(&a.mirrored(FILE), portable(session("a b<a")));
    late.sync();
    for machine in [&a, &b, &late] {
        assert_eq!(machine.ids(), ["-"; 2]);
        assert_eq!(machine.syncer().deleted().unwrap(), vec![FILE.to_owned()]);
        assert_eq!(actions(&machine.sync()), []);
    }
}

#[test]
pub fn undelete_brings_a_session_back_everywhere() {
    let (_root, a, b) = synced("a b<a c<a");
    a.cut_to("a c<a");
    a.remove(FILE);
    a.sync();
    b.sync();
    assert_fails(a.syncer().undelete("x", &Options::new()), ErrorKind::NotFound, "no deleted session");
    a.syncer().undelete("s", &Options::new()).unwrap();
    assert_eq!(a.tombstones(), (0, 0));
    assert_eq!(a.syncer().deleted().unwrap().len(), 0);
    assert_eq!(actions(&a.sync()), []);
    assert_eq!(actions(&b.sync()), [Download]);
    assert_eq!(b.get(FILE), b.localised(session("a b<a c<a")));
}

#[test]
pub fn a_deletion_against_a_change_follows_the_policy() {
    for (policy, action, left) in [
        (DeletionConflict::KeepModified, [Upload, Download], "a b"),
        (DeletionConflict::KeepDeleted, [Delete, Delete], "-"),
        (DeletionConflict::Conflict, [Conflict, Conflict], ""),
    ] {
        for deleter_first in [true, false] {
            let (_root, a, b) = synced("a");
            let a = a.with(|config| config.deletion_conflict = policy);
            let b = b.with(|config| config.deletion_conflict = policy);
            a.remove(FILE);
            b.append(FILE, &turns("b<a"));
            let (first, second) = if deleter_first { (&a, &b) } else { (&b, &a) };
            first.sync();
            assert_eq!(actions(&second.sync()), [action[usize::from(!deleter_first)]]);
            first.sync();
            match left {
                "" => assert_eq!([&*a.ids()[0], &*b.ids()[0]], ["-", "a b"]),
                _ => assert_eq!([a.ids(), b.ids()], [[left; 2]; 2]),
            }
        }
    }
}

#[test]
fn a_deletion_conflict_resolves_either_way() {
    for (resolution, left, tombstones) in [(Resolution::Local, "a b", 0), (Resolution::Mirror, "-", 1)] {
        let (_root, a, b) = synced("a");
        let b = b.with(|config| config.deletion_conflict = DeletionConflict::Conflict);
        a.remove(FILE);
        a.sync();
        b.append(FILE, &turns("b<a"));
        b.resolve(&b.conflict(), resolution).unwrap();
        a.sync();
        assert_eq!([a.ids(), b.ids()], [[left; 2]; 2].map(|ids| ids.map(String::from)));
        assert_eq!(b.tombstones().0, tombstones);
        assert_eq!(actions(&b.sync()), []);
    }
}

#[test]
pub fn a_deleted_entry_never_returns() {
    let (root, a, b) = synced("a b<a c<a");
    assert_eq!(actions(&a.cut_to("a c<a")), [Upload]);
    assert_eq!(a.tombstones(), (0, 1));
    b.append(FILE, &turns("d<c"));
    b.sync();
    assert_eq!(b.ids(), ["a c d"; 2]);

    // It returns neither through a stale mirror that a new machine downloads, nor through an old file that one uploads.
    write(&a.mirrored(FILE), portable(session("a b<a c<a d<c")));
    let new = Machine::new(root.path(), "carol");
    new.sync();
    assert_eq!(new.ids(), ["a c d"; 2]);
    fs::remove_file(a.mirrored(FILE)).unwrap();
    let old = Machine::new(root.path(), "dave");
    old.put(FILE, session("a b<a c<a"));
    old.sync();
    assert_eq!(old.ids(), ["a c"; 2]);
    assert_eq!(old.tombstones(), (0, 1));
}

#[test]
fn a_deleted_entry_that_was_changed_elsewhere_follows_the_policy() {
    for (policy, expected) in [
        (DeletionConflict::KeepModified, ["a b c", "a b c"]),
        (DeletionConflict::KeepDeleted, ["a c", "a c"]),
        (DeletionConflict::Conflict, ["a b c", "a c"]),
    ] {
        let (_root, a, b) = synced("a b<a c<a");
        a.cut_to("a c<a");
        b.put(FILE, session("a b<a c<a").replace("text of b", "edited"));
        let report = b.with(|config| config.deletion_conflict = policy).sync();
        assert_eq!(b.ids(), expected);
        assert_eq!(report.count(Conflict), usize::from(policy == DeletionConflict::Conflict));
    }
}

#[test]
pub fn a_deletion_that_would_orphan_a_turn_is_a_conflict_until_resolve_clears_it() {
    let (_root, a, b) = synced("a b<a c<a");
    a.cut_to("a c<a");
    b.append(FILE, &turns("d<b"));
    let id = b.conflict();
    a.sync();
    assert_eq!(b.conflict(), id.clone());
    assert_eq!(b.ids(), ["a b c d", "a c"]);
    assert_eq!(b.tombstones(), (0, 1));
    b.resolve(&id, Resolution::Local).unwrap();
    a.sync();
    assert_eq!(a.ids(), ["a b c d"; 2]);
    assert_eq!(a.tombstones(), (0, 0));
}

#[test]
pub fn an_older_copy_is_brought_forward() {
    // The merge puts `b` before `x`, so only the first of these older copies is a prefix of the baseline.
    for older in ["a", "a x<a", "a x<a y<x", "a x<a z<x", "a z<a"] {
        let (_root, a, b) = synced("a");
        b.append(FILE, &turns("b<a"));
        b.sync();
        a.append(FILE, &turns("x<a y<x"));
        a.sync();
        a.put(FILE, session(older));
        a.sync();
        assert_eq!(a.ids(), [if older.contains('z') { "a b x y z" } else { "a b x y" }; 2], "{older}");
        assert_eq!(a.tombstones(), (0, 0));
    }
}

#[test]
pub fn a_turn_that_is_cut_out_of_a_conversation_is_deleted_everywhere() {
    for (edited, left, deleted) in [("a d<a", "a d", 2), ("b c<b d<c", "b c d", 1), ("a b<a d<b z<d", "a b d z", 1)] {
        let (_root, a, b) = synced("a b<a c<b d<c");
        a.put(FILE, session(edited));
        assert_eq!(actions(&a.sync()), [Upload]);
        assert_eq!(actions(&b.sync()), [Download]);
        assert_eq!([a.ids(), b.ids()], [[left; 2]; 2]);
        assert_eq!(a.tombstones(), (0, deleted));
    }
}

#[test]
pub fn a_missing_branch_is_a_conflict_since_another_machines_copy_looks_the_same() {
    for (copy, kept, all) in [("a c<a", "a c", "a b c"), ("a c<a d<c", "a c d", "a b c d")] {
        for answer in [Some(Resolution::Local), Some(Resolution::Mirror), Some(Resolution::Merge), None] {
            let (_root, a, b) = synced("a");
            b.append(FILE, &turns("c<a"));
            b.sync();
            a.append(FILE, &turns("b<a"));
            a.sync();
            a.put(FILE, session(copy));
            let id = a.conflict();
            b.sync();
            assert_eq!([a.ids(), b.ids()], [[kept, "a b c"], ["a b c"; 2]]);
            assert_eq!(a.tombstones(), (0, 0));
            assert_eq!(a.syncer().conflicts().unwrap()[0].kind, ConflictKind::Missing);

            match answer {
                Some(resolution) => a.resolve(&id, resolution).unwrap(),
                None => a.cut_to(copy),
            };
            b.sync();
            let deleted = matches!(answer, None | Some(Resolution::Local));
            assert_eq!([a.ids(), b.ids()], [[if deleted { kept } else { all }; 2]; 2]);
            assert_eq!(a.tombstones(), (0, deleted.into()));
            assert_eq!(a.syncer().conflicts().unwrap(), vec![]);
            assert_eq!(actions(&a.sync()), []);
        }
    }
}

#[test]
fn a_turn_that_is_cut_out_with_its_side_branch_is_one_question() {
    for (edited, kept) in [("a d<a", "a d"), ("a c<a", "a c")] {
        for (resolution, left) in [(Resolution::Local, kept), (Resolution::Mirror, "a b c d")] {
            let (_root, a, b) = synced("a b<a c<b d<b");
            a.put(FILE, session(edited));
            a.resolve(&a.conflict(), resolution).unwrap();
            b.sync();
            a.sync();
            assert_eq!([a.ids(), b.ids()], [[left; 2]; 2]);
        }
    }
}

#[test]
fn entries_that_a_stale_mirror_lacks_too_are_asked_about() {
    for (full, stale) in [("a b<a c<b", None), ("a b<a c<a", None), ("a b<a c<b", Some("a"))] {
        for (resolution, left) in [(Resolution::Local, "a c"), (Resolution::Mirror, "a b c")] {
            let (_root, a, b) = synced(full);
            match stale {
                Some(words) => write(&a.mirrored(FILE), portable(session(words))),
                None => fs::remove_file(a.mirrored(FILE)).unwrap(),
            }
            a.put(FILE, session("a c<a"));
            a.resolve(&a.conflict(), resolution).unwrap();
            b.sync();
            a.sync();
            assert_eq!([a.ids(), b.ids()], [[left; 2]; 2]);
        }
    }
}

#[test]
fn only_the_machine_that_lost_a_branch_can_call_it_deleted() {
    let (_root, a, b) = synced("a");
    b.append(FILE, &turns("c<a"));
    b.sync();
    a.append(FILE, &turns("b<a"));
    a.sync();
    a.put(FILE, session("a c<a"));
    let id = a.conflict();
    assert_fails(b.resolve(&id, Resolution::Local), ErrorKind::Refused, "resolve the conflict there");
    a.resolve(&id, Resolution::Local).unwrap();
    assert_eq!(a.ids(), ["a c"; 2]);
}

#[test]
fn settling_a_missing_branch_keeps_earlier_deletions_and_other_machines_new_turns() {
    for (resolution, left) in [(Resolution::Local, "a d e"), (Resolution::Mirror, "a c d e")] {
        let (_root, a, b) = synced("a b<a c<a d<a");
        a.cut_to("a c<a d<a");
        b.append(FILE, &turns("e<d"));
        b.sync();
        write(&a.mirrored(FILE), portable(session("a b<a c<a d<a e<d")));
        a.put(FILE, session("a d<a"));
        a.resolve(&a.conflict(), resolution).unwrap();
        b.sync();
        assert_eq!([a.ids(), b.ids()], [[left; 2]; 2]);
    }
}

#[test]
fn a_missing_branch_that_another_machine_went_on_with_cannot_be_deleted() {
    let (_root, a, b) = synced("a b<a c<a");
    b.append(FILE, &turns("d<b"));
    b.sync();
    a.put(FILE, session("a c<a"));
    let id = a.conflict();
    assert_fails(a.resolve(&id, Resolution::Local), ErrorKind::Refused, "entry d would be cut off");
    a.resolve(&id, Resolution::Mirror).unwrap();
    assert_eq!(a.ids(), ["a b c d"; 2]);
}

#[test]
fn merging_another_conflict_deletes_no_missing_branch() {
    let (_root, a, b) = synced("a b<a c<a");
    b.append(FILE, &turns("d<c"));
    b.sync();
    a.put(FILE, session("a c<a").replace("text of c", "edited"));
    let id = a.conflict();
    a.with(|config| config.same_id_conflict = SameIdConflict::NewerWins).resolve(&id, Resolution::Merge).unwrap();
    assert_eq!(a.ids(), ["a b c d"; 2]);
    assert_eq!(a.tombstones(), (0, 0));
}

#[test]
fn a_line_that_no_longer_parses_is_not_a_deletion() {
    let (_root, a, _) = synced("a b<a c<a");
    a.put(FILE, session("a b<a c<a").replace("text of b\"", "\0\0"));
    assert_eq!(actions(&a.sync()), [Download]);
    assert_eq!(a.get(FILE), a.localised(session("a b<a c<a")));
}

#[test]
fn moving_a_file_in_conflict_away_is_not_a_deletion() {
    let (_root, a, _) = synced("a");
    a.put(FILE, "damaged\n");
    a.conflict();
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Download]);
    assert_eq!(a.syncer().conflicts().unwrap(), vec![]);
}

#[test]
pub fn cutting_the_end_off_needs_a_confirmation() {
    let (_root, a, b) = synced("a b<a c<b");
    a.put(FILE, session("a"));
    assert_notes(&a.syncer().sync(&Options::new().dry_run(true).confirm_cut(a.path("x.jsonl"))).unwrap(), "no session");
    a.sync_with(Options::new().confirm_cut(a.path(FILE)));
    b.sync();
    assert_eq!(b.ids(), ["a"; 2]);
    assert_eq!(b.tombstones(), (0, 2));
}

#[test]
fn cutting_off_the_turn_that_saved_a_deleted_session_keeps_the_rest() {
    let (_root, a, b) = synced("a b<a");
    cut_off_the_saving_turn(&a, &b);
    b.sync_with(Options::new().confirm_cut(b.path(FILE)));
    a.sync();
    b.sync();
    assert_eq!([a.ids(), b.ids()], [["a b"; 2]; 2]);
    assert_eq!(b.tombstones(), (0, 1));
}

#[test]
fn undelete_brings_back_the_turns_that_only_a_cloud_copy_had() {
    let (_root, a, _) = synced("a b<a");
    write(&a.mirrored(FILE), portable(session("a")));
    write(&a.mirrored("s 2.jsonl"), portable(session("a b<a")));
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Delete]);
    a.syncer().undelete("s", &Options::new()).unwrap();
    assert_eq!(a.ids(), ["a b"; 2]);
}

#[test]
pub fn an_emptied_folder_deletes_nothing_without_a_confirmation() {
    let (_root, a, _) = synced("a");
    fs::remove_dir_all(a.folder()).unwrap();
    a.put("new.jsonl", header("new"));
    let report = a.sync();
    assert_eq!(actions(&report), [Upload, Download, Download]);
    assert_eq!(report.notes[0].hint, Some(session_sync::Hint::ConfirmDeletions));
    fs::remove_dir_all(a.folder()).unwrap();
    assert_eq!(actions(&a.sync_with(Options::new().confirm_deletions(true))), [Delete; 3]);
}

#[test]
fn an_open_session_is_never_deleted() {
    let (_root, a, b) = synced("a");
    let markers = [a.open(FILE), b.open(FILE)];
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Defer]);
    assert_eq!(a.tombstones(), (0, 0));
    fs::remove_file(&markers[0]).unwrap();
    assert_eq!(actions(&a.sync()), [Delete]);
    assert_eq!(actions(&b.sync_with(Options::new().replace_open(b.path(FILE)))), [Defer]);
    fs::remove_file(&markers[1]).unwrap();
    assert!(b.has(FILE));
    assert_eq!(actions(&b.sync()), [Delete]);
    assert!(!b.has(FILE));
}

/// `a` deletes the session, a new turn of `b` saves it, and `b` then removes that turn from its file.
pub fn cut_off_the_saving_turn(a: &Machine, b: &Machine) {
    a.remove(FILE);
    a.sync();
    b.append(FILE, &turns("c<b"));
    b.sync();
    a.sync();
    b.put(FILE, session("a b<a"));
}
