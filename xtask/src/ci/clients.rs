//! The command, as its two clients use it. npm runs both tests on the Node that `testing/package.json` names, which
//! is new enough for Pi whatever the system has.

use anyhow::Result;

use super::scripts::{npm_install, npm_script};
use crate::project::{Run, build_pwarc};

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
