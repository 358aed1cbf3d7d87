//! The server: its guard, its queries and bodies, and the HTML that it makes of Markdown.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use agent_session::places::Environment;
use pwarc_server::InProcess;
use pwarc_store::{ArchiveOptions, Store, StoreOptions};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{read_tree, write_tree};
use serde_json::{Value, json};

use crate::{SEPARATOR, control, split};

const API: &str = "/api/extensions/session-manager";
const TOKEN: &str = "the-token";

type Files = BTreeMap<String, Vec<u8>>;

/// A server on a live session and an archived one. It serves one input after another, until one changes a file.
struct Served {
    server: InProcess,
    files: Files,
    home: Box<dyn AsRef<Path>>,
}

thread_local!(static SERVED: RefCell<Option<Served>> = const { RefCell::new(None) });

impl Served {
    fn take() -> Self {
        SERVED.take().unwrap_or_else(|| {
            let home = scratch();
            ["live", "packed"].iter().for_each(|id| write_session(home.path(), id, "*rain* 温"));
            let store = Store::open(&Environment::new(home.path(), home.path()), &StoreOptions::new(), &control());
            let store = store.unwrap();
            store.archive(&ArchiveOptions::new().ids(["packed"]), &control()).unwrap();
            store.extract(&store.find("packed", &control()).unwrap(), &control()).unwrap();
            let server = InProcess::new(store, TOKEN, &control()).unwrap();
            Self { server, files: read_tree(home.path()), home: Box::new(home) }
        })
    }

    fn home(&self) -> &Path {
        (*self.home).as_ref()
    }
}

/// Writes a session whose one message is the reply `text`.
fn write_session(home: &Path, id: &str, text: &str) {
    let header = json!({"type": "session", "version": 3, "id": id, "cwd": "/w"});
    let reply = json!({"type": "message", "message": {"role": "assistant", "content": text}});
    let file = (format!(".pi/agent/sessions/--w--/{id}.jsonl"), format!("{header}\n{reply}\n").into());
    write_tree(home, &[file].into());
}

fn cut(bytes: &[u8], at: u8) -> (&[u8], &[u8]) {
    memchr::memchr(at, bytes).map_or((bytes, &[]), |end| (&bytes[..end], bytes[end + 1..].trim_ascii()))
}

/// The input is `METHOD TARGET` with a header on each further line, and a body. No request is the server's fault, a
/// failure says why, and only a request with the token, a loopback host and no foreign origin gets past the guard.
pub fn request(input: &[u8]) {
    let [head, body] = split(input);
    let mut lines = head.split(|&byte| byte == b'\n');
    let (method, target) = cut(lines.next().unwrap_or_default(), b' ');
    let headers: Vec<_> = lines.map(|line| cut(line, b':')).collect();
    let mut served = Served::take();
    let (status, kind, reply) = match served.server.request(method, target, &headers, body) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => return SERVED.set(Some(served)),
        reply => reply.unwrap(),
    };
    assert!(status < 500, "{status}: {}", String::from_utf8_lossy(&reply));
    let is_expired_page = status == 401 && kind.starts_with("text/html");
    if method != b"HEAD" && !is_expired_page && (status != 200 || kind == "application/json") {
        let reply: Value = serde_json::from_slice(&reply).unwrap();
        assert_eq!(reply["error"].is_string(), status != 200);
    }

    let values = |wanted: &str| {
        let named = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes()));
        named.map(|(_, value)| String::from_utf8_lossy(value).to_lowercase()).collect::<Vec<_>>()
    };
    let hosts = values("host");
    let admitted = !matches!(status, 401 | 403);
    if admitted {
        let port = ["127.0.0.1", "localhost", "[::1]"].iter().find_map(|name| hosts[0].strip_prefix(name)).unwrap();
        assert!(hosts.len() == 1 && (port.is_empty() || (port.starts_with(':') && !port.contains(['.', '@', '/']))));
        assert!(values("origin").iter().all(|origin| *origin == format!("http://{}", hosts[0])));
        assert!(memchr::memmem::find(head, TOKEN.as_bytes()).is_some());
    }

    let files = read_tree(served.home());
    if files == served.files {
        return SERVED.set(Some(served));
    }
    assert!(admitted);
    let precious = |files: Files| Files::from_iter(files.into_iter().filter(|(path, _)| !path.contains("/cache/")));
    if method != b"POST" || (status != 200 && !reply.windows(8).any(|part| part == b"\"failed\"")) {
        assert!(precious(files) == precious(served.files));
    }
}

pub fn request_seeds() -> Vec<Vec<u8>> {
    let good = format!("Host: localhost:80\nOrigin: http://localhost:80\nAuthorization: Bearer {TOKEN}");
    let routes = [
        ("GET sessions?project=w&cwd=/w&agent=pi&state=live&since=2026-01-01&offset=0&limit=9", ""),
        ("GET search?q=r.in%7C%E6%B8%A9&regex=1&all=true&before=2999-01-01T00:00:00%2B01:00", ""),
        ("GET search/packed?q=rain&limit=2", ""),
        ("GET archive/status", ""),
        ("GET archive/resume/live", ""),
        ("GET archive/session/packed?start=0&limit=1&branch=all&html=1", ""),
        ("GET archive/session/li?at=54", ""),
        ("GET archive/export/packed?format=md&branch=active", ""),
        ("HEAD archive/export/live", ""),
        ("GET archive/cache?clear=1", ""),
        ("POST archive/run", r#"{"ids":["live"],"ageDays":1e3,"maxLiveSizeMb":0,"keep":true}"#),
        ("POST archive/plan", r#"{"agent":"all","ageDays":0}"#),
        ("POST archive/restore", r#"{"ids":["packed","packed@00000000"]}"#),
        ("POST archive/delete", r#"{"ids":["packed"]}"#),
        ("POST archive/extract", r#"{"id":"packed"}"#),
        ("POST archive/ext", r#"{"ids":["live"],"hidden":true}"#),
    ];
    let api = routes.map(|(line, body)| (format!("{}\n{good}", line.replacen(' ', &format!(" {API}/"), 1)), body));
    let delete = |headers: &str| (format!("POST {API}/archive/delete\n{headers}"), r#"{"ids":["packed"]}"#);
    let others = [
        (format!("GET /?token={TOKEN}\nHost: [::1]"), ""),
        (format!("GET /viewer/{TOKEN}/main.js\nHost: 127.0.0.1"), ""),
        (format!("GET /viewer/{TOKEN}/%FF\nHost: 127.0.0.1"), ""),
        delete("Host: localhost\nAuthorization: Bearer another"),
        delete(&good.replace("http://localhost", "http://example.com")),
        delete(&good.replace("localhost", "localhost.example.com")),
    ];
    api.into_iter().chain(others).map(|(head, body)| [head.as_bytes(), SEPARATOR, body.as_bytes()].concat()).collect()
}

/// The input is a reply's Markdown. Its HTML has only plain tags, with no attribute that could fetch or run anything.
pub fn markdown(input: &[u8]) {
    let mut served = Served::take();
    let text = String::from_utf8_lossy(input);
    write_session(served.home(), "live", &text);
    let target = format!("{API}/archive/session/live?html=1&token={TOKEN}");
    let (status, _, page) = served.server.request(b"GET", target.as_bytes(), &[(b"host", b"localhost")], b"").unwrap();
    assert_eq!(status, 200);
    let page: Value = serde_json::from_slice(&page).unwrap();
    let html = page["messages"][0]["blocks"][0]["html"].as_str();
    // Markdown that would grow out of proportion is not rendered, but a text this short cannot.
    assert!(html.is_some() || !(1..=20).contains(&text.len()));
    assert!(html.unwrap_or_default().len() <= 16 * text.len() + 1024);
    let tags = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";
    for rest in html.unwrap_or_default().split('<').skip(1) {
        let tag = rest.split_once('>').unwrap().0.trim_matches(['/', ' ']);
        let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
        assert!(tags.split(' ').any(|plain| plain == name), "{tag}");
        for attribute in attributes.split_terminator('"').collect::<Vec<_>>().chunks(2) {
            match (attribute[0].trim_start(), attribute[1]) {
                ("href=", url) => assert!(url.starts_with("http://") || url.starts_with("https://"), "{tag}"),
                ("class=", class) => assert!(class.starts_with("language-"), "{tag}"),
                (key, _) => assert!(["title=", "align=", "start="].contains(&key), "{tag}"),
            }
        }
    }
    // The next request is compared with the files as they are now.
    served.files = read_tree(served.home());
    SERVED.set(Some(served));
}

pub fn markdown_seeds() -> Vec<Vec<u8>> {
    let texts = [
        "# a\n\n> **b** ~~c~~ `<d>`\n\n3. e\n   - f\n\n---\n\n| g | h |\n|:-|-:|\n| i | j |\n\n```rust \"x\nk\n```",
        "[a](https://example.com \"t\\\"\") ![b](http://example.com/b.png) [c](javascript:f()) www.example.com a@b.cd",
        "<script>f()</script>\n\n<img src=x onerror=f()> <http://example.com/\"> &lt;b&gt; [![][r]][r]\n\n[r]: data:,x",
    ];
    texts.map(Vec::from).into()
}
