//! Copying and merging between machines.

use std::fs;
use std::sync::{Arc, Mutex};

use pwarc_core::fs::Call;
use pwarc_core::time::to_millis;
use pwarc_testkit::faults::watching;
use pwarc_testkit::read_tree;
use session_sync::Action::{Conflict, Defer, Download, Merge, Upload};
use session_sync::{ErrorKind, Initialize, Level, Options, Scope};

use crate::world::*;

#[test]
pub fn a_project_lands_in_one_place_with_each_machines_own_cwd() {
    let (_root, a, b) = pair();
    let names = ["linear", "all-types", "branch", "two-roots", "lone-surrogate", "line-separators", "image", "labels"];
    names.iter().for_each(|name| a.put(&format!("{name}.jsonl"), fixture(&format!("v3/{name}"))));
    let before = a.files();
    assert_eq!(actions(&a.sync()), [Upload; 8]);
    assert_eq!(actions(&b.sync()), [Download; 8]);
    for name in names {
        let file = format!("{name}.jsonl");
        let bytes = fixture(&format!("v3/{name}"));
        assert_eq!(fs::read(a.root().join("HOME%2Fprojects%2Fdemo").join(&file)).unwrap(), portable(&bytes));
        assert_eq!(b.get(&file), b.localised(&bytes));
    }
    assert_eq!(a.sync().unchanged, 8);
    assert_eq!(b.sync().unchanged, 8);
    assert_eq!(&a.files()[0], &before[0]);
    // `pi --continue` must not take a session for the latest because it was pulled last.
    assert_eq!(to_millis(fs::metadata(b.path("linear.jsonl")).unwrap().modified().unwrap()), 1_772_442_004_000);
}

#[test]
pub fn baselines_and_backups_stay_on_each_machine() {
    let (_root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.sync();
    b.sync();
    let shared = [".pi-session-sync/global.json", &format!("{PROJECT}/other.jsonl"), &format!("{PROJECT}/{FILE}")];
    assert!(a.files()[1].keys().eq(shared));
    assert_eq!(a.files()[1][shared[0]], b"{\"kind\":\"global\",\"formatVersion\":1001}\n");
    assert_eq!(fs::read(a.state("backups/mirror/s.jsonl")).unwrap(), portable(session("a")));
    assert_eq!(fs::read(b.state("backups/local/s.jsonl")).unwrap(), b.localised(session("a")));
    assert_eq!(read_tree(&a.state("baselines")).len(), 2);
}

#[test]
pub fn one_sides_change_is_copied_and_two_are_merged() {
    let (_root, a, b) = pair();
    a.put(FILE, fixture("merge/base"));
    a.sync();
    b.sync();
    a.put(FILE, fixture("merge/side-a"));
    b.put(FILE, fixture("merge/side-b"));
    assert_eq!(actions(&a.sync()), [Upload]);
    let report = b.sync();
    assert_eq!(actions(&report), [Merge]);
    assert_eq!(&report.replaced[..], &[b.path(FILE)][..]);
    assert_notes(&report, "the other is in /tree");
    assert_eq!(actions(&a.sync()), [Download]);
    for machine in [&a, &b] {
        assert_eq!(machine.get(FILE), machine.localised(fixture("merge/merged-a-then-b")));
        assert_eq!(actions(&machine.sync()), []);
    }
}

#[test]
fn what_the_mirror_merely_lacks_is_uploaded_again() {
    let (_root, a, _) = synced("a b<a c<a");
    write(&a.mirrored(FILE), portable(session("a c<a")));
    fs::remove_file(a.mirrored("other.jsonl")).unwrap();
    assert_eq!(actions(&a.sync()), [Upload, Upload]);
    assert_eq!(a.ids(), ["a b c"; 2]);
    write(&a.mirrored(FILE), "");
    assert_eq!(actions(&a.sync()), [Upload]);
    assert_eq!(a.ids(), ["a b c"; 2]);
}

#[test]
fn going_back_in_the_tree_does_not_rewrite_the_local_file() {
    let (_root, a, _) = synced("a x<a");
    a.append(FILE, &turns("b<a"));
    assert_eq!(actions(&a.sync()), [Upload]);
    assert_eq!(a.ids(), ["a x b"; 2]);
}

#[test]
pub fn initialize_governs_files_without_a_baseline() {
    for (policy, action, expected) in [
        (Initialize::Merge, Merge, ["a b c", "a b c"]),
        (Initialize::LocalWins, Upload, ["a b", "a b"]),
        (Initialize::MirrorWins, Download, ["a c", "a c"]),
        (Initialize::Abort, Conflict, ["a b", "a c"]),
    ] {
        let (_root, a, _) = pair();
        let a = a.with(|config| config.initialize = policy);
        a.put(FILE, session("a b<a"));
        write(&a.mirrored(FILE), portable(session("a c<a")));
        assert_eq!(actions(&a.sync()), [action]);
        assert_eq!(a.ids(), expected);
        assert_eq!(a.syncer().deleted().unwrap().len(), usize::from(matches!(action, Upload | Download)));
    }
}

#[test]
pub fn an_absolute_cwd_in_an_adopted_mirror_is_migrated() {
    let (_root, a, _) = pair();
    write(&a.mirrored(FILE), a.localised(session("a")));
    a.sync();
    assert_eq!(a.get(FILE), a.localised(session("a")));
    assert_eq!(fs::read(a.mirrored(FILE)).unwrap(), portable(session("a")));
}

#[test]
pub fn parent_session_is_kept_in_the_mirror_and_mapped_where_it_is_known() {
    let (_root, a, b) = pair();
    let fork = |id: &str, parent: &str| header(id).replace("\"}", &format!("\",\"parentSession\":{parent:?}}}"));
    let kept = ["/h/--p--/unknown.jsonl", "--p--/s.jsonl", "/h/p/s.jsonl"];
    a.put(FILE, session("a"));
    a.put("fork.jsonl", fork("fork", r"C:\h\--C--p--\s.jsonl"));
    kept.iter().zip(0..).for_each(|(parent, n)| a.put(&format!("{n}.jsonl"), fork(&n.to_string(), parent)));
    a.sync();
    b.sync();
    assert_eq!(b.get("fork.jsonl"), b.localised(fork("fork", b.path(FILE).to_str().unwrap())));
    for (parent, n) in kept.iter().zip(0..) {
        assert_eq!(b.get(&format!("{n}.jsonl")), b.localised(fork(&n.to_string(), parent)));
    }
    b.append("fork.jsonl", &turns("a"));
    assert_eq!(actions(&b.sync()), [Upload]);
    let stored = portable(fork("fork", r"C:\h\--C--p--\s.jsonl") + &turns("a"));
    assert_eq!(fs::read(a.mirrored("fork.jsonl")).unwrap(), stored);
}

#[test]
pub fn all_visits_the_projects_of_both_sides() {
    let (_root, a, b) = pair();
    // Pi gives the first two one folder.
    let projects = ["a/b-c", "a-b/c", "温室 app"];
    projects.iter().zip(0..).for_each(|(path, n)| a.in_project(path).put(&format!("{n}.jsonl"), header("same")));
    a.in_project("a/b-c").put("tasks/sub.jsonl", header("sub"));
    write(&a.root().join("WORK%2Fx/s.jsonl"), "");
    assert_eq!(actions(&a.in_project("a/b-c").sync()), [Upload]);
    let report = a.with(|config| config.scope = Scope::All).sync();
    assert_eq!(actions(&report), [Upload; 2]);
    assert_eq!(report.level(), Level::Info);
    assert_notes(&report, "subfolders are not synced");
    assert_notes(&report, "\"WORK%2Fx\" has no label");
    assert_eq!(actions(&b.sync_with(Options::new().all(true))), [Download; 3]);
    for (there, n) in projects.map(|path| b.in_project(path)).iter().zip(0..) {
        assert_eq!(there.get(&format!("{n}.jsonl")), there.localised(header("same")));
    }
}

#[test]
pub fn a_flat_folder_is_grouped_by_header() {
    let (_root, a, b) = pair();
    write(&a.environment.pi_agent_dir().join("settings.json"), r#"{"sessionDir":"~/flat"}"#);
    a.put(FILE, session("a"));
    a.in_project("second").put("t.jsonl", header("t"));
    a.put("stray.jsonl", "not a session\n");
    assert_eq!(actions(&a.sync()), [Upload]);
    let report = a.sync_with(Options::new().all(true));
    assert_eq!(actions(&report), [Upload]);
    assert_notes(&report, "stray.jsonl was left out");
    b.sync_with(Options::new().all(true));
    b.append(FILE, &turns("b<a"));
    b.sync();
    a.sync();
    assert!(b.in_project("second").has("t.jsonl") && a.path(FILE).ends_with("flat/s.jsonl"));
    assert_eq!(a.ids(), ["a b"; 2]);
}

#[test]
fn names_that_differ_only_in_case_are_refused() {
    let (_root, a, _) = synced("a");
    let other = a.in_project("projects/Demo");
    other.put(FILE, session("a"));
    assert_fails(other.try_sync(), ErrorKind::Name, "differ only in case");
}

#[test]
fn only_what_changed_is_read() {
    let (_root, a, b) = synced("a");
    let read = Arc::new(Mutex::new(Vec::new()));
    let log = read.clone();
    let control = watching(move |call| {
        if let Call::Read(path) = call {
            log.lock().unwrap().extend(
                path.file_name()
                    .filter(|_| path.extension().is_some_and(|ending| ending == "jsonl"))
                    .map(|name| name.to_owned()),
            );
        }
        Ok(())
    });
    a.under(&control).sync();
    b.under(&control).sync();
    assert_eq!(*read.lock().unwrap(), [""; 0]);
    a.append(FILE, &turns("b<a"));
    a.under(&control).sync();
    let read = read.lock().unwrap();
    assert!(!read.is_empty() && read.iter().all(|name| name == FILE), "{read:?}");
}

#[test]
fn a_dry_run_gives_the_plan_and_writes_nothing() {
    let (root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.remove("other.jsonl");
    a.sync();
    b.append(FILE, &turns("c<a"));
    b.put("bad.jsonl", "?\n");
    let before = read_tree(root.path());
    let planned = b.sync_with(Options::new().dry_run(true));
    assert_eq!(read_tree(root.path()), before);
    assert_eq!(planned.changes.len(), 3);
    assert_eq!(planned.changes, b.sync().changes);
}

#[test]
pub fn an_open_session_is_uploaded_but_not_replaced() {
    let (_root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.sync();
    let marker = b.open(FILE);
    b.append(FILE, &turns("c<a"));
    assert_eq!(actions(&b.sync()), [Defer]);
    assert_eq!(b.ids(), ["a c", "a b c"]);
    b.append(FILE, &turns("d<c"));
    assert_eq!(actions(&b.sync()), [Defer]);
    assert_eq!(b.ids(), ["a c d", "a b c d"]);

    let own = Options::new().replace_open(b.path(FILE));
    // The same process has loaded the session a second time, and would not reload that one.
    let second = b.open(FILE);
    assert_eq!(actions(&b.sync_with(own.clone())), [Defer]);
    // A second Pi, on a machine that shares this folder.
    write(&second, format!(r#"{{"version":1,"pid":1,"host":"elsewhere","session":{:?}}}"#, b.path(FILE)));
    assert_eq!(actions(&b.sync_with(own.clone())), [Defer]);
    fs::remove_file(second).unwrap();
    assert_eq!(actions(&b.sync_with(Options::new().replace_open(a.path(FILE)))), [Defer]);
    assert_eq!(b.sync_with(own).replaced, [b.path(FILE)]);
    assert!(b.ids() == ["a b c d"; 2] && marker.exists());
}

#[test]
fn a_session_that_is_opened_or_grows_during_the_sync_is_not_replaced() {
    for grows in [false, true] {
        let (_root, a, b) = synced("a");
        a.append(FILE, &turns("b<a"));
        a.sync();
        let pi = b.clone();
        let once = std::sync::Once::new();
        let control = watching(move |call| {
            if matches!(call, Call::Rename(_, to) if to.ends_with("journal.json")) {
                once.call_once(|| if grows { pi.append(FILE, &turns("c<a")) } else { drop(pi.open(FILE)) });
            }
            Ok(())
        });
        assert_fails(b.under(&control).try_sync(), ErrorKind::Refused, "sync again");
        assert_eq!(b.ids(), [if grows { "a c" } else { "a" }, "a b"]);
    }
}

#[test]
fn a_history_that_git_doubled_becomes_one_again() {
    let (_root, a, b) = pair();
    let one = fixture("legacy/v1-after-open-1");
    let two = fixture("legacy/v1-after-open-2");
    a.put(FILE, fixture("legacy/v1"));
    a.sync();
    b.sync();
    a.put(FILE, &one);
    assert_eq!(actions(&a.sync()), [Upload]);
    assert_eq!(a.tombstones(), (0, 0));
    assert_eq!(a.syncer().deleted().unwrap().len(), 0);
    b.put(FILE, &two);
    write(&a.mirrored(FILE), portable([one, two.clone()].concat()));
    for machine in [&a, &b] {
        machine.sync();
        assert_eq!(machine.ids(), [ids(&two), ids(&two)]);
    }
}

#[test]
#[cfg(target_os = "linux")] // Its Pi is a link to `/bin/sh`.
fn a_pi_without_a_marker_may_have_any_session_of_its_project_open() {
    let (root, a, b) = synced("a");
    a.append(FILE, &turns("b<a"));
    a.put("new.jsonl", header("new"));
    a.sync();
    // A shell under Pi's name, which ends when its input does.
    std::os::unix::fs::symlink("/bin/sh", root.path().join("pi")).unwrap();
    fs::create_dir_all(b.environment.cwd()).unwrap();
    let mut command = std::process::Command::new(root.path().join("pi"));
    let piped = std::process::Stdio::piped;
    command.args(["-c", "echo; read line"]).current_dir(b.environment.cwd()).stdin(piped()).stdout(piped());
    let mut pi = command.spawn().unwrap();
    std::io::Read::read_exact(pi.stdout.as_mut().unwrap(), &mut [0]).unwrap();

    assert_eq!(actions(&b.sync()), [Download, Defer]);
    assert_eq!(b.ids(), ["a", "a b"]);
    pi.wait().unwrap();
    assert_eq!(actions(&b.sync()), [Download]);
}
