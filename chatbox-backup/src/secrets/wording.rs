//! Tells the user which names and prompts lost a credential, since that changes what they wrote.

use std::collections::HashMap;
use std::fmt::Display;

use pwarc_core::json::Json;
use pwarc_core::names::printable;

use crate::json::{items, members};

/// The fields that hold a name, a prompt or a memory.
const WORDING: [&str; 7] = ["name", "threadName", "title", "description", "prompt", "defaultPrompt", "content"];

/// Runs `strip` on `value`, and returns a remark if that changed a name or a prompt. `subject` says what `value` is.
pub fn report_changes<'a>(
    subject: impl Display,
    value: &mut Json<'a>,
    strip: impl FnOnce(&mut Json<'a>),
) -> Option<String> {
    let before: HashMap<_, _> = wording(value).into_iter().collect();
    strip(value);
    let changed = wording(value).into_iter().filter(|(place, text)| before.get(place).is_some_and(|old| old != text));
    let places: Vec<_> = changed.map(|(place, _)| place).collect();
    if places.is_empty() {
        return None;
    }
    let remark = format!("{subject}: what looks like a key was removed from {}", places.join(", "));
    Some(printable(&remark).into_owned())
}

/// The place and text of each name and prompt outside the messages.
fn wording(value: &Json<'_>) -> Vec<(String, String)> {
    let mut found = Vec::new();
    match value.as_text() {
        Some(text) => found.push(("its text".to_owned(), text.spelling().to_owned())),
        None => collect(value, "", &mut found),
    }
    found
}

fn collect(value: &Json<'_>, prefix: &str, found: &mut Vec<(String, String)>) {
    for (position, item) in items(value).iter().enumerate().filter(|(_, item)| item.as_object().is_some()) {
        let id = item["id"].as_text().map_or_else(|| position.to_string(), ToString::to_string);
        collect(item, &format!("{prefix}{id}."), found);
    }
    for (name, member) in members(value).filter(|(name, _)| *name != "messages") {
        match member {
            Json::String(text) if WORDING.iter().any(|field| name == *field) => {
                found.push((format!("{prefix}{name}"), text.spelling().to_owned()));
            }
            Json::Array(_) | Json::Object(_) => collect(member, &format!("{prefix}{name}."), found),
            _ => {}
        }
    }
}
