//! Which sessions count as open.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_session::open::OpenSessions;
use agent_session::places::Environment;
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, process};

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
        OpenSessions::look(&self.environment(), &Control::new()).unwrap()
    }
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_marker_counts_while_its_process_may_live() {
    let (machine, pid) = (Machine::new(), std::process::id());
    let (live, dead) = (|| machine.marker(pid), || machine.marker(NO_PID));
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
    assert!(OpenSessions::look(&machine.environment(), &failing).unwrap_err().to_string().contains("1-a.json"));
}

#[cfg(unix)]
#[test]
fn a_session_is_open_under_every_name_of_its_folder() {
    let machine = Machine::new();
    put(&machine.session(), "");
    std::os::unix::fs::symlink("sessions", machine.0.path().join("link")).unwrap();
    machine.mark(machine.marker(std::process::id()), 0);
    assert!(machine.look().is_open(&machine.0.path().join("link/a.jsonl")));
}

#[test]
fn claude_code_holds_the_transcript_that_its_pid_file_names() {
    let machine = Machine::new();
    for (pid, id) in [(std::process::id(), "live"), (NO_PID, "ended")] {
        let path = machine.environment().claude_code_dir().join(format!("sessions/{pid}.json"));
        put(&path, &format!(r#"{{"pid":{pid},"sessionId":"{id}","cwd":"/a"}}"#));
    }
    assert!(machine.look().is_open(Path::new("/projects/-a/live.jsonl")));
    assert!(!machine.look().is_open(Path::new("/projects/-a/ended.jsonl")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_running_pi_is_found_by_its_working_directory() {
    let machine = Machine::new();
    let (project, program) = (machine.0.path(), machine.0.path().join("pi"));
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut command = std::process::Command::new(program);
    let mut pi = command.current_dir(project).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let eventually = |holds: &dyn Fn(OpenSessions) -> bool| {
        (0..500).any(|_| holds(machine.look()) || (std::thread::sleep(Duration::from_millis(10)), false).1)
    };
    let pid = pi.id();
    assert!(eventually(&|open| open.unmarked_pi_in(project) == Some(pid)));
    assert_eq!(machine.look().pi_in(&project.join("other")), None);

    machine.mark(machine.marker(pid), 0);
    assert_eq!((machine.look().pi_in(project), machine.look().unmarked_pi_in(project)), (Some(pid), None));

    // It has ended even before its parent has collected it.
    pi.kill().unwrap();
    assert!(eventually(&|open| open.pi_in(project).is_none() && !open.is_open(&machine.session())));
    pi.wait().unwrap();
}
