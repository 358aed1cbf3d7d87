//! Tests that run the command together with a browser or a real agent. npm runs them on the Node that
//! `testing/package.json` names, which is new enough for Pi whatever the system has.

use anyhow::Result;

use super::scripts::{npm_install, npm_install_in, npm_script};
use crate::project::{Run, build_pwarc};

/// Runs Codex, Claude Code and Pi in a network namespace. They are installed first, while the network is still there.
pub fn agents() -> Result<()> {
    npm_install_in("testing/agents")?;
    test("test:agents")
}

pub fn extension() -> Result<()> {
    test("test:extension")
}

pub fn viewer() -> Result<()> {
    test("test:viewer")
}

fn test(script: &str) -> Result<()> {
    npm_install()?;
    npm_script(script).env("PWARC_BIN", build_pwarc("dev")?).run()
}
