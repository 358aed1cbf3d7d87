//! Each request to the place fails in turn, alone or with all that follow it, as after a kill.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use pwarc_io::place::Request;
use pwarc_store::Filter;
use pwarc_testkit::faults::{scratch, steps};
use pwarc_testkit::{read_tree, write_tree};
use session_backup::{Control, Result, Selection, Vault};

use crate::forget::{assert_forgotten, two_sessions};
use crate::machine::{Machine, append, line};

/// For each request of `operation` that `is_counted`: makes that fail, runs `operation` again without a fault, and calls `check`.
fn every_request<T>(
    is_counted: fn(Request<'_>) -> bool,
    set_up: impl Fn(&Path) -> Machine,
    operation: impl Fn(&Machine, &Vault<'_>) -> Result<T>,
    check: impl Fn(&Machine),
) {
    for is_kill in [false, true] {
        for nth in steps() {
            let root = scratch();
            let machine = set_up(root.path());
            let requests = Arc::new(AtomicUsize::new(0));
            let counted = requests.clone();
            let local = machine.state().parent().unwrap().to_owned();
            let at_kill = Arc::new(std::sync::OnceLock::new());
            let saved = at_kill.clone();
            let watched = local.clone();
            let vault = machine.watched(move |request| {
                if !is_counted(request) {
                    return Ok(());
                }
                let number = counted.fetch_add(1, Ordering::SeqCst);
                if number == nth && is_kill {
                    saved.get_or_init(|| read_tree(&watched));
                }
                if number == nth || (is_kill && number > nth) { Err(io::Error::other("injected")) } else { Ok(()) }
            });
            let outcome = operation(&machine, &vault);
            if requests.load(Ordering::SeqCst) <= nth {
                assert!(outcome.is_ok() && nth > 3);
                break;
            }
            assert!(outcome.is_err(), "request {nth} failed unnoticed");
            // A killed process saves nothing on its way out.
            if let Some(files) = at_kill.get() {
                fs::remove_dir_all(&local).unwrap();
                write_tree(&local, files);
            }
            assert!(machine.listed().contains(&"kept".to_owned()));
            operation(&machine, &machine.vault()).unwrap();
            check(&machine);
        }
    }
}

#[test]
fn a_backup_survives_a_fault_at_every_request() {
    let set_up = |root: &Path| {
        let laptop = two_sessions(root);
        append(&laptop.path_of("kept"), &line(2, "goes on"));
        laptop.add("new", "begun");
        laptop
    };
    let check = |laptop: &Machine| {
        assert!(laptop.check().is_sound());
        let fresh = Machine::join(&laptop.root, "fresh");
        fresh.restore_all();
        assert!(["kept", "doomed", "new"].iter().all(|id| fresh.read(id) == laptop.read(id)));
    };
    every_request(|_| true, set_up, |_, vault| vault.back_up(&Control::new()), check);
}

#[test]
fn a_restore_survives_a_fault_at_every_request() {
    let set_up = |root: &Path| Machine::join(&two_sessions(root).root, "desktop");
    let restore = |desktop: &Machine, vault: &Vault<'_>| {
        vault.restore(&desktop.key(), &Selection::all(Filter::new()), &Control::new())
    };
    every_request(
        |_| true,
        set_up,
        restore,
        |desktop| assert_eq!(desktop.read("kept"), Machine::at(&desktop.root, "laptop").read("kept")),
    );
}

#[test]
fn a_forget_survives_a_fault_at_every_change() {
    let forget = |laptop: &Machine, vault: &Vault<'_>| {
        let plan = vault.plan_forget(&laptop.key(), &["doomed"], &Control::new())?;
        vault.forget(&laptop.key(), &plan, &Control::new())
    };
    // Forgetting stops at its first error, so a failed read leaves the same objects as a fault at the next change.
    let is_change = |request: Request<'_>| matches!(request, Request::Put(_) | Request::Delete(_));
    every_request(is_change, two_sessions, forget, assert_forgotten);
}

#[test]
fn a_restore_survives_a_kill_at_its_file_calls() {
    let root = scratch();
    let laptop = two_sessions(root.path());
    for nth in (0..).step_by(7) {
        let desktop = Machine::join(root.path(), &format!("desktop-{nth}"));
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let control = pwarc_testkit::faults::watching(move |_| {
            if counted.fetch_add(1, Ordering::SeqCst) >= nth { Err(io::Error::other("injected")) } else { Ok(()) }
        });
        let _ = desktop.vault().restore(&desktop.key(), &Selection::all(Filter::new()), &control);
        desktop.restore_all();
        assert!(["kept", "doomed"].iter().all(|id| desktop.read(id) == laptop.read(id)), "call {nth}");
        assert_eq!(desktop.store.list(&Filter::new(), &Control::new()).unwrap().sessions.len(), 2, "call {nth}");
        if calls.load(Ordering::SeqCst) <= nth {
            return;
        }
    }
}
