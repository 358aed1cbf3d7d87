//! The chats of an import, each beside the versions of it that the store has.

use std::collections::{HashMap, HashSet};

use pwarc_core::json::{Json, Object, Text};

use super::keys::KeyPlan;
use super::{Imported, Job, threads};
use crate::chat::versions::{self, Contents, Version};
use crate::chat::{self, local, references};
use crate::error::Result;
use crate::{Change, export, json, limits};

/// One of the store's versions of a chat.
struct Held<'a> {
    id: &'a Text<'static>,
    /// `None` if it is not a valid chat.
    chat: Option<Json<'a>>,
}

/// One of the backup's versions, with its references rewritten for the store.
struct Incoming<'a> {
    position: usize,
    chat: Json<'a>,
    record: Json<'static>,
    pruned: usize,
}

/// A chat that was staged.
struct Staged {
    position: usize,
    id: Text<'static>,
    record: Object<'static>,
    /// The count in the report that it belongs to.
    count: fn(&mut Imported) -> &mut usize,
    pruned: usize,
    is_indexed: bool,
    dropped_keys: Vec<String>,
}

struct Chats<'a> {
    job: &'a Job<'a>,
    keys: &'a KeyPlan<'a>,
    /// The ids of the store's chats, by family.
    stored: HashMap<Text<'static>, Vec<Text<'static>>>,
    now: i64,
}

impl Job<'_> {
    /// Checks and stages the chats with their list records. Returns the ids of those with attachments to index.
    pub(super) fn stage_chats(&self, keys: &KeyPlan<'_>, report: &mut Imported) -> Result<Vec<Text<'static>>> {
        let mut chats = Chats { job: self, keys, stored: HashMap::new(), now: export::now(self.options.time) };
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

        let mut all = Vec::new();
        let gather = |family| -> Result<()> {
            all.extend(family);
            Ok(())
        };
        limits::pipeline(self.control).run(families.into_iter().map(Ok), size, || (), work, gather)?;
        all.sort_by_key(|staged: &Staged| staged.position);

        let (mut records, mut indexed) = (chat::records_by_id(self.store.records()?), Vec::new());
        for staged in all {
            *(staged.count)(report) += 1;
            report.pruned += staged.pruned;
            report.dropped_keys.extend(staged.dropped_keys);
            indexed.extend(staged.is_indexed.then(|| staged.id.clone()));
            // A mark such as `starred` survives where the backup says nothing of it.
            let record = match records.remove(&staged.id) {
                Some(old) => staged.record.into_iter().fold(old, |old, (name, value)| old.with(name, value)),
                None => staged.record,
            };
            self.transaction.stage(Change::Record { id: staged.id, record: Some(record) })?;
        }
        report.unchanged = self.backup.chats().len() - report.added - report.replaced - report.diverged;
        Ok(indexed)
    }
}

impl Chats<'_> {
    fn stage_family(&self, family: &[usize]) -> Result<Vec<Staged>> {
        let (backup, replace) = (self.job.backup, self.job.options.replace);
        let ids = self.stored.get(&versions::family(backup.listing(family[0]).id)).map_or(&[][..], Vec::as_slice);
        let stored = ids.iter().map(|id| self.job.store.value(&chat::key(id))).collect::<Result<Vec<_>>>()?;
        let mut held = Vec::new();
        for (id, bytes) in ids.iter().zip(&stored) {
            held.push(Held { id, chat: bytes.as_deref().and_then(|bytes| chat::parse(bytes, id).ok()) });
        }

        // A version that grew on a device which lacks one of its pictures must not cost the store that picture.
        let merged = held.iter_mut().filter(|_| !replace).filter_map(|held| held.chat.as_mut());
        let spared = merged.flat_map(|chat| references::collect(references::in_chat, chat));
        let spared: HashSet<_> = spared.map(|reference| reference.key).collect();

        let bytes = family.iter().map(|at| backup.chat_bytes(*at)).collect::<Result<Vec<_>>>()?;
        let mut incoming = Vec::new();
        for (&position, bytes) in family.iter().zip(&bytes) {
            let mut chat = backup.parse_chat(position, bytes)?;
            let mut record = Json::Object(backup.listing(position).record.clone());
            let pruned = self.keys.rewrite(references::in_chat, &mut chat, |key| spared.contains(key));
            self.keys.rewrite(references::in_record, &mut record, |key| spared.contains(key));
            incoming.push(Incoming { position, chat, record, pruned });
        }

        let ids = self.place(&held, &incoming)?;
        let placed = incoming.into_iter().zip(ids).filter_map(|(incoming, id)| Some((incoming, id?)));
        placed.map(|(incoming, id)| self.stage(incoming, held.iter().find(|held| *held.id == id), id)).collect()
    }

    /// The id that each incoming version goes under, if it is needed.
    fn place(&self, held: &[Held<'_>], incoming: &[Incoming<'_>]) -> Result<Vec<Option<Text<'static>>>> {
        let own_id = |incoming: &Incoming<'_>| self.job.backup.listing(incoming.position).id;
        if self.job.options.replace || held.is_empty() {
            return Ok(incoming.iter().map(|incoming| Some(own_id(incoming).clone())).collect());
        }
        if incoming.iter().all(|incoming| held.iter().any(|held| held.chat.as_ref() == Some(&incoming.chat))) {
            return Ok(vec![None; incoming.len()]);
        }
        let version = |place, id: &Text<'static>, chat: Option<&Json<'_>>| -> Result<Version> {
            let contents = chat.map(|chat| Contents::of(chat.clone(), |key| self.keys.identity(key))).transpose()?;
            Ok(Version { place, id: id.clone(), contents })
        };
        let old = held.iter().map(|held| version(0, held.id, held.chat.as_ref()));
        let new = incoming.iter().map(|incoming| version(1, own_id(incoming), Some(&incoming.chat)));
        Ok(versions::resolve(&old.chain(new).collect::<Result<Vec<_>>>()?).split_off(held.len()))
    }

    fn stage(&self, incoming: Incoming<'_>, replaced: Option<&Held<'_>>, id: Text<'static>) -> Result<Staged> {
        let Incoming { position, mut chat, record, pruned } = incoming;
        let (listing, is_legacy) = (self.job.backup.listing(position), self.job.backup.manifest().is_none());
        let mut is_indexed = false;
        chat::each_message(&mut chat, |message| {
            if !is_legacy && message["contentParts"].is_null() {
                json::set(message, "contentParts", Vec::new());
            }
            chat::each_file(message, |file| {
                is_indexed |= local::is_indexed(file);
                local::remove_index_state(file);
            });
        });
        if let Some(renewal) = &self.job.renewal {
            renewal.follow(&mut chat);
        }
        versions::rename(&mut chat, &id);

        let (key, old) = (chat::key(&id), replaced.and_then(|held| held.chat.clone()));
        let dropped_keys = old.map(|old| threads::keep_keys(&key, old, &mut chat)).unwrap_or_default();

        let record = chat::record(&chat, record.as_object(), chat::stand_in_time(self.now, position));
        let json = Some(json::to_bytes(&chat, listing.size as usize + 1024));
        self.job.transaction.stage(Change::Value { key, json })?;
        let count: fn(&mut Imported) -> &mut usize = match replaced {
            Some(_) => |report| &mut report.replaced,
            None if id != *listing.id => |report| &mut report.diverged,
            None => |report| &mut report.added,
        };
        Ok(Staged { position, id, record, count, pruned, is_indexed, dropped_keys })
    }
}
