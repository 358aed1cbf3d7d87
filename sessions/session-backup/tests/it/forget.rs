//! Forgetting.

use std::sync::atomic::{AtomicUsize, Ordering};

use pwarc_testkit::faults::{scratch, steps};
use session_backup::Control;

use crate::machine::{Machine, append, line};

/// A machine whose sessions `kept` and `doomed` share two packs.
pub fn two_sessions(root: &std::path::Path) -> Machine {
    let laptop = Machine::join(root, "laptop");
    let paths = [laptop.add("kept", "harmless"), laptop.add("doomed", "password one")];
    laptop.back_up();
    append(&paths[0], &line(1, "still harmless"));
    append(&paths[1], &line(1, "password two"));
    laptop.back_up();
    laptop
}

#[track_caller]
pub fn assert_forgotten(laptop: &Machine) {
    let text = laptop.all_plain_text();
    assert!(!text.contains("password") && !text.contains("doomed"));
    let report = laptop.check();
    assert!(report.is_sound(), "{report:?}");
    assert_eq!(laptop.objects("parity").len(), report.objects);
    let fresh = Machine::join(&laptop.root, "fresh");
    assert_eq!(fresh.restore_all().restored.len(), 1);
    assert_eq!(fresh.read("kept"), laptop.read("kept"));
}

#[test]
fn nothing_is_left_and_no_machine_stores_it_again() {
    let root = scratch();
    let laptop = two_sessions(root.path());
    Machine::join(root.path(), "desktop").forget(&["doomed"]);
    append(&laptop.path_of("kept"), &line(2, "goes on"));
    append(&laptop.path_of("doomed"), &line(2, "password three"));
    let report = laptop.back_up();
    assert_eq!((report.forgotten, report.read_bytes), (1, line(2, "goes on").len() as u64));
    assert_forgotten(&laptop);
}

#[test]
fn a_forget_at_any_request_of_a_backup_harms_no_other_session() {
    for nth in steps() {
        let root = scratch();
        let laptop = two_sessions(root.path());
        let desktop = Machine::join(root.path(), "desktop");
        append(&laptop.path_of("kept"), &line(2, "goes on"));
        append(&laptop.path_of("doomed"), &line(2, "password three"));
        let requests = std::sync::Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        let vault = laptop.watched(move |_| {
            if counted.fetch_add(1, Ordering::SeqCst) == nth {
                desktop.forget(&["doomed"]);
            }
            Ok(())
        });
        let report = vault.back_up(&Control::new()).unwrap();
        if requests.load(Ordering::SeqCst) <= nth {
            assert!(nth > 4);
            return;
        }
        assert_eq!(laptop.listed(), ["kept"]);
        if !report.forgotten_meanwhile.is_empty() {
            laptop.forget(&[]);
        }
        assert_forgotten(&laptop);
    }
}
