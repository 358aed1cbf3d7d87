//! The store values other than chats: which item and entry each travels in.

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::names::printable;

use crate::chat::references::{self, Walk};
use crate::error::{Error, Result};
use crate::json;
use crate::manifest::{DataFile, Item};

pub const SETTINGS: &str = "settings";
pub const PERSONA: &str = "agent-soul";
pub const COPILOTS: &str = "myCopilots";
pub const COPILOT_MEMORIES: &str = "copilot-memories";
pub const COPILOT_OWNERS: &str = "copilot-memory-owners";
pub const COPILOT_TOKENS: &str = "copilot-memory-state-tokens";
pub const CONFIG_VERSION: &str = "configVersion";

/// Every store key that a backup carries besides the chats, with the item that includes it.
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

/// The item that includes `key`. An unknown key counts as a setting.
pub fn item(key: &Text<'_>) -> Item {
    KEYS.iter().find(|(known, _)| key == *known).map_or(Item::Settings, |(_, item)| *item)
}

/// A remark that names the `keys` which are left out because this crate does not know them, if there are any.
pub fn remark_on_unknown<'k>(keys: impl IntoIterator<Item = &'k Text<'static>>, reason: &str) -> Option<String> {
    let names: Vec<_> = keys.into_iter().map(|key| format!("`{key}`")).collect();
    let remark = format!("left out data of an unknown kind, {reason}: {}", names.join(", "));
    (!names.is_empty()).then(|| printable(&remark).into_owned())
}

/// Whether the value is a list of things that the user made, such as copilots, which is merged and not replaced.
pub fn is_collection(key: &Text<'_>) -> bool {
    [COPILOTS, "agent-memories", COPILOT_MEMORIES, COPILOT_OWNERS, COPILOT_TOKENS].iter().any(|known| key == *known)
}

/// The function that visits the storage keys in the value of `key`.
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

/// The ZIP entry whose whole content is the value of `key`. The other keys share `session-settings.json`.
pub fn own_file(key: &Text<'_>) -> Option<DataFile> {
    match key {
        _ if key == SETTINGS => Some(DataFile::Settings),
        _ if key == COPILOTS => Some(DataFile::Copilots),
        _ => None,
    }
}

/// Adds the values of one entry to `values`.
pub fn unpack(file: DataFile, bytes: &[u8], values: &mut Object<'static>) -> Result<()> {
    let value = json::parse_owned(bytes)?;
    check_shape(file, &value)?;
    match file {
        DataFile::Settings => values.push(SETTINGS, value),
        DataFile::Copilots => values.push(COPILOTS, value),
        DataFile::SessionSettings => {
            let belongs_here = |key: &Text<'_>| own_file(key).is_none() && crate::chat::id_in_key(key).is_none();
            let shared = value.into_object().into_iter().flatten().filter(|(key, _)| belongs_here(key));
            shared.for_each(|(key, value)| values.push(key, value));
        }
    }
    Ok(())
}
