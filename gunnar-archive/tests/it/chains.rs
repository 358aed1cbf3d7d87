//! Several archives at once: order, overlap, gaps and folding.

use gunnar_archive::{
    Archive, Check, Control, ErrorKind, Existing, Input, archive_out, fold, fold_to, restore, verify,
};

use crate::support::*;

const CHAIN: [&str; 8] = [
    "good/sub-g1.full",
    "good/sub-g1-g2.inc",
    "good/sub-g2-g2.inc",
    "good/sub-g1-g3.inc",
    "good/sub-g2-g3.inc",
    "good/sub-g3-g3.inc",
    "good/sub-g3-g4.inc",
    "good/sub-g4-g5.inc",
];

#[test]
fn a_chain_restores_in_any_order() {
    for (len, source) in [(2, "sub-g2"), (6, "sub-g3"), (7, "sub-g4"), (8, "sub-g5")] {
        for turn in 0..2 * len {
            let mut names = CHAIN[..len].to_vec();
            names.rotate_left(turn / 2);
            if turn % 2 == 1 {
                names.reverse();
            }
            let repo = Repo::missing();
            let piped = gaf(names[0]);
            let inputs = archives(&names[1..]).into_iter().map(Input::from);
            restore(inputs.chain([Input::from_reader(&piped[..]).unwrap()]), &repo.path, &Control::new()).unwrap();
            assert!(repo.tree() == store(source), "{names:?}");
        }
    }
}

#[test]
fn a_standby_catches_up_with_a_growing_chain() {
    let repo = Repo::missing();
    let changed = (1..=CHAIN.len()).map(|len| repo.restore(archives(&CHAIN[..len])).unwrap().changed);
    assert_eq!(changed.collect::<Vec<_>>(), [true, true, false, true, false, false, true, true]);
    assert!(repo.tree() == store("sub-g5"));
}

#[test]
fn a_gap_or_a_bad_last_archive_lands_nothing() {
    let repo = Repo::of("sub-g1");
    assert_refused(repo.restore(archives(&[CHAIN[1], CHAIN[7]])), ErrorKind::Watermark, "an archive is missing");
    let fork = archives(&[CHAIN[1], "faults/fork-samelen.inc"]);
    assert_refused(repo.restore(fork), ErrorKind::Rewritten(Check::Refs), "fork-samelen.inc.gaf");
    assert_refused(repo.restore(Vec::new()), ErrorKind::NotAnArchive, "no archive");
    assert!(repo.tree() == store("sub-g1"));
}

#[test]
fn increments_verify_without_their_full_archive() {
    let verified = verify(archives(&CHAIN[1..]), &Control::new()).unwrap();
    assert_eq!((verified.from_generation, verified.to_generation), (66291, 69390));
    let foreign = verify(archives(&["faults/foreign-base.inc", "good/sub-g1-g3.inc"]), &Control::new());
    assert_refused(foreign, ErrorKind::Rewritten(Check::Fingerprint), "L1");
}

#[test]
fn a_fold_is_the_full_archive_of_the_last_state() {
    let mut streamed = Vec::new();
    let home = Repo::missing().home;
    fold_to(archives(&CHAIN), &mut streamed, &Control::new()).unwrap();
    assert!(streamed == gaf("good/sub-g5.full"));

    let path = home.path().join("base.gaf");
    std::fs::write(&path, gaf(CHAIN[0])).unwrap();
    let chain = || archives(&CHAIN[1..]).into_iter().chain([Archive::open(&path, &Control::new()).unwrap()]);
    assert_refused(fold(chain(), &path, Existing::Refuse, &Control::new()), ErrorKind::Io, "already exists");
    fold(chain(), &path, Existing::Replace, &Control::new()).unwrap();
    assert!(std::fs::read(&path).unwrap() == streamed);
}

#[test]
fn a_fold_needs_a_whole_and_sound_chain() {
    let fold = |names: &[&str]| fold_to(archives(names), Vec::new(), &Control::new());
    assert_refused(fold(&CHAIN[1..]), ErrorKind::Watermark, "needs the full archive");
    assert_refused(fold(&["faults/raced.full"]), ErrorKind::Damaged, "past to_generation");
    assert_eq!(fold(&["faults/raced.full", "faults/raced-next.inc"]).unwrap().to_generation, 67524);
}

#[test]
fn an_archive_that_is_replaced_after_it_was_opened_is_refused() {
    let repo = Repo::missing();
    let path = repo.home.path().join("a.gaf");
    std::fs::write(&path, gaf("good/sub-g1.full")).unwrap();
    let opened = Archive::open(&path, &Control::new()).unwrap();
    std::fs::write(&path, gaf("good/sub-g2.full")).unwrap();
    assert_refused(repo.restore(vec![opened]), ErrorKind::Io, "changed while");
}

#[test]
fn a_log_segment_is_written_at_its_offset() {
    let old = store("sub-g1");
    let new = store("sub-g2");
    let tail = |name| (name, old[name].len() as u64, &new[name][old[name].len()..]);
    let increment = assemble(66291, &new[PACK], &[tail(REFS), tail(PACK), tail(JOURNAL)]);
    let stepwise = Repo::of("sub-g1");
    let at_once = Repo::missing();
    for _rerun in 0..2 {
        stepwise.pipe(&increment).unwrap();
        at_once.restore(vec![archive(&increment), archive(&gaf(CHAIN[0]))]).unwrap();
        assert!(stepwise.tree() == new && at_once.tree() == new);
    }
    verify([archive(&increment)], &Control::new()).unwrap();
    let short = Repo::with(&edited(old.clone(), REFS, |refs| refs.truncate(1544)));
    short.refuses(&increment, ErrorKind::Watermark, "refs.log");
}

#[test]
fn neither_a_fold_nor_a_cut_replaces_a_file_of_any_store() {
    let source = Repo::of("sub-g2");
    let other = Repo::of("sub-g1");
    let fold = |path: &std::path::Path| fold(archives(&CHAIN), path, Existing::Replace, &Control::new());
    for path in [PACK, JOURNAL, REFS, "OBJECT_FORMAT"].map(|name| other.path.join(name)) {
        assert_refused(fold(&path), ErrorKind::UnsafeOutput, "a file of the store");
        assert_refused(archive_out(&source.path, &path, 0), ErrorKind::UnsafeOutput, "a file of the store");
    }
    assert!(other.tree() == store("sub-g1"));
    fold(&other.home.path().join("backups/objects.gaf")).unwrap();
}
