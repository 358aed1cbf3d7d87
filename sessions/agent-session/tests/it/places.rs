//! Where sessions are found.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use agent_session::Agent;
use agent_session::files::{CompanionFolder, Naming};
use agent_session::open::OpenSessions;
use agent_session::places::*;
use pwarc_core::Control;

fn put(root: &Path, path: &str, text: &str) {
    pwarc_testkit::write_tree(root, &[(path.to_owned(), text.into())].into());
}

fn names(root: &Path, files: Vec<SessionFile>) -> Vec<String> {
    files.iter().map(|file| file.path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/")).collect()
}

#[test]
fn project_folders_are_named_as_pi_names_them() {
    for (cwd, name) in [
        ("/home/alice/my app", "--home-alice-my app--"),
        ("/home/alice/温度.v2/", "--home-alice-温度.v2--"),
        ("/", "----"),
        ("/a:b\\c", "--a-b-c--"),
        (r"C:\Users\a\p", "--C--Users-a-p--"),
        (r"C:\", "--C----"),
        (r"\\srv\share\p", "---srv-share-p--"),
    ] {
        assert_eq!(project_folder_name(cwd), name);
        assert!(is_project_folder_name(name.as_ref()));
    }
    assert!(!is_project_folder_name("---".as_ref()));
}

#[test]
fn each_source_of_the_sessions_root_outranks_the_one_before() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let mut environment = Environment::new(home, home.join("work"));
    let check = |environment: &Environment, path: &str, layout| {
        assert_eq!(environment.pi_sessions(&Control::new()).unwrap(), SessionsRoot::new(home.join(path), layout));
    };
    check(&environment, ".pi/agent/sessions", Layout::PerProject);
    environment = environment.with_vars([("PI_CODING_AGENT_DIR", "~/pi"), ("PI_CODING_AGENT_SESSION_DIR", "")]);
    check(&environment, "pi/sessions", Layout::PerProject);
    put(home, "pi/settings.json", "\u{FEFF}{\r\n  \"sessionDir\": \"~/global\"\r\n}\r\n");
    put(home, "work/.pi/settings.json", "\n");
    check(&environment, "global", Layout::Flat);
    put(home, "work/.pi/settings.json", r#"{"sessionDir":""}"#);
    check(&environment, "pi/sessions", Layout::PerProject);
    put(home, "work/.pi/settings.json", r#"{"sessionDir":"./here"}"#);
    check(&environment, "work/here", Layout::Flat);
    check(&environment.with_vars([("PI_CODING_AGENT_SESSION_DIR", "../~x")]), "~x", Layout::Flat);
}

#[test]
fn settings_that_cannot_be_understood_are_named() {
    let home = tempfile::tempdir().unwrap();
    for text in ["{\"sessionDir\":", "[]", "{\"sessionDir\":7}"] {
        put(home.path(), ".pi/agent/settings.json", text);
        let error = Environment::new(home.path(), home.path()).pi_sessions(&Control::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(error.to_string().contains("settings.json"), "{error}");
    }
}

#[test]
fn pi_sessions_are_listed_in_both_layouts() {
    let root = tempfile::tempdir().unwrap();
    let control = Control::new();
    let root = root.path();
    for path in ["--a--/1.jsonl", "--a--/.2.jsonl", "--a--/3.tmp", "--a--/1/tasks/4.jsonl", "--b--/5.jsonl"] {
        put(root, path, "x");
    }
    fs::create_dir(root.join("--b--/folder.jsonl")).unwrap();
    let nested = SessionsRoot::detect(root, &control).unwrap();
    assert_eq!(nested.layout(), Layout::PerProject);
    assert_eq!(names(root, nested.list(&control).unwrap()), ["--a--/.2.jsonl", "--a--/1.jsonl", "--b--/5.jsonl"]);

    let flat = SessionsRoot::detect(root.join("--a--"), &control).unwrap();
    assert_eq!((flat.layout(), flat.folder_for("/any")), (Layout::Flat, root.join("--a--")));
    assert_eq!(names(flat.path(), flat.list(&control).unwrap()), [".2.jsonl", "1.jsonl"]);
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn links_are_followed_and_each_file_is_listed_once() {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join("sessions");
    put(&root, "--b--/1.jsonl", "x");
    put(home.path(), "elsewhere/2.jsonl", "x");
    put(home.path(), "3.txt", "xyz");
    for (target, link) in [
        ("--b--", "--a--"),
        ("../elsewhere", "--c--"),
        ("gone", "--d--"),
        ("1.jsonl", "--b--/again.jsonl"),
        ("../../3.txt", "--b--/3.jsonl"),
        ("../../3.txt", "--b--/4.jsonl"),
        ("gone", "--b--/5.jsonl"),
    ] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    let files = SessionsRoot::new(&root, Layout::PerProject).list(&Control::new()).unwrap();
    assert!(files.iter().map(|file| file.is_link).eq([false, true, true, false]) && files[1].stat.len == 3);
    assert_eq!(names(&root, files), ["--b--/1.jsonl", "--b--/3.jsonl", "--b--/5.jsonl", "--c--/2.jsonl"]);

    put(home.path(), ".claude/projects/-a/6.jsonl", "x");
    std::os::unix::fs::symlink("../../elsewhere", home.path().join(".claude/projects/-b")).unwrap();
    let files = Environment::new(home.path(), home.path()).session_files(Agent::Claude, &Control::new()).unwrap();
    assert_eq!(names(&home.path().join(".claude/projects"), files), ["-a/6.jsonl", "-b/2.jsonl"]);
}

#[test]
fn other_agents_sessions_are_listed_without_their_companions() {
    let home = tempfile::tempdir().unwrap();
    let control = Control::new();
    let home = home.path();
    let environment = Environment::new(home, home).with_vars([("CODEX_HOME", "cx")]);
    let claude_code = [".claude/projects/-a/1.jsonl"];
    let codex = ["cx/archived_sessions/rollout-1.jsonl", "cx/sessions/2026/03/02/rollout-2.jsonl.zst"];
    let others = [".claude/history.jsonl", ".claude/projects/-a/1/subagents/2.jsonl", "cx/history.jsonl"];
    claude_code.iter().chain(&codex).chain(&others).for_each(|path| put(home, path, "x"));
    assert_eq!(names(home, environment.session_files(Agent::Claude, &control).unwrap()), claude_code);
    assert_eq!(names(home, environment.session_files(Agent::Codex, &control).unwrap()), codex);
}

#[test]
fn a_long_project_gets_the_hash_that_claude_code_gives_it() {
    let environment = Environment::new("/h", "/h");
    let folder = |project: &str| {
        let folder = Agent::Claude.files().folder_for("s.jsonl".as_ref(), Some(project), &environment, &Control::new());
        folder.unwrap().unwrap().file_name().unwrap().to_str().unwrap().to_owned()
    };
    assert_eq!(folder("/a/café 😀/b_c"), "-a-caf-----b-c");
    assert_eq!(folder(&format!("/{}", "a".repeat(199))).len(), 200);
    assert_eq!(folder(&format!("/😀/{}", "a".repeat(210))), format!("----{}-h5rybn", "a".repeat(196)));
}

#[test]
fn a_rollout_goes_to_the_day_in_its_name() {
    let codex = Agent::Codex.files();
    let name = Path::new("rollout-2026-03-01T23-50-00-thread_page.jsonl.zst");
    let folder = codex.folder_for(name, None, &Environment::new("/h", "/h"), &Control::new()).unwrap();
    assert_eq!(folder.unwrap(), Path::new("/h/.codex/sessions/2026/03/01"));
    assert_eq!(codex.id_in_name(name), "thread");
    assert_eq!(codex.page_in_name(name).unwrap(), "page");
}

#[test]
fn a_gemini_chat_is_found_with_its_project_and_goes_back_to_it() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let control = Control::new();
    let environment = Environment::new("/nobody", "/").with_vars([("GEMINI_CLI_HOME", home)]);
    let gemini = Agent::Gemini.files();
    let chat = ".gemini/tmp/app/chats/session-2027-01-02T15-39-97ff1f34.jsonl";
    put(home, chat, "x");
    put(home, ".gemini/tmp/app/tool-outputs/other.jsonl", "x");
    put(home, ".gemini/tmp/app/.project_root", "\u{FEFF}/home/ann/app\r\n");
    put(home, ".gemini/projects.json", r#"{"projects":{"/home/ann/app":"app"}}"#);
    assert_eq!(names(home, environment.session_files(Agent::Gemini, &control).unwrap()), [chat]);
    assert_eq!(gemini.project_beside(&home.join(chat), &control).unwrap().unwrap(), "/home/ann/app");

    let started = pwarc_core::time::parse_iso("2027-01-02T15:39:33Z").unwrap();
    let name = gemini.file_name(Naming { id: "97ff1f34-aa39", old_name: None, started });
    let folder = gemini.folder_for(&name, Some("/home/ann/app"), &environment, &control).unwrap().unwrap();
    assert_eq!(folder.join(name), home.join(chat));

    let cleanup_days = || gemini.cleanup_age(&environment, &control).map(|age| age.as_secs() / 86_400);
    assert_eq!(cleanup_days(), Some(30));
    put(home, ".gemini/settings.json", r#"{"general":{"sessionRetention":{"maxAge":"2w"}}}"#);
    assert_eq!(cleanup_days(), Some(14));
    put(home, ".gemini/settings.json", r#"{"general":{"sessionRetention":{"enabled":false}}}"#);
    assert_eq!(cleanup_days(), None);
}

#[test]
fn a_copilot_session_is_its_folder_without_the_locks() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let control = Control::new();
    let environment = Environment::new(home, home);
    let copilot = Agent::Copilot.files();
    let log = ".copilot/session-state/s1/events.jsonl";
    let lock = format!("inuse.{}.lock", std::process::id());
    put(home, log, "x");
    put(home, &format!(".copilot/session-state/s1/{lock}"), "");
    assert_eq!(names(home, environment.session_files(Agent::Copilot, &control).unwrap()), [log]);

    let log = home.join(log);
    assert_eq!(copilot.id_in_name(&log), "s1");
    assert_eq!(copilot.companion_folder(&log), Some(CompanionFolder::Own(home.join(".copilot/session-state/s1"))));
    assert_eq!(copilot.companion_folder(&home.join(".copilot/session-state/events.jsonl")), None);
    let candidates = ["events.jsonl", &lock, ".workspace-fork.lock", "workspace.yaml", "Cargo.lock"];
    assert_eq!(candidates.map(|name| copilot.is_companion_name(name.as_ref())), [false, false, false, true, true]);
    assert!(OpenSessions::of(Agent::Copilot, &environment, &control).unwrap().is_open(&log));

    for (workspace, name) in [
        (&*crate::support::fixture_text("copilot/workspace.yaml"), Some("My named session")),
        ("\u{FEFF}id: s1\r\nname: 'Ann''s: plan'\r\n", Some("Ann's: plan")),
        ("other:\n  name: no\nsummary: |-\n  Two\n  lines\n", Some("Two lines")),
        ("name:\nid: s1\n", None),
        ("name: \"torn", None),
    ] {
        put(home, ".copilot/session-state/s1/workspace.yaml", workspace);
        assert_eq!(copilot.session_names(&environment, &control).unwrap().get("s1").map(String::as_str), name);
    }
}
