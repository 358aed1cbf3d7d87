//! The images and attachments of an export: collected by key, then written once for each content.

use std::collections::{HashMap, HashSet};

use pwarc_core::json::Text;

use super::{Job, Output};
use crate::chat::references::Reference;
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::manifest::{Encoding, ResourceEntry, Scope, Warning, WarningCode};
use crate::zip::write::{Packed, Packer};

/// A reference as it is exported, and the key that the source has its content under.
pub struct Found {
    pub reference: Reference<'static>,
    pub stored_as: Text<'static>,
}

impl From<Reference<'static>> for Found {
    fn from(reference: Reference<'static>) -> Self {
        Self { stored_as: reference.key.clone(), reference }
    }
}

/// One storage key: its first reference, and who refers to it.
struct Wanted {
    first: Found,
    chats: Vec<usize>,
    outside_chats: bool,
}

impl Wanted {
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
    wanted: Vec<Wanted>,
    positions: HashMap<Text<'static>, usize>,
    /// For each chat, its keys in its own order.
    of_chats: Vec<Vec<usize>>,
}

impl Collector {
    /// Notes a reference, and returns the position of its key if `chat` has not referred to that before.
    pub fn want(&mut self, found: Found, chat: Option<usize>) -> Option<usize> {
        let at = *self.positions.entry(found.reference.key.clone()).or_insert(self.wanted.len());
        if at == self.wanted.len() {
            self.wanted.push(Wanted { first: found, chats: Vec::new(), outside_chats: false });
        }
        let wanted = &mut self.wanted[at];
        wanted.outside_chats |= chat.is_none();
        let chat = chat.filter(|chat| wanted.chats.last() != Some(chat))?;
        wanted.chats.push(chat);
        Some(at)
    }

    /// Notes the references of the next chat.
    pub fn want_for_chat(&mut self, chat: usize, found: Vec<Found>) {
        let keys = found.into_iter().filter_map(|found| self.want(found, Some(chat))).collect();
        self.of_chats.push(keys);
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
        let Collector { wanted, of_chats, .. } = std::mem::take(&mut output.collector);
        self.check_nothing_is_left_behind(&wanted)?;
        let sizes: Vec<u64> = wanted.iter().map(|wanted| self.source.blob_size(&wanted.first.stored_as)).collect();
        self.control.begin("packing resources", sizes.iter().sum());
        let work = |packer: &mut Packer, (wanted, size): (Wanted, u64)| {
            let prepared = self.prepare_resource(&wanted.first, packer);
            let prepared = self.options.tolerate(prepared.map_err(|error| error.in_entry(&wanted.first.stored_as)))?;
            self.control.advance(size)?;
            Ok((wanted, prepared))
        };

        // For each storage key, the position of its resource in the manifest.
        let mut resource_of = Vec::new();
        let mut by_content = HashMap::new();
        // The pairs of a chat and a resource that the chat refers to.
        let mut links = HashSet::new();
        let append = |(wanted, prepared): (Wanted, Result<Option<Prepared>>)| -> Result<()> {
            let prepared = match prepared {
                Ok(Some(prepared)) => prepared,
                missing => {
                    let reason = missing.as_ref().err().map_or("its content is not there", |damage| damage.reason());
                    let warning = Warning::new(WarningCode::ResourceReadFailed, &wanted.first.reference.key, reason);
                    output.manifest.warnings.push(warning);
                    resource_of.push(None);
                    return Ok(());
                }
            };
            let count = output.manifest.resources.len();
            let content = (prepared.packed.checksum, prepared.encoding, prepared.mime_type.clone());
            let at = *by_content.entry(content).or_insert(count);
            if at == count {
                self.append_resource(&wanted, prepared, output)?;
            } else {
                output.manifest.deduplicated += 1;
            }
            let entry = &mut output.manifest.resources[at];
            let sessions = &output.manifest.sessions;
            let new_chats = wanted.chats.iter().filter(|chat| links.insert((**chat, at)));
            entry.session_ids.extend(new_chats.map(|chat| sessions[*chat].id.clone()));
            if entry.scope != wanted.scope() || entry.session_ids.len() > 1 {
                entry.scope = Scope::Shared;
            }
            entry.keys.push(wanted.first.reference.key);
            resource_of.push(Some(at));
            Ok(())
        };
        let jobs = limits::pipeline(self.control).jobs(wanted.into_iter().zip(sizes));
        jobs.weight(|(_, size)| *size).worker_state(Packer::default).run(work, append)?;

        for (chat, (session, keys)) in output.manifest.sessions.iter_mut().zip(of_chats).enumerate() {
            let resources = keys.into_iter().filter_map(|key| resource_of[key]).filter(|at| links.remove(&(chat, *at)));
            session.resource_ids = resources.map(|at| output.manifest.resources[at].id.clone()).collect();
        }
        Ok(())
    }

    /// When Chatbox imports a ZIP backup, it removes every reference whose content the backup lacks, even on a device that
    /// has the content. So a backup that lacks content which still exists somewhere is only written on request.
    fn check_nothing_is_left_behind(&self, wanted: &[Wanted]) -> Result<()> {
        let count = wanted.iter().filter(|wanted| self.source.is_left_behind(&wanted.first.stored_as)).count();
        if count == 0 || self.options.without_images {
            return Ok(());
        }
        let reason = format_args!(
            "{count} image(s) or attachment(s) are missing, because a legacy backup holds none. Importing the result \
             would make Chatbox remove them from the chats, even on the device that still has them"
        );
        Err(Error::new(ErrorKind::ImagesLeftBehind, reason))
    }

    fn prepare_resource(&self, found: &Found, packer: &mut Packer) -> Result<Option<Prepared>> {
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

    fn append_resource(&self, wanted: &Wanted, prepared: Prepared, output: &mut Output<'_>) -> Result<()> {
        let id = format!("resource-{:06}", limits::RESOURCES.check(output.manifest.resources.len() as u64 + 1)?);
        let folder = match wanted.scope() {
            Scope::Session => super::chats::folder(&output.manifest.sessions[wanted.chats[0]].id) + "/",
            _ => String::new(),
        };
        let old = self.origin.and_then(|origin| origin.resource(&wanted.first.stored_as));
        let mut filename = wanted.first.reference.filename.clone();
        if let Some((stripper, filename)) = self.stripper.as_ref().zip(filename.as_mut()) {
            stripper.label(filename);
        }
        let entry = ResourceEntry {
            file: output.add(format!("{folder}resources/{id}.{}", prepared.extension), prepared.packed)?,
            id: id.into(),
            keys: Vec::new(),
            session_ids: Vec::new(),
            scope: wanted.scope(),
            encoding: prepared.encoding,
            mime_type: prepared.mime_type,
            kind: wanted.first.reference.kind,
            filename,
            extra: self.carried(old.map(|entry| &entry.extra)),
        };
        output.manifest.resources.push(entry);
        Ok(())
    }
}
