//! One or more backups as one [`Source`](crate::Source), which an export then writes.

mod chats;
mod source;

use std::collections::{HashMap, HashSet};
use std::io::Write;

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::names::printable;
use pwarc_core::{Control, Digest};

use self::chats::Kept;
use crate::absorb::Outcome;
use crate::blob::plan_key;
use crate::chat::references::{Action, Reference, Walk};
use crate::error::Result;
use crate::manifest::{Item, Manifest, ResourceEntry, SessionEntry, Warning, WarningCode};
use crate::{Backup, ExportOptions, Exported, chat, data, export, json, persona, secrets};

/// Writes `backup` again, in format 2 and in the form that Chatbox imports, with what `options` choose of it.
///
/// # Errors
/// As for [`export`](crate::export).
pub fn convert(backup: &Backup, out: impl Write, options: &ExportOptions, control: &Control) -> Result<Exported> {
    merge(std::slice::from_ref(backup), out, options, control)
}

/// Writes one backup with every message of `backups`.
///
/// A chat that only grew is taken once. One that diverged is kept in each version, the later ones as
/// `<id>-diverged-2` and so on. The version that is kept gains the fields that it lacks. Where nothing else decides, as
/// for settings, the earlier backup wins, and [`Exported::remarks`] name what gave way.
///
/// # Errors
/// As for [`export`](crate::export).
pub fn merge(backups: &[Backup], out: impl Write, options: &ExportOptions, control: &Control) -> Result<Exported> {
    let mut merged = Merged { backups, ..Merged::default() };
    for backup in backups {
        if !options.skip_broken {
            backup.check_complete()?;
        }
        merged.add_blobs(backup)?;
        merged.add_data(backup, options)?;
    }
    merged.add_chats(options, control)?;
    let mut exported = export::write(&merged, Some(&merged), &mut { out }, options, control)?;
    exported.diverged = merged.diverged;
    exported.remarks.append(&mut merged.remarks);
    if options.has(Item::Keys) && !merged.has(Item::Keys) {
        let remark =
            "the input was made without keys, but any credential that was left in it stays, so keep it private";
        exported.remarks.push(remark.to_owned());
    }
    Ok(exported)
}

/// Joins the value of `key` in the backup `number` to that of the earlier ones, and says what is left out.
fn unite(
    key: &Text<'_>,
    value: &mut Json<'static>,
    later: &Json<'static>,
    number: usize,
    with_keys: bool,
) -> Vec<String> {
    let mut remarks = Vec::new();
    if data::is_collection(key) {
        remarks = data::unite(key, value, later, &format!("backup {number}"));
    } else if key == data::PERSONA {
        persona::unite(value, later);
    } else {
        for place in secrets::keep::add(later, value).iter().filter(|_| with_keys) {
            let place = printable(&format!("{key}.{place}")).into_owned();
            let reason = "because an earlier backup has another host or key there";
            remarks.push(format!("the key in {place} of backup {number} is left out, {reason}"));
        }
        let mut outcome = Outcome::default();
        outcome.compare(&secrets::keep::stripped(value), &secrets::keep::stripped(later));
        remarks.extend(outcome.remark(format_args!("{key} of backup {number}")));
    }
    remarks
}

/// A backup, and the position of a chat or a content in it.
type Place = (usize, usize);

#[derive(Default)]
pub(crate) struct Merged<'a> {
    pub backups: &'a [Backup],
    /// For each backup, the keys that an earlier one uses for other content.
    renamed: Vec<HashMap<Text<'static>, Text<'static>>>,
    resource_positions: Vec<HashMap<&'a Text<'static>, usize>>,
    blobs: HashMap<Text<'static>, Place>,
    /// Further copies of a key's content, for when the first is damaged.
    spares: HashMap<Text<'static>, Vec<Place>>,
    data: Json<'static>,
    order: Vec<Text<'static>>,
    chats: HashMap<Text<'static>, Kept>,
    diverged: usize,
    skipped: Vec<Warning>,
    remarks: Vec<String>,
}

impl<'a> Merged<'a> {
    fn identity(&self, key: &Text<'_>) -> Option<Digest> {
        self.blob_place(key).map(|(from, at)| self.backups[from].content(at).identity)
    }

    fn blob_place(&self, key: &Text<'_>) -> Option<Place> {
        self.blobs.get(&key.clone().into_owned()).copied()
    }

    fn chat_in(&self, key: &Text<'_>) -> Option<(Text<'static>, &Kept)> {
        chat::id_in_key(key).and_then(|id| self.chats.get(&id).map(|kept| (id, kept)))
    }

    fn add_blobs(&mut self, backup: &'a Backup) -> Result<()> {
        let (from, mut renamed) = (self.renamed.len(), HashMap::new());
        for at in 0..backup.content_count() {
            let content = backup.content(at);
            for key in content.keys {
                let (planned, is_new) = plan_key(key, content.identity, |key| Ok(self.identity(key)))?;
                if is_new {
                    self.blobs.insert(planned.clone(), (from, at));
                } else {
                    self.spares.entry(planned.clone()).or_default().push((from, at));
                }
                if planned != *key {
                    renamed.insert(key.clone(), planned);
                }
            }
        }
        self.renamed.push(renamed);
        self.resource_positions.push(backup.resources().iter().map(|entry| &entry.id).zip(0..).collect());
        Ok(())
    }

    fn rename_keys(&self, from: usize, walk: Walk, value: &mut Json<'_>) {
        if !self.renamed[from].is_empty() {
            let new_key = |key: Text<'_>| self.renamed[from].get(&key.into_owned()).cloned();
            walk(value, &mut |reference| new_key(reference.key).map_or(Action::Keep, Action::Rename));
        }
    }

    fn add_data(&mut self, backup: &Backup, options: &ExportOptions) -> Result<()> {
        self.remarks.extend(backup.remarks().into_iter().filter(|_| backup.manifest().is_none()));
        let values = backup.data(|damage| {
            let damage = options.tolerate::<()>(Err(damage))?.err();
            self.remarks.extend(damage.map(|damage| format!("left out {damage}")));
            Ok(())
        })?;
        let mut data = Json::Object(std::mem::take(&mut self.data).into_object().unwrap_or_default());
        for (key, mut later) in values {
            self.rename_keys(self.renamed.len() - 1, data::walk(&key), &mut later);
            let Some(mut value) = json::member(&data, &key).cloned() else {
                json::set(&mut data, key, later);
                continue;
            };
            let remarks = unite(&key, &mut value, &later, self.renamed.len(), options.has(Item::Keys));
            self.remarks.extend(remarks.into_iter().filter(|_| options.has(data::item(&key))));
            json::set(&mut data, key, value);
        }
        self.data = data;
        Ok(())
    }

    pub fn first_manifest(&self) -> Option<&'a Manifest> {
        self.backups.iter().find_map(Backup::manifest)
    }

    /// Whether the backups can supply `item`.
    pub fn has(&self, item: Item) -> bool {
        match item {
            Item::Settings => data::KEYS.iter().any(|(key, of)| *of == item && self.data.get(key).is_some()),
            Item::Keys => self.backups.iter().any(Backup::has_keys),
            Item::Conversations | Item::Copilots => true,
        }
    }

    /// Keys of `session-settings.json` that this version does not know.
    pub fn unknown_keys(&self) -> impl Iterator<Item = Text<'static>> {
        json::members(&self.data).map(|(key, _)| key.clone()).filter(|key| !data::is_known(key))
    }

    /// What the backups could not include, where that is still so. Missing resources are found anew.
    pub fn inherited_warnings(&self) -> Vec<Warning> {
        let is_back = |warning: &Warning| warning.item_id.as_ref().is_some_and(|id| self.chats.contains_key(id));
        let old = self.backups.iter().filter_map(Backup::manifest).flat_map(|manifest| &manifest.warnings);
        let old = old.filter(|warning| warning.code != WarningCode::ResourceReadFailed && !is_back(warning));
        let mut seen = HashSet::new();
        old.chain(&self.skipped).filter(|warning| seen.insert((warning.code, &warning.item_id))).cloned().collect()
    }

    fn session(&self, id: &Text<'static>) -> Option<&'a SessionEntry> {
        let (from, at) = self.chats.get(id)?.place;
        self.backups[from].manifest()?.sessions.get(at)
    }

    /// The unknown fields of the chat's entry in the manifest.
    pub fn session_extra(&self, id: &Text<'static>) -> Option<&Object<'static>> {
        self.chats.get(id)?.extra.as_ref().or_else(|| Some(&self.session(id)?.extra))
    }

    pub fn resource(&self, key: &Text<'_>) -> Option<&'a ResourceEntry> {
        self.blob_place(key).and_then(|(from, at)| self.backups[from].resources().get(at))
    }

    /// Resources that the manifest gives to a chat which has none of their keys in a field that this version knows.
    pub fn unexplained_resources(&self, id: &Text<'static>, seen: &HashSet<&Text<'static>>) -> Vec<Reference<'static>> {
        let Some((from, session)) = self.chats.get(id).map(|kept| kept.place.0).zip(self.session(id)) else {
            return Vec::new();
        };
        let mut unexplained = Vec::new();
        for at in session.resource_ids.iter().filter_map(|id| self.resource_positions[from].get(id)) {
            let entry = &self.backups[from].resources()[*at];
            let keys = entry.keys.iter().map(|key| self.renamed[from].get(key).unwrap_or(key));
            // Where one picture has thousands of keys, the chat's own few are the shorter way to the answer.
            let is_seen = if entry.keys.len() > seen.len() {
                let identity = entry.identity();
                seen.iter().any(|key| self.identity(key) == Some(identity))
            } else {
                keys.clone().any(|key| seen.contains(key))
            };
            if !is_seen {
                let (kind, mime_type) = (entry.kind, Some(entry.mime_type.clone()));
                let like = Reference { key: Text::default(), kind, mime_type, filename: entry.filename.clone() };
                unexplained.extend(keys.map(|key| Reference { key: key.clone(), ..like.clone() }));
            }
        }
        unexplained
    }
}
