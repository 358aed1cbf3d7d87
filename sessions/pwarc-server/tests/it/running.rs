//! A server on a scratch home.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use agent_session::places::Environment;
use pwarc_core::{CancelFlag, Control};
use pwarc_server::{Event, Server};
use pwarc_store::{Store, StoreOptions};
use pwarc_testkit::http::{self, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const API: &str = "/api/extensions/session-manager";

pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(pwarc_testkit::faults::scratch())
    }

    pub fn path(&self, below: &str) -> PathBuf {
        self.0.path().join(below)
    }

    /// Writes a file that was last changed long ago.
    pub fn put(&self, below: &str, text: &str) -> PathBuf {
        let (path, staged) = (self.path(below), self.path("staged"));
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
        self.put(&format!(".pi/agent/sessions/--{project}--/{id}.jsonl"), &text)
    }

    pub fn serve(&self) -> Running {
        let stop = CancelFlag::default();
        let control = Control::new().with_cancel(stop.clone());
        let store = Store::open(&Environment::new(self.0.path(), self.0.path()), &StoreOptions::new(), &control);
        let server = Server::bind(store.unwrap(), 0).unwrap();
        let (address, token, (sender, events)) = (server.address(), server.token().to_owned(), mpsc::channel());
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
    pub fn try_call(&self, method: &str, route: &str, body: &str) -> std::io::Result<Response> {
        let headers = [format!("Host: {}", self.address), format!("Authorization: Bearer {}", self.token)];
        http::request(self.address, &format!("{method} {API}/{route}"), &headers, body)?.read()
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
