//! Writes invented sessions: `sessions DIR COUNT MEGABYTES [pi | claude | codex]...`

use std::error::Error;
use std::path::Path;

use pwarc_testkit::sessions::{Agent, Sessions};

const USAGE: &str = "usage: sessions DIR COUNT MEGABYTES [pi | claude | codex]...";

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [dir, count, megabytes, names @ ..] = &args[..] else { return Err(USAGE.into()) };
    let named = |name: &String| Agent::ALL.into_iter().find(|agent| format!("{agent:?}").eq_ignore_ascii_case(name));
    let agents = names.iter().map(named).collect::<Option<Vec<_>>>().ok_or(USAGE)?;
    let sessions = Sessions::new(1).count(count.parse()?).total_bytes(megabytes.parse::<u64>()? * 1_000_000);
    if agents.is_empty() { sessions } else { sessions.agents(&agents) }.write(Path::new(dir))?;
    Ok(())
}
