//! Restoring and deleting.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::UNIX_EPOCH;

use archive_record::State;
use pwarc_core::Control;
use pwarc_core::fs::Call;
use pwarc_store::{ArchiveOptions, ErrorKind, Outcome, Query, Reason};
use pwarc_testkit::faults::watching;
use pwarc_testkit::read_tree;

use crate::catalog::counting;
use crate::home::{DAY, Home, append, entry, ids, pi_session, sqlite_row, write_old};

#[test]
fn a_batch_rewrites_each_package_once_and_restores_the_time() {
    let home = Home::new();
    let paths = ["s1", "s2", "s3", "s4", "s5"].map(|id| home.add(id, "a", 100, id));
    let modified = fs::metadata(&paths[0]).unwrap().modified().unwrap();
    home.archive_due();
    let rewrites = Arc::new(AtomicUsize::new(0));
    let counter = rewrites.clone();
    let control = watching(move |call| {
        let is_rewrite = matches!(call, Call::Rename(_, to) if to.extension().is_some_and(|ending| ending == "pwarc"));
        counter.fetch_add(is_rewrite.into(), Ordering::Relaxed);
        Ok(())
    });
    let report = home.store.restore(&["s1", "s2", "s1", "s"], None, &control).unwrap();
    assert_eq!((report.restored.len(), report.failed[0].error.kind()), (2, ErrorKind::Ambiguous));
    assert_eq!(home.store.delete(&["s3", "s4"], &control).unwrap().deleted.len(), 2);
    assert_eq!((rewrites.load(Ordering::Relaxed), ids(&home.list(true))), (2, vec!["s5"]));

    let restored = fs::metadata(&paths[0]).unwrap().modified().unwrap();
    assert!(restored.max(modified).duration_since(restored.min(modified)).unwrap().as_micros() < 2);
    let states = [&paths[0], &paths[2], &paths[4]].map(|path| home.recorded(path).unwrap());
    assert_eq!(states, [State::Restored, State::Deleted, State::Archived]);
}

#[test]
fn other_content_is_never_replaced() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "archived");
    let archived = fs::read(&path).unwrap();
    home.archive_due();
    for other in [pi_session("s", "/a", UNIX_EPOCH, "other").as_bytes(), b"notes"] {
        fs::write(&path, other).unwrap();
        let planned = home.store.plan_restore(&["s"], None, &Control::new()).unwrap();
        assert_eq!(
            [planned.failed, home.restore("s").failed].map(|failed| failed[0].error.kind()),
            [ErrorKind::Conflict; 2]
        );
        assert!(fs::read(&path).unwrap() == other && home.list(true).len() == 1);
    }
    fs::remove_file(&path).unwrap();
    let report = home.store.restore(&["s"], Some("else/where".as_ref()), &Control::new()).unwrap();
    assert_eq!(report.restored[0].path, home.path.join("else/where").join(path.file_name().unwrap()));
    assert_eq!(fs::read(&report.restored[0].path).unwrap(), archived);
    // The sync must not take the move for a deletion.
    assert_eq!(home.recorded(&path), Some(State::Deleted));
}

#[test]
fn a_manifest_cannot_send_a_file_outside_the_sessions() {
    let home = Home::new();
    let outside = home.path.join(".profile");
    let root = home.store.sessions_root().to_str().unwrap();
    let session = |id| pi_session(id, "/../../work", UNIX_EPOCH, "hi");
    home.foreign_package(
        "work-2026-01-00000000.pwarc",
        &[
            ("a", outside.to_str().unwrap(), &session("a")),
            ("b", &format!("{root}/../b.jsonl"), &session("b")),
            ("c", r"C:\Users\x\.pi\agent\sessions\--w--\c.jsonl", &session("c")),
        ],
    );
    home.foreign_package("ext-other-2026-01-00000000.pwarc", &[("d", "other://7", "{}")]);
    let report = home.store.restore(&["a", "b", "c", "d"], None, &Control::new()).unwrap();
    let names: Vec<_> = read_tree(root.as_ref()).into_keys().collect();
    assert_eq!(names, ["a", "b", "c"].map(|name| format!("--..-..-work--/{name}.jsonl")));
    assert!(!outside.exists() && report.failed[0].error.to_string().contains("other://7"));
}

#[test]
fn a_fragment_is_joined_to_its_archived_start() {
    for torn in ["", "{\"torn"] {
        let home = Home::new();
        let path = home.add("s", "a", 100, "first");
        let start = fs::read_to_string(&path).unwrap() + torn;
        write_old(&path, &start, UNIX_EPOCH + DAY);
        home.archive_due();
        let second = entry("e2", Some("e1"), "second");
        let third = entry("e3", Some("e2"), "third");
        append(&path, &second);
        assert!(home.list(false)[0].is_fragment && home.find("s").archived.is_some());
        assert_eq!(home.archive(ArchiveOptions::new().ids(["s"])).skipped[0].reason, Reason::Fragment);

        // Pi appends one more line after the restore has checked the live file for the last time.
        let once = Once::new();
        let file = path.clone();
        let late = third.clone();
        let control = watching(move |call| {
            if matches!(call, Call::Rename(_, to) if to == file) {
                once.call_once(|| append(&file, &late));
            }
            Ok(())
        });
        assert_eq!(home.store.restore(&["s"], None, &control).unwrap().restored[0].outcome, Outcome::Joined);
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{}\n{second}{third}", start.trim_end()));
    }
}

#[test]
fn copies_of_one_id_stay_reachable_and_the_newest_is_the_default() {
    let home = Home::new();
    home.add("twin", "a", 200, "older");
    home.add("twin", "b", 100, "newer");
    // Two files of one project, which go into one package.
    fs::copy(home.path_of("twin", "a"), home.path_of("import", "a")).unwrap();
    let keys: Vec<_> = home.list(None).iter().map(|session| session.key()).collect();
    assert_eq!(home.archive(ArchiveOptions::new().ids(keys)).removed, 3);
    assert_eq!(home.find("twin").title.unwrap(), "newer");
    let all = home.list(None);
    assert!(all.len() == 3 && all.iter().all(|session| home.find(&session.key()).path == session.path));

    let report = home.store.delete(&["twin"], &Control::new()).unwrap();
    assert!(report.deleted.is_empty() && report.failed[0].error.to_string().contains(&all[1].key()));
    home.store.delete(&[all[1].key()], &Control::new()).unwrap();
    assert!(home.list(None).iter().map(|session| &session.path).eq([&all[0].path, &all[2].path]));
}

#[test]
fn deleting_purges_every_cached_copy_and_spares_live_files() {
    let home = Home::new();
    home.add("Secret", "a", 100, "swordfish");
    home.add("other", "a", 100, "harmless");
    let live = home.add("live", "a", 1, "hello");
    home.archive_due();
    let copy = home.store.extract(&home.find("Secret"), &Control::new()).unwrap();
    // Give the extracted copy the name that pi-web would use.
    fs::rename(&copy, copy.with_file_name("Secret.jsonl")).unwrap();
    let session = home.find("Secret");
    home.store.conversation(&session, &Control::new()).unwrap();
    assert!(home.cache_holds("swordfish"));
    let index = ["index.sqlite", "index.sqlite-wal"].map(|name| home.store.root().join("cache").join(name));
    index.iter().for_each(|path| fs::write(path, sqlite_row(&["Secret", "swordfish"])).unwrap());
    assert_eq!(home.store.plan_delete(&["Secret"], &Control::new()).unwrap().pi_web_index, index);
    assert!(home.store.delete(&["live"], &Control::new()).unwrap().pi_web_index.is_empty() && index[0].exists());

    let report = home.store.delete(&["Secret", "live"], &Control::new()).unwrap();
    assert!(ids(&report.deleted) == ["Secret"] && report.failed[0].id == "live" && live.exists());
    assert_eq!(report.pi_web_index, index);
    assert!(!home.cache_holds("swordfish") && home.cache_holds("harmless"));
    assert!(home.matching(Query::new("swordfish").all(true)).is_empty());
    assert_eq!(home.store.conversation(&session, &Control::new()).err().unwrap().kind(), ErrorKind::NotFound);
}

#[test]
fn deleting_loses_nothing_that_is_hidden_in_pi_web() {
    let home = Home::new();
    let control = Control::new();
    home.add("indexed", "a", 100, "hi");
    home.add("unknown", "a", 100, "hi");
    home.archive_due();
    let [index, log] = ["index.sqlite", "index.sqlite-wal"].map(|name| home.store.root().join("cache").join(name));
    fs::write(&index, "other__ext__").unwrap();
    // The row starts five bytes before the end of the first 256 KiB read, so it is split between two reads.
    fs::write(&log, [vec![0; (256 << 10) - 5], sqlite_row(&["indexed"])].concat()).unwrap();
    assert!(home.store.delete(&["unknown"], &control).unwrap().pi_web_index.is_empty());
    assert_eq!(home.store.plan_delete(&["indexed"], &control).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(home.store.delete(&["indexed"], &control).unwrap_err().kind(), ErrorKind::Conflict);
    assert!(index.exists() && log.exists() && ids(&home.list(None)) == ["indexed"]);
    fs::remove_file(index).unwrap();
    assert_eq!(home.store.delete(&["indexed"], &control).unwrap().pi_web_index, [&*log]);
    assert!(!log.exists() && home.packages().is_empty());
}

/// SQLite wrote `fixtures/index.sqlite`. Its rows have the ids `fix-2` and `whole`, and titles with `fix` in them.
#[test]
fn only_a_whole_id_costs_pi_web_its_index() {
    let home = Home::new();
    for id in ["fix", "who", "whole"] {
        home.add(id, "a", 100, "hi");
    }
    home.archive_due();
    let index = home.store.root().join("cache/index.sqlite");
    fs::write(&index, include_bytes!("../fixtures/index.sqlite")).unwrap();

    assert_eq!(home.store.delete(&["fix", "who"], &Control::new()).unwrap().deleted.len(), 2);
    assert!(index.exists());
    assert_eq!(home.store.delete(&["whole"], &Control::new()).unwrap().pi_web_index, [&*index]);
    assert!(!index.exists());
}

#[test]
fn deleting_twice_spares_a_session_whose_id_starts_alike() {
    let home = Home::new();
    let control = Control::new();
    let uuid = "019cadc6-9a80-71e3-9a2d-473ae25e0766";
    for id in ["fix-the-pump", "fix-the-pump-2", "0", uuid] {
        home.add(id, "a", 100, "hello");
    }
    home.archive_due();
    assert_eq!(home.store.delete(&["fix-the-pump", "0"], &control).unwrap().deleted.len(), 2);
    let again = home.store.delete(&["fix-the-pump", "0"], &control).unwrap();
    assert!(again.failed.iter().map(|failure| failure.error.kind()).eq([ErrorKind::Invalid; 2]));
    assert_eq!(ids(&home.list(None)), [uuid, "fix-the-pump-2"]);
    assert_eq!(ids(&home.store.delete(&[&uuid[..8]], &control).unwrap().deleted), [uuid]);
}

#[test]
fn deleting_names_a_package_that_may_hold_another_copy() {
    let home = Home::new();
    let control = Control::new();
    home.add("s", "a", 100, "swordfish");
    home.archive_due();
    let folder = home.store.root().join("state/archive");
    let bytes = fs::read(folder.join(&home.packages()[0])).unwrap();
    let cut = folder.join("cut.pwarc");
    fs::write(&cut, &bytes[..bytes.len() - 3]).unwrap();
    for report in [home.store.plan_delete(&["s"], &control).unwrap(), home.store.delete(&["s"], &control).unwrap()] {
        assert!(report.deleted.len() == 1 && report.problems.iter().map(|problem| &problem.path).eq([&cut]));
    }
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn deleting_reaches_a_package_behind_a_link() {
    let home = Home::new();
    let control = Control::new();
    home.add("s", "a", 100, "swordfish");
    home.archive_due();
    let link = home.store.root().join("state/archive").join(&home.packages()[0]);
    let moved = home.path.join("moved.pwarc");
    fs::rename(&link, &moved).unwrap();
    std::os::unix::fs::symlink(&moved, &link).unwrap();
    assert_eq!(home.store.status(&control).unwrap().packages.bytes, fs::metadata(&moved).unwrap().len());

    assert_eq!(home.store.delete(&["s"], &control).unwrap().deleted.len(), 1);
    assert!(!link.is_symlink());
    let package = pwarc_format::Package::open(&moved).unwrap();
    assert!(package.entries().is_empty());
}

#[test]
fn many_files_share_their_syncs_and_each_has_its_own_outcome() {
    let home = Home::new();
    let names: Vec<_> = (0..100).map(|number| format!("s{number:02}")).collect();
    let paths: Vec<_> = names.iter().map(|id| home.add(id, "a", 100, "hi")).collect();
    let time = || fs::metadata(&paths[99]).unwrap().modified().unwrap().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let before = read_tree(home.store.sessions_root());
    let modified = time();
    home.archive_due();
    fs::write(&paths[0], "other content").unwrap();
    fs::write(&paths[1], "").unwrap();
    let (control, syncs) = counting(|call| matches!(call, Call::Sync(_) | Call::SyncAll(_)));
    let report = home.store.restore(&names, None, &control).unwrap();
    assert!(
        report.failed.iter().map(|failure| (&failure.id[..3], failure.error.kind())).eq([("s00", ErrorKind::Conflict)])
    );
    assert_eq!(report.restored.iter().filter(|done| done.outcome == Outcome::Written).count(), 98);
    assert!(read_tree(home.store.sessions_root()).into_iter().skip(1).eq(before.into_iter().skip(1)));
    assert!(time() == modified && (syncs.load(Ordering::Relaxed) < 20 || !cfg!(target_os = "linux")));
}
