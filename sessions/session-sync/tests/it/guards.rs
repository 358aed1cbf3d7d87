//! Damaged state, links and locks stop the work before it writes.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::{Arc, Mutex};

use pwarc_core::fs::{Call, Dir, Lock};
use pwarc_core::{CancelFlag, Control};
use pwarc_testkit::faults::watching;
use pwarc_testkit::read_tree;
use session_sync::Action::Upload;
use session_sync::{ErrorKind, Level, LockName, Options};

use crate::world::*;

/// A process id that is higher than any that a system gives out.
const DEAD: u32 = 0x7FFF_FFF0;

/// Holds the lock in `folder`, as another process would.
pub fn hold(folder: &Path) -> Lock {
    Dir::create(folder, &Control::new()).unwrap().try_lock("lock").unwrap().unwrap()
}

fn owner(folder: &Path, pid: u32, host: &str) {
    write(&folder.join("owner.json"), format!(r#"{{"pid":{pid},"host":"{host}"}}"#));
}

#[test]
pub fn a_root_that_is_not_ours_is_refused() {
    let (root, a, _) = synced("a");
    a.append(FILE, &turns("b<a"));
    let global = a.root().join(".pi-session-sync/global.json");
    let check = |kind, words| {
        let before = read_tree(root.path());
        assert_fails(a.try_sync(), kind, words);
        assert_eq!(read_tree(root.path()), before);
    };
    for (text, kind, words) in [
        ("{\"kind\":\"glo", ErrorKind::Damaged, "restore it"),
        (r#"{"kind":"shard","formatVersion":1001}"#, ErrorKind::Damaged, "restore it"),
        (r#"{"kind":"global","formatVersion":1002}"#, ErrorKind::Unsupported, "formatVersion 1002"),
    ] {
        write(&global, text);
        check(kind, words);
    }
    fs::remove_file(&global).unwrap();
    check(ErrorKind::Damaged, "although this machine has synced");
    fs::remove_dir_all(a.root()).unwrap();
    check(ErrorKind::Config, "does not exist");
}

#[test]
fn damaged_state_stops_the_affected_work_and_its_remedy_works() {
    for damaged in ["index.json", "journal.json", "baselines", "tombstones"] {
        let (_root, a, b) = synced("a b<a c<a");
        b.cut_to("a c<a");
        a.append(FILE, &turns("d<c"));
        let path = if damaged == "tombstones" { a.shared_state(damaged) } else { a.state(damaged) };
        let files: Vec<_> = read_tree(&path).into_keys().map(|name| path.join(name)).collect();
        let files = if files.is_empty() { vec![path] } else { files };
        files.iter().for_each(|file| write(file, "{"));

        let before = a.files();
        let message = a.try_sync().map_or_else(|error| error.to_string(), |report| report.notes[0].text.clone());
        assert!(message.contains("is damaged") && message.contains("remove") && message.contains(damaged), "{message}");
        assert_eq!(a.files(), before);
        fs::remove_file(if damaged == "baselines" { a.state("index.json") } else { files[0].clone() }).unwrap();
        a.sync();
        assert!(a.ids()[1].ends_with("c d"), "{damaged}");
    }
}

#[cfg(unix)]
fn swap_for_link(path: &Path, outside: &Path) {
    fs::rename(path, outside).unwrap();
    std::os::unix::fs::symlink(outside, path).unwrap();
}

#[test]
#[cfg(unix)] // Wine cannot make symbolic links.
pub fn no_link_is_followed() {
    for which in 0..8 {
        let (root, a, b) = synced("a");
        b.append(FILE, &turns("b<a"));
        b.remove("other.jsonl");
        b.sync();
        a.append(FILE, &turns("c<a"));
        write(&a.state("backups/kept"), "");
        let links = [
            a.path(FILE),
            a.folder(),
            a.mirrored(FILE),
            a.root().join(PROJECT),
            a.root().join(".pi-session-sync"),
            a.shared_state("tombstones"),
            a.shared_state("lock"),
            a.state("backups"),
        ];
        let outside = root.path().join("outside");
        swap_for_link(&links[which], &outside);
        let seen = || (fs::read(&outside).ok(), read_tree(&outside), a.ids());
        let before = seen();
        let message = a.try_sync().map_or_else(|error| error.to_string(), |report| format!("{:?}", report.notes));
        assert!(message.contains("symbolic link"), "{message}");
        assert!(seen() == before && links[which].is_symlink(), "{which}");
    }
}

#[test]
#[cfg(unix)] // Wine cannot make symbolic links.
pub fn all_skips_a_linked_project_folder() {
    let (root, a, _) = synced("a");
    a.remove(FILE);
    swap_for_link(&a.folder(), &root.path().join("outside"));
    a.in_project("real").put(FILE, session("a"));
    let report = a.sync_with(Options::new().all(true));
    assert_notes(&report, "symbolic link");
    assert!(actions(&report) == [Upload] && a.mirrored(FILE).exists());
}

#[test]
#[cfg(unix)] // Wine cannot make symbolic links.
pub fn a_link_swapped_in_at_any_moment_sends_no_write_outside() {
    for target in 0..3 {
        for nth in 0.. {
            let (root, a, b) = synced("a");
            b.append(FILE, &turns("b<a"));
            b.sync();
            a.append(FILE, &turns("c<a"));
            a.put("bad.jsonl", "?\n");
            let path = [a.state("backups"), a.root().join(PROJECT), a.shared_state("conflicts")][target].clone();
            let outside = root.path().join("outside");
            fs::create_dir_all(&path).unwrap();
            write(&outside.join(FILE), "not ours");

            let link = path.clone();
            let to = outside.clone();
            let calls = Mutex::new(0..);
            let control = watching(move |call| {
                let changes = matches!(call, Call::Create(_) | Call::Rename(..) | Call::Remove(_));
                if changes && calls.lock().unwrap().next() == Some(nth) {
                    fs::rename(&link, link.with_extension("moved"))?;
                    std::os::unix::fs::symlink(&to, &link)?;
                }
                Ok(())
            });
            let _either = a.under(&control.with_threads(1)).try_sync();
            assert!(read_tree(&outside).into_iter().eq([(FILE.to_owned(), b"not ours".to_vec())]), "{target} at {nth}");
            if !path.is_symlink() {
                break;
            }
        }
    }
}

#[test]
pub fn a_held_lock_is_never_taken_over() {
    let (_root, a, _) = synced("a");
    a.append(FILE, &turns("b<a"));
    let before = a.files();
    let held = hold(&a.shared_state("lock"));
    owner(&a.shared_state("lock"), DEAD, "far");
    assert_fails(a.try_sync(), ErrorKind::Locked, &format!("held by process {DEAD} on far"));
    assert_eq!(a.syncer().sync(&Options::new().all(true)).unwrap().level(), Level::Error);
    assert_fails(a.syncer().unlock(LockName::Project), ErrorKind::Locked, "is held");
    drop(held);

    let _global = hold(&a.root().join(".pi-session-sync/locks/global"));
    assert_fails(
        a.syncer().sync(&Options::new().all(true)),
        ErrorKind::Locked,
        &format!("locks{MAIN_SEPARATOR}global"),
    );
    assert_eq!(a.files(), before);
    // One project needs no global lock, and an owner file without its lock stops nobody.
    assert_eq!(actions(&a.sync()), [Upload]);
}

#[test]
#[ignore = "needs git"]
pub fn a_sync_of_all_holds_three_locks_that_name_their_owner() {
    let (_root, a, _) = crate::git::repository();
    a.put(FILE, session("a"));
    let folders = [
        a.shared_state("lock"),
        a.root().join(".pi-session-sync/locks/global"),
        a.root().join(".pi-session-sync/locks/git"),
    ];
    let owners = Arc::new(Mutex::new(Vec::new()));
    let seen = owners.clone();
    let watched = folders.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Rename(_, to) if to.ends_with(FILE)) {
            for folder in &watched {
                assert!(Dir::open(folder, &Control::new())?.try_lock("lock")?.is_none());
                seen.lock().unwrap().push(fs::read_to_string(folder.join("owner.json"))?);
            }
        }
        Ok(())
    });
    a.under(&control).sync_with(Options::new().all(true));
    let expected = format!("{{\"pid\":{},\"host\":{:?}}}\n", std::process::id(), a.environment.host().name());
    assert_eq!(*owners.lock().unwrap(), [&*expected; 3]);
    assert!(folders.iter().all(|folder| !folder.join("owner.json").exists()));
}

#[test]
fn a_sync_waits_for_the_archivers_lock() {
    let (_root, a, _) = synced("a");
    a.append(FILE, &turns("b<a"));
    let _archiver = archive_record::LocalLock::acquire(&a.environment, &Control::new()).unwrap();
    let cancel = CancelFlag::default();
    let tries = Mutex::new(0..);
    let flag = cancel.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Lock(_)) && tries.lock().unwrap().next() == Some(3) {
            flag.cancel();
        }
        Ok(())
    });
    assert_fails(a.under(&control.with_cancel(cancel)).try_sync(), ErrorKind::Cancelled, "");
    assert_eq!(a.ids(), ["a b", "a"]);
}

#[test]
pub fn unlock_removes_a_dead_owner_and_nothing_else() {
    let (_root, a, _) = synced("a");
    a.append(FILE, &turns("b<a"));
    let before = a.files();
    let locks = a.root().join(".pi-session-sync/locks");
    for (name, folder) in [
        (LockName::Project, a.shared_state("lock")),
        (LockName::Global, locks.join("global")),
        (LockName::Git, locks.join("git")),
    ] {
        owner(&folder, DEAD, a.environment.host().name());
        assert!(a.syncer().unlock(name).unwrap() && !folder.join("owner.json").exists());
        assert!(!a.syncer().unlock(name).unwrap());
    }
    assert_eq!(a.files(), before);
}

#[test]
pub fn unlock_spares_an_owner_that_may_be_alive_or_has_changed() {
    let (_root, a, _) = synced("a");
    let folder = a.shared_state("lock");
    for host in [a.environment.host().name(), "unknown-host"] {
        owner(&folder, std::process::id(), host);
        assert_fails(a.syncer().unlock(LockName::Project), ErrorKind::Locked, "is alive");
    }
    owner(&folder, std::process::id(), "some-other-machine");
    assert!(a.syncer().unlock(LockName::Project).unwrap());

    owner(&folder, DEAD, "far");
    let changing = folder.clone();
    let control = watching(move |call| {
        if matches!(call, Call::Lock(_)) {
            owner(&changing, DEAD + 1, "far");
        }
        Ok(())
    });
    assert_fails(a.under(&control).syncer().unlock(LockName::Project), ErrorKind::Locked, "changed just now");
    assert!(folder.join("owner.json").exists());
}

#[test]
fn an_error_keeps_the_systems_code() {
    let (_root, a, _) = synced("a");
    let control = watching(|_| Err(std::io::Error::from_raw_os_error(5)));
    let error = a.under(&control).try_sync().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert_eq!(error.os_code(), Some(5));
    assert!(std::error::Error::source(&error).unwrap().is::<std::io::Error>());
}
