//! Who gets an answer.

use pwarc_testkit::http;

use crate::running::{API, Home};

#[test]
fn every_route_needs_the_token_a_loopback_host_and_its_own_origin() {
    let home = Home::new();
    let file = home.session("a", "work", &["private"]);
    let server = home.serve();
    assert!(server.address.ip().is_loopback());
    assert_ne!(server.token, home.serve().token);
    let host = format!("Host: {}", server.address);
    let bearer = format!("Authorization: Bearer {}", server.token);
    let gets = [
        "about",
        "stats",
        "search/a?q=p",
        "sessions",
        "search?q=p",
        "archive/status",
        "archive/resume/a",
        "archive/session/a",
        "archive/export/a",
        "archive/cache",
    ];
    let posts = ["plan", "run", "restore", "delete", "extract", "ext"];
    let lines = (gets.iter().map(|route| format!("GET {API}/{route}")))
        .chain(posts.iter().map(|route| format!("POST {API}/archive/{route}")))
        .chain(["GET /", "GET /?token=", "GET /viewer/wrong/main.js", "GET /nothing", "OPTIONS /"].map(String::from));
    for line in lines {
        for (headers, status) in [
            (&[&*host][..], 401),
            (&[&host, "Accept: text/html"], 401),
            (&[&host, &bearer[..bearer.len() - 1]], 401),
            (&[&host, "Authorization: Bearer "], 401),
            (&[&bearer], 403),
            (&["Host: example.com", &bearer], 403),
            (&["Host: localhost.example.com", &bearer], 403),
            (&[&host, "Host: example.com", &bearer], 403),
            (&[&host, "Origin: http://example.com", &bearer], 403),
            (&[&host, "Origin: http://127.0.0.1:1", &bearer], 403),
            (&[&host, "Origin: null", &bearer], 403),
        ] {
            let response = http::request(server.address, &line, headers, "").unwrap().read().unwrap();
            assert_eq!(response.status, status, "{line} with {headers:?}");
            assert!(!String::from_utf8_lossy(&response.body).contains(&server.token));
        }
    }
    assert!(file.exists());
}

#[test]
fn the_page_works_through_a_tunnel_and_keeps_its_token_to_itself() {
    let home = Home::new();
    let server = home.serve();
    let headers = ["Host: localhost:9000", "Origin: http://localhost:9000"];
    let get = |path: &str| http::request(server.address, &format!("GET {path}"), &headers, "").unwrap().read().unwrap();
    let page = get(&format!("/?token={}", server.token));
    assert_eq!(page.header("referrer-policy"), Some("no-referrer"));
    assert_eq!(page.header("cache-control"), Some("no-store"));
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none';"));
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/viewer")).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        if !name.ends_with(".html") && !name.ends_with(".ts") {
            let served = get(&format!("/viewer/{}/{name}", server.token));
            assert!(served.body == std::fs::read(file.path()).unwrap(), "{name} is not served");
        }
    }
}

#[test]
fn a_port_that_is_taken_is_named_with_the_systems_error() {
    let home = Home::new();
    let server = home.serve();
    let error = pwarc_server::Server::bind(home.store(), server.address.port()).unwrap_err();
    assert!(error.to_string().contains(&server.address.to_string()));
    assert_eq!(error.kind(), std::io::ErrorKind::AddrInUse);
    assert!(pwarc_core::os_code(&error).is_some());
}
