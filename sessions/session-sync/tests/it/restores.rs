//! Sessions that go into a store and come out of it, while other machines delete them.

use std::io;

use session_sync::Action::{Delete, Download, Upload};
use session_sync::{Level, Options};

use crate::world::*;

#[test]
fn a_restore_outranks_an_older_deletion_but_not_a_later_one() {
    for syncs_while_archived in [false, true] {
        let (_root, a, b) = synced("a");
        let bytes = a.get(FILE);
        for _ in 0..2 {
            a.archive(FILE);
            b.remove(FILE);
            b.sync();
            if syncs_while_archived {
                a.sync();
            }
            a.restore(FILE, &bytes);
            assert_eq!(actions(&a.sync()), [Upload]);
            // A machine that knows nothing of restores must find no tombstone that it would obey.
            assert_eq!(a.tombstones(), (0, 0));
            assert_eq!(actions(&b.sync()), [Download]);
        }
        b.remove(FILE);
        assert_eq!(actions(&b.sync()), [Delete]);
        assert_eq!(actions(&a.sync()), [Delete]);
    }
}

#[test]
fn a_restore_outranks_a_deletion_that_arrives_after_it() {
    let (_root, a, b) = synced("a");
    let b = b.with_clone();
    b.sync();
    let bytes = a.get(FILE);
    a.archive(FILE);
    b.remove(FILE);
    b.sync();
    a.restore(FILE, &bytes);
    a.sync();
    a.fetch_from(&b);
    assert_eq!(a.tombstones(), (1, 0));
    a.sync();
    assert_eq!(a.ids(), ["a"; 2]);
    b.fetch_from(&a);
    assert_eq!(actions(&b.sync()), [Download]);
}

#[test]
fn a_restore_outranks_a_deletion_that_was_not_synced_yet() {
    let (_root, a, b) = synced("a");
    let bytes = a.get(FILE);
    a.archive(FILE);
    b.remove(FILE);
    a.restore(FILE, &bytes);
    a.sync();
    assert_eq!(actions(&b.sync()), [Download]);
}

#[test]
fn a_session_that_another_program_archived_is_not_deleted() {
    let (_root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.archive_unrecorded(FILE);
    assert_eq!(actions(&a.sync_with(Options::new().confirm_deletions(true))), [Upload]);
    assert_eq!(actions(&a.sync()), []);
    b.sync();
    assert_eq!(b.ids(), ["a b"; 2]);
    assert!(!a.has(FILE));

    // Once it has come back with a new turn, the old copy in the store no longer stands for it.
    b.append(FILE, &turns("c<b"));
    b.sync();
    assert_eq!(actions(&a.sync()), [Download]);
    a.remove(FILE);
    assert_eq!(actions(&a.sync()), [Delete]);
}

#[test]
fn a_restore_by_another_program_outranks_an_older_deletion() {
    let (_root, a, b) = synced("a");
    let bytes = a.get(FILE);
    a.archive_unrecorded(FILE);
    b.remove(FILE);
    b.sync();
    a.sync();
    write(&a.path(FILE), bytes);
    assert_eq!(actions(&a.sync()), [Upload]);
}

#[test]
fn a_store_that_cannot_be_asked_stops_the_deletion() {
    let (_root, a, _) = synced("a");
    a.remove(FILE);
    let syncer = a.syncer().with_store("/store", |_, _| Err(io::Error::other("a package is damaged")));
    let report = syncer.sync(&Options::new()).unwrap();
    assert_eq!(report.level(), Level::Error);
    assert_notes(&report, "a package is damaged");
    assert_eq!(a.ids(), ["-", "a"]);
}
