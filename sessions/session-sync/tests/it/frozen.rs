//! A mirror and one machine's state as format 1001 wrote them. Never regenerate them.

use std::path::Path;

use pwarc_testkit::{read_tree, write_tree};
use session_sync::Action::{Conflict, Delete, Download};
use session_sync::{Options, Resolution, SameIdConflict};

use crate::conflicts::edited;
use crate::world::*;

#[test]
fn state_of_format_1001_still_works() {
    let (_root, a, _) = pair();
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1001");
    write_tree(a.root(), &read_tree(&frozen.join("mirror")));
    write_tree(&a.state(""), &read_tree(&frozen.join("state")));
    assert_eq!(a.tombstones(), (1, 1));
    assert_eq!(a.syncer().deleted().unwrap(), vec!["cut.jsonl", "gone.jsonl"]);

    // The baselines tell a deletion from a download, and the tombstones still match their entries.
    a.put(FILE, session("a b<a c<b"));
    a.put("cut.jsonl", header("cut") + &turns("a b<a c<a"));
    a.put("gone.jsonl", header("gone") + &turns("a"));
    let recorded = a.syncer().conflicts().unwrap().remove(0);
    let report = a.sync();
    assert_eq!(actions(&report), [Download, Delete, Delete, Conflict]);
    assert_eq!(&report.changes[3].conflict, &Some(recorded.id.clone()));
    a.with(|config| config.same_id_conflict = SameIdConflict::NewerWins)
        .resolve(&recorded.id, Resolution::Merge)
        .unwrap();
    assert_eq!(a.get(FILE), a.localised(edited("a b<a c<b")));
    a.syncer().undelete("cut", &Options::new()).unwrap();
    assert_eq!(ids(&a.get("cut.jsonl")), "a b c");
}

#[test]
fn edit_and_restore_records_of_format_1001_still_work() {
    let (_root, a, b) = synced("a");
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/edit-and-restore-1001");
    write_tree(&a.shared_state("tombstones"), &read_tree(&frozen));
    b.remove(FILE);
    assert_eq!(actions(&b.sync()), [Download]);
    write(&a.mirrored(FILE), portable(edited("a")));
    assert_eq!(actions(&a.sync()), [Download]);
    assert_eq!(a.get(FILE), a.localised(edited("a")));
}
