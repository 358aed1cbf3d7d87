//! Every file call fails in turn. Nothing may be lost, and a rerun must give what an undisturbed run gives.

use std::fs;
use std::path::Path;

use archive_record::ArchiveRecord;
use pwarc_core::Control;
use pwarc_core::fs::is_temporary;
use pwarc_testkit::faults::{Fault, every_distinct_fault, scratch};
use pwarc_testkit::{Tree, read_tree};
use session_sync::{Level, Options, Prune, Report, Resolution};

use crate::conflicts::diverge;
use crate::deletion::cut_off_the_saving_turn;
use crate::world::*;

fn machines(root: &Path) -> [Machine; 2] {
    ["alice", "bob"].map(|name| Machine::new(root, name).under(&Control::new().with_threads(1)))
}

/// The files of both sides, without temporary ones and without the scratch folder's path.
fn visible(machine: &Machine) -> [Tree; 2] {
    let cwd = &machine.cwd_in_json();
    let finished = |path: &String| !Path::new(path).iter().any(is_temporary);
    let neutral = |tree: Tree| {
        tree.into_iter().filter(|(path, _)| finished(path)).map(|(path, bytes)| (path, replace(&bytes, cwd, "")))
    };
    machine.files().map(|tree| neutral(tree).collect())
}

/// Runs `operation` on Bob's machine under every fault. `again` is what the user does after a failure.
fn check(set_up: fn(&Path), operation: fn(&Machine) -> Result<Report, session_sync::Error>, again: fn(&Machine)) {
    let root = scratch();
    set_up(root.path());
    let [_, bob] = machines(root.path());
    let before = visible(&bob);
    operation(&bob).unwrap();
    let after = visible(&bob);
    let kept = bob.syncer().deleted().unwrap();
    assert_ne!(before, after);

    every_distinct_fault(
        set_up,
        |root, control| {
            let report = operation(&machines(root)[1].under(control)).map_err(|error| error.to_string())?;
            if report.level() == Level::Error { Err(format!("partly: {report:?}")) } else { Ok(report) }
        },
        |root, outcome| {
            let [_, bob] = machines(root);
            let now = visible(&bob);
            if outcome.succeeded {
                assert_eq!(now, after);
            }
            for side in 0..2 {
                for (path, old) in &before[side] {
                    assert!(now[side].get(path) == Some(old) || now[side].get(path) == after[side].get(path), "{path}");
                }
                assert!(now[side].keys().all(|path| before[side].contains_key(path) || after[side].contains_key(path)));
            }
            // A session that is gone must have a backup.
            for file in kept.iter().filter(|file| before[0].contains_key(*file) && !bob.has(file)) {
                assert!(!read_tree(&bob.state("backups/removed").join(file)).is_empty());
            }
            // A failure while publishing undoes all of it.
            if outcome.fault == Fault::Error
                && !outcome.succeeded
                && outcome.call.as_ref().unwrap().starts_with("rename")
            {
                assert_eq!([&now[0], &without_global(&now[1])], [&before[0], &without_global(&before[1])]);
            }
            again(&bob);
            assert_eq!(visible(&bob), after);
            assert!(!bob.state("journal.json").exists());
        },
    );
}

fn without_global(tree: &Tree) -> Tree {
    tree.iter()
        .filter(|(path, _)| !path.ends_with("global.json"))
        .map(|(path, bytes)| (path.clone(), bytes.clone()))
        .collect()
}

/// Two machines in sync, with [`FILE`] and a session for each id in `files`.
fn start(root: &Path, files: &[&str]) -> [Machine; 2] {
    let [a, b] = machines(root);
    a.put(FILE, session("a b<a"));
    files.iter().for_each(|id| a.put(&format!("{id}.jsonl"), header(id) + &turns("a")));
    a.sync();
    b.sync();
    [a, b]
}

fn sync(machine: &Machine) {
    machine.sync();
}

#[test]
fn a_first_sync_survives_every_fault() {
    let set_up = |root: &Path| {
        let [_, b] = machines(root);
        b.put(FILE, session("a"));
        write(&b.mirrored("t.jsonl"), portable(header("t")));
    };
    check(set_up, Machine::try_sync, sync);
}

#[test]
pub fn a_merge_survives_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &[]);
        a.append(FILE, &turns("c<b"));
        a.sync();
        b.append(FILE, &turns("d<b"));
    };
    check(set_up, Machine::try_sync, sync);
}

#[test]
pub fn deletions_survive_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &["theirs", "ours"]);
        a.remove("theirs.jsonl");
        a.sync();
        b.remove("ours.jsonl");
    };
    // A rollback writes a file anew, which looks like a folder that was put back, so the deletion needs a confirmation.
    check(set_up, Machine::try_sync, |b| drop(b.sync_with(Options::new().confirm_deletions(true))));
}

#[test]
fn a_return_from_the_archive_survives_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &[]);
        crate::archive::coming_back(&b, &a);
    };
    check(set_up, Machine::try_sync, |b| {
        b.sync();
        assert!(!ArchiveRecord::read(&b.environment, &b.control).unwrap().is_away(&b.path(FILE)));
    });
}

#[test]
fn a_restore_over_a_deletion_survives_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &["stays"]);
        // The name of a restore's record follows from the archived digest, which must not depend on the scratch folder.
        b.record(FILE, archive_record::State::Restored, &[0; 4096]).unwrap();
        a.remove(FILE);
        a.sync();
    };
    check(set_up, Machine::try_sync, sync);
}

#[test]
fn an_edit_survives_every_fault_with_its_record() {
    let set_up = |root: &Path| {
        let [_, b] = start(root, &[]);
        b.put(FILE, crate::conflicts::edited("a b<a"));
    };
    check(set_up, Machine::try_sync, sync);
}

#[test]
fn no_fault_in_pruning_takes_the_last_copy_of_a_deleted_session() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &["stays"]);
        a.append(FILE, &turns("c<b"));
        a.sync();
        b.sync();
        b.cut_to("a");
    };
    let prune =
        |root: &Path, control: &Control| machines(root)[1].under(control).syncer().prune(Prune::Spare, &Options::new());
    every_distinct_fault(set_up, prune, |root, _| {
        let [_, bob] = machines(root);
        assert_eq!(prune(root, &bob.control).unwrap().kept, 1);
        bob.syncer().undelete(FILE, &Options::new()).unwrap();
        assert_eq!(bob.ids(), ["a b c"; 2]);
    });
}

#[test]
fn no_fault_in_a_cut_lets_an_old_tombstone_delete_the_rest() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &["stays"]);
        cut_off_the_saving_turn(&a, &b);
    };
    let cut = |b: &Machine| b.syncer().sync(&Options::new().confirm_cut(b.path(FILE)));
    check(set_up, cut, |b| {
        let [a, _] = machines(b.root().parent().unwrap());
        a.sync();
        assert!(a.has(FILE));
        b.sync_with(Options::new().confirm_cut(b.path(FILE)));
    });
}

#[test]
pub fn archiving_a_conflict_survives_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &[]);
        diverge(&a, &b);
    };
    check(set_up, Machine::try_sync, sync);
}

#[test]
pub fn a_resolve_survives_every_fault() {
    let set_up = |root: &Path| {
        let [a, b] = start(root, &[]);
        diverge(&a, &b);
        fs::write(b.environment.home().join("id"), b.conflict()).unwrap();
    };
    let resolve =
        |b: &Machine| b.resolve(&fs::read_to_string(b.environment.home().join("id")).unwrap(), Resolution::Mirror);
    check(set_up, resolve, |b| {
        if let Some(id) = b.sync().changes.into_iter().find_map(|change| change.conflict) {
            b.resolve(&id, Resolution::Mirror).unwrap();
        }
    });
}

#[test]
fn an_undelete_survives_every_fault() {
    let set_up = |root: &Path| {
        let [_, b] = start(root, &["stays"]);
        b.remove(FILE);
        b.sync();
    };
    check(
        set_up,
        |b| b.syncer().undelete(FILE, &Options::new()),
        |b| {
            if !b.syncer().deleted().unwrap().is_empty() {
                b.syncer().undelete(FILE, &Options::new()).unwrap();
            }
            b.sync();
        },
    );
}
