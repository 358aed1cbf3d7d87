//! Lists the ten latest sessions of all agents on this machine, then prints the end of the latest.
//!
//! `cargo run -p agent-session --example recent`

use std::env;

use agent_session::Control;
use agent_session::open::OpenSessions;
use agent_session::places::Environment;
use agent_session::{Agent, Branch, Summary, Transcript};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = env::home_dir().ok_or("no home folder")?;
    let environment = Environment::new(home, env::current_dir()?).with_vars(env::vars_os());
    let control = Control::new();

    let mut files = Vec::new();
    for &agent in Agent::ALL {
        files.extend(environment.session_files(agent, &control)?);
    }
    files.retain(|file| !agent_session::places::is_compressed(&file.path));
    files.sort_by_key(|file| std::cmp::Reverse(file.stat.modified));

    for file in files.iter().take(10) {
        let summary = Summary::open(&file.path)?;
        let open = OpenSessions::of(file.agent, &environment, &control)?;
        let mark = if open.is_open(&file.path) { "open" } else { "" };
        println!("{:6} {mark:4} {}", file.agent, summary.title().unwrap_or(&summary.id).escape_debug());
    }
    let Some(latest) = files.first() else { return Ok(()) };
    for message in Transcript::open(&latest.path)?.messages(Branch::Active, 0).rev().take(2).rev() {
        let message = message?;
        message.texts().for_each(|text| println!("\n{}: {}", message.role, text.escape_debug()));
    }
    Ok(())
}
