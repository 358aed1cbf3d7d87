//! Which crate may depend on which.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::rust::{packages, published};
use crate::project::metadata;

/// What each published crate may use, along with whatever those may use.
const MAY_USE: &[(&str, &[&str])] = &[
    ("pwarc-core", &[]),
    ("pwarc-codec", &["pwarc-core"]),
    ("pwarc-format", &["pwarc-codec"]),
    ("gunnar-archive", &["pwarc-core"]),
    ("pwarc-io", &["pwarc-core"]),
    ("pwarc-markdown", &[]),
    ("chatbox-backup", &["pwarc-codec", "pwarc-markdown"]),
    ("agent-session", &["pwarc-core", "pwarc-markdown"]),
    ("archive-record", &["agent-session"]),
    ("pwarc-store", &["pwarc-format", "pwarc-io", "archive-record"]),
    ("session-backup", &["pwarc-store"]),
    ("session-sync", &["archive-record"]),
    ("pwarc-server", &["pwarc-store"]),
    ("pwarc-any", &["pwarc-store", "gunnar-archive", "chatbox-backup"]),
    ("pwarc-cli", &["pwarc-any", "pwarc-server", "session-backup", "session-sync"]),
    ("pwarc-node", &["pwarc-any", "pwarc-server"]),
];

/// Outside crates, and the only published crates that may use each.
const ONLY_IN: &[(&str, &str)] = &[
    ("sha2", "pwarc-core"),
    ("cap-std", "pwarc-core"),
    ("brotli", "pwarc-codec"),
    ("libdeflater", "pwarc-codec"),
    ("mbrotli", "pwarc-codec"),
    ("zstd", "pwarc-codec"),
    ("axum", "pwarc-server"),
    ("tokio", "pwarc-io"),
    ("tokio", "pwarc-server"),
    ("age", "pwarc-io"),
    ("object_store", "pwarc-io"),
    ("reed-solomon-simd", "pwarc-io"),
    ("clap", "pwarc-cli"),
    ("anyhow", "pwarc-cli"),
    ("ctrlc", "pwarc-cli"),
    ("napi", "pwarc-node"),
];

pub fn run() -> Result<()> {
    let faults = faults(&metadata()?);
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn may_use(user: &str, used: &str) -> bool {
    let direct = MAY_USE.iter().filter(|row| row.0 == user).flat_map(|row| row.1);
    direct.into_iter().any(|&next| next == used || may_use(next, used))
}

fn faults(metadata: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    for (user, package) in packages(metadata) {
        if published(package) && MAY_USE.iter().all(|row| row.0 != user) {
            faults.push(format!("{user} is not in the table of allowed edges"));
        }
        for dependency in package["dependencies"].as_array().into_iter().flatten() {
            let used = dependency["name"].as_str().unwrap_or_default();
            // Tests and tools may use anything but a second SHA-256.
            let shipped = (published(package) || user == "pwarc-node") && dependency["kind"] != "dev";
            let is_owner = ONLY_IN.contains(&(used, user));
            let owner = ONLY_IN.iter().find(|row| row.0 == used && !is_owner && (shipped || used == "sha2"));
            if let Some((_, owner)) = owner {
                faults.push(format!("{user} uses {used}, which only {owner} may"));
            } else if shipped && dependency["path"].is_string() && !may_use(user, used) {
                faults.push(format!("{user} may not use {used}"));
            }
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn forbidden_edges_are_named() {
        let dependencies = json!([
            {"name": "pwarc-core", "path": "."},
            {"name": "pwarc-store", "path": "."},
            {"name": "pwarc-format", "path": ".", "kind": "dev"},
            {"name": "sha2", "kind": "dev"},
        ]);
        let metadata = json!({"packages": [{"name": "session-sync", "dependencies": dependencies}, {"name": "new"}]});
        let expected = [
            "session-sync may not use pwarc-store",
            "session-sync uses sha2, which only pwarc-core may",
            "new is not in the table of allowed edges",
        ];
        assert_eq!(faults(&metadata), expected);
    }
}
