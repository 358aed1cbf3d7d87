//! Copies that are made while the originals stay.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use pwarc_core::fs::Call;
use pwarc_store::{Agent, ArchiveOptions, Control, ErrorKind, Kept, Outcome, RestoreOptions};
use pwarc_testkit::faults::watching;
use pwarc_testkit::read_tree;

use crate::home::{DAY, Home, TRANSCRIPT_ID, append, entry, ids, transcript_line, write_old};

fn nightly() -> ArchiveOptions {
    ArchiveOptions::new().agents(Agent::ALL).age_days(0.0).keep(true)
}

#[test]
fn a_session_that_is_open_and_being_written_to_is_copied() {
    let home = Home::new();
    let path = home.add("s", "a", 0, "first");
    let start = fs::read(&path).unwrap();
    home.mark_open(&path);
    let busy = path.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Open(opened) if opened == busy) {
            append(&busy, &entry("e2", Some("e1"), "more"));
        }
        Ok(())
    });
    assert_eq!(home.store.archive(&nightly(), &control).unwrap().archived.len(), 1);
    fs::remove_file(path).unwrap();
    assert!(home.bytes(&home.find("s")).starts_with(&start));
}

#[test]
fn no_restore_uses_a_backup_up() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "first");
    home.archive(nightly());
    fs::remove_file(&path).unwrap();
    assert_eq!(home.restore("s").restored[0].kept, Some(Kept::Backup));

    // The copy that takes its place when the grown session is archived is a backup too.
    append(&path, &entry("e2", Some("e1"), "more"));
    assert_eq!(home.archive(ArchiveOptions::new().ids(["s"])).removed, 1);
    home.restore("s");
    assert_eq!(ids(&home.list(true)), ["s"]);
}

#[test]
fn a_restore_can_be_told_to_keep_the_copy_and_a_backup_then_claims_it() {
    let home = Home::new();
    home.add("s", "a", 100, "first");
    home.archive_due();
    let report = home.store.restore(&["s"], RestoreOptions::new().keep(true), &Control::new()).unwrap();
    assert_eq!(report.restored[0].kept, Some(Kept::Asked));
    home.archive(nightly());
    assert_eq!(home.restore("s").restored[0].kept, Some(Kept::Backup));
    assert_eq!(home.list(true).len(), 1);
}

#[test]
fn a_store_that_cannot_be_written_to_is_restored_from() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "first");
    home.archive_due();
    let root = home.store.root().to_owned();
    let read_only = watching(move |call| match call {
        Call::Open(path) if path.ends_with("pwarc.lock") => Err(std::io::ErrorKind::ReadOnlyFilesystem.into()),
        Call::Create(path) if path.starts_with(&root) => Err(std::io::ErrorKind::ReadOnlyFilesystem.into()),
        _ => Ok(()),
    });
    assert_eq!(home.store.restore(&["s"], None, &read_only).unwrap().restored[0].kept, Some(Kept::NotWritable));
    assert!(path.exists());
}

#[test]
fn a_copy_that_rots_unseen_is_stored_again() {
    let home = Home::new();
    let path = home.add_transcript("/w", &["precious"]);
    let bytes = fs::read(&path).unwrap();
    let package = home.package_path(&home.archive(nightly()).packages[0].0);
    home.remove_parity();
    // The damage comes once the catalog has been read, so that, like real rot, it shows in no file's time.
    let original = path.clone();
    let once = std::sync::Once::new();
    let control = watching(move |call| {
        if matches!(call, Call::Read(read) if read == original) {
            once.call_once(|| {
                let mut rotten = fs::read(&package).unwrap();
                rotten[30] ^= 1;
                fs::write(&package, rotten).unwrap();
                fs::remove_file(package.with_extension("pwarc.parity")).unwrap();
            });
        }
        Ok(())
    });
    assert_eq!(home.store.archive(&nightly(), &control).unwrap().archived.len(), 1);
    fs::remove_file(&path).unwrap();
    assert!(home.restore(TRANSCRIPT_ID).failed.is_empty());
    assert_eq!(fs::read(&path).unwrap(), bytes);
    assert!(home.store.verify(&Control::new()).unwrap().is_sound());
}

#[test]
fn an_emptied_or_shortened_file_does_not_displace_the_whole_one() {
    for remains in [String::new(), transcript_line("/w", 0, "one")] {
        let home = Home::new();
        let path = home.add_transcript("/w", &["one", "two"]);
        let whole = fs::read(&path).unwrap();
        home.archive(nightly());
        write_old(&path, &remains, SystemTime::now());
        home.archive(nightly());
        assert_eq!(home.bytes(&home.find(TRANSCRIPT_ID)), whole);

        for is_gone in [false, true] {
            if is_gone {
                fs::remove_file(&path).unwrap();
            }
            assert!(home.restore(TRANSCRIPT_ID).failed.is_empty());
            assert_eq!(fs::read(&path).unwrap(), whole);
        }
    }
}

#[test]
fn a_shortened_file_is_not_completed_while_it_is_open() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "first");
    let start = fs::read(&path).unwrap();
    append(&path, &entry("e2", Some("e1"), "more"));
    home.archive(nightly());
    fs::write(&path, &start).unwrap();
    home.mark_open(&path);
    assert_eq!(home.restore("s").failed[0].error.kind(), ErrorKind::Conflict);
    assert_eq!(fs::read(&path).unwrap(), start);
}

#[test]
fn what_claude_code_writes_after_archiving_is_joined_also_from_a_backup() {
    for is_lost in [false, true] {
        let home = Home::new();
        let path = home.add_transcript("/w", &["one"]);
        let later = transcript_line("/w", 1, "two");
        let whole = fs::read_to_string(&path).unwrap() + &later;
        home.archive(ArchiveOptions::new().ids([TRANSCRIPT_ID]));
        append(&path, &later);
        assert!(home.list(false)[0].is_fragment);
        if is_lost {
            home.archive(nightly());
            fs::remove_file(&path).unwrap();
        }
        assert_eq!(home.restore(TRANSCRIPT_ID).restored[0].outcome, Outcome::Joined);
        assert_eq!(home.restore(TRANSCRIPT_ID).restored[0].outcome, Outcome::AlreadyThere);
        assert_eq!(fs::read_to_string(&path).unwrap(), whole);
    }
}

#[test]
fn status_counts_freed_space_old_sessions_and_those_that_will_expire() {
    let home = Home::new();
    let size = fs::metadata(home.add("s", "a", 100, &"x".repeat(100_000))).unwrap().len();
    home.add_transcript("/w", &["one"]);
    let status = || home.store.status(&Control::new()).unwrap();
    assert!(status().old.iter().map(|(agent, total)| (*agent, total.count)).eq([(Agent::Pi, 1), (Agent::Claude, 1)]));
    assert_eq!(ids(&status().candidates), ["s"]);
    assert_eq!(status().expiring[0].sessions.count, 1);

    home.archive(nightly());
    assert_eq!(status().saved, 0);
    assert_eq!(status().expiring, []);
    home.archive_due();
    assert_eq!(status().saved, size - status().packages.bytes);
}

#[test]
fn settings_choose_the_agents_and_density_and_a_mistyped_key_is_named() {
    let home = Home::new();
    home.add("s", "a", 100, "hi");
    home.add_transcript("/w", &["one"]);
    let settings = r#"{"archiveAgents":["Claude"],"archiveDense":true,"archiveAgeDay":5,"theme":"dark"}"#;
    write_old(&home.store.root().join("config/settings.json"), settings, UNIX_EPOCH + DAY);

    assert_eq!(ids(&home.archive_due().archived), [TRANSCRIPT_ID]);
    assert_eq!(pwarc_format::Package::open(home.package_path(&home.packages()[0])).unwrap().version(), 2);
    let warnings = home.store.settings_warnings(&Control::new()).unwrap();
    assert!(warnings.len() == 1 && warnings[0].contains(r#""archiveAgeDay"; did you mean "archiveAgeDays""#));
}

#[test]
fn an_old_backup_changes_no_companion_file_of_a_session_that_has_gone_on() {
    let home = Home::new();
    let transcript = home.add_transcript("/w", &["one"]);
    let folder = transcript.with_extension("");
    for (name, text) in [("plan.md", "one two"), ("key.txt", "secret"), ("s.db", "old"), ("s.db-wal", "old rows")] {
        write_old(&folder.join(name), text, UNIX_EPOCH + DAY);
    }
    home.archive(nightly());
    append(&transcript, &transcript_line("/w", 1, "two"));
    fs::write(folder.join("plan.md"), "one").unwrap();
    fs::write(folder.join("s.db"), "new").unwrap();
    fs::remove_file(folder.join("s.db-wal")).unwrap();
    fs::remove_file(folder.join("key.txt")).unwrap();
    let mut expected = read_tree(&folder);

    home.store.restore(&[TRANSCRIPT_ID], RestoreOptions::new().prefer_live(true), &Control::new()).unwrap();
    assert_eq!(read_tree(&folder), expected);
    // Asked for by name, a restore adds what is missing, but never a journal beside a newer database.
    assert!(home.restore(TRANSCRIPT_ID).failed.is_empty());
    expected.insert("key.txt".into(), "secret".into());
    assert_eq!(read_tree(&folder), expected);
}

#[test]
fn the_transcript_of_a_subagent_is_joined_and_not_displaced_by_an_empty_one() {
    let home = Home::new();
    let path = home.add_transcript("/w", &["one"]).with_extension("").join("subagents/a.jsonl");
    let start = transcript_line("/w", 0, "errand");
    let later = transcript_line("/w", 1, "done");
    for content in [&*start, ""] {
        write_old(&path, content, UNIX_EPOCH + DAY);
        home.archive(nightly());
    }
    write_old(&path, &later, UNIX_EPOCH + DAY);
    assert!(home.restore(TRANSCRIPT_ID).failed.is_empty());
    assert_eq!(fs::read_to_string(&path).unwrap(), start + &later);
    assert!(fs::metadata(&path).unwrap().modified().unwrap() > SystemTime::now() - DAY);
}

#[test]
fn an_unmarked_copy_beside_its_original_is_taken_for_a_backup() {
    let home = Home::new();
    let path = home.add("s", "a", 100, "hi");
    home.foreign_package("a.pwarc", &[("s", path.to_str().unwrap(), &fs::read_to_string(&path).unwrap())]);
    assert_eq!(home.restore("s").restored[0].kept, Some(Kept::Backup));
}
