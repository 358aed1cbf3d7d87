//! The chats of an export.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use pwarc_core::Digest;
use pwarc_core::json::{Json, Object, Text};

use super::resources::FoundReference;
use super::{Job, Output};
use crate::chat::references::{self, Action, Reference};
use crate::chat::{self, local};
use crate::error::Result;
use crate::manifest::{SessionEntry, Warning, WarningCode};
use crate::zip::write::{Packed, Packer};
use crate::{json, limits};

/// The bytes of an id that are percent-encoded in the name of its folder, as Chatbox does.
const ENCODED_IN_FOLDER: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// A chat to export.
struct Planned {
    id: Text<'static>,
    record: Option<Object<'static>>,
    /// The time to use if its list record has none.
    time: i64,
    size: u64,
}

/// A chat that is cleaned and compressed, and ready to be written.
struct Prepared {
    id: Text<'static>,
    record: Object<'static>,
    packed: Packed,
    found: Vec<FoundReference>,
    warnings: Vec<Warning>,
    remark: Option<String>,
}

/// The folder of a chat in the ZIP file.
pub fn folder(id: &Text<'_>) -> String {
    let id = id.to_wtf8();
    let encoded = percent_encode(&id, ENCODED_IN_FOLDER).to_string();
    if encoded.len() > 200 { format!("sessions/id-{}", Digest::of(&id)) } else { format!("sessions/{encoded}") }
}

impl Job<'_> {
    pub(super) fn write_chats(&self, output: &mut Output<'_>) -> Result<()> {
        let plan = self.plan()?;
        self.control.begin("packing chats", plan.iter().map(|chat| chat.size).sum());
        let work = |packer: &mut Packer, chat: Planned| {
            let key = chat::key(&chat.id);
            let prepare = |bytes| self.prepare(&chat, bytes, packer);
            let prepared = self.source.value(&key).and_then(|bytes| bytes.map(prepare).transpose());
            self.control.advance(chat.size)?;
            let left_out = |reason: &str| Warning::new(WarningCode::SessionReadFailed, &chat.id, reason);
            Ok(match self.options.tolerate(prepared.map_err(|error| error.in_entry(&key)))? {
                Ok(prepared) => prepared.ok_or_else(|| left_out("it is in the list, but not in the store")),
                Err(damage) => Err(left_out(damage.reason())),
            })
        };
        let append = |outcome| {
            match outcome {
                Ok(prepared) => self.append(prepared, output)?,
                Err(warning) => output.manifest.warnings.push(warning),
            }
            Ok(())
        };
        limits::pipeline(self.control)
            .jobs(plan)
            .weight(|chat| chat.size)
            .worker_state(Packer::default)
            .run(work, append)
    }

    /// Lists the chosen chats: first those that have a list record, in the order of the list, and then the others.
    fn plan(&self) -> Result<Vec<Planned>> {
        let listed = self.source.records()?.into_iter().enumerate().filter_map(|(index, record)| {
            Some((record.get("id")?.as_text()?.clone(), Some(record), chat::fallback_time(self.now, index)))
        });
        let stored = self.source.keys()?.into_iter().filter_map(|key| Some((chat::id_in_key(&key)?, None, self.now)));
        let mut seen = HashSet::new();
        let mut plan: Vec<_> = listed
            .chain(stored)
            .filter(|(id, ..)| seen.insert(id.clone()))
            .map(|(id, record, time)| Planned { size: self.source.value_size(&chat::key(&id)), id, record, time })
            .collect();
        let is_chosen = self.options.chats.among(&plan.iter().map(|chat| &chat.id).collect::<Vec<_>>())?;
        plan.retain(|chat| is_chosen(&chat.id));
        Ok(plan)
    }

    fn prepare(&self, planned: &Planned, bytes: Vec<u8>, packer: &mut Packer) -> Result<Prepared> {
        let mut chat = chat::parse(&bytes, &planned.id)?;
        let keyless = self.stripper.is_some();
        let mut warnings = Vec::new();
        chat::each_message(&mut chat, |message| {
            chat::each_file(message, |file| {
                if local::remove_path(file) {
                    let name = file["name"].as_text().cloned().unwrap_or_default();
                    warnings.push(Warning::new(WarningCode::ExternalResourceSkipped, &name, "it is outside the app"));
                }
                local::remove_index_state(file);
                if keyless {
                    local::hide_folder_in_id(file);
                }
            });
        });
        let mut record = Json::Object(chat::record(&chat, planned.record.as_ref(), planned.time));
        let mut remark = None;
        if let Some(stripper) = &self.stripper {
            remark = stripper.chat(&mut chat);
            stripper.user_content(&mut record);
        }

        let mut found = Vec::new();
        let mut collect = |reference: Reference<'_>| {
            let hidden = keyless.then(|| local::key_without_folder(&reference.key)).flatten();
            let mut one = FoundReference::from(reference.into_owned());
            if let Some(hidden) = &hidden {
                one.reference.key = hidden.clone();
            }
            found.extend((!one.stored_as.is_empty()).then_some(one));
            hidden.map_or(Action::Keep, Action::Rename)
        };
        references::in_chat(&mut chat, &mut collect);
        references::in_record(&mut record, &mut collect);
        if let Some(origin) = self.origin {
            let seen = found.iter().map(|found| &found.stored_as).collect();
            let unreferenced = origin.unreferenced_resources(&planned.id, &seen);
            found.extend(unreferenced.into_iter().map(FoundReference::from));
        }

        let json = json::to_bytes(&chat, bytes.len());
        drop(chat);
        drop(bytes);
        let id = planned.id.clone();
        let record = record.into_object().unwrap_or_default();
        Ok(Prepared { id, record, packed: packer.json(json, self.control)?, found, warnings, remark })
    }

    fn append(&self, chat: Prepared, output: &mut Output<'_>) -> Result<()> {
        let position = output.manifest.sessions.len();
        limits::CHATS.check(position as u64 + 1)?;
        let file = output.add(format!("{}/session.json", folder(&chat.id)), chat.packed)?;
        output.collector.add_chat(position, chat.found);
        output.manifest.warnings.extend(chat.warnings);
        output.remarks.extend(chat.remark);
        let extra = self.carry_over(self.origin.and_then(|origin| origin.session_extra(&chat.id)));
        let entry = SessionEntry { file, id: chat.id, meta: chat.record, resource_ids: Vec::new(), extra };
        output.manifest.sessions.push(entry);
        Ok(())
    }
}
