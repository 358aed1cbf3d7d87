//! The catalog's row for one file, live or archived. Sessions are put together from such rows.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::Agent;
use pwarc_core::fs::Stamp;
use pwarc_core::names::last_name;
use pwarc_core::{Digest, Hasher, Span};
use serde::{Deserialize, Serialize};

/// What is known of one file without reading it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRow {
    /// The id of the session that it holds. A companion file has its session's id, a slash and its path in the folder.
    pub id: String,
    #[serde(with = "agent_name")]
    pub agent: Option<Agent>,
    /// Where it is, or was before it was archived.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    pub size: u64,
    /// Its modification time in milliseconds since 1970, or 0 if that is not known.
    pub mtime_ms: f64,
    pub place: Place,
    pub companion: Option<Companion>,
    pub content: Content,
    /// Worked out anew whenever the catalog is loaded.
    #[serde(skip)]
    pub extent: Extent,
    #[serde(skip)]
    pub text: Option<CachedText>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Place {
    Live { stamp: Stamp, is_link: bool },
    Archived(Box<Stored>),
}

/// A file's entry in a package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    /// The file name of the package. The cache has it once for all rows.
    #[serde(skip)]
    pub package: Arc<str>,
    /// The id that the manifest gives, which may be wrong.
    pub entry_id: String,
    #[serde(with = "digest_bytes")]
    pub sha256: Digest,
    /// Why it could not be decoded when it was catalogued.
    pub damage: Option<String>,
    pub origin: Origin,
    pub check: Check,
}

/// What an entry says about the machine and the pass that it came from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Whether it was stored as a backup, which a restore must leave in place.
    pub kept: bool,
    /// The home folder of that machine.
    pub home: Option<String>,
    /// The session's project on that machine, if the file itself names another.
    pub project: Option<String>,
    /// The name that the agent kept for the session outside its file.
    pub name: Option<String>,
}

/// Whether an entry's id, path and origin are as they were written. A version 1 manifest has no checksum of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    Passed,
    Failed,
    /// The entry was written without a checksum.
    Absent,
}

/// What makes a file the companion of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Companion {
    /// The path of the session's file.
    pub owner: String,
    /// A number above those of the file's earlier copies. Times cannot order them, because a file may get an old time.
    pub version: u32,
}

/// What reading a session file has shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The length and CRC-32 of its lines, which are not its bytes if the agent has compressed it.
    pub len: u64,
    pub crc: u32,
    /// Whether its last line has no line feed.
    pub is_unfinished: bool,
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub first_prompt: Option<String>,
    pub messages: u64,
    pub created: Option<i64>,
    /// The time of its latest message.
    pub activity: Option<i64>,
    /// Whether it begins at the beginning of a conversation, with a header or a message that follows no other.
    pub has_start: bool,
    /// Its id among the files of a conversation, for an agent that uses several.
    pub page: Option<String>,
    /// The page that it continues, and how many of that page's bytes come before it.
    pub base: Option<(String, Option<u64>)>,
    pub subagent_of: Option<String>,
}

/// How a file compares with the archived copies from the same path. The order is that of preference.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    #[default]
    Whole,
    /// It has lost messages that an archived copy has, and has no later ones.
    Shortened,
    /// It holds only what the agent wrote after the file had been archived.
    Fragment,
}

/// Names one file of the catalog's cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u64);

/// Where the cache has the copy of a file's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CachedText {
    pub shard: ShardId,
    /// The version of the shard for which `row` and `span` are right.
    pub version: u64,
    /// The file's position among the rows of the shard.
    pub row: usize,
    pub span: Span,
}

/// Tells one copy of a file from every other: its path, and its package and digest if it is archived.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FileKey(PathBuf, Option<(Arc<str>, Digest)>);

impl FileRow {
    pub fn key(&self) -> FileKey {
        FileKey(self.path.clone(), self.stored().map(|stored| (stored.package.clone(), stored.sha256)))
    }

    /// Its entry, if it is archived.
    pub fn stored(&self) -> Option<&Stored> {
        match &self.place {
            Place::Live { .. } => None,
            Place::Archived(stored) => Some(stored),
        }
    }

    /// Its stamp when it was read, if it is live.
    pub fn stamp(&self) -> Option<Stamp> {
        match self.place {
            Place::Live { stamp, .. } => Some(stamp),
            Place::Archived(_) => None,
        }
    }

    pub fn is_archived(&self) -> bool {
        self.stored().is_some()
    }

    /// Whether it is a session's file, or a companion file that may be the transcript of a subagent.
    pub fn may_hold_messages(&self) -> bool {
        self.companion.is_none() || self.path.extension().is_some_and(|extension| extension == "jsonl")
    }

    pub fn is_link(&self) -> bool {
        matches!(self.place, Place::Live { is_link: true, .. })
    }

    pub fn is_kept(&self) -> bool {
        self.stored().is_some_and(|stored| stored.origin.kept)
    }

    pub fn damage(&self) -> Option<&str> {
        self.stored()?.damage.as_deref()
    }

    pub fn sha256(&self) -> Option<Digest> {
        self.stored().map(|stored| stored.sha256)
    }

    pub fn path_bytes(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }

    /// The last part of its path, which may be that of another operating system.
    pub fn name(&self) -> Option<&str> {
        self.path.to_str().map(last_name)
    }

    /// Whether it is a file of lines that an agent appends to, and is not compressed.
    pub fn holds_plain_lines(&self) -> bool {
        self.path_bytes().ends_with(b".jsonl")
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The time of its latest message, or else its modification time.
    pub fn last_activity(&self) -> i64 {
        self.content.activity.unwrap_or(self.mtime_ms as i64)
    }

    /// Whether `other` has the same name and, as far as a checksum tells, the same lines.
    pub fn looks_like(&self, other: &Self) -> bool {
        self.size == other.size && self.content.crc == other.content.crc && self.name() == other.name()
    }

    /// Orders the copies of a file from the one that is meant by default: whole before partial, sound before damaged,
    /// live before archived, and then from the newest.
    pub fn preference(&self, other: &Self) -> Ordering {
        let rank = |file: &Self| (file.extent, file.damage().is_some(), file.is_archived());
        let package = |file: &'_ Self| file.stored().map(|stored| stored.package.clone());
        (rank(self).cmp(&rank(other)))
            .then(other.last_activity().cmp(&self.last_activity()))
            .then(other.mtime_ms.total_cmp(&self.mtime_ms))
            .then(other.size.cmp(&self.size))
            .then_with(|| self.path_bytes().cmp(other.path_bytes()))
            .then_with(|| package(self).cmp(&package(other)))
    }
}

impl Content {
    /// Whether this can be what an agent wrote to a file's path after the file, with the `earlier` content, had gone.
    pub fn continues(&self, earlier: &Self) -> bool {
        let starts_later = self.created.zip(earlier.activity).map(|(start, end)| start >= end);
        // Some whole files begin in the middle of a conversation too. If the earlier one does, the two can be told apart
        // only by this one beginning after the earlier one ends.
        let is_sequel = starts_later == Some(true) && self.created != earlier.created;
        !self.has_start && (is_sequel || (earlier.has_start && starts_later != Some(false)))
    }

    /// Whether this is what remains of `whole` after it lost its end.
    pub fn is_less_than(&self, whole: &Self) -> bool {
        let lacks_messages = self.messages < whole.messages || self.len == 0;
        self.len < whole.len && lacks_messages && self.activity <= whole.activity
    }
}

/// 64 bits that stand for `parts`, the same in every version.
pub fn short_hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    let digest = hasher.finish();
    u64::from_le_bytes(std::array::from_fn(|index| digest.as_bytes()[index]))
}

/// A path that is not UTF-8 comes back from the cache changed, so its row is taken for outdated and is corrected.
fn lossy_path<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

mod agent_name {
    use agent_session::Agent;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(agent: &Option<Agent>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(agent.map_or("", Agent::name))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Agent>, D::Error> {
        <&str>::deserialize(deserializer).map(Agent::from_name)
    }
}

mod digest_bytes {
    use pwarc_core::Digest;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(digest: &Digest, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(digest.as_bytes())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
        <[u8; 32]>::try_from(<&[u8]>::deserialize(deserializer)?).map(Digest::from).map_err(D::Error::custom)
    }
}
