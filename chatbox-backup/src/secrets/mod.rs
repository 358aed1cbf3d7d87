//! Removes credentials from settings, wherever they are and however they are spelled.
//!
//! A list of known fields would miss the next one, so values are judged by their name, their place and their look,
//! and a doubtful one goes.

mod address;
mod command;
pub mod keep;
mod known;
mod learn;
mod names;
mod text;
mod wording;

use std::collections::HashSet;

use pwarc_core::json::{Json, Object, Text};

use self::address::Address;
use self::known::{Known, Use};
use self::names::Name;
pub use self::text::{holds_remainder, is_remainder};
pub use self::wording::report_changes;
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

/// Whether the string `cleaned` has lost credentials, and is otherwise the string `full`.
pub fn is_cleaned(cleaned: &Json<'_>, full: &Json<'_>) -> bool {
    let cleaned = string(cleaned);
    cleaned.contains(text::REMOVED) && full.as_str_lossy().is_some_and(|full| is_remainder(&cleaned, &full))
}

/// Whether a field of this name opens an account, or says where a credential is sent.
pub fn concerns_account(name: &Text<'_>, value: &Json<'_>) -> bool {
    let is_picture = name == "picUrl";
    Part::of(name, value) != Part::Content || (!is_picture && Name::new(&name.to_str_lossy()).is_address())
}

/// What a member of a chat, thread or copilot is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Content,
    Settings,
    Credential,
}

impl Part {
    fn of(name: &Text<'_>, value: &Json<'_>) -> Self {
        if name == "messages" || RECORD_FIELDS.iter().any(|(known, ..)| name == *known) {
            return Self::Content;
        }
        let name = Name::new(&name.to_str_lossy());
        let is_counts = name.is_count() && json::members(value).next().is_some_and(|(_, n)| n.as_f64().is_some());
        if !is_counts && (name.holds_secret(value) || name.holds_opaque(value)) {
            Self::Credential
        } else if name.ends_in("settings config options") || name.is(ACCOUNTS) || name.is("mcp proxy apihost") {
            Self::Settings
        } else {
            Self::Content
        }
    }
}

/// One element of a list of headers or variables: `{"name": "X-Token", "value": "..."}`.
fn is_secret_pair(object: &Object<'_>) -> bool {
    ["name", "key"].iter().filter_map(|field| object.get(field)).any(|name| Name::new(&string(name)).is_secret())
}

/// Removes credentials. Those that it has learned are also found where nothing else would give them away.
#[derive(Debug, Default)]
pub struct Stripper {
    known: Known,
    /// The words that settings lose, as from a URL's path or an environment. One may be a model's name just as well as
    /// a key, so they are removed from errors only.
    doubtful: HashSet<String>,
}

impl Stripper {
    /// Cleans any settings: the app's, a chat's, or the defaults for new chats.
    pub fn settings(&self, settings: &mut Json<'_>) {
        if !self.value(&Name::default(), settings, Zone::default()) {
            *settings = Json::Null;
        }
    }

    /// Removes the credentials from a chat, including the errors of its messages. What was said is never changed.
    /// Returns a remark if one of its names changed.
    pub fn chat(&self, chat: &mut Json<'_>) -> Option<String> {
        let subject = format!("chat {}", string(&chat["id"]));
        report_changes(subject, chat, |chat| self.strip_chat(chat))
    }

    fn strip_chat(&self, chat: &mut Json<'_>) {
        let clean_error = |error: &mut Json<'_>| {
            self.settings(error);
            json::each_string(error, &mut |value| {
                rewrite(value, |error| text::scrub_error(error, |word| self.doubtful.contains(word)));
            });
        };
        chat::each_thread(chat, |thread| self.own_fields(thread));
        self.sweep(chat, Use::Text);
        chat::each_message(chat, |message| {
            for (name, value) in members_mut(message) {
                match &*name.to_str_lossy() {
                    "errorExtra" if !value.is_null() => self.error_details(value),
                    "error" => clean_error(value),
                    "status" => {
                        json::items_mut(value).flat_map(|status| json::named_mut(status, "error")).for_each(clean_error)
                    }
                    "settings" => self.settings(value),
                    _ => {}
                }
            }
        });
    }

    /// Cleans something that is mostly the user's own words, such as a copilot or a list of them. Those lose only what
    /// is known to be a credential.
    pub fn beside_content(&self, holder: &mut Json<'_>) {
        self.own_fields(holder);
        json::items_mut(holder).for_each(|item| self.own_fields(item));
        self.sweep(holder, Use::Text);
    }

    /// Removes the known credentials from remarks, which may quote a name.
    pub fn remarks(&self, remarks: &mut [String]) {
        for remark in remarks {
            *remark = self.known.remove_from(remark, Use::Text).into_owned();
        }
    }

    /// Removes the known credentials from a name or a warning.
    pub fn label(&self, label: &mut Text<'static>) {
        let old = label.to_str_lossy();
        let new = self.known.remove_from(&old, Use::Text);
        if new != old {
            *label = new.into_owned().into();
        }
    }

    fn own_fields(&self, holder: &mut Json<'_>) {
        let Json::Object(object) = holder else { return };
        object.retain(|name, value| match Part::of(name, value) {
            Part::Content => true,
            Part::Settings => self.value(&Name::new(&name.to_str_lossy()), value, Zone::default()),
            Part::Credential => false,
        });
    }

    /// Removes the known credentials at any depth, but not from messages, or from what other values refer to.
    fn sweep(&self, value: &mut Json<'_>, used_as: Use) {
        let is_picture = value["type"] == "url";
        let Json::Object(object) = value else {
            rewrite(value, |text| self.known.remove_from(text, used_as).into_owned());
            return json::items_mut(value).for_each(|item| self.sweep(item, used_as));
        };
        object.retain(|name, value| {
            let name = name.to_str_lossy();
            let is_text = value.as_text().is_some();
            match &*name {
                "messages" => {}
                "id" | "copilotId" | "storageKey" | "assistantAvatarKey" if is_text => {}
                "messageForksHash" => members_mut(value).for_each(|(_, fork)| self.sweep(fork, Use::Text)),
                name if self.known.is_in_name(name) => return false,
                "url" | "picUrl" if is_text && string(value).starts_with("data:") => {}
                "url" if is_text && !is_picture => rewrite(value, |url| text::scrub(url, &self.known, Use::Text)),
                "url" | "picUrl" if is_text => rewrite(value, |url| text::scrub_picture(url, &self.known)),
                name => self.sweep(value, Use::of(&Name::new(name))),
            }
            true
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
        let program = field("command");
        let is_image = field("type") == "storage-key";
        let is_secret_pair = object.get("key").is_some() || is_secret_pair(object);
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
        self.known.is_in_name(name)
            || (text::could_be_key(name) && text::scrub(name, &self.known, Use::Identifier) != name)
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
                providers.retain(|id, provider| {
                    !self.known.is_in_identifier(&id.to_str_lossy()) && self.value(&Name::default(), provider, zone)
                });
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
        Some(text::scrub(&kept, &self.known, Use::of(name)))
    }
}

/// Changes a string. One that stays the same keeps its spelling and its lone surrogates.
fn rewrite(value: &mut Json<'_>, change: impl FnOnce(&str) -> String) {
    if let Some(new) = value.as_str_lossy().and_then(|old| Some(change(&old)).filter(|new| *new != old)) {
        *value = new.into();
    }
}
