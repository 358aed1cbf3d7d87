//! `pwarc mcp`: the sessions as tools for an agent.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::context::{Context, Exit};
use crate::sessions::Places;
use crate::ui;

#[derive(clap::Args)]
#[command(after_help = "An agent starts this command itself. To register it, run one of:
  claude mcp add --scope user pwarc -- pwarc mcp
  codex mcp add pwarc -- pwarc mcp")]
pub struct Command {
    #[command(flatten)]
    places: Places,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = self.places.open(context)?;
        if io::stdin().is_terminal() {
            ui::note("waiting for an agent on standard input; `pwarc mcp --help` says how to register it with one");
        }
        pwarc_server::serve_mcp(store, &context.control)?;
        Ok(Exit::Done)
    }
}
