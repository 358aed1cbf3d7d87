//! Companion files: those in the folder beside a session that has the session's name.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use agent_session::Agent;
use pwarc_core::Control;
use pwarc_core::fs::{Call, Existing};
use pwarc_format::{Compression, NewEntry, Options};
use pwarc_store::{ArchiveOptions, ErrorKind, Reason};
use pwarc_testkit::faults::{every_distinct_fault, watching};
use pwarc_testkit::{read_tree, write_tree};

use crate::home::{DAY, Home, ids, write_old};

const ID: &str = "019cadc6-9a80-71e3-9a2d-473ae25e0766";
const TRANSCRIPT: &str = r#"{"type":"user","sessionId":"s","cwd":"/w","message":{"content":"hi"}}"#;

fn project(home: &Path) -> PathBuf {
    home.join(".claude/projects/-w")
}

fn set_up(home: &Path) {
    let files = [(".jsonl", TRANSCRIPT), ("/subagents/a.jsonl", TRANSCRIPT), ("/tool-results/b.txt", "swordfish")];
    for (name, text) in files {
        write_old(&project(home).join(format!("{ID}{name}")), text, UNIX_EPOCH + DAY);
    }
}

fn named() -> ArchiveOptions {
    ArchiveOptions::new().ids([ID])
}

#[test]
fn those_of_claude_code_move_with_their_session() {
    for compression in [Compression::default(), Compression::dense()] {
        let home = Home::new();
        let control = Control::new();
        set_up(&home.path);
        let project = project(&home.path);
        let result = format!("{ID}/tool-results/b.txt");
        assert_eq!(home.store.plan_archive(&named(), &control).unwrap().companions, 2);
        assert_eq!(home.archive(named().keep(true)).packages.len(), 2);
        assert_eq!(home.archive(named().keep(true)).packages.len(), 0);
        fs::write(project.join(&result), "another").unwrap();
        let before = read_tree(&project);

        let report = home.archive(named().compression(compression));
        assert_eq!((report.removed, report.companions, report.packages.len()), (1, 2, 1));
        assert_eq!(fs::read_dir(&project).unwrap().count(), 0);
        home.store.clear_cache(&control).unwrap();
        assert_eq!((ids(&home.list(None)), &*home.find(&ID[..8]).id), (vec![ID], ID));

        for (to, folder) in [(None, project.clone()), (Some(Path::new("else")), home.path.join("else"))] {
            assert_eq!(home.store.plan_restore(&[ID], to, &control).unwrap().companions, 2);
            assert_eq!(home.store.restore(&[ID], to, &control).unwrap().companions, 2);
            assert!(read_tree(&folder) == before);
        }
        fs::write(project.join(&result), "other content").unwrap();
        assert_eq!(home.store.restore(&[ID], None, &control).unwrap().failed[0].error.kind(), ErrorKind::Conflict);

        let report = home.store.delete(&[ID], &control).unwrap();
        assert_eq!((report.companions, report.left_behind, home.packages()), (3, vec![project.join(ID)], vec![]));
    }
}

/// `fixtures/companions` has the two packages of a session with the files of [`set_up`].
#[test]
fn a_stored_session_comes_back_with_them() {
    let home = Home::new();
    let expected = Home::new();
    let packages = read_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/companions"));
    write_tree(&home.store.root().join("state/archive"), &packages);
    set_up(&expected.path);
    home.store.restore(&[ID], None, &Control::new()).unwrap();
    assert!(read_tree(&project(&home.path)) == read_tree(&project(&expected.path)));
}

#[test]
fn what_stays_is_named() {
    let home = Home::new();
    let folder = home.add("s", "a", 100, "hi").with_extension("");
    write_old(&folder.join("tasks/t.jsonl"), "x", UNIX_EPOCH);
    let left = std::slice::from_ref(&folder);
    assert_eq!(home.store.plan_archive(&ArchiveOptions::new(), &Control::new()).unwrap().left_behind, left);
    assert_eq!(home.archive_due().left_behind, left);
    assert_eq!(home.store.delete(&["s"], &Control::new()).unwrap().left_behind, left);
    assert_eq!(read_tree(&folder).len(), 1);
    #[cfg(unix)]
    {
        set_up(&home.path);
        let link = project(&home.path).join(ID).join("subagents/link");
        std::os::unix::fs::symlink(&folder, &link).unwrap();
        let report = home.archive(named());
        assert!(report.removed == 1 && link.exists() && report.left_behind == [link]);
    }
}

#[test]
fn a_session_stays_whole_if_its_folder_changes_meanwhile() {
    for name in ["tool-results/b.txt", "new.txt"] {
        let home = Home::new();
        set_up(&home.path);
        let path = project(&home.path).join(ID).join(name);
        let control = watching(move |call| match call {
            Call::Open(lock) if lock.ends_with("pwarc-local") => fs::write(&path, "late"),
            _ => Ok(()),
        });
        let report = home.store.archive(&named(), &control).unwrap();
        assert_eq!((report.removed, report.skipped[0].reason), (0, Reason::Changed));
        assert_eq!(read_tree(&project(&home.path)).len(), 3 + usize::from(name == "new.txt"));
    }
}

#[test]
fn a_session_that_changes_after_their_removal_gets_them_back() {
    let home = Home::new();
    set_up(&home.path);
    let project = project(&home.path);
    let transcript = format!("{ID}.jsonl");
    let mut expected = read_tree(&project);
    let path = project.join(&transcript);
    let control = watching(move |call| match call {
        Call::Open(folder) if folder.ends_with(ID) && !folder.join("subagents").exists() => fs::write(&path, "late"),
        _ => Ok(()),
    });
    assert_eq!(home.store.archive(&named(), &control).unwrap().skipped[0].reason, Reason::Changed);
    expected.insert(transcript, b"late".into());
    assert!(read_tree(&project) == expected);
}

#[test]
fn a_session_whose_subagent_has_just_written_stays() {
    let home = Home::new();
    set_up(&home.path);
    fs::write(project(&home.path).join(ID).join("subagents/a.jsonl"), "working").unwrap();
    let options = ArchiveOptions::new().agents([Agent::Claude]);
    assert!(home.store.plan_archive(&options, &Control::new()).unwrap().sessions.is_empty());
    assert!(home.archive(options).skipped[0].reason == Reason::Recent && home.packages().is_empty());
    assert_eq!(home.archive(named()).removed, 1);
}

#[test]
fn the_version_archived_last_comes_back_whatever_its_time_and_content() {
    let home = Home::new();
    let control = Control::new();
    set_up(&home.path);
    let path = project(&home.path).join(ID).join("tool-results/b.txt");
    for (text, days) in [("one", 5), ("two", 6), ("one", 7), ("six", 2)] {
        write_old(&path, text, UNIX_EPOCH + DAY * days);
        assert_eq!(home.archive(named()).removed, 1);
        if days > 6 {
            home.store.clear_cache(&control).unwrap();
        }
        home.store.restore(&[ID], None, &control).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_restore_names_the_package_that_it_cannot_get_them_from() {
    let home = Home::new();
    set_up(&home.path);
    let [(first, _), (second, _)] = &home.archive(named()).packages[..] else { panic!() };
    assert!(first.starts_with("ext-claude-"));
    let package = home.store.root().join("state/archive").join(second);
    home.remove_parity();
    fs::write(&package, "PWARC1\n").unwrap();
    let report = home.store.restore(&[ID], None, &Control::new()).unwrap();
    assert_eq!((report.restored.len(), report.companions, &report.problems[0].path), (1, 0, &package));
}

#[test]
fn they_follow_a_session_that_another_program_restored() {
    let home = Home::new();
    set_up(&home.path);
    let before = read_tree(&project(&home.path));
    let package = home.archive(named()).archived.remove(0).archived.unwrap().package;
    fs::remove_file(home.store.root().join("state/archive").join(&*package)).unwrap();
    fs::write(project(&home.path).join(format!("{ID}.jsonl")), TRANSCRIPT).unwrap();
    assert_eq!(home.store.restore(&[ID], None, &Control::new()).unwrap().companions, 2);
    assert!(read_tree(&project(&home.path)) == before);
}

#[test]
fn those_whose_session_another_program_removed_are_listed() {
    let home = Home::new();
    let control = Control::new();
    set_up(&home.path);
    let package = home.archive(named()).archived.remove(0).archived.unwrap().package;
    fs::remove_file(home.store.root().join("state/archive").join(&*package)).unwrap();
    let keys = [format!("{ID}/subagents/a.jsonl"), format!("{ID}/tool-results/b.txt")];
    assert_eq!(ids(&home.list(None)), keys);
    home.store.restore(&keys[1..], None, &control).unwrap();
    assert_eq!(fs::read(project(&home.path).join(&keys[1])).unwrap(), b"swordfish");
    assert!(home.store.delete(&keys, &control).unwrap().failed.is_empty() && home.packages().is_empty());
}

#[test]
fn a_manifest_cannot_send_one_outside_its_sessions_folder() {
    for (stem, rest) in [(ID, "/../x"), (ID, "x"), (ID, "//x"), ("..", "/x"), (".config", "/x")] {
        let home = Home::new();
        let owner = format!("/p/{stem}.jsonl");
        let package = home.foreign_package("a.pwarc", &[("s", &owner, TRANSCRIPT)]).with_file_name("b.pwarc");
        let entry = NewEntry::bytes("c", format!("/p/{stem}{rest}"), "x").field("companionOf", &*owner);
        let compression = Compression::default();
        let options = Options::default();
        pwarc_format::create(package, Existing::Refuse, &compression, &options, |writer| writer.add([entry])).unwrap();
        let report = home.store.restore(&["s"], Some("to/here".as_ref()), &Control::new()).unwrap();
        assert_eq!((report.failed[0].error.kind(), read_tree(&home.path.join("to")).len()), (ErrorKind::Invalid, 1));
    }
}

#[test]
fn no_fault_loses_or_orphans_one() {
    let expected = Home::new();
    set_up(&expected.path);
    let archive = |path: &Path, control: &Control| {
        let mut report = Home::at(path).store.archive(&named(), control)?;
        report.failed.pop().map_or(Ok(()), |failure| Err(failure.error))?;
        // If the check of a file fails, the archive assumes that the file has changed, and leaves it in place.
        if report.removed + report.unchanged.len() > 0 && report.skipped.is_empty() {
            return Ok(());
        }
        Err::<(), pwarc_store::Error>(std::io::Error::other("the session stays").into())
    };
    every_distinct_fault(set_up, archive, |path, outcome| {
        if !outcome.succeeded {
            archive(path, &Control::new()).unwrap();
        }
        assert!(read_tree(&project(path)).is_empty());
        Home::at(path).store.restore(&[ID], None, &Control::new()).unwrap();
        assert!(read_tree(&project(path)) == read_tree(&project(&expected.path)));
    });
}
