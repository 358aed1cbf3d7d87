//! Removes credentials from settings, wherever they are and however they are spelled.
//!
//! A list of known fields would miss the next one, so values are judged by their name, their place and their look,
//! and a doubtful one goes.

mod address;
mod command;
pub mod keep;
mod names;
mod text;

use std::collections::HashSet;

use pwarc_core::json::{Json, Object};

use self::address::Address;
use self::names::Name;
pub use self::text::REMOVED;
use crate::chat;
use crate::json::{self, members_mut, string};
use crate::manifest::RECORD_FIELDS;

/// The last words of the names of strings that describe an account without opening it.
const DESCRIPTIVE: &str = "id name nickname title label labels description type mode method style version region \
    model models options provider api engine depth range format language effort level size transport capabilities args";
/// Objects that describe an account with a service.
const ACCOUNTS: &str =
    "providers customproviders defaultsettings servers mcpservers transport websearch documentparser";

/// An object that the app does not accept without its token.
const REMOVED_WHOLE: &str = "mineru";

const DEVICE_LICENCE: [&str; 2] = ["licenseDetail", "licenseInstances"];

/// What is known of the place of a value.
#[derive(Debug, Clone, Copy, Default)]
struct Zone {
    /// Beside an account's address, a string of unknown meaning is taken for a credential.
    account: bool,
    mcp: bool,
}

/// Removes the licence state of one device, which no export includes.
pub fn remove_device_licence(settings: &mut Json<'_>) {
    for name in DEVICE_LICENCE {
        json::remove(settings, name);
    }
}

/// Removes credentials. Those that it has learned are also found where nothing else would give them away.
#[derive(Debug, Clone, Default)]
pub struct Stripper {
    known: Vec<String>,
    /// The odd words that settings lose, as from a URL's path or an environment. One may be a model's name just as
    /// well as a key, so they are removed from errors only.
    doubtful: HashSet<String>,
}

impl Stripper {
    /// Takes note of the credentials in `settings`.
    pub fn learn(&mut self, settings: &Json<'_>) {
        self.learn_from(settings, false);
        // The longest first, so that no part of one is left because it begins with another.
        self.known.sort_unstable_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.known.dedup();

        let (mut bare, mut lost) = (settings.clone(), HashSet::new());
        json::each_string(&mut bare, &mut |value| lost.extend(text::odd_words(&string(value)).map(String::from)));
        if !lost.is_empty() {
            self.settings(&mut bare);
            json::each_string(&mut bare, &mut |value| {
                for word in text::odd_words(&string(value)) {
                    lost.remove(word);
                }
            });
            self.doubtful.extend(lost);
        }
    }

    fn learn_from(&mut self, value: &Json<'_>, is_secret: bool) {
        match value {
            Json::String(_) => {
                let value = string(value);
                let secret = match Address::parse(&value).filter(|_| value.contains("://") || !is_secret) {
                    Some(address) if value.contains(':') => address.password(),
                    _ if is_secret => value.split_whitespace().last().unwrap_or_default(),
                    _ => "",
                };
                self.known.extend(text::could_be_key(secret).then(|| secret.to_owned()));
            }
            Json::Array(items) => items.iter().for_each(|item| self.learn_from(item, is_secret)),
            Json::Object(object) => {
                for (name, value) in object.iter() {
                    let name = Name::new(&name.to_str_lossy());
                    let is_label = name.is("storagekey") || (name.ends_in("id model") && value.as_text().is_some());
                    if !is_label {
                        self.learn_from(value, name.holds_secret(value));
                    }
                }
            }
            _ => {}
        }
    }

    /// Cleans any settings: the app's, a chat's, or the defaults for new chats.
    pub fn settings(&self, settings: &mut Json<'_>) {
        if !self.value(&Name::default(), settings, Zone::default()) {
            *settings = Json::Null;
        }
    }

    /// Cleans a chat's own settings and the errors of its messages. What was said in it is never touched.
    pub fn chat(&self, chat: &mut Json<'_>) {
        let mut own = Self { known: self.known.clone(), doubtful: HashSet::new() };
        own.learn(&chat["settings"]);
        let clean_error = |error: &mut Json<'_>| {
            own.settings(error);
            json::each_string(error, &mut |value| {
                let is_doubtful = |word: &str| self.doubtful.contains(word) || own.doubtful.contains(word);
                let clean = text::without_words(&string(value), is_doubtful);
                if clean != string(value) {
                    *value = clean.into();
                }
            });
        };
        chat::each_thread(chat, |thread| own.beside_content(thread));
        chat::each_message(chat, |message| {
            for (name, value) in members_mut(message) {
                match &*name.to_str_lossy() {
                    "errorExtra" if !value.is_null() => own.error_details(value),
                    "error" => clean_error(value),
                    "status" => {
                        json::items_mut(value).flat_map(|status| json::named_mut(status, "error")).for_each(clean_error)
                    }
                    "settings" => own.settings(value),
                    _ => {}
                }
            }
        });
    }

    /// Cleans something that is mostly the user's own words, such as a copilot: only its credential fields and its
    /// settings are touched.
    pub fn beside_content(&self, holder: &mut Json<'_>) {
        let Json::Object(object) = holder else { return };
        object.retain(|name, value| {
            if name == "messages" || RECORD_FIELDS.iter().any(|(known, ..)| name == *known) {
                return true;
            }
            let name = Name::new(&name.to_str_lossy());
            let is_counts = name.is_count() && json::members(value).next().is_some_and(|(_, n)| n.as_f64().is_some());
            if !is_counts && (name.holds_secret(value) || name.holds_opaque(value)) {
                return false;
            }
            let is_settings =
                name.ends_in("settings config options") || name.is(ACCOUNTS) || name.is("mcp proxy apihost");
            !is_settings || self.value(&name, value, Zone::default())
        });
    }

    /// A failed request's details quote the request and the answer, in which a key can look like anything.
    fn error_details(&self, details: &mut Json<'_>) {
        let mut kept = std::mem::take(details).into_object().unwrap_or_default();
        kept.retain(|name, value| name == "aiProvider" || matches!(value, Json::Number(_) | Json::Bool(_)));
        self.object(&mut kept, Zone::default());
        *details = kept.into();
    }

    fn object(&self, object: &mut Object<'_>, zone: Zone) {
        let field = |name: &str| object.get(name).map(string).unwrap_or_default().into_owned();
        let (program, is_image) = (field("command"), field("type") == "storage-key");
        // One element of a list of headers or variables: `{"name": "X-Token", "value": "..."}`.
        let is_secret_pair = object.get("key").is_some() || Name::new(&field("name")).is_secret();
        object.retain(|spelled, value| {
            let spelled = spelled.to_str_lossy();
            let name = Name::new(&spelled);
            if is_image && spelled == "storageKey" {
                return value.as_text().is_some();
            }
            if name.holds_secret(value)
                || name.holds_opaque(value)
                || name.is(REMOVED_WHOLE)
                || (is_secret_pair && name.is("value"))
                || self.is_key_itself(&spelled)
            {
                return false;
            }
            if name.is_arguments() && matches!(value, Json::Array(_) | Json::Object(_) | Json::String(_)) {
                *value = command::package_arguments(&program, value).into();
            }
            self.value(&name, value, zone)
        });
    }

    /// Whether the name of a member is a credential, as in a table of licences.
    fn is_key_itself(&self, name: &str) -> bool {
        text::could_be_key(name) && text::scrub(name, &self.known) != name
    }

    /// Cleans the value of a field, and returns whether the field may stay.
    fn value(&self, name: &Name, value: &mut Json<'_>, outer: Zone) -> bool {
        let is_list = matches!(value, Json::Array(_) | Json::Object(_));
        let zone = Zone {
            account: (outer.account || (is_list && name.is(ACCOUNTS))) && !name.is("models urls"),
            mcp: outer.mcp || name.is("mcp mcpservers transport"),
        };
        match value {
            // Its members are named by provider, and a provider may well be called `portkey`.
            Json::Object(providers) if name.is("providers") => {
                providers.retain(|_, provider| self.value(&Name::default(), provider, zone));
            }
            Json::Object(object) => self.object(object, zone),
            Json::Array(items) => {
                let is_secret_name = |item: &Json<'_>| item.as_text().is_some() && Name::new(&string(item)).is_secret();
                if matches!(items.as_slice(), [first, _] if is_secret_name(first)) && !name.ends_in("models options") {
                    items.clear();
                }
                items.retain_mut(|item| self.value(name, item, zone));
            }
            Json::String(old) => {
                let old = old.to_str_lossy();
                let Some(new) = self.string(name, &old, zone) else { return false };
                if new != old {
                    *value = new.into();
                }
            }
            Json::Raw(_) => return false,
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
        true
    }

    fn string(&self, name: &Name, old: &str, zone: Zone) -> Option<String> {
        let is_one_word = !old.trim().contains(char::is_whitespace);
        let is_url = is_one_word && (old.contains("://") || (old.contains('@') && old.contains(':')));
        // What is left here is a picture's storage key or the like, which must not change.
        if name.is_secret() || (name.is_address() && old.starts_with("data:image/")) {
            return Some(old.to_owned());
        }
        let kept = if name.is_command() {
            command::program(old).to_owned()
        } else if name.is_address() || name.is_request_path() || (is_url && !name.ends_in("id model models")) {
            Address::parse(old).map(|address| address.bare(zone.mcp)).unwrap_or_default()
        } else if (zone.account && !old.is_empty() && !name.ends_in(DESCRIPTIVE))
            || (text::looks_generated(old) && !name.ends_in("id ids model models hash"))
        {
            return None;
        } else {
            old.to_owned()
        };
        Some(text::scrub(&kept, &self.known))
    }
}
