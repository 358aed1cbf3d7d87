//! Where a store keeps what. Every reader and writer takes its paths from here.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use agent_session::Agent;
use pwarc_core::fs::random_hex;
use pwarc_core::time::format_iso;

const PACKAGE_ENDING: &str = ".pwarc";
const COMPANIONS_PREFIX: &str = "ext-companions-";
const MAX_PROJECT_KEY: usize = 40;

#[derive(Debug, Clone)]
pub struct Layout(pub PathBuf);

impl Layout {
    /// Below [`state`](Self::state): the packages, the lock of the writers, and the hidden ids.
    pub const PACKAGES: &str = "archive";
    pub const LOCK: &str = "pwarc.lock";
    pub const HIDDEN: &str = "hidden.json";
    /// Below [`cache`](Self::cache): pi-web's SQLite database, and the files that SQLite keeps beside it.
    pub const PI_WEB_INDEX: [&str; 4] =
        ["index.sqlite", "index.sqlite-journal", "index.sqlite-shm", "index.sqlite-wal"];

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("config").join("settings.json")
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    pub fn packages(&self) -> PathBuf {
        self.state().join(Self::PACKAGES)
    }

    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub fn extracted(&self) -> PathBuf {
        self.cache().join("archive-extract")
    }

    pub fn catalog(&self) -> PathBuf {
        self.cache().join("pwarc-catalog")
    }
}

pub fn is_package_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(PACKAGE_ENDING.as_bytes())
}

/// What the files of one package have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackageContents<'a> {
    pub are_companions: bool,
    pub agent: Option<Agent>,
    pub project: Option<&'a str>,
}

/// A new name for a package whose oldest session was last active at `time`. pi-web takes the packages without a prefix
/// for Pi's.
pub fn package_name(contents: PackageContents<'_>, time: i64) -> io::Result<String> {
    let prefix = match contents.agent {
        _ if contents.are_companions => COMPANIONS_PREFIX.into(),
        Some(Agent::Pi) | None => String::new(),
        Some(agent) => format!("ext-{agent}-"),
    };
    let project = project_key(contents.project.unwrap_or(""));
    let month = &format_iso(time.max(0))[.."2026-01".len()];
    Ok(format!("{prefix}{project}-{month}-{}{PACKAGE_ENDING}", random_hex(8)?))
}

/// Whether the package holds companion files.
pub fn holds_companions(name: &str) -> bool {
    name.starts_with(COMPANIONS_PREFIX)
}

/// The agent that a package's prefix names, if it has a prefix and the agent is known here.
pub fn agent_in_prefix(name: &str) -> Option<Agent> {
    Agent::from_name(name.strip_prefix("ext-")?.split('-').next()?)
}

/// The agent of the sessions in a package, as far as its name tells.
pub fn agent_of_package(name: &str) -> Option<Agent> {
    if name.starts_with("ext-") { agent_in_prefix(name) } else { Some(Agent::Pi) }
}

fn project_key(cwd: &str) -> String {
    let keep = |unit| u8::try_from(unit).ok().filter(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let key: String = cwd.encode_utf16().map(|unit| keep(unit).map_or('-', char::from)).collect();
    match key.trim_matches('-') {
        "" => "misc".into(),
        key => key[..key.len().min(MAX_PROJECT_KEY)].into(),
    }
}

#[cfg(test)]
mod tests {
    use super::project_key;

    #[test]
    fn project_keys_are_those_of_pi_web() {
        assert_eq!(project_key("/home/alice/my_app.v2/"), "home-alice-my_app-v2");
        assert_eq!(project_key("/a/🌱/b"), "a----b");
        assert_eq!(project_key("/温室"), "misc");
        assert_eq!(project_key(&format!("/{}/tail", "x".repeat(39))), "x".repeat(39) + "-");
    }
}
