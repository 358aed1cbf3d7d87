//! Merges the fields of two versions of a chat or copilot, of which only one is kept. Each field of the other version
//! is copied over, is already there, or is reported as left out.

use std::fmt::Display;

use pwarc_core::json::{Json, Text};
use pwarc_core::names::printable;

use crate::chat::{threads, versions};
use crate::json::{self, is_blank, member, members, string};
use crate::secrets::{self, keep};

/// Fields that are not merged here, because they are compared elsewhere or the app computes them again.
const NOT_MERGED: &str =
    "id messages threads messageForksHash createdAt updatedAt sortOrder usedCount memoryStateToken";
/// Fields whose absence has a meaning, so that they are never copied over. A chat without `archivedAt`, for example,
/// was taken out of the archive.
const NEVER_COPIED: &str = "hidden archivedAt threadName compactionPoints sessionPromptContextSnapshot";
/// The most fields that one remark names.
const MAX_NAMED: usize = 8;

fn is_in(list: &str, name: &Text<'_>) -> bool {
    list.split(' ').any(|listed| name == listed)
}

/// The result of merging the fields of a dropped version into the kept one.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Whether the kept version gained anything.
    pub changed: bool,
    /// The paths of the credentials that were left out, because the kept version has another host.
    pub dropped_keys: Vec<String>,
    /// The paths of all values that were left out.
    lost: Vec<String>,
}

impl Outcome {
    /// A sentence that names the values that were left out, if there are any. `whose` names the dropped version.
    pub fn remark(&self, whose: impl Display) -> Option<String> {
        if self.lost.is_empty() {
            return None;
        }
        let (shown, others) = self.lost.split_at(self.lost.len().min(MAX_NAMED));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let remark = format!("{whose}: left out {}{more}, where the version that is kept differs", shown.join(", "));
        Some(printable(&remark).into_owned())
    }

    /// Copies to the chat `kept`, and to its threads, the fields that only `gone` has.
    pub fn chat<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        let mut names: Vec<_> = json::items(&kept["threads"]).iter().map(|thread| thread["name"].clone()).collect();
        names.push(kept["threadName"].clone());
        let unmatched = threads::each_pair(kept, gone, |successor, is_chat, old| {
            // When the user switches threads, the app moves a thread's name between `threadName` of the chat and `name`
            // of the thread. A name that is in either place is not lost.
            let name_field = if old.place.is_empty() { "threadName" } else { "name" };
            for (name, value) in
                members(old.thread).filter(|(name, value)| *name != name_field || !names.contains(value))
            {
                if name == name_field && is_chat {
                    self.report_lost(&old.place, name, value);
                } else {
                    self.field(successor, &old.place, name, value);
                }
            }
        });
        for (id, fork) in members(&gone["messageForksHash"]) {
            for (name, value) in members(fork).filter(|(name, _)| !is_in("lists position createdAt", name)) {
                let place = format!("messageForksHash.{id}.");
                let mut forks = json::named_mut(kept, "messageForksHash").flat_map(json::members_mut);
                match forks.find(|(other, _)| *other == id) {
                    Some((_, successor)) => self.field(successor, &place, name, value),
                    None => self.report_lost(&place, name, value),
                }
            }
        }
        for old in unmatched {
            members(old.thread).for_each(|(name, value)| self.report_lost(&old.place, name, value));
        }
    }

    /// Copies only the credentials in the settings of `gone` and of its threads.
    pub fn keys_of_chat<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        threads::each_pair(kept, gone, |successor, _, old| self.keys(successor, &old.place, &old.thread["settings"]));
    }

    /// Copies to the object `kept` the fields that only `gone` has.
    pub fn fields<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>) {
        members(gone).for_each(|(name, value)| self.field(kept, "", name, value));
    }

    /// Like [`fields`](Self::fields), for list records. It skips the fields that `gone` repeats from its `chat`, which
    /// have been merged already.
    pub fn record<'a>(&mut self, kept: &mut Json<'a>, gone: &Json<'a>, chat: &Json<'_>) {
        let own = members(gone).filter(|(name, _)| member(chat, name).is_none());
        own.for_each(|(name, value)| self.field(kept, "", name, value));
    }

    /// Reports the values of `gone` that `kept` lacks, and copies nothing.
    pub fn compare(&mut self, kept: &Json<'_>, gone: &Json<'_>) {
        self.differences(if gone.as_object().is_some() { "" } else { "its value" }, kept, gone);
    }

    /// Merges one field of the dropped version into `kept`. `place` is the path of the object that holds it.
    fn field<'a>(&mut self, kept: &mut Json<'a>, place: &str, name: &Text<'a>, value: &Json<'a>) {
        let current = member(kept, name);
        if is_in(NOT_MERGED, name) || is_blank(value) || current == Some(value) {
            return;
        }
        let has_no_account =
            |thread: &Json<'_>| members(thread).all(|(name, value)| !secrets::concerns_account(name, value));
        // A key or a host is only copied to an object that has neither. Otherwise a key could be sent to a host that it
        // was not meant for.
        let is_safe_to_copy = name == "settings" || !secrets::concerns_account(name, value) || has_no_account(kept);
        // An empty text or list is not filled in, because it is what the app stores when the user clears a field.
        let is_missing =
            current.is_none_or(|current| is_blank(current) && matches!(current, Json::Null | Json::Object(_)));
        let was_cleaned = current.is_some_and(|current| secrets::is_cleaned(current, value));
        if (is_missing || was_cleaned) && is_safe_to_copy && !is_in(NEVER_COPIED, name) {
            json::set(kept, name.clone(), value.clone());
            self.changed = true;
        } else if name == "name" {
            let ours = string(&kept["name"]);
            let theirs = string(value);
            if !secrets::is_cleaned_copy(versions::plain_name(&theirs), versions::plain_name(&ours)) {
                self.report_lost(place, name, value);
            }
        } else {
            if name == "settings" {
                self.keys(kept, place, value);
            }
            self.differences(&format!("{place}{name}"), member(kept, name).unwrap_or(&Json::Null), value);
        }
    }

    /// Copies the credentials in `settings` to the settings of `kept`, where their hosts agree.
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
        if !is_unset && !secrets::is_cleaned(gone, kept) && json::canonical_digest(kept) != json::canonical_digest(gone)
        {
            self.lost.push(place.to_owned());
        }
    }

    /// Reports a field as left out. Only a name is quoted, because any other value may be a credential.
    fn report_lost(&mut self, place: &str, name: &Text<'_>, value: &Json<'_>) {
        if !is_in(NOT_MERGED, name) && !is_blank(value) {
            let is_name = is_in("name threadName", name);
            self.lost.push(if is_name { format!("{place}{name} {value}") } else { format!("{place}{name}") });
        }
    }
}
