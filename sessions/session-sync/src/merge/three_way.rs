//! Joins two versions of a session, with their baseline as the common ancestor.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::baseline::Baseline;
use super::entry::{Entry, Hash, Id, Mark};
use super::errors::Ambiguity;
use super::header::Header;
use super::legacy;
use super::session::Session;
use super::tree::Tree;
use crate::config::{DeletionConflict, SameIdConflict};

/// How to merge. Without a baseline it joins the two trees.
///
/// An entry that one side merely lacks is never taken as deleted, since that side may only be behind.
#[derive(Debug, Clone, Copy, Default)]
pub struct Merge<'r> {
    baseline: Option<&'r Baseline>,
    same_id: SameIdConflict,
    deleted: &'r [Mark],
    deletion: DeletionConflict,
}

impl<'r> Merge<'r> {
    /// A merge with no baseline, in which one id with two contents is ambiguous.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes `baseline` as the common ancestor.
    #[must_use]
    pub fn with_baseline(self, baseline: impl Into<Option<&'r Baseline>>) -> Self {
        Self { baseline: baseline.into(), ..self }
    }

    /// Settles one id with two contents by `policy`.
    #[must_use]
    pub fn with_same_id(self, policy: SameIdConflict) -> Self {
        Self { same_id: policy, ..self }
    }

    /// Leaves out the `deleted` entries, and settles changed versions of them by `policy`.
    pub(crate) fn without(self, deleted: &'r [Mark], policy: DeletionConflict) -> Self {
        Self { deleted, deletion: policy, ..self }
    }

    /// The session that holds the entries of both, each with its bytes.
    ///
    /// The order of the arguments matters in two cases only. What `local` alone has changed since the baseline keeps
    /// its order, and of two equal migrations of a version 1 file `mirror` is taken.
    ///
    /// # Errors
    /// If the result would need a guess.
    pub fn run<'a>(&self, local: &Session<'a>, mirror: &Session<'a>) -> Result<Session<'a>, Ambiguity> {
        if local.id() != mirror.id() {
            return Err(Ambiguity::OtherSession);
        }
        if legacy::applies(local, mirror) {
            return self.drop_deleted(legacy::pick(local, mirror)?.clone());
        }
        let header = self.header(&local.header, &mirror.header)?.clone();
        let is_baseline = |side: &Session<'_>| self.baseline.is_some_and(|baseline| baseline.digest() == side.digest);
        let unchanged = Unchanged { local: is_baseline(local), mirror: is_baseline(mirror) };
        let deleted = Deleted {
            ids: self.deleted.iter().map(|mark| mark.id).collect(),
            hashes: self.deleted.iter().map(|mark| mark.hash).collect(),
        };

        // Collect each entry once. A side's order is a list of indexes into `entries`.
        let mut entries: Vec<Entry<'a>> = Vec::with_capacity(local.entries.len().max(mirror.entries.len()));
        let mut index_by_id = HashMap::with_capacity(entries.capacity());
        let mut local_order = Vec::new();
        let mut mirror_order = Vec::new();
        let mut baseline_hashes = None;
        for (side, order) in [(local, &mut local_order), (mirror, &mut mirror_order)] {
            for entry in &side.entries {
                if !self.survives(entry, &deleted)? {
                    continue;
                }
                let index = *index_by_id.entry(entry.mark.id).or_insert(entries.len() as u32);
                match entries.get_mut(index as usize) {
                    None => entries.push(*entry),
                    Some(kept) if kept.mark != entry.mark => {
                        let baseline_hashes = baseline_hashes.get_or_insert_with(|| self.baseline_hashes());
                        *kept = self.choose_version(*kept, *entry, unchanged, baseline_hashes)?;
                    }
                    Some(kept) if kept.old_role => *kept = *entry,
                    Some(_) => {}
                }
                order.push(index);
            }
        }
        let tree = Tree::new(&entries, &index_by_id)
            .map_err(|index| Ambiguity::BrokenTree(entries[index].mark.id.to_string()))?;
        drop(index_by_id);
        let order = merged_order(&tree, local_order, mirror_order, unchanged);
        Ok(Session::new(header, order.into_iter().map(|index| entries[index as usize]).collect()))
    }

    /// `session` without the deleted entries.
    pub(crate) fn drop_deleted<'a>(&self, session: Session<'a>) -> Result<Session<'a>, Ambiguity> {
        if self.deleted.is_empty() || !session.has_ids() { Ok(session) } else { self.run(&session, &session) }
    }

    /// The header of the newer format version, or else the one that has changed since the baseline.
    fn header<'h>(&self, local: &'h Header, mirror: &'h Header) -> Result<&'h Header, Ambiguity> {
        let is_baseline = |header: &Header| self.baseline.is_some_and(|baseline| baseline.header() == header.hash);
        match local.version.cmp(&mirror.version) {
            Ordering::Greater => Ok(local),
            Ordering::Less => Ok(mirror),
            Ordering::Equal if local.hash == mirror.hash || is_baseline(local) => Ok(mirror),
            Ordering::Equal if is_baseline(mirror) => Ok(local),
            Ordering::Equal => Err(Ambiguity::Header),
        }
    }

    fn baseline_hashes(&self) -> HashSet<Hash> {
        self.baseline.iter().flat_map(|baseline| baseline.marks()).map(|mark| mark.hash).collect()
    }

    /// Whether `entry` stays. If another version of it was deleted, the policy decides.
    fn survives(&self, entry: &Entry<'_>, deleted: &Deleted) -> Result<bool, Ambiguity> {
        if !deleted.ids.contains(&entry.mark.id) {
            return Ok(true);
        }
        if deleted.hashes.contains(&entry.mark.hash) {
            return Ok(false);
        }
        match self.deletion {
            DeletionConflict::KeepModified => Ok(true),
            DeletionConflict::KeepDeleted => Ok(false),
            DeletionConflict::Conflict => Err(Ambiguity::DeletedAndChanged(entry.mark.id.to_string())),
        }
    }

    /// Which of two contents of one id to keep.
    fn choose_version<'a>(
        &self,
        local: Entry<'a>,
        mirror: Entry<'a>,
        unchanged: Unchanged,
        baseline_hashes: &HashSet<Hash>,
    ) -> Result<Entry<'a>, Ambiguity> {
        if unchanged.local {
            return Ok(mirror);
        }
        if unchanged.mirror {
            return Ok(local);
        }
        // An edit seldom changes the timestamp, so differing from the baseline counts first.
        let newness = |entry: &Entry<'_>| (!baseline_hashes.contains(&entry.mark.hash), entry.time);
        match (self.same_id, newness(&local).cmp(&newness(&mirror))) {
            (SameIdConflict::NewerWins, Ordering::Greater) => Ok(local),
            (SameIdConflict::NewerWins, Ordering::Less) => Ok(mirror),
            _ => Err(Ambiguity::SameId(local.mark.id.to_string())),
        }
    }
}

/// Which sides still have exactly the entries of the baseline.
#[derive(Clone, Copy)]
struct Unchanged {
    local: bool,
    mirror: bool,
}

/// The deleted entries, for looking up.
struct Deleted {
    ids: HashSet<Id>,
    hashes: HashSet<Hash>,
}

/// The order of the merged lines, which decides the conversation that Pi resumes.
fn merged_order(tree: &Tree<'_, '_>, local: Vec<u32>, mirror: Vec<u32>, unchanged: Unchanged) -> Vec<u32> {
    if local == mirror || (unchanged.mirror && local.len() == tree.len()) {
        return local;
    }
    // A side continues the other if it has every entry, and the other's last entry is on the path to its own last.
    let continues = |side: &[u32], other: &[u32]| {
        side.len() == tree.len() && other.last().zip(side.last()).is_none_or(|(&from, &to)| tree.leads(from, to))
    };
    match (continues(&local, &mirror), continues(&mirror, &local)) {
        (true, false) => local,
        (false, true) => mirror,
        (false, false) => tree.canonical_order(),
        (true, true) if unchanged.local => mirror,
        // Both have the same conversation, in different orders. Every machine has to pick the same one, and to pick it
        // again in later merges: the canonical order if either has that, else the smaller list of ids.
        (true, true) => {
            let canonical = tree.canonical_order();
            let ids = |order: &[u32]| order.iter().map(|&index| tree.id(index)).collect::<Vec<_>>();
            let rank = |order: &[u32]| (order != canonical, ids(order));
            if rank(&local) < rank(&mirror) { local } else { mirror }
        }
    }
}
