//! The store values other than chats: which item and entry each travels in, and how two of them are joined.

use std::collections::{HashMap, HashSet};

use pwarc_core::Digest;
use pwarc_core::json::{Json, Object, Text};

use crate::absorb::Outcome;
use crate::chat::references::{self, Walk};
use crate::chat::versions;
use crate::error::{Error, Result};
use crate::manifest::{DataFile, Item};
use crate::{json, secrets};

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
/// Returns remarks on the fields that are left out of `other`, which comes from `origin`.
pub fn unite(key: &Text<'_>, base: &mut Json<'static>, other: &Json<'static>, origin: &str) -> Vec<String> {
    let mut remarks = Vec::new();
    join(base, other, &mut |id, outcome| remarks.extend(outcome.remark(format_args!("{id} in {key} of {origin}"))));
    // An import renews those anyway.
    if key == COPILOT_TOKENS { Vec::new() } else { remarks }
}

fn join(base: &mut Json<'static>, other: &Json<'static>, report: &mut dyn FnMut(&Text<'_>, Outcome)) {
    match (base, other) {
        (Json::Array(list), Json::Array(others)) => add(list, others, report),
        (Json::Object(base), Json::Object(other)) => {
            let mut news: HashMap<_, _> = other.iter().collect();
            for (key, ours) in base.iter_mut().rev() {
                news.remove(key).into_iter().for_each(|theirs| join(ours, theirs, report));
            }
            let news = other.iter().filter(|(key, _)| news.contains_key(key));
            news.for_each(|(key, theirs)| base.push(key.clone(), theirs.clone()));
        }
        (base, _) if json::is_blank(base) => *base = other.clone(),
        (base, _) => {
            let mut outcome = Outcome::default();
            outcome.compare(base, other);
            report(&"a list".into(), outcome);
        }
    }
}

fn add(list: &mut Vec<Json<'static>>, others: &[Json<'static>], report: &mut dyn FnMut(&Text<'_>, Outcome)) {
    let mut families = HashMap::<_, Vec<usize>>::new();
    list.iter().enumerate().for_each(|(at, item)| families.entry(family(item)).or_default().push(at));
    let mut ids: HashSet<_> = list.iter().filter_map(|item| item["id"].as_text().cloned()).collect();
    for item in others {
        let (relatives, id) = (families.entry(family(item)).or_default(), item["id"].as_text());
        let fuller = relatives.iter().find(|held| has_words_of(&list[**held], item));
        if let Some(&held) = fuller.or_else(|| relatives.iter().find(|held| has_words_of(item, &list[**held]))) {
            let mut outcome = Outcome::default();
            outcome.fields(&mut list[held], item);
            id.into_iter().zip([outcome]).for_each(|(id, outcome)| report(id, outcome));
            continue;
        }
        let mut item = item.clone();
        if let Some(id) = id {
            let id = if ids.contains(id) { versions::copy_id(id, |id| !ids.contains(id)) } else { id.clone() };
            versions::rename(&mut item, &id);
            ids.insert(id);
        }
        relatives.push(list.len());
        list.push(item);
    }
}

/// The family of an item's id, or else all of the item.
fn family(item: &Json<'_>) -> Result<Text<'static>, Digest> {
    item["id"].as_text().map(versions::family).ok_or_else(|| json::meaning(item))
}

/// Whether `held` has the words of `item`, from which an export may have removed credentials.
fn has_words_of(held: &Json<'_>, item: &Json<'_>) -> bool {
    ["prompt", "content"]
        .iter()
        .map(|words| (&held[words], &item[words]))
        .all(|(held, item)| json::meaning(held) == json::meaning(item) || secrets::is_cleaned(item, held))
}
