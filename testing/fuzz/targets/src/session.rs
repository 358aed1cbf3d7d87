//! The readers of agent-session.

use std::fs;
use std::io::BufReader;
use std::path::Path;

use agent_session::open::OpenSessions;
use agent_session::places::Environment;
use agent_session::{Branch, Detail, HEAD_LEN, Lines, Scanner, Summary, Transcript, identify, split_lines};
use archive_record::{ArchiveRecord, Change, LocalLock, State};
use pwarc_core::Digest;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::sessions::{Agent, Sessions};

use crate::{SEPARATOR, control, fixtures, split};

/// Checks that any bytes can be read as a session without an error, and that the streaming readers agree with those
/// that take the whole file.
pub fn session(input: &[u8]) {
    let path = Path::new("name.jsonl");
    let in_small_reads = || BufReader::with_capacity(13, input);
    let mut lines = Lines::new(in_small_reads());
    for expected in split_lines(input) {
        let line = lines.next_line().unwrap().unwrap();
        assert_eq!((line.offset, line.bytes, line.terminated), (expected.offset, expected.bytes, expected.terminated));
    }
    assert!(lines.next_line().unwrap().is_none());

    let transcript = Transcript::new(input, path).unwrap();
    assert_eq!(transcript.summary(), &Summary::read(in_small_reads(), path).unwrap());
    // `identify` must depend only on the start of a file, because callers read no more than that.
    assert_eq!(identify(input, path), identify(&input[..input.len().min(HEAD_LEN)], path));
    for branch in [Branch::Active, Branch::All] {
        let messages: Vec<_> = transcript.messages(branch, 0).map(Result::unwrap).collect();
        assert_eq!(messages.len(), transcript.count(branch));
        let half = messages.len() / 2;
        assert!(transcript.messages(branch, half).map(Result::unwrap).eq(messages.into_iter().skip(half)));
    }
    // An offset from a scanner lies in the file, and a message that it finds can be read in full.
    let mut scanner = Scanner::new(Detail::Text);
    for (offset, _) in split_lines(input).flat_map(|line| scanner.messages(&line)) {
        assert!(offset < input.len() as u64);
        if let Some(index) = transcript.index_of(Branch::All, offset) {
            transcript.messages(Branch::All, index).next().unwrap().unwrap();
        }
    }
    assert_eq!(transcript.summary(), &scanner.finish(path));

    let mut markdown = Vec::new();
    transcript.write_markdown(Branch::Active, &mut markdown).unwrap();
    String::from_utf8(markdown).unwrap();
}

pub fn session_seeds() -> Vec<Vec<u8>> {
    let generated = Sessions::new(1).count(3).each_bytes(7000).agents(&Agent::ALL).plan();
    let real = fixtures("sessions/agent-session/tests/fixtures", ".jsonl");
    generated.iter().map(|session| session.bytes()).chain(real).collect()
}

/// The input is Pi's settings, the marker of an open session, and one batch of the archive record.
pub fn local_state(input: &[u8]) {
    let [settings, marker, rows] = split(input);
    let home = scratch();
    let environment = Environment::new(home.path(), home.path());
    let state = environment.local_state_dir();
    let batch = [rows, b"\nend\n"].concat();
    let chain = Digest::of(&[Digest::of(b"").as_bytes(), &batch[..]].concat());
    let header = format!("pwarc-archive-record 1 {:020} {chain}\n", 109 + batch.len());
    fs::create_dir_all(state.join("open")).unwrap();
    fs::create_dir_all(environment.pi_agent_dir()).unwrap();
    fs::write(environment.pi_agent_dir().join("settings.json"), settings).unwrap();
    fs::write(state.join("open/1.json"), marker).unwrap();
    fs::write(state.join("archive-record"), [header.as_bytes(), &batch].concat()).unwrap();

    match environment.pi_sessions(&control()) {
        Ok(root) => assert!(root.path().is_absolute()),
        Err(error) => assert!(error.to_string().contains("settings.json")),
    }
    OpenSessions::of(agent_session::Agent::Pi, &environment, &control()).unwrap();
    if ArchiveRecord::read(&environment, &control()).is_ok() {
        let path = Path::new("/sessions/--project--/new.jsonl");
        let change = Change { path, state: State::Archived, sha256: chain, size: 1 };
        LocalLock::acquire(&environment, &control()).unwrap().record(home.path(), [change]).unwrap();
        assert!(ArchiveRecord::read(&environment, &control()).unwrap().is_away(path));
    }
}

pub fn local_state_seeds() -> Vec<Vec<u8>> {
    let marker = r#"{"pid":1,"host":"laptop","session":"/a.jsonl","processStart":"7","pidNamespace":"4"}"#;
    let rows = format!("in /store --a%20b--\narchived {0} 5 a.jsonl\nrestored {0} 5 a.jsonl", Digest::of(b"hello"));
    vec![[r#"{"sessionDir":"~/x/../y"}"#, marker, &rows].map(str::as_bytes).join(SEPARATOR)]
}
