//! The suite `serve`: every HTTP route and MCP tool on stores of three sizes, and one very large session.

use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::http;
use pwarc_testkit::sessions::{Session, Sessions};
use serde_json::json;

use super::mcp::McpClient;
use super::report::{figure, size, time};
use super::{Bench, Bound, Unit};
use crate::project::{Run, cmd, remove};
use crate::table::Table;

const STORE_BYTES: u64 = 600_000_000;
const STORE_SESSIONS: u64 = 800;
/// How many sessions the requests name. They are the same in both stores. Each route gets one request for each of them,
/// so that no reply comes from a cache.
const PROBES: usize = 7;
const PROBE_BYTES: u64 = 750_000;
const SHOW: &str = "GET archive/session/ID?html=1&limit=100";

/// Each request and its body, where `ID` stands for a session's id. The order matters, because the later requests
/// restore, archive and delete those sessions.
const ROUTES: [(&str, &str); 20] = [
    (SHOW, ""),
    ("GET archive/export/ID?format=jsonl", ""),
    ("GET archive/export/ID?format=md", ""),
    ("POST archive/extract", r#"{"id":"ID"}"#),
    ("GET archive/resume/ID", ""),
    ("GET about", ""),
    ("GET stats", ""),
    ("GET archive/status", ""),
    ("GET sessions", ""),
    ("GET search?q=timeout", ""),
    ("GET search/ID?q=timeout", ""),
    ("GET search?q=timeout&exact=1", ""),
    ("GET search?q=timeout&exact=1&all=1", ""),
    ("POST archive/ext", r#"{"ids":["ID"],"hidden":false}"#),
    ("POST archive/restore", r#"{"ids":["ID"]}"#),
    ("POST archive/plan", r#"{"ids":["ID"]}"#),
    ("POST archive/run", r#"{"ids":["ID"]}"#),
    ("POST archive/delete", r#"{"ids":["ID"]}"#),
    ("GET archive/cache", ""),
    ("GET archive/cache?clear=1", ""),
];

/// Each tool of `pwarc mcp`, and its arguments.
const TOOLS: [(&str, &str); 3] =
    [("search_sessions", r#"{"query":"timeout"}"#), ("list_sessions", "{}"), ("read_session", r#"{"id":"ID"}"#)];

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.part("routes") {
        routes(bench)?;
    }
    if bench.part("large") {
        large(bench)?;
    }
    Ok(())
}

fn routes(bench: &mut Bench) -> Result<()> {
    let bytes = bench.scaled(STORE_BYTES);
    let least = time_routes(bench, 0)?;
    let small = time_routes(bench, 1)?;
    let large = time_routes(bench, 10)?;
    let head = ["Request", &format!("{PROBES} sessions"), &size(bytes), &size(10 * bytes), "Growth"];
    let mut table = Table::new("Each route and tool, on a store of archived sessions (median)", &head);
    for (row, (request, _)) in ROUTES.iter().chain(&TOOLS).enumerate() {
        let growth = format!("{}x", figure(large[row] / small[row]));
        table.row([format!("`{request}`"), time(least[row]), time(small[row]), time(large[row]), growth]);
    }
    bench.table(table);
    let work = "show one session by HTTP, in a store ten times larger";
    bench.target(work, large[0] / small[0], Bound::AtMost(2.0), Unit::Times);
    Ok(())
}

/// The median seconds of each of [`ROUTES`], and then of each of [`TOOLS`].
fn time_routes(bench: &Bench, factor: u64) -> Result<Vec<f64>> {
    let home = Home(bench.path("home"));
    let count = bench.scaled(STORE_SESSIONS) * factor;
    let bytes = bench.scaled(STORE_BYTES) * factor;
    if count > 0 {
        Sessions::new(1).count(count as usize).total_bytes(bytes).write_home(&home.0)?;
    }
    let probes = Sessions::new(2).count(PROBES).each_bytes(PROBE_BYTES).write_home(&home.0)?;
    home.pwarc(&bench.pwarc).args(["sessions", "archive", "--age-days", "0"]).read()?;

    let mut client = McpClient::start(home.pwarc(&bench.pwarc))?;
    let time_tool =
        |&(tool, arguments): &(&str, &str)| median(&probes, true, |id| client.time(tool, &arguments.replace("ID", id)));
    let tools = TOOLS.iter().map(time_tool).collect::<Result<Vec<_>>>()?;
    drop(client);

    let server = home.serve(&bench.pwarc)?;
    server.time("GET archive/status", "")?;
    let time_route = |&(request, body): &(&str, &str)| {
        let time_one = |id: &str| server.time(&request.replace("ID", id), &body.replace("ID", id));
        median(&probes, request.starts_with("GET"), time_one)
    };
    let routes = ROUTES.iter().map(time_route).collect::<Result<Vec<_>>>()?;
    drop(server);
    remove(&home.0)?;
    Ok([routes, tools].concat())
}

/// The median of the seconds that `time_one` gives for the id of each probe. A slow request that only reads is made for
/// fewer probes.
fn median(probes: &[Session], only_reads: bool, mut time_one: impl FnMut(&str) -> Result<f64>) -> Result<f64> {
    let mut times = Vec::new();
    for probe in probes {
        times.push(time_one(&probe.id)?);
        if only_reads && times.iter().sum::<f64>() > 5.0 {
            break;
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn large(bench: &mut Bench) -> Result<()> {
    let home = Home(bench.path("home"));
    let bytes = bench.scaled(STORE_BYTES);
    let id = Sessions::new(3).count(1).each_bytes(bytes).write_home(&home.0)?.remove(0).id;
    let server = home.serve(&bench.pwarc)?;
    let mut table = Table::new(format!("One session of {}, through one server", size(bytes)), &["Step", "Time"]);
    for (step, request, body) in [
        ("open it live", SHOW, String::new()),
        ("archive it", "POST archive/run", json!({ "ids": [id] }).to_string()),
        ("open it archived", SHOW, String::new()),
        ("read another page", &format!("{SHOW}&start=100"), String::new()),
        ("search all of it", "GET search?q=nowhere+to+be+found&exact=1&all=1", String::new()),
        ("export it", "GET archive/export/ID", String::new()),
        ("export it as Markdown", "GET archive/export/ID?format=md", String::new()),
    ] {
        table.row([step.to_owned(), time(server.time(&request.replace("ID", &id), &body)?)]);
    }
    bench.table(table);
    let work = "the server's peak memory for that session";
    bench.target(work, server.peak_mib(), Bound::AtMost(300.0), Unit::MiB);
    Ok(())
}

struct Home(PathBuf);

impl Home {
    fn pwarc(&self, pwarc: &Path) -> Command {
        let mut command = cmd!(pwarc);
        command.env_clear().env("HOME", &self.0).env("USERPROFILE", &self.0).current_dir(&self.0);
        command
    }

    fn serve(&self, pwarc: &Path) -> Result<Server> {
        let mut child = Running(self.pwarc(pwarc).arg("serve").stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut url = String::new();
        BufReader::new(child.0.stdout.take().context("no output")?).read_line(&mut url)?;
        let parts = url.trim_end().strip_prefix("http://").and_then(|rest| rest.split_once("/?token="));
        let (address, token) = parts.context("pwarc serve printed no address")?;
        let headers = [format!("Host: {address}"), format!("Authorization: Bearer {token}")];
        Ok(Server { child, address: address.parse()?, headers })
    }
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Server {
    child: Running,
    address: SocketAddr,
    headers: [String; 2],
}

impl Server {
    /// The seconds from connecting to the reply's last byte.
    fn time(&self, request: &str, body: &str) -> Result<f64> {
        let line = request.replacen(' ', " /api/extensions/session-manager/", 1);
        let start = Instant::now();
        let mut reply = http::request(self.address, &line, &self.headers, body)?;
        ensure!(reply.response.status == 200, "{request}: {}", String::from_utf8_lossy(&reply.read()?.body));
        reply.copy_to(&mut io::sink())?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// The server's peak memory so far. Only Linux reports this for a process that is still running.
    fn peak_mib(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.0.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
        Some(kib.parse::<f64>().ok()? / 1024.0)
    }
}
