//! A server on a scratch home.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use pwarc_server::{CancelFlag, Control, Environment, Event, Server, Store, StoreOptions};
use pwarc_testkit::http::{self, Pending, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const API: &str = "/api/extensions/session-manager";

/// The value at `pointer` in each item of `list`.
pub fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(pwarc_testkit::faults::scratch())
    }

    pub fn path(&self, below: &str) -> PathBuf {
        pwarc_testkit::join(self.0.path(), below)
    }

    /// Writes a file that was last changed long ago.
    pub fn put(&self, below: &str, text: &str) -> PathBuf {
        let path = self.path(below);
        let staged = self.path("staged");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&staged, text).unwrap();
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_600_000_000);
        fs::File::options().write(true).open(&staged).unwrap().set_modified(long_ago).unwrap();
        fs::rename(staged, &path).unwrap();
        path
    }

    /// Writes a Pi session of 2020 in which the user and the assistant say `texts` in turn.
    pub fn session(&self, id: &str, project: &str, texts: &[impl AsRef<str>]) -> PathBuf {
        let time = "2020-01-02T03:04:05.000Z";
        let header =
            json!({ "type": "session", "version": 3, "id": id, "timestamp": time, "cwd": format!("/{project}") });
        let entries = texts.iter().enumerate().map(|(n, text)| {
            let role = ["user", "assistant"][n % 2];
            let message = json!({ "role": role, "content": [{ "type": "text", "text": text.as_ref() }] });
            let parent = n.checked_sub(1).map(|parent| parent.to_string());
            json!({ "type": "message", "id": n.to_string(), "parentId": parent, "timestamp": time, "message": message })
        });
        let text: String = [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect();
        let name = pwarc_core::names::native_name(format!("{id}.jsonl").as_bytes());
        let name = Path::new(&name).with_extension("jsonl");
        self.put(&format!(".pi/agent/sessions/--{project}--/{}", name.display()), &text)
    }

    pub fn store(&self) -> Store {
        Store::open(&Environment::new(self.0.path(), self.0.path()), &StoreOptions::new(), &Control::new()).unwrap()
    }

    pub fn serve(&self) -> Running {
        let stop = CancelFlag::default();
        let control = Control::new().with_cancel(stop.clone());
        let server = Server::bind(self.store(), 0).unwrap();
        let address = server.address();
        let token = server.token().to_owned();
        let (sender, events) = mpsc::channel();
        let describe = |event: Event<'_>| match event {
            Event::Planned { status, .. } => format!("planned {}", status.candidates.len()),
            Event::Archived(report) => format!("archived {}", report.archived.len()),
            Event::Failed(error) => format!("failed: {error}"),
            other => format!("{other:?}"),
        };
        let serve = move || server.run(&control, |event| drop(sender.send(describe(event)))).unwrap();
        Running { address, token, events, stop, thread: Some(std::thread::spawn(serve)) }
    }
}

pub struct Running {
    pub address: SocketAddr,
    pub token: String,
    events: Receiver<String>,
    stop: CancelFlag,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    /// Sends a request, and reads no more than the head of its reply.
    pub fn send(&self, method: &str, route: &str, body: &str) -> std::io::Result<Pending> {
        let headers = [format!("Host: {}", self.address), format!("Authorization: Bearer {}", self.token)];
        http::request(self.address, &format!("{method} {API}/{route}"), &headers, body)
    }

    pub fn try_call(&self, method: &str, route: &str, body: &str) -> std::io::Result<Response> {
        self.send(method, route, body)?.read()
    }

    pub fn call(&self, method: &str, route: &str, body: &str) -> (u16, Value) {
        let response = self.try_call(method, route, body).unwrap();
        (response.status, serde_json::from_slice(&response.body).unwrap())
    }

    pub fn get(&self, route: &str) -> Value {
        let (status, body) = self.call("GET", route, "");
        assert_eq!(status, 200, "{route}: {body}");
        body
    }

    pub fn post(&self, route: &str, body: Value) -> Value {
        let (status, body) = self.call("POST", route, &body.to_string());
        assert_eq!(status, 200, "{route}: {body}");
        body
    }

    pub fn event(&self) -> String {
        self.events.recv_timeout(Duration::from_secs(60)).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.cancel();
        self.thread.take().unwrap().join().unwrap();
    }
}
