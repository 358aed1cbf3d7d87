//! Linters and type checkers for JavaScript, TypeScript, Python and shell. They find new scripts by themselves.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::project::{Run, files_below, root, target_dir, tool};

const PYTHON_TOOLS: &str = "mypy==2.5.0 ruff==0.17.8";

pub fn run() -> Result<()> {
    let files = files_below(root(), &[".git", "target", "node_modules", "fixtures", "corpus"])?;
    let ending = |ending: &str| -> Vec<&PathBuf> {
        files.iter().filter(|file| file.to_string_lossy().ends_with(ending)).collect()
    };
    for lock in ending("package-lock.json") {
        ensure!(!fs::read_to_string(lock)?.contains(r#""resolved": "http"#), "{} names a registry", lock.display());
    }
    tool("shellcheck", ".ci/run").args(ending(".sh")).run()?;
    npm_install()?;
    npm_script("lint").run()?;
    let python = ending(".py");
    if !python.is_empty() {
        let tools = python_tools()?;
        let cache = target_dir()?.join("mypy");
        tool(tools.join("ruff"), "check --no-cache --line-length 120 --select E,F,W,B,I,UP").args(&python).run()?;
        tool(tools.join("mypy"), "--strict --scripts-are-modules --cache-dir").arg(cache).args(&python).run()?;
    }
    Ok(())
}

/// Installs the JavaScript tools and test libraries that `testing/package.json` names.
pub fn npm_install() -> Result<()> {
    npm_install_in("testing")
}

/// Installs what the `package-lock.json` in `folder` lists, unless that has been done since it last changed.
pub fn npm_install_in(folder: &str) -> Result<()> {
    let folder = root().join(folder);
    let modified = |file: &str| folder.join(file).metadata().and_then(|found| found.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        tool("npm", "ci").current_dir(&folder).run()?;
    }
    Ok(())
}

/// The command that runs a script of `testing/package.json`.
pub fn npm_script(name: &str) -> Command {
    let mut command = tool("npm", "--prefix testing run --silent");
    command.arg(name);
    command
}

/// The folder of programs in a Python environment that has [`PYTHON_TOOLS`].
fn python_tools() -> Result<PathBuf> {
    let environment = target_dir()?.join("python");
    if !environment.exists() {
        tool("python3", "-m venv").arg(&environment).run()?;
    }
    tool(environment.join("bin/pip"), &format!("install --quiet --disable-pip-version-check {PYTHON_TOOLS}")).run()?;
    Ok(environment.join("bin"))
}
