//! What all state files share: their version, their JSON form and their size limits.

use std::io::{self, Write};
use std::path::Path;

use pwarc_core::Limit;
use pwarc_core::fs::{Dir, Kind};
use pwarc_core::json::{Json, strip_bom};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

/// The largest session that is synced. It is held in memory while it is merged.
pub const SESSION_LIMIT: Limit = Limit::new("the size of a session", 8 << 30);
pub const STATE_LIMIT: Limit = Limit::new("the size of a state file", 1 << 30);
pub(super) const BUFFER: usize = 256 << 10;

/// Writes a file's bytes. It may be called more than once.
pub type Content<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// The `formatVersion` of every state file. Ours start at 1001, so that they cannot be mistaken for those of
/// pi-session-sync, which uses the same folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
pub struct Format;

impl From<Format> for u64 {
    fn from(_: Format) -> Self {
        1001
    }
}

impl TryFrom<u64> for Format {
    type Error = &'static str;

    fn try_from(version: u64) -> Result<Self, Self::Error> {
        if version == u64::from(Self) { Ok(Self) } else { Err("unknown formatVersion") }
    }
}

/// Reads the state file `path`, if it exists. `remedy` tells the user what to do if it is damaged.
pub fn read_json<T: DeserializeOwned>(dir: &Dir, path: impl AsRef<Path>, remedy: &str) -> Result<Option<T>> {
    dir.read(&path, STATE_LIMIT)?.map(|bytes| parse_json(&bytes, &dir.path().join(path), remedy)).transpose()
}

/// Parses the `bytes` of the state file `path`.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8], path: &Path, remedy: &str) -> Result<T> {
    serde_json::from_slice(strip_bom(bytes)).map_err(|problem| {
        match Json::parse_shallow(bytes, 1).ok().and_then(|json| json["formatVersion"].as_u64()) {
            Some(version) if Format::try_from(version).is_err() => Error::new(
                ErrorKind::Unsupported,
                format_args!(
                    "{} has formatVersion {version}, and this release knows only {}; update this program, or if \
                     another program wrote the file, move that program's state folder away",
                    path.display(),
                    u64::from(Format)
                ),
            ),
            _ => Error::damaged(path, &problem, remedy).with_source(problem),
        }
    })
}

/// `value` as one line of JSON.
pub fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("state has only strings for keys");
    bytes.push(b'\n');
    bytes
}

/// The names in `dir`, or none if there is no such folder. A name that is not Unicode is not ours and is left out.
pub fn names_in(dir: Option<&Dir>) -> io::Result<Vec<(String, Kind)>> {
    let entries = dir.map(Dir::entries).transpose()?.unwrap_or_default();
    Ok(entries.into_iter().filter_map(|(name, kind)| Some((name.into_string().ok()?, kind))).collect())
}
