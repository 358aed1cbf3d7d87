//! What becomes of the fields of a chat or copilot when another version takes its place. Each is taken over, is there
//! already, or is reported.

use std::fmt::Display;

use pwarc_core::json::{Json, Text};
use pwarc_core::names::printable;

use crate::chat::{threads, versions};
use crate::json::{self, is_blank, member, members, string};
use crate::secrets::{self, keep};

/// Compared elsewhere, or worked out again by the app.
const PASSED_OVER: &str =
    "id messages threads messageForksHash createdAt updatedAt sortOrder usedCount memoryStateToken";
/// A version without these is in another state, as when a chat is out of the archive again or on a new thread.
const STATE: &str = "hidden archivedAt threadName compactionPoints sessionPromptContextSnapshot";
/// How many places one remark names.
const SHOWN: usize = 8;

fn is_in(list: &str, name: &Text<'_>) -> bool {
    list.split(' ').any(|listed| name == listed)
}

/// What happened to the fields of a version that gave way.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Whether the version that stays gained anything.
    pub changed: bool,
    /// The places of the credentials that were dropped, because the version that stays has another host.
    pub dropped_keys: Vec<String>,
    /// The places of all values that were left out.
    lost: Vec<String>,
}

impl Outcome {
    /// A sentence about the values that were left out, if any were. `whose` names the version that gave way.
    pub fn remark(&self, whose: impl Display) -> Option<String> {
        let shown = self.lost.get(..SHOWN).unwrap_or(&self.lost).join(", ");
        let more = self.lost.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
        let remark =
            format!("{whose}: left out {shown}{}, where the version that is kept differs", more.unwrap_or_default());
        (!self.lost.is_empty()).then(|| printable(&remark).into_owned())
    }

    /// Gives the chat `kept` and its threads what they lack of `gone`.
    pub fn chat<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        let mut names: Vec<_> = json::items(&kept["threads"]).iter().map(|thread| thread["name"].clone()).collect();
        names.push(kept["threadName"].clone());
        let orphans = threads::each_pair(kept, gone, |heir, is_chat, old| {
            // The app moves a thread's name between the chat and the thread, as the user switches.
            let moved = if old.place.is_empty() { "threadName" } else { "name" };
            for (name, value) in members(old.thread).filter(|(name, value)| *name != moved || !names.contains(value)) {
                if name == moved && is_chat {
                    self.lose(&old.place, name, value);
                } else {
                    self.field(heir, &old.place, name, value);
                }
            }
        });
        for (id, fork) in members(&gone["messageForksHash"]) {
            for (name, value) in members(fork).filter(|(name, _)| !is_in("lists position createdAt", name)) {
                let place = format!("messageForksHash.{id}.");
                let mut forks = json::named_mut(kept, "messageForksHash").flat_map(json::members_mut);
                match forks.find(|(other, _)| *other == id) {
                    Some((_, heir)) => self.field(heir, &place, name, value),
                    None => self.lose(&place, name, value),
                }
            }
        }
        for old in orphans {
            members(old.thread).for_each(|(name, value)| self.lose(&old.place, name, value));
        }
    }

    /// Only carries the credentials in the settings of `gone` and its threads over.
    pub fn keys_of_chat<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        threads::each_pair(kept, gone, |heir, _, old| self.keys(heir, &old.place, &old.thread["settings"]));
    }

    /// Gives the object `kept` the fields that it lacks of `gone`.
    pub fn fields<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        members(gone).for_each(|(name, value)| self.field(kept, "", name, value));
    }

    /// The same for list records. What `gone` merely repeats of its `chat` is not looked at again.
    pub fn record<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>, chat: &Json<'_>) {
        let own = members(gone).filter(|(name, _)| member(chat, name).is_none());
        own.for_each(|(name, value)| self.field(kept, "", name, value));
    }

    /// Only notes what `kept` lacks of `gone`.
    pub fn compare(&mut self, kept: &Json<'_>, gone: &Json<'_>) {
        self.differences(if gone.as_object().is_some() { "" } else { "its value" }, kept, gone);
    }

    fn field<'a>(&mut self, kept: &mut Json<'a>, place: &str, name: &Text<'a>, value: &Json<'a>) {
        let held = member(kept, name);
        if is_in(PASSED_OVER, name) || is_blank(value) || held == Some(value) {
            return;
        }
        let is_bare = |thread: &Json<'_>| members(thread).all(|(name, value)| !secrets::concerns_account(name, value));
        // A host that joined a key, or a key that joined a host, could send that key somewhere new.
        let may_join = name == "settings" || !secrets::concerns_account(name, value) || is_bare(kept);
        // An empty text or list is what the app stores when the user clears a field.
        let is_lacking = held.is_none_or(|held| is_blank(held) && matches!(held, Json::Null | Json::Object(_)));
        let was_cleaned = held.is_some_and(|held| secrets::is_cleaned(held, value));
        if (is_lacking || was_cleaned) && may_join && !is_in(STATE, name) {
            json::set(kept, name.clone(), value.clone());
            self.changed = true;
        } else if name == "name" {
            let [ours, theirs] = [&kept["name"], value].map(string);
            if !secrets::is_remainder(versions::plain_name(&theirs), versions::plain_name(&ours)) {
                self.lose(place, name, value);
            }
        } else {
            if name == "settings" {
                self.keys(kept, place, value);
            }
            self.differences(&format!("{place}{name}"), member(kept, name).unwrap_or(&Json::Null), value);
        }
    }

    fn keys(&mut self, kept: &mut Json<'_>, place: &str, settings: &Json<'_>) {
        let before = kept.get("settings").cloned().unwrap_or_else(|| Json::Object(Default::default())).into_owned();
        let mut after = before.clone();
        let dropped = keep::keep(&settings.clone().into_owned(), &mut after);
        self.dropped_keys.extend(dropped.iter().map(|key| format!("{place}settings.{key}")));
        if after != before {
            json::set(kept, "settings", after);
            self.changed = true;
        }
    }

    fn differences(&mut self, place: &str, kept: &Json<'_>, gone: &Json<'_>) {
        if let Json::Object(gone) = gone {
            for (name, value) in gone.iter().filter(|(name, _)| *name != "memoryStateToken") {
                let place = if place.is_empty() { name.to_string() } else { format!("{place}.{name}") };
                self.differences(&place, member(kept, name).unwrap_or(&Json::Null), value);
            }
            return;
        }
        let is_unset = is_blank(gone) || (kept.is_null() && gone.as_bool() == Some(false));
        if !is_unset && !secrets::is_cleaned(gone, kept) && json::meaning(kept) != json::meaning(gone) {
            self.lost.push(place.to_owned());
        }
    }

    /// Any value but a name may be a credential, so only a name is quoted.
    fn lose(&mut self, place: &str, name: &Text<'_>, value: &Json<'_>) {
        if !is_in(PASSED_OVER, name) && !is_blank(value) {
            let is_name = is_in("name threadName", name);
            self.lost.push(if is_name { format!("{place}{name} {value}") } else { format!("{place}{name}") });
        }
    }
}
