//! Which files have to be stored, and how the state changes once they are.

use std::collections::{BTreeMap, HashMap, HashSet};

use pwarc_core::Digest;

use super::upload::StoredFile;
use super::{Item, ItemFile};
use crate::index::{FileRecord, Piece, SessionKey, total_len};
use crate::state::{KnownFile, KnownSession, Layer, State};

/// The most packs that a session is spread over, which bounds the requests for restoring it.
const MAX_LAYERS: usize = 5;
/// A pack that holds this much of a session is worth a request of its own, and does not count as a layer.
const LARGE_SHARE: u64 = 16 << 20;
/// A new file is compared with at most this many earlier versions.
const MAX_BASES: usize = 4;

/// One file to store.
pub struct Task<'a> {
    pub item: &'a Item,
    pub file: &'a ItemFile,
    /// Earlier versions that it may start with.
    pub bases: Vec<Base>,
}

pub struct Base {
    pub pieces: Vec<Piece>,
    /// How many of them, from the first, may be used again. The others lie in packs that are lost or are being merged.
    pub usable: usize,
    /// Its slot, if no other local file has its content. A file that starts with all of it then takes over the slot.
    pub free_slot: Option<usize>,
}

impl Task<'_> {
    /// About how many bytes it will store.
    pub fn expected_bytes(&self) -> u64 {
        let kept = self.bases.iter().map(|base| total_len(&base.pieces[..base.usable]));
        self.file.size - kept.filter(|&len| len <= self.file.size).max().unwrap_or(0)
    }
}

/// The files of `items` that are not stored yet and have not been `tried`, with at most one copy of each file.
pub fn tasks<'a>(
    items: &'a BTreeMap<SessionKey, Item>,
    state: &mut State,
    tried: &mut HashSet<Digest>,
) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for (key, item) in items {
        let mut session = state.sessions.remove(key);
        tasks.extend(tasks_of(item, session.as_mut(), state, tried));
        state.sessions.extend(session.map(|session| (key.clone(), session)));
    }
    tasks
        .sort_by_key(|task| (&task.item.about.agent, &task.item.about.project, task.item.started, &task.item.about.id));
    tasks
}

fn tasks_of<'a>(
    item: &'a Item,
    session: Option<&mut KnownSession>,
    state: &State,
    tried: &mut HashSet<Digest>,
) -> Vec<Task<'a>> {
    let mut unknown = KnownSession::default();
    let session = session.unwrap_or(&mut unknown);
    let slots: HashMap<_, _> = session.files.iter().map(|file| (file.fingerprint, file.record.slot)).collect();
    let untried = || item.files.iter().filter(|file| !tried.contains(&file.fingerprint));
    let has_news = untried().any(|file| !slots.contains_key(&file.fingerprint));
    if !has_news && state.lost_packs.is_empty() {
        return Vec::new();
    }
    let is_first_turn = untried().count() == item.files.len();
    let merged = if has_news && is_first_turn { session.layers_to_merge() } else { Vec::new() };
    let is_usable = |piece: &&Piece| !merged.contains(&piece.pack) && !state.is_lost(piece);
    let is_stored = |file: &&ItemFile| {
        slots
            .get(&file.fingerprint)
            .is_some_and(|&slot| session.files[slot].record.pieces.iter().all(|piece| is_usable(&piece)))
    };

    let mut files: Vec<_> = untried().filter(|file| !is_stored(file)).collect();
    files.sort_by_key(|file| file.size);
    let mut lineages = HashSet::new();
    files.retain(|file| lineages.insert(file.record.lineage()));
    tried.extend(files.iter().map(|file| file.fingerprint));

    let present: HashSet<_> = item.files.iter().map(|file| file.fingerprint).collect();
    let mut versions = HashMap::<_, Vec<(&FileRecord, Option<Digest>)>>::new();
    let known = session.files.iter().map(|file| (&file.record, Some(file.fingerprint)));
    for (record, fingerprint) in known.chain(session.fetched.iter().map(|record| (record, None))) {
        versions.entry(record.lineage()).or_default().push((record, fingerprint));
    }
    let task = |file: &'a ItemFile| {
        let mut versions = versions.get(&file.record.lineage()).cloned().unwrap_or_default();
        versions.sort_by_key(|(record, fingerprint)| {
            (*fingerprint != Some(file.fingerprint), record.superseded, std::cmp::Reverse(record.modified))
        });
        let base = |(record, fingerprint): (&FileRecord, Option<Digest>)| {
            let is_free = |other: &Digest| *other == file.fingerprint || !present.contains(other);
            Base {
                pieces: record.pieces.clone(),
                usable: record.pieces.iter().take_while(is_usable).count(),
                free_slot: fingerprint.filter(is_free).map(|_| record.slot),
            }
        };
        Task { item, file, bases: versions.into_iter().take(MAX_BASES).map(base).collect() }
    };
    files.into_iter().map(task).collect()
}

impl KnownSession {
    /// The newest layers, whose bytes are to be stored again with the new ones so that no further layer is added.
    ///
    /// A layer is merged only once as many bytes have been stored again on top of it as it holds itself. So a large
    /// start is seldom stored twice. This is the "greedy dual" policy for log-structured merge trees.
    fn layers_to_merge(&mut self) -> Vec<Digest> {
        let mut shares = HashMap::<Digest, u64>::new();
        for piece in self.files.iter().filter(|file| !file.record.superseded).flat_map(|file| &file.record.pieces) {
            *shares.entry(piece.pack).or_default() += piece.len;
        }
        self.layers.retain(|layer| shares.get(&layer.pack).is_some_and(|&share| share < LARGE_SHARE));
        let Some(layers) = self.layers.get_mut(..MAX_LAYERS) else { return Vec::new() };
        let shortfalls = layers.iter().map(|layer| shares[&layer.pack].saturating_sub(layer.credit));
        let (first_merged, cost) = shortfalls.enumerate().min_by_key(|(_, shortfall)| *shortfall).unwrap_or_default();
        layers.iter_mut().for_each(|layer| layer.credit += cost);
        self.layers.drain(first_merged..).map(|layer| layer.pack).collect()
    }

    /// Takes over what has changed about `item` apart from its bytes, and marks the versions that it has outgrown.
    pub fn describe(&mut self, item: &Item, number: u64, now: i64) {
        let present: HashMap<_, _> = item.files.iter().map(|file| (file.fingerprint, &file.record)).collect();
        // An agent may compress a file, which only adds an ending to its name.
        let plain_path = |record: &FileRecord| record.path.strip_suffix(".zst").unwrap_or(&record.path).to_owned();
        // For each path, the time up to which versions are outgrown. A live file outgrows all of them. An archived copy
        // may be older than a live file that was stored and has been deleted since.
        let mut outgrown_until = HashMap::<String, i64>::new();
        for local in self.files.iter().filter_map(|file| present.get(&file.fingerprint)) {
            let local_time = if local.archived { local.modified } else { i64::MAX };
            let until = outgrown_until.entry(plain_path(local)).or_insert(local_time);
            *until = local_time.max(*until);
        }
        let is_outgrown = |record: &FileRecord| {
            outgrown_until.get(&plain_path(record)).is_some_and(|&until| record.modified <= until)
        };
        let only_older_copy_is_left = item.about.archived && item.about.activity < self.about.activity;
        let about = if only_older_copy_is_left { self.about.clone() } else { item.about.clone() };
        let mut has_changed = self.about != about;
        for file in &mut self.files {
            let record = match present.get(&file.fingerprint) {
                Some(&local) => {
                    FileRecord { slot: file.record.slot, pieces: file.record.pieces.clone(), ..local.clone() }
                }
                None if is_outgrown(&file.record) => FileRecord { superseded: true, ..file.record.clone() },
                None => continue,
            };
            if record != file.record {
                file.record = record;
                file.revision = number;
                has_changed = true;
            }
        }
        if has_changed && !self.files.is_empty() {
            self.about = about;
            self.revision = number;
            self.saved = now;
        }
    }
}

impl State {
    /// Notes that the file of `task` is stored, for the index `number`.
    pub fn add_file(&mut self, task: &Task<'_>, mut stored: StoredFile, number: u64, now: i64) {
        let session = self.sessions.entry(task.item.about.key()).or_default();
        if session.files.is_empty() {
            // Most sessions have one file in one pack. Left to themselves, these lists would take room for four.
            session.files.reserve_exact(task.item.files.len());
            session.layers.reserve_exact(1);
        }
        stored.pieces.shrink_to_fit();
        for piece in &stored.pieces {
            if session.layers.iter().all(|layer| layer.pack != piece.pack) {
                session.layers.push(Layer { pack: piece.pack, credit: 0 });
            }
        }
        session.fetched.retain(|fetched| fetched.lineage() != task.file.record.lineage());
        let slot = stored.slot.unwrap_or(session.files.len());
        let record = FileRecord { slot, pieces: stored.pieces, ..task.file.record.clone() };
        let file = KnownFile { record, fingerprint: task.file.fingerprint, revision: number };
        match session.files.get_mut(slot) {
            Some(earlier) => *earlier = file,
            None => session.files.push(file),
        }
        session.about = task.item.about.clone();
        session.revision = number;
        session.saved = now;
    }
}
