//! `pwarc sync`, as the guide uses it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use agent_session::places::project_folder_name;
use serde_json::json;
use tempfile::TempDir;

use crate::run::{Run, command, finish};

const FILE: &str = "2026-01-01T00-00-00-000Z_abc123.jsonl";

/// A home folder with the project `~/app`.
struct Home(PathBuf);

impl Home {
    fn new(root: &TempDir, name: &str) -> Self {
        let home = pwarc_testkit::real_path(root.path()).join(name);
        fs::create_dir_all(home.join("app")).unwrap();
        fs::write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n").unwrap();
        Self(home)
    }

    fn pwarc(&self, args: &str) -> Run {
        finish(
            command(&self.0.join("app"), &args.split(' ').collect::<Vec<_>>())
                .env("HOME", &self.0)
                .env("USERPROFILE", &self.0),
        )
    }

    fn git(&self, args: &str) {
        let mut git = std::process::Command::new("git");
        let output = git.args(args.split(' ')).current_dir(&self.0).env("HOME", &self.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn session(&self) -> PathBuf {
        self.0.join(".pi/agent/sessions").join(project_folder_name(self.0.join("app").to_str().unwrap())).join(FILE)
    }

    fn begin(&self) {
        fs::create_dir_all(self.session().parent().unwrap()).unwrap();
        let header = json!({"type": "session", "version": 3, "id": "abc123", "timestamp": "2026-01-01T00:00:00Z", "cwd": self.0.join("app")});
        fs::write(self.session(), format!("{header}\n")).unwrap();
        self.say("a", None);
    }

    fn say(&self, id: &str, parent: Option<&str>) {
        let message = json!({"role": "user", "content": format!("said {id}")});
        let entry = json!({"type": "message", "id": id, "parentId": parent, "timestamp": "2026-01-01T00:00:01Z", "message": message});
        writeln!(fs::OpenOptions::new().append(true).open(self.session()).unwrap(), "{entry}").unwrap();
    }

    /// The session without its header.
    fn entries(&self) -> String {
        fs::read_to_string(self.session()).unwrap().split_once('\n').unwrap().1.to_owned()
    }
}

/// Two homes that share a plain folder, with one session in sync.
fn pair() -> (TempDir, Home, Home) {
    let root = pwarc_testkit::faults::scratch();
    let a = Home::new(&root, "alice");
    let b = Home::new(&root, "bob");
    a.begin();
    for home in [&a, &b] {
        home.pwarc("sync init ../../mirror --no-git").exits(0);
        home.pwarc("sync").exits(0);
    }
    (root, a, b)
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
#[ignore = "needs git"]
fn two_machines_meet_through_git() {
    let root = pwarc_testkit::faults::scratch();
    let a = Home::new(&root, "alice");
    let b = Home::new(&root, "bob");
    a.begin();
    a.pwarc("sync").exits(2).says("pwarc sync init");
    a.pwarc("sync init ~/mirror").exits(0).says("secret");
    assert!(a.pwarc("sync").exits(0).text().contains("Synced: 1 uploaded; commit "));
    b.git("clone -q ../alice/mirror mirror");
    b.pwarc("sync init ~/mirror").exits(0);
    b.pwarc("sync").exits(0);

    a.say("b", Some("a"));
    b.say("c", Some("a"));
    a.pwarc("sync").exits(0);
    b.pwarc("sync").exits(0);
    b.git("-C mirror pull -q --no-rebase --no-edit");
    let reply = b.pwarc("sync --json").exits(0).json();
    assert_eq!(&reply["replaced"], &json!([b.session()]));
    assert_eq!(&reply["level"], &json!("info"));
    a.git("-C mirror pull -q --no-rebase ../../bob/mirror");
    a.pwarc("sync").exits(0);
    assert_eq!(a.entries().lines().count(), 3);
    assert_eq!(a.entries(), b.entries());
    assert_eq!(a.pwarc("sync checkpoint --json").exits(0).json()["commit"], json!(null));
}

#[test]
fn on_obeys_the_configuration_and_is_quiet() {
    let (root, a, _) = pair();
    let silent = json!({"level": "info", "lines": [], "replaced": []});
    assert_eq!(Home::new(&root, "new").pwarc("sync --on shutdown --json").exits(0).json(), silent);
    assert_eq!(a.pwarc("sync --on shutdown --json").exits(0).json()["lines"], json!([]));
    a.say("b", Some("a"));
    assert_eq!(a.pwarc("sync --on startup --json").exits(0).json(), silent);
    assert_eq!(a.pwarc("sync --on shutdown --json").exits(0).json()["changes"][0]["action"], "upload");
}

#[test]
fn status_shows_every_setting() {
    let (_root, a, _) = pair();
    write(&a.0.join("app/.pi/extensions/pi-session-sync/config.json"), r#"{"scope":"all"}"#);
    let text = a.pwarc("sync status").exits(0).says("--trust-project").text();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "Name in mirror: HOME%2Fapp Mirror: ",
        &"/.pi/agent/sessions Layout: per-project".replace('/', std::path::MAIN_SEPARATOR_STR),
        "scope: current exclude: none requireGit: false gitFileLimitMiB: 100 syncOnStartup: false syncOnShutdown: true",
        "sameIdConflict: conflict deletionConflict: keep-modified initialize: merge",
        "Conflicts: 0 Deletions: 0 files, 0 entries",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert_eq!(a.pwarc("sync status --json --trust-project").exits(0).json()["scope"], "all");
}

#[test]
fn a_conflict_is_a_negative_answer_until_it_is_resolved() {
    let (_root, a, b) = pair();
    fs::write(a.session(), fs::read_to_string(a.session()).unwrap().replace("said a", "redacted")).unwrap();
    a.pwarc("sync").exits(0);
    b.say("b", Some("a"));
    b.pwarc("sync").exits(1).says("two different contents");
    let id = b.pwarc("sync conflicts --json").exits(1).json()["conflicts"][0]["id"].as_str().unwrap().to_owned();
    b.pwarc(&format!("sync resolve {id}")).exits(2);
    b.pwarc(&format!("sync --dry-run resolve {id} --external")).exits(2);
    assert_eq!(b.pwarc(&format!("sync resolve {id} --merge --json")).exits(2).json()["level"], "error");
    b.pwarc(&format!("sync resolve {id} --mirror --dry-run")).exits(0);
    assert_ne!(a.entries(), b.entries());
    b.pwarc(&format!("sync resolve {id} --external")).exits(0);
    assert_eq!(b.pwarc("sync conflicts").exits(0).text(), "No conflicts.\n");
    assert_eq!(b.entries(), a.entries());
}

#[test]
fn a_deletion_is_confirmed_and_undone() {
    let (_root, a, b) = pair();
    fs::remove_file(a.session()).unwrap();
    a.pwarc("sync").exits(0).says("--confirm-deletions");
    fs::remove_file(a.session()).unwrap();
    a.pwarc("sync --confirm-deletions").exits(0);
    b.pwarc("sync").exits(0).says("undelete");
    assert!(!b.session().exists());
    assert_eq!(b.pwarc("sync undelete").exits(0).text(), format!("{FILE}\n"));
    b.pwarc("sync undelete abc").exits(0);
    a.pwarc("sync").exits(0);
    assert_eq!(a.entries(), b.entries());
    a.pwarc("sync unlock").exits(2);
    assert_eq!(a.pwarc("sync unlock --force --git --json").exits(0).json()["removed"], false);
}

#[test]
fn prune_keeps_a_deleted_session_unless_everything_is_asked_for() {
    let (_root, a, _) = pair();
    a.say("b", Some("a"));
    a.pwarc("sync").exits(0);
    fs::remove_file(a.session()).unwrap();
    a.pwarc("sync --confirm-deletions").exits(0);
    let pruned = a.pwarc("sync prune --json").exits(0).json();
    assert_eq!(&pruned["removed"], &json!(1));
    assert_eq!(&pruned["kept"], &json!(1));
    assert!(a.pwarc("sync prune --everything --dry-run").exits(0).text().starts_with("Would remove 1 safety copy, "));
    assert_eq!(a.pwarc("sync undelete --json").exits(0).json()["deleted"], json!([FILE]));
    a.pwarc("sync prune --everything --all").exits(0);
    assert_eq!(a.pwarc("sync undelete --json").exits(0).json()["deleted"], json!([]));
}

#[test]
fn turns_in_the_store_are_synced_and_archiving_deletes_nothing() {
    let (_root, a, b) = pair();
    a.say("b", Some("a"));
    let entries = a.entries();
    a.pwarc("sessions archive abc123").exits(0);
    a.pwarc("sync --confirm-deletions").exits(0);
    b.pwarc("sync").exits(0);
    assert!(!a.session().exists());
    assert_eq!(b.entries(), entries);
    b.say("c", Some("b"));
    b.pwarc("sync").exits(0);
    a.pwarc("sync").exits(0);
    assert_eq!(a.entries(), b.entries());

    // It has come back, so removing it is a deletion.
    fs::remove_file(a.session()).unwrap();
    a.pwarc("sync --confirm-deletions").exits(0);
    b.pwarc("sync").exits(0);
    assert!(!b.session().exists());
}

#[test]
fn several_deletions_wait_for_a_confirmation_and_are_undone_together() {
    let (_root, a, b) = pair();
    let others = ["x1", "x2", "x3"].map(|id| {
        let path = a.session().with_file_name(format!("{id}.jsonl"));
        write(&path, &fs::read_to_string(a.session()).unwrap().replace("abc123", id));
        path
    });
    let sessions_of = |home: &Home| fs::read_dir(home.session().parent().unwrap()).unwrap().count();
    a.pwarc("sync").exits(0);
    others.iter().for_each(|path| fs::remove_file(path).unwrap());
    a.pwarc("sync --all").exits(0).says("--confirm-deletions");
    b.pwarc("sync").exits(0);
    assert_eq!(sessions_of(&b), 4);
    a.pwarc("sync --all --confirm-deletions").exits(0);
    b.pwarc("sync").exits(0);
    assert_eq!(sessions_of(&b), 1);
    b.pwarc("sync undelete x1 x3").exits(0);
    assert_eq!(sessions_of(&b), 3);
    b.pwarc("sync undelete --all").exits(0);
    assert_eq!(sessions_of(&b), 4);
}

#[test]
fn a_session_that_pi_web_packed_into_the_store_is_not_deleted() {
    let (_root, a, b) = pair();
    let package = a.0.join(".pi/agent/pwarc/state/archive/app-2026-01-0a0a0a0a.pwarc");
    fs::create_dir_all(package.parent().unwrap()).unwrap();
    let session = a.session();
    finish(&mut command(&a.0, &["pack", session.to_str().unwrap(), "-o", package.to_str().unwrap()])).exits(0);
    fs::remove_file(a.session()).unwrap();
    a.pwarc("sync --confirm-deletions").exits(0);
    b.pwarc("sync").exits(0);
    assert!(b.session().exists() && !a.session().exists());
}

#[test]
fn a_session_that_is_restored_from_the_store_outlives_an_earlier_deletion() {
    let (_root, a, b) = pair();
    a.pwarc("sessions archive abc123").exits(0);
    fs::remove_file(b.session()).unwrap();
    b.pwarc("sync --confirm-deletions").exits(0);
    a.pwarc("sessions restore abc123").exits(0);
    a.pwarc("sync").exits(0);
    b.pwarc("sync").exits(0);
    assert_eq!(a.entries(), b.entries());
}

#[test]
fn quitting_pi_in_an_excluded_project_is_silent_and_uploads_nothing() {
    let (root, a, _) = pair();
    let config = json!({"syncRoot": root.path().join("mirror"), "requireGit": false, "exclude": ["~/app"]});
    write(&a.0.join(".pi/agent/extensions/pi-session-sync/config.json"), &config.to_string());
    a.say("b", Some("a"));
    assert_eq!(a.pwarc("sync --on shutdown --json").exits(0).json()["lines"], json!([]));
    a.pwarc("sync").exits(2).says("exclude");
    a.pwarc("sync --all").exits(0);
    assert!(!fs::read_to_string(root.path().join("mirror/HOME%2Fapp").join(FILE)).unwrap().contains("said b"));
}

#[test]
#[cfg(unix)] // Windows has no limit on open files to lower.
fn many_projects_need_few_open_files() {
    let root = pwarc_testkit::faults::scratch();
    let a = Home::new(&root, "alice");
    for number in 0..100 {
        let cwd = format!("/p{number}");
        let header =
            json!({"type": "session", "version": 3, "id": "s", "timestamp": "2026-01-01T00:00:00Z", "cwd": cwd});
        write(&a.0.join(".pi/agent/sessions").join(project_folder_name(&cwd)).join(FILE), &format!("{header}\n"));
    }
    a.pwarc("sync init ~/mirror --no-git").exits(0);
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", r#"ulimit -n 64 && exec "$0" sync --all"#, env!("CARGO_BIN_EXE_pwarc")]);
    let output = shell.env_clear().env("HOME", &a.0).current_dir(&a.0).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("100 uploaded"), "{output:?}");
}

#[test]
#[cfg(unix)] // Windows allows no control character in a name.
fn a_file_name_stays_text() {
    let (_root, a, _) = pair();
    write(&a.session().with_file_name("\u{1b}[2J\n.jsonl"), "?\n");
    let run = a.pwarc("sync").exits(1);
    let shown = format!("{}{}{}", run.text(), run.stderr, a.pwarc("sync --json").json()["lines"][0].as_str().unwrap());
    assert!(!shown.contains('\u{1b}') && shown.matches(r"\u{1b}[2J\n.jsonl").count() == 3, "{shown}");
}
