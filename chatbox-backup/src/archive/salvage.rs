//! Rebuilds the contents of a ZIP backup that has lost its directory, and perhaps its manifest.

use std::collections::HashSet;

use pwarc_core::json::{Object, Text};
use pwarc_core::{Control, Digest};

use super::{ByPath, Contents, is_clutter};
use crate::error::Result;
use crate::manifest::{self, DataEntry, DataFile, Descriptor, Item, Manifest, SessionEntry, Word};
use crate::zip::fetch::Window;
use crate::zip::scan::whole_entries;
use crate::{chat, json, limits};

impl Contents {
    /// Collects the entries that are whole. Returns `None` if there is no manifest, chat or setting among them.
    pub fn salvage(source: &Window<'_>, control: &Control) -> Result<Option<Self>> {
        let mut found = Found::default();
        let whole = whole_entries(source, control, is_resource, |entry, content| {
            if !is_clutter(&entry.name) && limits::JSON_ENTRY.check(entry.size).is_ok() {
                found.add(without_wrapper(&entry.name), content);
            }
        })?;
        let resources = whole.iter().filter(|entry| is_resource(&entry.name) && !entry.is_folder()).count();
        let mut entries = HashSet::new();
        for entry in whole {
            let wrapper_len = entry.name.len() - without_wrapper(&entry.name).len();
            entries.insert(ByPath { entry, wrapper_len });
        }

        match found.original {
            Some(Ok(manifest)) => return Ok(Some(Self { entries, manifest, remarks: Vec::new() })),
            // A backup of another format version is refused, since its chats may be laid out differently.
            Some(Err(error)) if !error.is_damage() => return Err(error),
            _ if found.rebuilt.files().next().is_none() => return Ok(None),
            _ => {}
        }
        let mut remarks = vec![format!(
            "the manifest is lost, so the {} whole chat(s) are all that is known, and their order is a guess",
            found.rebuilt.sessions.len()
        )];
        if resources > 0 {
            remarks.push(format!(
                "{resources} whole image(s) and attachment(s) are left out, because only the manifest says where they \
                 belong; keep the damaged file, from which a ZIP repair tool can extract them"
            ));
        }
        // Nothing says what was chosen for this backup, so it has to be treated as if it held keys.
        found.rebuilt.items = Item::ALL.to_vec();
        found.rebuilt.application = manifest::Application::this_crate();
        Ok(Some(Self { entries, manifest: found.rebuilt, remarks }))
    }
}

/// What the whole entries have told so far.
#[derive(Default)]
struct Found {
    /// The backup's own manifest, if its entry is whole.
    original: Option<Result<Manifest>>,
    /// A manifest of the chats and settings, for the case that the original is lost.
    rebuilt: Manifest,
    ids: HashSet<Text<'static>>,
}

impl Found {
    fn add(&mut self, path: &str, content: &[u8]) {
        let file = || Descriptor { path: path.to_owned(), size: content.len() as u64, checksum: Digest::of(content) };
        if path == manifest::PATH {
            self.original.get_or_insert_with(|| Manifest::parse(content));
        } else if let Some(data) = DataFile::ALL.iter().find(|data| data.path() == path) {
            self.rebuilt.data.entry_mut(*data).get_or_insert_with(|| DataEntry { file: file(), extra: Object::new() });
        } else if path.ends_with("/session.json")
            && !is_resource(path)
            && let Ok(chat) = json::parse(content)
            && let Some(id) = json::non_empty(&chat["id"]).map(|id| id.clone().into_owned())
            && self.ids.insert(id.clone())
        {
            let meta = chat::record_from_content(&chat);
            let entry = SessionEntry { file: file(), id, meta, resource_ids: Vec::new(), extra: Object::new() };
            self.rebuilt.sessions.push(entry);
        }
    }
}

fn is_resource(name: &str) -> bool {
    let path = without_wrapper(name);
    manifest::below_chat_folder(path).unwrap_or(path).starts_with("resources/")
}

/// `name` without the folder that zipping a backup again may have put around it.
fn without_wrapper(name: &str) -> &str {
    match name.split_once('/') {
        Some((first, rest)) if first != "sessions" && first != "resources" => rest,
        _ => name,
    }
}
