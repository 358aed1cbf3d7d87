//! `pwarc sessions`.

use std::fs;
use std::path::Path;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::read_tree;
use pwarc_testkit::sessions::{Agent, Sessions};

use crate::run::{Run, command, pwarc};

fn sessions(home: &Path, args: &str) -> Run {
    pwarc(home, &["sessions"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

fn listed(home: &Path, filters: &str) -> usize {
    sessions(home, format!("list --json {filters}").trim_end()).exits(0).json().as_array().unwrap().len()
}

#[test]
fn a_session_is_archived_found_read_restored_and_deleted() {
    let folder = scratch();
    let home = folder.path();
    let made = Sessions::new(1).count(6).agents(&Agent::ALL).between(1_600_000_000_000, 1_610_000_000_000);
    let made = made.write_home(home).unwrap();
    let pi = &made[0];
    let other_pi = &made[3].id;
    let claude = &made[1].id;
    let file = pwarc_testkit::join(home, &format!("{}/{}", pi.agent.root(), pi.path));

    assert_eq!(sessions(home, "status --json").exits(0).json()["candidates"].as_array().unwrap().len(), 2);
    sessions(home, "archive --dry-run").exits(0).says("would archive 2 sessions");
    assert_eq!(sessions(home, "archive --json").exits(0).json()["removed"], 2);
    sessions(home, "archive").exits(0).says("nothing is old or large enough");
    let filters = ["", "--archived", "--agent Claude", "--since 2020-12-01", "--before 2020-01-01", "--limit 1"];
    assert_eq!(filters.map(|filters| listed(home, filters)), [6, 2, 2, 2, 0, 1]);

    assert!(sessions(home, "search the --archived").exits(0).text().contains(&pi.id));
    sessions(home, "search no-such-word").exits(1).says("--all");
    assert!(sessions(home, &format!("show {}", &pi.id[..13])).exits(0).text().contains("== assistant"));
    assert_eq!(sessions(home, &format!("show {} --json", pi.id)).exits(0).json()["messages"][0]["role"], "user");
    assert_eq!(sessions(home, &format!("export {}", pi.id)).exits(0).stdout, pi.bytes());
    sessions(home, &format!("export {} --format md -o out.md", pi.id)).exits(0);
    sessions(home, &format!("export {} -o out.md", pi.id)).exits(2).says("--force");
    assert!(fs::read_to_string(home.join("out.md")).unwrap().contains("\n## User\n"));

    sessions(home, &format!("restore {} --dry-run", pi.id)).exits(0);
    assert!(!file.exists());
    assert_eq!(sessions(home, &format!("restore {} nobody", pi.id)).exits(1).text().trim_end(), file.to_str().unwrap());
    assert_eq!(fs::read(&file).unwrap(), pi.bytes());

    sessions(home, &format!("delete {other_pi}")).exits(2).says("--yes");
    sessions(home, &format!("delete {other_pi} --yes --dry-run")).exits(0);
    sessions(home, &format!("delete {other_pi} --yes")).exits(0).says("deleted 1 session");
    sessions(home, &format!("delete {claude} --yes")).exits(1).says("is live");
    sessions(home, &format!("hide {claude}")).exits(0);
    assert_eq!([listed(home, ""), listed(home, "--hidden")], [4, 5]);
    sessions(home, "cache --clear").exits(0);
    assert_eq!(sessions(home, "cache --json").exits(0).json()["cacheBytes"], 0);
}

#[test]
fn a_sessions_text_never_reaches_the_terminal_as_codes() {
    let folder = scratch();
    let home = folder.path();
    let codes = r"\u001b[2J\u009b\r";
    let file = format!(
        r#"{{"type":"session","id":"s{codes}","cwd":"/{codes}"}}
{{"type":"message","message":{{"role":"user","content":"needle {codes}x"}}}}
{{"type":"message","message":{{"role":"assistant","model":"{codes}","content":[{{"type":"toolCall","name":"{codes}","arguments":"needle {codes}x"}}]}}}}"#
    );
    fs::create_dir(home.join("flat")).and_then(|()| fs::write(home.join("flat/s.jsonl"), file)).unwrap();
    for args in ["list", "show s", "show s --all", "search needle --all", "archive s --dry-run"] {
        let run = sessions(home, &format!("{args} --sessions flat --store vault")).exits(0);
        assert!(
            run.text().contains(r"\u{1b}") && !(run.text() + &run.stderr).contains(['\x1b', '\u{9b}', '\r']),
            "{args}"
        );
    }
    let coloured = sessions(home, "search needle --sessions flat --color always").exits(0).text();
    assert!(coloured.contains("\x1b[1;31mneedle\x1b[0m") && !coloured.contains("\x1b[2J"));
}

#[test]
fn killed_processes_lose_nothing() {
    let folder = scratch();
    let home = folder.path();
    let made = Sessions::new(2).count(12).projects(4).write_home(home).unwrap();
    let root = home.join(Agent::Pi.root());
    let ids = made.iter().map(|session| &*session.id).collect::<Vec<_>>();
    let before = read_tree(&root);
    for round in 0..12 {
        let start = |action| {
            command(home, &["sessions", action])
                .args(&ids)
                .stderr(std::process::Stdio::null())
                .stdout(std::process::Stdio::null())
                .spawn()
        };
        let mut children = [start("archive").unwrap(), start("restore").unwrap(), start("archive").unwrap()];
        for child in &mut children {
            std::thread::sleep(std::time::Duration::from_millis(round * 4));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
    sessions(home, &format!("restore {}", ids.join(" "))).exits(0);
    let mut after = read_tree(&root);
    // An empty temporary file is spared for a minute, because its owner may be about to lock it.
    let is_temporary = |path: &str| Path::new(path).iter().any(pwarc_core::fs::is_temporary);
    after.retain(|path, bytes| !(bytes.is_empty() && is_temporary(path)));
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    assert!(after == before, "a session has changed");
    assert_eq!(listed(home, "--archived"), 0);
}

/// util-linux's `script` gives the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn delete_asks_on_a_terminal_and_takes_only_a_yes() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    let folder = scratch();
    let home = folder.path();
    let id = Sessions::new(1).count(1).each_bytes(0).write_home(home).unwrap().remove(0).id;
    sessions(home, &format!("archive {id}")).exits(0);
    // The byte 4 is Ctrl-D, and the byte 3 is Ctrl-C.
    for (typed, code) in [("\n", 1), ("no\n", 1), ("yes please\n", 1), ("\x04", 1), ("\x03", 130), (" Y\n", 0)] {
        let mut script = Command::new("/usr/bin/script");
        script.args(["-qec", &format!("exec \"$PWARC\" sessions delete {id}"), "/dev/null"]).env_clear();
        script.env("HOME", home).env("PWARC", env!("CARGO_BIN_EXE_pwarc"));
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut screen = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(screen.any(|line| line.contains(&id)) && screen.any(|line| line.contains("[y/N]")));
        let mut keys = child.stdin.take().unwrap();
        keys.write_all(typed.as_bytes()).unwrap();
        let shown: String = screen.collect();
        assert_eq!(child.wait().unwrap().code(), Some(code), "{typed:?}: {shown}");
        assert_eq!(listed(home, ""), usize::from(code != 0));
    }
}

#[cfg(windows)]
#[test]
fn resume_starts_the_script_of_npm_and_gives_it_only_plain_text() {
    let folder = scratch();
    let home = folder.path();
    let project = home.join("a & b");
    fs::create_dir(&project).unwrap();
    fs::write(home.join("claude.cmd"), "@echo %*>resumed.txt\r\n").unwrap();
    let resume = |id: &str| {
        let line = serde_json::json!({"type": "user", "uuid": "m", "sessionId": id, "cwd": project, "message": {"role": "user", "content": "hi"}});
        let transcripts = home.join(".claude/projects/p");
        fs::create_dir_all(&transcripts).unwrap();
        fs::write(transcripts.join(format!("{id}.jsonl")), format!("{line}\n")).unwrap();
        crate::run::finish(crate::run::command(home, &["sessions", "resume", id]).env("PATH", home))
    };
    resume("a&mkdir x").exits(0);
    assert_eq!(fs::read_to_string(project.join("resumed.txt")).unwrap().trim(), r#"--resume "a&mkdir x""#);
    assert!(!project.join("x").exists());
    resume("%PATH%").exits(2).says("is a script");
}
