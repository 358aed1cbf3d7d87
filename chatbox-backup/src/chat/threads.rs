//! Finds each thread of one version of a chat again in another.

use std::collections::HashMap;

use pwarc_core::json::Json;

use crate::json::{items, members, string};

/// What a thread is known by in another version of its chat.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Id(String),
    Message(String),
    /// The position of a thread without an id.
    Position(usize),
}

/// The marks of the thread that [`each_thread`](super::each_thread) visits at `position`, the surest first.
fn marks(thread: &Json<'_>, position: usize) -> Vec<Mark> {
    let id = |value: &Json<'_>| Some(string(&value["id"]).into_owned()).filter(|id| !id.is_empty());
    let own = id(thread).filter(|_| position > 0).map(Mark::Id);
    let last = own.is_none().then_some(Mark::Position(position));
    // Threads may begin with the same system prompt, so a late message says more than an early one.
    let messages = items(&thread["messages"]).iter().rev().filter_map(id).map(Mark::Message);
    own.into_iter().chain(messages).chain(last).collect()
}

/// A chat, or an object in it that holds messages.
pub struct Old<'j, 'a> {
    /// The way to its fields, such as `threads.t1.`. It is empty for the chat.
    pub place: String,
    pub thread: &'j Json<'a>,
}

/// Shows `visit` each thread of `old` with the one of `new` that continues it, and whether that one is the chat itself.
/// Returns those that none continues.
pub fn each_pair<'j, 'a>(
    new: &mut Json<'a>,
    old: &'j Json<'a>,
    mut visit: impl FnMut(&mut Json<'a>, bool, &Old<'j, 'a>),
) -> Vec<Old<'j, 'a>> {
    let lists = members(&old["messageForksHash"]).flat_map(|(_, fork)| items(&fork["lists"]));
    let has_fields =
        |(_, thread): &(usize, &Json<'_>)| members(thread).any(|(name, _)| name != "id" && name != "messages");
    let threads: Vec<_> = (1..).zip(items(&old["threads"]).iter().chain(lists)).filter(has_fields).collect();

    let mut found = HashMap::new();
    let mut positions = 0..;
    if !threads.is_empty() {
        super::each_thread(new, |thread| {
            let position = positions.next().unwrap_or_default();
            for mark in marks(thread, position) {
                found.entry(mark).or_insert(position);
            }
        });
    }
    let mut by_heir = HashMap::from([(Some(0), vec![Old { place: String::new(), thread: old }])]);
    for (position, thread) in threads {
        let heir = marks(thread, position).iter().find_map(|mark| found.get(mark).copied());
        let name = thread["id"].as_text().map_or_else(|| (position - 1).to_string(), ToString::to_string);
        by_heir.entry(heir).or_default().push(Old { place: format!("threads.{name}."), thread });
    }

    let mut positions = 0..;
    super::each_thread(new, |heir| {
        let position = positions.next();
        by_heir.remove(&position).iter().flatten().for_each(|old| visit(heir, position == Some(0), old));
    });
    by_heir.remove(&None).unwrap_or_default()
}
