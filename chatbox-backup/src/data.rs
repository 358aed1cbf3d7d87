//! The store values other than chats: which item and entry each travels in, and how two of them are joined.

use std::collections::HashSet;

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::{Digest, Hasher};

use crate::chat::references::{self, Walk};
use crate::chat::versions;
use crate::error::{Error, Result};
use crate::json::{self, member, members};
use crate::manifest::{DataFile, Item};

pub const SETTINGS: &str = "settings";
pub const PERSONA: &str = "agent-soul";
pub const COPILOTS: &str = "myCopilots";
pub const COPILOT_MEMORIES: &str = "copilot-memories";
pub const COPILOT_OWNERS: &str = "copilot-memory-owners";
pub const COPILOT_TOKENS: &str = "copilot-memory-state-tokens";
pub const CONFIG_VERSION: &str = "configVersion";

/// Every key that a backup carries, with the item that brings it.
pub const KEYS: [(&str, Item); 9] = [
    (SETTINGS, Item::Settings),
    (COPILOTS, Item::Copilots),
    ("chat-session-settings", Item::Conversations),
    ("picture-session-settings", Item::Conversations),
    (PERSONA, Item::Settings),
    ("agent-memories", Item::Settings),
    (COPILOT_MEMORIES, Item::Copilots),
    (COPILOT_OWNERS, Item::Copilots),
    (COPILOT_TOKENS, Item::Copilots),
];

pub fn is_known(key: &Text<'_>) -> bool {
    KEYS.iter().any(|(known, _)| key == *known)
}

/// The item that brings `key`. An unknown key counts as a setting.
pub fn item(key: &Text<'_>) -> Item {
    KEYS.iter().find(|(known, _)| key == *known).map_or(Item::Settings, |(_, item)| *item)
}

/// Whether the value is a collection of things that the user made, to which another device's can be added.
pub fn is_collection(key: &Text<'_>) -> bool {
    [COPILOTS, "agent-memories", COPILOT_MEMORIES, COPILOT_OWNERS, COPILOT_TOKENS].iter().any(|known| key == *known)
}

/// Visits the references in the value of `key`.
pub fn walk(key: &Text<'_>) -> Walk {
    match key {
        _ if key == SETTINGS => references::in_settings,
        _ if key == COPILOTS => references::in_copilots,
        _ => |_, _| {},
    }
}

/// Checks that `value` has the shape that its entry needs.
pub fn check_shape(file: DataFile, value: &Json<'_>) -> Result<()> {
    match (file, value) {
        (DataFile::Copilots, Json::Array(_)) | (DataFile::Settings | DataFile::SessionSettings, Json::Object(_)) => {
            Ok(())
        }
        (DataFile::Copilots, _) => Err(Error::damaged("expected an array")),
        _ => Err(Error::damaged("expected an object")),
    }
}

/// The entry that has `key` as its whole content.
pub fn own_file(key: &Text<'_>) -> Option<DataFile> {
    [(SETTINGS, DataFile::Settings), (COPILOTS, DataFile::Copilots)]
        .into_iter()
        .find(|(own, _)| key == *own)
        .map(|pair| pair.1)
}

/// Adds the values of one entry to `values`.
pub fn unpack(file: DataFile, bytes: &[u8], values: &mut Object<'static>) -> Result<()> {
    let value = json::parse(bytes)?.into_owned();
    check_shape(file, &value)?;
    match file {
        DataFile::Settings => values.push(SETTINGS, value),
        DataFile::Copilots => values.push(COPILOTS, value),
        DataFile::SessionSettings => {
            let is_its_own = |key: &Text<'_>| own_file(key).is_none() && crate::chat::id_in_key(key).is_none();
            let shared = value.into_object().into_iter().flatten().filter(|(key, _)| is_its_own(key));
            shared.for_each(|(key, value)| values.push(key, value));
        }
    }
    Ok(())
}

/// Adds to a collection what `other` has beyond it. A copilot or memory whose words differ is kept in both versions.
pub fn unite(base: &mut Json<'static>, other: &Json<'static>) {
    match (base, other) {
        (Json::Array(list), Json::Array(others)) => add(list, others),
        (base @ Json::Object(_), Json::Object(_)) => {
            for (key, theirs) in members(other) {
                let mut ours = member(base, key).cloned().unwrap_or_default();
                unite(&mut ours, theirs);
                json::set(base, key.clone(), ours);
            }
        }
        (base, _) if json::is_blank(base) => *base = other.clone(),
        _ => {}
    }
}

fn add(list: &mut Vec<Json<'static>>, others: &[Json<'static>]) {
    let mut held: HashSet<_> = list.iter().map(identity).collect();
    let mut ids: HashSet<_> = list.iter().filter_map(|item| item["id"].as_text().cloned()).collect();
    for mut item in others.iter().filter(|item| held.insert(identity(item))).cloned() {
        if let Some(id) = item["id"].as_text().cloned() {
            let id = if ids.contains(&id) { versions::copy_id(&id, |id| !ids.contains(id)) } else { id };
            versions::rename(&mut item, &id);
            ids.insert(id);
        }
        list.push(item);
    }
}

/// The family of an item's id and its words, or all of an item that has no id.
fn identity(item: &Json<'_>) -> (Option<Text<'static>>, Digest) {
    let (family, mut hasher) = (item["id"].as_text().map(versions::family), Hasher::new());
    match family {
        Some(_) => ["prompt", "content"].iter().for_each(|words| json::hash_meaning(&item[words], &mut hasher)),
        None => json::hash_meaning(item, &mut hasher),
    }
    (family, hasher.finish())
}
