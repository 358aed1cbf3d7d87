//! The single JSON file that Chatbox exported before version 1.22, brought up to today's store layout.

pub mod blobs;
mod settings;

use std::collections::{HashMap, HashSet};

use pwarc_core::json::{Json, Object, Text};

use crate::chat::{self, versions};
use crate::data;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, filled, items, members, whole};

/// The last `configVersion` that keeps its chats in one array.
const LAST_WITH_ARRAY: u64 = 7;
/// The last one whose settings are flat.
const LAST_FLAT: u64 = 9;
const TIMES: [&str; 2] = ["sortOrder", "createdAt"];

#[derive(Default)]
pub struct Legacy {
    /// In the order of the app's list.
    pub chats: Vec<Chat>,
    pub data: Object<'static>,
    pub remarks: Vec<String>,
    /// It says that it was made without keys.
    pub is_keyless: bool,
    ids: HashSet<Text<'static>>,
    /// The positions of the chats that the file gives one id.
    namesakes: HashMap<Text<'static>, Vec<usize>>,
}

pub struct Chat {
    pub id: Text<'static>,
    pub json: Vec<u8>,
    pub record: Object<'static>,
}

impl Legacy {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let file =
            Json::parse_shallow(bytes, 2).map_err(|error| Error::damaged(format_args!("not valid JSON: {error}")))?;
        let marks = [data::CONFIG_VERSION, "__exported_items", "chat-sessions", "chat-sessions-list", data::COPILOTS];
        if !members(&file).any(|(key, _)| marks.iter().any(|mark| key == *mark) || chat::id_in_key(key).is_some()) {
            return Err(Error::new(
                ErrorKind::NotABackup,
                "not a Chatbox backup: this JSON has none of the app's keys",
            ));
        }
        let (version, mut legacy) = (file[data::CONFIG_VERSION].as_u64().unwrap_or(0), Self::default());
        let chosen = whole(&file["__exported_items"])?;
        legacy.is_keyless = chosen.as_array().is_some_and(|chosen| !chosen.iter().any(|item| *item == "key"));
        for (key, _) in data::KEYS.iter().filter(|(key, _)| !file[key].is_null()) {
            let value = whole(&file[key])?;
            let shape = data::own_file(&Text::new(*key)).map_or(Ok(()), |file| data::check_shape(file, &value));
            shape.map_err(|error| error.in_entry(key))?;
            legacy.data.push(*key, value);
        }
        let flat = (version <= LAST_FLAT).then(|| legacy.data.get(data::SETTINGS).cloned().unwrap_or_default());
        if let Some(settings) = legacy.data.get_mut(data::SETTINGS) {
            settings::upgrade(settings, version);
        }

        for (key, value) in members(&file) {
            if let Some(id) = chat::id_in_key(key) {
                legacy.add(value, id, flat.as_ref())?;
            }
        }
        let (array, keyed) = (items(&file["chat-sessions"]), legacy.chats.len());
        let array_is_live = version <= LAST_WITH_ARRAY && (file.get(data::CONFIG_VERSION).is_some() || keyed == 0);
        if array_is_live && !array.is_empty() {
            for (at, value) in array.iter().enumerate() {
                legacy.add(value, format!("chat-{}", at + 1).into(), flat.as_ref())?;
            }
            let listed = legacy.chats[keyed..].iter().map(|chat| Object::new().with("id", chat.id.clone()).into());
            legacy.order(&listed.collect::<Vec<_>>());
        } else {
            legacy.order(items(&whole(&file["chat-sessions-list"])?));
            legacy.remark_on_stale(array)?;
        }
        Ok(legacy)
    }

    /// A value without an id is junk, unless it has messages: it then gets `spare_id`.
    fn add(&mut self, value: &Json<'_>, spare_id: Text<'static>, flat: Option<&Json<'static>>) -> Result<()> {
        let text = value.to_string();
        let mut chat = json::parse(text.as_bytes())?;
        let mut has_messages = false;
        chat::each_message(&mut chat, |_| has_messages = true);
        let mut id = match filled(&chat["id"]) {
            Some(id) => id.clone().into_owned(),
            None if !has_messages => return Ok(()),
            None => spare_id,
        };
        json::set(&mut chat, "id", id.clone());
        repair(&mut chat);
        if let Some(global) = flat {
            settings::upgrade_chat(&mut chat, global);
        }
        let namesakes = self.namesakes.entry(id.clone()).or_default();
        if self.ids.contains(&id) {
            let bytes = json::to_bytes(&chat, text.len());
            if namesakes.iter().any(|earlier| self.chats[*earlier].json == bytes) {
                return Ok(());
            }
            id = versions::copy_id(&id, |id| !self.ids.contains(id));
            versions::rename(&mut chat, &id);
        }
        self.ids.insert(id.clone());
        namesakes.push(self.chats.len());

        let mut record = chat::record(&chat, None, 0);
        let started = items(&chat["messages"]).first().and_then(|first| first["timestamp"].as_i64());
        for time in TIMES {
            match started {
                Some(started) => record.set(time, started),
                None => drop(record.remove(time)),
            }
        }
        self.chats.push(Chat { id, json: json::to_bytes(&chat, text.len()), record });
        Ok(())
    }

    /// Gives the listed chats the times of their records. A list without times gives only an order: the starred chats
    /// as listed, then the others from the last to the first.
    fn order(&mut self, list: &[Json<'static>]) {
        let positions: HashMap<_, _> =
            list.iter().enumerate().filter_map(|(at, record)| Some((record["id"].as_text()?, at))).collect();
        let mut ranked = Vec::new();
        for mut chat in std::mem::take(&mut self.chats) {
            let rank = match positions.get(&chat.id).map(|at| (*at as i64, &list[*at])) {
                None => (2, 0),
                Some((at, listed)) => {
                    chat.record.remove("sortOrder");
                    for time in TIMES.into_iter().filter(|time| listed[time].as_f64().is_some()) {
                        chat.record.set(time, listed[time].clone());
                    }
                    let is_starred = chat.record.get("starred").and_then(Json::as_bool) == Some(true);
                    if is_starred || chat.record.get("sortOrder").is_some() { (0, at) } else { (1, -at) }
                }
            };
            ranked.push((rank, chat));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        self.chats = ranked.into_iter().map(|(_, chat)| chat).collect();
    }

    fn remark_on_stale(&mut self, array: &[Json<'_>]) -> Result<()> {
        let mut deleted = 0;
        for value in array {
            deleted += usize::from(whole(value)?["id"].as_text().is_some_and(|id| !self.ids.contains(id)));
        }
        if deleted > 0 {
            let remark = format!("{deleted} deleted chat(s) in the outdated array `chat-sessions` are passed over");
            self.remarks.push(remark);
        }
        Ok(())
    }
}

/// Old versions tolerated what format 2 refuses. Nothing that was said is lost by mending it.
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
