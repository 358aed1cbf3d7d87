//! A line that has changed replaces another machine's only if the edit was recorded.

use std::fs;

use pwarc_testkit::read_tree;
use session_sync::Action::{Conflict, Download, Upload};
use session_sync::{ErrorKind, Resolution, SameIdConflict};

use crate::world::*;

/// The session `a b<a` with other text in its first turn.
fn saying(text: &str) -> String {
    session("a b<a").replace("text of a", text)
}

#[test]
fn no_flipped_bit_in_the_mirror_changes_a_local_file() {
    let (_root, a, _) = synced("a b<a");
    let a = a.with(|config| config.same_id_conflict = SameIdConflict::NewerWins);
    let sound = fs::read(a.mirrored(FILE)).unwrap();
    let local = a.get(FILE);
    for position in 0..sound.len() {
        for bit in [0, 2] {
            let mut damaged = sound.clone();
            damaged[position] ^= 1 << bit;
            write(&a.mirrored(FILE), damaged);
            a.sync();
            assert!(a.get(FILE) == local, "bit {bit} of byte {position}");
        }
    }
}

#[test]
fn resolving_damage_heals_the_mirror_and_a_machine_that_copied_it() {
    let (root, a, b) = synced("a b<a");
    write(&a.mirrored(FILE), portable(saying("text of A")));
    let new = Machine::new(root.path(), "carol");
    new.sync();
    let id = a.conflict();
    assert_notes(&a.sync(), "no machine recorded that edit");
    assert_fails(a.resolve(&id, Resolution::Merge), ErrorKind::Refused, "no machine recorded that edit");
    a.resolve(&id, Resolution::Local).unwrap();
    for machine in [&a, &b, &new] {
        assert_eq!(machine.sync().count(Conflict), 0);
        assert_eq!(machine.get(FILE), machine.localised(session("a b<a")));
    }
}

#[test]
fn recorded_edits_reach_a_machine_that_missed_some_of_them() {
    let (_root, a, b) = synced("a b<a");
    for text in ["first", "second"] {
        a.put(FILE, saying(text).replace("\"version\"", &format!("\"note\":\"{text}\",\"version\"")));
        assert_eq!(actions(&a.sync()), [Upload]);
    }
    assert_eq!(actions(&b.sync()), [Download]);
    assert!(String::from_utf8(b.get(FILE)).unwrap().matches("second").count() == 2);
}

#[test]
fn an_edit_by_an_earlier_release_is_accepted_once_for_all_machines() {
    let (root, a, b) = synced("a b<a");
    let third = Machine::new(root.path(), "carol");
    third.sync();
    write(&a.mirrored(FILE), portable(saying("redacted")));
    a.resolve(&a.conflict(), Resolution::Mirror).unwrap();
    for machine in [b, third] {
        assert_eq!(actions(&machine.sync()), [Download]);
    }
}

#[test]
fn an_older_copy_on_either_side_does_not_undo_an_edit() {
    for in_mirror in [false, true] {
        let (_root, a, b) = synced("a b<a");
        a.put(FILE, saying("redacted"));
        a.sync();
        b.sync();
        if in_mirror {
            write(&b.mirrored(FILE), portable(session("a b<a")));
        } else {
            b.put(FILE, session("a b<a"));
        }
        b.conflict();
        a.sync();
        assert_eq!(a.get(FILE), a.localised(saying("redacted")));
    }
}

#[test]
fn a_conflict_ends_when_its_edit_record_arrives_and_a_damaged_record_is_named() {
    let (_root, a, b) = synced("a b<a");
    a.put(FILE, saying("redacted"));
    a.sync();
    let (name, bytes) = read_tree(&a.shared_state("tombstones")).pop_first().unwrap();
    let record = a.shared_state("tombstones").join(&name);
    write(&record, replace(&bytes, FILE, "t.jsonl"));
    assert_notes(&b.try_sync().unwrap(), &format!("{name} is damaged"));
    fs::remove_file(&record).unwrap();
    b.conflict();
    write(&record, bytes);
    assert_eq!(actions(&b.sync()), [Download]);
    assert_eq!(b.syncer().conflicts().unwrap(), []);
}
