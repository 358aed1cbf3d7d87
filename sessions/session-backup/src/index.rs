//! An index: the sessions of one machine, their files, and the pieces that make each file.

use std::collections::BTreeMap;

use agent_session::Agent;
use pwarc_core::{Control, Digest};
use pwarc_format::{Compression, NewEntry};
use pwarc_io::encryption::Recipients;
use pwarc_store::transfer::Label;
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::keys::{Key, Purpose, Seal, Signer};
use crate::layout::{IndexId, Name, Role};
use crate::objects::{Objects, Opened};

const INDEX_ENTRY: &str = "index.json";
const SEAL_ENTRY: &str = "signature.json";
const MAX_SEAL_LEN: u64 = 4096;

/// The field of a pack's entry that holds the id of its session.
pub const SESSION_FIELD: &str = "session";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// The name of the machine.
    pub machine: String,
    pub sessions: Vec<SessionRecord>,
}

/// The id and the agent's name, which together name a session.
pub type SessionKey = (String, String);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    #[serde(flatten)]
    pub about: About,
    /// When the record last changed, in milliseconds since 1970.
    pub saved: i64,
    #[serde(deserialize_with = "short_list")]
    pub files: Vec<FileRecord>,
}

/// What is known of a session apart from its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub id: String,
    /// It is empty if the agent is not known.
    pub agent: String,
    /// Whether this is no session, but the agent's folder of notes on one project.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<String>,
    pub activity: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub archived: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    /// The ids of the sessions without which it cannot be resumed.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
}

impl About {
    pub fn key(&self) -> SessionKey {
        (self.id.clone(), self.agent.clone())
    }

    pub fn agent(&self) -> Option<Agent> {
        Agent::from_name(&self.agent)
    }
}

/// One version of one file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileRecord {
    /// Its number within its session on its machine. A later record with that number takes its place.
    pub slot: usize,
    pub id: String,
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub companion_of: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    pub modified: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub archived: bool,
    /// Whether another version has taken its place.
    #[serde(skip_serializing_if = "is_default")]
    pub superseded: bool,
    #[serde(deserialize_with = "short_list")]
    pub pieces: Vec<Piece>,
}

impl FileRecord {
    pub fn new(label: Label, modified: i64, archived: bool) -> Self {
        let Label { id, path, companion_of, home, project, name } = label;
        Self { id, path, companion_of, home, project, name, modified, archived, ..Self::default() }
    }

    pub fn label(&self) -> Label {
        let Self { id, path, companion_of, home, project, name, .. } = self.clone();
        Label { id, path, companion_of, home, project, name }
    }

    pub fn size(&self) -> u64 {
        total_len(&self.pieces)
    }

    /// What the versions of one file have in common, on any machine.
    pub fn lineage(&self) -> Lineage<'_> {
        lineage(&self.id, &self.path)
    }
}

/// A file's id and its name without the folder.
pub type Lineage<'a> = (&'a str, &'a str);

pub fn lineage<'a>(id: &'a str, path: &'a str) -> Lineage<'a> {
    (id, pwarc_core::names::last_name(path))
}

/// A stretch of a file: the entry of `pack` that has this digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    #[serde(with = "digest_text")]
    pub pack: Digest,
    #[serde(with = "digest_text")]
    pub sha256: Digest,
    pub len: u64,
}

pub fn total_len(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.len).fold(0, u64::saturating_add)
}

/// How many of `pieces` the start of `bytes` consists of.
pub fn matching_pieces(pieces: &[Piece], mut bytes: impl std::io::Read) -> std::io::Result<usize> {
    for (count, piece) in pieces.iter().enumerate() {
        if Digest::of_reader(std::io::Read::take(&mut bytes, piece.len))? != (piece.sha256, piece.len) {
            return Ok(count);
        }
    }
    Ok(pieces.len())
}

impl Index {
    /// Lays an index of `changes` over this one.
    pub fn apply(&mut self, changes: Index) {
        self.machine = changes.machine;
        let mut positions: BTreeMap<_, _> = self.sessions.iter().map(|session| session.about.key()).zip(0..).collect();
        for mut changed in changes.sessions {
            let position = *positions.entry(changed.about.key()).or_insert(self.sessions.len());
            let Some(session) = self.sessions.get_mut(position) else {
                self.sessions.push(changed);
                continue;
            };
            let files = session.files.drain(..).chain(changed.files.drain(..));
            changed.files = files.map(|file| (file.slot, file)).collect::<BTreeMap<_, _>>().into_values().collect();
            *session = changed;
        }
    }

    /// Signs and writes this as the index `id`, and gives the number of bytes written.
    pub fn write(
        self,
        id: &IndexId,
        signer: &Signer,
        recipients: &Recipients,
        objects: &Objects,
        control: &Control,
    ) -> Result<u64> {
        let json = to_json(&self)?;
        drop(self);
        let seal = to_json(&signer.sign(Purpose::Index, &signed_text(id, Digest::of(&json))))?;
        let entries = [NewEntry::bytes("index", INDEX_ENTRY, json), NewEntry::bytes("signature", SEAL_ENTRY, seal)];
        let compression = Compression::default().codec("zstd").level(3);
        Ok(objects.write(Role::Index(id.clone()), &compression, recipients, control, |writer| writer.add(entries))?.2)
    }

    /// Reads the index in `package`, once its signature has shown that a machine of this backup wrote it under `name`.
    pub fn read(name: &Name, package: &Opened, key: &Key) -> Result<Self> {
        let not_signed = || Error::damaged(name, "no machine of this backup has signed it");
        let entry = |path: &str| package.entries().iter().find(|entry| entry.path() == path).ok_or_else(not_signed);
        let id = name.index().ok_or_else(not_signed)?;
        let index_entry = entry(INDEX_ENTRY)?;
        let seal_entry =
            Some(entry(SEAL_ENTRY)?).filter(|entry| entry.size() <= MAX_SEAL_LEN).ok_or_else(not_signed)?;
        let seal: Seal = serde_json::from_slice(&package.read(seal_entry)?).map_err(|_| not_signed())?;
        let may_write_stream =
            seal.signer == key.authority() || id.position.stream.starts_with(&seal.signer.stream_prefix());
        if !may_write_stream || !seal.is_valid(key.authority(), Purpose::Index, &signed_text(id, index_entry.sha256()))
        {
            return Err(not_signed());
        }
        // Reading checks the bytes against the digest that was signed.
        serde_json::from_slice(&package.read(index_entry)?).map_err(|error| Error::damaged(name, error))
    }
}

fn signed_text(id: &IndexId, digest: Digest) -> Vec<u8> {
    format!("{id}\n{digest}").into_bytes()
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))
}

/// Reads a list, and frees its spare capacity. Most lists of a session have one element but would get room for four,
/// which doubles the memory that a large index takes.
pub fn short_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let mut list = Vec::deserialize(deserializer)?;
    list.shrink_to_fit();
    Ok(list)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub mod digest_text {
    use pwarc_core::Digest;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(digest: &Digest, serializer: S) -> Result<S::Ok, S::Error> {
        hex::serialize(digest.as_bytes(), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
        hex::deserialize::<_, [u8; 32]>(deserializer).map(Digest::from)
    }
}

/// Panics if an index that is accepted does not come back from its own JSON, or if changes do not settle.
pub fn check_round_trip(bytes: &[u8]) {
    let parse = |bytes: &[u8]| serde_json::from_slice::<Index>(bytes).ok();
    let Some(index) = parse(bytes) else { return };
    assert_eq!(to_json(&index).ok().and_then(|json| parse(&json)).as_ref(), Some(&index));
    let applied = |times| {
        let mut whole = Index::default();
        (0..times).flat_map(|_| parse(bytes)).for_each(|changes| whole.apply(changes));
        whole
    };
    assert_eq!(applied(2), applied(3));
}
