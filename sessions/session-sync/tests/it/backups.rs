//! Pruning backups.

use std::fs;
use std::time::{Duration, SystemTime};

use pwarc_testkit::read_tree;
use session_sync::{ErrorKind, Options, Prune, Resolution};

use crate::conflicts::diverge;
use crate::world::*;

/// The kind of each backup, such as `local`.
fn kinds(machine: &Machine) -> Vec<String> {
    read_tree(&machine.state("backups")).into_keys().map(|path| path.split('/').next().unwrap().into()).collect()
}

/// Makes every file of the project's state on `machine` older by `days`.
fn age(machine: &Machine, days: u64) {
    for path in read_tree(&machine.state("")).into_keys() {
        let file = fs::File::options().write(true).open(machine.state(&path)).unwrap();
        let then: SystemTime = file.metadata().unwrap().modified().unwrap();
        file.set_modified(then - Duration::from_secs(days * 24 * 60 * 60)).unwrap();
    }
}

/// Prunes, and gives how many backups were removed and how many were kept.
fn prune(machine: &Machine, which: Prune) -> (usize, usize) {
    let pruned = machine.syncer().prune(which, &Options::new()).unwrap();
    (pruned.removed, pruned.kept)
}

/// Gives `a` a backup of each side, by a merge.
fn merge(a: &Machine, b: &Machine) {
    b.append(FILE, &turns("b<a"));
    b.sync();
    a.append(FILE, &turns("c<a"));
    a.sync();
    assert_eq!(kinds(a), ["local", "mirror"]);
}

#[test]
pub fn a_sync_removes_spare_backups_once_they_are_a_month_old() {
    let (_root, a, b) = synced("a");
    merge(&a, &b);
    age(&a, 29);
    a.append(FILE, &turns("d<c"));
    a.sync();
    assert_eq!(kinds(&a), ["local", "mirror"]);
    age(&a, 2);
    a.sync_with(Options::new().dry_run(true));
    assert_eq!(kinds(&a), ["local", "mirror"]);
    a.sync();
    assert_eq!(kinds(&a), ["mirror"]);
    age(&a, 31);
    a.sync();
    assert!(kinds(&a).is_empty());
    assert_eq!(a.ids(), ["a b c d"; 2]);
}

#[test]
fn a_deleted_session_keeps_one_copy_for_good() {
    let (_root, a, b) = synced("a");
    merge(&a, &b);
    b.sync();
    b.remove(FILE);
    b.sync();
    a.sync();
    assert_eq!(kinds(&a), ["local", "mirror", "removed"]);
    age(&a, 10_000);
    a.sync();
    assert_eq!(kinds(&a), vec!["removed"]);
    assert_eq!(prune(&a, Prune::Spare), (0, 1));
    a.syncer().undelete(FILE, &Options::new()).unwrap();
    assert_eq!(a.ids(), ["a b c"; 2]);

    // The session is back, so Bob's backup of it is spare too, but only after his next sync.
    assert_eq!(prune(&b, Prune::Spare).1, 1);
    b.sync();
    assert_eq!(prune(&b, Prune::Spare), (1, 0));
    assert!(b.syncer().deleted().unwrap().is_empty());
}

#[test]
fn undelete_keeps_a_backup_with_a_line_that_it_does_not_bring_back() {
    for (torn, edited, line) in [("", "edited", "text of a"), ("{\"torn", "text of a", "torn")] {
        let (_root, a, _) = synced("a b<a");
        write(&a.mirrored(FILE), portable(session("a b<a") + torn));
        a.put(FILE, session("a").replace("text of a", edited));
        a.sync_with(Options::new().confirm_cut(a.path(FILE)));
        a.syncer().undelete(FILE, &Options::new()).unwrap();
        prune(&a, Prune::Spare);
        assert_eq!(a.ids(), ["a b"; 2]);
        assert_eq!(kinds(&a), vec!["altered"]);
        assert!(read_tree(&a.state("backups")).values().all(|bytes| String::from_utf8_lossy(bytes).contains(line)));
    }
}

#[test]
fn a_backup_stays_if_the_mirror_has_lost_its_turns() {
    let (_root, a, b) = synced("a");
    merge(&a, &b);
    write(&a.mirrored(FILE), portable(session("a")));
    a.put(FILE, session("a"));
    assert_eq!(prune(&a, Prune::Spare), (0, 2));
    age(&a, 100);
    a.sync();
    assert_eq!(kinds(&a), ["local", "mirror"]);
}

#[test]
fn dropped_turns_and_torn_lines_stay_until_everything_is_asked_for() {
    let (_root, a, b) = synced("a b<a");
    diverge(&a, &b);
    b.resolve(&b.conflict(), Resolution::Mirror).unwrap();
    b.append("other.jsonl", "{\"torn");
    a.append("other.jsonl", &turns("a"));
    a.sync();
    b.sync();
    prune(&b, Prune::Spare);
    assert_eq!(kinds(&b), ["altered", "removed"]);

    let files = b.files();
    let size = read_tree(&b.state("backups")).values().map(|bytes| bytes.len() as u64).sum::<u64>();
    let planned = b.syncer().prune(Prune::Everything, &Options::new().dry_run(true)).unwrap();
    assert_eq!(planned.removed, 2);
    assert_eq!(planned.removed_bytes, size);
    assert_eq!(kinds(&b).len(), 2);
    assert_eq!(prune(&b, Prune::Everything), (2, 0));
    assert!(kinds(&b).is_empty());
    assert_eq!(b.files(), files);
}

#[test]
fn all_projects_are_pruned_on_request_and_none_during_an_unfinished_sync() {
    let (_root, a, b) = synced("a");
    merge(&a, &b);
    let elsewhere = a.in_project("elsewhere").syncer();
    let all = Options::new().all(true);
    write(&a.state("journal.json"), r#"{"formatVersion":1001,"operations":[]}"#);
    assert_fails(elsewhere.prune(Prune::Everything, &all), ErrorKind::Recovery, "unfinished");
    a.sync();
    assert_eq!(elsewhere.prune(Prune::Spare, &Options::new()).unwrap().removed, 0);
    assert_eq!(elsewhere.prune(Prune::Spare, &all).unwrap().removed, 2);
}
