//! A machine or the place loses something, and what the backup held before stays within reach.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pwarc_store::{ArchiveOptions, Filter};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{read_tree, write_tree};
use session_backup::{Control, Selection};

use crate::machine::{Machine, append, line, write};

#[test]
fn an_older_archived_copy_does_not_take_the_place_of_a_deleted_session() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let path = laptop.add("one", "first");
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 60 * 60);
    fs::File::options().append(true).open(&path).unwrap().set_modified(yesterday).unwrap();
    let first_version = laptop.read("one");
    assert_eq!(laptop.store.archive(&ArchiveOptions::new(), &Control::new()).unwrap().removed, 1);
    laptop.back_up();
    write(&path, &(first_version + &line(1, "second")));
    let latest_version = laptop.read("one");
    laptop.back_up();
    fs::remove_file(&path).unwrap();
    laptop.back_up();

    let desktop = Machine::join(root.path(), "desktop");
    desktop.try_restore(&Selection::ids(["one"]));
    assert_eq!(desktop.read("one"), latest_version);
}

/// A machine whose first backup wrote a full index, and whose second wrote the changes to it.
fn backed_up_twice(root: &Path) -> Machine {
    let laptop = Machine::join(root, "laptop");
    laptop.add("one", "first");
    laptop.back_up();
    laptop.add("two", "second");
    laptop.back_up();
    laptop
}

#[test]
fn a_lost_latest_index_is_noticed_and_written_again() {
    let root = scratch();
    let laptop = backed_up_twice(root.path());
    laptop.objects("changes").iter().for_each(|path| fs::remove_file(path).unwrap());

    assert!(!laptop.check().is_sound());
    laptop.back_up();
    assert!(laptop.check().is_sound());
    assert_eq!(laptop.listed(), ["one", "two"]);
}

#[test]
fn restoring_everything_names_a_lost_full_index() {
    let root = scratch();
    let laptop = backed_up_twice(root.path());
    let is_full = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with("full-");
    laptop.objects("index").into_iter().filter(is_full).for_each(|path| fs::remove_file(path).unwrap());

    let report = Machine::join(root.path(), "desktop").try_restore(&Selection::all(Filter::new()));
    assert!(report.failed.iter().any(|error| error.to_string().contains("it is missing")), "{report:?}");
}

#[test]
fn a_disk_that_was_away_keeps_its_version_of_a_deleted_session() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let path = laptop.add("one", "first");
    let first_version = laptop.read("one");
    laptop.back_up();
    let other_disk = read_tree(&laptop.place());
    append(&path, &line(1, "second"));
    laptop.back_up();
    fs::remove_file(&path).unwrap();
    fs::remove_dir_all(laptop.place()).unwrap();
    write_tree(&laptop.place(), &other_disk);
    laptop.add("two", "third");
    laptop.back_up();

    let desktop = Machine::join(root.path(), "desktop");
    desktop.restore_all();
    assert_eq!(desktop.read("one"), first_version);
    assert_eq!(desktop.read("two"), laptop.read("two"));
    assert!(laptop.check().is_sound());
}
