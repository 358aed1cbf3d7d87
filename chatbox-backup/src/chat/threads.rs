//! Matches the threads of one version of a chat with those of another version.

use std::collections::HashMap;

use pwarc_core::json::Json;

use crate::json::{items, members, string};

/// Something by which a thread can be recognised in another version of its chat.
#[derive(PartialEq, Eq, Hash)]
enum Identifier {
    Id(String),
    Message(String),
    /// The position of a thread without an id.
    Position(usize),
}

/// The identifiers of a thread, the most reliable first. `position` is its place in the order of
/// [`each_thread`](super::each_thread).
fn identifiers(thread: &Json<'_>, position: usize) -> Vec<Identifier> {
    let id = |value: &Json<'_>| Some(string(&value["id"]).into_owned()).filter(|id| !id.is_empty());
    let own = id(thread).filter(|_| position > 0).map(Identifier::Id);
    let last = own.is_none().then_some(Identifier::Position(position));
    // Several threads may begin with the same system prompt, so the last messages identify a thread best.
    let messages = items(&thread["messages"]).iter().rev().filter_map(id).map(Identifier::Message);
    own.into_iter().chain(messages).chain(last).collect()
}

/// A thread of the old version: the chat itself, an earlier thread or a branch.
pub struct OldThread<'j, 'a> {
    /// The path of its fields, such as `threads.t1.`. It is empty for the chat itself.
    pub place: String,
    pub thread: &'j Json<'a>,
}

/// Calls `visit` for each thread of `old` that has a successor in `new`. Its arguments are the successor, whether the
/// successor is the chat itself, and the old thread. Returns the old threads that have no successor.
pub fn each_pair<'j, 'a>(
    new: &mut Json<'a>,
    old: &'j Json<'a>,
    mut visit: impl FnMut(&mut Json<'a>, bool, &OldThread<'j, 'a>),
) -> Vec<OldThread<'j, 'a>> {
    let lists = members(&old["messageForksHash"]).flat_map(|(_, fork)| items(&fork["lists"]));
    let has_fields =
        |(_, thread): &(usize, &Json<'_>)| members(thread).any(|(name, _)| name != "id" && name != "messages");
    let threads: Vec<_> = (1..).zip(items(&old["threads"]).iter().chain(lists)).filter(has_fields).collect();

    let mut found = HashMap::new();
    let mut positions = 0..;
    if !threads.is_empty() {
        super::each_thread(new, |thread| {
            let position = positions.next().unwrap_or_default();
            for identifier in identifiers(thread, position) {
                found.entry(identifier).or_insert(position);
            }
        });
    }
    let mut by_successor = HashMap::from([(Some(0), vec![OldThread { place: String::new(), thread: old }])]);
    for (position, thread) in threads {
        let successor = identifiers(thread, position).iter().find_map(|identifier| found.get(identifier).copied());
        let name = thread["id"].as_text().map_or_else(|| (position - 1).to_string(), ToString::to_string);
        by_successor.entry(successor).or_default().push(OldThread { place: format!("threads.{name}."), thread });
    }

    let mut positions = 0..;
    super::each_thread(new, |successor| {
        let position = positions.next();
        by_successor.remove(&position).iter().flatten().for_each(|old| visit(successor, position == Some(0), old));
    });
    by_successor.remove(&None).unwrap_or_default()
}
