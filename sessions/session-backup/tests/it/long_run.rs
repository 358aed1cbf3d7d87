//! Many backups of a session that keeps growing.

use std::sync::{Arc, Mutex};

use pwarc_io::place::Request;
use pwarc_testkit::Rng;
use pwarc_testkit::faults::scratch;
use session_backup::{Control, Selection, Vault};

use crate::machine::{CLAUDE_ID, Machine, append, line, write};

/// The listings, and the distinct objects read or written, of `work`. Each is one request to a bucket while objects
/// are small.
fn requests(machine: &Machine, work: impl FnOnce(&Vault<'_>)) -> usize {
    let seen = Arc::new(Mutex::new(std::collections::HashSet::new()));
    let noted = seen.clone();
    work(&machine.watched(move |request: Request<'_>| {
        noted.lock().unwrap().insert(format!("{request:?}"));
        Ok(())
    }));
    seen.lock().unwrap().len()
}

#[test]
fn requests_do_not_grow_with_the_number_of_backups() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let mut rng = Rng::new(1);
    let path = laptop.add("a", &rng.token(100_000));
    laptop.add_claude("it gets a new companion file each time");
    laptop.back_up();
    let mut stored = 0;
    let mut appended = 0;
    for minute in 1..=80 {
        let text = line(minute, &rng.token(100));
        append(&path, &text);
        write(&laptop.claude_folder().join(format!("{CLAUDE_ID}/tool-results/{minute}.txt")), &text);
        appended += 2 * text.len() as u64;
        assert!(requests(&laptop, |vault| stored += vault.back_up(&Control::new()).unwrap().read_bytes) <= 6);
    }
    assert!(stored < 6 * appended, "{stored} bytes stored for {appended}");
    assert!(laptop.objects("index").len() > 2, "a second full index is due");

    let desktop = Machine::join(root.path(), "desktop");
    for id in ["a", CLAUDE_ID] {
        let count = requests(&desktop, |vault| {
            drop(vault.restore(&desktop.key(), &Selection::ids([id]), &Control::new()).unwrap())
        });
        assert!(count <= 9, "{count} requests");
    }
    assert_eq!(desktop.read("a"), laptop.read("a"));
    assert_eq!(pwarc_testkit::read_tree(&desktop.claude_folder()), pwarc_testkit::read_tree(&laptop.claude_folder()));
}
