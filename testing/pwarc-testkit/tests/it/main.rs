//! The generators keep their promises.

use std::collections::HashSet;

use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::Value;

fn lines(bytes: &[u8]) -> Vec<Value> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(|line| serde_json::from_slice(line).unwrap()).collect()
}

#[test]
fn sessions_are_json_lines_of_about_the_size_asked_for() {
    for size in [0, 5_000, 400_000] {
        for session in Sessions::new(size).count(6).each_bytes(size).cwd(r"C:\a b").agents(&Agent::ALL).plan() {
            let bytes = session.bytes();
            assert!(lines(&bytes).len() >= 3);
            assert!((size..size + 4000).contains(&(bytes.len() as u64)), "{} for {size}", bytes.len());
            assert_eq!(bytes, session.bytes());
        }
    }
}

#[test]
fn a_pi_session_is_one_chain_under_its_header() {
    let session = &Sessions::new(2).count(1).each_bytes(500_000).cwd("/home/user/my app").plan()[0];
    let lines = lines(&session.bytes());
    assert!(session.path.starts_with("--home-user-my app--/2026-"));
    assert_eq!((lines[0]["id"].as_str(), lines[0]["version"].as_u64()), (Some(session.id.as_str()), Some(3)));
    assert!(lines[1]["parentId"].is_null());
    assert!(lines[1..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));
    assert_eq!(lines.iter().map(|line| line["id"].as_str()).collect::<HashSet<_>>().len(), lines.len());
}

#[test]
fn sessions_compress_like_real_ones() {
    for session in Sessions::new(3).count(3).each_bytes(700_000).agents(&Agent::ALL).plan() {
        let bytes = session.bytes();
        let ratio = bytes.len() as f64 / zstd::bulk::compress(&bytes, 7).unwrap().len() as f64;
        assert!((4.0..9.0).contains(&ratio), "{:?} shrinks {ratio} times", session.agent);
    }
}
