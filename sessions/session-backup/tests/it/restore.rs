//! Moving sessions between machines.

use std::fs;

use pwarc_store::{Filter, Outcome};
use pwarc_testkit::faults::scratch;
use session_backup::{Control, MemoryOutcome, Selection};

use crate::machine::{CLAUDE_ID, Machine, append, line, write};

#[test]
fn a_session_goes_there_and_back_and_is_caught_up() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let desktop = Machine::join(root.path(), "desktop");
    laptop.add("a", "one");
    laptop.add("b", "not asked for");
    laptop.back_up();
    desktop.restore(&Selection::ids(["a"]));
    assert!(!desktop.path_of("b").exists());
    append(&desktop.path_of("a"), &line(1, "two"));
    assert_eq!(desktop.back_up().read_bytes, line(1, "two").len() as u64);

    assert_eq!(laptop.restore(&Selection::ids(["a"])).restored[0].outcome, Outcome::Completed);
    assert_eq!(laptop.read("a"), desktop.read("a"));
    assert!(laptop.store.list(&Filter::new().archived(true), &Control::new()).unwrap().sessions.is_empty());
    let listing = laptop.vault().list(&laptop.key(), &Filter::new(), &Control::new()).unwrap();
    assert_eq!(listing.sessions[0].machines, ["desktop", "laptop"]);
    assert_eq!(listing.sessions[0].title.as_deref(), Some("one"));
}

#[test]
fn if_both_went_on_neither_is_lost() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let desktop = Machine::join(root.path(), "desktop");
    laptop.add("a", "one");
    laptop.back_up();
    desktop.restore_all();
    append(&laptop.path_of("a"), &line(1, "on the laptop"));
    append(&desktop.path_of("a"), &line(2, "on the desktop"));
    desktop.back_up();
    let own = laptop.read("a");

    let report = laptop.try_restore(&Selection::ids(["a"]));
    assert_eq!(laptop.read("a"), own);
    let fetched = laptop.store.find(&report.not_placed[0].id, &Control::new()).unwrap();
    let mut bytes = Vec::new();
    laptop.store.export(&fetched, &mut bytes, &Control::new()).unwrap();
    assert_eq!(bytes, desktop.read("a").as_bytes());

    laptop.back_up();
    let third = Machine::join(root.path(), "third");
    assert_eq!(third.restore_all().other_versions, ["a"]);
    assert_eq!(third.read("a"), desktop.read("a"));
    assert_eq!(third.store.list(&Filter::new(), &Control::new()).unwrap().sessions.len(), 2);
}

#[test]
fn companions_and_memory_follow_a_session_into_another_home_folder() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let desktop = Machine::join(root.path(), "desktop");
    let transcript = laptop.add_claude("hello");
    let result = format!("{CLAUDE_ID}/tool-results/long.txt");
    write(&laptop.claude_folder().join(&result), "long output");
    write(&laptop.claude_folder().join(format!("{CLAUDE_ID}/empty")), "");
    write(&laptop.claude_folder().join("memory/MEMORY.md"), "first");
    laptop.add("other", "of another project");
    laptop.back_up();

    fs::create_dir(desktop.home.join("app")).unwrap();
    let project = desktop.home.join("app").to_str().unwrap().to_owned();
    let report = desktop.restore(&Selection::all(Filter::new().project(project)));
    assert_eq!(report.restored.len(), 1);
    assert_eq!(fs::read(&report.restored[0].path).unwrap(), fs::read(transcript).unwrap());
    assert_eq!(pwarc_testkit::read_tree(&desktop.claude_folder()), pwarc_testkit::read_tree(&laptop.claude_folder()));
    assert_eq!(desktop.store.status(&Control::new()).unwrap().packages.count, 0);
}

#[test]
fn a_note_is_replaced_only_by_its_own_successor() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let desktop = Machine::join(root.path(), "desktop");
    let note = |machine: &Machine| machine.claude_folder().join("memory/MEMORY.md");
    laptop.add_claude("hello");
    write(&note(&laptop), "first");
    laptop.back_up();
    desktop.restore_all();
    write(&note(&laptop), "second");
    laptop.back_up();
    desktop.restore_all();
    assert_eq!(fs::read_to_string(note(&desktop)).unwrap(), "second");

    write(&note(&desktop), "changed here");
    write(&note(&laptop), "third");
    laptop.back_up();
    let report = desktop.restore_all();
    let MemoryOutcome::Beside(beside) = &report.memory[0].outcome else { panic!("{report:?}") };
    assert_eq!(fs::read_to_string(beside).unwrap(), "third");
    assert_eq!(fs::read_to_string(note(&desktop)).unwrap(), "changed here");
}

#[test]
fn names_and_hidden_marks_come_back() {
    let root = scratch();
    let laptop = Machine::join(root.path(), "laptop");
    let desktop = Machine::join(root.path(), "desktop");
    let id = "01a2d70a-ae19-7d42-a73c-8dfe97751581";
    let header = serde_json::json!({"timestamp": "2026-01-01T00:00:00.000Z", "type": "session_meta", "payload": {"id": id, "cwd": "/work/app"}});
    write(
        &laptop.home.join(format!(".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{id}.jsonl")),
        &format!("{header}\n"),
    );
    write(&laptop.home.join(".codex/session_index.jsonl"), &format!("{{\"id\":\"{id}\",\"thread_name\":\"Named\"}}\n"));
    laptop.add("hidden", "out of sight");
    laptop.store.set_hidden(&["hidden"], true, &Control::new()).unwrap();
    laptop.back_up();

    write(&desktop.home.join(".codex/session_index.jsonl"), "{\"id\":\"torn");
    desktop.restore_all();
    assert_eq!(desktop.store.find(id, &Control::new()).unwrap().title.as_deref(), Some("Named"));
    assert!(desktop.store.find("hidden", &Control::new()).unwrap().hidden);
}
