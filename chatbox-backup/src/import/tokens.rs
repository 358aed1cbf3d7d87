//! The tokens by which the app tells whether a chat's snapshot of its memories is current.
//!
//! An import changes the memories, so it replaces the tokens with new ones. A snapshot that was current in the backup
//! gets the new token, and so stays current.

use std::collections::BTreeMap;

use pwarc_core::fs::random_hex;
use pwarc_core::json::{Json, Object, Text};

use crate::blob::uuid;
use crate::error::Result;
use crate::json::{self, items, members, named_mut, string};
use crate::{chat, data};

const TOKEN: &str = "memoryStateToken";

/// A token as the backup has it, and its replacement.
struct Renewed {
    old: String,
    new: String,
}

impl Renewed {
    fn after(old: &Json<'_>) -> Result<Self> {
        Ok(Self { old: string(old).into_owned(), new: uuid(&random_hex(32)?) })
    }
}

/// The new tokens of one import: one for the global memories, and one for each copilot's.
pub struct Renewal {
    global: Option<Renewed>,
    copilots: BTreeMap<Text<'static>, Renewed>,
}

impl Renewal {
    /// Makes new tokens for the settings and copilot memories in `values`. If `values` lacks the list that holds the
    /// copilots' tokens, an empty one is added.
    pub fn of(values: &mut Object<'static>) -> Result<Self> {
        let global = values.get(data::SETTINGS).map(|settings| Renewed::after(&settings[TOKEN])).transpose()?;
        let mut copilots = BTreeMap::new();
        for (id, _) in values.get(data::COPILOT_MEMORIES).into_iter().flat_map(members) {
            copilots.insert(id.clone(), Renewed::after(&Json::Null)?);
        }
        let lists = [data::COPILOT_OWNERS, data::COPILOT_TOKENS].into_iter().filter_map(|key| values.get(key));
        for (id, entry) in lists.flat_map(items).filter_map(|entry| Some((entry["id"].as_text()?, entry))) {
            copilots.insert(id.clone(), Renewed::after(&entry["token"])?);
        }
        if !copilots.is_empty() && values.get(data::COPILOT_TOKENS).and_then(Json::as_array).is_none() {
            values.set(data::COPILOT_TOKENS, Vec::new());
        }
        Ok(Self { global, copilots })
    }

    /// Puts the new tokens into the value of `key`.
    pub fn apply(&self, key: &Text<'_>, value: &mut Json<'static>) {
        match (&self.global, value) {
            (Some(global), settings) if key == data::SETTINGS => json::set(settings, TOKEN, global.new.clone()),
            (_, Json::Array(list)) if key == data::COPILOT_TOKENS => {
                list.retain(|entry| entry["id"].as_text().is_none_or(|id| !self.copilots.contains_key(id)));
                for (id, token) in &self.copilots {
                    list.push(Object::new().with("id", id.clone()).with("token", token.new.clone()).into());
                }
            }
            _ => {}
        }
    }

    /// Updates the snapshots in a chat. Their tokens have the form `<copilot>:<global>`, and each half that was current
    /// in the backup is replaced. If the backup has no settings, the global half cannot be checked and is cleared.
    pub fn update_snapshots(&self, chat: &mut Json<'_>) {
        let copilot = chat["copilotId"].as_text().and_then(|id| self.copilots.get(&id.clone().into_owned()));
        let renew = |token: Option<&Renewed>, half: &str| {
            token.filter(|token| token.old == half).map_or(half, |token| &token.new).to_owned()
        };
        let update_snapshots = |holder: &mut Json<'_>| {
            for snapshot in named_mut(holder, "sessionPromptContextSnapshot") {
                let old = string(&snapshot[TOKEN]).into_owned();
                if let Some((own, global)) = old.split_once(':') {
                    let own = renew(copilot.filter(|_| !own.is_empty()), own);
                    let global = self.global.as_ref().map(|token| renew(Some(token), global)).unwrap_or_default();
                    let is_empty = own.is_empty() && global.is_empty();
                    json::set(snapshot, TOKEN, if is_empty { String::new() } else { format!("{own}:{global}") });
                }
            }
        };
        chat::each_thread(chat, |thread| {
            update_snapshots(thread);
            named_mut(thread, "settings").for_each(update_snapshots);
        });
    }
}
