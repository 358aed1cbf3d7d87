//! Copies a device's credentials into incoming settings that lack them, but never so that one would be sent to another
//! host.
//!
//! A credential is whatever [`Stripper`] would remove, so the two cannot disagree. Each step compares the same path in
//! three trees: the device's settings with their credentials (`full`), the same without them (`stripped`), and the
//! `incoming` settings.

use pwarc_core::json::{Json, Object, Text};

use super::Stripper;
use super::address::Address;
use super::names::Name;
use crate::json::{self, is_blank, items, member, members, string};

static NULL: Json<'static> = Json::Null;

/// The device's value at one place, with and without its credentials.
#[derive(Clone, Copy)]
struct DeviceValue<'h> {
    full: &'h Json<'static>,
    stripped: &'h Json<'static>,
}

impl<'h> DeviceValue<'h> {
    fn map(self, step: impl Fn(&'h Json<'static>) -> &'h Json<'static>) -> Self {
        Self { full: step(self.full), stripped: step(self.stripped) }
    }

    fn has_secrets(self) -> bool {
        self.full != self.stripped
    }
}

fn child<'j>(parent: &'j Json<'static>, name: &Text<'_>) -> &'j Json<'static> {
    member(parent, name).unwrap_or(&NULL)
}

fn element<'j>(list: &'j Json<'static>, id: &Text<'_>) -> &'j Json<'static> {
    items(list).iter().find(|item| item["id"].as_text() == Some(id)).unwrap_or(&NULL)
}

fn ids<'j>(list: &'j Json<'static>) -> impl Iterator<Item = &'j Text<'static>> {
    items(list).iter().filter_map(|item| item["id"].as_text())
}

/// Whether several elements have this id, so that it is unclear whose host counts.
fn is_repeated(list: &[Json<'_>], id: &Text<'_>) -> bool {
    list.iter().filter(|item| item["id"].as_text() == Some(id)).count() > 1
}

/// The member `name` of `parent`. If it is missing, it is first set to `empty`.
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
pub fn without_credentials(settings: &Json<'static>) -> Json<'static> {
    let mut stripper = Stripper::default();
    let mut stripped = settings.clone();
    stripper.learn(settings);
    stripper.settings(&mut stripped);
    stripped
}

/// Adds the credentials of `device` to `incoming`. Returns the paths of those that are dropped because their host
/// changed.
pub fn keep(device: &Json<'static>, incoming: &mut Json<'static>) -> Vec<String> {
    carry(device, incoming).dropped
}

/// Adds the credentials of a `later` backup to the settings of an `earlier` one. Returns the paths of those that are
/// left out, because `earlier` has another host or another credential there.
pub fn add(later: &Json<'static>, earlier: &mut Json<'static>) -> Vec<String> {
    let Keeper { dropped, superseded, .. } = carry(later, earlier);
    let is_device_state = |place: &str| {
        place.ends_with("memoryStateToken") || super::DEVICE_LICENCE.iter().any(|name| place.starts_with(name))
    };
    dropped.into_iter().chain(superseded).filter(|place| !is_device_state(place)).collect()
}

fn carry(device: &Json<'static>, incoming: &mut Json<'static>) -> Keeper {
    let stripped = without_credentials(device);
    let device_value = DeviceValue { full: device, stripped: &stripped };
    if !device_value.has_secrets() {
        return Keeper::default();
    }
    let mut keeper = Keeper::default();
    keeper.check_providers(device_value, incoming);
    keeper.copy_server_logins(device_value.map(|settings| &settings["mcp"]), incoming);
    keeper.object(device_value, incoming, "", false);
    keeper
}

#[derive(Default)]
struct Keeper {
    /// The paths of providers whose host has changed, which may show in another part of the settings than their key.
    moved: Vec<String>,
    /// The paths of the credentials that were not copied because their host changed.
    dropped: Vec<String>,
    /// The paths where the incoming settings have a credential of their own, which wins.
    superseded: Vec<String>,
}

impl Keeper {
    /// Finds the providers whose host has changed, and adds those with keys that `incoming` lacks. A custom provider
    /// can have its key and its host in `providers` or in `customProviders`, so both are compared.
    fn check_providers(&mut self, device_value: DeviceValue<'_>, incoming: &mut Json<'static>) {
        for id in
            members(&device_value.full["providers"]).map(|(id, _)| id).chain(ids(&device_value.full["customProviders"]))
        {
            let entry = device_value.map(|settings| child(&settings["providers"], id));
            let custom = device_value.map(|settings| element(&settings["customProviders"], id));
            if !entry.has_secrets() && !custom.has_secrets() {
                continue;
            }
            if !entry.stripped.is_null()
                && child(&incoming["providers"], id).is_null()
                && let Some(providers) = ensure(incoming, "providers", Object::new().into())
            {
                json::set(providers, id.clone(), entry.stripped.clone());
            }
            add_missing(custom.stripped, incoming, "customProviders");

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

    /// Copies the logins to MCP servers. They are stored in `mcp.oauth`, apart from the addresses that decide whether
    /// they may be copied.
    fn copy_server_logins(&mut self, mcp: DeviceValue<'_>, incoming: &mut Json<'static>) {
        for (id, login) in members(&mcp.full["oauth"]) {
            let Some(new_mcp) = ensure(incoming, "mcp", mcp.stripped.clone()) else { return };
            let server = mcp.map(|mcp| element(&mcp["servers"], id));
            add_missing(server.stripped, new_mcp, "servers");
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

    /// Copies the credentials in one object. `moved` says that the host of an enclosing object has changed.
    fn object(&mut self, device_value: DeviceValue<'_>, incoming: &mut Json<'static>, path: &str, moved: bool) {
        let original = incoming.clone();
        for (key, _) in members(device_value.full) {
            let field = device_value.map(|parent| child(parent, key));
            let name = Name::new(&key.to_str_lossy());
            let place = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
            if !field.has_secrets() || is_blank(field.full) || place == "mcp.oauth" {
                continue;
            }
            // Old settings have the fields of many services side by side at the top level, such as `claudeApiKey` and
            // `claudeApiHost`. A host only matters for the keys of its own service, and the fields without a prefix are
            // OpenAI's.
            let concerns = |other: &Name| match (name.owner(), other.owner()) {
                (Some(ours), Some(theirs)) => ours == theirs,
                (ours, theirs) => !path.is_empty() || ours.or(theirs).is_none_or(|owner| owner == "openai"),
            };
            let moved = moved
                || self.moved.contains(&place)
                || (path != "providers" && has_moved(device_value, &original, &concerns));
            let mut value = child(&original, key).clone();
            if name.is(super::REMOVED_WHOLE) && value.as_object().is_some() {
                let stripped = without_credentials(field.full);
                self.value(DeviceValue { stripped: &stripped, ..field }, &mut value, &place, moved);
            } else if field.stripped.is_null() {
                // If the incoming settings have their own login, no part of the device's is added. A mixture of the two
                // would not work.
                let is_own_login = |(key, value): (&Text<'_>, &Json<'_>)| {
                    let other = Name::new(&key.to_str_lossy());
                    let differs = !is_blank(value) && member(device_value.full, key) != Some(value);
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

    /// Copies the credentials inside a value that also has other content, such as an object or a URL with a password.
    fn value(&mut self, device_value: DeviceValue<'_>, incoming: &mut Json<'static>, place: &str, moved: bool) {
        let has_ids = ids(device_value.full).next().is_some();
        if incoming.is_null()
            && !moved
            && matches!(device_value.full, Json::Object(_) | Json::Array(_))
            && !place.ends_with("args")
        {
            *incoming = device_value.stripped.clone();
        }
        match (device_value.full, &mut *incoming) {
            (Json::Object(_), Json::Object(_)) => self.object(device_value, incoming, place, moved),
            (Json::Array(_), Json::Array(list)) if has_ids => {
                for id in ids(device_value.full) {
                    let item = device_value.map(|list| element(list, id));
                    let place = format!("{place}.{id}");
                    let is_same = |other: &Json<'_>| other["id"].as_text() == Some(id);
                    if !item.has_secrets() || item.stripped.is_null() {
                        continue;
                    }
                    if !list.iter().any(is_same) {
                        list.push(item.stripped.clone());
                    }
                    let moved = moved || self.moved.contains(&place) || is_repeated(list, id);
                    if let Some(other) = list.iter_mut().find(|other| is_same(other)) {
                        self.object(item, other, &place, moved);
                    }
                }
            }
            (full, other) if full == other => {}
            (_, other) if other == device_value.stripped => {
                *other = self.unless_moved(device_value, place, moved).unwrap_or(device_value.stripped.clone())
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

    /// The device's full value, or `None` if its host has changed. The path is then recorded as dropped.
    fn unless_moved(&mut self, device_value: DeviceValue<'_>, place: &str, moved: bool) -> Option<Json<'static>> {
        if moved {
            self.dropped.push(place.to_owned());
        }
        (!moved).then(|| device_value.full.clone())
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
fn has_moved(device_value: DeviceValue<'_>, incoming: &Json<'static>, concerns: &dyn Fn(&Name) -> bool) -> bool {
    members(device_value.full).chain(members(incoming)).any(|(key, _)| {
        let name = Name::new(&key.to_str_lossy());
        let old = device_value.map(|parent| child(parent, key));
        let new = child(incoming, key);
        let is_switch = |value: &Json<'_>| matches!(value, Json::Null | Json::Bool(_));
        // An incoming value that equals the stripped one has not changed, because the device's full value is put back.
        if new == old.full || new == old.stripped || (is_blank(new) && is_blank(old.full)) || !concerns(&name) {
            return false;
        }
        let old_text = string(old.full);
        let new_text = string(new);
        if name.is_request_path() {
            // The app appends the path to the host. A path without a leading slash could therefore change the host
            // name.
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
