//! Machines with sessions, and the place and key that they share.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pwarc_core::time::format_iso;
use pwarc_format::Package;
use pwarc_io::encryption::{Decrypted, Identity};
use pwarc_io::place::Request;
use pwarc_store::{Environment, Filter, Store, StoreOptions};
use pwarc_testkit::read_tree;
use session_backup::{
    BackupReport, Control, InitOptions, Key, Place, RestoreReport, Selection, Settings, Vault, init, place,
};

pub const CLAUDE_ID: &str = "11111111-2222-4333-8444-555555555555";

/// A home folder in `root`, beside the place `root/place` and the key `root/key`.
pub struct Machine {
    pub root: PathBuf,
    pub home: PathBuf,
    pub store: Store,
}

impl Machine {
    /// A machine that may have joined already.
    pub fn at(root: &Path, name: &str) -> Self {
        let root = pwarc_testkit::real_path(root);
        let home = root.join(name);
        fs::create_dir_all(&home).unwrap();
        let store = Store::open(&Environment::new(&home, &home), &StoreOptions::new(), &Control::new()).unwrap();
        Self { root, home, store }
    }

    pub fn join(root: &Path, name: &str) -> Self {
        let machine = Self::at(root, name);
        machine.init(machine.options().machine(name.to_owned())).unwrap();
        machine
    }

    pub fn options(&self) -> InitOptions {
        InitOptions::new(self.place().to_str().unwrap(), self.root.join("key"))
    }

    pub fn init(&self, options: InitOptions) -> session_backup::Result<session_backup::InitReport> {
        init(self.store.environment(), &options, &place::Settings::default(), &Control::new())
    }

    pub fn place(&self) -> PathBuf {
        self.root.join("place")
    }

    pub fn state(&self) -> PathBuf {
        self.store.environment().local_state_dir().join("backup/state")
    }

    pub fn key(&self) -> Key {
        Key::read(&self.root.join("key"), &Control::new()).unwrap()
    }

    pub fn identity(&self) -> Identity {
        Identity::read(self.root.join("key"), &Control::new()).unwrap()
    }

    pub fn vault(&self) -> Vault<'_> {
        self.watched(|_| Ok(()))
    }

    /// The vault, with each request to the place shown to `hook` first.
    pub fn watched(&self, hook: impl Fn(Request<'_>) -> io::Result<()> + Send + Sync + 'static) -> Vault<'_> {
        let settings = Settings::read(self.store.environment(), &Control::new()).unwrap();
        let place = Place::open(self.place(), &place::Settings::default(), &Control::new()).unwrap();
        Vault::new(&self.store, settings, place.with_hook(hook)).unwrap()
    }

    #[track_caller]
    pub fn back_up(&self) -> BackupReport {
        let report = self.vault().back_up(&Control::new()).unwrap();
        assert!(report.problems.is_empty(), "{:?}", report.problems);
        report
    }

    pub fn try_restore(&self, selection: &Selection) -> RestoreReport {
        self.vault().restore(&self.key(), selection, &Control::new()).unwrap()
    }

    #[track_caller]
    pub fn restore(&self, selection: &Selection) -> RestoreReport {
        let report = self.try_restore(selection);
        assert!(report.failed.is_empty() && report.not_placed.is_empty(), "{report:?}");
        report
    }

    #[track_caller]
    pub fn restore_all(&self) -> RestoreReport {
        self.restore(&Selection::all(Filter::new().with_hidden(true)))
    }

    /// The ids in the backup, sorted.
    #[track_caller]
    pub fn listed(&self) -> Vec<String> {
        let listing = self.vault().list(&self.key(), &Filter::new(), &Control::new()).unwrap();
        assert!(listing.problems.is_empty(), "{:?}", listing.problems);
        let mut ids: Vec<_> = listing.sessions.into_iter().map(|session| session.id).collect();
        ids.sort();
        ids
    }

    pub fn check(&self) -> session_backup::CheckReport {
        self.vault().check(&self.key(), &Control::new()).unwrap()
    }

    pub fn forget(&self, ids: &[&str]) {
        let vault = self.vault();
        let plan = vault.plan_forget(&self.key(), ids, &Control::new()).unwrap();
        assert!(vault.forget(&self.key(), &plan, &Control::new()).unwrap().problems.is_empty());
    }

    /// Writes a Pi session of the project `/work/app` whose first prompt is `text`.
    pub fn add(&self, id: &str, text: &str) -> PathBuf {
        let path = self.path_of(id);
        let header = format!(
            r#"{{"type":"session","version":3,"id":"{id}","timestamp":"2026-01-01T00:00:00.000Z","cwd":"/work/app"}}"#
        );
        write(&path, &format!("{header}\n{}", line(0, text)));
        path
    }

    pub fn path_of(&self, id: &str) -> PathBuf {
        self.home.join(format!(".pi/agent/sessions/--work-app--/2026-01-01T00-00-00-000Z_{id}.jsonl"))
    }

    pub fn read(&self, id: &str) -> String {
        fs::read_to_string(self.path_of(id)).unwrap()
    }

    /// Claude Code's folder for the project `app` in this home folder.
    pub fn claude_folder(&self) -> PathBuf {
        let project = self.home.join("app");
        let folder = pwarc_store::Agent::Claude.files().folder_for(
            Path::new(""),
            project.to_str(),
            self.store.environment(),
            &Control::new(),
        );
        folder.unwrap().unwrap()
    }

    /// Writes a Claude Code session of the project `app` in this home folder.
    pub fn add_claude(&self, text: &str) -> PathBuf {
        let line = serde_json::json!({
            "type": "user", "uuid": "u1", "parentUuid": null, "sessionId": CLAUDE_ID, "cwd": self.home.join("app"),
            "timestamp": "2026-01-01T00:00:00.000Z", "message": {"role": "user", "content": text},
        });
        let path = self.claude_folder().join(format!("{CLAUDE_ID}.jsonl"));
        write(&path, &format!("{line}\n"));
        path
    }

    /// The files in one folder of the place.
    pub fn objects(&self, folder: &str) -> Vec<PathBuf> {
        let folder = self.place().join(folder);
        if folder.exists() { read_tree(&folder).keys().map(|name| folder.join(name)).collect() } else { Vec::new() }
    }

    /// Everything that the key can get out of the place: each manifest and each entry.
    pub fn all_plain_text(&self) -> String {
        let mut text = String::new();
        for path in ["data", "rewritten", "index", "changes"].into_iter().flat_map(|folder| self.objects(folder)) {
            let bytes = fs::read(path).unwrap();
            if !bytes.is_empty() {
                let package = Package::from_source(Decrypted::new(Arc::new(bytes), &self.identity()).unwrap()).unwrap();
                for entry in package.entries() {
                    text += entry.json();
                    text += &String::from_utf8_lossy(&package.read(entry).unwrap());
                }
            }
        }
        text
    }
}

/// A line of a Pi session, written `minute` minutes after its start.
pub fn line(minute: i64, text: &str) -> String {
    let time = format_iso(1_767_225_600_000 + minute * 60_000);
    let message = format!(r#"{{"role":"user","content":"{text}"}}"#);
    format!(
        "{{\"type\":\"message\",\"id\":\"e{minute}\",\"parentId\":null,\"timestamp\":\"{time}\",\"message\":{message}}}\n"
    )
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn append(path: &Path, text: &str) {
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}
