//! Finds the credentials of a source, so that they can be removed from wherever else they stand.

use std::collections::HashSet;

use pwarc_core::json::{Json, Object, Text};

use super::address::Address;
use super::known::is_telling;
use super::names::Name;
use super::{DESCRIPTIVE, Part, Stripper, is_secret_pair, text};
use crate::json::{self, members, string};
use crate::{chat, data};

/// How sure the place of a value makes it that the value is a credential.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Plain,
    /// Inside a credential, such as a login, or under a name such as `username`. Only an odd value counts.
    Near,
    Secret,
}

impl Stripper {
    /// Takes over what `other` has learned.
    pub fn append(&mut self, other: Self) {
        self.known.append(other.known);
        self.doubtful.extend(other.doubtful);
    }

    /// Takes note of the credentials in a store value other than a chat.
    pub fn learn_value(&mut self, key: &Text<'_>, value: &Json<'_>) {
        if !data::is_collection(key) {
            self.learn(value);
        } else if key != data::COPILOT_TOKENS {
            json::items(value).iter().for_each(|item| self.learn_beside_content(item));
        }
    }

    /// Takes note of the credentials in a chat's settings, and in the requests that its errors quote.
    pub fn learn_chat(&mut self, chat: &mut Json<'_>) {
        chat::each_thread(chat, |thread| self.learn_beside_content(thread));
        chat::each_message(chat, |message| {
            for (name, value) in members(message) {
                if name == "settings" {
                    self.learn(value);
                } else if name == "errorExtra" {
                    self.learn_from(value, Place::Plain);
                }
            }
        });
    }

    fn learn_beside_content(&mut self, holder: &Json<'_>) {
        let parts = members(holder).filter(|(name, value)| Part::of(name, value) != Part::Content);
        self.learn(&parts.map(|(name, value)| (name.clone(), value.clone())).collect::<Object<'_>>().into());
    }

    /// Takes note of the credentials in `settings`.
    pub(super) fn learn(&mut self, settings: &Json<'_>) {
        self.learn_from(settings, Place::Plain);

        let mut bare = settings.clone();
        let mut lost = HashSet::new();
        json::each_string(&mut bare, &mut |value| {
            let value = string(value);
            let counts = |word: &&str| text::could_be_key(word) || (is_telling(word) && !text::is_prose(&value));
            lost.extend(text::words(&value).filter(counts).map(String::from));
        });
        Self::default().settings(&mut bare);
        json::each_string(&mut bare, &mut |value| {
            for word in text::words(&string(value)) {
                lost.remove(word);
            }
        });
        lost.iter().filter(|word| text::looks_random(word)).for_each(|word| self.known.add(word));
        self.doubtful.extend(lost);
    }

    fn learn_from(&mut self, value: &Json<'_>, place: Place) {
        match value {
            Json::String(_) => self.learn_string(&string(value), place),
            Json::Number(_) if place == Place::Secret && value.as_u64().is_some_and(|pin| pin >= 1000) => {
                self.known.add(&value.to_string());
            }
            Json::Array(items) => {
                // `["--token", "..."]` and `["X-Token", "..."]`.
                let mut announced = false;
                for item in items {
                    self.learn_from(item, if announced { Place::Secret } else { place });
                    let word = string(item);
                    let is_name = (word.starts_with('-') || items.len() == 2) && !word.contains(['=', ' ']);
                    announced = is_name && Name::new(&word).is_secret();
                }
            }
            Json::Object(object) => {
                let is_pair = object.get("value").is_some();
                for (name, value) in object.iter() {
                    let name = Name::new(&name.to_str_lossy());
                    let is_text = value.as_text().is_some();
                    if name.is("storagekey") || (is_text && name.ends_in("id model")) || (is_pair && name.is("key")) {
                        continue;
                    }
                    let is_secret = name.holds_secret(value) || (name.is("value") && is_secret_pair(object));
                    let is_label = name.ends_in(DESCRIPTIVE)
                        || name.is_count()
                        || name.ends_in("login user")
                        || name.is("username");
                    let inner = match (is_secret, is_label) {
                        (true, false) => Place::Secret,
                        (true, true) => Place::Near,
                        (false, false) if place != Place::Plain && !name.is_address() => Place::Near,
                        (false, _) => Place::Plain,
                    };
                    if name.is_command() {
                        text::assigned(&string(value)).into_iter().for_each(|secret| self.known.add(secret));
                    }
                    self.learn_from(value, inner);
                }
            }
            _ => {}
        }
    }

    fn learn_string(&mut self, value: &str, place: Place) {
        let is_url = value.contains("://");
        if let Some(address) = Address::parse(value).filter(|_| is_url || value.contains(':')) {
            self.known.add(address.password());
        }
        let assigned = text::assigned(value).into_iter();
        assigned
            .filter(|word| !text::is_prose(value) || text::could_be_key(word))
            .for_each(|word| self.known.add(word));
        if place == Place::Secret {
            self.known.add(value);
        }
        // The token of `Bearer ...`.
        let last = value.split_whitespace().last().unwrap_or_default();
        let has_scheme = value.split_once(' ').is_some_and(|(scheme, _)| Name::new(scheme).is("bearer basic token"));
        if place != Place::Plain && !is_url && (has_scheme || text::could_be_key(last)) {
            self.known.add(last);
        }
    }
}
