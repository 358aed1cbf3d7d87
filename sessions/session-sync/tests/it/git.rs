//! Commits, and clones that meet through Git.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Once;

use pwarc_core::fs::Call;
use pwarc_testkit::faults::watching;
use session_sync::{Action, ErrorKind, Options, Report, Resolution};
use tempfile::TempDir;

use crate::conflicts::diverge;
use crate::guards::hold;
use crate::world::*;

/// Two machines that share one repository.
pub fn repository() -> (TempDir, Machine, Machine) {
    let (root, a, b) = pair();
    git(a.root(), "init -q -b main");
    configure(a.root());
    let a = a.with(|config| config.require_git = true);
    let b = b.with(|config| config.require_git = true);
    (root, a, b)
}

/// A [`repository`] with [`FILE`] committed, and a turn that is not synced yet.
fn grown() -> (TempDir, Machine) {
    let (root, a, _) = repository();
    a.put(FILE, session("a"));
    assert!(a.sync().commit.is_some());
    a.append(FILE, &turns("b<a"));
    (root, a)
}

fn status(machine: &Machine) -> String {
    git(machine.root(), "status --porcelain -uall")
}

/// Syncs, and calls `meddle` on the mirror between the sync's two runs of `git status`.
fn sync_while(machine: &Machine, meddle: impl Fn(&Path) + Send + Sync + 'static) -> Report {
    let root = machine.root().to_owned();
    let once = Once::new();
    let control = watching(move |call| {
        if matches!(call, Call::Rename(_, to) if to.ends_with("index.json")) {
            once.call_once(|| meddle(&root));
        }
        Ok(())
    });
    machine.under(&control).sync()
}

#[track_caller]
fn assert_skipped(report: &Report, reason: &str) {
    assert_eq!(&report.commit, &None);
    assert_eq!(report.changes.len(), 1);
    assert_notes(report, reason);
}

#[test]
#[ignore = "needs git"]
pub fn the_root_must_be_the_top_of_a_repository() {
    let (root, a, _) = pair();
    a.put(FILE, session("a"));
    git(root.path(), "init -q");
    assert_fails(a.with(|config| config.require_git = true).try_sync(), ErrorKind::Git, "is not a Git repository");
    assert_eq!(fs::read_dir(a.root()).unwrap().count(), 0);
    assert_eq!(a.sync().commit, None);
    assert_eq!(a.ids(), ["a"; 2]);
}

#[test]
#[ignore = "needs git"]
pub fn only_managed_files_are_committed() {
    let (_root, a) = grown();
    git(a.root(), "remote add origin ../nowhere");
    for path in [
        "staged.txt",
        "loose.txt",
        &format!("{PROJECT}/notes.txt"),
        &format!("{PROJECT}/staged.md"),
        "HOME%2Fx/s.jsonl",
    ] {
        write(&a.root().join(path), path);
    }
    git(a.root(), &format!("add staged.txt {PROJECT}/staged.md"));
    let before = status(&a);
    assert_eq!(a.sync().commit.unwrap(), git(a.root(), "rev-parse HEAD").trim());
    assert_eq!(status(&a), before);
    let own = [".gitattributes", ".gitignore", "global.json"].map(|name| format!(".pi-session-sync/{name}\n")).concat();
    assert_eq!(
        git(a.root(), "ls-tree -r --name-only HEAD"),
        format!("{own}{PROJECT}/.gitattributes\n{PROJECT}/{FILE}\n")
    );
    assert_eq!(a.sync().commit, None);
}

#[test]
#[ignore = "needs git"]
#[cfg(target_os = "linux")] // Other systems do not allow such a name.
fn a_staged_file_whose_name_is_not_utf8_is_not_committed() {
    use std::os::unix::ffi::OsStrExt;
    let (_root, a) = grown();
    write(&a.root().join(PROJECT).join(std::ffi::OsStr::from_bytes(b"caf\xe9.txt")), "the user's");
    git(a.root(), "add .");
    assert!(a.sync().commit.is_some());
    assert_eq!(
        git(a.root(), "-c core.quotePath=true diff --cached --name-only"),
        format!("\"{PROJECT}/caf\\351.txt\"\n")
    );
}

#[test]
#[ignore = "needs git"]
pub fn a_label_is_no_glob() {
    let (_root, a, _) = repository();
    let a = a.with(|config| config.home_label = "[H]".into());
    a.put(FILE, session("a"));
    write(&a.root().join("H%2Fprojects%2Fdemo"), "the user's");
    git(a.root(), "add .");
    assert!(a.sync().commit.is_some());
    assert_eq!(status(&a), "A  H%2Fprojects%2Fdemo\n");
}

#[test]
#[ignore = "needs git"]
pub fn all_projects_make_one_commit() {
    let (_root, a, _) = repository();
    ["one", "two", "three"].iter().for_each(|path| a.in_project(path).put(FILE, session("a")));
    a.sync_with(Options::new().all(true));
    assert_eq!(git(a.root(), "log --format=%s"), "Sync sessions of 3 projects\n");
    assert_eq!(status(&a), String::new());
}

#[test]
#[ignore = "needs git"]
pub fn uncommitted_managed_files_stop_checkpoints_until_one_is_asked_for() {
    let (_root, a) = grown();
    write(&a.mirrored("copied-in.jsonl"), portable(header("t")));
    a.put("copied-in.jsonl", header("t"));
    assert_skipped(&a.sync(), "copied-in.jsonl had uncommitted changes");
    assert_eq!(a.syncer().status().uncommitted, Some(2));
    assert!(a.syncer().checkpoint().unwrap().is_some());
    assert_eq!(a.syncer().status().uncommitted, Some(0));
    assert_eq!(a.syncer().checkpoint().unwrap(), None);
}

#[test]
#[ignore = "needs git"]
pub fn a_moved_head_stops_the_checkpoint() {
    let (_root, a) = grown();
    assert_skipped(&sync_while(&a, |root| drop(git(root, "commit -q --allow-empty -m other"))), "HEAD moved");
}

#[test]
#[ignore = "needs git"]
pub fn someone_elses_change_or_rename_stops_the_checkpoint() {
    let (_root, a) = grown();
    assert_skipped(&sync_while(&a, |root| write(&root.join(PROJECT).join("x.jsonl"), "")), "something else changed");
    let (_root, a) = grown();
    assert_skipped(
        &sync_while(&a, |root| drop(git(root, &format!("mv {PROJECT}/{FILE} moved")))),
        "something else changed",
    );
}

#[test]
#[ignore = "needs git"]
pub fn a_changed_global_file_stops_the_checkpoint() {
    let (_root, a, _) = repository();
    a.put(FILE, session("a"));
    let respell =
        |root: &Path| write(&root.join(".pi-session-sync/global.json"), r#"{"formatVersion":1001,"kind":"global"}"#);
    assert_skipped(&sync_while(&a, respell), "global.json");
}

#[test]
#[ignore = "needs git"]
fn ignored_sessions_are_reported() {
    let (_root, a, _) = repository();
    write(&a.root().join(".gitignore"), "*.jsonl\n");
    a.put(FILE, session("a"));
    assert_skipped(&a.sync(), "ignore rules");
}

#[test]
#[ignore = "needs git"]
pub fn a_held_git_lock_skips_only_the_commit() {
    let (_root, a) = grown();
    let _held = hold(&a.root().join(".pi-session-sync/locks/git"));
    assert_skipped(&a.sync(), "locks/git is held");
    assert_eq!(a.ids(), ["a b"; 2]);
    assert_fails(a.syncer().checkpoint(), ErrorKind::Locked, "locks/git");
}

#[test]
#[ignore = "needs git"]
pub fn a_resolve_is_committed_with_its_snapshots_and_succeeds_even_if_git_fails() {
    for git_works in [true, false] {
        let (_root, a, b) = repository();
        a.put(FILE, session("a b<a"));
        a.sync();
        b.sync();
        diverge(&a, &b);
        let id = b.conflict();
        assert!(git(b.root(), "ls-files").contains(&id));
        if !git_works {
            write(&b.root().join(".git/index.lock"), "");
        }
        let report = b.resolve(&id, Resolution::Local).unwrap();
        assert_eq!(b.ids(), ["a b c"; 2]);
        assert_eq!(b.syncer().conflicts().unwrap(), vec![]);
        if git_works {
            assert!(report.commit.is_some() && status(&b).is_empty() && !git(b.root(), "ls-files").contains(&id));
        } else {
            assert_skipped(&report, "index.lock");
        }
    }
}

#[test]
#[ignore = "needs git"]
pub fn a_rollback_that_cannot_finish_names_the_copies_and_pauses_checkpoints() {
    let (_root, a) = grown();
    write(&a.mirrored("new.jsonl"), portable(header("new")));
    a.syncer().checkpoint().unwrap();
    a.in_project("zoo").put(FILE, session("a"));
    // The download fails, and so does reading the backup of the upload.
    let control = watching(|call| match call {
        Call::Rename(_, to) if to.ends_with("new.jsonl") => Err(io::Error::other("no room")),
        Call::Open(path) if path.ends_with("backups/mirror/s.jsonl") => Err(io::Error::other("no access")),
        _ => Ok(()),
    });
    let report = a.under(&control).syncer().sync(&Options::new().all(true)).unwrap();
    let backup = a.state("backups/mirror/s.jsonl");
    assert_notes(&report, backup.to_str().unwrap());
    assert_skipped(&report, "is unfinished");
    assert_eq!(fs::read(backup).unwrap(), portable(session("a")));
    assert!(a.state("journal.json").exists());
    assert_fails(a.syncer().checkpoint(), ErrorKind::Recovery, "sync it again");

    // The next sync completes the work, and commits what the first one wrote.
    assert!(a.sync().commit.is_some() && a.has("new.jsonl") && !a.state("journal.json").exists());
    assert!(!status(&a).contains(PROJECT));
}

#[test]
#[ignore = "needs git"]
pub fn clones_join_their_additions_and_an_unfinished_merge_stops_the_sync() {
    let (root, a, b) = repository();
    a.put(FILE, fixture("merge/base"));
    a.sync();
    git(root.path(), "clone -q mirror clone");
    let b = b.with(|config| config.mirror.set_file_name("clone"));
    configure(b.root());
    b.sync();
    a.put(FILE, fixture("merge/side-a"));
    b.put(FILE, fixture("merge/side-c-opened-only"));
    a.sync();
    b.sync();

    git(a.root(), "pull -q --no-rebase --no-commit ../clone main");
    let before = a.files();
    assert_fails(a.try_sync(), ErrorKind::Git, "merge or rebase is unfinished");
    assert_eq!(a.files(), before);
    git(a.root(), "commit -q --no-edit");
    assert!(a.sync().commit.is_some());
    git(b.root(), "pull -q --no-rebase");
    b.sync();
    for machine in [a, b] {
        assert_eq!(machine.get(FILE), machine.localised(fixture("merge/merged-a-c-active-last")));
    }
}

#[test]
#[ignore = "needs git"]
fn a_session_that_git_hosts_would_reject_is_not_committed_until_the_limit_is_raised() {
    let (_root, a) = grown();
    let strict = a.with(|config| config.git_file_limit_mib = 1);
    a.append(FILE, &turns("c<b").replace("text of c", &"x".repeat(1 << 20)));
    a.put("small.jsonl", header("small"));
    let report = strict.sync();
    assert_notes(&report, "larger than 1 MiB");
    assert_eq!(actions(&report), [Action::Defer, Action::Upload]);
    assert_eq!(a.ids(), ["a b c", "a"]);

    // The snapshot of a conflict would be just as large.
    let whole = a.get(FILE);
    a.append(FILE, &turns("x<lost"));
    assert_eq!(actions(&strict.sync()), [Action::Defer]);
    write(&a.path(FILE), whole);

    assert!(a.sync().commit.is_some());
    // Once the history has such a file, holding back its later turns would help nobody.
    a.append(FILE, &turns("d<c"));
    assert_eq!(actions(&strict.sync()), [Action::Upload]);
    write(&a.mirrored("copied-in.jsonl"), vec![b' '; 2 << 20]);
    assert_fails(strict.syncer().checkpoint(), ErrorKind::Refused, "copied-in.jsonl cannot be committed");
}
