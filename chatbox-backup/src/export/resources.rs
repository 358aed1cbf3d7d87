//! The images and attachments of an export: collected by key, then written once for each content.

use std::collections::{HashMap, HashSet};

use pwarc_core::json::Text;

use super::{Job, Output};
use crate::chat::references::Reference;
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::manifest::{Encoding, ResourceEntry, Scope, Warning, WarningCode};
use crate::zip::write::{Packed, Packer};

/// A reference as it is written to the backup, and the key under which the source has its content. The two keys differ
/// if a folder name was hidden.
pub struct FoundReference {
    pub reference: Reference<'static>,
    pub stored_as: Text<'static>,
}

impl From<Reference<'static>> for FoundReference {
    fn from(reference: Reference<'static>) -> Self {
        Self { stored_as: reference.key.clone(), reference }
    }
}

/// A storage key that the backup refers to, with its first reference and the positions of the chats that use it.
struct KeyUsage {
    first: FoundReference,
    chats: Vec<usize>,
    outside_chats: bool,
}

impl KeyUsage {
    fn scope(&self) -> Scope {
        match (self.chats.len(), self.outside_chats) {
            (0, _) => Scope::Global,
            (1, false) => Scope::Session,
            _ => Scope::Shared,
        }
    }
}

/// The storage keys, in the order of their first references.
#[derive(Default)]
pub struct Collector {
    usages: Vec<KeyUsage>,
    positions: HashMap<Text<'static>, usize>,
    /// For each chat, the positions in `usages` of its keys, in the order in which the chat refers to them.
    keys_of_chats: Vec<Vec<usize>>,
}

impl Collector {
    /// Records a reference. Returns the position of its key if this is the first time that `chat` refers to it.
    pub fn add(&mut self, found: FoundReference, chat: Option<usize>) -> Option<usize> {
        let index = *self.positions.entry(found.reference.key.clone()).or_insert(self.usages.len());
        if index == self.usages.len() {
            self.usages.push(KeyUsage { first: found, chats: Vec::new(), outside_chats: false });
        }
        let usage = &mut self.usages[index];
        usage.outside_chats |= chat.is_none();
        let chat = chat.filter(|chat| usage.chats.last() != Some(chat))?;
        usage.chats.push(chat);
        Some(index)
    }

    /// Notes the references of the next chat.
    pub fn add_chat(&mut self, chat: usize, found: Vec<FoundReference>) {
        let keys = found.into_iter().filter_map(|found| self.add(found, Some(chat))).collect();
        self.keys_of_chats.push(keys);
    }
}

struct Prepared {
    encoding: Encoding,
    mime_type: Text<'static>,
    extension: String,
    packed: Packed,
}

impl Job<'_> {
    pub(super) fn write_resources(&self, output: &mut Output<'_>) -> Result<()> {
        let Collector { usages, keys_of_chats, .. } = std::mem::take(&mut output.collector);
        self.check_nothing_is_left_behind(&usages)?;
        let sizes: Vec<u64> = usages.iter().map(|usage| self.source.blob_size(&usage.first.stored_as)).collect();
        self.control.begin("packing resources", sizes.iter().sum());
        let work = |packer: &mut Packer, (usage, size): (KeyUsage, u64)| {
            let prepared = self.prepare_resource(&usage.first, packer);
            let prepared = self.options.tolerate(prepared.map_err(|error| error.in_entry(&usage.first.stored_as)))?;
            self.control.advance(size)?;
            Ok((usage, prepared))
        };

        // For each storage key, the position of its resource in the manifest.
        let mut resource_of = Vec::new();
        let mut by_content = HashMap::new();
        // The pairs of a chat and a resource that the chat refers to.
        let mut links = HashSet::new();
        let append = |(usage, prepared): (KeyUsage, Result<Option<Prepared>>)| -> Result<()> {
            let prepared = match prepared {
                Ok(Some(prepared)) => prepared,
                missing => {
                    let reason = missing.as_ref().err().map_or("its content is not there", |damage| damage.reason());
                    let warning = Warning::new(WarningCode::ResourceReadFailed, &usage.first.reference.key, reason);
                    output.manifest.warnings.push(warning);
                    resource_of.push(None);
                    return Ok(());
                }
            };
            let count = output.manifest.resources.len();
            let content = (prepared.packed.checksum, prepared.encoding, prepared.mime_type.clone());
            let index = *by_content.entry(content).or_insert(count);
            if index == count {
                self.append_resource(&usage, prepared, output)?;
            } else {
                output.manifest.deduplicated += 1;
            }
            let entry = &mut output.manifest.resources[index];
            let sessions = &output.manifest.sessions;
            let new_chats = usage.chats.iter().filter(|chat| links.insert((**chat, index)));
            entry.session_ids.extend(new_chats.map(|chat| sessions[*chat].id.clone()));
            if entry.scope != usage.scope() || entry.session_ids.len() > 1 {
                entry.scope = Scope::Shared;
            }
            entry.keys.push(usage.first.reference.key);
            resource_of.push(Some(index));
            Ok(())
        };
        let jobs = limits::pipeline(self.control).jobs(usages.into_iter().zip(sizes));
        jobs.weight(|(_, size)| *size).worker_state(Packer::default).run(work, append)?;

        for (chat, (session, keys)) in output.manifest.sessions.iter_mut().zip(keys_of_chats).enumerate() {
            let resources =
                keys.into_iter().filter_map(|key| resource_of[key]).filter(|index| links.remove(&(chat, *index)));
            session.resource_ids = resources.map(|index| output.manifest.resources[index].id.clone()).collect();
        }
        Ok(())
    }

    /// When Chatbox imports a ZIP backup, it removes every reference whose content the backup lacks, even on a device that
    /// has the content. So a backup that lacks content which still exists somewhere is only written on request.
    fn check_nothing_is_left_behind(&self, usages: &[KeyUsage]) -> Result<()> {
        let count = usages.iter().filter(|usage| self.source.is_left_behind(&usage.first.stored_as)).count();
        if count == 0 || self.options.without_images {
            return Ok(());
        }
        let reason = format_args!(
            "{count} image(s) or attachment(s) are missing, because a legacy backup holds none. Importing the result \
             would make Chatbox remove them from the chats, even on the device that still has them"
        );
        Err(Error::new(ErrorKind::ImagesLeftBehind, reason))
    }

    fn prepare_resource(&self, found: &FoundReference, packer: &mut Packer) -> Result<Option<Prepared>> {
        let Some(blob) = self.source.blob(&found.stored_as)? else { return Ok(None) };
        let hint = found.reference.mime_type.as_ref().map(Text::to_str_lossy);
        let filename = found.reference.filename.as_ref().map(Text::to_str_lossy);
        Ok(Some(Prepared {
            encoding: if blob.mime_type().is_some() { Encoding::DataUrl } else { Encoding::Utf8 },
            mime_type: blob.mime_type().or(hint.as_deref()).unwrap_or("text/plain").to_owned().into(),
            extension: blob.extension(hint.as_deref(), filename.as_deref()),
            packed: packer.resource(blob.into_bytes(), self.control)?,
        }))
    }

    fn append_resource(&self, usage: &KeyUsage, prepared: Prepared, output: &mut Output<'_>) -> Result<()> {
        let id = format!("resource-{:06}", limits::RESOURCES.check(output.manifest.resources.len() as u64 + 1)?);
        let folder = match usage.scope() {
            Scope::Session => super::chats::folder(&output.manifest.sessions[usage.chats[0]].id) + "/",
            _ => String::new(),
        };
        let old = self.origin.and_then(|origin| origin.resource(&usage.first.stored_as));
        let mut filename = usage.first.reference.filename.clone();
        if let Some((stripper, filename)) = self.stripper.as_ref().zip(filename.as_mut()) {
            stripper.label(filename);
        }
        let entry = ResourceEntry {
            file: output.add(format!("{folder}resources/{id}.{}", prepared.extension), prepared.packed)?,
            id: id.into(),
            keys: Vec::new(),
            session_ids: Vec::new(),
            scope: usage.scope(),
            encoding: prepared.encoding,
            mime_type: prepared.mime_type,
            kind: usage.first.reference.kind,
            filename,
            extra: self.carry_over(old.map(|entry| &entry.extra)),
        };
        output.manifest.resources.push(entry);
        Ok(())
    }
}
