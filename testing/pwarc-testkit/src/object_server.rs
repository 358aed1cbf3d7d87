//! A small object server on loopback that keeps its objects in memory.
//!
//! It answers `GET` with ranges, `HEAD`, `PUT` and `DELETE` the way S3, Google Cloud Storage, Azure and web servers
//! have in common. It checks no credentials, and like some real servers it ignores every condition on a write.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use pwarc_core::Crc32;

/// What a server holds and has seen.
#[derive(Debug, Default)]
pub struct State {
    objects: HashMap<String, (Arc<Vec<u8>>, u32)>,
    /// The head of each request so far, in lower case after its first line.
    pub requests: Vec<String>,
    /// The number of content bytes sent so far.
    pub bytes_sent: u64,
    /// While this is set, each request is refused with a reply that quotes it, as S3's does for a wrong signature.
    pub refuse: bool,
}

/// A running server. It lives until the process ends.
#[derive(Debug, Clone)]
pub struct ObjectServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl ObjectServer {
    /// Starts a server on a free port.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let shared = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it holds and has seen.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Stores an object under a path such as `/bucket/name`.
    pub fn insert(&self, path: &str, bytes: Vec<u8>) {
        let tag = Crc32::of(&bytes);
        self.state().objects.insert(path.to_owned(), (Arc::new(bytes), tag));
    }

    /// The object at `path`.
    pub fn object(&self, path: &str) -> Option<Vec<u8>> {
        self.state().objects.get(path).map(|(bytes, _)| bytes.to_vec())
    }

    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(&stream);
        loop {
            let mut head = String::new();
            if reader.read_line(&mut head)? == 0 {
                return Ok(());
            }
            while !head.ends_with("\r\n\r\n") {
                let start = head.len();
                if reader.read_line(&mut head)? == 0 {
                    return Ok(());
                }
                head[start..].make_ascii_lowercase();
            }
            let mut body = vec![0; header(&head, "content-length").map_or(0, |len| len.parse().unwrap())];
            reader.read_exact(&mut body)?;
            self.state().requests.push(head.clone());
            self.answer(&head, body, &stream)?;
        }
    }

    fn answer(&self, head: &str, body: Vec<u8>, mut out: &TcpStream) -> io::Result<()> {
        let mut words = head.split([' ', '?']);
        let method = words.next().unwrap();
        let path = words.next().unwrap();
        let mut reply = |status: &str, headers: &str, content: &[u8]| {
            let len = content.len();
            out.write_all(format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {len}\r\n\r\n").as_bytes())?;
            if method == "HEAD" {
                return Ok(());
            }
            self.state().bytes_sent += len as u64;
            out.write_all(content)
        };
        if self.state().refuse {
            let error = format!("<Error><Code>SignatureDoesNotMatch</Code><Request>{head}</Request></Error>");
            return reply("403 Forbidden", "", error.as_bytes());
        }
        match method {
            "PUT" => self.insert(path, body),
            "DELETE" => {
                self.state().objects.remove(path);
                return reply("204 No Content", "", b"");
            }
            _ => {}
        }
        let found = self.state().objects.get(path).cloned();
        let Some((bytes, tag)) = found else {
            return reply("404 Not Found", "", b"");
        };
        let headers = format!("ETag: \"{tag:08x}\"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n");
        let size = bytes.len();
        let (start, end) = match header(head, "range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-')) {
            None => return reply("200 OK", &headers, if method == "PUT" { &[] } else { &bytes }),
            Some(("", len)) => (size.saturating_sub(len.parse().unwrap()), size),
            Some((first, last)) => {
                (first.parse().unwrap(), last.parse().map_or(size, |last: usize| size.min(last + 1)))
            }
        };
        if start >= end {
            return reply("416 Range Not Satisfiable", "", b"");
        }
        let headers = format!("{headers}Content-Range: bytes {start}-{}/{size}\r\n", end - 1);
        reply("206 Partial Content", &headers, &bytes[start..end])
    }
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// The environment that sends `s3://`, `gs://` and `az://` to the loopback server at `server`, with test credentials.
pub fn test_environment(server: SocketAddr) -> Vec<(&'static str, String)> {
    let credentials = [
        ("AWS_ACCESS_KEY_ID", "testkey"),
        ("AWS_SECRET_ACCESS_KEY", "testsecret123"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "testtoken123"),
        ("AZURE_STORAGE_ACCOUNT", "testaccount"),
        ("AZURE_STORAGE_KEY", "dGVzdHNlY3JldDEyMw=="),
    ];
    let mut vars = test_endpoints(server);
    vars.extend(credentials.map(|(name, value)| (name, value.to_owned())));
    vars
}

/// Like [`test_environment`] without the credentials. Every metadata service is pointed at `server` too.
pub fn test_endpoints(server: SocketAddr) -> Vec<(&'static str, String)> {
    let urls = [
        "AWS_ENDPOINT_URL",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "STORAGE_EMULATOR_HOST",
        "AZURE_STORAGE_ENDPOINT",
        "IDENTITY_ENDPOINT",
    ];
    let hosts = ["GCE_METADATA_HOST", "GCE_METADATA_IP"];
    let mut vars = urls.map(|name| (name, format!("http://{server}"))).to_vec();
    vars.extend(hosts.map(|name| (name, server.to_string())));
    vars
}
