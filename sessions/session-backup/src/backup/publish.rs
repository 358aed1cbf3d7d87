//! Writing this machine's index.
//!
//! Most indexes hold only the changes since the latest full one, so a reader needs two of each machine however many
//! backups there have been.

use std::collections::HashSet;

use pwarc_core::fs::random_hex;
use pwarc_core::{Control, Digest};

use crate::error::Result;
use crate::index::Index;
use crate::layout::{IndexId, Name, Position};
use crate::objects::Overview;
use crate::state::{Head, State, StateFolder};
use crate::vault::Vault;

/// The most indexes of changes to one full index. A bucket lists 1,000 names in one request.
const MAX_CHANGES: u64 = 900;
/// A new full index is due when the changes have cost as many records as it would, and this many more.
const SPARE_RECORDS: u64 = 2000;

/// How the state of this machine compares with its stream at the place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The latest index there is the one that the state has written.
    Current,
    /// That index is missing, because a backup was killed or the place has lost it.
    Unpublished,
    /// The state has no stream, or shares it with a copy of itself that has gone further.
    NeedsStream,
}

impl Vault<'_> {
    /// Compares `state` with the place. The state drops the sessions whose packs the place lacks, as when another
    /// disk has taken its place. It then needs a new stream, so that the versions which that disk has stay listed.
    pub(super) fn standing(&self, state: &mut State, overview: &Overview) -> Result<Standing> {
        let standing = match &state.head {
            None => Standing::NeedsStream,
            Some(head) => {
                let changes = self.objects.list(&head.full.changes_folder())?;
                let indexes = overview.full_indexes.iter().chain(&changes).filter_map(Name::index);
                let positions: Vec<_> =
                    indexes.map(|id| &id.position).filter(|other| other.stream == head.full.stream).collect();
                let is_rival = |other: &&Position| {
                    (other.number >= head.latest.number && **other != head.latest)
                        || (other.number == head.full.number && **other != head.full)
                };
                if positions.iter().any(is_rival) {
                    Standing::NeedsStream
                } else if positions.contains(&&head.latest) && positions.contains(&&head.full) {
                    Standing::Current
                } else {
                    Standing::Unpublished
                }
            }
        };
        if standing != Standing::Current && !state.sessions.is_empty() {
            let present: HashSet<_> = self.objects.list_packs()?.iter().filter_map(Name::original_pack).collect();
            if state.drop_sessions_outside(&present) {
                return Ok(Standing::NeedsStream);
            }
        }
        Ok(standing)
    }

    /// Writes the next index if the place lacks anything that `state` knows, and then gives the number of bytes written.
    pub(super) fn publish(
        &self,
        state: &mut State,
        standing: Standing,
        folder: &StateFolder,
        control: &Control,
    ) -> Result<Option<u64>> {
        let number = state.next_number();
        let has_news = state.sessions.values().any(|session| session.revision >= number);
        if !has_news && (standing == Standing::Current || state.head.is_none()) {
            return Ok(None);
        }
        let stream = match &state.head {
            Some(head) if standing != Standing::NeedsStream => head.full.stream.clone(),
            _ => self.settings.signer.public().stream_prefix() + &random_hex(8)?,
        };
        let latest = Position { stream, number, run: random_hex(8)? };
        let machine = &self.settings.machine;
        let all_records = state.sessions.values().map(|session| 1 + session.files.len() as u64).sum::<u64>();
        let changes = state.head.as_ref().filter(|_| standing == Standing::Current).and_then(|head| {
            let index = state.changes_after(head.full.number, machine);
            let records_written = head.records_written + count_records(&index);
            let is_worthwhile =
                number - head.full.number <= MAX_CHANGES && records_written <= all_records + SPARE_RECORDS;
            is_worthwhile.then(|| (index, Head { full: head.full.clone(), latest: latest.clone(), records_written }))
        });
        let (index, head) = changes.unwrap_or_else(|| {
            (state.changes_after(0, machine), Head { full: latest.clone(), latest: latest.clone(), records_written: 0 })
        });
        let id = IndexId { base: Some(head.full.clone()).filter(|full| *full != latest), position: latest };

        // The state is saved first. After a kill it then misses its index, and never finds one that it does not know.
        state.head = Some(head);
        folder.write(state)?;
        index.write(&id, &self.settings.signer, &self.recipients, &self.objects, control).map(Some)
    }
}

impl State {
    /// Drops each session that has a piece outside the packs `present`, and says whether there was any. If so, the
    /// others count as news for the first index of a new stream.
    fn drop_sessions_outside(&mut self, present: &HashSet<Digest>) -> bool {
        let known = self.sessions.len();
        self.sessions.retain(|_, session| {
            let records = session.files.iter().map(|file| &file.record).chain(&session.fetched);
            records.flat_map(|record| &record.pieces).all(|piece| present.contains(&piece.pack))
        });
        if self.sessions.len() == known {
            return false;
        }
        self.head = None;
        for session in self.sessions.values_mut() {
            session.revision = session.revision.min(1);
            session.files.iter_mut().for_each(|file| file.revision = 1);
        }
        true
    }
}

fn count_records(index: &Index) -> u64 {
    index.sessions.iter().map(|session| 1 + session.files.len() as u64).sum()
}
