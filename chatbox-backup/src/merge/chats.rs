//! The versions of each chat that a merge keeps.

use pwarc_core::Control;
use pwarc_core::json::{Json, Object, Text};

use super::{Merged, Place};
use crate::absorb::Outcome;
use crate::chat::references;
use crate::chat::versions::{self, Contents, Version};
use crate::error::Result;
use crate::manifest::{Warning, WarningCode};
use crate::{ExportOptions, Listing, json, limits};

/// A version that is kept.
pub struct Kept {
    pub place: Place,
    /// The versions that gave way to it, and whose fields it gains.
    donors: Vec<Place>,
    /// Its list record, if that has gained fields.
    pub record: Option<Json<'static>>,
    /// Likewise the unknown fields of its entry in the manifest.
    pub extra: Option<Object<'static>>,
}

impl Kept {
    fn at(place: Place) -> Self {
        Self { place, donors: Vec::new(), record: None, extra: None }
    }
}

/// What becomes of one family.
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
        let places = backups.flat_map(|(from, backup)| (0..backup.chats().len()).map(move |at| (from, at)));
        let families = versions::families(places.map(|place| (self.listing(place).id, place)));
        let size = |family: &Vec<Place>| family.iter().map(|place| self.listing(*place).size).sum();
        let is_contested = |family: &Vec<Place>| family.iter().any(|(from, _)| *from != family[0].0);
        control.begin("comparing chats", families.iter().filter(|family| is_contested(family)).map(size).sum());

        let work = |family: Vec<Place>| {
            if !is_contested(&family) {
                let kept = family.into_iter().map(|place| (self.listing(place).id.clone(), Kept::at(place))).collect();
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

        all.kept.sort_by_key(|(_, kept)| kept.place);
        self.diverged = all.kept.iter().filter(|(id, kept)| id != self.listing(kept.place).id).count();
        self.order = all.kept.iter().map(|(id, _)| id.clone()).collect();
        self.chats = all.kept.into_iter().collect();
        self.skipped = all.skipped;
        self.remarks.extend(all.remarks.into_iter().filter(|_| options.has(crate::Item::Conversations)));
        Ok(())
    }

    pub(super) fn listing(&self, (from, at): Place) -> Listing<'a> {
        self.backups[from].listing(at)
    }

    pub(super) fn record_at(&self, place: Place) -> Json<'static> {
        let mut record = Json::Object(self.listing(place).record.clone());
        self.rename_keys(place.0, references::in_record, &mut record);
        record
    }

    fn extra_at(&self, (from, at): Place) -> Object<'static> {
        self.backups[from].manifest().map(|manifest| manifest.sessions[at].extra.clone()).unwrap_or_default()
    }

    fn bytes_at(&self, (from, at): Place) -> Result<Vec<u8>> {
        self.backups[from].chat_bytes(at)
    }

    fn parse_at<'b>(&self, (from, at): Place, bytes: &'b [u8]) -> Result<Json<'b>> {
        let mut chat = self.backups[from].parse_chat(at, bytes)?;
        self.rename_keys(from, references::in_chat, &mut chat);
        Ok(chat)
    }

    fn choose(&self, family: &[Place], options: &ExportOptions) -> Result<Chosen> {
        let mut chosen = Chosen::default();
        let mut read = Vec::new();
        let mut skip = |place, damage: crate::Error| {
            chosen.skipped.push(Warning::new(WarningCode::SessionReadFailed, self.listing(place).id, damage.reason()));
        };
        for &place in family {
            match options.tolerate(self.bytes_at(place))? {
                Ok(bytes) => read.push((place, bytes)),
                Err(damage) => skip(place, damage),
            }
        }
        let mut sound = Vec::new();
        let mut versions = Vec::new();
        for (place, bytes) in &read {
            match options.tolerate(self.parse_at(*place, bytes))? {
                Ok(mut chat) => {
                    let contents = Some(Contents::of(&mut chat, |key| Ok(self.identity(key)))?);
                    versions.push(Version { place: place.0, id: self.listing(*place).id.clone(), contents });
                    sound.push((Kept::at(*place), chat));
                }
                Err(damage) => skip(*place, damage),
            }
        }

        let kept = versions::apply_fates(sound, versions::resolve(&versions), |(kept, chat), (gone, old_chat)| {
            chosen.remarks.extend(self.absorb(kept, chat, gone.place, old_chat));
        });
        chosen.kept = kept.into_iter().map(|(id, (kept, _))| (id, kept)).collect();
        Ok(chosen)
    }

    /// Gives the version `kept` the fields that it lacks of the version at `gone`. Returns a remark on those left out.
    fn absorb<'b>(&self, kept: &mut Kept, chat: &mut Json<'b>, gone: Place, old_chat: &Json<'b>) -> Option<String> {
        let mut outcome = Outcome::default();
        outcome.chat(chat, old_chat);
        kept.donors.extend(outcome.changed.then_some(gone));

        let mut record = kept.record.take().unwrap_or_else(|| self.record_at(kept.place));
        outcome.record(&mut record, &self.record_at(gone), old_chat);
        kept.record = Some(record).filter(|record| record.as_object() != Some(self.listing(kept.place).record));

        let mut extra = Json::Object(kept.extra.take().unwrap_or_else(|| self.extra_at(kept.place)));
        outcome.fields(&mut extra, &self.extra_at(gone).into());
        kept.extra = extra.into_object().filter(|extra| !extra.is_empty());
        outcome.remark(format_args!("chat {} of backup {}", self.listing(gone).id, gone.0 + 1))
    }

    /// The chat as it is written.
    pub(super) fn chat_json(&self, id: &Text<'static>, kept: &Kept) -> Result<Vec<u8>> {
        let bytes = self.bytes_at(kept.place)?;
        let donors = kept.donors.iter().map(|place| self.bytes_at(*place)).collect::<Result<Vec<_>>>()?;
        let mut chat = self.parse_at(kept.place, &bytes)?;
        for (place, bytes) in kept.donors.iter().zip(&donors) {
            Outcome::default().chat(&mut chat, &self.parse_at(*place, bytes)?);
        }
        versions::rename(&mut chat, id);
        Ok(json::to_bytes(&chat, bytes.len()))
    }
}
