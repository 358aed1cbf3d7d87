use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use pwarc_core::fs::{self as layer, AtomicFile, Dir, Existing, Kind};
use pwarc_core::{Control, Digest};
use pwarc_testkit::faults::{every_fault, scratch, watching};
use pwarc_testkit::read_tree;

fn open(path: &Path) -> Dir {
    Dir::open(path, &Control::new()).unwrap()
}

fn old_file(root: &Path) {
    fs::write(root.join("file"), "old").unwrap();
}

fn old_or_new(root: &Path, outcome: &pwarc_testkit::faults::Outcome) {
    let bytes = fs::read(root.join("file")).unwrap();
    assert!(bytes == b"new" || (bytes == b"old" && !outcome.succeeded));
}

#[test]
fn a_replaced_file_is_old_or_new_after_any_fault() {
    every_fault(
        old_file,
        |root, control| Dir::open(root, control)?.write("file", b"new", Existing::Replace),
        old_or_new,
    );
}

#[test]
fn the_injector_notices_each_missing_sync() {
    for skip_file_sync in [true, false] {
        let careless = move |root: &Path, control: &Control| {
            let dir = Dir::open(root, control)?;
            let mut file = dir.create_file("next")?;
            file.write_all(b"new")?;
            if !skip_file_sync {
                file.sync()?;
            }
            dir.rename("next", &dir, "file", Existing::Replace)?;
            if skip_file_sync { dir.sync() } else { Ok(()) }
        };
        assert!(std::panic::catch_unwind(|| every_fault(old_file, careless, old_or_new)).is_err());
    }
}

#[test]
fn each_file_of_a_batch_is_whole_or_absent_after_any_fault() {
    for count in [3, 18] {
        let write = |root: &Path, control: &Control| {
            let batch = Dir::create(root.join("out"), control)?.batch()?;
            for number in 0..count {
                let mut file = batch.create(format!("a/{}/{number}", number % 2), Existing::Refuse)?;
                file.write_all(b"whole")?;
                file.finish();
            }
            batch.commit()
        };
        every_fault(
            |_| {},
            write,
            |root, outcome| {
                let files = read_tree(&root.join("out/a"));
                assert!(files.values().all(|bytes| bytes == b"whole"));
                assert!(files.len() == count || !outcome.succeeded);
            },
        );
    }
}

#[test]
fn a_file_that_appears_at_the_last_moment_is_kept() {
    let folder = scratch();
    let file = open(folder.path()).atomic("file", Existing::Refuse).unwrap();
    old_file(folder.path());
    assert_eq!(file.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(read_tree(folder.path()), [("file".into(), b"old".to_vec())].into());
}

#[test]
fn a_file_that_reads_back_wrong_is_not_published() {
    let folder = scratch();
    let file = open(folder.path()).atomic("file", Existing::Refuse).unwrap();
    assert_eq!(file.commit_verified(Digest::of(b"other")).unwrap_err().kind(), ErrorKind::InvalidData);
    assert!(read_tree(folder.path()).is_empty());
}

#[test]
fn sweeping_takes_leftovers_and_spares_work_in_progress() -> io::Result<()> {
    let folder = scratch();
    let mut busy = open(folder.path()).atomic("busy", Existing::Refuse)?;
    busy.write_all(b"x")?;
    fs::write(folder.path().join(".pwarc-0123456789abcdef.tmp"), "left")?;
    fs::create_dir_all(folder.path().join(".pwarc-0123456789abcde0.tmp/0"))?;
    AtomicFile::create(folder.path().join("next"), Existing::Refuse, &Control::new())?.commit()?;
    busy.commit()?;
    assert_eq!(open(folder.path()).entries()?.into_iter().map(|(name, _)| name).collect::<Vec<_>>(), ["busy", "next"]);
    Ok(())
}

#[test]
fn a_lock_excludes_until_it_is_dropped() -> io::Result<()> {
    let folder = scratch();
    let lock = open(folder.path()).lock("lock")?;
    assert!(open(folder.path()).try_lock("lock")?.is_none());
    drop(lock);
    assert!(open(folder.path()).try_lock("lock")?.is_some());
    Ok(())
}

#[cfg(unix)] // Windows has no modes, and Wine cannot make symbolic links.
#[test]
fn paths_stay_inside_links_are_refused_and_new_files_are_private() -> io::Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = scratch();
    let dir = open(folder.path());
    dir.create_dir("real")?.write("file", b"x", Existing::Refuse)?;
    symlink("real", folder.path().join("link"))?;
    symlink("real/file", folder.path().join("alias"))?;
    for path in ["link/file", "alias"] {
        assert!(dir.open_file(path).unwrap_err().to_string().contains("symbolic link"));
        assert!(dir.write(path, b"y", Existing::Replace).unwrap_err().to_string().contains("symbolic link"));
    }
    assert!(dir.write("real/../out", b"y", Existing::Refuse).is_err() && dir.open_file("/etc/hostname").is_err());
    let mode = |path| fs::metadata(folder.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("real"), mode("real/file")), (0o700, 0o600));
    Ok(())
}

#[test]
fn a_name_lock_excludes_other_threads_and_leaves_no_file() {
    let folder = scratch();
    let counter = folder.path().join("counter");
    fs::write(&counter, "0").unwrap();
    let count_up = || {
        for _ in 0..20 {
            let _lock = open(folder.path()).lock_name("counter").unwrap();
            let count: u32 = fs::read_to_string(&counter).unwrap().parse().unwrap();
            open(folder.path()).sweep().unwrap();
            fs::write(&counter, (count + 1).to_string()).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(count_up);
        }
    });
    assert_eq!(read_tree(folder.path()), [("counter".into(), b"80".to_vec())].into());
}

#[test]
fn readers_share_a_lock_that_keeps_a_writer_out() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    let _reader = dir.open_file("file")?.lock_shared()?;
    assert!(dir.open_file("file")?.try_lock_shared()?.is_some());
    assert!(dir.try_lock("file")?.is_none());
    Ok(())
}

#[test]
fn a_missing_path_is_none_and_a_forbidden_one_is_an_error() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let file = folder.path().join("file");
    let control = Control::new();
    assert_eq!(layer::stat(&file, &control)?, open(folder.path()).stat("file")?);
    assert_eq!(layer::link_stat(folder.path(), &control)?.map(|stat| stat.kind), Some(Kind::Dir));
    for missing in [folder.path().join("missing"), file.join("below a file")] {
        assert!(!layer::exists(&missing, &control)?);
        assert_eq!(layer::canonical(&missing, &control)?, None);
    }
    let forbidden = watching(|_| Err(ErrorKind::PermissionDenied.into()));
    assert_eq!(layer::exists(&file, &forbidden).unwrap_err().kind(), ErrorKind::PermissionDenied);
    Ok(())
}

#[test]
fn an_error_names_the_file_and_keeps_the_systems_code() {
    let folder = scratch();
    let error = open(folder.path()).open_file("missing").unwrap_err();
    let original = fs::File::open(folder.path().join("missing")).unwrap_err();
    assert!(error.to_string().contains("missing"));
    assert_eq!(pwarc_core::os_code(&error), Some(original.raw_os_error().unwrap()));
    assert!(std::error::Error::source(&error).unwrap().is::<io::Error>());
}

#[test]
fn content_must_read_back_exactly() {
    let folder = scratch();
    old_file(folder.path());
    let file = open(folder.path()).open_file("file").unwrap();
    let matches = |content: &str| file.verify_content(|out| out.write_all(content.as_bytes())).is_ok();
    assert_eq!(["old", "odd", "ol", "older"].map(matches), [true, false, false, false]);
}

#[test]
fn an_exclusive_lock_needs_a_file_that_is_open_for_writing() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    assert_eq!(dir.open_file("file")?.lock().unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(dir.open_file_mut("file")?.try_lock()?.is_some());
    Ok(())
}

#[cfg(target_os = "linux")] // It finds open files in `/proc`.
#[test]
fn the_injector_notices_the_replacement_of_an_open_file() {
    let careless = |root: &Path, control: &Control| {
        let dir = Dir::open(root, control)?;
        let _old = dir.open_file("file")?;
        dir.write("file", b"new", Existing::Replace)
    };
    assert!(std::panic::catch_unwind(|| every_fault(old_file, careless, old_or_new)).is_err());
}

#[test]
fn a_removed_file_frees_its_name_at_once_and_stays_readable() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    let reader = dir.open_file("file")?;
    dir.remove_file("file")?;
    dir.write("file", b"new", Existing::Refuse)?;
    reader.verify(Digest::of(b"old"))?;
    drop(reader);
    assert_eq!(read_tree(folder.path()), [("file".into(), b"new".to_vec())].into());
    Ok(())
}

#[test]
fn a_replacement_waits_for_a_reader_that_is_nearly_done() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    let reader = dir.open_file("file")?;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            drop(reader);
        });
        dir.write("file", b"new", Existing::Replace)
    })?;
    assert_eq!(fs::read(folder.path().join("file"))?, b"new");
    Ok(())
}

#[test]
fn a_file_that_stays_open_is_replaced_or_else_left_whole_with_advice() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    let _reader = dir.open_file("file")?;
    let refusal = dir.write("file", b"new", Existing::Replace).err();
    assert!(refusal.iter().all(|error| cfg!(windows) && error.to_string().contains("another program has it open")));
    let expected = if refusal.is_some() { b"old" } else { b"new" };
    assert_eq!(read_tree(folder.path()), [("file".into(), expected.to_vec())].into());
    Ok(())
}

#[test]
fn a_read_only_file_can_be_synced_replaced_and_removed() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let path = folder.path().join("file");
    let mut read_only = fs::metadata(&path)?.permissions();
    read_only.set_readonly(true);
    fs::set_permissions(&path, read_only)?;
    let dir = open(folder.path());
    dir.open_file("file")?.sync()?;

    let mut next = dir.atomic("file", Existing::Replace)?;
    next.file().copy_access_from(&dir.open_file("file")?)?;
    next.write_all(b"new")?;
    next.commit()?;
    assert!(fs::read(&path)? == b"new" && fs::metadata(&path)?.permissions().readonly());
    dir.remove_file("file")?;
    assert!(read_tree(folder.path()).is_empty());
    Ok(())
}

#[test]
fn a_locked_file_can_be_read_and_excludes_a_lock_on_all_of_it() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let _lock = open(folder.path()).lock("file")?;
    assert_eq!(fs::read(folder.path().join("file"))?, b"old");
    assert!(fs::File::open(folder.path().join("file"))?.try_lock().is_err());
    Ok(())
}

#[test]
fn another_file_of_the_same_size_and_time_has_another_stat() -> io::Result<()> {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    let seen = dir.stat("file")?.unwrap();
    let mut next = dir.atomic("file", Existing::Replace)?;
    next.write_all(b"new")?;
    next.file().set_modified(seen.modified)?;
    next.commit()?;
    assert_ne!(dir.stat("file")?, Some(seen));
    Ok(())
}

#[cfg(windows)]
#[test]
fn a_name_that_windows_would_take_for_something_else_is_refused() {
    let folder = scratch();
    old_file(folder.path());
    let dir = open(folder.path());
    for name in ["file.", "file ", "file:stream", "nul", "COM1.txt", "a*"] {
        assert_eq!(dir.write(name, b"new", Existing::Replace).unwrap_err().kind(), ErrorKind::InvalidInput, "{name}");
        assert!(dir.remove_file(name).is_err() && dir.create_dir(name).is_err(), "{name}");
    }
    assert!(layer::File::open(folder.path().join("file."), &Control::new()).is_err());
    assert_eq!(read_tree(folder.path()), [("file".into(), b"old".to_vec())].into());
}

#[test]
fn a_path_may_be_longer_than_the_260_characters_of_old_windows() -> io::Result<()> {
    let folder = scratch();
    let deep = ["a", "b", "c"].iter().fold(folder.path().to_owned(), |path, name| path.join(name.repeat(100)));
    let dir = Dir::create(&deep, &Control::new())?;
    dir.write("file", b"old", Existing::Refuse)?;
    dir.write("file", b"new", Existing::Replace)?;
    assert_eq!(dir.entries()?, [("file".into(), Kind::File)]);
    assert!(layer::exists(deep.join("file"), &Control::new())?);
    dir.remove_file("file")
}
