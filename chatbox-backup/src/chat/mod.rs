//! One chat, which Chatbox calls a session, as a JSON tree.

pub mod choice;
pub mod local;
pub mod references;
pub mod threads;
pub mod upgrade;
pub mod versions;

use std::collections::HashMap;

use pwarc_core::json::{Json, Object, Text};

use crate::error::{Error, Result};
use crate::json::{items, items_mut, members, members_mut, named_mut};
use crate::manifest::{RECORD_FIELDS, fits_record};

const KEY_PREFIX: &str = "session:";
/// The fields of a list record that the chat itself does not have.
pub const TIME_FIELDS: [&str; 2] = ["sortOrder", "createdAt"];

/// The store key of the chat `id`.
pub fn key(id: &Text<'_>) -> Text<'static> {
    Text::new(KEY_PREFIX).concat(id)
}

/// The id of the chat that a store key holds, if it holds one.
pub fn id_in_key(key: &Text<'_>) -> Option<Text<'static>> {
    match key.spelling().strip_prefix(KEY_PREFIX) {
        Some(spelling) => from_spelling(spelling),
        None => Some(key.to_str()?.strip_prefix(KEY_PREFIX)?.to_owned().into()),
    }
}

/// The string that has this JSON spelling, without the quotes. Lone surrogates are kept.
pub fn from_spelling(spelling: &str) -> Option<Text<'static>> {
    Json::parse(&format!("\"{spelling}\"")).ok()?.as_text().map(|text| text.clone().into_owned())
}

/// Parses the chat `id`, and checks the few fields that Chatbox requires.
pub fn parse<'a>(bytes: &'a [u8], id: &Text<'_>) -> Result<Json<'a>> {
    let chat = crate::json::parse(bytes)?;
    if chat.as_object().is_none() {
        return Err(Error::damaged("expected an object"));
    }
    if id.is_empty() || chat["id"].as_text() != Some(id) {
        return Err(Error::damaged(format_args!("id: expected {id:?}")));
    }
    if chat["name"].as_text().is_none() {
        return Err(Error::damaged("name: expected a string"));
    }
    check_messages(&chat, format_args!(""))?;
    if !matches!(chat["threads"], Json::Null | Json::Array(_)) {
        return Err(Error::damaged("threads: expected an array"));
    }
    for (index, thread) in items(&chat["threads"]).iter().enumerate() {
        check_messages(thread, format_args!("threads[{index}]."))?;
    }
    for (name, fork) in members(&chat["messageForksHash"]) {
        let Json::Array(lists) = &fork["lists"] else {
            return Err(Error::damaged(format_args!("messageForksHash.{name}.lists: expected an array")));
        };
        for (index, list) in lists.iter().enumerate() {
            check_messages(list, format_args!("messageForksHash.{name}.lists[{index}]."))?;
        }
    }
    Ok(chat)
}

fn check_messages(holder: &Json<'_>, place: std::fmt::Arguments<'_>) -> Result<()> {
    let Json::Array(messages) = &holder["messages"] else {
        return Err(Error::damaged(format_args!("{place}messages: expected an array")));
    };
    match messages.iter().position(Json::is_null) {
        Some(index) => Err(Error::damaged(format_args!("{place}messages[{index}]: a message cannot be null"))),
        None => Ok(()),
    }
}

/// Visits each object that holds messages: the chat itself, its earlier threads, then the lists of its forks.
pub fn each_thread<'a>(chat: &mut Json<'a>, mut visit: impl FnMut(&mut Json<'a>)) {
    visit(chat);
    named_mut(chat, "threads").flat_map(items_mut).for_each(&mut visit);
    let forks = named_mut(chat, "messageForksHash").flat_map(members_mut);
    forks.flat_map(|(_, fork)| named_mut(fork, "lists")).flat_map(items_mut).for_each(visit);
}

/// Visits every message, in the order of [`each_thread`].
pub fn each_message<'a>(chat: &mut Json<'a>, mut visit: impl FnMut(&mut Json<'a>)) {
    each_thread(chat, |thread| named_mut(thread, "messages").flat_map(items_mut).for_each(&mut visit));
}

/// Visits the attached files of a message.
pub fn each_file<'a>(message: &mut Json<'a>, visit: impl FnMut(&mut Json<'a>)) {
    let lists = members_mut(message).filter(|(name, _)| *name == "files" || *name == "compactedFiles");
    lists.flat_map(|(_, files)| items_mut(files)).for_each(visit);
}

/// Builds a valid list record from the existing record `listed` and from the chat, whose own fields win. Values that
/// Chatbox would refuse are left out. `time` is used where `sortOrder` or `createdAt` is missing.
pub fn record(chat: &Json<'_>, listed: Option<&Object<'static>>, time: i64) -> Object<'static> {
    let mut record = listed.cloned().unwrap_or_default();
    for (name, shape, _) in RECORD_FIELDS {
        let fits = |value: &&Json<'_>| fits_record(shape, value).is_ok();
        let is_time = TIME_FIELDS.contains(&name);
        match chat.get(name).filter(fits).filter(|_| !is_time) {
            Some(value) => record.set(name, value.clone().into_owned()),
            None if record.get(name).filter(fits).is_some() => {}
            None if is_time => record.set(name, time),
            None => drop(record.remove(name)),
        }
    }
    record
}

/// A list record for a chat that has none. Its times are that of the first message, or absent if that has no time.
pub fn record_from_content(chat: &Json<'_>) -> Object<'static> {
    let started = items(&chat["messages"]).first().and_then(|first| first["timestamp"].as_i64());
    let mut record = record(chat, None, started.unwrap_or_default());
    record.retain(|name, _| started.is_some() || !TIME_FIELDS.iter().any(|time| name == *time));
    record
}

/// List records by the id of their chat.
pub fn records_by_id(records: Vec<Object<'static>>) -> HashMap<Text<'static>, Object<'static>> {
    records.into_iter().filter_map(|record| Some((record.get("id")?.as_text()?.clone(), record))).collect()
}

/// A time for a list record that has none. It lies just before `now` and falls with `position`, so that the list keeps
/// its order.
pub fn fallback_time(now: i64, position: usize) -> i64 {
    now.saturating_sub(1000 * (position as i64 + 1))
}
