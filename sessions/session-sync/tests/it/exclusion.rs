//! Projects that the configuration leaves out.

use pwarc_testkit::read_tree;
use session_sync::Action::Upload;
use session_sync::{Config, ErrorKind, Level, Options};

use crate::world::*;

fn excluding(machine: &Machine, folder: &str) -> Machine {
    machine.with(|config| config.exclude = vec![machine.environment.home().join(folder)])
}

#[test]
fn nothing_of_an_excluded_project_reaches_the_mirror() {
    for flat in [false, true] {
        let (_root, a, _) = pair();
        let a = excluding(&a, "Client/x");
        if flat {
            write(&a.environment.pi_agent_dir().join("settings.json"), r#"{"sessionDir":"~/flat"}"#);
        }
        let secret = |id: &str| header(id) + &turns("a").replace("text of", "secret");
        let client = a.in_project("client/x");
        client.put("1.jsonl", secret("1"));
        client.put("fragment.jsonl", turns("b<a").replace("text of", "secret"));
        a.in_project("client/x/below").put("2.jsonl", secret("2"));
        // Pi gives this project the same folder, and `/import` copies a session into any folder.
        let neighbour = a.in_project("client-x");
        neighbour.put("3.jsonl", header("3"));
        write(&a.path("4.jsonl"), client.localised(secret("4")));
        a.in_project("client/xy").put("5.jsonl", header("5"));

        assert_fails(client.try_sync(), ErrorKind::Excluded, "leaves it out");
        assert!(client.syncer().status().excluded && !a.syncer().status().excluded);
        assert_eq!(actions(&a.sync()), []);
        assert_eq!(actions(&neighbour.sync()), [Upload]);
        let report = client.sync_with(Options::new().all(true));
        assert_eq!(actions(&report), [Upload]);
        assert_eq!(report.level(), Level::Info);
        assert!(read_tree(a.root()).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("secret")));
    }
}

#[test]
fn excluding_a_synced_project_deletes_and_downloads_nothing() {
    let (_root, a, b) = synced("a");
    b.append(FILE, &turns("b<a"));
    b.sync();
    a.remove("other.jsonl");
    let before = a.files();
    excluding(&a, "projects").sync_with(Options::new().all(true).confirm_deletions(true));
    assert_eq!(a.files(), before);
}

#[test]
fn an_exclusion_in_a_projects_own_file_is_refused_whether_it_is_trusted_or_not() {
    let (_root, a, _) = pair();
    write(&Config::path(&a.environment), r#"{"syncRoot":"~/m"}"#);
    write(&a.environment.cwd().join(".pi/extensions/pi-session-sync/config.json"), r#"{"exclude":["~/projects"]}"#);
    for trusted in [false, true] {
        assert_fails(Config::load(&a.environment, trusted, &a.control), ErrorKind::Config, "exclude counts only in");
    }
}
