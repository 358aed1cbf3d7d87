//! What a restore does with the target that it finds.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gunnar_archive::{Control, Cut, ErrorKind, Finding, restore};
use pwarc_core::CancelFlag;
use pwarc_core::fs::Call;
use pwarc_testkit::faults::watching;
use pwarc_testkit::gunnar::Server;
use pwarc_testkit::open_files::{OpenFileRules, unlock};

use crate::support::*;

#[test]
fn a_full_archive_overwrites_nothing() {
    let file = |name: &str| [(name.to_owned(), b"mine".to_vec())].into();
    for tree in [file("notes"), file("OBJECT_FORMAT"), store("sub-g1"), store("sub-g3"), store("root-g1")] {
        Repo::with(&tree).refuses(&gaf("good/sub-g2.full"), ErrorKind::NotEmpty, "is not empty");
    }
}

#[test]
fn a_full_archive_fills_an_empty_folder_or_an_empty_store() {
    for (name, source) in [("good/sub-g1.full", "sub-g1"), ("good/root-g1.full", "root-g1")] {
        let repo = Repo::missing();
        fs::create_dir(&repo.path).unwrap();
        repo.pipe(&gaf(name)).unwrap();
        assert!(repo.tree() == store(source));
    }
    let repo = Repo::of("empty-g0");
    repo.pipe(&gaf("good/sub-g1.full")).unwrap();
    assert!(repo.tree() == store("sub-g1"));
}

#[test]
fn an_open_store_is_left_alone() {
    let repo = Repo::of("sub-g1");
    let server = fs::File::open(repo.path.join(PACK)).unwrap();
    server.try_lock().unwrap();
    assert_refused(repo.pipe(&gaf("good/sub-g1-g2.inc")), ErrorKind::Locked, "has the store open");
    unlock(&server);
    assert!(repo.tree() == store("sub-g1"));

    let pack = repo.path.join(PACK);
    let renames = Arc::new(AtomicUsize::new(0));
    let locked_renames = renames.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Rename(..)) && fs::File::open(&pack)?.try_lock().is_err() {
            locked_renames.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    });
    restore(archives(&["good/sub-g1-g2.inc"]), &repo.path, &control).unwrap();
    assert_eq!(renames.load(Ordering::Relaxed), 2);
    server.try_lock().unwrap();
}

#[test]
fn bytes_of_no_push_give_way_to_the_increment() {
    let repo = Repo::of("orphan-g1");
    assert_eq!(repo.pipe(&gaf("good/sub-g1-g2.inc")).unwrap().findings, [Finding::UnjournalledTail { dropped: 733 }]);
    assert!(repo.tree() == store("sub-g2"));
}

#[test]
fn a_full_disk_gets_back_what_a_killed_run_appended() {
    let repo = Repo::with(&edited(store("sub-g1"), PACK, |pack| pack.extend([7; 500])));
    let full = watching(|call| match call {
        Call::Create(_) => Err(std::io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    });
    assert!(restore(archives(&["good/sub-g1-g2.inc"]), &repo.path, &full).is_err());
    assert!(repo.tree() == store("sub-g1"));
}

#[test]
fn records_behind_a_tear_are_reported_in_an_archive_and_protected_in_a_store() {
    let broken = edited(store("sub-g3"), JOURNAL, |log| log[408] = 0);
    let bytes = assemble(0, &broken[PACK], &[PACK, JOURNAL].map(|name| (name, 0, &broken[name][..])));
    let findings = Repo::missing().pipe(&bytes).unwrap().findings;
    assert_eq!(findings, [Finding::BrokenLog { log: "objects.pack.journal", dropped: 416 }]);
    Repo::with(&broken).refuses(&gaf("good/sub-g1-g2.inc"), ErrorKind::DamagedStore, "behind the tear");
}

#[test]
fn a_large_increment_is_taken_back_when_it_turns_out_bad() {
    let source = Repo::missing();
    let mut server = Server::create(&source.path);
    server.push(1000, 1);
    let copy = Repo::with(&source.tree());
    server.push(35 << 20, 2);
    let good = source.cut(1000);
    let mut bad = good.clone();
    bad[34 << 20] ^= 1;
    copy.refuses(&bad, ErrorKind::Damaged, "objects.pack does not match its digest");

    let cancel = CancelFlag::default();
    let before = copy.tree();
    let on_write = cancel.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Write(_)) {
            on_write.cancel();
        }
        Ok(())
    });
    assert_refused(restore([archive(&good)], &copy.path, &control.with_cancel(cancel)), ErrorKind::Cancelled, "");
    assert!(copy.tree() == before);

    for threads in [1, 3] {
        let control = Control::new().with_threads(threads);
        let out = source.home.path().join(threads.to_string());
        Cut::new(&source.path).from_generation(1000).control(&control).to_file(&out).unwrap();
        let copy = Repo::with(&before);
        restore([archive(&good)], &copy.path, &control).unwrap();
        assert!(fs::read(out).unwrap() == good && copy.tree() == source.tree());
    }
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn nothing_is_written_through_a_link() {
    for (name, restores) in [(REFS, true), (PACK, false), ("gunnar-git.znippy", false)] {
        let repo = Repo::of("sub-g1");
        let outside = repo.home.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::rename(repo.path.join(name), outside.join("moved")).unwrap();
        std::os::unix::fs::symlink(outside.join("moved"), repo.path.join(name)).unwrap();
        assert!(repo.cut(0) == gaf("good/sub-g1.full"));

        let before = pwarc_testkit::read_tree(&outside);
        match repo.pipe(&gaf("good/sub-g1-g2.inc")) {
            Ok(_) => assert!(restores && repo.tree() == store("sub-g2")),
            Err(error) => assert!(!restores && error.to_string().contains("symbolic link"), "{error}"),
        }
        assert!(pwarc_testkit::read_tree(&outside) == before);
    }
}

#[cfg(unix)] // Windows has no modes.
#[test]
fn new_files_are_private_and_replaced_ones_keep_their_owner_and_mode() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let repo = Repo::missing();
    let access =
        |name| fs::metadata(repo.path.join(name)).map(|file| (file.mode() & 0o777, file.uid(), file.gid())).unwrap();
    repo.pipe(&gaf("good/sub-g1.full")).unwrap();
    assert_eq!([".", PACK, REFS].map(|name| access(name).0), [0o700, 0o600, 0o600]);

    fs::set_permissions(repo.path.join(REFS), fs::Permissions::from_mode(0o664)).unwrap();
    // This works only for root; others test the mode alone.
    let _ = chown(repo.path.join(REFS), Some(1234), Some(1234));
    let before = access(REFS);
    repo.pipe(&gaf("good/sub-g1-g2.inc")).unwrap();
    assert_eq!(access(REFS), before);
}

#[test]
fn an_archive_with_unjournalled_bytes_can_be_restored_again() {
    let orphaned = edited(store("sub-g2"), PACK, |pack| pack.extend([7; 500]));
    let row = |name, from: usize| (name, from as u64, &orphaned[name][from..]);
    let increment = assemble(66291, &orphaned[PACK], &[row(PACK, 66291), row(JOURNAL, 0), row(REFS, 0)]);
    let fulls =
        ["orphan-g1", "hole", "torn-journal"].map(|name| (Repo::missing(), gaf(&format!("faults/{name}.full"))));
    for (repo, bytes) in fulls.into_iter().chain([(Repo::of("sub-g1"), increment)]) {
        let first = repo.pipe(&bytes).unwrap();
        let restored = repo.tree();
        let second = repo.pipe(&bytes).unwrap();
        assert_eq!((first.changed, second.changed, second.findings), (true, false, first.findings));
        assert!(repo.tree() == restored);
    }
    let another_orphan = edited(store("orphan-g1"), PACK, |pack| pack[67000] ^= 1);
    Repo::with(&another_orphan).refuses(&gaf("faults/orphan-g1.full"), ErrorKind::NotEmpty, "differ at byte 67000");
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn a_link_to_nothing_is_refused_by_a_dry_run_too() {
    let repo = Repo::missing();
    let full = || archives(&["good/sub-g1.full"]);
    std::os::unix::fs::symlink("unmounted", &repo.path).unwrap();
    for path in [repo.path.clone(), repo.path.join("")] {
        assert_refused(
            gunnar_archive::check_restore(full(), &path, &Control::new()),
            ErrorKind::NotEmpty,
            "symbolic link",
        );
        assert_refused(restore(full(), &path, &Control::new()), ErrorKind::NotEmpty, "symbolic link");
    }
}

#[test]
fn no_file_is_open_while_it_is_replaced() {
    let control = Control::new().with_hook(Arc::new(OpenFileRules::default()));
    let repo = Repo::with(&edited(store("sub-g1"), "OBJECT_FORMAT", |format| format.push(b'\n')));
    restore(archives(&["good/sub-g1-g2.inc"]), &repo.path, &control).unwrap();
    assert!(repo.tree() == store("sub-g2"));
}
