//! Machines with their own home folders, and sessions to put on them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use archive_record::{Change, LocalLock, State};
use pwarc_core::json::Json;
use pwarc_core::time::format_iso;
use pwarc_core::{Control, Digest};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree};
use session_sync::{Action, Config, Environment, Error, Level, Options, Report, Resolution, Syncer};
use tempfile::TempDir;

pub const PROJECT: &str = "HOME%2Fprojects%2Fdemo";
pub const URI: &str = "pi-session-sync://HOME%2Fprojects%2Fdemo";
/// The `cwd` of the fixtures.
const FIXTURE_CWD: &str = "/home/alice/projects/demo";
pub const FILE: &str = "s.jsonl";
/// The start of 2026.
const EPOCH: i64 = 1_767_225_600_000;

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.jsonl"))).unwrap()
}

pub fn replace(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut rest = bytes;
    let mut out = Vec::new();
    while let Some(at) = rest.windows(from.len()).position(|window| window == from.as_bytes()) {
        out.extend([&rest[..at], to.as_bytes()].concat());
        rest = &rest[at + from.len()..];
    }
    [&out, rest].concat()
}

/// `bytes` as the mirror holds them.
pub fn portable(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    replace(bytes.as_ref(), &format!(r#"Z","cwd":"{FIXTURE_CWD}""#), &format!(r#"Z","cwd":"{URI}""#))
}

pub fn header(id: &str) -> String {
    let time = format_iso(EPOCH);
    format!(
        "{{\"type\":\"session\",\"version\":3,\"id\":\"{id}\",\"timestamp\":\"{time}\",\"cwd\":\"{FIXTURE_CWD}\"}}\n"
    )
}

/// An entry of the type `kind`, written `second` seconds into 2026. An empty `parent` makes it a root.
pub fn entry(kind: &str, id: &str, parent: &str, second: i64) -> String {
    let parent = if parent.is_empty() { "null".into() } else { format!("{parent:?}") };
    let time = EPOCH + second * 1000;
    let start = format!(r#""type":"{kind}","id":"{id}","parentId":{parent},"timestamp":"{}""#, format_iso(time));
    format!("{{{start},\"message\":{{\"role\":\"user\",\"content\":\"text of {id}\"}}}}\n")
}

/// Messages from words such as `a` (a root) and `b<a` (a child of `a`), each timed by its first letter.
pub fn turns(words: &str) -> String {
    let turn = |word: &str| {
        let (id, parent) = word.split_once('<').unwrap_or((word, ""));
        entry("message", id, parent, id.as_bytes()[0].into())
    };
    words.split_whitespace().map(turn).collect()
}

/// The session `s` with these [`turns`].
pub fn session(words: &str) -> String {
    header("s") + &turns(words)
}

/// The ids of the entries in `bytes`, joined by spaces.
pub fn ids(bytes: &[u8]) -> String {
    let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| Json::parse(line).ok());
    let ids = lines.filter(|json| json["type"] != "session").filter_map(|json| Some(json["id"].as_text()?.to_string()));
    ids.collect::<Vec<_>>().join(" ")
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn git(root: &Path, arguments: &str) -> String {
    let output = Command::new("git").current_dir(root).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Gives a repository an author, and shields it from the user's own settings.
pub fn configure(root: &Path) {
    let settings = "[user]\nname = Test\nemail = test@example.invalid\n[commit]\ngpgSign = false\n\
                    [core]\nhooksPath = .git/hooks\nexcludesFile = .git/none\n";
    let mut file = fs::OpenOptions::new().append(true).open(root.join(".git/config")).unwrap();
    file.write_all(settings.as_bytes()).unwrap();
}

/// Two machines that share one plain folder.
pub fn pair() -> (TempDir, Machine, Machine) {
    let root = scratch();
    let a = Machine::new(root.path(), "alice");
    let b = Machine::new(root.path(), "bob");
    (root, a, b)
}

/// A [`pair`] on which [`FILE`] with these [`turns`] is in sync, beside a second session.
pub fn synced(words: &str) -> (TempDir, Machine, Machine) {
    let (root, a, b) = pair();
    a.put(FILE, session(words));
    a.put("other.jsonl", header("other"));
    a.sync();
    b.sync();
    (root, a, b)
}

#[derive(Clone)]
pub struct Machine {
    pub environment: Environment,
    pub config: Config,
    pub control: Control,
}

impl Machine {
    /// The machine whose home is `root/name`, with the mirror `root/mirror`.
    pub fn new(root: &Path, name: &str) -> Self {
        let root = pwarc_testkit::real_path(root);
        let mut config = Config::new(root.join("mirror"));
        config.require_git = false;
        fs::create_dir_all(&config.mirror).unwrap();
        let environment = Environment::new(root.join(name), root.join(name).join("projects").join("demo"));
        Self { environment, config, control: Control::new() }
    }

    /// The same machine with other settings.
    pub fn with(&self, change: impl FnOnce(&mut Config)) -> Self {
        let mut machine = self.clone();
        change(&mut machine.config);
        machine
    }

    /// The same machine under another control.
    pub fn under(&self, control: &Control) -> Self {
        Self { control: control.clone(), ..self.clone() }
    }

    /// The same machine, working in `~/path`.
    pub fn in_project(&self, path: &str) -> Self {
        let home = self.environment.home();
        Self { environment: Environment::new(home, self.environment.resolve(home.join(path))), ..self.clone() }
    }

    pub fn syncer(&self) -> Syncer {
        let sessions = self.environment.pi_sessions(&Control::new()).unwrap();
        let syncer = Syncer::new(&self.environment, self.config.clone(), sessions, &self.control).unwrap();
        let syncer = syncer.with_store(self.store(), |store, name| {
            let copies = read_tree(&store.with_extension("names").join(name));
            Ok(copies.values().map(|bytes| (Digest::of(bytes), bytes.len() as u64)).collect())
        });
        syncer.with_archives(|_, recorded| {
            pwarc_core::fs::optional(fs::read(recorded.store.join(recorded.sha256.to_string())))
        })
    }

    pub fn try_sync(&self) -> Result<Report, Error> {
        self.syncer().sync(&Options::new())
    }

    /// Syncs, and asserts that nothing was left out.
    #[track_caller]
    pub fn sync(&self) -> Report {
        self.sync_with(Options::new())
    }

    #[track_caller]
    pub fn sync_with(&self, options: Options) -> Report {
        let report = self.syncer().sync(&options).unwrap();
        assert!(report.level() < Level::Error, "{report:?}");
        report
    }

    /// Syncs, and gives the id of the one conflict.
    #[track_caller]
    pub fn conflict(&self) -> String {
        let report = self.sync();
        assert_eq!(report.count(Action::Conflict), 1, "{report:?}");
        report.changes.into_iter().find_map(|change| change.conflict).unwrap()
    }

    pub fn resolve(&self, id: &str, resolution: Resolution) -> Result<Report, Error> {
        self.syncer().resolve(id, resolution, &Options::new())
    }

    /// How many file and entry tombstones `status` counts.
    pub fn tombstones(&self) -> (usize, usize) {
        self.syncer().status().tombstones.map(|count| (count.files, count.entries)).unwrap()
    }

    /// Pi's folder for the project.
    pub fn folder(&self) -> PathBuf {
        self.environment.pi_sessions(&Control::new()).unwrap().folder_for(self.environment.cwd())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder().join(file)
    }

    /// The mirror's folder.
    pub fn root(&self) -> &Path {
        &self.config.mirror
    }

    /// The path of `file` in the mirror.
    pub fn mirrored(&self, file: &str) -> PathBuf {
        self.root().join(PROJECT).join(file)
    }

    /// A path in the project's shared state.
    pub fn shared_state(&self, path: &str) -> PathBuf {
        self.root().join(".pi-session-sync/sessions").join(PROJECT).join(path)
    }

    /// A path in this machine's state of the project.
    pub fn state(&self, path: &str) -> PathBuf {
        self.syncer().status().state.join("projects").join(PROJECT).join(path)
    }

    /// This machine's project as a session spells it.
    pub fn cwd_in_json(&self) -> String {
        self.environment.cwd().to_str().unwrap().replace('\\', r"\\")
    }

    /// `bytes` with this machine's project for their `cwd`.
    pub fn localised(&self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        replace(
            bytes.as_ref(),
            &format!(r#"Z","cwd":"{FIXTURE_CWD}""#),
            &format!(r#"Z","cwd":{:?}"#, self.environment.cwd()),
        )
    }

    /// Writes a session into Pi's folder, with this machine's `cwd`.
    pub fn put(&self, file: &str, bytes: impl AsRef<[u8]>) {
        write(&self.path(file), self.localised(bytes));
    }

    /// Rewrites [`FILE`] with these [`turns`], and syncs with the confirmation that the others are deleted.
    pub fn cut_to(&self, words: &str) -> Report {
        self.put(FILE, session(words));
        self.sync_with(Options::new().confirm_cut(self.path(FILE)))
    }

    /// Appends as Pi does, which makes the file if it is missing.
    pub fn append(&self, file: &str, text: &str) {
        let mut file = fs::OpenOptions::new().append(true).create(true).open(self.path(file)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    #[track_caller]
    pub fn get(&self, file: &str) -> Vec<u8> {
        fs::read(self.path(file)).unwrap()
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    /// The [`ids`] of [`FILE`] here, and in the mirror. A missing file gives `-`.
    pub fn ids(&self) -> [String; 2] {
        [self.path(FILE), self.mirrored(FILE)].map(|path| fs::read(path).map_or("-".into(), |bytes| ids(&bytes)))
    }

    /// The files of Pi's folder and of the mirror, without the locks.
    pub fn files(&self) -> [Tree; 2] {
        let trees = [read_tree(&self.folder()), read_tree(self.root())];
        trees.map(|tree| {
            tree.into_iter().filter(|(path, _)| !path.contains("/lock") && !path.starts_with(".git/")).collect()
        })
    }

    /// Writes the marker of a Pi, played by this process, that has `file` open. Remove it to close the session.
    pub fn open(&self, file: &str) -> PathBuf {
        let marker =
            self.environment.local_state_dir().join(format!("open/{}.json", pwarc_core::fs::random_hex(8).unwrap()));
        write(&marker, format!(r#"{{"version":1,"pid":{},"session":{:?}}}"#, std::process::id(), self.path(file)));
        marker
    }

    /// Moves `file` to a store that is a folder of files named by their digests.
    pub fn archive(&self, file: &str) {
        let bytes = self.get(file);
        write(&self.store().join(Digest::of(&bytes).to_string()), &bytes);
        self.record(file, State::Archived, &bytes).unwrap();
        self.remove(file);
    }

    /// Moves `file` to the store as pi-web does, without a word to the archive record.
    pub fn archive_unrecorded(&self, file: &str) {
        let bytes = self.get(file);
        let digest = Digest::of(&bytes).to_string();
        write(&self.store().join(&digest), &bytes);
        write(&self.store().with_extension("names").join(file).join(digest), &bytes);
        self.remove(file);
    }

    /// Puts the archived `bytes` back as `file`, and records that.
    pub fn restore(&self, file: &str, bytes: &[u8]) {
        write(&self.path(file), bytes);
        self.record(file, State::Restored, bytes).unwrap();
    }

    /// Replaces Pi's folder with an earlier `copy` of it.
    pub fn put_back(&self, copy: &Tree) {
        pwarc_core::fs::optional(fs::remove_dir_all(self.folder())).unwrap();
        fs::create_dir_all(self.folder()).unwrap();
        pwarc_testkit::write_tree(&self.folder(), copy);
    }

    /// The same machine with a clone of its own, which starts as a copy of the shared mirror.
    pub fn with_clone(&self) -> Self {
        let machine = self.with(|config| config.mirror = self.environment.home().join("clone"));
        machine.fetch_from(self);
        machine
    }

    /// Copies the files of the mirror of `other` over its own.
    pub fn fetch_from(&self, other: &Self) {
        let [_, files] = other.files();
        pwarc_testkit::write_tree(self.root(), &files);
    }

    pub fn store(&self) -> PathBuf {
        self.environment.home().join("store")
    }

    pub fn record(&self, file: &str, state: State, bytes: &[u8]) -> io::Result<()> {
        let change = Change { path: &self.path(file), state, sha256: Digest::of(bytes), size: bytes.len() as u64 };
        LocalLock::acquire(&self.environment, &Control::new())?.record(&self.store(), [change])
    }
}

pub fn actions(report: &Report) -> Vec<Action> {
    report.changes.iter().map(|change| change.action).collect()
}

#[track_caller]
pub fn assert_notes(report: &Report, words: &str) {
    assert!(report.notes.iter().any(|note| note.text.contains(words)), "{words:?} is not in {report:?}");
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: session_sync::ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
}
