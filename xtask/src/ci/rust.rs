//! The checks that cargo makes.

use anyhow::Result;
use serde_json::Value;

use crate::project::{Run, cargo, metadata, tool};

pub fn fmt() -> Result<()> {
    cargo("fmt --all --check").run()?;
    tool("rustfmt", "--check --edition 2024 fuzz/runner/src/main.rs").run()
}

pub fn test() -> Result<()> {
    cargo("test --workspace --locked").run()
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
    cargo("test --workspace --locked --tests --features xtask/json-features").run()
}

pub fn package() -> Result<()> {
    cargo("package --workspace --locked --allow-dirty").run()
}

/// The workspace's crates, by name.
pub fn packages(metadata: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let packages = metadata["packages"].as_array().into_iter().flatten();
    packages.map(|package| (package["name"].as_str().unwrap_or_default(), package))
}

pub fn published(package: &Value) -> bool {
    package["publish"].is_null() && package["name"] != "pwarc-testkit"
}
