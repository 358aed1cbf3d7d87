//! Carries the credentials in the settings of a chat and its threads over to the version that takes its place.

use std::collections::HashMap;

use pwarc_core::json::{Json, Object, Text};

use crate::chat;
use crate::json::{self, items, string};

/// What a thread is known by in another version of its chat.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Chat,
    Id(String),
    Message(String),
    /// The position of a thread without an id.
    Position(usize),
}

/// The marks of the thread that [`chat::each_thread`] visits at `position`, the surest first.
fn marks(thread: &Json<'_>, position: usize) -> Vec<Mark> {
    let id = |value: &Json<'_>| Some(string(&value["id"]).into_owned()).filter(|id| !id.is_empty());
    let own = if position == 0 { Some(Mark::Chat) } else { id(thread).map(Mark::Id) };
    let last = own.is_none().then_some(Mark::Position(position));
    // Threads may begin with the same system prompt, so a late message says more than an early one.
    let messages = items(&thread["messages"]).iter().rev().filter_map(id).map(Mark::Message);
    own.into_iter().chain(messages).chain(last).collect()
}

/// Adds the credentials of `old` to `new`, and names those that had to go as places in the value of `key`.
pub fn keep_keys(key: &Text<'_>, mut old: Json<'_>, new: &mut Json<'_>) -> Vec<String> {
    let (mut found, mut positions) = (HashMap::new(), 0..);
    chat::each_thread(new, |thread| {
        let position = positions.next().unwrap_or_default();
        for mark in marks(thread, position) {
            found.entry(mark).or_insert(position);
        }
    });

    let (mut held, mut positions) = (HashMap::<usize, Vec<_>>::new(), 0..);
    chat::each_thread(&mut old, |thread| {
        let position = positions.next().unwrap_or_default();
        if let Some(settings) = thread.get("settings")
            && let Some(heir) = marks(thread, position).iter().find_map(|mark| found.get(mark))
        {
            let name = thread["id"].as_text().map_or_else(|| (position.max(1) - 1).to_string(), ToString::to_string);
            let place = if position == 0 { ".settings".to_owned() } else { format!(".threads.{name}.settings") };
            held.entry(*heir).or_default().push((key.concat(&place.into()), settings.clone().into_owned()));
        }
    });

    let (mut dropped, mut positions) = (Vec::new(), 0..);
    chat::each_thread(new, |thread| {
        for (place, old) in positions.next().and_then(|position| held.remove(&position)).unwrap_or_default() {
            let mut settings = thread.get("settings").cloned().unwrap_or_else(|| Object::new().into()).into_owned();
            dropped.extend(super::keep_keys(&place, &old, &mut settings));
            if !json::is_blank(&settings) {
                json::set(thread, "settings", settings);
            }
        }
    });
    dropped
}
