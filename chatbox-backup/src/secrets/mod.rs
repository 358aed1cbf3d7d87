//! Removes credentials from settings, wherever they are and however they are spelled.
//!
//! A fixed list of fields would miss those that the app adds later. So each value is judged by its name, by its
//! position and by what it looks like, and is removed if in doubt.

mod address;
mod command;
pub mod keep;
mod known;
mod learn;
mod names;
mod shape;
mod text;
mod wording;

use std::collections::HashSet;

use pwarc_core::json::{Json, Object, Text};

use self::address::Address;
use self::known::{Known, Use};
use self::names::Name;
pub use self::text::{contains_cleaned_copy, is_cleaned_copy};
pub use self::wording::report_changes;
use crate::chat;
use crate::json::{self, members_mut, string};
use crate::manifest::RECORD_FIELDS;

/// A string whose name ends in one of these words describes an account, and is no credential.
const DESCRIPTIVE: &str = "id name nickname title label labels description type mode method style version region \
    model models options provider api engine depth range format language effort level size transport capabilities args";
/// Objects that describe an account with a service.
const ACCOUNTS: &str =
    "providers customproviders defaultsettings servers mcpservers transport websearch documentparser";

/// The settings of this document parser are removed as a whole, because the app rejects them without their token.
const REMOVED_WHOLE: &str = "mineru";

const DEVICE_LICENCE: [&str; 2] = ["licenseDetail", "licenseInstances"];

/// Which part of the settings a value is in.
#[derive(Debug, Clone, Copy, Default)]
struct Section {
    /// Beside an account's address, a string of unknown meaning is taken for a credential.
    account: bool,
    /// The value belongs to an MCP server, whose URL path often holds a secret.
    mcp: bool,
}

/// Removes the licence state of one device, which no export includes.
pub fn remove_device_licence(settings: &mut Json<'_>) {
    for name in DEVICE_LICENCE {
        json::remove(settings, name);
    }
}

/// Whether `cleaned` is the string `full` with credentials removed from it.
pub fn is_cleaned(cleaned: &Json<'_>, full: &Json<'_>) -> bool {
    let cleaned = string(cleaned);
    cleaned.contains(shape::REMOVED) && full.as_str_lossy().is_some_and(|full| is_cleaned_copy(&cleaned, &full))
}

/// Whether a field is a credential, holds settings, or says where a credential is sent.
pub fn concerns_account(name: &Text<'_>, value: &Json<'_>) -> bool {
    let is_picture = name == "picUrl";
    Part::of(name, value) != Part::Content || (!is_picture && Name::new(&name.to_str_lossy()).is_address())
}

/// The kind of a field in a chat, thread or copilot.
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

/// Whether `object` is a header or variable with the name of a credential, such as `{"name": "X-Token", "value":
/// "..."}`.
fn is_secret_pair(object: &Object<'_>) -> bool {
    ["name", "key"].iter().filter_map(|field| object.get(field)).any(|name| Name::new(&string(name)).is_secret())
}

/// Removes credentials. It recognises them by their fields, and also removes the ones that it has learned from any
/// other text.
#[derive(Debug, Default)]
pub struct Stripper {
    known: Known,
    /// Words that are removed from the settings, such as parts of a URL path or values of an environment. Such a word
    /// may be a key, but also the name of a model, so elsewhere it is only removed from errors.
    doubtful: HashSet<String>,
}

impl Stripper {
    /// Cleans any settings: the app's, a chat's, or the defaults for new chats.
    pub fn settings(&self, settings: &mut Json<'_>) {
        if !self.value(&Name::default(), settings, Section::default()) {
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
        chat::each_thread(chat, |thread| self.credential_fields(thread));
        self.remove_known(chat, Use::Text);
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

    /// Cleans a value that is mostly the user's own text, such as a copilot or a list of them. That text loses only the
    /// known credentials.
    pub fn user_content(&self, holder: &mut Json<'_>) {
        self.credential_fields(holder);
        json::items_mut(holder).for_each(|item| self.credential_fields(item));
        self.remove_known(holder, Use::Text);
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

    /// Removes the credential fields of a chat, thread or copilot, and cleans its settings.
    fn credential_fields(&self, holder: &mut Json<'_>) {
        let Json::Object(object) = holder else { return };
        object.retain(|name, value| match Part::of(name, value) {
            Part::Content => true,
            Part::Settings => self.value(&Name::new(&name.to_str_lossy()), value, Section::default()),
            Part::Credential => false,
        });
    }

    /// Removes the known credentials at any depth. Messages stay as they are, and so do ids and storage keys, because
    /// other values refer to them.
    fn remove_known(&self, value: &mut Json<'_>, used_as: Use) {
        let is_picture = value["type"] == "url";
        let Json::Object(object) = value else {
            rewrite(value, |text| self.known.remove_from(text, used_as).into_owned());
            return json::items_mut(value).for_each(|item| self.remove_known(item, used_as));
        };
        object.retain(|name, value| {
            let name = name.to_str_lossy();
            let is_text = value.as_text().is_some();
            match &*name {
                "messages" => {}
                "id" | "copilotId" | "storageKey" | "assistantAvatarKey" if is_text => {}
                "messageForksHash" => members_mut(value).for_each(|(_, fork)| self.remove_known(fork, Use::Text)),
                name if self.known.is_in_name(name) => return false,
                "url" | "picUrl" if is_text && string(value).starts_with("data:") => {}
                "url" if is_text && !is_picture => rewrite(value, |url| text::scrub(url, &self.known, Use::Text)),
                "url" | "picUrl" if is_text => rewrite(value, |url| text::scrub_picture(url, &self.known)),
                name => self.remove_known(value, Use::of(&Name::new(name))),
            }
            true
        });
    }

    /// Keeps only the provider, numbers and flags of a failed request's details. The rest quotes the request and the
    /// response, where a key can look like anything.
    fn error_details(&self, details: &mut Json<'_>) {
        let mut kept = std::mem::take(details).into_object().unwrap_or_default();
        kept.retain(|name, value| name == "aiProvider" || matches!(value, Json::Number(_) | Json::Bool(_)));
        self.object(&mut kept, Section::default());
        *details = kept.into();
    }

    fn object(&self, object: &mut Object<'_>, section: Section) {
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
            self.value(&name, value, section)
        });
    }

    /// Whether the name of a member is a credential, as in a table of licences.
    fn is_key_itself(&self, name: &str) -> bool {
        self.known.is_in_name(name)
            || (shape::could_be_key(name) && text::scrub(name, &self.known, Use::Identifier) != name)
    }

    /// Cleans the value of a field, and returns whether the field may stay.
    fn value(&self, name: &Name, value: &mut Json<'_>, outer: Section) -> bool {
        let is_list = matches!(value, Json::Array(_) | Json::Object(_));
        let section = Section {
            account: (outer.account || (is_list && name.is(ACCOUNTS))) && !name.is("models urls"),
            mcp: outer.mcp || name.is("mcp mcpservers transport"),
        };
        match value {
            // The members are named after providers. Those names are not judged, because `portkey`, for example, would
            // look like a credential.
            Json::Object(providers) if name.is("providers") => {
                providers.retain(|id, provider| {
                    !self.known.is_in_identifier(&id.to_str_lossy()) && self.value(&Name::default(), provider, section)
                });
            }
            Json::Object(object) => self.object(object, section),
            Json::Array(items) => {
                let is_secret_name = |item: &Json<'_>| item.as_text().is_some() && Name::new(&string(item)).is_secret();
                if matches!(items.as_slice(), [first, _] if is_secret_name(first)) && !name.ends_in("models options") {
                    items.clear();
                }
                items.retain_mut(|item| self.value(name, item, section));
            }
            Json::String(old) => {
                let old = old.to_str_lossy();
                let Some(new) = self.string(name, &old, section) else { return false };
                if new != old {
                    *value = new.into();
                }
            }
            Json::Raw(_) => return false,
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
        true
    }

    /// The cleaned string, or `None` if the whole field has to be removed.
    fn string(&self, name: &Name, old: &str, section: Section) -> Option<String> {
        let is_one_word = !old.trim().contains(char::is_whitespace);
        let is_url = is_one_word && (old.contains("://") || (old.contains('@') && old.contains(':')));
        // Fields with a secret value were removed earlier. One with such a name that gets here is harmless, like the
        // storage key of a picture, and must not change.
        if name.is_secret() || (name.is_address() && old.starts_with("data:image/")) {
            return Some(old.to_owned());
        }
        let kept = if name.is_command() {
            command::program(old).to_owned()
        } else if name.is_address() || name.is_request_path() || (is_url && !name.ends_in("id model models")) {
            Address::parse(old).map(|address| address.without_credentials(section.mcp)).unwrap_or_default()
        } else if (section.account && !old.is_empty() && !name.ends_in(DESCRIPTIVE))
            || (shape::looks_generated(old) && !name.ends_in("id ids model models hash"))
        {
            return None;
        } else {
            old.to_owned()
        };
        Some(text::scrub(&kept, &self.known, Use::of(name)))
    }
}

/// Applies `change` to a string. If that changes nothing, the string keeps its spelling and its lone surrogates.
fn rewrite(value: &mut Json<'_>, change: impl FnOnce(&str) -> String) {
    if let Some(new) = value.as_str_lossy().and_then(|old| Some(change(&old)).filter(|new| *new != old)) {
        *value = new.into();
    }
}
