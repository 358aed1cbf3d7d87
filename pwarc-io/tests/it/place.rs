//! Folders, and buckets on a loopback server.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use pwarc_io::place::{Place, Request, Settings};
use pwarc_io::{Control, Error, ErrorKind, ReadAt, Span};
use pwarc_testkit::Rng;
use pwarc_testkit::object_server::{ObjectServer, test_endpoints, test_environment};
use pwarc_testkit::proxy::{Proxy, Treatment};

fn open(url: &str, server: SocketAddr) -> Place {
    Place::open(url, &Settings::from_vars(test_environment(server)), &Control::new()).unwrap()
}

fn read_all(source: &impl ReadAt) -> io::Result<Vec<u8>> {
    source.read_span(Span::first(source.size()?))
}

fn puts_only_if_absent(place: &Place, is_folder: bool) {
    let bytes = Rng::new(1).bytes(400_000);
    assert_eq!(place.get("data/a").unwrap_err().kind(), ErrorKind::NotFound);
    place.put_new("data/a", &bytes).unwrap();
    place.put_new("data/a", &bytes).unwrap();
    assert_eq!(place.put_new("data/a", b"other").unwrap_err().kind(), ErrorKind::Exists);
    let object = place.get("data/a").unwrap();
    assert!(read_all(&object).unwrap() == bytes);
    // Windows may refuse to replace the file of an object that is still open, but it can always remove it.
    if cfg!(windows) && is_folder {
        place.delete("data/a").unwrap();
    }
    place.replace("data/a", b"").unwrap();
    assert_eq!(object.ensure_current().unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(read_all(&place.get("data/a").unwrap()).unwrap(), b"");
    assert_eq!(place.put_new("../a", b"").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_folder_puts_lists_and_deletes() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::open(folder.path().join("new"), &Settings::default(), &Control::new()).unwrap();
    assert_eq!(place.list("").unwrap(), []);
    puts_only_if_absent(&place, true);
    place.put_new("README", b"text").unwrap();
    let names = |prefix| place.list(prefix).unwrap().into_iter().map(|listed| listed.name).collect::<Vec<_>>();
    assert_eq!(names(""), ["README", "data/a"]);
    assert_eq!(names("data/"), ["data/a"]);
    place.delete("data/a").unwrap();
    place.delete("data/a").unwrap();
    assert_eq!(names(""), ["README"]);
}

#[test]
fn no_service_overwrites_on_a_server_that_ignores_conditions() {
    for url in ["s3://bucket/prefix", "gs://bucket", "az://bucket/prefix/"] {
        puts_only_if_absent(&open(url, ObjectServer::start().address()), false);
    }
}

#[test]
fn the_hook_can_fail_the_nth_request() {
    let folder = tempfile::tempdir().unwrap();
    let puts = AtomicUsize::new(0);
    let place = Place::open(folder.path(), &Settings::default(), &Control::new()).unwrap().with_hook(move |request| {
        let fails = matches!(request, Request::Put(_)) && puts.fetch_add(1, Ordering::SeqCst) == 1;
        if fails { Err(io::Error::other("injected")) } else { Ok(()) }
    });
    assert_eq!(["a", "b", "c"].map(|name| place.put_new(name, b"").is_ok()), [true, false, true]);
    assert!(!place.exists("b").unwrap());
}

#[test]
fn an_object_that_changes_during_a_read_is_an_error() {
    let server = ObjectServer::start();
    for new_len in [600_000, 10] {
        server.insert("/bucket/a", vec![1; 600_000]);
        let object = open("s3://bucket", server.address()).get("a").unwrap();
        server.insert("/bucket/a", vec![2; new_len]);
        let error = object.read_span(Span::new(100_000, 10).unwrap()).unwrap_err();
        assert_eq!(Error::from(error).kind(), ErrorKind::Changed);
    }
}

#[test]
fn reading_ahead_takes_few_requests_and_fetches_each_byte_once() {
    let server = ObjectServer::start();
    let bytes = Rng::new(2).bytes(1_000_003).repeat(20);
    server.insert("/a", bytes.clone());
    let object = open(&format!("http://{}", server.address()), server.address()).get("a").unwrap().with_read_ahead();
    for span in Span::first(bytes.len() as u64).chunks(300_000) {
        assert!(object.read_span(span).unwrap() == span.of(&bytes).unwrap());
    }
    assert_eq!(server.state().requests.len(), 4);
    assert_eq!(server.state().bytes_sent, bytes.len() as u64);
}

#[test]
fn any_one_reply_may_be_lost_or_cut() {
    let bytes = Rng::new(3).bytes(300_000);
    for fault in [Treatment::CutAfter(0), Treatment::CutAfter(5_000)] {
        // The write takes four requests: a look at the name, the content, and two to read it back.
        for nth in 0..4 {
            let server = ObjectServer::start();
            let proxy =
                Proxy::start(server.address(), None, move |reply| if reply == nth { fault } else { Treatment::Pass });
            open("s3://bucket", proxy.address()).put("a", &bytes, pwarc_io::Existing::Refuse).unwrap();
            assert!(server.object("/bucket/a").unwrap() == bytes);
            assert!(proxy.replies() > nth);
        }
    }
}

#[test]
fn without_credentials_nothing_is_contacted() {
    let server = ObjectServer::start();
    let settings = Settings::from_vars(test_endpoints(server.address()));
    for url in ["s3://bucket", "gs://bucket", "az://bucket"] {
        let error = Place::open(url, &settings, &Control::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Credentials, "{error}");
    }
    assert_eq!(server.state().requests.len(), 0);
}

#[test]
fn a_profile_gives_keys_and_region() {
    let server = ObjectServer::start();
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    let credentials = "\u{FEFF}[default]\r\naws_access_key_id=other\r\n\r\n[work]\r\n; keys\r\n\
                       AWS_ACCESS_KEY_ID = testkey\r\naws_secret_access_key = testsecret123";
    std::fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
    std::fs::write(home.path().join(".aws/config"), "[profile work]\nregion = eu-west-3\ns3 =\n  region = no\n")
        .unwrap();
    let mut vars = test_endpoints(server.address());
    vars.extend([("HOME", home.path().display().to_string()), ("AWS_PROFILE", "work".to_owned())]);
    assert!(!Place::open("s3://bucket", &Settings::from_vars(vars), &Control::new()).unwrap().exists("a").unwrap());
    let request = server.state().requests[0].clone();
    assert!(request.contains("credential=testkey/") && request.contains("/eu-west-3/s3/"), "{request}");
}

#[test]
fn no_message_holds_a_credential() {
    let server = ObjectServer::start();
    server.state().refuse = true;
    let mut vars = test_environment(server.address());
    vars.retain(|(name, _)| *name != "AZURE_STORAGE_KEY");
    vars.push(("AWS_SESSION_TOKEN", "testtoken123".to_owned()));
    vars.push(("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=testsecret123".to_owned()));
    let web = format!("http://me:testsecret123@{}/a%20b?signature=testtoken123", server.address());
    for url in ["s3://bucket/a", "gs://bucket/a", "az://bucket/a", "s3://testkey:testsecret/123@bucket/a", &web] {
        let opened = Place::containing(url, &Settings::from_vars(vars.clone()), &Control::new());
        let error = opened.and_then(|(place, name)| place.get(&name)).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("test"), "{error}");
    }
    let request = server.state().requests.pop().unwrap();
    assert!(
        request.contains(" /a%20b?signature=testtoken123 ") && request.contains("authorization: basic"),
        "{request}"
    );
}
