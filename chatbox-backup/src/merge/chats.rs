//! The versions of each chat that a merge keeps.

use pwarc_core::Control;
use pwarc_core::json::{Json, Object, Text};

use super::{Location, Merged};
use crate::absorb::Outcome;
use crate::chat::references;
use crate::chat::versions::{self, Contents, Version};
use crate::error::Result;
use crate::manifest::{Warning, WarningCode};
use crate::{ExportOptions, Listing, json, limits};

/// A version that is kept.
pub struct Kept {
    pub location: Location,
    /// The dropped versions from which it gains fields.
    donors: Vec<Location>,
    /// Its list record, if that has gained fields.
    pub record: Option<Json<'static>>,
    /// The unknown fields of its entry in the manifest, if they were merged with those of a dropped version.
    pub extra: Option<Object<'static>>,
}

impl Kept {
    fn new(location: Location) -> Self {
        Self { location, donors: Vec::new(), record: None, extra: None }
    }
}

/// The result of comparing the versions of one or more chats.
#[derive(Default)]
struct Chosen {
    kept: Vec<(Text<'static>, Kept)>,
    /// The versions that are damaged.
    skipped: Vec<Warning>,
    remarks: Vec<String>,
}

impl<'a> Merged<'a> {
    pub(super) fn add_chats(&mut self, options: &ExportOptions, control: &Control) -> Result<()> {
        let backups = self.backups.iter().enumerate();
        let locations = backups
            .flat_map(|(backup_index, backup)| (0..backup.chats().len()).map(move |index| (backup_index, index)));
        let families = versions::families(locations.map(|location| (self.listing(location).id, location)));
        let size = |family: &Vec<Location>| family.iter().map(|location| self.listing(*location).size).sum();
        let is_in_several_backups =
            |family: &Vec<Location>| family.iter().any(|(backup_index, _)| *backup_index != family[0].0);
        control
            .begin("comparing chats", families.iter().filter(|family| is_in_several_backups(family)).map(size).sum());

        let work = |family: Vec<Location>| {
            if !is_in_several_backups(&family) {
                let kept = family
                    .into_iter()
                    .map(|location| (self.listing(location).id.clone(), Kept::new(location)))
                    .collect();
                return Ok(Chosen { kept, ..Chosen::default() });
            }
            control.advance(size(&family))?;
            self.choose(&family, options)
        };
        let mut all = Chosen::default();
        let gather = |chosen: Chosen| -> Result<()> {
            all.kept.extend(chosen.kept);
            all.skipped.extend(chosen.skipped);
            all.remarks.extend(chosen.remarks);
            Ok(())
        };
        limits::pipeline(control).jobs(families).weight(size).run(work, gather)?;

        all.kept.sort_by_key(|(_, kept)| kept.location);
        self.diverged = all.kept.iter().filter(|(id, kept)| id != self.listing(kept.location).id).count();
        self.order = all.kept.iter().map(|(id, _)| id.clone()).collect();
        self.chats = all.kept.into_iter().collect();
        // A backup of picked chats inherits no warnings, but the user has to learn that a newer version may be missing.
        if !options.chats.is_all() {
            all.remarks.extend(all.skipped.iter().map(|warning| format!("a damaged version of {warning}")));
        }
        self.skipped = all.skipped;
        self.remarks.extend(all.remarks.into_iter().filter(|_| options.has(crate::Item::Conversations)));
        Ok(())
    }

    pub(super) fn listing(&self, (backup_index, index): Location) -> Listing<'a> {
        self.backups[backup_index].listing(index)
    }

    pub(super) fn record_at(&self, location: Location) -> Json<'static> {
        let mut record = Json::Object(self.listing(location).record.clone());
        self.rename_keys(location.0, references::in_record, &mut record);
        record
    }

    fn extra_at(&self, (backup_index, index): Location) -> Object<'static> {
        self.backups[backup_index].manifest().map(|manifest| manifest.sessions[index].extra.clone()).unwrap_or_default()
    }

    fn bytes_at(&self, (backup_index, index): Location) -> Result<Vec<u8>> {
        self.backups[backup_index].chat_bytes(index)
    }

    fn parse_at<'b>(&self, (backup_index, index): Location, bytes: &'b [u8]) -> Result<Json<'b>> {
        let mut chat = self.backups[backup_index].parse_chat(index, bytes)?;
        self.rename_keys(backup_index, references::in_chat, &mut chat);
        Ok(chat)
    }

    /// Reads the versions of one chat, and decides which of them are kept.
    fn choose(&self, family: &[Location], options: &ExportOptions) -> Result<Chosen> {
        let mut chosen = Chosen::default();
        let mut read = Vec::new();
        let mut skip = |location, damage: crate::Error| {
            chosen.skipped.push(Warning::new(
                WarningCode::SessionReadFailed,
                self.listing(location).id,
                damage.reason(),
            ));
        };
        for &location in family {
            match options.tolerate(self.bytes_at(location))? {
                Ok(bytes) => read.push((location, bytes)),
                Err(damage) => skip(location, damage),
            }
        }
        let mut sound = Vec::new();
        let mut versions = Vec::new();
        for (location, bytes) in &read {
            match options.tolerate(self.parse_at(*location, bytes))? {
                Ok(mut chat) => {
                    let contents = Some(Contents::of(&mut chat, |key| Ok(self.identity(key)))?);
                    versions.push(Version { source: location.0, id: self.listing(*location).id.clone(), contents });
                    sound.push((Kept::new(*location), chat));
                }
                Err(damage) => skip(*location, damage),
            }
        }

        let kept = versions::apply_fates(sound, versions::resolve(&versions), |(kept, chat), (gone, old_chat)| {
            chosen.remarks.extend(self.absorb(kept, chat, gone.location, old_chat));
        });
        chosen.kept = kept.into_iter().map(|(id, (kept, _))| (id, kept)).collect();
        Ok(chosen)
    }

    /// Gives the version `kept` the fields that it lacks of the version at `gone`. Returns a remark on those left out.
    fn absorb<'b>(&self, kept: &mut Kept, chat: &mut Json<'b>, gone: Location, old_chat: &Json<'b>) -> Option<String> {
        let mut outcome = Outcome::default();
        outcome.chat(chat, old_chat);
        kept.donors.extend(outcome.changed.then_some(gone));

        let mut record = kept.record.take().unwrap_or_else(|| self.record_at(kept.location));
        outcome.record(&mut record, &self.record_at(gone), old_chat);
        kept.record = Some(record).filter(|record| record.as_object() != Some(self.listing(kept.location).record));

        let mut extra = Json::Object(kept.extra.take().unwrap_or_else(|| self.extra_at(kept.location)));
        outcome.fields(&mut extra, &self.extra_at(gone).into());
        kept.extra = extra.into_object().filter(|extra| !extra.is_empty());
        outcome.remark(format_args!("chat {} of backup {}", self.listing(gone).id, gone.0 + 1))
    }

    /// The JSON of a kept chat. The fields of its donors are merged again here, so that no chat has to stay in memory
    /// between the comparison and the export.
    pub(super) fn chat_json(&self, id: &Text<'static>, kept: &Kept) -> Result<Vec<u8>> {
        let bytes = self.bytes_at(kept.location)?;
        let donors = kept.donors.iter().map(|location| self.bytes_at(*location)).collect::<Result<Vec<_>>>()?;
        let mut chat = self.parse_at(kept.location, &bytes)?;
        for (location, bytes) in kept.donors.iter().zip(&donors) {
            Outcome::default().chat(&mut chat, &self.parse_at(*location, bytes)?);
        }
        versions::rename(&mut chat, id);
        Ok(json::to_bytes(&chat, bytes.len()))
    }
}
