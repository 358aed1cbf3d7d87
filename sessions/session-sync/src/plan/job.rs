//! One session, with all that is known of it before it is read.

use std::collections::BTreeSet;
use std::sync::Arc;

use pwarc_core::fs::{Stamp, Stat};

use super::folder::Place;
use crate::disk::records::SessionRecords;
use crate::disk::state::Row;
use crate::merge::Hash;

#[derive(Debug)]
pub(super) struct Job<'a> {
    /// The session's file name.
    pub name: String,
    pub local: Option<Place>,
    pub mirror: Option<Stat>,
    /// What the last sync left of it.
    pub row: Option<&'a Row>,
    pub records: &'a SessionRecords,
    /// The session id of the mirror's file.
    pub mirror_id: Option<String>,
    /// Another file name that has the same session id.
    pub duplicate: Option<String>,
    /// The conflict copies that a cloud service put beside it in the mirror.
    pub cloud_copies: Vec<String>,
    /// The id of its restore from this machine's archive, if no sync has dealt with that yet.
    pub restored_here: Option<Hash>,
    /// Whether the user deleted it on this machine.
    pub deleted_here: bool,
    /// When it was found missing but not taken as deleted, in seconds since 1970.
    pub held_back: Option<u64>,
    /// Whether the user confirms that its missing entries were cut off on purpose.
    pub cut_confirmed: bool,
    /// The names of all sessions of the project, on either side.
    pub siblings: Arc<BTreeSet<String>>,
}

impl Job<'_> {
    /// The size of its two versions together.
    pub fn size(&self) -> u64 {
        let local = match &self.local {
            Some(Place::Live(stat)) => stat.len,
            Some(Place::Archived(recorded)) => recorded.size,
            None => 0,
        };
        local + self.mirror.map_or(0, |stat| stat.len)
    }

    /// The stamp of the local file, if there is one.
    pub fn local_stamp(&self) -> Option<Stamp> {
        match &self.local {
            Some(Place::Live(stat)) => Some(Stamp::of(stat)),
            _ => None,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.local, Some(Place::Live(_)))
    }

    pub fn was_archived(&self) -> bool {
        self.row.is_some_and(|row| row.archived.is_some())
    }

    pub fn has_baseline(&self) -> bool {
        self.row.is_some_and(|row| row.baseline.is_some())
    }

    /// The restores that this machine knew of at its last sync.
    pub fn earlier_restores(&self) -> impl Iterator<Item = &Hash> {
        self.row.into_iter().flat_map(|row| &row.restores)
    }

    /// All its restores that are known, on any machine.
    pub fn restores(&self) -> BTreeSet<Hash> {
        self.records.restores.iter().chain(self.earlier_restores()).chain(&self.restored_here).copied().collect()
    }

    /// Its row with both sides as they are now.
    pub fn current_row(&self) -> Row {
        let archived = match &self.local {
            Some(Place::Archived(recorded)) => Some(recorded.sha256.to_string()),
            _ => None,
        };
        Row {
            id: self.mirror_id.clone(),
            baseline: self.row.and_then(|row| row.baseline.clone()),
            local: self.local_stamp(),
            archived,
            mirror: self.mirror.as_ref().map(Stamp::of),
            tombstones: self.records.tombstones.clone(),
            restores: self.earlier_restores().copied().collect(),
            held_back: self.held_back,
            conflict: self.row.and_then(|row| row.conflict.clone()),
            pending: false,
        }
    }

    /// Its row if the work on it is left for a later sync.
    pub fn postponed_row(&self) -> Option<Row> {
        let mut row = Row { pending: true, ..self.row?.clone() };
        if self.held_back.is_some() && self.local.is_none() {
            // Otherwise the next sync would find one missing session, and take that for a deletion.
            row.held_back = self.held_back;
            row.local = None;
        }
        Some(row)
    }
}
