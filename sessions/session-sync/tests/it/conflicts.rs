//! Recording conflicts, resolving them, and status.

use std::fs;

use pwarc_testkit::read_tree;
use session_sync::Action::Download;
use session_sync::{ConflictKind, ErrorKind, Initialize, Resolution, SameIdConflict};
use tempfile::TempDir;

use crate::world::*;

/// Alice edits the entry `a` and syncs. Bob adds the entry `c` and does not sync yet.
pub fn diverge(a: &Machine, b: &Machine) {
    a.put(FILE, edited("a b<a"));
    a.sync();
    b.append(FILE, &turns("c<b"));
}

/// Like [`session`], with other text in the entry `a`.
pub fn edited(words: &str) -> String {
    session(words).replace("text of a", "redacted")
}

fn in_conflict() -> (TempDir, Machine, Machine, String) {
    let (root, a, b) = synced("a b<a");
    diverge(&a, &b);
    let id = b.conflict();
    (root, a, b, id)
}

#[test]
pub fn a_conflict_archives_both_versions_and_the_baseline_once() {
    let (_root, a, b, id) = in_conflict();
    assert_eq!(b.conflict(), id.clone());
    assert_eq!(b.ids(), ["a b c", "a b"]);
    let archive = read_tree(&b.shared_state("conflicts"));
    assert!(
        archive.keys().cloned().eq(["baseline", "external", "json", "local"].map(|ending| format!("{id}.{ending}")))
    );
    assert_eq!(archive[&format!("{id}.local")], portable(session("a b<a c<b")));
    assert_eq!(archive[&format!("{id}.external")], portable(edited("a b<a")));
    for (machine, here) in [(&a, false), (&b, true)] {
        let [conflict] = &machine.syncer().conflicts().unwrap()[..] else { panic!() };
        assert_eq!(&conflict.id, &id);
        assert_eq!(&*conflict.file, FILE);
        assert_eq!(conflict.kind, ConflictKind::Diverged);
        assert_eq!(conflict.here, here);
    }
    assert_eq!(a.in_project("other").syncer().conflicts().unwrap(), []);
}

#[test]
fn a_record_follows_the_files_and_ends_with_their_repair() {
    let (_root, _, b, first) = in_conflict();
    b.append(FILE, &turns("d<c"));
    assert_fails(b.resolve(&first, Resolution::Local), ErrorKind::Refused, "is not as this conflict found it");
    assert_ne!(b.conflict(), first);
    assert_eq!(b.syncer().conflicts().unwrap().len(), 1);
    b.put(FILE, edited("a b<a c<b d<c"));
    b.sync();
    assert_eq!(b.ids(), ["a b c d"; 2]);
    assert_eq!(read_tree(&b.shared_state("conflicts")).len(), 0);
}

#[test]
pub fn resolve_adopts_a_side_in_all_three_places() {
    for (resolution, text) in [(Resolution::Local, session("a b<a c<b")), (Resolution::Mirror, edited("a b<a"))] {
        let (_root, a, b, id) = in_conflict();
        b.resolve(&id[..4].to_uppercase(), resolution).unwrap();
        assert_eq!(b.get(FILE), b.localised(&text));
        assert_eq!(fs::read(b.mirrored(FILE)).unwrap(), portable(&text));
        assert_eq!(read_tree(&b.shared_state("conflicts")).len(), 0);
        assert_eq!(actions(&b.sync()), []);
        a.sync();
        assert_eq!(a.get(FILE), a.localised(&text));
        assert_fails(b.resolve(&id, resolution), ErrorKind::NotFound, &id);
    }
}

#[test]
fn turns_that_a_resolve_dropped_can_be_undeleted() {
    let (_root, _, b, id) = in_conflict();
    b.resolve(&id, Resolution::Mirror).unwrap();
    b.syncer().undelete(FILE, &session_sync::Options::new()).unwrap();
    assert_eq!(b.get(FILE), b.localised(edited("a b<a c<b")));
}

#[test]
pub fn resolve_adopts_no_invalid_or_tampered_snapshot() {
    let (_root, a, _) = synced("a");
    a.append(FILE, &turns("c<lost"));
    let id = a.conflict();
    assert_fails(a.resolve(&id, Resolution::Local), ErrorKind::Refused, "the local version is invalid");
    let snapshot = a.shared_state(&format!("conflicts/{id}.external"));
    write(&snapshot, portable(session("z")));
    assert_fails(a.resolve(&id, Resolution::Mirror), ErrorKind::Damaged, "not what was recorded");
    write(&snapshot, portable(session("a")));
    assert_eq!(actions(&a.resolve(&id, Resolution::Mirror).unwrap()), [Download]);
}

#[test]
pub fn resolve_merges_from_the_archived_baseline() {
    let (_root, _, b, id) = in_conflict();
    // Without this machine's baseline, only the conflict's can tell which version of `a` is the newer.
    fs::remove_file(b.state("index.json")).unwrap();
    b.with(|config| config.same_id_conflict = SameIdConflict::NewerWins).resolve(&id, Resolution::Merge).unwrap();
    assert_eq!(b.get(FILE), b.localised(edited("a b<a c<b")));
    assert_eq!(b.syncer().conflicts().unwrap(), vec![]);
}

#[test]
pub fn a_merge_that_cannot_be_made_changes_nothing() {
    let (_root, _, b, id) = in_conflict();
    let check = |machine: &Machine, id: &str, kind, words| {
        let before = machine.files();
        assert_fails(machine.resolve(id, Resolution::Merge), kind, words);
        assert_eq!(machine.files(), before);
    };
    check(&b, &id, ErrorKind::Refused, "entry a has two different contents");
    write(&b.shared_state(&format!("conflicts/{id}.baseline")), "damaged");
    check(&b, &id, ErrorKind::Damaged, ".baseline");
    fs::remove_file(b.shared_state(&format!("conflicts/{id}.local"))).unwrap();
    check(&b, &id, ErrorKind::Damaged, ".local");

    let (_root, a, _) = pair();
    let a = a.with(|config| config.initialize = Initialize::Abort);
    a.put(FILE, session("a"));
    write(&a.mirrored(FILE), portable(session("b")));
    check(&a, &a.conflict(), ErrorKind::Refused, "no common earlier version");
}

#[test]
pub fn resolve_refuses_an_open_session_and_a_held_lock() {
    let (_root, _, b, id) = in_conflict();
    let before = b.files();
    let marker = b.open(FILE);
    assert_fails(b.resolve(&id, Resolution::Mirror), ErrorKind::Refused, "has it open");
    fs::remove_file(marker).unwrap();
    let _held = crate::guards::hold(&b.shared_state("lock"));
    assert_fails(b.resolve(&id, Resolution::Mirror), ErrorKind::Locked, "is held");
    assert_eq!(b.files(), before);
}

#[test]
pub fn status_counts_and_changes_nothing() {
    let (root, a, b) = synced("a b<a c<a d<a");
    a.cut_to("a d<a");
    a.remove("other.jsonl");
    a.put("bad.jsonl", "?\n");
    a.sync();
    let before = read_tree(root.path());
    let status = b.syncer().status();
    assert_eq!(status.portable_name.as_deref(), Some(PROJECT));
    assert_eq!(status.conflicts, Some(1));
    assert_eq!(b.tombstones(), (1, 2));
    assert_eq!(status.problems, vec![]);
    assert_eq!(read_tree(root.path()), before);
}

#[test]
pub fn status_gives_the_reason_instead_of_a_zero() {
    let reason = |machine: &Machine, words: &str| {
        let status = machine.syncer().status();
        assert!(status.conflicts.is_none() || status.tombstones.is_none());
        assert!(status.problems.iter().any(|problem| problem.text.contains(words)), "{status:?}");
    };
    let (_root, a, _) = pair();
    reason(&a, "until the first sync");
    let (_root, a, b, id) = in_conflict();
    a.remove("other.jsonl");
    a.sync();
    let tombstone = b
        .shared_state("tombstones")
        .join(read_tree(&b.shared_state("tombstones")).into_keys().find(|name| name.ends_with(".json")).unwrap());
    for path in
        [tombstone, b.shared_state(&format!("conflicts/{id}.json")), b.root().join(".pi-session-sync/global.json")]
    {
        let bytes = fs::read(&path).unwrap();
        write(&path, replace(&replace(&bytes, ".jsonl", ".other"), "global", "foreign"));
        reason(&b, "is damaged");
        write(&path, bytes);
    }
    fs::remove_dir_all(b.root()).unwrap();
    reason(&b, "does not exist");
}
