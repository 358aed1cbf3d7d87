//! One or more backups as one [`Source`], which an export then writes.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::names::printable;
use pwarc_core::{Control, Digest};

use crate::blob::plan_key;
use crate::chat::references::{self, Action, Reference, Walk};
use crate::chat::versions::{self, Contents, Version};
use crate::error::{Error, Result};
use crate::manifest::{Item, Manifest, ResourceEntry, SessionEntry, Warning, WarningCode};
use crate::secrets::Stripper;
use crate::{Backup, Blob, ExportOptions, Exported, Source, chat, data, export, json, limits, persona, secrets};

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
/// `<id>-diverged-2` and so on. Where nothing else decides, as for settings, the earlier backup wins.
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

/// A backup, and the position of a chat or a content in it.
type Place = (usize, usize);

#[derive(Default)]
pub(crate) struct Merged<'a> {
    backups: &'a [Backup],
    /// For each backup, the keys that an earlier one uses for other content.
    renamed: Vec<HashMap<Text<'static>, Text<'static>>>,
    resource_positions: Vec<HashMap<&'a Text<'static>, usize>>,
    blobs: HashMap<Text<'static>, Place>,
    /// Further copies of a key's content, for when the first is damaged.
    spares: HashMap<Text<'static>, Vec<Place>>,
    data: Json<'static>,
    order: Vec<Text<'static>>,
    chats: HashMap<Text<'static>, Place>,
    /// It knows the credentials of every backup, also of those whose settings gave way.
    stripper: Stripper,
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

    fn chat_place(&self, key: &Text<'_>) -> Option<(Text<'static>, Place)> {
        chat::id_in_key(key).and_then(|id| self.chats.get(&id).map(|place| (id, *place)))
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
            if !data::is_collection(&key) {
                self.stripper.learn(&later);
            }
            let Some(mut value) = json::member(&data, &key).cloned() else {
                json::set(&mut data, key, later);
                continue;
            };
            if data::is_collection(&key) {
                data::unite(&mut value, &later);
            } else if key == *data::PERSONA {
                persona::unite(&mut value, &later);
            } else {
                let lost = secrets::keep::add(&later, &mut value);
                if options.has(Item::Keys) && options.has(data::item(&key)) {
                    let number = self.renamed.len();
                    self.remarks.extend(lost.iter().map(|place| {
                        let place = printable(&format!("{key}.{place}")).into_owned();
                        format!("the key in {place} of backup {number} is left out, because an earlier backup has another host or key there")
                    }));
                }
            }
            json::set(&mut data, key, value);
        }
        self.data = data;
        Ok(())
    }

    fn add_chats(&mut self, options: &ExportOptions, control: &Control) -> Result<()> {
        let places = self
            .backups
            .iter()
            .enumerate()
            .flat_map(|(from, backup)| (0..backup.chats().len()).map(move |at| (from, at)));
        let families = versions::families(places.map(|place| (self.id_at(place), place)));
        let size = |family: &Vec<Place>| family.iter().map(|(from, at)| self.backups[*from].listing(*at).size).sum();
        let is_contested = |family: &Vec<Place>| family.iter().any(|(from, _)| *from != family[0].0);
        control.begin("comparing chats", families.iter().filter(|family| is_contested(family)).map(size).sum());

        let (mut kept, mut skipped) = (Vec::new(), Vec::new());
        let work = |(): &mut (), family: Vec<Place>| {
            if !is_contested(&family) {
                return Ok((family.into_iter().map(|place| (self.id_at(place).clone(), place)).collect(), Vec::new()));
            }
            control.advance(size(&family))?;
            self.choose(&family, options)
        };
        limits::pipeline(control).run(
            families.into_iter().map(Ok),
            size,
            || (),
            work,
            |(chosen, warnings)| -> Result<()> {
                kept.extend(chosen);
                skipped.extend(warnings);
                Ok(())
            },
        )?;
        kept.sort_by_key(|(_, place)| *place);
        self.diverged = kept.iter().filter(|(id, place)| id != self.id_at(*place)).count();
        self.order = kept.iter().map(|(id, _)| id.clone()).collect();
        (self.chats, self.skipped) = (kept.into_iter().collect(), skipped);
        Ok(())
    }

    fn id_at(&self, (from, at): Place) -> &'a Text<'static> {
        self.backups[from].listing(at).id
    }

    /// The versions of one chat to keep, with their ids, and a warning for each that is damaged and skipped.
    #[allow(clippy::type_complexity, reason = "two lists, used in one place")]
    fn choose(&self, family: &[Place], options: &ExportOptions) -> Result<(Vec<(Text<'static>, Place)>, Vec<Warning>)> {
        let (mut sound, mut versions, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for &(from, at) in family {
            let contents = self.backups[from].chat_bytes(at).and_then(|bytes| {
                let mut chat = self.backups[from].parse_chat(at, &bytes)?;
                self.rename_keys(from, references::in_chat, &mut chat);
                Contents::of(chat, |key| Ok(self.identity(key)))
            });
            let id = self.id_at((from, at)).clone();
            match options.tolerate(contents)? {
                Ok(contents) => {
                    sound.push((from, at));
                    versions.push(Version { place: from, id, contents: Some(contents) });
                }
                Err(damage) => warnings.push(Warning::new(WarningCode::SessionReadFailed, &id, damage.reason())),
            }
        }
        let ids = versions::resolve(&versions);
        Ok((ids.into_iter().zip(sound).filter_map(|(id, place)| Some((id?, place))).collect(), warnings))
    }

    pub fn stripper(&self) -> Stripper {
        self.stripper.clone()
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

    pub fn session(&self, id: &Text<'static>) -> Option<&'a SessionEntry> {
        let &(from, at) = self.chats.get(id)?;
        self.backups[from].manifest()?.sessions.get(at)
    }

    pub fn resource(&self, key: &Text<'_>) -> Option<&'a ResourceEntry> {
        self.blob_place(key).and_then(|(from, at)| self.backups[from].resources().get(at))
    }

    /// Resources that the manifest gives to a chat which has none of their keys in a field that this version knows.
    pub fn unexplained_resources(&self, id: &Text<'static>, seen: &HashSet<&Text<'static>>) -> Vec<Reference<'static>> {
        let Some((&(from, _), session)) = self.chats.get(id).zip(self.session(id)) else { return Vec::new() };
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

impl Source for Merged<'_> {
    fn keys(&self) -> Result<Vec<Text<'static>>> {
        Ok(json::members(&self.data).map(|(key, _)| key.clone()).chain(self.order.iter().map(chat::key)).collect())
    }

    fn value(&self, key: &Text<'_>) -> Result<Option<Vec<u8>>> {
        let Some((id, (from, at))) = self.chat_place(key) else {
            return Ok(json::member(&self.data, key).map(|value| json::to_bytes(value, 0)));
        };
        let bytes = self.backups[from].chat_bytes(at)?;
        let mut chat = self.backups[from].parse_chat(at, &bytes)?;
        self.rename_keys(from, references::in_chat, &mut chat);
        versions::rename(&mut chat, &id);
        Ok(Some(json::to_bytes(&chat, bytes.len())))
    }

    fn blob(&self, key: &Text<'_>) -> Result<Option<Blob>> {
        let Some((from, at)) = self.blob_place(key) else { return Ok(None) };
        let mut read = self.backups[from].read_content(at);
        for &(from, at) in self.spares.get(&key.clone().into_owned()).into_iter().flatten() {
            if read.as_ref().is_err_and(Error::is_in_the_data) {
                read = self.backups[from].read_content(at);
            }
        }
        read.map(Some)
    }

    fn records(&self) -> Result<Vec<Object<'static>>> {
        let record = |id: &Text<'static>| {
            let (from, at) = self.chats[id];
            let mut record = Json::Object(self.backups[from].listing(at).record.clone());
            self.rename_keys(from, references::in_record, &mut record);
            versions::rename(&mut record, id);
            record.into_object()
        };
        Ok(self.order.iter().filter_map(record).collect())
    }

    fn value_size(&self, key: &Text<'_>) -> u64 {
        self.chat_place(key).map_or(0, |(_, (from, at))| self.backups[from].listing(at).size)
    }

    fn blob_size(&self, key: &Text<'_>) -> u64 {
        self.blob_place(key).map_or(0, |(from, at)| self.backups[from].content(at).size)
    }
}
