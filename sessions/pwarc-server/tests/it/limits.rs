//! Bounds on pages, bodies and connections.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::running::{Home, each};

const PAGE_BYTES: usize = 8 << 20;
/// Room for the keys of a page other than its messages.
const FRAME_BYTES: usize = 2000;

#[test]
fn a_page_is_bounded_and_holds_the_message_that_was_found() {
    let home = Home::new();
    let large = "x".repeat(4_300_000);
    home.session("a", "work", &[&large, &large, "needle", "end"]);
    let server = home.serve();
    assert_eq!(server.get("archive/session/a")["next"], 1);
    let at = &server.get("search?q=needle")["results"][0]["hits"][0]["at"];
    let page = server.get(&format!("archive/session/a?at={at}"));
    assert_eq!(page["found"], 2);
    assert_eq!(page["start"], 1);
    assert_eq!(page["messages"][1]["blocks"][0]["text"], "needle");
}

#[test]
fn the_page_bound_counts_html_colours_and_escapes() {
    let ragged_table = format!("{}|\n{}|\n{}", "|a".repeat(700), "|-".repeat(700), "|x\n".repeat(700));
    for (text, count) in [
        (ragged_table, 24),
        ("\"".repeat(99_000), 40),
        ("\u{1}".repeat(300_000), 6),
        ("\x1b[1;3;4;31ma\x1b[42mb\x1b[49m".repeat(5000), 12),
    ] {
        let home = Home::new();
        home.session("a", "work", &vec![&text; count]);
        let server = home.serve();
        let mut start = json!(0);
        let mut texts = Vec::new();
        while !start.is_null() {
            let body = server.try_call("GET", &format!("archive/session/a?html=1&start={start}"), "").unwrap().body;
            assert!(body.len() <= PAGE_BYTES + FRAME_BYTES, "a page of {} bytes", body.len());
            let page: Value = serde_json::from_slice(&body).unwrap();
            texts.extend(each(&page["messages"], "/blocks/0/text").as_array().unwrap().clone());
            start = page["next"].clone();
        }
        assert!(texts == vec![text; count]);
    }
}

#[test]
fn a_body_of_very_many_values_is_refused() {
    let home = Home::new();
    let body = format!(r#"{{"ids":[{}""]}}"#, r#""","#.repeat(500_000));
    let (status, reply) = home.serve().call("POST", "archive/delete", &body);
    assert_eq!(status, 413);
    assert_eq!(reply["error"], "the body has more than 500000 values");
}

#[test]
fn paused_downloads_hold_up_nothing_and_can_go_on() {
    let home = Home::new();
    let file = home.session("a", "work", &["hello", &"x".repeat(16_000_000)]);
    let server = home.serve();
    let mut paused: Vec<_> = (0..20).map(|_| server.send("GET", "archive/export/a", "").unwrap()).collect();
    assert_eq!(server.get("sessions")["total"], 1);
    assert_eq!(server.get("search?q=hello")["total"], 1);
    assert!(paused.remove(0).read().unwrap().body == std::fs::read(file).unwrap());
}

#[test]
fn idle_connections_make_way_and_a_download_that_was_closed_is_not_whole() {
    let home = Home::new();
    home.session("a", "work", &["hello", &"x".repeat(16_000_000)]);
    let server = home.serve();
    let paused = server.send("GET", "archive/export/a", "").unwrap();
    let unfinished_request = |_| {
        let mut stream = TcpStream::connect(server.address).unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n").unwrap();
        stream
    };
    // Twice the limit, so that every connection of the first round has been closed when the request is answered.
    let _idle: Vec<_> = (0..100).map(unfinished_request).collect();
    assert_eq!(server.get("sessions")["total"], 1);
    assert!(paused.read().is_err());
}
