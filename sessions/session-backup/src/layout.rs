//! The names of the objects at a place. `docs/formats/backup.md` specifies them.

use std::collections::HashSet;
use std::fmt;

use pwarc_core::Digest;

use crate::keys::{PublicKey, Tag, TagKey};

pub const VERSION: u64 = 1;
pub const README: &str = "README.txt";
/// The folder that every command lists first. It holds the markers, the full indexes and the tombstones.
pub const INDEX: &str = "index";
pub const CHANGES: &str = "changes";
pub const DATA: &str = "data";
pub const REWRITTEN: &str = "rewritten";
pub const PARITY: &str = "parity";

/// One index in the stream of indexes that one machine writes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Position {
    pub stream: String,
    /// It rises with each index of the stream.
    pub number: u64,
    /// A random word, which tells apart two machines that were cloned with their state.
    pub run: String,
}

impl Position {
    /// Whether this is in the stream of `other`, and no earlier than it.
    pub fn is_at_or_after(&self, other: &Self) -> bool {
        self.stream == other.stream && self.number >= other.number
    }

    /// The folder of the changes to the full index at this position.
    pub fn changes_folder(&self) -> String {
        format!("{CHANGES}/{self}")
    }

    fn parse(stream: &str, number: &str, run: &str) -> Option<Self> {
        let is_hex = |text: &str, len| text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let position = Self { stream: stream.to_owned(), number: number.parse().ok()?, run: run.to_owned() };
        (is_hex(stream, 24) && is_hex(run, 8)).then_some(position)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:08}-{}", self.stream, self.number, self.run)
    }
}

/// Which index an object holds. Its signature covers this.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct IndexId {
    pub position: Position,
    /// The full index that it holds the changes to. `None` if it is a full index.
    pub base: Option<Position>,
}

impl fmt::Display for IndexId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.base {
            None => write!(f, "{INDEX}/full-{}", self.position),
            Some(base) => write!(f, "{}/{:08}-{}", base.changes_folder(), self.position.number, self.position.run),
        }
    }
}

/// What an encrypted object is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It says that the place holds a backup, and for which key.
    Marker {
        version: u64,
        authority: PublicKey,
    },
    Index(IndexId),
    Pack,
    /// It takes the place of the pack `original`, which held a session that is forgotten.
    Rewritten {
        original: Digest,
    },
}

/// The name of an encrypted object, which ends with the digest of its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub role: Role,
    pub digest: Digest,
}

impl Name {
    pub fn pack(digest: Digest) -> Self {
        Self { role: Role::Pack, digest }
    }

    /// `None` for a name that is not one of ours, spelled as we spell it.
    pub fn parse(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split(['/', '-']).collect();
        let (digest, words) = words.split_last()?;
        let role = match *words {
            [INDEX, "backup", version, authority] => {
                let authority = PublicKey(hex::FromHex::from_hex(authority).ok()?);
                Role::Marker { version: version.strip_prefix('v')?.parse().ok()?, authority }
            }
            [INDEX, "full", stream, number, run] => {
                Role::Index(IndexId { position: Position::parse(stream, number, run)?, base: None })
            }
            [CHANGES, stream, base_number, base_run, number, run] => {
                let base = Position::parse(stream, base_number, base_run)?;
                Role::Index(IndexId { position: Position::parse(stream, number, run)?, base: Some(base) })
            }
            [DATA] => Role::Pack,
            [REWRITTEN, original] => Role::Rewritten { original: original.parse().ok()? },
            _ => return None,
        };
        Some(Self { role, digest: digest.parse().ok()? }).filter(|name| name.to_string() == text)
    }

    pub fn index(&self) -> Option<&IndexId> {
        match &self.role {
            Role::Index(id) => Some(id),
            _ => None,
        }
    }

    /// If it holds pieces of files, the digest by which indexes refer to it.
    pub fn original_pack(&self) -> Option<Digest> {
        match self.role {
            Role::Pack => Some(self.digest),
            Role::Rewritten { original } => Some(original),
            _ => None,
        }
    }

    pub fn parity(&self) -> String {
        format!("{PARITY}/{}", self.digest)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            Role::Marker { version, authority } => write!(f, "{INDEX}/backup-v{version}-{}-", hex::encode(authority.0)),
            Role::Index(id) => write!(f, "{id}-"),
            Role::Pack => write!(f, "{DATA}/"),
            Role::Rewritten { original } => write!(f, "{REWRITTEN}/{original}/"),
        }?;
        self.digest.fmt(f)
    }
}

/// An empty object whose name says that a session is forgotten. Machines without the secret key can read that.
pub struct Tombstone {
    pub tag: Tag,
    pub signature: [u8; 64],
}

impl Tombstone {
    pub fn parse(text: &str) -> Option<Self> {
        let (tag, signature) = text.strip_prefix(INDEX)?.strip_prefix("/forgotten-")?.split_once('-')?;
        Some(Self { tag: hex::FromHex::from_hex(tag).ok()?, signature: hex::FromHex::from_hex(signature).ok()? })
    }
}

impl fmt::Display for Tombstone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{INDEX}/forgotten-{}-{}", hex::encode(self.tag), hex::encode(self.signature))
    }
}

/// The sessions that have a valid tombstone.
#[derive(Clone)]
pub struct Forgotten {
    pub tags: HashSet<Tag>,
    pub key: TagKey,
}

impl Forgotten {
    pub fn contains(&self, id: &str) -> bool {
        !self.tags.is_empty() && self.tags.contains(&self.key.tag(id))
    }
}

/// Panics if a name that is accepted does not print as a name that is accepted.
pub fn check_round_trip(text: &str) {
    if let Some(name) = Name::parse(text) {
        assert!(pwarc_core::names::check_relative(&name.to_string()).is_ok());
    }
    if let Some(tombstone) = Tombstone::parse(text) {
        assert!(tombstone.to_string().eq_ignore_ascii_case(text));
    }
}
