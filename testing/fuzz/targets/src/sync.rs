//! Session sync: the merge, the configuration, the files that hold its state, and a whole sync over those.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree};
use session_sync::merge::{Baseline, Merge, Session};
use session_sync::{Config, Environment, Names, Options, Prune, Syncer, fuzzing};

use crate::{SEPARATOR, control, fixtures, root, split};

const FIXTURES: &str = "sessions/session-sync/tests/fixtures";

/// The input is two versions of a session and their ancestor. Checks that a merged session can be parsed again and has
/// no entry that both versions lack. Without the ancestor, a merge must succeed in both orders or in neither, and have
/// at least as many entries as either version.
pub fn merge(input: &[u8]) {
    let [Ok(local), Ok(mirror), base] = split(input).map(Session::parse) else { return };
    let known: HashSet<_> = local.entries().chain(mirror.entries()).collect();
    let baseline = base.ok().as_ref().map(Baseline::of);
    let plain = Merge::new().run(&local, &mirror);
    assert_eq!(plain.is_ok(), Merge::new().run(&mirror, &local).is_ok());
    let least = local.entries().len().max(mirror.entries().len());
    assert!(plain.iter().all(|merged| merged.entries().len() >= least));
    for merged in [plain, Merge::new().with_baseline(baseline.as_ref()).run(&local, &mirror)].into_iter().flatten() {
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

/// The files of a stored mirror and of one machine's state, from the fixtures.
static FROZEN: LazyLock<Tree> = LazyLock::new(|| read_tree(&root().join(FIXTURES).join("format-1001")));

/// Two versions of a session whose entries the frozen baselines and tombstones know.
static VERSIONS: LazyLock<[Session<'static>; 2]> = LazyLock::new(|| {
    let version = |folder| FROZEN.iter().find(|(path, _)| path.starts_with(folder) && path.contains("/cut.jsonl"));
    ["mirror/", "state/"].map(|folder| Session::parse(version(folder).unwrap().1).unwrap())
});

/// The input is a parser's number, then a state file or the output of `git status`. Checks that whatever the parser
/// accepts can be written and read again unchanged.
pub fn state(input: &[u8]) {
    let [parser, bytes @ ..] = input else { return };
    assert_ne!(fuzzing::state(*parser, bytes, &VERSIONS), Some(false));
}

pub fn state_seeds() -> Vec<Vec<u8>> {
    let git = fuzzing::PARSERS - 1;
    let status = b"# branch.oid 1f\0? P/a.jsonl\x001 .M N... 100644 100644 100644 1f 1f .pi-session-sync/global.json\0";
    let mut seeds = vec![[&[git][..], status].concat()];
    let records = read_tree(&root().join(FIXTURES).join("edit-and-restore-1001"));
    for parser in 0..git {
        let mut accepted = FROZEN
            .values()
            .chain(records.values())
            .filter(|bytes| fuzzing::state(parser, bytes, &VERSIONS).is_some())
            .peekable();
        assert!(accepted.peek().is_some(), "parser {parser} accepts no frozen file");
        seeds.extend(accepted.map(|bytes| [&[parser][..], bytes].concat()));
    }
    seeds
}

/// The input is a configuration file and a project's path. Checks that the mirror is an absolute path, and
/// that the project's portable name is a safe folder name, which decodes to a path with the same portable name.
pub fn config(input: &[u8]) {
    let [file, project] = split(input);
    let Some(config) = fuzzing::config(file, &Environment::new("/home/a", "/home/a/app")) else { return };
    assert!(config.mirror.has_root());
    let extra = config.extra_prefixes.iter().map(|(path, label)| (&**path, &**label));
    let Ok(names) = Names::new(("/home/a", &config.home_label), &config.root_label, extra) else { return };
    let Ok(name) = names.encode(&String::from_utf8_lossy(project)) else { return };
    assert!(!name.contains(['/', '\\']) && !name.starts_with('.') && name.len() <= 255);
    assert!(names.decode(&name).ok().is_none_or(|path| names.encode(&path).unwrap() == name));
}

pub fn config_seeds() -> Vec<Vec<u8>> {
    let example = fs::read(root().join("sessions/session-sync/config/config.example.json")).unwrap();
    let labels = br#"{"portableName":{"extraPrefixes":{"/Volumes/Work":"WORK","C:\\w":"W"}}}"#;
    let seeds: [[&[u8]; 2]; 3] =
        [[&example, b"/home/a/my app."], [labels, b"/Volumes/Work/site"], [labels, br"c:\W\x"]];
    seeds.map(|seed| seed.join(SEPARATOR)).into()
}

/// The input is the number of one of the [`FROZEN`] files, and new content for it. Checks that a sync never loses a
/// session that is new on this machine. This works on real files and is slow, so [`state`] explores the parsers.
pub fn run(input: &[u8]) {
    let [number, content @ ..] = input else { return };
    let mut files = FROZEN.clone();
    let home = scratch();
    *files.values_mut().nth(usize::from(*number) % FROZEN.len()).unwrap() = content.into();
    let home = pwarc_testkit::real_path(home.path());
    let control = control();
    let environment = Environment::new(&home, home.join("projects/demo"));
    let mut config = Config::new(home.join("mirror"));
    let sessions = environment.pi_sessions(&control).unwrap();
    config.require_git = false;
    let new = sessions.folder_for(environment.cwd()).join("new.jsonl");
    let syncer = Syncer::new(&environment, config, sessions, &control).unwrap();

    let status = syncer.status();
    let state = status.state.join("projects").join(status.portable_name.unwrap());
    let header =
        format!(r#"{{"type":"session","id":"n","timestamp":"2026-01-01T09:00:00Z","cwd":{:?}}}"#, environment.cwd());
    put(&new, header.as_bytes());
    for (path, bytes) in files {
        put(&path.strip_prefix("state/").map_or(home.join(&path), |path| state.join(path)), &bytes);
    }
    let _ = (syncer.conflicts(), syncer.deleted(), syncer.sync(&Options::new()));
    let _ = syncer.prune(Prune::Spare, &Options::new());
    assert_eq!(fs::read_to_string(new).unwrap().trim_end(), header);
}

fn put(file: &Path, content: &[u8]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

pub fn run_seeds() -> Vec<Vec<u8>> {
    FROZEN.values().enumerate().map(|(number, bytes)| [&[number as u8][..], bytes].concat()).collect()
}
