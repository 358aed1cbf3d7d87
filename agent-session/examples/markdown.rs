//! Prints a session of any agent as Markdown: `cargo run -p agent-session --example markdown FILE`.

use std::io::{BufWriter, stdout};

use agent_session::{Branch, Transcript};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a session file")?;
    Transcript::open(path)?.write_markdown(Branch::Active, BufWriter::new(stdout().lock()))?;
    Ok(())
}
