//! The process's environment, as the value that the libraries take.

use agent_session::places::Environment;
use anyhow::{Context, Result};

pub fn environment() -> Result<Environment> {
    let home = std::env::home_dir().context("cannot tell the home folder; set HOME")?;
    let cwd = std::env::current_dir().context("cannot tell the working directory")?;
    Ok(Environment::new(cwd.join(home), cwd).with_vars(std::env::vars_os()))
}
