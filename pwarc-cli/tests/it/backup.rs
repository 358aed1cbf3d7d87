//! `pwarc backup`, between home folders that stand for machines.

use std::fs;
use std::path::{Path, PathBuf};

use pwarc_testkit::faults::scratch;

use crate::run::{Run, command, finish};

pub const SESSION: &str = ".pi/agent/sessions/--work-app--/2026-01-01T00-00-00-000Z_first.jsonl";

/// A home folder, with the variables that lead to a server.
pub struct Machine {
    pub home: PathBuf,
    pub vars: Vec<(&'static str, String)>,
}

impl Machine {
    pub fn new(root: &Path, name: &str) -> Self {
        fs::create_dir_all(root.join(name)).unwrap();
        Self { home: root.join(name), vars: Vec::new() }
    }

    pub fn run(&self, line: &str) -> Run {
        finish(command(&self.home, &line.split(' ').collect::<Vec<_>>()).envs(self.vars.clone()))
    }

    /// Adds a prompt to the session `first`, which is begun if need be.
    pub fn say(&self, text: &str) {
        let path = self.home.join(SESSION);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let header =
            r#"{"type":"session","version":3,"id":"first","timestamp":"2026-01-01T00:00:00.000Z","cwd":"/work/app"}"#;
        let start = fs::read_to_string(&path).unwrap_or(format!("{header}\n"));
        let message = serde_json::json!({"type": "message", "id": "e", "parentId": null, "message": {"role": "user", "content": text}});
        fs::write(path, format!("{start}{message}\n")).unwrap();
    }

    pub fn session(&self) -> Vec<u8> {
        fs::read(self.home.join(SESSION)).unwrap()
    }
}

#[test]
fn a_session_is_backed_up_listed_restored_and_forgotten() {
    let root = scratch();
    let laptop = Machine::new(root.path(), "laptop");
    let desktop = Machine::new(root.path(), "desktop");
    laptop.say("Water the ferns");
    laptop.run("backup").exits(2).says("pwarc backup init");
    laptop.run("backup init ../place --key ../key --machine laptop").exits(0).says("Keep a copy");
    assert!(laptop.run("sessions status").exits(0).text().contains("Backup    none yet"));
    assert!(laptop.run("backup").exits(0).text().contains("1 new or changed"));
    assert!(laptop.run("sessions status").exits(0).text().contains("Backup    0 minutes ago"));

    desktop.run("backup init ../place --key missing").exits(2).says("copy the backup's key there");
    desktop.run("backup init ../place --key ../key").exits(0).says("joined");
    let table = desktop.run("backup list").exits(0).text();
    assert!(["first", "Water the ferns", "/work/app", "laptop"].iter().all(|word| table.contains(word)), "{table}");
    desktop.run("backup restore").exits(2).says("--all");
    desktop.run("backup restore nothing").exits(1).says("pwarc backup list");
    desktop.run("backup restore --project /work").exits(0).says("restored 1 session");
    assert_eq!(desktop.session(), laptop.session());
    desktop.run("backup restore first").exits(0).says("restored 0 sessions; 1 here already");

    laptop.say("here");
    desktop.say("there");
    laptop.run("backup").exits(0);
    desktop.run("backup restore first").exits(1).says("pwarc sessions show first@");

    fs::rename(root.path().join("key"), root.path().join("moved")).unwrap();
    laptop.run("backup check").exits(2).says("--identity");
    assert_eq!(laptop.run("backup check --json --identity ../moved").exits(0).json()["ok"], true);
    laptop.run("backup forget first --identity ../moved").exits(2).says("--yes");
    laptop.run("backup forget first --yes --identity ../moved").exits(0);
    assert!(laptop.run("backup").exits(0).text().contains("forgotten"));
    laptop.run("backup list --identity ../moved").exits(0).says("no sessions");
}
