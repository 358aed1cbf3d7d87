//! What this machine has stored so far. It is kept here because the machine cannot read the backup.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};

use agent_session::places::Environment;
use pwarc_core::fs::{Dir, Existing, Lock, optional};
use pwarc_core::{Control, Crc32, HashWriter, Limit};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::index::{About, FileRecord, Index, Piece, SessionKey, SessionRecord, short_list};
use crate::layout::Position;
use crate::settings::{self, Settings};

const FILE: &str = "state";
const LAST_BACKUP: &str = "last-backup";
const LOCK: &str = "lock";
const FILE_SIZE: Limit = Limit::new("the size of the backup's state", 4 << 30);

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The start of the streams of the signing key that this state belongs to.
    owner: String,
    /// The index that was written last, or was about to be.
    pub head: Option<Head>,
    /// The packs that the place has lost, in hex. Files that have pieces in them are stored again.
    pub lost_packs: BTreeSet<String>,
    #[serde(with = "as_list")]
    pub sessions: BTreeMap<SessionKey, KnownSession>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    /// The latest full index.
    pub full: Position,
    /// The latest index, which may be that full one.
    pub latest: Position,
    /// How many records the indexes of changes to `full` hold together.
    pub records_written: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct KnownSession {
    pub about: About,
    pub saved: i64,
    /// The number of the first index that holds its latest change, or 0 if it has never been stored.
    pub revision: u64,
    /// Each version of each file, at the position of its slot.
    #[serde(deserialize_with = "short_list")]
    pub files: Vec<KnownFile>,
    /// The packs that hold its files, oldest first.
    #[serde(deserialize_with = "short_list")]
    pub layers: Vec<Layer>,
    /// The files that a restore has fetched. A file here that starts with one of them need not be stored again.
    #[serde(default, deserialize_with = "short_list", skip_serializing_if = "Vec::is_empty")]
    pub fetched: Vec<FileRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct KnownFile {
    pub record: FileRecord,
    /// The fingerprint of the local file that has this content.
    #[serde(with = "crate::index::digest_text")]
    pub fingerprint: pwarc_core::Digest,
    pub revision: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Layer {
    #[serde(with = "crate::index::digest_text")]
    pub pack: pwarc_core::Digest,
    /// How many bytes have been stored again in later layers since this one was written.
    pub credit: u64,
}

impl State {
    /// The number of the next index.
    pub fn next_number(&self) -> u64 {
        self.head.as_ref().map_or(0, |head| head.latest.number) + 1
    }

    pub fn is_lost(&self, piece: &Piece) -> bool {
        !self.lost_packs.is_empty() && self.lost_packs.contains(&piece.pack.to_string())
    }

    /// What has changed after the index `number`, which for 0 is everything.
    pub fn changes_after(&self, number: u64, machine: &str) -> Index {
        let changed = self.sessions.values().filter(|session| session.revision > number);
        let record = |session: &KnownSession| SessionRecord {
            about: session.about.clone(),
            saved: session.saved,
            files: session.files.iter().filter(|file| file.revision > number).map(|file| file.record.clone()).collect(),
        };
        Index { machine: machine.to_owned(), sessions: changed.map(record).collect() }
    }
}

/// The folder of the state, locked against other processes on this machine. The system frees the lock if one is killed.
pub struct StateFolder {
    pub dir: Dir,
    _lock: Lock,
}

impl StateFolder {
    pub fn lock(environment: &Environment, control: &Control) -> Result<Self> {
        let dir = Dir::create(settings::folder(environment), control)?;
        let lock = dir.lock(LOCK)?;
        dir.sweep()?;
        Ok(Self { dir, _lock: lock })
    }

    /// A state that is missing or damaged, or is that of another backup, counts as empty.
    pub fn read(&self, settings: &Settings) -> Result<State> {
        let owner = settings.signer.public().stream_prefix();
        let bytes = self.dir.read(FILE, FILE_SIZE)?.unwrap_or_default();
        let sound = bytes.split_last_chunk().filter(|(json, crc)| Crc32::of(json).to_le_bytes() == **crc);
        let state = sound.and_then(|(json, _)| serde_json::from_slice::<State>(json).ok());
        Ok(state.filter(|state| state.owner == owner).unwrap_or(State { owner, ..State::default() }))
    }

    /// Replaces the file with the state's JSON, followed by the CRC-32 of that.
    pub fn write(&self, state: &State) -> Result<()> {
        let fill = |file: &mut dyn Write| {
            // The JSON goes straight to the file, because it takes almost a kilobyte for each session.
            let mut json = BufWriter::with_capacity(64 << 10, HashWriter::with(&mut *file, Crc32::new()));
            serde_json::to_writer(&mut json, state)?;
            let crc = json.into_inner()?.hasher().finish();
            file.write_all(&crc.to_le_bytes())
        };
        Ok(self.dir.atomic(FILE, Existing::Replace)?.fill_and_commit(fill)?)
    }

    /// Notes when a backup ended well, or with `None` that there has been none yet.
    pub fn set_last_backup(&self, time: Option<i64>) -> Result<()> {
        let text = time.map(pwarc_core::time::format_iso).unwrap_or_default();
        let mut file = self.dir.atomic(LAST_BACKUP, Existing::Replace)?;
        file.write_all(text.as_bytes())?;
        // Losing this in a crash only makes the last backup look older.
        Ok(file.commit_unsynced()?)
    }
}

/// When the last backup of this machine ended with every session stored, in milliseconds since 1970.
///
/// # Errors
/// If the note of that exists and cannot be read.
pub fn last_backup(environment: &Environment, control: &Control) -> Result<Option<i64>> {
    let Some(dir) = optional(Dir::open(settings::folder(environment), control))? else { return Ok(None) };
    let text = dir.read(LAST_BACKUP, Limit::new("the size of a time", 1024))?.unwrap_or_default();
    Ok(pwarc_core::time::parse_iso(&String::from_utf8_lossy(&text)))
}

/// JSON has no keys that are pairs, and each session holds its own key anyway.
mod as_list {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{BTreeMap, KnownSession, SessionKey};

    type Sessions = BTreeMap<SessionKey, KnownSession>;

    pub fn serialize<S: Serializer>(sessions: &Sessions, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(sessions.values())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sessions, D::Error> {
        let sessions = Vec::<KnownSession>::deserialize(deserializer)?;
        Ok(sessions.into_iter().map(|session| (session.about.key(), session)).collect())
    }
}
