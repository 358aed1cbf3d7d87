//! The single JSON file that Chatbox exported before version 1.22, converted to the layout of today's store.

pub mod blobs;
pub mod salvage;
mod settings;

use std::collections::{HashMap, HashSet};

use pwarc_core::json::{Json, Object, Text};
use pwarc_core::names::printable;

use crate::chat::{self, TIME_FIELDS, references, versions};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, expand, items, members, non_empty};
use crate::{data, limits};

/// The key of the array that holds all chats in the oldest files.
const ARRAY: &str = "chat-sessions";
/// The key of the list records in later files.
const LIST: &str = "chat-sessions-list";
const EXPORTED_ITEMS: &str = "__exported_items";
/// The last `configVersion` that keeps its chats in [`ARRAY`].
const LAST_WITH_ARRAY: u64 = 7;
/// Keys that only describe one installation of the app, so that nobody misses them.
const DEVICE_STATE: [&str; 3] = ["configs", "remoteConfig", "windowState"];

/// A legacy backup, parsed.
#[derive(Default)]
pub struct Legacy {
    /// The chats, in the order of the app's list.
    pub chats: Vec<Chat>,
    /// The store values other than chats.
    pub data: Object<'static>,
    /// The keys of the file that a ZIP backup has no place for.
    pub unknown_keys: Vec<Text<'static>>,
    /// Every storage key that the chats and the other values refer to.
    pub storage_keys: HashSet<Text<'static>>,
    pub remarks: Vec<String>,
    /// Whether the file says that it was made without keys.
    pub is_keyless: bool,
    /// How many chats the file lists or seems to hold, but cannot supply.
    pub lost_chats: usize,
    ids: HashSet<Text<'static>>,
    /// For each id in the file, the positions in `chats` of the chats that had it.
    positions_by_id: HashMap<Text<'static>, Vec<usize>>,
}

pub struct Chat {
    pub id: Text<'static>,
    pub json: Vec<u8>,
    pub record: Object<'static>,
}

impl Legacy {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let file = Json::parse_shallow(bytes, 2).map_err(|error| match Error::from(error) {
            error if error.kind() == ErrorKind::Damaged => error.context("not valid JSON"),
            error => error,
        })?;
        let own_keys = [data::CONFIG_VERSION, EXPORTED_ITEMS, ARRAY, LIST, data::COPILOTS];
        let is_own = |key: &Text<'_>| own_keys.iter().any(|own| key == *own) || chat::id_in_key(key).is_some();
        if !members(&file).any(|(key, _)| is_own(key)) {
            return Err(Error::new(
                ErrorKind::NotABackup,
                "not a Chatbox backup: this JSON has none of the app's keys",
            ));
        }

        let mut legacy = Self::default();
        let chosen = file[EXPORTED_ITEMS].as_array();
        legacy.is_keyless = chosen.is_some_and(|chosen| !chosen.iter().any(|item| *item == "key"));
        for (key, value) in members(&file) {
            let is_bookkeeping = key.spelling().starts_with("__") || DEVICE_STATE.iter().any(|state| key == *state);
            if !is_own(key) && !data::is_known(key) && !is_bookkeeping && !json::is_blank(value) {
                legacy.unknown_keys.push(key.clone().into_owned());
            }
        }
        legacy.read_data(&file)?;

        let version = file[data::CONFIG_VERSION].as_u64().unwrap_or(0);
        let has_flat_settings = version <= settings::LAST_FLAT;
        let flat_settings = has_flat_settings.then(|| legacy.data.get(data::SETTINGS).cloned().unwrap_or_default());
        if let Some(settings) = legacy.data.get_mut(data::SETTINGS) {
            settings::upgrade(settings, version);
        }
        legacy.read_chats(&file, version, flat_settings.as_ref())?;
        Ok(legacy)
    }

    fn read_data(&mut self, file: &Json<'_>) -> Result<()> {
        for (name, _) in data::KEYS.iter().filter(|(name, _)| !file[name].is_null()) {
            let key = Text::new(*name);
            let mut value = expand(&file[name]).map_err(|error| error.in_entry(name))?;
            if let Some(entry) = data::own_file(&key) {
                data::check_shape(entry, &value).map_err(|error| error.in_entry(name))?;
            }
            self.note_storage_keys(data::walk(&key), &mut value);
            self.data.push(key, value);
        }
        Ok(())
    }

    fn read_chats(&mut self, file: &Json<'_>, version: u64, flat_settings: Option<&Json<'static>>) -> Result<()> {
        let mut unreadable = 0;
        for (key, value) in members(file) {
            if let Some(id) = chat::id_in_key(key) {
                unreadable += usize::from(!self.add(value, id, flat_settings)?);
            }
        }
        let array = items(&file[ARRAY]);
        let keyed = self.chats.len();
        let array_is_current = version <= LAST_WITH_ARRAY && (file.get(data::CONFIG_VERSION).is_some() || keyed == 0);
        let mut missing = 0;
        if array_is_current && !json::is_blank(&file[ARRAY]) {
            limits::LEGACY_CHATS.check(array.len() as u64)?;
            unreadable += usize::from(array.is_empty());
            for (position, value) in array.iter().enumerate() {
                unreadable += usize::from(!self.add(value, format!("chat-{}", position + 1).into(), flat_settings)?);
            }
            let list = self.chats[keyed..].iter().map(|chat| Object::new().with("id", chat.id.clone()).into());
            self.sort_by_list(&list.collect::<Vec<_>>());
        } else {
            let list = expand(&file[LIST]).map_err(|error| error.in_entry(LIST))?;
            self.sort_by_list(items(&list));
            missing = self.remark_on_missing(items(&list));
            self.remark_on_outdated(array);
        }
        if unreadable > 0 {
            self.remarks.push(format!("{unreadable} value(s) in the place of a chat are no chats, and are left out"));
        }
        // A chat that is listed and unreadable is in both counts.
        self.lost_chats = missing.max(unreadable);
        Ok(())
    }

    /// Adds a chat. One that has messages but no id gets `fallback_id`. Returns `false` if `value` is neither a chat nor
    /// the empty object that some versions of the app leave behind.
    fn add(
        &mut self,
        value: &Json<'_>,
        fallback_id: Text<'static>,
        flat_settings: Option<&Json<'static>>,
    ) -> Result<bool> {
        let text = value.to_string();
        let mut chat = json::parse(text.as_bytes())?;
        let mut has_messages = false;
        chat::each_message(&mut chat, |_| has_messages = true);
        let mut id = match non_empty(&chat["id"]) {
            Some(id) => id.clone().into_owned(),
            None if has_messages => fallback_id,
            None => return Ok(json::is_blank(&chat) || chat["messages"].as_array().is_some()),
        };
        json::set(&mut chat, "id", id.clone());
        repair(&mut chat);
        if let Some(global) = flat_settings {
            settings::upgrade_chat(&mut chat, global);
        }

        let same_id = self.positions_by_id.entry(id.clone()).or_default();
        if self.ids.contains(&id) {
            let bytes = json::to_bytes(&chat, text.len());
            if same_id.iter().any(|earlier| self.chats[*earlier].json == bytes) {
                return Ok(true);
            }
            limits::LEGACY_SAME_ID.check(same_id.len() as u64 + 1)?;
            id = versions::copy_id(&id, |id| !self.ids.contains(id));
            versions::rename(&mut chat, &id);
        }
        same_id.push(self.chats.len());
        self.ids.insert(id.clone());
        limits::LEGACY_CHATS.check(self.ids.len() as u64)?;

        self.note_storage_keys(references::in_chat, &mut chat);
        let record = chat::record_from_content(&chat);
        self.chats.push(Chat { id, json: json::to_bytes(&chat, text.len()), record });
        Ok(true)
    }

    fn note_storage_keys(&mut self, walk: references::Walk, value: &mut Json<'_>) {
        self.storage_keys.extend(references::collect(walk, value).into_iter().map(|reference| reference.key));
    }

    /// Sorts the chats as the app shows them, and gives the listed ones the times of their records.
    ///
    /// A list without times is shown with its starred chats first, and then the others from the last to the first.
    /// Chats that are not listed come last.
    fn sort_by_list(&mut self, list: &[Json<'static>]) {
        let ids = list.iter().enumerate().filter_map(|(position, record)| Some((record["id"].as_text()?, position)));
        let positions: HashMap<_, _> = ids.collect();
        for chat in &mut self.chats {
            let Some(listed) = positions.get(&chat.id).map(|position| &list[*position]) else { continue };
            chat.record.remove("sortOrder");
            for time in TIME_FIELDS.into_iter().filter(|time| listed[time].as_f64().is_some()) {
                chat.record.set(time, listed[time].clone());
            }
        }
        self.chats.sort_by_cached_key(|chat| {
            let is_starred = chat.record.get("starred").and_then(Json::as_bool) == Some(true);
            match positions.get(&chat.id).map(|position| *position as i64) {
                Some(position) if is_starred || chat.record.get("sortOrder").is_some() => (0, position),
                Some(position) => (1, -position),
                None => (2, 0),
            }
        });
    }

    /// Names each chat of `list` that the file does not hold, and returns how many there are.
    fn remark_on_missing(&mut self, list: &[Json<'static>]) -> usize {
        let before = self.remarks.len();
        for record in list {
            if let Some(id) = non_empty(&record["id"]).filter(|id| !self.ids.contains(id)) {
                let name = json::string(&record["name"]);
                let remark = format!("chat {id} (\"{name}\") is in the list of chats, but the file does not hold it");
                self.remarks.push(printable(&remark).into_owned());
            }
        }
        self.remarks.len() - before
    }

    /// Counts the chats that are only in an array which the app had stopped using. The user deleted those.
    fn remark_on_outdated(&mut self, array: &[Json<'_>]) {
        let is_deleted = |value: &&Json<'_>| {
            let Json::Raw(raw) = value else { return false };
            let chat = Json::parse_shallow(raw.as_str(), 1).unwrap_or_default();
            chat["id"].as_text().is_some_and(|id| !self.ids.contains(&id.clone().into_owned()))
        };
        let deleted = array.iter().filter(is_deleted).count();
        if deleted > 0 {
            self.remarks.push(format!("{deleted} deleted chat(s) in the outdated array `{ARRAY}` are passed over"));
        }
    }
}

/// Mends what old versions of the app tolerated and format 2 refuses: a missing name, and messages that are `null`.
fn repair(chat: &mut Json<'_>) {
    if chat["name"].is_null() {
        json::set(chat, "name", "Untitled");
    }
    chat::each_thread(chat, |thread| {
        if let Some(Json::Array(messages)) = thread.get_mut("messages") {
            messages.retain(|message| !message.is_null());
        }
    });
}
