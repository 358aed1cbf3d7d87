//! Finds the credentials of a source, so that they can be removed from wherever else they stand.

use std::collections::HashSet;

use pwarc_core::json::{Json, Object, Text};

use super::address::Address;
use super::known::is_distinctive;
use super::names::Name;
use super::{DESCRIPTIVE, Part, Stripper, is_secret_pair, shape, text};
use crate::json::{self, members, string};
use crate::{chat, data};

/// How strongly the position of a value suggests that it is a credential.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Certainty {
    Unlikely,
    /// The value is inside a credential, such as a login, or under a name such as `username`. It counts only if it
    /// looks like a key.
    Possible,
    /// The value is in a field that is named like a credential.
    Certain,
}

impl Stripper {
    /// Adds what `other` has learned.
    pub fn append(&mut self, other: Self) {
        self.known.append(other.known);
        self.doubtful.extend(other.doubtful);
    }

    /// Takes note of the credentials in a store value other than a chat.
    pub fn learn_value(&mut self, key: &Text<'_>, value: &Json<'_>) {
        if !data::is_collection(key) {
            self.learn(value);
        } else if key != data::COPILOT_TOKENS {
            json::items(value).iter().for_each(|item| self.learn_user_content(item));
        }
    }

    /// Takes note of the credentials in a chat's settings, and in the requests that its errors quote.
    pub fn learn_chat(&mut self, chat: &mut Json<'_>) {
        chat::each_thread(chat, |thread| self.learn_user_content(thread));
        chat::each_message(chat, |message| {
            for (name, value) in members(message) {
                if name == "settings" {
                    self.learn(value);
                } else if name == "errorExtra" {
                    self.learn_from(value, Certainty::Unlikely);
                }
            }
        });
    }

    /// Learns from the settings and credential fields of a chat, thread or copilot, and not from what the user wrote.
    fn learn_user_content(&mut self, holder: &Json<'_>) {
        let parts = members(holder).filter(|(name, value)| Part::of(name, value) != Part::Content);
        self.learn(&parts.map(|(name, value)| (name.clone(), value.clone())).collect::<Object<'_>>().into());
    }

    /// Takes note of the credentials in `settings`.
    pub(super) fn learn(&mut self, settings: &Json<'_>) {
        self.learn_from(settings, Certainty::Unlikely);

        // Find the words that stripping removes, by comparing the words before and after. Those that look random are
        // credentials, and the others might be.
        let mut stripped = settings.clone();
        let mut removed = HashSet::new();
        json::each_string(&mut stripped, &mut |value| {
            let value = string(value);
            let counts = |word: &&str| shape::could_be_key(word) || (is_distinctive(word) && !text::is_prose(&value));
            removed.extend(text::words(&value).filter(counts).map(String::from));
        });
        Self::default().settings(&mut stripped);
        json::each_string(&mut stripped, &mut |value| {
            for word in text::words(&string(value)) {
                removed.remove(word);
            }
        });
        removed.iter().filter(|word| shape::looks_random(word)).for_each(|word| self.known.add(word));
        self.doubtful.extend(removed);
    }

    fn learn_from(&mut self, value: &Json<'_>, certainty: Certainty) {
        match value {
            Json::String(_) => self.learn_string(&string(value), certainty),
            Json::Number(_) if certainty == Certainty::Certain && value.as_u64().is_some_and(|pin| pin >= 1000) => {
                self.known.add(&value.to_string());
            }
            Json::Array(items) => {
                // An element that names a credential announces that the next one is its value, as in `["--token",
                // "..."]` and `["X-Token", "..."]`.
                let mut announced = false;
                for item in items {
                    self.learn_from(item, if announced { Certainty::Certain } else { certainty });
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
                        (true, false) => Certainty::Certain,
                        (true, true) => Certainty::Possible,
                        (false, false) if certainty != Certainty::Unlikely && !name.is_address() => Certainty::Possible,
                        (false, _) => Certainty::Unlikely,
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

    fn learn_string(&mut self, value: &str, certainty: Certainty) {
        let is_url = value.contains("://");
        if let Some(address) = Address::parse(value).filter(|_| is_url || value.contains(':')) {
            self.known.add(address.password());
        }
        let assigned = text::assigned(value).into_iter();
        assigned
            .filter(|word| !text::is_prose(value) || shape::could_be_key(word))
            .for_each(|word| self.known.add(word));
        if certainty == Certainty::Certain {
            self.known.add(value);
        }
        // In a value such as `Bearer abc`, the last word is a credential by itself.
        let last = value.split_whitespace().last().unwrap_or_default();
        let has_scheme = value.split_once(' ').is_some_and(|(scheme, _)| Name::new(scheme).is("bearer basic token"));
        if certainty != Certainty::Unlikely && !is_url && (has_scheme || shape::could_be_key(last)) {
            self.known.add(last);
        }
    }
}
