//! `pwarc serve`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Stdio};

use pwarc_testkit::sessions::Sessions;
use pwarc_testkit::{http, read_tree};

use crate::run::{command, pwarc};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn it_prints_its_address_announces_a_pass_and_moves_nothing() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("elsewhere");
    Sessions::new(1).count(3).between(1_600_000_000_000, 1_610_000_000_000).write_home(&folder).unwrap();
    let before = read_tree(&folder);
    let mut serve = command(home.path(), &["serve", "--json", "--sessions", "elsewhere/.pi/agent/sessions"]);
    let mut server = Running(serve.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let started: serde_json::Value = serde_json::from_str(&line).unwrap();
    let mut notes = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let plan = notes.find(|line| line.contains("automatic archiving")).unwrap();
    assert!(plan.contains(" UTC") && plan.contains("now 3 sessions"), "{plan}");

    let address: SocketAddr = format!("127.0.0.1:{}", started["port"]).parse().unwrap();
    let path = started["url"].as_str().unwrap().strip_prefix(&format!("http://{address}")).unwrap();
    let page = http::request(address, &format!("GET {path}"), &[format!("Host: {address}")], "").unwrap();
    assert_eq!(page.response.status, 200);
    pwarc(home.path(), &["serve", "--port", &address.port().to_string()]).exits(2).says(&address.to_string());

    // A connection is still open, and must not keep the server from stopping.
    if cfg!(unix) {
        let signal = format!("kill -TERM {}", server.0.id());
        assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
        assert_eq!(server.0.wait().unwrap().code(), Some(0));
    }
    assert_eq!(read_tree(&folder), before);
}

#[cfg(unix)] // Windows has no such limit.
#[test]
fn it_works_with_256_open_files_however_many_downloads_are_paused() {
    let home = tempfile::tempdir().unwrap();
    let header = r#"{"type":"session","version":3,"id":"large","cwd":"/w"}"#;
    let line = format!(r#"{{"type":"message","message":{{"role":"user","content":"{}"}}}}"#, "x".repeat(8_000_000));
    let file = (".pi/agent/sessions/--w--/large.jsonl".to_owned(), format!("{header}\n{line}\n").into());
    pwarc_testkit::write_tree(home.path(), &[file].into());
    let mut serve = std::process::Command::new("/bin/sh");
    serve.args(["-c", r#"ulimit -n 256 && exec "$0" serve --json"#, env!("CARGO_BIN_EXE_pwarc")]);
    serve.env_clear().env("HOME", home.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running(serve.spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let started: serde_json::Value = serde_json::from_str(&line).unwrap();
    let address: SocketAddr = format!("127.0.0.1:{}", started["port"]).parse().unwrap();
    let get = |route: &str| {
        let line = format!("GET /api/extensions/session-manager/{route}?token={}", started["token"].as_str().unwrap());
        http::request(address, &line, &["Host: localhost"], "").unwrap()
    };

    // Each download takes a socket and a file, so 130 of them would need more than the 256 descriptors allowed.
    let paused: Vec<_> = (0..130).map(|_| get("archive/export/large")).collect();
    assert!(paused.iter().all(|download| download.response.status == 200));
    let listing: serde_json::Value = serde_json::from_slice(&get("sessions").read().unwrap().body).unwrap();
    assert_eq!(listing["total"], 1);
    assert_eq!(listing["problems"], serde_json::json!([]));
}
