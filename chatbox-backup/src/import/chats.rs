//! Imports the chats, merging each with the versions of it that the store already has.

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
    /// The position in the backup of a version from which this one gained fields.
    gained_from: Option<usize>,
}

/// The result of importing one chat with its diverged copies.
#[derive(Default)]
struct Staged {
    /// The position in the backup of its first chat.
    first: usize,
    /// The changes to list records, by the position of their chat in the backup. They are staged in that order, so that
    /// the store's list has the order of the backup.
    records: BTreeMap<usize, Change>,
    indexed: Vec<Text<'static>>,
    report: Imported,
}

/// What the workers need to import chats.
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
        let records = chat::records_by_id(self.store.records()?);
        let now = export::now(self.options.time);
        let mut chats = Chats { job: self, keys, stored: HashMap::new(), records, now };
        for id in self.store.keys()?.iter().filter_map(chat::id_in_key) {
            chats.stored.entry(versions::family(&id)).or_default().push(id);
        }
        let families = versions::families(self.backup.chats().map(|chat| chat.id).zip(0..));
        let size = |family: &[usize]| family.iter().map(|index| self.backup.listing(*index).size).sum::<u64>();
        // The store's versions are in memory beside those of the backup, and may be much larger.
        let weight = |family: &Vec<usize>| {
            let stored = chats.stored_ids(family).iter().map(|id| self.store.value_size(&chat::key(id)));
            stored.sum::<u64>().max(size(family))
        };
        let work = |family: Vec<usize>| {
            let staged = chats.stage_family(&family)?;
            self.control.advance(size(&family))?;
            Ok(staged)
        };

        let mut waiting = BTreeMap::new();
        let mut indexed = Vec::new();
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
        limits::pipeline(self.control).jobs(families).weight(weight).run(work, gather)?;
        waiting.into_values().try_for_each(|record| self.transaction.stage(record))?;
        report.unchanged = self.backup.chats().len() - report.added - report.replaced - report.diverged;
        Ok(indexed)
    }
}

impl Chats<'_> {
    /// The ids of the store's versions of the chat whose versions in the backup are at the positions `family`.
    fn stored_ids(&self, family: &[usize]) -> &[Text<'static>] {
        self.stored.get(&versions::family(self.job.backup.listing(family[0]).id)).map_or(&[], Vec::as_slice)
    }

    fn stage_family(&self, family: &[usize]) -> Result<Staged> {
        let backup = self.job.backup;
        let replace = self.job.options.replace;
        let ids = self.stored_ids(family);
        let stored = ids.iter().map(|id| self.job.store.value(&chat::key(id))).collect::<Result<Vec<_>>>()?;
        let mut candidates = Vec::new();
        for (id, bytes) in ids.iter().zip(&stored) {
            let chat = bytes.as_deref().and_then(|bytes| chat::parse(bytes, id).ok()).unwrap_or_default();
            let record = self.records.get(id).cloned().unwrap_or_default().into();
            candidates.push(Candidate { id, position: None, chat, record, pruned: 0, gained_from: None });
        }

        // The backup's version may replace the store's although the backup lacks one of its pictures. References that
        // the store's version has are therefore not removed.
        let merged = candidates.iter_mut().filter(|_| !replace);
        let in_store = merged.flat_map(|stored| references::collect(references::in_chat, &mut stored.chat));
        let in_store: HashSet<_> = in_store.map(|reference| reference.key).collect();

        let bytes = family.iter().map(|index| backup.chat_bytes(*index)).collect::<Result<Vec<_>>>()?;
        for (&position, bytes) in family.iter().zip(&bytes) {
            let listing = backup.listing(position);
            let mut chat = backup.parse_chat(position, bytes)?;
            let mut record = Json::Object(listing.record.clone());
            let pruned = self.keys.rewrite(references::in_chat, &mut chat, |key| in_store.contains(key));
            self.keys.rewrite(references::in_record, &mut record, |key| in_store.contains(key));
            if let Some(renewal) = &self.job.renewal {
                renewal.update_snapshots(&mut chat);
            }
            candidates.push(Candidate {
                id: listing.id,
                position: Some(position),
                chat,
                record,
                pruned,
                gained_from: None,
            });
        }

        let fates = self.fates(&candidates, ids.len())?;
        let mut staged = Staged { first: family[0], ..Staged::default() };
        let kept = versions::apply_fates(candidates, fates, |kept, gone| self.absorb(kept, gone, &mut staged.report));
        for (id, mut candidate) in kept {
            // A version of the store is only written again if it gained something.
            let Some(position) = candidate.position.or(candidate.gained_from) else { continue };
            if candidate.position.is_some() {
                staged.indexed.extend(self.prepare_for_store(&mut candidate.chat, &id).then(|| id.clone()));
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

    /// Decides which of `candidates` are kept. The first `stored_count` of them are the store's versions.
    fn fates(&self, candidates: &[Candidate<'_>], stored_count: usize) -> Result<Vec<Fate>> {
        let kept = |candidate: &Candidate<'_>| Fate::Kept(candidate.id.clone());
        let (old, new) = candidates.split_at(stored_count);
        if self.job.options.replace || old.is_empty() {
            let successor = |candidate: &Candidate<'_>| {
                new.iter().position(|new| new.id == candidate.id).map(|index| Fate::ReplacedBy(stored_count + index))
            };
            return Ok(old
                .iter()
                .map(|candidate| successor(candidate).unwrap_or_else(|| kept(candidate)))
                .chain(new.iter().map(kept))
                .collect());
        }
        // If the store has each of the backup's versions unchanged, the slower comparison of messages is not needed.
        let identical =
            |candidate: &Candidate<'_>| old.iter().position(|old| old.chat == candidate.chat).map(Fate::ReplacedBy);
        if let Some(identical) = new.iter().map(identical).collect::<Option<Vec<_>>>() {
            return Ok(old.iter().map(kept).chain(identical).collect());
        }
        let version = |candidate: &Candidate<'_>| -> Result<Version> {
            let contents = (!candidate.chat.is_null())
                .then(|| Contents::of(&mut candidate.chat.clone(), |key| self.keys.identity(key)));
            Ok(Version {
                source: candidate.position.map_or(0, |_| 1),
                id: candidate.id.clone(),
                contents: contents.transpose()?,
            })
        };
        Ok(versions::resolve(&candidates.iter().map(version).collect::<Result<Vec<_>>>()?))
    }

    /// Gives `kept` the fields that it lacks of `gone`, and reports those that are left out.
    fn absorb<'a>(&self, kept: &mut Candidate<'a>, gone: &Candidate<'a>, report: &mut Imported) {
        let mut outcome = Outcome::default();
        if self.job.options.replace {
            outcome.keys_of_chat(&mut kept.chat, &gone.chat);
        } else {
            outcome.chat(&mut kept.chat, &gone.chat);
            // The store's list record needs no merging here, because `stage` lays the new record over it.
            if gone.position.is_some() {
                outcome.record(&mut kept.record, &gone.record, &gone.chat);
            }
        }
        let whose = if gone.position.is_some() { "the backup" } else { "the store" };
        report.remarks.extend(outcome.remark(format_args!("chat {} of {whose}", gone.id)));
        if gone.position.is_none() {
            report.dropped_keys.extend(places_in(&chat::key(gone.id), outcome.dropped_keys));
        }
        if outcome.changed {
            kept.gained_from = gone.position.or(kept.gained_from);
        }
    }

    /// Prepares a chat of the backup for the store, under the id `id`. Returns whether it has attachments to index.
    fn prepare_for_store(&self, chat: &mut Json<'_>, id: &Text<'static>) -> bool {
        let is_legacy = self.job.backup.manifest().is_none();
        let mut is_indexed = false;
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
            chat::record(&candidate.chat, candidate.record.as_object(), chat::fallback_time(self.now, position));
        // A mark such as `starred` survives where the backup says nothing of it.
        let record = match self.records.get(&id).cloned() {
            Some(old) => record.into_iter().fold(old, |old, (name, value)| old.with(name, value)),
            None => record,
        };
        Ok(Change::Record { id, record: Some(record) })
    }
}
