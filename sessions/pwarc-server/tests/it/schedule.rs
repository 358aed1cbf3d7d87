//! Automatic archiving.

use crate::running::Home;

const SETTINGS: &str = ".pi/agent/pwarc/config/settings.json";

#[test]
fn starting_announces_a_pass_and_runs_none() {
    let home = Home::new();
    let file = home.session("a", "work", &["old"]);
    let server = home.serve();
    assert_eq!(server.event(), "planned 1");
    let next = pwarc_core::time::parse_iso(server.get("archive/status")["nextAutoArchive"].as_str().unwrap()).unwrap();
    let minutes = (next - pwarc_core::time::to_millis(std::time::SystemTime::now())) / 60_000;
    assert!((355..=360).contains(&minutes), "{minutes}");
    home.put(SETTINGS, r#"{"autoArchive":false}"#);
    assert_eq!(server.event(), "Off");
    assert!(server.get("archive/status")["nextAutoArchive"].is_null());
    assert!(file.exists());
}

#[test]
fn passes_follow_the_settings_and_wait_while_those_are_wrong() {
    let home = Home::new();
    let file = home.session("a", "work", &["old"]);
    home.put(SETTINGS, r#"{"autoArchiveIntervalH":0}"#);
    let server = home.serve();
    assert!(server.event().contains("autoArchiveIntervalH must be"));
    home.put(SETTINGS, r#"{"autoArchiveIntervalH":1e300}"#);
    assert_eq!(server.event(), "Off");
    assert!(file.exists());
    home.put(SETTINGS, r#"{"autoArchiveIntervalH":0.00001}"#);
    assert_eq!([server.event(), server.event(), server.event()], ["planned 1", "archived 1", "planned 0"]);
    assert!(!file.exists());
}
