//! Configuration, set-up and portable names.

use std::fs;

use agent_session::places::Layout;
use proptest::prelude::*;
use pwarc_core::json::Json;
use session_sync::{Config, Control, DeletionConflict, ErrorKind, Hint, Names, Scope, SessionsRoot, SetUp, Syncer};

use crate::world::{Machine, assert_fails, pair, write};

const SCHEMA: &str = include_str!("../../schemas/config.schema.json");

fn load(machine: &Machine, text: &str) -> Result<Config, session_sync::Error> {
    write(&Config::path(&machine.environment), text);
    Config::load(&machine.environment, false, &Control::new())
}

#[test]
pub fn a_trusted_projects_values_win_and_prefixes_are_merged() {
    let (_root, a, _) = pair();
    assert!(Config::path(&a.environment).ends_with("alice/.pi/agent/extensions/pi-session-sync/config.json"));
    let project = r#"{"scope":"all","portableName":{"extraPrefixes":{"/b":"B2","/c":"C"}}}"#;
    write(&a.environment.cwd().join(".pi/extensions/pi-session-sync/config.json"), project);
    let global =
        r#"{"syncRoot":"~/m","deletionConflict":"conflict","portableName":{"extraPrefixes":{"/a":"A","/b":"B"}}}"#;

    let untrusted = load(&a, global).unwrap();
    assert_eq!(untrusted.scope, Scope::Current);
    assert_eq!(untrusted.extra_prefixes.len(), 2);
    assert_eq!(untrusted.warnings[0].hint, Some(Hint::TrustProject));

    let trusted = Config::load(&a.environment, true, &Control::new()).unwrap();
    assert_eq!(trusted.scope, Scope::All);
    assert_eq!(trusted.deletion_conflict, DeletionConflict::Conflict);
    assert_eq!(trusted.extra_prefixes.values().collect::<Vec<_>>(), ["A", "B2", "C"]);
    assert_eq!(trusted.mirror, a.environment.home().join("m"));
    assert_eq!(trusted.warnings.len(), 0);
}

#[test]
pub fn the_example_and_the_schema_agree_with_the_code() {
    let (_root, a, _) = pair();
    let example = include_str!("../../config/config.example.json");
    let defaults = Config::new(a.environment.home().join("pi-sessions"));
    assert_eq!(load(&a, example).unwrap(), defaults);

    let schema = Json::parse(SCHEMA).unwrap();
    let example = Json::parse(example).unwrap();
    let properties = schema["properties"].as_object().unwrap();
    assert!(properties.iter().map(|(key, _)| key).eq(example.as_object().unwrap().iter().map(|(key, _)| key)));
    for (key, property) in properties.iter() {
        let with = |value: &Json<'_>| load(&a, &format!(r#"{{"syncRoot":"~/pi-sessions","{key}":{value}}}"#)).unwrap();
        assert!(property.get("default").is_none_or(|default| with(default) == defaults), "{key}");
        for value in property["enum"].as_array().into_iter().flatten() {
            assert_eq!(with(value) == defaults, *value == property["default"], "{key}: {value}");
        }
    }
}

#[test]
fn a_configuration_is_read_as_editors_save_it_or_refused_with_the_cause() {
    let (_root, a, _) = pair();
    assert_fails(Config::load(&a.environment, true, &Control::new()), ErrorKind::NotSetUp, "not set up");
    assert_eq!(
        load(&a, "\u{FEFF}{\r\n \"syncRoot\": \"~/m/\"\r\n}\r\n").unwrap(),
        load(&a, r#"{"syncRoot":"~/m"}"#).unwrap()
    );
    assert!(load(&a, r#"{"syncRoot":"~/m","requiregit":false}"#).unwrap().warnings[0].text.contains("\"requiregit\""));
    for (text, words) in [
        ("", "syncRoot is not set"),
        (r#"{"SyncRoot":"~/m"}"#, "unknown key \"SyncRoot\""),
        (r#"{"syncRoot":"m"}"#, "expected an absolute path"),
        (r#"{"syncRoot":"~/m",}"#, "trailing commas"),
        (r#"{"syncRoot":"~/m","scope":"All"}"#, r#"scope is "All"; expected "current" or "all""#),
        (r#"{"syncRoot":"~/m","exclude":"~/secret"}"#, "expected a list of folders"),
        (r#"{"syncRoot":"~/m","exclude":["secret"]}"#, "expected a list of folders"),
        (r#"{"syncRoot":"~/m","exclude":["~/secret/*"]}"#, "without *"),
        (r#"{"syncRoot":"~/m","gitFileLimitMiB":0}"#, "above 0"),
        (r#"{"syncRoot":"~/m","requireGit":"false"}"#, "expected true or false"),
        (r#"{"syncRoot":"~/m","portableName":{"homeLabel":1}}"#, "the strings homeLabel"),
    ] {
        assert_fails(load(&a, text), ErrorKind::Config, words);
    }
}

#[test]
#[ignore = "needs git"]
fn set_up_keeps_other_keys_and_refuses_to_switch_mirrors_unasked() {
    let (_root, a, _) = pair();
    let control = Control::new();
    load(&a, r#"{"syncRoot":"~/one","scope":"all"}"#).unwrap();
    assert_fails(SetUp::new("~/two").run(&a.environment, &control), ErrorKind::Refused, "already names the mirror");
    assert_fails(SetUp::new("~/.pi").replace(true).run(&a.environment, &control), ErrorKind::Config, "overlap");
    let config = SetUp::new("../../two").replace(true).run(&a.environment, &control).unwrap();
    assert_eq!(config.scope, Scope::All);
    assert_eq!(&config.mirror, &a.environment.home().join("two"));
    assert!(config.mirror.join(".git").is_dir());
    assert_eq!(fs::read_to_string(Config::path(&a.environment).with_file_name("config.schema.json")).unwrap(), SCHEMA);
}

#[test]
pub fn the_sessions_root_is_found_as_pi_finds_it() {
    let (_root, a, _) = pair();
    load(&a, r#"{"syncRoot":"~/m"}"#).unwrap();
    let check = |environment, path: &str, layout| {
        let sessions = Syncer::open(environment, &Control::new()).unwrap().status().sessions;
        assert_eq!(sessions.path(), &*a.environment.home().join(path));
        assert_eq!(sessions.layout(), layout);
    };
    check(&a.environment, ".pi/agent/sessions", Layout::PerProject);
    write(&a.environment.pi_agent_dir().join("settings.json"), r#"{"sessionDir":"~/set"}"#);
    check(&a.environment, "set", Layout::Flat);
    check(&a.environment.clone().with_vars([("PI_CODING_AGENT_SESSION_DIR", "~/var")]), "var", Layout::Flat);
}

#[test]
pub fn portable_names_follow_the_naming_rules() {
    let extra = [("/Volumes/Backup", "BACKUP"), ("/Users/alice/work/", "HOME2")];
    let unix = Names::new(("/Users/alice", "HOME"), "ROOT", extra).unwrap();
    let windows = Names::new((r"C:\Users\a", "HOME"), "ROOT", []).unwrap();
    for (names, path, name) in [
        (&unix, "/Users/alice/my-project", "HOME%2Fmy-project"),
        (&unix, "/Users/alice", "HOME"),
        (&unix, "/Users/alice2", "ROOT%2FUsers%2Falice2"),
        (&unix, "/Users/alice/work/x", "HOME2%2Fx"),
        (&unix, "/var/www", "ROOT%2Fvar%2Fwww"),
        (&unix, "/", "ROOT"),
        (&unix, "/Volumes/Backup/data", "BACKUP%2Fdata"),
        (&unix, "/a.b/温 *!~'()\\..", "ROOT%2Fa.b%2F%E6%B8%A9%20%2A!~'()%5C%2E%2E"),
        (&windows, r"C:\work", "ROOTC%3A%2Fwork"),
        (&windows, r"C:\Users\a\p\q", "HOME%2Fp%2Fq"),
        (&windows, r"\\srv\share", "ROOT%2F%2Fsrv%2Fshare"),
    ] {
        assert_eq!(&*names.encode(path).unwrap(), name);
        assert_eq!(&*names.decode(name).unwrap(), path);
    }
    assert_eq!(windows.encode(r"c:\users\A\p").unwrap(), "HOME%2Fp");
    assert_eq!(Names::new(("/h", "HOME"), "ROOT", [("/h", "TIE")]).unwrap().encode("/h/p").unwrap(), "TIE%2Fp");
    for name in
        ["HOME%2F..%2Fx", "HOME%2F%2E%2E", "OTHER%2Fx", "HOMEWORK", "HOME%2", "HOME%2Fwork%2Fx", "ROOTC%3A%2Fwork"]
    {
        assert_fails(unix.decode(name), ErrorKind::Name, name);
    }
    assert_fails(windows.decode("HOME%2Fa%5C..%5C..%5Cb"), ErrorKind::Name, "plain absolute path");
    assert_fails(unix.encode(&format!("/{}", "温".repeat(28))), ErrorKind::Name, "extraPrefixes");
    for label in ["", "home", "a/b", "a*", "%", ".a", "a.", "a ", "NUL", "a\n"] {
        assert_fails(Names::new(("/h", "HOME"), label, []), ErrorKind::Config, "the label");
    }
}

#[test]
fn another_agents_folder_is_refused_by_its_place_or_by_its_sessions() {
    let (_root, a, _) = pair();
    let home = a.environment.home();
    let open = |folder: &str| {
        let sessions = SessionsRoot::detect(home.join(folder), &a.control).unwrap();
        Syncer::new(&a.environment, a.config.clone(), sessions, &a.control)
    };
    let claude = r#"{"type":"user","sessionId":"c","uuid":"u","parentUuid":null,"cwd":"/w","message":{"role":"user"}}"#;
    write(&home.join("copied/-w/c.jsonl"), format!("{claude}\n"));
    for folder in [".claude/projects", ".codex/sessions", "copied", "copied/-w"] {
        assert_fails(open(folder), ErrorKind::Config, "another agent's folder");
    }
    write(&home.join("copied/s.jsonl"), crate::world::session("a"));
    assert!(open("copied").is_ok() && open("new").is_ok());
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(300))]

    #[test]
    fn a_name_is_one_file_name_that_gives_the_path_on_any_machine(segments in prop::collection::vec("[^/\0]{0,4}[^/\0.]\\.?", 0..4)) {
        let rest: String = segments.iter().map(|segment| format!("/{segment}")).collect();
        let one = Names::new(("/Users/a", "HOME"), "ROOT", []).unwrap();
let other = Names::new(("/home/b", "HOME"), "ROOT", []).unwrap();
        let name = one.encode(&format!("/Users/a{rest}")).unwrap();
        prop_assert!(name.bytes().all(|byte| byte.is_ascii_graphic() && !br#"/\:?*"<>|"#.contains(&byte)) && !name.ends_with('.'));
        prop_assert_eq!(other.decode(&name).unwrap(), format!("/home/b{rest}"));
    }
}
