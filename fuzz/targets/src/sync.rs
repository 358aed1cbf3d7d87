//! Session sync: the merge, the configuration, and the files that hold its state.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree, write_tree};
use session_sync::merge::{Baseline, Merge, Session};
use session_sync::{Config, Environment, Options, SetUp, Syncer};

use crate::{SEPARATOR, control, fixtures, root, split};

const FIXTURES: &str = "session-sync/tests/fixtures";

/// The input is two versions and their ancestor. A merge reads back and invents no entry. Without the ancestor it
/// succeeds in either order or in neither, and has as many entries as either version at least.
pub fn merge(input: &[u8]) {
    let [Ok(local), Ok(external), base] = split(input).map(Session::parse) else { return };
    let known: HashSet<_> = local.entries().chain(external.entries()).collect();
    let baseline = base.ok().as_ref().map(Baseline::of);
    let plain = Merge::new().run(&local, &external);
    assert_eq!(plain.is_ok(), Merge::new().run(&external, &local).is_ok());
    let least = local.entries().len().max(external.entries().len());
    assert!(plain.iter().all(|merged| merged.entries().len() >= least));
    for merged in [plain, Merge::new().with_baseline(baseline.as_ref()).run(&local, &external)].into_iter().flatten() {
        assert!(merged.entries().all(|entry| known.contains(entry)));
        assert!(Session::parse(&merged.to_bytes()).unwrap().same_as(&merged));
    }
}

pub fn merge_seeds() -> Vec<Vec<u8>> {
    let file = |name: &str| fs::read(root().join(format!("{FIXTURES}/{name}.jsonl"))).unwrap();
    let cases = [["merge/side-a", "merge/side-b", "merge/base"], ["legacy/v1", "legacy/v1-after-open-1", "legacy/v2"]];
    let doubled =
        fixtures(&format!("{FIXTURES}/damaged"), ".jsonl").into_iter().map(|file| [&file[..]; 2].join(SEPARATOR));
    cases.map(|case| case.map(file).join(SEPARATOR)).into_iter().chain(doubled).collect()
}

/// The frozen mirror and state, then the example configuration.
fn files() -> Tree {
    let mut files = read_tree(&root().join(FIXTURES).join("format-1001"));
    files.insert("~config".into(), fs::read(root().join("session-sync/config/config.example.json")).unwrap());
    files
}

/// The input is the number of one of [`files`], and its content. A sync keeps a session that is new on this machine.
/// A configuration is only read, since it could send the mirror anywhere.
pub fn state(input: &[u8]) {
    let ([number, content @ ..], mut files, home) = (input, files(), scratch()) else { return };
    let name = files.keys().nth(usize::from(*number) % files.len()).unwrap().clone();
    let (home, control) = (home.path().canonicalize().unwrap(), control());
    let environment = Environment::new(&home, home.join("projects/demo"));
    if name == "~config" {
        put(&Config::path(&environment), content);
        return assert!(
            Config::load(&environment, false, &control).ok().is_none_or(|config| config.sync_root.is_absolute())
        );
    }
    let new = environment.pi_sessions(&control).unwrap().folder_for(environment.cwd()).join("new.jsonl");
    let header =
        format!(r#"{{"type":"session","id":"n","timestamp":"2026-01-01T09:00:00Z","cwd":{:?}}}"#, environment.cwd());
    put(&new, header.as_bytes());
    SetUp::new("~/mirror").git(false).run(&environment, &control).unwrap();
    let syncer = Syncer::open(&environment, &control).unwrap();
    syncer.sync(&Options::new()).unwrap();

    let index = read_tree(&home).into_keys().find(|path| path.ends_with("/index.json")).unwrap();
    let state = format!("{}/", Path::new(&index).parent().unwrap().display());
    files.insert(name, content.into());
    write_tree(&home, &files.into_iter().map(|(path, bytes)| (path.replacen("state/", &state, 1), bytes)).collect());
    let _ = (syncer.conflicts(), syncer.deleted(), syncer.sync(&Options::new()));
    assert_eq!(fs::read_to_string(new).unwrap().trim_end(), header);
}

fn put(file: &Path, content: &[u8]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

pub fn state_seeds() -> Vec<Vec<u8>> {
    files().into_values().enumerate().map(|(number, bytes)| [vec![number as u8], bytes].concat()).collect()
}
