//! The chats of an import, each beside the versions of it that the store has.

use std::collections::{BTreeMap, HashMap, HashSet};

use pwarc_core::json::{Json, Object, Text};

use super::keys::KeyPlan;
use super::{Imported, Job, places_in};
use crate::absorb::Outcome;
use crate::chat::versions::{self, Contents, Fate, Version};
use crate::chat::{self, local, references};
use crate::error::Result;
use crate::{Change, export, json, limits};

/// One version of a chat: the store's, or the backup's with its references rewritten for the store.
struct Candidate<'a> {
    id: &'a Text<'static>,
    /// Its position in the backup, if it is from there.
    position: Option<usize>,
    /// `Null` if the store's is not a valid chat.
    chat: Json<'a>,
    record: Json<'static>,
    pruned: usize,
}

/// What became of one family.
#[derive(Default)]
struct Staged {
    /// The position in the backup of its first chat.
    first: usize,
    /// The list records, by the positions of their chats. They are staged in that order.
    records: BTreeMap<usize, Change>,
    indexed: Vec<Text<'static>>,
    report: Imported,
}

struct Chats<'a> {
    job: &'a Job<'a>,
    keys: &'a KeyPlan<'a>,
    /// The ids of the store's chats, by family.
    stored: HashMap<Text<'static>, Vec<Text<'static>>>,
    records: HashMap<Text<'static>, Object<'static>>,
    now: i64,
}

impl Job<'_> {
    /// Checks and stages the chats with their list records. Returns the ids of those with attachments to index.
    pub(super) fn stage_chats(&self, keys: &KeyPlan<'_>, report: &mut Imported) -> Result<Vec<Text<'static>>> {
        let (records, now) = (chat::records_by_id(self.store.records()?), export::now(self.options.time));
        let mut chats = Chats { job: self, keys, stored: HashMap::new(), records, now };
        for id in self.store.keys()?.iter().filter_map(chat::id_in_key) {
            chats.stored.entry(versions::family(&id)).or_default().push(id);
        }
        let families = versions::families(self.backup.chats().map(|chat| chat.id).zip(0..));
        let size = |family: &Vec<usize>| family.iter().map(|at| self.backup.listing(*at).size).sum();
        let work = |(): &mut (), family: Vec<usize>| {
            let staged = chats.stage_family(&family)?;
            self.control.advance(size(&family))?;
            Ok(staged)
        };

        let (mut waiting, mut indexed) = (BTreeMap::new(), Vec::new());
        let gather = |staged: Staged| -> Result<()> {
            report.added += staged.report.added;
            report.replaced += staged.report.replaced;
            report.diverged += staged.report.diverged;
            report.pruned += staged.report.pruned;
            report.dropped_keys.extend(staged.report.dropped_keys);
            report.remarks.extend(staged.report.remarks);
            indexed.extend(staged.indexed);
            waiting.extend(staged.records);
            while let Some(record) = waiting.first_entry().filter(|record| *record.key() <= staged.first) {
                self.transaction.stage(record.remove())?;
            }
            Ok(())
        };
        limits::pipeline(self.control).run(families.into_iter().map(Ok), size, || (), work, gather)?;
        waiting.into_values().try_for_each(|record| self.transaction.stage(record))?;
        report.unchanged = self.backup.chats().len() - report.added - report.replaced - report.diverged;
        Ok(indexed)
    }
}

impl Chats<'_> {
    fn stage_family(&self, family: &[usize]) -> Result<Staged> {
        let (backup, replace) = (self.job.backup, self.job.options.replace);
        let ids = self.stored.get(&versions::family(backup.listing(family[0]).id)).map_or(&[][..], Vec::as_slice);
        let stored = ids.iter().map(|id| self.job.store.value(&chat::key(id))).collect::<Result<Vec<_>>>()?;
        let mut candidates = Vec::new();
        for (id, bytes) in ids.iter().zip(&stored) {
            let chat = bytes.as_deref().and_then(|bytes| chat::parse(bytes, id).ok()).unwrap_or_default();
            let record = self.records.get(id).cloned().unwrap_or_default().into();
            candidates.push(Candidate { id, position: None, chat, record, pruned: 0 });
        }

        // A version that grew on a device which lacks one of its pictures must not cost the store that picture.
        let merged = candidates.iter_mut().filter(|_| !replace);
        let spared = merged.flat_map(|held| references::collect(references::in_chat, &mut held.chat));
        let spared: HashSet<_> = spared.map(|reference| reference.key).collect();

        let bytes = family.iter().map(|at| backup.chat_bytes(*at)).collect::<Result<Vec<_>>>()?;
        for (&position, bytes) in family.iter().zip(&bytes) {
            let (listing, mut chat) = (backup.listing(position), backup.parse_chat(position, bytes)?);
            let mut record = Json::Object(listing.record.clone());
            let pruned = self.keys.rewrite(references::in_chat, &mut chat, |key| spared.contains(key));
            self.keys.rewrite(references::in_record, &mut record, |key| spared.contains(key));
            if let Some(renewal) = &self.job.renewal {
                renewal.follow(&mut chat);
            }
            candidates.push(Candidate { id: listing.id, position: Some(position), chat, record, pruned });
        }

        let (fates, mut staged) =
            (self.fates(&candidates, ids.len())?, Staged { first: family[0], ..Staged::default() });
        let mut gained = HashMap::new();
        for (at, fate) in fates.iter().enumerate() {
            if let Fate::GivesWay(heir) = *fate
                && let Ok([kept, gone]) = candidates.get_disjoint_mut([heir, at])
                && self.absorb(kept, gone, &mut staged.report)
            {
                gained.extend(gone.position.map(|position| (heir, position)));
            }
        }
        for (at, (mut candidate, fate)) in candidates.into_iter().zip(fates).enumerate() {
            let (Fate::Kept(id), Some(position)) = (fate, candidate.position.or(gained.get(&at).copied())) else {
                continue;
            };
            if candidate.position.is_some() {
                staged.indexed.extend(self.adopt(&mut candidate.chat, &id).then(|| id.clone()));
                staged.report.pruned += candidate.pruned;
                match (ids.contains(&id), id == *candidate.id) {
                    (true, _) => staged.report.replaced += 1,
                    (false, true) => staged.report.added += 1,
                    (false, false) => staged.report.diverged += 1,
                }
            }
            staged.records.insert(position, self.stage(&candidate, id, position)?);
        }
        Ok(staged)
    }

    /// The first `held` of `candidates` are the store's.
    fn fates(&self, candidates: &[Candidate<'_>], held: usize) -> Result<Vec<Fate>> {
        let kept = |candidate: &Candidate<'_>| Fate::Kept(candidate.id.clone());
        let (old, new) = candidates.split_at(held);
        if self.job.options.replace || old.is_empty() {
            let heir = |candidate: &Candidate<'_>| {
                new.iter().position(|new| new.id == candidate.id).map(|at| Fate::GivesWay(held + at))
            };
            return Ok(old
                .iter()
                .map(|candidate| heir(candidate).unwrap_or_else(|| kept(candidate)))
                .chain(new.iter().map(kept))
                .collect());
        }
        let twin =
            |candidate: &Candidate<'_>| old.iter().position(|old| old.chat == candidate.chat).map(Fate::GivesWay);
        if let Some(twins) = new.iter().map(twin).collect::<Option<Vec<_>>>() {
            return Ok(old.iter().map(kept).chain(twins).collect());
        }
        let version = |candidate: &Candidate<'_>| -> Result<Version> {
            let contents = (!candidate.chat.is_null())
                .then(|| Contents::of(&mut candidate.chat.clone(), |key| self.keys.identity(key)));
            Ok(Version {
                place: candidate.position.map_or(0, |_| 1),
                id: candidate.id.clone(),
                contents: contents.transpose()?,
            })
        };
        Ok(versions::resolve(&candidates.iter().map(version).collect::<Result<Vec<_>>>()?))
    }

    /// Returns whether `kept` gained anything.
    fn absorb<'a>(&self, kept: &mut Candidate<'a>, gone: &Candidate<'a>, report: &mut Imported) -> bool {
        let mut outcome = Outcome::default();
        if self.job.options.replace {
            outcome.keys_of_chat(&mut kept.chat, &gone.chat);
        } else {
            outcome.chat(&mut kept.chat, &gone.chat);
            // The store's record is not lost: the backup's is laid over it.
            if gone.position.is_some() {
                outcome.record(&mut kept.record, &gone.record, &gone.chat);
            }
        }
        let whose = if gone.position.is_some() { "the backup" } else { "the store" };
        report.remarks.extend(outcome.remark(format_args!("chat {} of {whose}", gone.id)));
        if gone.position.is_none() {
            report.dropped_keys.extend(places_in(&chat::key(gone.id), outcome.dropped_keys));
        }
        outcome.changed
    }

    /// Makes a chat of the backup one of the store's. Returns whether it has attachments to index.
    fn adopt(&self, chat: &mut Json<'_>, id: &Text<'static>) -> bool {
        let (is_legacy, mut is_indexed) = (self.job.backup.manifest().is_none(), false);
        chat::each_message(chat, |message| {
            if !is_legacy && message["contentParts"].is_null() {
                json::set(message, "contentParts", Vec::new());
            }
            chat::each_file(message, |file| {
                is_indexed |= local::is_indexed(file);
                local::remove_index_state(file);
            });
        });
        versions::rename(chat, id);
        is_indexed
    }

    /// Stages a chat, and returns the change to its list record.
    fn stage(&self, candidate: &Candidate<'_>, id: Text<'static>, position: usize) -> Result<Change> {
        let json = Some(json::to_bytes(&candidate.chat, self.job.backup.listing(position).size as usize + 1024));
        self.job.transaction.stage(Change::Value { key: chat::key(&id), json })?;
        let record =
            chat::record(&candidate.chat, candidate.record.as_object(), chat::stand_in_time(self.now, position));
        // A mark such as `starred` survives where the backup says nothing of it.
        let record = match self.records.get(&id).cloned() {
            Some(old) => record.into_iter().fold(old, |old, (name, value)| old.with(name, value)),
            None => record,
        };
        Ok(Change::Record { id, record: Some(record) })
    }
}
