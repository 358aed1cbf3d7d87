//! A failed call, a kill and a power cut at every step of archive, restore and delete.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use archive_record::State;
use pwarc_core::Control;
use pwarc_store::{ArchiveOptions, Failure};
use pwarc_testkit::faults::{Outcome, every_distinct_fault, every_fault};
use pwarc_testkit::{read_tree, write_tree};

use crate::home::{DAY, Home, append, entry, ids, pi_session, sqlite_row, write_old};

const IDS: [&str; 2] = ["one", "two"];

fn content(id: &str) -> String {
    pi_session(id, "/a", UNIX_EPOCH + DAY, &format!("text-of-{id}"))
}

fn live(path: &Path) -> Home {
    let home = Home::at(path);
    IDS.iter().for_each(|id| write_old(&home.path_of(id, "a"), content(id), UNIX_EPOCH + DAY));
    home
}

fn archived(path: &Path) -> Home {
    let home = live(path);
    home.archive_due();
    home
}

fn whole_batch(failed: pwarc_store::Result<Vec<Failure>>) -> pwarc_store::Result<()> {
    failed?.pop().map_or(Ok(()), |failure| Err(failure.error))
}

/// Asserts that `id` starts with `bytes` somewhere, and that the sync cannot take it for deleted.
fn assert_safe(home: &Home, id: &str, bytes: &str) {
    let path = home.path_of(id, "a");
    let in_archive = || home.list(true).iter().any(|copy| copy.id == id && home.bytes(copy) == bytes.as_bytes());
    assert!(fs::read_to_string(&path).is_ok_and(|text| text.starts_with(bytes)) || in_archive());
    assert!(path.exists() || home.recorded(&path) == Some(State::Archived));
}

#[test]
fn archive() {
    let grown = content("two") + &entry("e2", Some("e1"), "more");
    let set_up = |path: &Path| {
        let home = live(path);
        home.archive(ArchiveOptions::new().ids(["two"]).keep(true));
        write_old(&home.path_of("two", "a"), &grown, UNIX_EPOCH + DAY);
    };
    let run = |path: &Path, control: &Control| {
        let report = Home::at(path).store.archive(&ArchiveOptions::new(), control)?;
        // A file that could not be read is named, and is not archived.
        let problem = report.problems.into_iter().next().map_or(Ok(()), |problem| Err(problem.error));
        problem.and(whole_batch(Ok(report.failed)))?;
        // If the check of a file fails, the archive assumes that the file has changed, and leaves it in place.
        report
            .skipped
            .first()
            .map_or(Ok::<(), pwarc_store::Error>(()), |left| Err(std::io::Error::other(left.reason.to_string()).into()))
    };
    every_fault(set_up, run, |path, outcome| {
        let home = Home::at(path);
        assert!(!outcome.succeeded || read_tree(home.store.sessions_root()).is_empty());
        for rerun in [false, true] {
            if rerun {
                run(path, &Control::new()).unwrap();
            }
            assert_safe(&home, "one", &content("one"));
            assert_safe(&home, "two", &grown);
        }
        assert_eq!((ids(&home.list(true)), home.list(false).len()), (IDS.to_vec(), 0));
    });
}

#[test]
fn restore() {
    let fragment = entry("e2", Some("e1"), "more");
    for chosen in [&IDS[..1], &IDS] {
        let set_up = |path: &Path| {
            let home = archived(path);
            if chosen.len() == 2 {
                append(&home.path_of("two", "a"), &fragment);
            }
        };
        let run = |path: &Path, control: &Control| {
            whole_batch(Home::at(path).store.restore(chosen, None, control).map(|report| report.failed))
        };
        every_fault(set_up, run, |path, outcome| {
            let home = Home::at(path);
            IDS.iter().for_each(|id| assert_safe(&home, id, &content(id)));
            if !outcome.succeeded {
                run(path, &Control::new()).unwrap();
            }
            let files: Vec<_> = chosen.iter().map(|id| fs::read_to_string(home.path_of(id, "a")).unwrap()).collect();
            assert_eq!(files, [content("one"), content("two") + &fragment][..chosen.len()]);
            assert_eq!(ids(&home.list(true)), IDS[chosen.len()..]);
            assert_eq!(home.recorded(&home.path_of("one", "a")), Some(State::Restored));
        });
    }
}

#[test]
fn delete() {
    let set_up = |path: &Path| {
        let home = archived(path);
        home.store.extract(&home.find("one"), &Control::new()).unwrap();
        fs::write(home.store.root().join("cache/index.sqlite"), sqlite_row(&["one", "text-of-one"])).unwrap();
    };
    let delete = |path: &Path, control: &Control| Home::at(path).store.delete(&["one"], control);
    let run = |path: &Path, control: &Control| whole_batch(delete(path, control).map(|report| report.failed));
    every_fault(set_up, run, |path, outcome| {
        let home = Home::at(path);
        if !outcome.succeeded {
            delete(path, &Control::new()).unwrap();
        }
        assert!(!home.cache_holds("text-of-one"));
        assert_safe(&home, "two", &content("two"));
        assert_eq!(
            (ids(&home.list(None)), home.recorded(&home.path_of("one", "a"))),
            (vec!["two"], Some(State::Deleted))
        );
    });
}

/// Enough files of one folder that they share their syncs.
#[test]
fn restore_of_many() {
    let names: Vec<_> = (0..17).map(|number| format!("s{number:02}")).collect();
    let made = Home::new();
    names.iter().for_each(|id| write_old(&made.path_of(id, "a"), content(id), UNIX_EPOCH + DAY));
    let expected = read_tree(made.store.sessions_root());
    made.archive_due();
    let stored = read_tree(&made.path);
    let run = |path: &Path, control: &Control| {
        whole_batch(Home::at(path).store.restore(&names, None, control).map(|report| report.failed))
    };
    let check = |path: &Path, outcome: &Outcome| {
        if !outcome.succeeded {
            run(path, &Control::new()).unwrap();
        }
        let home = Home::at(path);
        let mut found = read_tree(home.store.sessions_root());
        found.retain(|name, _| name.ends_with(".jsonl"));
        assert!(found == expected && home.packages().is_empty());
    };
    every_distinct_fault(|path| write_tree(path, &stored), run, check);
}
