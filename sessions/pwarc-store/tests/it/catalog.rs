//! The catalog and the cache: they follow the files, mend themselves, and do little work.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use agent_session::places::Environment;
use agent_session::{Agent, Branch};
use pwarc_core::Control;
use pwarc_core::fs::Call;
use pwarc_store::{ArchiveOptions, ErrorKind, Filter, Query, Store, StoreOptions};
use pwarc_testkit::faults::watching;
use pwarc_testkit::{read_tree, write_tree};

use crate::home::{DAY, Home, append, entry, ids, pi_session, write_old};

/// A control that counts the file calls that `counts` accepts.
pub fn counting(counts: fn(Call<'_>) -> bool) -> (Control, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let control = watching(move |call| {
        counter.fetch_add(counts(call).into(), Ordering::Relaxed);
        Ok(())
    });
    (control, count)
}

/// `fixtures/pi-web` has a package that Node's brotli wrote, pi-web's other files, and version 1 of `hidden.json`.
#[test]
fn a_store_of_pi_web_opens_and_its_other_files_stay() {
    let home = Home::new();
    let before = read_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/pi-web"));
    write_tree(home.store.root(), &before);
    let status = home.store.status(&Control::new()).unwrap();
    assert_eq!(
        (status.archived.count, status.settings.archive_age_days, status.settings.auto_archive),
        (3, 30.0, false)
    );
    assert_eq!((home.list(None).len(), home.matching(Query::new("水泵")).len()), (2, 1));

    let session = home.find("019cb2ec");
    assert_eq!((session.agent, session.title.as_deref()), (Some(Agent::Pi), Some("Pump schedule")));
    let restored = home.store.restore(&[&session.id], None, &Control::new()).unwrap().restored;
    assert!(restored[0].path.starts_with(home.store.sessions_root().join("--home-alice-projects-demo--")));
    home.store.clear_cache(&Control::new()).unwrap();
    let after = read_tree(home.store.root());
    assert!(["config/settings.json", "cache/index.sqlite"].iter().all(|name| after[*name] == before[*name]));
}

#[test]
fn it_follows_changes_that_other_programs_make() {
    let home = Home::new();
    let session = |id| pi_session(id, "/a", UNIX_EPOCH, id);
    let (path, name) = (home.path_of("one", "a"), "a-2026-01-00000000.pwarc");
    home.foreign_package(
        name,
        &[("one", path.to_str().unwrap(), &session("one")), ("two", "/2.jsonl", &session("two"))],
    );
    assert!(home.list(None).len() == 2 && home.find("one").archived.is_some());

    write_old(&path, session("one"), SystemTime::now());
    assert!(home.find("one").archived.is_none());
    append(&path, &entry("e2", Some("e1"), "later"));
    assert_eq!((home.find("one").messages, home.matching(Query::new("later")).len()), (2, 1));

    home.foreign_package(name, &[("three", "/3.jsonl", &session("three"))]);
    assert_eq!(home.store.find("two", &Control::new()).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(ids(&home.list(true)), ["three"]);
}

#[test]
fn no_damage_to_the_cache_changes_an_answer() {
    let home = Home::new();
    home.add("archived", "a", 100, "a needle");
    home.add("live", "a", 1, "another needle");
    home.archive_due();
    let answers = || {
        let found = home.store.search(&Query::new("needle"), &Control::new()).unwrap();
        let copy = fs::read(home.store.extract(&home.find("archived"), &Control::new()).unwrap()).unwrap();
        let hits = found.matches.into_iter().map(|found| (found.session.id, found.session.title, found.hits));
        (hits.collect::<Vec<_>>(), copy, home.find("live").size)
    };
    let (expected, cache) = (answers(), home.store.root().join("cache"));
    for (name, bytes) in read_tree(&cache) {
        for at in (0..bytes.len()).step_by(7) {
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x41;
            for damaged in [&flipped, &bytes[..at]] {
                fs::write(cache.join(&name), damaged).unwrap();
                assert_eq!(answers(), expected, "{name} at {at}");
            }
        }
    }
}

#[test]
fn a_store_works_when_its_cache_cannot_be_written() {
    let home = Home::new();
    write_old(&home.store.root().join("cache"), "in the way", UNIX_EPOCH);
    home.add("s", "a", 100, "a needle");
    assert_eq!((home.archive_due().removed, home.matching(Query::new("needle")).len()), (1, 1));
    assert_eq!(home.store.conversation(&home.find("s"), &Control::new()).unwrap().count(Branch::Active), 1);
}

#[test]
fn a_damaged_package_is_named_and_the_rest_works() {
    let home = Home::new();
    for (id, project) in [("cut", "a"), ("flipped", "b"), ("neighbour", "b"), ("sound", "c")] {
        home.add(id, project, if id == "flipped" { 101 } else { 100 }, "a needle");
    }
    home.archive_due();
    home.remove_parity();
    let paths: Vec<_> = home.packages().iter().map(|name| home.store.root().join("state/archive").join(name)).collect();
    fs::write(&paths[0], &fs::read(&paths[0]).unwrap()[..100]).unwrap();
    let mut bytes = fs::read(&paths[1]).unwrap();
    bytes[30] ^= 1;
    write_old(&paths[1], bytes, SystemTime::now() + DAY);

    for all in [false, true] {
        let found = home.store.search(&Query::new("needle").all(all), &Control::new()).unwrap();
        assert!(found.problems.iter().map(|problem| &problem.path).eq(&paths[..2]) && found.matches.len() == 2);
        assert!(
            found.problems.iter().all(|problem| problem.error.to_string().contains(problem.path.to_str().unwrap()))
        );
    }
    assert!(home.store.find("cut", &Control::new()).unwrap_err().to_string().contains(paths[0].to_str().unwrap()));
    let report = home.store.restore(&["flipped", "neighbour"], None, &Control::new()).unwrap();
    assert_eq!((report.restored.len(), report.failed[0].error.kind()), (1, ErrorKind::Damaged));
    assert!(!home.path_of("flipped", "b").exists());
    assert_eq!(home.store.delete(&["flipped"], &Control::new()).unwrap().deleted.len(), 1);
}

#[test]
fn a_warm_search_reads_no_session_and_a_look_up_does_not_grow() {
    let calls_to_find = |count| {
        let home = Home::new();
        (0..count).for_each(|number| {
            drop(home.add(&format!("s{number:03}"), &format!("p{number}"), 80 + number % 2 * 20, "hi"))
        });
        home.archive_due();
        let is_data = |call: Call<'_>| matches!(call, Call::Open(path) if path.extension().is_some_and(|ending| ending == "jsonl" || ending == "pwarc"));
        let (control, opened) = counting(is_data);
        assert_eq!(home.store.search(&Query::new("hi"), &control).unwrap().matches.len(), count as usize);
        assert_eq!(opened.load(Ordering::Relaxed), 0);
        let (control, calls) = counting(|_| true);
        assert!(home.store.find("s000", &control).is_ok() && home.store.find("s001", &control).is_ok());
        calls.load(Ordering::Relaxed)
    };
    // Each look-up bisects a table, which takes up to four more steps.
    assert!(calls_to_find(100) <= calls_to_find(10) + 8);
}

#[test]
fn the_copies_used_longest_ago_make_room() {
    let home = Home::new();
    home.add("s", "a", 100, "hi");
    home.archive_due();
    let folder = home.store.root().join("cache/archive-extract");
    for (name, day) in [("newer.jsonl", 2), ("older.jsonl", 1)] {
        write_old(&folder.join(name), "", UNIX_EPOCH);
        let file = fs::File::options().write(true).open(folder.join(name)).unwrap();
        file.set_len(100 << 20).and_then(|()| file.set_modified(UNIX_EPOCH + DAY * day)).unwrap();
    }
    home.store.extract(&home.find("s"), &Control::new()).unwrap();
    assert_eq!(["older", "newer", "s"].map(|name| folder.join(format!("{name}.jsonl")).exists()), [false, true, true]);
}

#[test]
fn a_flat_folder_and_a_store_elsewhere() {
    let home = Home::new();
    let path = home.path.join("flat/s.jsonl");
    write_old(&path, pi_session("s", "/a", UNIX_EPOCH, "hi"), UNIX_EPOCH + DAY);
    let options = StoreOptions::new().store(home.path.join("vault")).sessions(home.path.join("flat"));
    let open = || Store::open(&Environment::new(&home.path, &home.path), &options, &Control::new()).unwrap();
    assert_eq!(open().archive(&ArchiveOptions::new(), &Control::new()).unwrap().removed, 1);
    assert!(home.recorded(&path).is_some() && home.list(None).is_empty());
    open().restore(&["s"], None, &Control::new()).unwrap();
    assert!(path.exists());
}

#[test]
fn several_users_of_one_store_lose_nothing() {
    let home = Home::new();
    let names: Vec<_> = (0..12).map(|number| format!("s{number:02}")).collect();
    names.iter().for_each(|id| drop(home.add(id, "a", 100, id)));
    let before = read_tree(home.store.sessions_root());
    std::thread::scope(|scope| {
        for mine in names.chunks(4) {
            let (home, control) = (Home::at(&home.path), Control::new());
            scope.spawn(move || {
                for _ in 0..5 {
                    assert!(home.archive_due().failed.is_empty());
                    assert!(home.store.list(&Filter::new(), &control).unwrap().problems.is_empty());
                    assert!(home.store.restore(mine, None, &control).unwrap().failed.is_empty());
                }
            });
        }
    });
    home.store.restore(&names, None, &Control::new()).unwrap();
    assert!(read_tree(home.store.sessions_root()) == before && home.packages().is_empty());
}

#[test]
fn reading_round_many_packages_does_not_open_one_for_every_file() {
    let home = Home::new();
    let add = |number| home.add(&format!("s{number}"), &format!("p{}", number % 20), 100, "hi");
    let files: Vec<_> = (0..200).map(add).map(|path| (fs::read(&path).unwrap(), path)).collect();
    home.archive_due();
    let (control, opened) =
        counting(|call| matches!(call, Call::Open(path) if path.extension().is_some_and(|ending| ending == "pwarc")));
    let archived = pwarc_store::ArchivedFiles::new(&control);
    for (bytes, path) in files {
        let read = archived.read(home.store.root(), path.file_name().unwrap(), pwarc_core::Digest::of(&bytes));
        assert_eq!(read.unwrap(), Some(bytes));
    }
    assert!(opened.load(Ordering::Relaxed) <= 3 * 20);
}
