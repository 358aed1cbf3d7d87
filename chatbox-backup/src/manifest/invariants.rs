//! The rules that tie the fields of a manifest together. Each takes time in proportion to the manifest's size.

use std::collections::{HashMap, HashSet};
use std::fmt;

use pwarc_core::Limit;
use pwarc_core::json::{Json, Text};
use pwarc_core::names::check_relative;

use super::{Descriptor, Manifest, Scope};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;

pub fn check(manifest: &Manifest) -> Result<()> {
    files(manifest)?;
    let sessions = positions("sessions", manifest.sessions.iter().map(|entry| &entry.id))?;
    let resources = positions("resources", manifest.resources.iter().map(|entry| &entry.id))?;

    // Each link from a chat to a resource is added here, and removed when the resource links back. None may remain.
    let mut links = HashSet::new();
    for (index, session) in manifest.sessions.iter().enumerate() {
        if session.meta.get("id").and_then(Json::as_text) != Some(&session.id) {
            return Err(fault("sessions", index, "meta.id", format_args!("differs from the id {:?}", session.id)));
        }
        for id in &session.resource_ids {
            let problem = match resources.get(id) {
                None => "an unknown resource",
                Some(resource) if !links.insert((index, *resource)) => "a duplicate",
                Some(_) => continue,
            };
            return Err(fault("sessions", index, "resourceIds", format_args!("{id:?} is {problem}")));
        }
    }

    let mut keys = HashSet::new();
    for (index, resource) in manifest.resources.iter().enumerate() {
        if let Some(key) = resource.keys.iter().find(|key| !keys.insert(*key)) {
            return Err(fault("resources", index, "originalStorageKeys", format_args!("{key:?} is a duplicate")));
        }
        for id in &resource.session_ids {
            let problem = match sessions.get(id) {
                None => "an unknown session",
                Some(session) if !links.remove(&(*session, index)) => "a duplicate, or does not list this resource",
                Some(_) => continue,
            };
            return Err(fault("resources", index, "sessionIds", format_args!("{id:?} is {problem}")));
        }
        let count = resource.session_ids.len();
        if matches!((resource.scope, count), (Scope::Session, 0 | 2..) | (Scope::Global, 1..)) {
            return Err(fault(
                "resources",
                index,
                "scope",
                format_args!("{} cannot have {count} sessions", resource.scope),
            ));
        }
    }
    links.into_iter().min().map_or(Ok(()), |(session, resource)| {
        let problem = format_args!("{:?} does not list this session", manifest.resources[resource].id);
        Err(fault("sessions", session, "resourceIds", problem))
    })
}

fn fault(list: &str, index: usize, field: &str, problem: impl fmt::Display) -> Error {
    Error::damaged(format_args!("{list}[{index}].{field}: {problem}"))
}

fn positions<'m>(
    list: &str,
    ids: impl Iterator<Item = &'m Text<'static>>,
) -> Result<HashMap<&'m Text<'static>, usize>> {
    let mut positions = HashMap::new();
    for (index, id) in ids.enumerate() {
        if positions.insert(id, index).is_some() {
            return Err(fault(list, index, "id", format_args!("{id:?} is a duplicate")));
        }
    }
    Ok(positions)
}

/// Checks the path and the size of every entry.
fn files<'m>(manifest: &'m Manifest) -> Result<()> {
    let mut paths = HashSet::new();
    let mut total = 0;
    let mut check = |field: fmt::Arguments<'_>, file: &'m Descriptor, limit: Limit, in_place: bool| {
        let path = &file.path;
        check_relative(path).map_err(|error| Error::damaged(format_args!("{field}.path: {error}")))?;
        if !in_place || !paths.insert(path) {
            let problem = if in_place { "a duplicate" } else { "no place for this kind of entry" };
            return Err(Error::damaged(format_args!("{field}.path: {path:?} is {problem}")));
        }
        let sum = limit.check(file.size).and_then(|size| limits::TOTAL.add(total, size));
        total = sum.map_err(|error| Error::new(ErrorKind::Limit, format_args!("{field}.size: {path:?}: {error}")))?;
        Ok(())
    };
    for (name, entry) in manifest.data.files() {
        check(format_args!("data.{name}"), &entry.file, limits::JSON_ENTRY, entry.file.path == name.path())?;
    }
    for (index, entry) in manifest.sessions.iter().enumerate() {
        let in_place = below_chat_folder(&entry.file.path) == Some("session.json");
        check(format_args!("sessions[{index}]"), &entry.file, limits::JSON_ENTRY, in_place)?;
    }
    for (index, entry) in manifest.resources.iter().enumerate() {
        let in_place = below_chat_folder(&entry.file.path).unwrap_or(&entry.file.path).starts_with("resources/");
        check(format_args!("resources[{index}]"), &entry.file, limits::RESOURCE_ENTRY, in_place)?;
    }
    Ok(())
}

/// What follows `sessions/<folder>/` in `path`.
pub fn below_chat_folder(path: &str) -> Option<&str> {
    Some(path.strip_prefix("sessions/")?.split_once('/')?.1)
}
