//! Archives that are sound, but belong to another history.

use gunnar_archive::ErrorKind::{Rewritten, Watermark};
use gunnar_archive::{Check, Control, Cut, ErrorKind, verify};
use pwarc_testkit::gunnar::Server;

use crate::support::*;

const PHRASE: &str = "the base has been rewritten";

#[test]
fn every_mixture_is_refused_by_restore_and_by_verify() {
    for (name, target, base, check) in [
        ("faults/foreign-base.inc", "sub-g1", "good/sub-g1.full", Check::Fingerprint),
        ("faults/fork-otherlen.inc", "sub-g2", "good/sub-g2.full", Check::Journal),
        ("faults/fork-samelen.inc", "sub-g2", "good/sub-g2.full", Check::Refs),
        ("faults/orphan-g1-g2.inc", "orphan-g1", "faults/orphan-g1.full", Check::PackChecksum),
        ("good/sub-g3-g3.inc", "hole", "faults/hole.full", Check::PackChecksum),
        ("good/root-g1-g2.inc", "sub-g1", "good/sub-g1.full", Check::Layout),
    ] {
        Repo::of(target).refuses(&gaf(name), Rewritten(check), PHRASE);
        assert_refused(verify(archives(&[name, base]), &Control::new()), Rewritten(check), "Take a full archive");
        let repo = Repo::missing();
        assert_refused(repo.restore(archives(&[name, base])), Rewritten(check), PHRASE);
        assert!(!repo.path.exists());
    }
}

#[test]
fn an_older_increment_rolls_nothing_back() {
    Repo::of("sub-g4").refuses(&gaf("good/sub-g3-g3.inc"), Rewritten(Check::Journal), PHRASE);
    Repo::of("sub-g3").refuses(&gaf("good/sub-g1-g2.inc"), Watermark, "the store is newer");
    let older_refs = edited(store("sub-g3"), REFS, |refs| refs.truncate(4632));
    Repo::of("sub-g3").refuses(&Repo::with(&older_refs).cut(68557), Rewritten(Check::Refs), PHRASE);
}

#[test]
fn an_increment_needs_its_base() {
    Repo::of("sub-g1").refuses(&gaf("good/sub-g2-g3.inc"), Watermark, "starts at watermark 67524");
    Repo::missing().refuses(&gaf("good/sub-g2-g3.inc"), ErrorKind::NoStore, "applied to an existing store");
}

#[test]
fn another_object_format_is_another_repository() {
    let target = Repo::with(&edited(store("sub-g1"), "OBJECT_FORMAT", |format| *format = b"sha256".to_vec()));
    target.refuses(&gaf("good/sub-g1-g2.inc"), Rewritten(Check::Layout), "object formats");
    let target = Repo::with(&edited(store("sub-g1"), "OBJECT_FORMAT", |format| format.extend(b"\r\n")));
    target.pipe(&gaf("good/sub-g1-g2.inc")).unwrap();
    assert!(target.tree() == store("sub-g2"));
}

#[test]
fn a_changed_row_is_found_behind_a_compaction() {
    let at = store("sub-g4")[REFS].windows(10).rposition(|bytes| bytes == b"refs/heads").unwrap();
    let target = Repo::with(&edited(store("sub-g4"), REFS, |refs| refs[at] = b'R'));
    target.refuses(&gaf("good/sub-g4-g5.inc"), Rewritten(Check::Refs), PHRASE);
}

#[test]
fn a_cut_refuses_a_base_that_the_store_does_not_continue() {
    let fork = edited(store("sub-g2"), REFS, |refs| *refs = store("root-g2")["refs.log"].clone());
    for (source, base, check) in [
        (edited(store("sub-g2"), PACK, |pack| pack[0] ^= 1), "good/sub-g1.full", Check::Fingerprint),
        (edited(store("sub-g3"), PACK, |pack| pack[0] ^= 1), "good/sub-g1-g2.inc", Check::Fingerprint),
        (edited(store("sub-g2"), PACK, |pack| pack[66000] ^= 1), "good/sub-g1.full", Check::Overlap),
        (store("orphan-g2"), "faults/orphan-g1.full", Check::Overlap),
        (store("sub-g3"), "faults/hole.full", Check::Overlap),
        (store("sub-g1"), "good/sub-g2.full", Check::Overlap),
        (store("sub-g3"), "good/sub-g3-g4.inc", Check::Journal),
        (fork, "good/sub-g2.full", Check::Refs),
        (store("root-g2"), "good/sub-g1.full", Check::Layout),
    ] {
        let repo = Repo::with(&source);
        let mut out = Vec::new();
        let result = Cut::new(&repo.path).base(archives(&[base]).remove(0)).to_writer(&mut out);
        assert_refused(result, Rewritten(check), "Take a full archive");
        assert!(out.is_empty());
    }
}

#[test]
fn a_cut_refuses_a_damaged_base() {
    let result = Cut::new(fixture("stores/small-g2")).base(archive(&gaf("malformed/bit-flip"))).to_writer(Vec::new());
    assert_refused(result, ErrorKind::Damaged, "trailer digest");
}

#[test]
fn a_push_that_finishes_after_it_was_archived() {
    for written_in_time in [true, false] {
        let repo = Repo::missing();
        let mut server = Server::create(&repo.path);
        server.push(70_000, 1);
        let slow = server.reserve(500, 2);
        if written_in_time {
            server.write(&slow);
        }
        server.push(300, 3);
        let cut = Cut::new(&repo.path).patience(Default::default());
        let mut full = Vec::new();
        cut.to_writer(&mut full).unwrap();
        let empty = repo.cut(70_800);
        server.finish(&slow);

        let on_full = cut.clone().base(archive(&full)).to_writer(Vec::new());
        assert_eq!(on_full.is_ok(), written_in_time);
        assert_refused(cut.base(archive(&empty)).to_writer(Vec::new()), Rewritten(Check::PackChecksum), "70000..70500");
        let copy = Repo::missing();
        let restored = copy.restore(vec![archive(&full), archive(&repo.cut(70_800))]);
        assert_eq!((restored.is_ok(), copy.tree() == repo.tree()), (written_in_time, written_in_time));
    }
}

#[test]
fn a_sha256_push_passes_its_checksum() {
    let source = store("sha256-g1");
    let mut base = edited(source.clone(), JOURNAL, |journal| journal.truncate(200));
    base.remove(REFS);
    let target = Repo::with(&base);
    let increment = Repo::with(&source).cut(533);
    Repo::with(&edited(base, PACK, |pack| pack.truncate(500))).pipe(&Repo::with(&source).cut(500)).unwrap();
    target.pipe(&increment).unwrap();
    assert!(target.tree() == source);
}

#[test]
fn logs_of_plain_text_are_compared_as_bytes() {
    let tree = |pack: &str, journal: &str| [(PACK, pack), (JOURNAL, journal)].map(|(k, v)| (k.into(), v.into())).into();
    let old = tree("ab", "row");
    let new = tree("abc", "rows");
    let copy = Repo::missing();
    copy.restore(vec![archive(&Repo::with(&new).cut(2)), archive(&Repo::with(&old).cut(0))]).unwrap();
    assert_eq!(copy.tree(), new);
    Repo::with(&old).refuses(&Repo::with(&tree("abc", "cows")).cut(2), Rewritten(Check::Journal), PHRASE);
    // This journal names no pushes, so nothing shows that the byte past the watermark may be dropped.
    Repo::with(&tree("abX", "row")).refuses(&Repo::with(&new).cut(2), Rewritten(Check::Fingerprint), PHRASE);
}
