//! A client that times the tools of `pwarc mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::serve::Running;

pub struct McpClient {
    _server: Running,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    next_id: u64,
}

impl McpClient {
    /// Starts the server, and goes through the protocol's greeting. `pwarc` is the command without arguments.
    pub fn start(mut pwarc: Command) -> Result<Self> {
        let mut server = Running(pwarc.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let requests = server.0.stdin.take().context("no input")?;
        let replies = BufReader::new(server.0.stdout.take().context("no output")?);
        let mut client = Self { _server: server, requests, replies, next_id: 0 };
        let about = json!({"name": "benchmark", "version": "1"});
        client.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}))?;
        writeln!(client.requests, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// The seconds that one call of `tool` takes. `arguments` is JSON.
    pub fn time(&mut self, tool: &str, arguments: &str) -> Result<f64> {
        let arguments: Value = serde_json::from_str(arguments)?;
        let start = Instant::now();
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Sends a request, and waits for a reply that is no error.
    fn ask(&mut self, method: &str, params: Value) -> Result<()> {
        self.next_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params});
        self.requests.write_all(format!("{request}\n").as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let reply: Value = serde_json::from_str(&line)?;
        ensure!(reply["result"].is_object() && reply["result"]["isError"] != true, "{request} gave {reply}");
        Ok(())
    }
}
