//! The files that a sync keeps, in the mirror and on each machine, and how they are changed safely.

pub mod backups;
mod commit;
pub mod conflicts;
pub mod journal;
pub mod locks;
pub mod mirror;
pub mod state;
pub mod tombstones;
pub mod transaction;

use std::io::{self, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use pwarc_core::Limit;
use pwarc_core::fs::{Dir, Kind, Stat};
use pwarc_core::json::{Json, strip_bom};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

/// A session is held in memory while it is merged. Pi itself cannot open one of a tenth of this size.
pub const SESSION_LIMIT: Limit = Limit::new("the size of a session", 8 << 30);
pub const STATE_LIMIT: Limit = Limit::new("the size of a state file", 1 << 30);
const BUFFER: usize = 256 << 10;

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

/// Length, modification time, inode and inode change time. While they stay the same, a file is not read again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, u64, i64);

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let modified = stat.modified.duration_since(UNIX_EPOCH).map_or(0, |span| span.as_nanos() as u64);
        Self(stat.len, modified, stat.identity.1, stat.changed)
    }

    pub fn len(self) -> u64 {
        self.0
    }

    /// Whether `stat` is of the file that had this stamp before it was renamed.
    pub fn moved_to(self, stat: &Stat) -> bool {
        let now = Self::of(stat);
        (self.0, self.1, self.2) == (now.0, now.1, now.2)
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
            _ => Error::damaged(path, problem, remedy),
        }
    })
}

/// `value` as one line of JSON.
pub fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("state has only strings for keys");
    bytes.push(b'\n');
    bytes
}

/// The names in `dir` that are Unicode, as all that a sync writes are; none if there is no folder.
pub fn names_in(dir: Option<&Dir>) -> io::Result<Vec<(String, Kind)>> {
    let entries = dir.map(Dir::entries).transpose()?.unwrap_or_default();
    Ok(entries.into_iter().filter_map(|(name, kind)| Some((name.into_string().ok()?, kind))).collect())
}
