//! The parity beside each package.

use std::fs;
use std::path::{Path, PathBuf};

use pwarc_store::{ArchiveOptions, Compression, Control};
use pwarc_testkit::{Rng, read_tree};

use crate::home::{Home, append, entry, ids};

/// A store with the sessions `one` and `two` in one package, and that package's path.
fn store_with_package(options: ArchiveOptions) -> (Home, PathBuf) {
    let home = Home::new();
    for (seed, id) in [(1, "one"), (2, "two")] {
        let noise: String = Rng::new(seed).bytes(2000).iter().map(|byte| format!("{byte:02x}")).collect();
        home.add(id, "a", 100, &noise);
    }
    let package = home.package_path(&home.archive(options).packages[0].0);
    (home, package)
}

fn flip(path: &Path, position: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let position = position(bytes.len());
    bytes[position] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn damage_is_repaired_by_whatever_meets_it() {
    let readers: [fn(&Home); 3] = [
        |home| assert_eq!(home.store.verify(&Control::new()).unwrap().repaired.len(), 1),
        |home| assert_eq!(ids(&home.list(None)), ["one", "two"]),
        |home| assert_eq!(home.find("one").messages, 1),
    ];
    // A block, the manifest and the footer.
    let places: [fn(usize) -> usize; 3] = [|_| 100, |len| len - 40, |len| len - 1];
    for compression in [Compression::default(), Compression::dense()] {
        for (read, place) in readers.into_iter().flat_map(|read| places.map(|place| (read, place))) {
            let (home, package) = store_with_package(ArchiveOptions::new().compression(compression.clone()));
            let sound = fs::read(&package).unwrap();
            flip(&package, place);
            read(&home);
            assert!(fs::read(&package).unwrap() == sound);
        }
    }
}

#[test]
fn damage_that_the_catalog_has_not_seen_is_repaired_before_a_byte_is_handed_on() {
    let (home, package) = store_with_package(ArchiveOptions::new());
    let session = home.find("one");
    let bytes = home.bytes(&session);
    let plan = home.store.plan_restore(&["one", "two"], None, &Control::new()).unwrap();
    flip(&package, |_| 100);
    assert_eq!(home.bytes(&session), bytes);
    flip(&package, |len| len / 2);
    assert_eq!(home.store.apply_restore(plan, &Control::new()).unwrap().restored.len(), 2);
}

#[test]
fn packages_without_parity_get_it_at_the_next_pass() {
    let (home, package) = store_with_package(ArchiveOptions::new());
    home.remove_parity();
    home.archive_due();
    flip(&package, |_| 100);
    assert_eq!(home.store.verify(&Control::new()).unwrap().repaired, [package]);
}

#[test]
fn a_deleted_session_cannot_be_rebuilt() {
    let (home, package) = store_with_package(ArchiveOptions::new());
    home.store.delete(&["one"], &Control::new()).unwrap();
    let rewritten = fs::read(&package).unwrap();
    flip(&package, |_| 100);
    assert!(home.store.verify(&Control::new()).unwrap().is_sound());
    assert!(fs::read(&package).unwrap() == rewritten);

    home.store.delete(&["two"], &Control::new()).unwrap();
    assert!(read_tree(package.parent().unwrap()).is_empty());
}

#[test]
fn what_another_program_removed_does_not_come_back() {
    let (home, path) = store_with_package(ArchiveOptions::new());
    let package = pwarc_format::Package::open(&path).unwrap();
    pwarc_format::remove(&package, [package.find("one").unwrap()]).unwrap();
    assert_eq!(ids(&home.list(None)), ["two"]);
    assert_eq!(home.store.verify(&Control::new()).unwrap().protected, [&*path]);
    assert_eq!(ids(&home.list(None)), ["two"]);

    fs::remove_file(&path).unwrap();
    home.archive_due();
    assert!(read_tree(path.parent().unwrap()).is_empty());
}

#[test]
fn a_package_that_is_beyond_repair_stops_no_pass() {
    let (home, package) = store_with_package(ArchiveOptions::new().compression(Compression::dense()).keep(true));
    home.remove_parity();
    flip(&package, |len| len / 2);
    append(&home.path_of("one", "a"), &entry("e2", Some("e1"), "more"));
    let grown = fs::read(home.path_of("one", "a")).unwrap();

    let report = home.archive(ArchiveOptions::new().ids(["one"]));
    assert_eq!(report.removed, 1);
    assert!(report.problems.iter().any(|problem| problem.path == package));
    assert_eq!(home.bytes(&home.find("one")), grown);
    assert!(!home.store.verify(&Control::new()).unwrap().is_sound());
}
