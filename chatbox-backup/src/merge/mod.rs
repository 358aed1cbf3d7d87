//! One or more backups as one [`Source`](crate::Source), which an export then writes.

mod chats;
mod origin;
mod source;

use std::collections::{HashMap, HashSet};
use std::io::Write;

use pwarc_core::json::{Json, Text};
use pwarc_core::names::printable;
use pwarc_core::{Control, Digest};

use self::chats::Kept;
use crate::absorb::Outcome;
use crate::blob::plan_key;
use crate::chat::references::{Action, Walk};
use crate::error::Result;
use crate::export::Origin;
use crate::manifest::{Item, Warning};
use crate::{Backup, ExportOptions, Exported, chat, collections, data, export, json, persona, secrets};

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
        merged.add_remarks(backup);
        merged.add_blobs(backup)?;
        merged.add_data(backup, options)?;
    }
    merged.left_behind = keys_left_behind(backups);
    merged.add_chats(options, control)?;
    let mut exported = export::write(&merged, Some(&merged), &mut { out }, options, control)?;
    exported.diverged = merged.diverged;
    if options.has(Item::Keys) && !merged.has(Item::Keys) {
        let remark =
            "the input was made without keys, but any credential that was left in it stays, so keep it private";
        exported.remarks.push(remark.to_owned());
    }
    Ok(exported)
}

/// The storage keys of the legacy backups whose content may still be on their device.
///
/// What the device's own blob folder lacks is gone, and does not count. A folder that supplied nothing for a
/// backup is probably another device's, so it proves nothing about that backup.
fn keys_left_behind(backups: &[Backup]) -> HashSet<&Text<'static>> {
    let without_folder = backups.iter().filter(|backup| !backup.has_folder_blobs());
    without_folder.filter_map(Backup::legacy).flat_map(|legacy| &legacy.storage_keys).collect()
}

/// Merges `later`, the value of `key` in the backup with this `number`, into the `value` of the earlier backups.
/// Returns remarks on what is left out.
fn unite(
    key: &Text<'_>,
    value: &mut Json<'static>,
    later: &Json<'static>,
    number: usize,
    with_keys: bool,
) -> Vec<String> {
    let mut remarks = Vec::new();
    if data::is_collection(key) {
        remarks = collections::unite(key, value, later, &format!("backup {number}"));
    } else if key == data::PERSONA {
        persona::unite(value, later);
    } else {
        for place in secrets::keep::add(later, value).iter().filter(|_| with_keys) {
            let place = printable(&format!("{key}.{place}")).into_owned();
            let reason = "because an earlier backup has another host or key there";
            remarks.push(format!("the key in {place} of backup {number} is left out, {reason}"));
        }
        let mut outcome = Outcome::default();
        outcome.compare(&secrets::keep::without_credentials(value), &secrets::keep::without_credentials(later));
        remarks.extend(outcome.remark(format_args!("{key} of backup {number}")));
    }
    remarks
}

/// The position of a backup among the merged ones, and the position of a chat or blob in that backup.
type Location = (usize, usize);

/// Several backups, joined.
#[derive(Default)]
struct Merged<'a> {
    backups: &'a [Backup],
    /// For each backup, the new names of the storage keys that an earlier backup uses for other content.
    renamed: Vec<HashMap<Text<'static>, Text<'static>>>,
    /// For each backup, the position in its manifest of each resource id.
    resource_positions: Vec<HashMap<&'a Text<'static>, usize>>,
    /// Where the content of each storage key is.
    blobs: HashMap<Text<'static>, Location>,
    /// Further copies of each blob, which are read if the first is damaged.
    other_copies: HashMap<Text<'static>, Vec<Location>>,
    /// The storage keys whose content may still be on a device, though no backup need have it.
    left_behind: HashSet<&'a Text<'static>>,
    /// The store values other than chats, as one object.
    data: Json<'static>,
    /// The ids of the kept chats, in the order in which they are written.
    order: Vec<Text<'static>>,
    chats: HashMap<Text<'static>, Kept>,
    diverged: usize,
    /// A warning for each version of a chat that was left out as damaged.
    skipped: Vec<Warning>,
    remarks: Vec<String>,
}

impl<'a> Merged<'a> {
    fn identity(&self, key: &Text<'_>) -> Option<Digest> {
        self.blob_location(key).map(|(backup_index, index)| self.backups[backup_index].content(index).identity)
    }

    fn blob_location(&self, key: &Text<'_>) -> Option<Location> {
        self.blobs.get(&key.clone().into_owned()).copied()
    }

    fn chat_in(&self, key: &Text<'_>) -> Option<(Text<'static>, &Kept)> {
        chat::id_in_key(key).and_then(|id| self.chats.get(&id).map(|kept| (id, kept)))
    }

    fn add_remarks(&mut self, backup: &Backup) {
        let damage = backup.overall_damage();
        // A sound ZIP backup has at most one remark, that it was zipped again. That is not true of the new backup.
        if damage.is_some() || backup.legacy().is_some() {
            self.remarks.extend(damage.map(|damage| format!("{damage}; only what is whole is kept")));
            self.remarks.extend(backup.remarks());
        }
        if let Some(legacy) = backup.legacy() {
            self.remarks.extend(data::remark_on_unknown(&legacy.unknown_keys, "which a ZIP backup has no place for"));
        }
    }

    fn add_blobs(&mut self, backup: &'a Backup) -> Result<()> {
        let backup_index = self.renamed.len();
        let mut renamed = HashMap::new();
        for index in 0..backup.content_count() {
            let content = backup.content(index);
            for key in content.keys {
                let (planned, is_new) = plan_key(key, content.identity, |key| Ok(self.identity(key)))?;
                if is_new {
                    self.blobs.insert(planned.clone(), (backup_index, index));
                } else {
                    self.other_copies.entry(planned.clone()).or_default().push((backup_index, index));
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

    fn rename_keys(&self, backup_index: usize, walk: Walk, value: &mut Json<'_>) {
        if !self.renamed[backup_index].is_empty() {
            let new_key = |key: Text<'_>| self.renamed[backup_index].get(&key.into_owned()).cloned();
            walk(value, &mut |reference| new_key(reference.key).map_or(Action::Keep, Action::Rename));
        }
    }

    fn add_data(&mut self, backup: &Backup, options: &ExportOptions) -> Result<()> {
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
}
