//! Codex threads: sessions of several files, which may need other sessions.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use pwarc_codec::{Codec, Zstd};
use pwarc_core::fs::Call;
use pwarc_store::{Agent, ArchiveOptions, Branch, Control, ErrorKind, Kept, Outcome, Query, Reason, RestoreOptions};
use pwarc_testkit::faults::{every_distinct_fault, watching};
use pwarc_testkit::read_tree;

use crate::home::{DAY, Home, append, ids, write_old};

fn said(text: &str) -> String {
    let message = format!(r#"{{"type":"message","role":"user","content":[{{"type":"input_text","text":"{text}"}}]}}"#);
    format!(r#"{{"timestamp":"2026-03-01T10:00:00.000Z","type":"response_item","payload":{message}}}"#) + "\n"
}

/// Writes a rollout. `name` is the thread's id, with `_` and the page's id on a later page. `fields` go into its header.
fn rollout(home: &Path, name: &str, fields: &str, text: &str) -> PathBuf {
    let thread = name.split('_').next().unwrap();
    let path = home.join(format!(".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{name}.jsonl"));
    let payload = format!(r#"{{"id":"{thread}","cwd":"/w"{fields}}}"#);
    let header = format!(r#"{{"timestamp":"2026-03-01T10:00:00.000Z","type":"session_meta","payload":{payload}}}"#);
    write_old(&path, format!("{header}\n{}", said(text)), UNIX_EPOCH + DAY);
    path
}

/// The header field that continues all that the file `base`, which is the page `page`, holds now.
fn continuing(page: &str, base: &Path) -> String {
    format!(r#","history_base":{{"thread_id":"{page}","end_byte_offset":{}}}"#, fs::metadata(base).unwrap().len())
}

/// The thread `parent`, which has two pages and a subagent, and the thread `fork`, which continues its second page.
fn family(home: &Path) {
    let first = rollout(home, "parent", "", "apples");
    let second = rollout(home, "parent_edit", &continuing("parent", &first), "bees");
    rollout(home, "helper", r#","parent_thread_id":"parent""#, "errand");
    rollout(home, "fork", &continuing("edit", &second), "clouds");
}

fn home_with_family() -> Home {
    let home = Home::new();
    family(&home.path);
    home
}

fn rollouts(home: &Home) -> BTreeMap<String, Vec<u8>> {
    read_tree(&home.path.join(".codex/sessions"))
}

fn named(ids: &[&str]) -> ArchiveOptions {
    ArchiveOptions::new().ids(ids.iter().copied())
}

fn prompts(home: &Home, id: &str) -> Vec<String> {
    let conversation = home.store.conversation(&home.find(id), &Control::new()).unwrap();
    conversation.messages(Branch::Active, 0).map(|message| message.unwrap().texts().collect()).collect()
}

#[test]
fn pages_and_subagents_are_one_session_that_moves_as_a_whole() {
    let home = home_with_family();
    let before = rollouts(&home);
    assert_eq!(ids(&home.list(None)), ["fork", "parent"]);
    assert_eq!(home.find("parent").paths().count(), 3);
    assert_eq!(home.find("fork").needs(), ["parent"]);

    assert_eq!(home.archive(ArchiveOptions::new().agents([Agent::Codex])).removed, 2);
    assert!(rollouts(&home).is_empty());
    assert_eq!(ids(&home.list(None)), ["fork", "parent"]);
    assert_eq!(prompts(&home, "fork"), ["apples", "bees", "clouds"]);
    home.store.export_files(&home.find("parent"), "out".as_ref(), &Control::new()).unwrap();
    assert_eq!(read_tree(&home.path.join("out")).len(), 3);

    let report = home.restore("fork");
    assert_eq!(report.restored[1].needed_by.as_deref(), Some("fork"));
    assert_eq!(rollouts(&home), before);
    assert!(home.packages().is_empty());
}

#[test]
fn a_search_within_a_fork_covers_what_it_inherits_and_no_more() {
    let home = Home::new();
    let parent = rollout(&home.path, "parent", "", "red apples");
    rollout(&home.path, "fork", &continuing("parent", &parent), "clouds");
    append(&parent, &said("green apples"));

    let query = Query::new("apples").max_hits(0).within(&home.find("fork"));
    let found = home.store.search(&query, &Control::new()).unwrap();
    let snippets: Vec<_> = found.matches[0].hits.iter().map(|hit| &hit.snippet).collect();
    assert_eq!(snippets, ["red apples"]);
}

#[test]
fn what_a_live_fork_needs_stays() {
    let home = home_with_family();
    let before = rollouts(&home);
    assert_eq!(home.archive(named(&["parent"])).skipped[0].reason, Reason::Needed);
    assert_eq!(rollouts(&home), before);
}

#[test]
fn a_fork_or_an_edit_that_appears_after_the_plan_keeps_its_thread() {
    for name in ["fork", "parent_edit"] {
        let home = Home::new();
        let parent = rollout(&home.path, "parent", "", "apples");
        let plan = home.store.plan_archive(&named(&["parent"]), &Control::new()).unwrap();
        rollout(&home.path, name, &continuing("parent", &parent), "bees");
        assert_eq!(home.store.apply_archive(plan, &Control::new()).unwrap().skipped[0].reason, Reason::Needed);
        assert_eq!(rollouts(&home).len(), 2);
    }
}

#[test]
fn an_archived_fork_takes_along_a_copy_of_what_it_needs() {
    let home = home_with_family();
    let before = rollouts(&home);
    let report = home.archive(named(&["fork"]));
    assert_eq!(ids(&report.needed), ["parent"]);
    assert_eq!(rollouts(&home).len(), 3);

    fs::remove_dir_all(home.path.join(".codex/sessions")).unwrap();
    assert!(home.restore("fork").failed.is_empty());
    assert_eq!(rollouts(&home), before);
}

#[test]
fn what_an_archived_fork_needs_is_neither_deleted_nor_used_up() {
    let home = home_with_family();
    home.archive(named(&["parent", "fork"]));
    let refusal = home.store.delete(&["parent"], &Control::new()).unwrap();
    assert_eq!(refusal.failed[0].error.kind(), ErrorKind::Conflict);

    assert_eq!(home.restore("parent").restored[0].kept, Some(Kept::Needed));
    fs::remove_dir_all(home.path.join(".codex/sessions")).unwrap();
    assert_eq!(prompts(&home, "fork"), ["apples", "bees", "clouds"]);

    assert_eq!(home.store.delete(&["parent", "fork"], &Control::new()).unwrap().deleted.len(), 2);
    assert!(read_tree(&home.store.root().join("state/archive")).is_empty());
}

#[test]
fn a_live_fork_gets_back_the_parent_that_was_taken_from_it() {
    let home = home_with_family();
    let before = rollouts(&home);
    let fork = home.find("fork").path;
    let bytes = fs::read(&fork).unwrap();
    fs::remove_file(&fork).unwrap();
    home.archive(named(&["parent"]));
    fs::write(&fork, bytes).unwrap();

    assert!(home.store.delete(&["parent"], &Control::new()).unwrap().deleted.is_empty());
    home.store.restore(&["fork"], RestoreOptions::new().prefer_live(true), &Control::new()).unwrap();
    assert_eq!(rollouts(&home), before);
}

#[test]
fn verify_names_a_fork_whose_parent_is_nowhere() {
    let home = Home::new();
    rollout(&home.path, "fork", r#","history_base":{"thread_id":"lost"}"#, "clouds");
    home.archive(named(&["fork"]));
    assert!(home.store.verify(&Control::new()).unwrap().problems[0].error.to_string().contains("lost"));
}

#[test]
fn a_thread_stays_while_codex_holds_its_lock_or_that_of_a_subagent() {
    for thread in ["parent", "helper"] {
        let home = home_with_family();
        let plan = home.store.plan_archive(&named(&["parent", "fork"]), &Control::new()).unwrap();
        let lock_file = home.path.join(format!(".codex/thread-writer-locks/{thread}.lock"));
        write_old(&lock_file, "", UNIX_EPOCH);
        let lock = fs::File::create(&lock_file).unwrap();
        lock.lock().unwrap();

        let report = home.store.apply_archive(plan, &Control::new()).unwrap();
        assert_eq!(report.skipped[0].reason, Reason::Locked);
        assert_eq!(rollouts(&home).len(), 3);
    }
}

#[test]
fn the_lock_of_a_thread_is_held_while_its_files_are_removed() {
    let home = Home::new();
    let path = rollout(&home.path, "t", "", "apples");
    let lock_file = home.path.join(".codex/thread-writer-locks/t.lock");
    let control = watching(move |call| {
        if matches!(call, Call::Remove(removed) if removed == path) {
            assert!(fs::File::open(&lock_file).unwrap().try_lock().is_err());
        }
        Ok(())
    });
    assert_eq!(home.store.archive(&named(&["t"]), &control).unwrap().removed, 1);
}

#[test]
fn a_restore_never_hides_a_newer_compressed_copy() {
    let home = Home::new();
    let plain = rollout(&home.path, "t", "", "apples");
    home.archive(named(&["t"]).keep(true));
    append(&plain, &said("bees"));
    let bytes = fs::read(&plain).unwrap();
    let mut compressed = Vec::new();
    Zstd.encoder(3).unwrap().encode(&mut &*bytes, bytes.len() as u64, &mut compressed, &Control::new()).unwrap();
    fs::write(plain.with_extension("jsonl.zst"), compressed).unwrap();
    fs::remove_file(&plain).unwrap();

    assert_eq!(home.restore("t").restored[0].outcome, Outcome::AlreadyThere);
    assert!(!plain.exists());

    // A backup has the compressed file too, and gives it back as it was.
    let before = rollouts(&home);
    assert_eq!(home.archive(named(&["t"]).keep(true)).archived.len(), 1);
    fs::remove_dir_all(home.path.join(".codex/sessions")).unwrap();
    assert_eq!(prompts(&home, "t"), ["apples", "bees"]);
    home.restore("t");
    assert_eq!(rollouts(&home), before);
}

#[test]
fn deleting_names_the_files_of_codex_that_still_hold_the_text() {
    let home = Home::new();
    rollout(&home.path, "thread-7", "", "apples");
    home.archive(named(&["thread-7"]));
    let history = home.path.join(".codex/thread_history_1.sqlite");
    fs::write(&history, "thread-7 apples").unwrap();
    fs::write(home.path.join(".codex/goals_1.sqlite"), "other").unwrap();
    assert_eq!(home.store.delete(&["thread-7"], &Control::new()).unwrap().traces, [&*history]);
    assert!(history.exists());
}

/// Asserts that Codex cannot take the first page of `parent` for the whole thread.
fn assert_first_page_is_not_alone(home: &Home) {
    let has = |ending: &str| rollouts(home).keys().any(|name| name.ends_with(ending));
    assert!(has("parent_edit.jsonl") || !has("parent.jsonl"));
}

#[test]
fn no_fault_while_archiving_loses_a_file() {
    let expected = rollouts(&home_with_family());
    let archive = |path: &Path, control: &Control| {
        let report = Home::at(path).store.archive(&named(&["parent", "fork"]), control)?;
        let is_done = report.failed.is_empty() && report.skipped.is_empty() && report.problems.is_empty();
        is_done.then_some(()).ok_or_else(|| pwarc_store::Error::from(std::io::Error::other("something stays")))
    };
    every_distinct_fault(family, archive, |path, outcome| {
        let home = Home::at(path);
        assert_first_page_is_not_alone(&home);
        if !outcome.succeeded {
            archive(path, &Control::new()).unwrap();
        }
        assert!(rollouts(&home).is_empty());
        home.restore("fork");
        assert_eq!(rollouts(&home), expected);
    });
}

#[test]
fn no_fault_while_restoring_loses_a_file() {
    let made = home_with_family();
    let expected = rollouts(&made);
    made.archive(named(&["parent", "fork"]));
    let stored = read_tree(&made.path);
    let restore = |path: &Path, control: &Control| {
        let mut report = Home::at(path).store.restore(&["fork"], None, control)?;
        report.failed.pop().map_or(Ok(()), |failure| Err(failure.error))
    };
    every_distinct_fault(
        |path| pwarc_testkit::write_tree(path, &stored),
        restore,
        |path, outcome| {
            let home = Home::at(path);
            assert_first_page_is_not_alone(&home);
            if !outcome.succeeded {
                restore(path, &Control::new()).unwrap();
            }
            let mut found = rollouts(&home);
            found.retain(|name, _| name.ends_with(".jsonl"));
            assert_eq!(found, expected);
        },
    );
}

#[test]
fn a_live_thread_that_has_lost_its_latest_page_does_not_displace_the_whole_one() {
    let home = Home::new();
    let first = rollout(&home.path, "t", "", "apples");
    let second = rollout(&home.path, "t_edit", &continuing("t", &first), "bees");
    home.archive(named(&["t"]).keep(true));
    fs::remove_file(&second).unwrap();

    assert_eq!(prompts(&home, "t"), ["apples", "bees"]);
    home.store.restore(&["t"], RestoreOptions::new().prefer_live(true), &Control::new()).unwrap();
    assert!(second.exists());
}

#[test]
fn a_fork_whose_parent_is_nowhere_is_only_restored_to_another_folder() {
    let home = Home::new();
    rollout(&home.path, "fork", r#","history_base":{"thread_id":"lost"}"#, "clouds");
    home.archive(named(&["fork"]));
    assert_eq!(home.find("fork").missing(), Some("lost"));
    assert!(home.restore("fork").failed[0].error.to_string().contains("lost"));
    assert_eq!(home.store.restore(&["fork"], Some("out".as_ref()), &Control::new()).unwrap().restored.len(), 1);
}
