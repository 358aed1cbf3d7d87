//! Packs the npm package, installs it in an app outside the checkout, and runs its tests there on Node and on Bun.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::scripts::{npm_install, npm_install_in};
use crate::conformance::write_vectors;
use crate::project::{Run, build_pwarc, cargo, cmd, files_below, root, target_dir, tool};

pub fn run() -> Result<()> {
    npm_install()?;
    let pwarc = build_pwarc("dev")?;
    let scratch = tempfile::tempdir()?;
    let app = scratch.path().join("app");
    let vectors = scratch.path().join("vectors");
    install(&build_addon("dev")?, &app)?;
    write_vectors(&vectors, &[])?;

    for file in files_below(&root().join("pwarc-node/test"), &[])? {
        fs::copy(&file, app.join(file.file_name().unwrap_or_default()))?;
    }
    let tools = root().join("testing/node_modules");
    cmd!(tools.join(".bin/tsc"), "--typeRoots", tools.join("@types")).current_dir(&app).run()?;

    let mut tests = files_below(&app.join("out"), &[])?;
    tests.retain(|file| file.to_string_lossy().ends_with(".test.js"));
    let node = cmd!(tools.join(".bin/node"), "--test", "--test-reporter=spec");
    let bun = cmd!(tools.join(".bin/bun"), "test");
    for mut runner in [node, bun] {
        runner.args(&tests).current_dir(&app).env("DO_NOT_TRACK", "1");
        runner.env("PWARC_CHECKOUT", root()).env("PWARC_BIN", &pwarc).env("PWARC_VECTORS", &vectors).run()?;
    }
    Ok(())
}

/// Builds the native part of the package in the profile `dev` or `release`, and gives its path.
pub fn build_addon(profile: &str) -> Result<PathBuf> {
    // These choose the features with which the tests or the command have compiled the dependencies already.
    let (build, folder) = match profile {
        "dev" => ("build --quiet --workspace --lib --tests", "debug"),
        _ => ("build --release --package pwarc-cli --package pwarc-node --lib", "release"),
    };
    cargo(build).run()?;
    Ok(target_dir()?.join(folder).join(format!("{}pwarc_node{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX)))
}

/// Packs the package around `addon`, and installs the tarball in a new app in the folder `app`.
pub fn install(addon: &Path, app: &Path) -> Result<()> {
    let package = root().join("pwarc-node");
    npm_install_in("pwarc-node")?;
    tool("npm", "run --silent build --").arg(addon).current_dir(&package).run()?;
    fs::create_dir(app)?;
    let printed = tool("npm", "pack --silent --pack-destination").arg(app).current_dir(&package).read()?;
    let tarball = str::from_utf8(&printed)?.lines().last().context("npm pack named no tarball")?;
    fs::write(app.join("package.json"), r#"{ "private": true, "type": "module" }"#)?;
    tool("npm", "install --silent --offline --no-audit --no-fund").arg(app.join(tarball)).current_dir(app).run()
}
