//! Carries a device's credentials over into settings that lack them, but never to another host.
//!
//! A credential is whatever [`Stripper`] would remove, so the two cannot disagree. Each step looks at one place in
//! three trees: the device's settings in `full` and `bare`, and the `incoming` ones.

use pwarc_core::json::{Json, Object, Text};

use super::Stripper;
use super::address::Address;
use super::names::Name;
use crate::json::{self, is_blank, items, member, members, string};

static NOTHING: Json<'static> = Json::Null;

/// The device's value at one place, with and without its credentials.
#[derive(Clone, Copy)]
struct Held<'h> {
    full: &'h Json<'static>,
    bare: &'h Json<'static>,
}

impl<'h> Held<'h> {
    fn map(self, step: impl Fn(&'h Json<'static>) -> &'h Json<'static>) -> Self {
        Self { full: step(self.full), bare: step(self.bare) }
    }

    fn has_secrets(self) -> bool {
        self.full != self.bare
    }
}

fn child<'j>(parent: &'j Json<'static>, name: &Text<'_>) -> &'j Json<'static> {
    member(parent, name).unwrap_or(&NOTHING)
}

fn element<'j>(list: &'j Json<'static>, id: &Text<'_>) -> &'j Json<'static> {
    items(list).iter().find(|item| item["id"].as_text() == Some(id)).unwrap_or(&NOTHING)
}

fn ids<'j>(list: &'j Json<'static>) -> impl Iterator<Item = &'j Text<'static>> {
    items(list).iter().filter_map(|item| item["id"].as_text())
}

/// Whether several elements have this id, so that it is unclear whose host counts.
fn is_repeated(list: &[Json<'_>], id: &Text<'_>) -> bool {
    list.iter().filter(|item| item["id"].as_text() == Some(id)).count() > 1
}

/// The member `name`, which becomes `empty` if it is missing.
fn ensure<'j>(
    parent: &'j mut Json<'static>,
    name: &'static str,
    empty: Json<'static>,
) -> Option<&'j mut Json<'static>> {
    if parent[name].is_null() {
        json::set(parent, name, empty);
    }
    parent.get_mut(name)
}

/// `settings` without their credentials.
pub fn stripped(settings: &Json<'static>) -> Json<'static> {
    let mut stripper = Stripper::default();
    let mut bare = settings.clone();
    stripper.learn(settings);
    stripper.settings(&mut bare);
    bare
}

/// Adds the credentials of `device` to `incoming`, and returns the places of those that had to go.
pub fn keep(device: &Json<'static>, incoming: &mut Json<'static>) -> Vec<String> {
    carry(device, incoming).dropped
}

/// Like [`keep`], but also returns the places where `earlier` has another credential, which stays.
pub fn add(later: &Json<'static>, earlier: &mut Json<'static>) -> Vec<String> {
    let Keeper { dropped, superseded, .. } = carry(later, earlier);
    let is_device_state = |place: &str| {
        place.ends_with("memoryStateToken") || super::DEVICE_LICENCE.iter().any(|name| place.starts_with(name))
    };
    dropped.into_iter().chain(superseded).filter(|place| !is_device_state(place)).collect()
}

fn carry(device: &Json<'static>, incoming: &mut Json<'static>) -> Keeper {
    let bare = stripped(device);
    let held = Held { full: device, bare: &bare };
    if !held.has_secrets() {
        return Keeper::default();
    }
    let mut keeper = Keeper::default();
    keeper.link_providers(held, incoming);
    keeper.link_servers(held.map(|settings| &settings["mcp"]), incoming);
    keeper.object(held, incoming, "", false);
    keeper
}

#[derive(Default)]
struct Keeper {
    /// Places whose host is named elsewhere in the settings, and has changed.
    moved: Vec<String>,
    dropped: Vec<String>,
    /// Places where the incoming settings have another credential.
    superseded: Vec<String>,
}

impl Keeper {
    /// A custom provider has its key and its host in either of two places.
    fn link_providers(&mut self, held: Held<'_>, incoming: &mut Json<'static>) {
        for id in members(&held.full["providers"]).map(|(id, _)| id).chain(ids(&held.full["customProviders"])) {
            let entry = held.map(|settings| child(&settings["providers"], id));
            let custom = held.map(|settings| element(&settings["customProviders"], id));
            if !entry.has_secrets() && !custom.has_secrets() {
                continue;
            }
            if !entry.bare.is_null()
                && child(&incoming["providers"], id).is_null()
                && let Some(providers) = ensure(incoming, "providers", Object::new().into())
            {
                json::set(providers, id.clone(), entry.bare.clone());
            }
            add_missing(custom.bare, incoming, "customProviders");

            let new_entry = child(&incoming["providers"], id);
            let new_custom = element(&incoming["customProviders"], id);
            // Without a host of its own, a provider talks to the usual host of its type.
            if (is_blank(&entry.full["apiHost"]) && custom.full["type"] != new_custom["type"])
                || is_repeated(items(&incoming["customProviders"]), id)
                || has_moved(entry, new_entry, &|_| true)
                || has_moved(custom, new_custom, &|name| !name.is("iconurl urls"))
                || has_moved(custom.map(|custom| &custom["defaultSettings"]), &new_custom["defaultSettings"], &|_| true)
            {
                self.moved.extend([format!("providers.{id}"), format!("customProviders.{id}")]);
            }
        }
    }

    /// The login to an MCP server is kept apart from the server's address.
    fn link_servers(&mut self, mcp: Held<'_>, incoming: &mut Json<'static>) {
        for (id, login) in members(&mcp.full["oauth"]) {
            let Some(new_mcp) = ensure(incoming, "mcp", mcp.bare.clone()) else { return };
            let server = mcp.map(|mcp| element(&mcp["servers"], id));
            add_missing(server.bare, new_mcp, "servers");
            let new_transport = &element(&new_mcp["servers"], id)["transport"];
            let new_login = child(&new_mcp["oauth"], id);
            if !is_blank(new_login) {
                self.superseded.extend((new_login != login).then(|| format!("mcp.oauth.{id}")));
                continue;
            }
            if is_repeated(items(&new_mcp["servers"]), id)
                || has_moved(server.map(|server| &server["transport"]), new_transport, &|_| true)
            {
                self.dropped.push(format!("mcp.oauth.{id}"));
            } else if let Some(logins) = ensure(new_mcp, "oauth", Object::new().into()) {
                json::set(logins, id.clone(), login.clone());
            }
        }
    }

    fn object(&mut self, held: Held<'_>, incoming: &mut Json<'static>, path: &str, moved: bool) {
        let original = incoming.clone();
        for (key, _) in members(held.full) {
            let field = held.map(|parent| child(parent, key));
            let name = Name::new(&key.to_str_lossy());
            let place = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
            if !field.has_secrets() || is_blank(field.full) || place == "mcp.oauth" {
                continue;
            }
            // At the top stand the flat fields of many services, where the ones without a prefix are OpenAI's.
            let concerns = |other: &Name| match (name.owner(), other.owner()) {
                (Some(ours), Some(theirs)) => ours == theirs,
                (ours, theirs) => !path.is_empty() || ours.or(theirs).is_none_or(|owner| owner == "openai"),
            };
            let moved =
                moved || self.moved.contains(&place) || (path != "providers" && has_moved(held, &original, &concerns));
            let mut value = child(&original, key).clone();
            if name.is(super::REMOVED_WHOLE) && value.as_object().is_some() {
                let bare = stripped(field.full);
                self.value(Held { bare: &bare, ..field }, &mut value, &place, moved);
            } else if field.bare.is_null() {
                // Half of one login and half of another would open nothing.
                let is_own_login = |(key, value): (&Text<'_>, &Json<'_>)| {
                    let other = Name::new(&key.to_str_lossy());
                    let differs = !is_blank(value) && member(held.full, key) != Some(value);
                    differs && other.holds_secret(value) && other.owner() == name.owner()
                };
                if !is_blank(&value) || members(&original).any(is_own_login) {
                    self.superseded.extend((value != *field.full).then_some(place));
                    continue;
                }
                value = self.unless_moved(field, &place, moved).unwrap_or(value);
            } else {
                self.value(field, &mut value, &place, moved);
            }
            if !value.is_null() {
                json::set(incoming, key.clone(), value);
            }
        }
    }

    /// A value that is a credential only in part.
    fn value(&mut self, held: Held<'_>, incoming: &mut Json<'static>, place: &str, moved: bool) {
        let has_ids = ids(held.full).next().is_some();
        if incoming.is_null()
            && !moved
            && matches!(held.full, Json::Object(_) | Json::Array(_))
            && !place.ends_with("args")
        {
            *incoming = held.bare.clone();
        }
        match (held.full, &mut *incoming) {
            (Json::Object(_), Json::Object(_)) => self.object(held, incoming, place, moved),
            (Json::Array(_), Json::Array(list)) if has_ids => {
                for id in ids(held.full) {
                    let item = held.map(|list| element(list, id));
                    let place = format!("{place}.{id}");
                    let is_same = |other: &Json<'_>| other["id"].as_text() == Some(id);
                    if !item.has_secrets() || item.bare.is_null() {
                        continue;
                    }
                    if !list.iter().any(is_same) {
                        list.push(item.bare.clone());
                    }
                    let moved = moved || self.moved.contains(&place) || is_repeated(list, id);
                    if let Some(other) = list.iter_mut().find(|other| is_same(other)) {
                        self.object(item, other, &place, moved);
                    }
                }
            }
            (full, other) if full == other => {}
            (_, other) if other == held.bare => {
                *other = self.unless_moved(held, place, moved).unwrap_or(held.bare.clone())
            }
            (full, other) => {
                let old = string(full);
                let new = string(other).into_owned();
                match Address::parse(&old).zip(Address::parse(&new)).filter(|_| !moved && !old.is_empty()) {
                    Some((old, new)) if old.origin() == new.origin() => *other = new.with_credentials_of(&old).into(),
                    _ => self.dropped.push(place.to_owned()),
                }
            }
        }
    }

    fn unless_moved(&mut self, held: Held<'_>, place: &str, moved: bool) -> Option<Json<'static>> {
        if moved {
            self.dropped.push(place.to_owned());
        }
        (!moved).then(|| held.full.clone())
    }
}

/// Adds `item` to the list `name` of `parent`, unless one with its id is there.
fn add_missing(item: &Json<'static>, parent: &mut Json<'static>, name: &'static str) {
    if item["id"].as_text().is_some_and(|id| element(&parent[name], id).is_null())
        && let Some(Json::Array(list)) = ensure(parent, name, Vec::new().into())
    {
        list.push(item.clone());
    }
}

/// Whether a field that says where requests go, and that `concerns` accepts, differs in `incoming`.
fn has_moved(held: Held<'_>, incoming: &Json<'static>, concerns: &dyn Fn(&Name) -> bool) -> bool {
    members(held.full).chain(members(incoming)).any(|(key, _)| {
        let name = Name::new(&key.to_str_lossy());
        let old = held.map(|parent| child(parent, key));
        let new = child(incoming, key);
        let is_switch = |value: &Json<'_>| matches!(value, Json::Null | Json::Bool(_));
        // Where the backup has the bare value, the device's full one is put back.
        if new == old.full || new == old.bare || (is_blank(new) && is_blank(old.full)) || !concerns(&name) {
            return false;
        }
        let old_text = string(old.full);
        let new_text = string(new);
        if name.is_request_path() {
            // A path is appended to the host, so one without its slash could lengthen the host's name.
            return !(new_text.is_empty() || new_text.starts_with('/'));
        }
        if name.is_address() && old.full.as_object().and(new.as_object()).is_some() {
            return has_moved(old, new, &|_| true);
        }
        if name.is_address() && !(is_switch(old.full) && is_switch(new)) {
            let origin = |text: &str| Address::parse(text).filter(|_| !text.is_empty()).map(|address| address.origin());
            return origin(&old_text).is_none_or(|old| Some(old) != origin(&new_text));
        }
        // A program's environment can name its host.
        let is_new_environment = name.is("env") && !is_blank(new);
        is_new_environment || name.is_command() || name.is_arguments() || name.is("region port cwd")
    })
}
