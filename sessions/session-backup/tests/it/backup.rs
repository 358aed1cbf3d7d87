//! What a backup stores, and what it leaves out.

use std::fs;

use pwarc_store::{ArchiveOptions, Filter};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, read_tree};
use session_backup::{Control, ErrorKind, Selection, last_backup};

use crate::machine::{Machine, append, line, write};

#[test]
fn only_the_new_end_of_a_file_is_stored_and_no_object_changes() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let path = laptop.add("a", &Rng::new(1).token(50_000));
    assert_eq!(last_backup(laptop.store.environment(), &Control::new()).unwrap(), None);
    assert_eq!(laptop.back_up().read_bytes, fs::metadata(&path).unwrap().len());
    assert!(last_backup(laptop.store.environment(), &Control::new()).unwrap().is_some());
    let before = read_tree(&laptop.place());
    assert_eq!(laptop.back_up().written_bytes, 0);
    assert_eq!(read_tree(&laptop.place()), before);

    append(&path, &line(1, "more"));
    fs::rename(root.path().join("key"), root.path().join("hidden")).unwrap();
    assert_eq!(laptop.back_up().read_bytes, line(1, "more").len() as u64);
    fs::rename(root.path().join("hidden"), root.path().join("key")).unwrap();
    let after = read_tree(&laptop.place());
    assert!(before.iter().all(|(name, bytes)| after[name] == *bytes));

    let desktop = Machine::join(root.path(), "desktop");
    desktop.restore_all();
    assert_eq!(desktop.read("a"), laptop.read("a"));
    assert_eq!(desktop.back_up().read_bytes, 0, "what was fetched is not stored again");
}

#[test]
fn a_rewritten_file_is_a_new_version_and_a_vanished_one_stays() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("a", "the long first wording");
    let gone = laptop.add("gone", "soon deleted");
    laptop.back_up();
    let first = laptop.read("a");
    laptop.add("a", "shorter");
    fs::remove_file(gone).unwrap();
    laptop.back_up();

    let desktop = Machine::join(root.path(), "desktop");
    assert_eq!(desktop.restore_all().have_older_versions, ["a"]);
    assert_eq!(desktop.read("a"), laptop.read("a"));
    assert!(desktop.read("gone").contains("soon deleted"));
    assert_eq!(desktop.restore(&Selection::ids(["a"]).older_versions(true)).other_versions, ["a"]);
    assert_eq!(desktop.read("a"), laptop.read("a"));
    let archived = desktop.store.list(&Filter::new().archived(true), &Control::new()).unwrap().sessions;
    let mut bytes = Vec::new();
    desktop.store.export(&archived[0], &mut bytes, &Control::new()).unwrap();
    assert_eq!(bytes, first.as_bytes());
}

#[test]
fn archiving_stores_nothing_again_and_the_session_comes_back_archived() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let path = laptop.add("a", "old work");
    laptop.back_up();
    append(&path, &line(1, "more"));
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
        .unwrap();
    let text = laptop.read("a");
    laptop.back_up();
    assert_eq!(laptop.store.archive(&ArchiveOptions::new(), &Control::new()).unwrap().removed, 1);
    assert_eq!(laptop.back_up().read_bytes, 0);

    let desktop = Machine::join(root.path(), "desktop");
    assert_eq!(desktop.restore_all().archived, 1);
    assert!(!desktop.path_of("a").exists());
    assert_eq!(desktop.restore_all().unchanged, 1);
    desktop.restore(&Selection::ids(["a"]));
    assert_eq!(desktop.read("a"), text);
}

#[test]
fn excluded_projects_and_credentials_stay_out() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("a", "public");
    laptop.add_claude("confidential prompt");
    write(&laptop.claude_folder().join("memory/MEMORY.md"), "confidential note");
    write(&laptop.home.join(".codex/auth.json"), "confidential token");
    #[cfg(unix)]
    std::os::unix::fs::symlink(laptop.home.join(".codex/auth.json"), laptop.path_of("link")).unwrap();
    laptop.init(laptop.options().exclude("~/app")).unwrap();
    laptop.init(laptop.options()).unwrap();
    laptop.back_up();
    assert!(!laptop.all_plain_text().contains("confidential"));

    laptop.init(laptop.options().include("~/app")).unwrap();
    laptop.back_up();
    let text = laptop.all_plain_text();
    assert!(
        text.contains("confidential prompt")
            && text.contains("confidential note")
            && !text.contains("confidential token")
    );
}

#[test]
fn losing_or_rolling_back_the_state_loses_no_session() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("a", "one");
    laptop.back_up();
    let old_state = fs::read(laptop.state()).unwrap();
    for (id, state) in [("b", &old_state[..]), ("c", &old_state[1..]), ("d", b"")] {
        let path = laptop.add(id, "only in one backup");
        laptop.back_up();
        fs::remove_file(path).unwrap();
        fs::write(laptop.state(), state).unwrap();
        append(&laptop.path_of("a"), &line(1, id));
        laptop.back_up();
    }
    let desktop = Machine::join(root.path(), "desktop");
    assert_eq!(desktop.listed(), ["a", "b", "c", "d"]);
    assert!(desktop.restore_all().other_versions.is_empty());
    assert_eq!(desktop.read("a"), laptop.read("a"));
}

#[test]
fn a_place_that_is_gone_is_refused_and_one_that_starts_anew_gets_everything() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    laptop.add("a", "one");
    laptop.back_up();
    fs::remove_dir_all(laptop.place()).unwrap();
    assert_eq!(laptop.vault().back_up(&Control::new()).unwrap_err().kind(), ErrorKind::NotSetUp);
    assert!(!laptop.place().exists());

    laptop.init(laptop.options()).unwrap();
    laptop.back_up();
    assert!(laptop.check().is_sound());
    assert_eq!(laptop.listed(), ["a"]);
}

#[test]
fn machines_back_up_at_the_same_time() {
    let root = scratch();
    let machines = ["a", "b", "c"].map(|name| (name, Machine::join(root.path(), name)));
    std::thread::scope(|scope| {
        for (name, machine) in &machines {
            machine.add(name, "mine");
            scope.spawn(|| machine.back_up());
        }
    });
    assert_eq!(machines[0].1.listed(), ["a", "b", "c"]);
}
