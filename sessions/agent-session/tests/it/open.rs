//! Which sessions count as open.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_session::open::OpenSessions;
use agent_session::places::Environment;
use agent_session::{Agent, process};
use pwarc_core::Control;
use pwarc_core::json::{Json, Object};

/// Above the greatest id that any system hands out.
const NO_PID: u32 = 0x7fff_fff1;

struct Machine(tempfile::TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn environment(&self) -> Environment {
        Environment::new(self.0.path(), self.0.path())
    }

    fn session(&self) -> PathBuf {
        self.0.path().join("sessions/a.jsonl")
    }

    /// The marker of a live process for `session()`.
    fn marker(&self, pid: u32) -> Object<'static> {
        Object::new()
            .with("version", 1)
            .with("pid", pid)
            .with("host", self.environment().host().name().to_owned())
            .with("session", self.session().to_str().unwrap().to_owned())
    }

    fn mark(&self, marker: Object<'_>, age_hours: u64) {
        let path = self.environment().local_state_dir().join("open/1-a.json");
        put(&path, &Json::from(marker).to_string());
        let written = SystemTime::now() - Duration::from_secs(age_hours * 3600);
        fs::File::options().write(true).open(path).unwrap().set_modified(written).unwrap();
    }

    fn look(&self) -> OpenSessions {
        OpenSessions::of(Agent::Pi, &self.environment(), &Control::new()).unwrap()
    }
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_marker_counts_while_its_process_may_live() {
    let machine = Machine::new();
    let pid = std::process::id();
    let live = || machine.marker(pid);
    let dead = || machine.marker(NO_PID);
    let mut cases = vec![
        ("live, however old", live(), 900, true),
        ("of a later version", live().with("version", 2), 0, true),
        ("ended", dead(), 0, false),
        ("of no session", live().with("session", Json::Null), 0, false),
        ("recent, on another host", dead().with("host", "far"), 23, true),
        ("left by another host", live().with("host", "far"), 25, false),
    ];
    if let Some(start) = process::start_token(pid) {
        cases.push(("its id was reused", live().with("processStart", "earlier"), 0, false));
        cases.push(("its host was renamed", live().with("host", "far").with("processStart", start), 25, true));
    }
    if process::pid_namespace().is_some() {
        cases.push(("in a container", dead().with("pidNamespace", "pid:[1]"), 0, true));
    }
    for (what, marker, age_hours, open) in cases {
        machine.mark(marker, age_hours);
        assert_eq!(machine.look().is_open(&machine.session()), open, "{what}");
        assert!(!machine.look().is_open(&machine.0.path().join("a.jsonl")), "{what}");
    }
}

#[test]
fn an_empty_marker_is_stale_and_an_unreadable_one_is_an_error() {
    let machine = Machine::new();
    put(&machine.environment().local_state_dir().join("open/1-a.json"), "");
    assert!(!machine.look().is_open(&machine.session()));
    let failing = pwarc_testkit::faults::watching(|call| match call {
        pwarc_core::fs::Call::Open(path) if path.ends_with("1-a.json") => Err(std::io::Error::other("denied")),
        _ => Ok(()),
    });
    assert!(
        OpenSessions::of(Agent::Pi, &machine.environment(), &failing).unwrap_err().to_string().contains("1-a.json")
    );
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn a_session_is_open_under_every_name_of_its_folder() {
    let machine = Machine::new();
    put(&machine.session(), "");
    std::os::unix::fs::symlink("sessions", machine.0.path().join("link")).unwrap();
    machine.mark(machine.marker(std::process::id()), 0);
    assert!(machine.look().is_open(&machine.0.path().join("link/a.jsonl")));
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn each_marker_is_one_use_through_any_link() {
    let machine = Machine::new();
    put(&machine.session(), "");
    std::os::unix::fs::symlink("sessions", machine.0.path().join("link")).unwrap();
    std::os::unix::fs::symlink("a.jsonl", machine.0.path().join("sessions/b.jsonl")).unwrap();
    for (index, name) in ["link/a.jsonl", "sessions/b.jsonl", "sessions/a.jsonl"].iter().enumerate() {
        let mut marker = machine.marker(std::process::id());
        marker.set("session", machine.0.path().join(name).to_str().unwrap().to_owned());
        let path = machine.environment().local_state_dir().join(format!("open/1-{index}.json"));
        put(&path, &Json::from(marker).to_string());
        let open = machine.look();
        assert_eq!(open.uses(&machine.session()).count(), index + 1, "{name}");
        assert_eq!(open.holders(&machine.session()).count(), 1, "{name}");
    }
}

/// Whether a pid file with these fields, written `age_hours` ago, holds its transcript open.
fn claude_code_holds(pid: u32, fields: &str, age_hours: u64) -> bool {
    let machine = Machine::new();
    let path = machine.0.path().join(format!(".claude/sessions/{pid}.json"));
    put(&path, &format!(r#"{{"pid":{pid},"sessionId":"s"{fields}}}"#));
    let written = SystemTime::now() - Duration::from_secs(age_hours * 3600);
    fs::File::options().write(true).open(path).unwrap().set_modified(written).unwrap();
    let open = OpenSessions::of(Agent::Claude, &machine.environment(), &Control::new()).unwrap();
    assert!(!open.is_open(Path::new("/projects/-a/other.jsonl")));
    open.is_open(Path::new("/projects/-a/s.jsonl"))
}

#[test]
fn claude_code_holds_the_transcript_that_its_pid_file_names() {
    assert!(claude_code_holds(std::process::id(), "", 900));
    assert!(!claude_code_holds(NO_PID, "", 0));
}

#[cfg(target_os = "linux")] // Both come from `/proc`.
#[test]
fn a_pid_of_claude_code_is_judged_by_its_domain_and_start_time() {
    let pid = std::process::id();
    let machine_id = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let here = format!(r#","pidDomain":"linux:{}:{}""#, machine_id.trim(), process::pid_namespace().unwrap());
    let token = process::start_token(pid).unwrap();
    let start = token.rsplit(':').next().unwrap();
    assert!(claude_code_holds(pid, &format!(r#"{here},"procStart":"{start}""#), 900));
    assert!(!claude_code_holds(pid, &format!(r#"{here},"procStart":"1{start}""#), 0));

    let container = r#","pidDomain":"linux:other:pid:[1]","procStart":"5""#;
    assert!(claude_code_holds(NO_PID, container, 23));
    assert!(!claude_code_holds(pid, container, 25));
}

#[cfg(target_os = "linux")] // Only `/proc` shows the open files of other processes.
#[test]
fn a_file_that_any_process_has_open_is_open_for_every_agent() {
    let machine = Machine::new();
    put(&machine.session(), "");
    let namesake = machine.0.path().join("a.jsonl");
    put(&namesake, "");
    let output = fs::File::options().append(true).open(machine.session()).unwrap();
    let mut cat = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).stdout(output).spawn().unwrap();
    for &agent in Agent::ALL {
        let open = OpenSessions::of(agent, &machine.environment(), &Control::new()).unwrap();
        assert!(open.holders(&machine.session()).any(|holder| holder.pid == cat.id()));
        assert!(!open.is_open(&namesake));
    }
    cat.wait().unwrap();
}

#[test]
fn codex_and_we_exclude_each_other_from_a_thread() {
    let machine = Machine::new();
    let environment = machine.environment();
    let control = Control::new();
    let codex = Agent::Codex.files();
    let lock_file = machine.0.path().join(".codex/thread-writer-locks/t.lock");
    assert!(!codex.is_locked("t", &environment, &control).unwrap());
    assert!(!machine.0.path().join(".codex").exists());

    let hold = codex.hold_closed(&["t"], &environment, &control).unwrap().unwrap();
    assert!(fs::File::create(&lock_file).unwrap().try_lock().is_err());
    drop(hold);
    assert!(!lock_file.exists());

    let theirs = fs::File::create(&lock_file).unwrap();
    theirs.lock().unwrap();
    assert!(codex.is_locked("t", &environment, &control).unwrap());
    assert!(codex.hold_closed(&["other", "t"], &environment, &control).unwrap().is_none());
    pwarc_testkit::open_files::unlock(&theirs);
    assert!(!codex.is_locked("t", &environment, &control).unwrap());
}

#[cfg(target_os = "linux")] // Its Pi is a link to `/bin/sh`. Windows has a test of its own below.
#[test]
fn a_running_pi_is_found_by_its_working_directory() {
    let machine = Machine::new();
    let project = machine.0.path();
    let program = project.join("pi");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut command = std::process::Command::new(program);
    let mut pi = command.current_dir(project).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let eventually = |holds: &dyn Fn(OpenSessions) -> bool| {
        (0..500).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            holds(machine.look())
        })
    };
    let pid = pi.id();
    assert!(eventually(&|open| open.unmarked_in(project) == Some(pid)));
    assert_eq!(machine.look().running_in(&project.join("other")), None);

    machine.mark(machine.marker(pid), 0);
    assert_eq!((machine.look().running_in(project), machine.look().unmarked_in(project)), (Some(pid), None));

    // It has ended even before its parent has collected it.
    pi.kill().unwrap();
    assert!(eventually(&|open| open.running_in(project).is_none() && !open.is_open(&machine.session())));
    pi.wait().unwrap();
}

#[cfg(windows)]
#[test]
fn a_rollout_that_any_process_writes_to_is_open() {
    let machine = Machine::new();
    put(&machine.session(), "");
    let open = OpenSessions::of(Agent::Codex, &machine.environment(), &Control::new()).unwrap();
    let _reader = fs::File::open(machine.session()).unwrap();
    assert!(!open.is_open(&machine.session()));
    let _writer = fs::File::options().append(true).open(machine.session()).unwrap();
    assert!(open.is_open(&machine.session()));
}

#[cfg(windows)]
#[test]
fn a_node_that_runs_the_script_of_pi_is_found_by_its_working_directory() {
    use std::process::{Command, Stdio};
    let machine = Machine::new();
    let project = machine.0.path().join("Project");
    fs::create_dir(&project).unwrap();
    let script = r"C:\npm\node_modules\@earendil-works\pi-coding-agent\dist\bundle\cli.js";
    let mut command = Command::new("cmd.exe");
    command.args(["/k", "echo", script]).current_dir(&project).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut pi = command.spawn().unwrap();
    std::io::Read::read_exact(pi.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let open = machine.look();
    pi.kill().unwrap();
    pi.wait().unwrap();
    assert_eq!(open.running_in(&project), Some(pi.id()));
    assert_eq!(open.running_in(project.to_str().unwrap().to_lowercase().as_ref()), Some(pi.id()));
    assert_eq!(open.running_in(machine.0.path()), None);
    assert!(!process::is_alive(pi.id()));
}
