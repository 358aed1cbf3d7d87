//! The checks that cargo makes.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::test_output::run_tests;
use crate::project::{Run, cargo, metadata, remove, tool};

pub fn fmt() -> Result<()> {
    cargo("fmt --all --check").run()?;
    tool("rustfmt", "--check --edition 2024 testing/fuzz/runner/src/main.rs").run()
}

pub fn test() -> Result<()> {
    run_tests(&mut cargo("test --workspace --locked"))
}

/// Runs the tests that need Git, which are all the ignored ones but those of the step `storage`.
pub fn git() -> Result<()> {
    run_tests(&mut cargo("test --workspace --locked --test it -- --ignored --skip storage_peers::"))
}

pub fn clippy() -> Result<()> {
    cargo("clippy --workspace --all-targets --all-features --locked -- -D warnings").run()
}

pub fn doc() -> Result<()> {
    cargo("doc --workspace --no-deps --all-features --locked").env("RUSTDOCFLAGS", "-D warnings").run()
}

pub fn features() -> Result<()> {
    for (name, package) in packages(&metadata()?).filter(|(_, package)| published(package)) {
        let features = package["features"].as_object().into_iter().flatten().map(|feature| feature.0.as_str());
        for feature in [""].into_iter().chain(features) {
            let options = format!("--package {name} --no-default-features --features={feature}");
            cargo(&format!("clippy --quiet --locked {options} -- -D warnings")).run()?;
        }
    }
    Ok(())
}

pub fn json_features() -> Result<()> {
    run_tests(&mut cargo("test --workspace --locked --tests --features xtask/json-features"))
}

pub fn package() -> Result<()> {
    remove_unpacked_packages()?;
    cargo("package --workspace --locked --allow-dirty").run()
}

/// Removes the copies of our crates that an earlier `cargo package` unpacked.
///
/// To check one package, cargo unpacks and compiles the others as if they came from a registry. It assumes that a
/// version never changes, so it would check today's code against the copies from its first run.
fn remove_unpacked_packages() -> Result<()> {
    let metadata = metadata()?;
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    for registry in home.and_then(|home| home.join("registry/src").read_dir().ok()).into_iter().flatten() {
        let registry = registry?;
        // A registry's folder is named `<host>-<hash>`. The temporary registry of `cargo package` has no host.
        if registry.file_name().as_encoded_bytes().starts_with(b"-") {
            for (name, package) in packages(&metadata) {
                remove(&registry.path().join(format!("{name}-{}", package["version"].as_str().unwrap_or_default())))?;
            }
        }
    }
    cargo("clean --quiet").args(packages(&metadata).flat_map(|(name, _)| ["--package", name])).run()
}

/// The workspace's crates, by name.
pub fn packages(metadata: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let packages = metadata["packages"].as_array().into_iter().flatten();
    packages.map(|package| (package["name"].as_str().unwrap_or_default(), package))
}

pub fn published(package: &Value) -> bool {
    package["publish"].is_null() && package["name"] != "pwarc-testkit"
}
