//! A Pi that the sync cannot see appends a turn at the worst moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pwarc_core::fs::Call;
use pwarc_testkit::faults::{steps, watching};
use session_sync::{Error, ErrorKind, Report};

use crate::world::*;

/// Syncs `machine`, and runs `action` just before file call number `nth`. The first value says whether it came to that.
pub fn sync_interrupted(
    machine: &Machine,
    nth: usize,
    action: impl Fn() + Send + Sync + 'static,
    failing_name: Option<&'static str>,
) -> (bool, Result<Report, Error>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let control = watching(move |call| {
        if counter.fetch_add(1, Ordering::Relaxed) == nth {
            action();
        }
        match (call, failing_name) {
            (Call::Rename(_, to), Some(name)) if to.ends_with(name) => Err(std::io::Error::other("no room")),
            _ => Ok(()),
        }
    });
    let result = machine.under(&control.with_threads(1)).try_sync();
    (calls.load(Ordering::Relaxed) > nth, result)
}

/// For each file call of Bob's sync after `prepare`, appends the turn `z` before it, and checks that all get it.
fn check(prepare: fn(&Machine), failing_name: Option<&'static str>, expected: &str) {
    for nth in steps() {
        let (_root, a, b) = synced("a");
        prepare(&a);
        a.sync();
        let pi = b.clone();
        let (appended, result) = sync_interrupted(&b, nth, move || pi.append(FILE, &turns("z<a")), failing_name);
        if !appended {
            assert!(nth > 20);
            break;
        }
        assert!(failing_name.is_some() || result.err().is_none_or(|error| error.kind() == ErrorKind::Refused));
        b.sync();
        a.sync();
        assert_eq!([a.ids(), b.ids()], [[expected; 2]; 2], "before call {nth}");
    }
}

#[test]
fn a_turn_survives_the_replacement_of_its_file() {
    check(|a| a.append(FILE, &turns("b<a")), None, "a b z");
}

#[test]
fn a_turn_survives_the_deletion_of_its_file() {
    check(|a| a.remove(FILE), None, "a z");
}

#[test]
fn a_turn_survives_a_rollback() {
    let prepare = |a: &Machine| {
        a.append(FILE, &turns("b<a"));
        a.put("t.jsonl", header("t"));
    };
    check(prepare, Some("t.jsonl"), "a b z");
}
