//! A home folder with sessions and a store.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_session::places::Environment;
use archive_record::{ArchiveRecord, State};
use pwarc_core::Control;
use pwarc_core::time::{format_iso, to_millis};
use pwarc_format::{Compression, NewEntry, Options};
use pwarc_store::{ArchiveOptions, ArchiveReport, Filter, Query, RestoreReport, Session, Store, StoreOptions};
use pwarc_testkit::{faults::scratch, read_tree};
use tempfile::TempDir;

pub const DAY: Duration = Duration::from_secs(86_400);
pub const TRANSCRIPT_ID: &str = "5e551000-0000-4000-8000-000000000001";

pub struct Home {
    pub path: PathBuf,
    pub store: Store,
    _folder: Option<TempDir>,
}

/// A Pi session whose one prompt is `text`, spelled as JSON.
pub fn pi_session(id: &str, cwd: &str, time: SystemTime, text: &str) -> String {
    let time = format_iso(to_millis(time));
    let cwd = cwd.replace('\\', r"\\");
    format!(
        "{{\"type\":\"session\",\"version\":3,\"id\":\"{id}\",\"timestamp\":\"{time}\",\"cwd\":\"{cwd}\"}}\n{}",
        entry("e1", None, text)
    )
}

pub fn entry(id: &str, parent: Option<&str>, text: &str) -> String {
    let parent = parent.map_or("null".into(), |parent| format!("\"{parent}\""));
    format!(
        "{{\"type\":\"message\",\"id\":\"{id}\",\"parentId\":{parent},\"message\":{{\"role\":\"user\",\"content\":\"{text}\"}}}}\n"
    )
}

/// A row of short texts, as SQLite stores it.
pub fn sqlite_row(columns: &[&str]) -> Vec<u8> {
    let types = columns.iter().map(|text| 13 + 2 * text.len() as u8);
    [columns.len() as u8 + 1].into_iter().chain(types).chain(columns.concat().into_bytes()).collect()
}

/// The line of a Claude Code transcript in which the user says `text`, as its message number `number`.
pub fn transcript_line(cwd: &str, number: usize, text: &str) -> String {
    let parent = number.checked_sub(1).map_or("null".into(), |parent| format!("\"m{parent}\""));
    let place = format!(r#""parentUuid":{parent},"uuid":"m{number}","sessionId":"{TRANSCRIPT_ID}","cwd":"{cwd}""#);
    let time = format!("2026-01-01T00:00:{number:02}.000Z");
    format!(r#"{{{place},"timestamp":"{time}","type":"user","message":{{"role":"user","content":"{text}"}}}}"#) + "\n"
}

pub fn write_old(path: &Path, bytes: impl AsRef<[u8]>, modified: SystemTime) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
    fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
}

/// Appends as Pi does: by path, making the file if it has gone.
pub fn append(path: &Path, text: &str) {
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

pub fn ids(sessions: &[Session]) -> Vec<&str> {
    let mut ids: Vec<_> = sessions.iter().map(|session| &*session.id).collect();
    ids.sort_unstable();
    ids
}

impl Home {
    pub fn new() -> Self {
        let folder = scratch();
        let home = Self::at(folder.path());
        Self { _folder: Some(folder), ..home }
    }

    pub fn at(path: &Path) -> Self {
        let store = Store::open(&Environment::new(path, path), &StoreOptions::new(), &Control::new()).unwrap();
        Self { path: path.to_owned(), store, _folder: None }
    }

    pub fn path_of(&self, id: &str, project: &str) -> PathBuf {
        self.path.join(format!(".pi/agent/sessions/--{project}--/2026-01-01T00-00-00-000Z_{id}.jsonl"))
    }

    /// Writes a session of `/project` that was last active `days` ago.
    pub fn add(&self, id: &str, project: &str, days: u32, text: &str) -> PathBuf {
        let path = self.path_of(id, project);
        let time = SystemTime::now() - DAY * days;
        write_old(&path, pi_session(id, &format!("/{project}"), time, text), time);
        path
    }

    /// Writes an old Claude Code transcript of the project `cwd`, with one message for each of `texts`.
    pub fn add_transcript(&self, cwd: &str, texts: &[&str]) -> PathBuf {
        let folder = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = self.path.join(format!(".claude/projects/{folder}/{TRANSCRIPT_ID}.jsonl"));
        let lines: String = texts.iter().enumerate().map(|(number, text)| transcript_line(cwd, number, text)).collect();
        write_old(&path, lines, SystemTime::now() - DAY * 100);
        path
    }

    /// Waits until a change to a folder would show in its modification time, then lists the sessions. Only then does
    /// the catalog write the table of ids that lets `find` skip the listing.
    pub fn list_once_folders_have_settled(&self) {
        std::thread::sleep(Duration::from_millis(50));
        self.list(None);
        assert!(self.store.root().join("cache/pwarc-catalog/ids").exists());
    }

    pub fn restore(&self, id: &str) -> RestoreReport {
        self.store.restore(&[id], None, &Control::new()).unwrap()
    }

    /// Writes a package as another program would, from ids, paths and contents.
    pub fn foreign_package(&self, name: &str, entries: &[(&str, &str, &str)]) -> PathBuf {
        let path = self.store.root().join("state").join("archive").join(name);
        let entries = entries.iter().map(|(id, path, bytes)| NewEntry::bytes(*id, path, *bytes));
        let existing = pwarc_core::fs::Existing::Replace;
        let options = Options::default();
        pwarc_format::create(&path, existing, &Compression::default(), &options, |writer| writer.add(entries)).unwrap();
        path
    }

    pub fn archive(&self, options: ArchiveOptions) -> ArchiveReport {
        self.store.archive(&options, &Control::new()).unwrap()
    }

    pub fn archive_due(&self) -> ArchiveReport {
        self.archive(ArchiveOptions::new())
    }

    pub fn list(&self, archived: impl Into<Option<bool>>) -> Vec<Session> {
        self.store.list(&Filter::new().archived(archived), &Control::new()).unwrap().sessions
    }

    pub fn find(&self, id: &str) -> Session {
        self.store.find(id, &Control::new()).unwrap()
    }

    pub fn bytes(&self, session: &Session) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.store.export(session, &mut bytes, &Control::new()).unwrap();
        bytes
    }

    pub fn matching(&self, query: Query) -> Vec<String> {
        let found = self.store.search(&query, &Control::new()).unwrap();
        let mut ids: Vec<_> = found.matches.into_iter().map(|found| found.session.id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn packages(&self) -> Vec<String> {
        read_tree(&self.store.root().join("state/archive"))
            .into_keys()
            .filter(|name| name.ends_with(".pwarc"))
            .collect()
    }

    pub fn package_path(&self, name: &str) -> PathBuf {
        self.store.root().join("state/archive").join(name)
    }

    /// Removes every parity file, so that damage to a package stays.
    pub fn remove_parity(&self) {
        self.packages().iter().for_each(|name| fs::remove_file(self.package_path(&format!("{name}.parity"))).unwrap());
    }

    pub fn recorded(&self, path: &Path) -> Option<State> {
        let record = ArchiveRecord::read(&Environment::new(&self.path, &self.path), &Control::new()).unwrap();
        record.get(path).map(|recorded| recorded.state)
    }

    /// Writes the marker of a Pi that has `session` open.
    pub fn mark_open(&self, session: &Path) {
        let marker = pwarc_core::json::Object::new().with("pid", std::process::id());
        let marker = pwarc_core::json::Json::Object(marker.with("session", session.to_str().unwrap()));
        write_old(&self.path.join(".pi/agent/pwarc-local/open/1-a.json"), marker.to_string(), SystemTime::now());
    }

    /// Whether a file of the cache holds `word`, plainly or in a zstd frame.
    pub fn cache_holds(&self, word: &str) -> bool {
        use pwarc_codec::Codec;
        let has = |bytes: &[u8]| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        let in_frame = |frame: &[u8]| {
            let mut decoder = pwarc_codec::Zstd.decoder().unwrap();
            let mut out = vec![0; 1 << 16];
            decoder.reset(1 << 16).unwrap();
            decoder.step(frame, &mut out).is_ok() && has(&out)
        };
        read_tree(&self.store.root().join("cache")).values().any(|bytes| {
            has(bytes) || memchr::memmem::find_iter(bytes, b"\x28\xB5\x2F\xFD").any(|at| in_frame(&bytes[at..]))
        })
    }
}
