//! The catalog and the cache: they follow the files, mend themselves, and do little work.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use agent_session::places::{Environment, project_folder_name};
use agent_session::{Agent, Branch};
use pwarc_core::Control;
use pwarc_core::fs::Call;
use pwarc_store::{ArchiveOptions, ErrorKind, Filter, Query, RestoreOptions, Store, StoreOptions};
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
    let folder =
        project_folder_name(pwarc_testkit::real_path(&home.path).join("projects").join("demo").to_str().unwrap());
    assert_eq!(restored[0].path.parent().unwrap(), home.store.sessions_root().join(folder));
    home.store.clear_cache(&Control::new()).unwrap();
    let after = read_tree(home.store.root());
    assert!(["config/settings.json", "cache/index.sqlite"].iter().all(|name| after[*name] == before[*name]));
}

#[test]
fn it_follows_changes_that_other_programs_make() {
    let home = Home::new();
    let session = |id| pi_session(id, "/a", UNIX_EPOCH, id);
    let path = home.path_of("one", "a");
    let name = "a-2026-01-00000000.pwarc";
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
    home.list_once_folders_have_settled();
    let expected = answers();
    let cache = home.store.root().join("cache");
    for (name, bytes) in read_tree(&cache) {
        for at in (0..bytes.len()).step_by(13) {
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
    let folder = pwarc_testkit::join(home.store.root(), "state/archive");
    let paths: Vec<_> = home.packages().iter().map(|name| folder.join(name)).collect();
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
        home.list_once_folders_have_settled();
        // Each folder is looked at, since it may hold a new file, but none is listed.
        let (control, calls) = counting(|call| !matches!(call, Call::Inspect(_)));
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
    let everything = || ArchiveOptions::new().age_days(0.0);
    std::thread::scope(|scope| {
        for mine in names.chunks(4) {
            let home = Home::at(&home.path);
            let control = Control::new();
            scope.spawn(move || {
                for _ in 0..5 {
                    assert!(home.archive(everything()).failed.is_empty());
                    let listing = home.store.list(&Filter::new(), &control).unwrap();
                    assert!(listing.problems.is_empty() && listing.sessions.len() == 12);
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

#[test]
fn a_session_that_is_newer_than_the_cache_is_not_mistaken_for_another() {
    let home = Home::new();
    home.add("fix-2", "a", 1, "older");
    home.list_once_folders_have_settled();
    assert_eq!(home.find("fix").id, "fix-2");

    home.add("fix", "a", 1, "in the same folder");
    assert_eq!(home.find("fix").id, "fix");
    home.list_once_folders_have_settled();
    home.add("fi", "b", 1, "in a new folder");
    assert_eq!(home.find("fi").id, "fi");
}

#[test]
fn a_folder_that_cannot_be_read_stops_nothing_else() {
    let home = Home::new();
    home.add("s", "a", 100, "a needle");
    let forbidden = [home.path.join(".claude/projects/-root"), home.path.join(".claude/sessions")];
    forbidden.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    let denied = forbidden.clone();
    let control = watching(move |call| match call {
        Call::Open(path) if denied.iter().any(|folder| folder == path) => {
            Err(std::io::ErrorKind::PermissionDenied.into())
        }
        _ => Ok(()),
    });

    assert_eq!(home.store.archive(&ArchiveOptions::new().ids(["s"]), &control).unwrap().removed, 1);
    let found = home.store.search(&Query::new("needle"), &control).unwrap();
    assert_eq!(found.matches.len(), 1);
    assert!(found.problems.iter().map(|problem| &problem.path).eq(&forbidden[..1]));
    assert_eq!(home.store.restore(&["s"], None, &control).unwrap().restored.len(), 1);
}

#[test]
fn only_the_agents_that_are_asked_for_are_read() {
    let home = Home::new();
    home.add("s", "a", 1, "hello");
    home.add_transcript("/w", &["swordfish"]);
    let only_pi = StoreOptions::new().agents([Agent::Pi]);
    let store = Store::open(&Environment::new(&home.path, &home.path), &only_pi, &Control::new()).unwrap();

    assert_eq!(ids(&store.list(&Filter::new(), &Control::new()).unwrap().sessions), ["s"]);
    assert_eq!(home.store.list(&Filter::new().agent(Agent::Pi), &Control::new()).unwrap().sessions.len(), 1);
    home.archive_due();
    assert!(home.cache_holds("hello") && !home.cache_holds("swordfish"));
    assert_eq!(home.list(None).len(), 2);
    assert!(home.cache_holds("swordfish"));
}

#[test]
fn the_limits_of_the_caller_reach_the_packages() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "hello");
    let tiny = pwarc_format::Options::default().limits(pwarc_format::Limits::default().entry_bytes(10));
    let options = StoreOptions::new().packages(tiny);
    let store = Store::open(&Environment::new(&home.path, &home.path), &options, &Control::new()).unwrap();
    assert_eq!(store.archive(&ArchiveOptions::new(), &Control::new()).unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(path.exists());
}

#[test]
fn a_reader_follows_a_session_that_moves_under_it() {
    let home = Home::new();
    let bytes = fs::read(home.add("s", "a", 100, "hello")).unwrap();
    let live = home.find("s");
    home.archive_due();
    assert_eq!(home.bytes(&live), bytes);
    let archived = home.find("s");
    home.store.restore(&["s"], None, &Control::new()).unwrap();
    assert_eq!(home.bytes(&archived), bytes);
}

#[test]
fn a_listing_misses_no_session_that_is_archived_while_it_runs() {
    let home = Home::new();
    home.add("s", "a", 100, "hello");
    let other = Home::at(&home.path);
    let once = std::sync::Once::new();
    // The packages have been listed by now, and the live files have not.
    let control = watching(move |call| {
        if matches!(call, Call::Open(path) if path.ends_with("--a--")) {
            once.call_once(|| assert_eq!(other.archive_due().removed, 1));
        }
        Ok(())
    });
    assert_eq!(ids(&home.store.list(&Filter::new(), &control).unwrap().sessions), ["s"]);
}

/// Release 0.1 wrote the store, its cache and the local state in `fixtures/release-0.1` from the `originals` there.
#[test]
fn a_store_of_the_first_release_opens_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-0.1");
    let home = Home::new();
    write_tree(home.store.root(), &read_tree(&fixture.join("store")));
    write_tree(&home.path.join(".pi/agent/pwarc-local"), &read_tree(&fixture.join("local")));
    let everything = Filter::new().with_hidden(true);
    assert_eq!(home.list(None).len(), 3);
    let verification = home.store.verify(&Control::new()).unwrap();
    assert!(verification.is_sound() && verification.protected.len() == 4);

    let sessions = home.store.restorable(&everything, &Control::new()).unwrap();
    let keys: Vec<_> = sessions.iter().map(|session| session.exact_key()).collect();
    let in_place = RestoreOptions::new().map("/home/alice", "/home/alice");
    assert!(home.store.restore(&keys, in_place, &Control::new()).unwrap().failed.is_empty());
    let originals = read_tree(&fixture.join("originals"));
    assert_eq!(originals.len(), 7);
    for (name, bytes) in originals {
        assert_eq!(fs::read(home.path.join(format!(".{name}"))).unwrap(), bytes, "{name}");
    }
}
