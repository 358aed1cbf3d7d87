//! Where a restored session goes, and that its agent can resume it there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use agent_session::places::project_folder_name;
use pwarc_store::{ArchiveOptions, Control, Filter, RestoreOptions};
use pwarc_testkit::{read_tree, write_tree};

use crate::home::{DAY, Home, TRANSCRIPT_ID, ids, pi_session, write_old};

/// An absolute path of this system, at which there is nothing.
const NEW: &str = if cfg!(windows) { r"C:\new" } else { "/new" };

fn project_in(home: &Home) -> String {
    pwarc_testkit::real_path(&home.path).join("my garden").to_str().unwrap().to_owned()
}

fn pi_file(home: &Home, project: &str) -> PathBuf {
    home.store.sessions_root().join(project_folder_name(project)).join("s.jsonl")
}

/// Archives the session `s` of `project` on one machine, and gives another machine that has that store.
fn machine_with_store_of(old: &Home, project: &str) -> Home {
    write_old(&pi_file(old, project), pi_session("s", project, UNIX_EPOCH + DAY, "hi"), UNIX_EPOCH + DAY);
    old.archive_due();
    let new = Home::new();
    write_tree(new.store.root(), &read_tree(old.store.root()));
    new
}

#[test]
fn a_project_below_the_old_home_moves_below_this_one_and_stays_there() {
    let old = Home::new();
    let new = machine_with_store_of(&old, &project_in(&old));
    let project = project_in(&new);
    assert_eq!(new.store.list(&Filter::new().project(project.clone()), &Control::new()).unwrap().sessions.len(), 1);

    for _ in 0..2 {
        let restored = new.restore("s").restored.remove(0);
        assert_eq!(restored.path, pi_file(&new, &project));
        let line = restored.resume.unwrap().to_string();
        let pi = format!("pi --session '{}'", restored.path.display());
        let in_powershell = format!("cd -LiteralPath '{project}'; if ($?) {{ {pi} }}");
        assert_eq!(line, if cfg!(windows) { in_powershell } else { format!("cd '{project}' && {pi}") });
        assert_eq!(new.find("s").cwd.as_ref(), Some(&project));
        assert_eq!(new.archive(ArchiveOptions::new().ids(["s"])).removed, 1);
    }
}

#[test]
fn the_longest_map_that_fits_moves_any_other_project() {
    let new = machine_with_store_of(&Home::new(), "/srv/old/app");
    let options = RestoreOptions::new().map("/srv", "/wrong").map("/srv/old", NEW).map("/srv/old/ap", "/wrong");
    let report = new.store.restore(&["s"], options, &Control::new()).unwrap();
    assert_eq!(report.restored[0].path, pi_file(&new, &format!("{NEW}/app")));
}

#[test]
fn a_project_that_is_only_at_its_old_path_stays_there() {
    let old = Home::new();
    let project = project_in(&old);
    fs::create_dir(&project).unwrap();
    let new = machine_with_store_of(&old, &project);
    assert_eq!(new.restore("s").restored[0].path, pi_file(&new, &project));
}

#[test]
fn every_file_of_claude_code_gets_a_time_that_its_cleanup_spares() {
    let home = Home::new();
    let transcript = home.add_transcript("/w", &["one"]);
    let result = transcript.with_extension("").join("tool-results/a.txt");
    write_old(&result, "long", UNIX_EPOCH + DAY);
    let is_new = |path: &Path| fs::metadata(path).unwrap().modified().unwrap() > SystemTime::now() - DAY;
    // First the old files are still there, and then they are gone.
    for keep in [true, false] {
        home.archive(ArchiveOptions::new().ids([TRANSCRIPT_ID]).keep(keep));
        home.restore(TRANSCRIPT_ID);
        assert!(is_new(&transcript) && is_new(&result));
        assert_eq!(home.list(None).len(), 1);
    }
}

#[test]
fn a_restored_session_is_not_due_at_the_next_pass() {
    let home = Home::new();
    home.add("s", "a", 100, "hi");
    home.archive_due();
    home.restore("s");
    assert_eq!(home.archive_due().candidates, 0);
    assert_eq!(home.archive(ArchiveOptions::new().max_size_mb(0.0)).candidates, 0);
    assert_eq!(home.archive(ArchiveOptions::new().age_days(0.0)).removed, 1);
}

#[test]
fn a_changed_path_or_id_in_a_manifest_is_checked_against_the_session_itself() {
    let folder = |project| if cfg!(windows) { format!(r"\\--{project}--\\") } else { format!("/--{project}--/") };
    let changes = [(folder("app1"), folder("app3")), (r#""sessionId":"pump""#.into(), r#""sessionId":"pulp""#.into())];
    for (right, wrong) in changes {
        let home = Home::new();
        let path = home.add("pump", "app1", 100, "hi");
        home.add("other", "app3", 1, "hi");
        let package = home.package_path(&home.archive_due().packages[0].0);
        home.remove_parity();
        let mut bytes = fs::read(&package).unwrap();
        let at = memchr::memmem::find(&bytes, right.as_bytes()).unwrap();
        bytes[at..at + wrong.len()].copy_from_slice(wrong.as_bytes());
        fs::write(&package, bytes).unwrap();

        assert!(!home.store.verify(&Control::new()).unwrap().is_sound());
        assert_eq!(home.restore("pump").restored[0].path, path);
    }
}

#[test]
fn a_session_that_lay_in_the_folder_of_another_project_returns_there() {
    let home = Home::new();
    let path = home.path_of("imported", "b");
    write_old(&path, pi_session("imported", "/a", UNIX_EPOCH + DAY, "hi"), UNIX_EPOCH + DAY);
    home.archive_due();
    assert_eq!(home.restore("imported").restored[0].path, path);
}

#[test]
fn a_plan_does_no_more_than_it_says() {
    let home = Home::new();
    let control = Control::new();
    home.add("planned", "a", 100, "hi");
    let plan = home.store.plan_archive(&ArchiveOptions::new(), &control).unwrap();
    home.add("later", "a", 100, "hi");
    assert_eq!(ids(&home.store.apply_archive(plan, &control).unwrap().archived), ["planned"]);

    let plan = home.store.plan_delete(&["planned"], &control).unwrap();
    let path = home.add("planned", "a", 100, "another version");
    home.archive_due();
    assert_eq!(home.store.apply_delete(plan, &control).unwrap().deleted.len(), 1);
    assert_eq!(home.find("planned").title.unwrap(), "another version");

    let plan = home.store.plan_restore(&["planned"], None, &control).unwrap();
    fs::write(&path, "notes").unwrap();
    assert_eq!(home.store.apply_restore(plan, &control).unwrap().failed.len(), 1);
    assert_eq!(fs::read(&path).unwrap(), b"notes");
}

#[test]
fn a_session_that_is_live_stays_in_its_project_and_a_map_says_so() {
    let home = Home::new();
    home.add_transcript("/old", &["one"]);
    home.archive(ArchiveOptions::new().ids([TRANSCRIPT_ID]));
    let restore_into = |project: &str| {
        home.store.restore(&[TRANSCRIPT_ID], RestoreOptions::new().map("/old", project), &Control::new()).unwrap()
    };
    let path = restore_into(NEW).restored.remove(0).path;
    assert!(restore_into("/third").failed[0].error.to_string().contains("archive it"));

    let again = home.restore(TRANSCRIPT_ID).restored.remove(0);
    assert_eq!(again.path, path);
    assert_eq!(again.resume.unwrap().directory.unwrap(), Path::new(NEW));
    assert_eq!(home.find(TRANSCRIPT_ID).cwd.unwrap(), NEW);
}

#[test]
fn a_project_of_windows_is_found_and_mapped_in_any_spelling() {
    let new = machine_with_store_of(&Home::new(), r"d:\work\App");
    let listed = |project: &str| new.store.list(&Filter::new().project(project.to_owned()), &Control::new()).unwrap();
    assert_eq!([r"D:\Work", "d:/work/app", r"\\?\D:\", r"D:\wor"].map(|one| listed(one).sessions.len()), [1, 1, 1, 0]);
    let report = new.store.restore(&["s"], RestoreOptions::new().map("D:/WORK", NEW), &Control::new()).unwrap();
    assert_eq!(report.restored[0].path, pi_file(&new, &format!("{NEW}/App")));
}

#[test]
fn a_session_comes_back_although_its_project_has_a_name_that_windows_forbids() {
    let old = Home::new();
    let session = pi_session("s", "/srv/why?", UNIX_EPOCH + DAY, "hi");
    write_old(&old.path_of("s", "srv-why"), &session, UNIX_EPOCH + DAY);
    old.archive_due();
    let new = Home::new();
    write_tree(new.store.root(), &read_tree(old.store.root()));
    assert_eq!(fs::read_to_string(&new.restore("s").restored[0].path).unwrap(), session);
    assert!(new.find("s").archived.is_none());
}
