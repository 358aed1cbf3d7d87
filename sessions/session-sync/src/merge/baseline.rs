//! What one machine last had in common with the mirror.

use std::collections::{HashMap, HashSet};

use super::entry::{Hash, Id, Mark};
use super::session::{Session, digest_of};

const MAGIC: &[u8; 8] = b"PWSYNCB1";
/// The size of one entry in the file: its id, its hash and its rank of arrival.
const ROW: usize = 16 + 16 + 4;

/// The ancestor of a three-way merge: the ids and hashes of a session's entries, without their text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Baseline {
    header: Hash,
    marks: Vec<Mark>,
    /// For each entry, its rank in the order in which the entries came to this machine.
    arrivals: Vec<u32>,
}

/// The entries that are missing from the middle of a file.
#[derive(Debug, Default)]
pub(crate) struct Gaps {
    /// Those of which the file still has a descendant. Neither Pi nor a sync writes an entry without its ancestors, so
    /// the user took these out.
    pub removed: Vec<Mark>,
    /// Those that may not have been removed on purpose. Without a whole side branch, the file has the same bytes as the
    /// copy of a machine that never had that branch. If the mirror lacks an entry too, its place in the tree is unknown.
    pub doubtful: Vec<Mark>,
}

impl Baseline {
    /// The baseline that stands for `session`.
    pub fn of(session: &Session<'_>) -> Self {
        let marks: Vec<_> = session.marks().collect();
        Self { header: session.header.hash, arrivals: (0..marks.len() as u32).collect(), marks }
    }

    /// The baseline for `session`. Entries keep the rank of arrival that they have in `earlier`. The new ones of the
    /// `local` file come next, and those from the mirror last.
    pub(crate) fn after(earlier: Option<&Self>, local: Option<&Session<'_>>, session: &Session<'_>) -> Self {
        let mut baseline = Self::of(session);
        if !session.has_ids() || (earlier.is_none() && local.is_none_or(|local| local.digest == session.digest)) {
            return baseline;
        }
        let mut ranks: HashMap<Id, u32> = earlier.iter().flat_map(|earlier| earlier.ranked()).collect();
        let mut next = ranks.values().max().map_or(0, |last| last.saturating_add(1));
        for mark in local.into_iter().chain([session]).flat_map(Session::marks) {
            ranks.entry(mark.id).or_insert_with(|| {
                let rank = next;
                next = next.saturating_add(1);
                rank
            });
        }
        baseline.arrivals = session.marks().map(|mark| ranks[&mark.id]).collect();
        baseline
    }

    /// The entries that `local` lacks, wherever they stood.
    pub(crate) fn missing_from(&self, local: &Session<'_>) -> Vec<Mark> {
        let present: HashSet<_> = local.marks().map(|mark| mark.id).collect();
        let missing = |mark: &Mark| mark.id != Id::NONE && !present.contains(&mark.id);
        if local.has_ids() { self.marks.iter().copied().filter(missing).collect() } else { Vec::new() }
    }

    /// The entries that `local` lacks, unless it may simply be an older copy. `mirror` shows how they were linked.
    ///
    /// An older copy lacks the entries that arrived after it was made. So a missing entry counts only if `local` has
    /// one that stands later in the file and also arrived later.
    pub(crate) fn gaps(&self, local: &Session<'_>, mirror: Option<&Session<'_>>) -> Gaps {
        // A line that no longer parses was damaged, not deleted.
        if !local.has_ids() || !local.skipped.is_empty() {
            return Gaps::default();
        }
        let present: HashSet<_> = local.marks().map(|mark| mark.id).collect();
        let mut missing = Vec::new();
        let mut missing_at_end = Vec::new();
        let mut latest_arrival_below = None;
        for (mark, &arrival) in self.marks.iter().zip(&self.arrivals).rev() {
            if present.contains(&mark.id) {
                latest_arrival_below = latest_arrival_below.max(Some(arrival));
            } else if latest_arrival_below > Some(arrival) {
                missing.push(*mark);
            } else {
                missing_at_end.push(*mark);
            }
        }
        if missing.is_empty() {
            return Gaps::default();
        }
        let entries = mirror.into_iter().flat_map(|mirror| &mirror.entries);
        let parents: HashMap<_, _> = entries.map(|entry| (entry.mark.id, entry.parent)).collect();
        let mut ancestors = HashSet::from([Id::NONE]);
        for mut id in &present {
            while let Some(parent) = parents.get(id).filter(|&&parent| ancestors.insert(parent)) {
                id = parent;
            }
        }
        let missing = missing.into_iter().rev().filter(|mark| mark.id != Id::NONE);
        let (removed, mut doubtful): (Vec<_>, Vec<_>) = missing.partition(|mark| ancestors.contains(&mark.id));
        // An entry that is missing from the end would normally come back, but it cannot if its parent was removed.
        let gone: HashSet<_> = removed.iter().map(|mark| mark.id).collect();
        let has_lost_its_parent = |mark: &&Mark| parents.get(&mark.id).is_some_and(|parent| gone.contains(parent));
        doubtful.extend(missing_at_end.iter().rev().filter(has_lost_its_parent));
        Gaps { removed, doubtful }
    }

    pub(crate) fn marks(&self) -> &[Mark] {
        &self.marks
    }

    pub(crate) fn header(&self) -> Hash {
        self.header
    }

    pub(super) fn digest(&self) -> Hash {
        digest_of(self.marks.iter().copied())
    }

    fn ranked(&self) -> impl Iterator<Item = (Id, u32)> {
        self.marks.iter().map(|mark| mark.id).zip(self.arrivals.iter().copied())
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(ROW * (self.marks.len() + 1));
        bytes.extend(MAGIC);
        bytes.extend(self.header.0.to_be_bytes());
        for (mark, arrival) in self.marks.iter().zip(&self.arrivals) {
            bytes.extend(mark.id.0);
            bytes.extend(mark.hash.0.to_be_bytes());
            bytes.extend(arrival.to_be_bytes());
        }
        bytes
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (header, rows) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (rows, []) = rows.as_chunks::<ROW>() else { return None };
        let read = |row: &[u8; ROW]| {
            let (id, rest) = row.split_first_chunk()?;
            let (hash, arrival) = rest.split_first_chunk()?;
            let mark = Mark { id: Id(*id), hash: Hash(u128::from_be_bytes(*hash)) };
            Some((mark, u32::from_be_bytes(arrival.try_into().ok()?)))
        };
        let (marks, arrivals) = rows.iter().map(read).collect::<Option<_>>()?;
        Some(Self { header: Hash(u128::from_be_bytes(*header)), marks, arrivals })
    }
}
