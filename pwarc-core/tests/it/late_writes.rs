//! Replacing and removing a file while another program appends to it.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pwarc_core::Control;
use pwarc_core::fs::{Call, Changed, Dir, Existing, Hook, Stat};
use pwarc_testkit::faults::{every_fault, scratch, watching};
use pwarc_testkit::open_files::OpenFileRules;
use pwarc_testkit::read_tree;
use tempfile::TempDir;

const NAME: &str = "session";

fn append(path: &Path, text: &str) -> io::Result<()> {
    fs::OpenOptions::new().append(true).create(true).open(path)?.write_all(text.as_bytes())
}

/// A folder with one file, and that file's metadata.
struct Folder {
    root: TempDir,
    path: PathBuf,
    seen: Stat,
}

impl Folder {
    fn with(content: &str) -> Self {
        let root = scratch();
        let path = root.path().join(NAME);
        fs::write(&path, content).unwrap();
        let seen = pwarc_core::fs::stat(&path, &Control::new()).unwrap().unwrap();
        Self { root, path, seen }
    }

    /// The folder, where `late` is appended to the file just before it is first replaced or removed.
    fn with_late_write(&self, late: &'static str) -> Dir {
        let path = self.path.clone();
        let late = Mutex::new(Some(late));
        self.open(watching(move |call| match call {
            Call::Rename(_, target) | Call::Remove(target) if target == path => {
                late.lock().unwrap().take().map_or(Ok(()), |late| append(&path, late))
            }
            _ => Ok(()),
        }))
    }

    fn open(&self, control: Control) -> Dir {
        Dir::open(self.root.path(), &control).unwrap()
    }

    /// The file's content. Nothing else may be in the folder.
    fn content(&self) -> String {
        assert_eq!(read_tree(self.root.path()).into_keys().collect::<Vec<_>>(), [NAME]);
        fs::read_to_string(&self.path).unwrap()
    }
}

fn replace(dir: &Dir, seen: &Stat, content: &str) -> io::Result<bool> {
    let mut file = dir.atomic(NAME, Existing::Replace)?;
    file.write_all(content.as_bytes())?;
    file.commit_over(seen, |_| Ok(()))
}

#[test]
fn late_bytes_follow_the_new_content_as_whole_lines() {
    for (old, late, new, expected) in [
        ("old\n", "", "new\n", "new\n"),
        ("old\n", "late\n", "new\n", "new\nlate\n"),
        ("old\n", "late\n", "new", "new\nlate\n"),
        ("old\nla", "te\n", "new\n", "new\nlate\n"),
        ("old\nla", "te\n", "new\nla", "new\nlate\n"),
    ] {
        let folder = Folder::with(old);
        let had_late_bytes = replace(&folder.with_late_write(late), &folder.seen, new).unwrap();
        assert_eq!(folder.content(), expected);
        assert_eq!(had_late_bytes, !late.is_empty());
    }
}

#[test]
fn a_writer_that_had_the_old_file_open_does_not_overwrite_one_that_opened_the_new() {
    let folder = Folder::with("old\n");
    let path = folder.path.clone();
    let slow_writer = Mutex::new(Some(fs::OpenOptions::new().append(true).open(&path).unwrap()));
    let dir = folder.open(watching(move |call| {
        if matches!(call, Call::Sync(synced) if Some(synced) == path.parent())
            && let Some(mut old) = slow_writer.lock().unwrap().take()
        {
            append(&path, "quick\n")?;
            old.write_all(b"slow\n")?;
        }
        Ok(())
    }));
    assert!(replace(&dir, &folder.seen, "new\n").unwrap());
    assert_eq!(folder.content(), "new\nquick\nslow\n");
}

#[test]
fn a_file_that_changed_earlier_is_left_alone() {
    let folder = Folder::with("old\n");
    append(&folder.path, "more\n").unwrap();
    let dir = folder.open(Control::new());
    assert_eq!(Changed::path_in(&replace(&dir, &folder.seen, "new\n").unwrap_err()), Some(&*folder.path));
    assert!(!dir.remove_unchanged(NAME, &folder.seen).unwrap());
    assert_eq!(folder.content(), "old\nmore\n");
}

#[test]
fn a_batch_names_the_files_that_had_late_bytes() -> io::Result<()> {
    let folder = Folder::with("old\n");
    let batch = folder.with_late_write("late\n").batch()?;
    let mut file = batch.create(NAME, Existing::Replace)?;
    file.write_all(b"new\n")?;
    file.finish();
    assert_eq!(batch.commit_over(|_| io::Result::Ok(Some(folder.seen)))?, [Path::new(NAME)]);
    assert_eq!(folder.content(), "new\nlate\n");
    Ok(())
}

#[test]
fn prepending_keeps_the_existing_and_the_late_lines() -> io::Result<()> {
    let folder = Folder::with("fragment\n");
    let dir = folder.with_late_write("late\n");
    dir.prepend(NAME, dir.open_file(NAME)?, &b"torn"[..])?;
    assert_eq!(folder.content(), "torn\nfragment\nlate\n");
    Ok(())
}

#[test]
fn a_removed_file_comes_back_only_if_it_was_written_to() {
    let quiet = Folder::with("old\n");
    assert!(quiet.open(Control::new()).remove_unchanged(NAME, &quiet.seen).unwrap());
    assert!(read_tree(quiet.root.path()).is_empty());

    let busy = Folder::with("old\n");
    assert!(!busy.with_late_write("late\n").remove_unchanged(NAME, &busy.seen).unwrap());
    assert_eq!(busy.content(), "old\nlate\n");
}

#[test]
fn a_removed_file_comes_back_in_front_of_one_that_a_writer_starts_at_the_last_moment() {
    let folder = Folder::with("old\n");
    let path = folder.path.clone();
    let later = Mutex::new(Some("later\n"));
    let dir = folder.open(watching(move |call| match call {
        Call::Remove(target) if target == path => append(&path, "late\n"),
        Call::Rename(_, target) if target == path && !path.exists() => {
            later.lock().unwrap().take().map_or(Ok(()), |later| append(&path, later))
        }
        _ => Ok(()),
    }));
    assert!(!dir.remove_unchanged(NAME, &folder.seen).unwrap());
    assert_eq!(folder.content(), "old\nlate\nlater\n");
}

/// Refuses a rename over an existing file, as Windows does on FAT while that file is open.
fn refuse_replacing(call: Call<'_>) -> io::Result<()> {
    match call {
        Call::Rename(_, target) if target.exists() => Err(ErrorKind::PermissionDenied.into()),
        _ => Ok(()),
    }
}

#[test]
fn late_bytes_are_kept_where_an_open_file_cannot_be_replaced() {
    let folder = Folder::with("old\n");
    let path = folder.path.clone();
    let dir = folder.open(watching(move |call| {
        if matches!(call, Call::Rename(source, _) if source == path) {
            append(&path, "late\n")?;
        }
        refuse_replacing(call)
    }));
    assert!(replace(&dir, &folder.seen, "new\n").unwrap());
    assert_eq!(folder.content(), "new\nlate\n");
}

#[test]
fn a_file_that_a_writer_starts_while_the_old_one_is_set_aside_is_joined_to_it() {
    let folder = Folder::with("old\n");
    let path = folder.path.clone();
    let rules = OpenFileRules::default();
    let late = Mutex::new(Some("late\n"));
    let dir = folder.open(watching(move |call| match call {
        Call::Rename(_, target) if target == path && !path.exists() => {
            late.lock().unwrap().take().map_or(Ok(()), |late| append(&path, late))
        }
        _ => rules.before(call),
    }));
    match replace(&dir, &folder.seen, "new\n") {
        // This system replaces an open file, so nothing was set aside.
        Ok(_) => assert!(!cfg!(target_os = "linux") && folder.content() == "new\n"),
        Err(error) => assert!(Changed::path_in(&error).is_some() && folder.content() == "old\nlate\n", "{error}"),
    }
}

#[test]
fn a_sweep_recovers_from_a_kill_at_any_call_while_the_old_file_is_set_aside() {
    for allowed in 0.. {
        let folder = Folder::with("old\n");
        let dir = Dir::open(folder.root.path(), &{
            let calls = Mutex::new(0);
            watching(move |call| {
                let mut calls = calls.lock().unwrap();
                *calls += 1;
                if *calls > allowed + 1 { Err(io::Error::other("killed")) } else { refuse_replacing(call) }
            })
        });
        let finished = replace(&dir.unwrap(), &folder.seen, "new\n").is_ok();
        folder.open(Control::new()).sweep().unwrap();
        assert!(matches!(&*fs::read_to_string(&folder.path).unwrap(), "old\n" | "new\n"));

        // Once the file is deleted, no sweep may bring an old version back.
        fs::remove_file(&folder.path).unwrap();
        folder.open(Control::new()).sweep().unwrap();
        assert!(!folder.path.exists());
        if finished {
            break;
        }
    }
}

#[test]
fn a_prepended_file_is_old_or_whole_after_any_fault() {
    every_fault(
        |root| fs::write(root.join(NAME), "fragment\n").unwrap(),
        |root, control| {
            let dir = Dir::open(root, control)?;
            dir.prepend(NAME, dir.open_file(NAME)?, &b"start\n"[..])
        },
        |root, outcome| {
            let found = fs::read_to_string(root.join(NAME)).unwrap();
            assert!(found == "start\nfragment\n" || (found == "fragment\n" && !outcome.succeeded));
        },
    );
}
