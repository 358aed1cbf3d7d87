//! Helpers for reading and changing a JSON tree.

use std::borrow::Cow;

use pwarc_core::json::{Json, MAX_DEPTH, Object, Text};
use pwarc_core::{Digest, Hasher};

use crate::error::Result;
use crate::limits;

/// Parses JSON of any depth. What is nested deeper than a tree allows, as a tool result may be, stays text.
pub fn parse(bytes: &[u8]) -> Result<Json<'_>> {
    Ok(Json::parse_shallow(bytes, MAX_DEPTH)?)
}

/// Parses JSON that is kept in memory and copied, such as the settings. It has a lower limit than a chat.
pub fn parse_owned(bytes: &[u8]) -> Result<Json<'static>> {
    // Every value but the outermost follows one of these characters.
    limits::OWNED_VALUES.check(memchr::memchr3_iter(b',', b'[', b'{', bytes).count() as u64)?;
    Ok(parse(bytes)?.into_owned())
}

/// Parses the levels of `value` that a shallow parse left as text.
pub fn expand(value: &Json<'_>) -> Result<Json<'static>> {
    parse_owned(value.to_string().as_bytes())
}

/// Compact JSON, in a buffer that starts with room for `expected` bytes.
pub fn to_bytes(json: &Json<'_>, expected: usize) -> Vec<u8> {
    let mut text = String::with_capacity(expected);
    json.write(&mut text);
    text.into_bytes()
}

/// The elements of an array, and none for anything else.
pub fn items<'j, 'a>(json: &'j Json<'a>) -> &'j [Json<'a>] {
    json.as_array().unwrap_or_default()
}

/// Like [`items`], to change them.
pub fn items_mut<'j, 'a>(json: &'j mut Json<'a>) -> impl Iterator<Item = &'j mut Json<'a>> {
    json.as_array_mut().into_iter().flatten()
}

/// The members of an object, and none for anything else.
pub fn members<'j, 'a>(json: &'j Json<'a>) -> impl Iterator<Item = (&'j Text<'a>, &'j Json<'a>)> {
    json.as_object().into_iter().flat_map(Object::iter)
}

/// Like [`members`], to change their values.
pub fn members_mut<'j, 'a>(json: &'j mut Json<'a>) -> impl Iterator<Item = (&'j Text<'a>, &'j mut Json<'a>)> {
    json.as_object_mut().into_iter().flat_map(Object::iter_mut)
}

/// Every member called `name`. JSON allows a key to repeat, and a credential must not survive in the second copy.
pub fn named_mut<'j, 'a>(json: &'j mut Json<'a>, name: &'j str) -> impl Iterator<Item = &'j mut Json<'a>> {
    members_mut(json).filter(move |(key, _)| *key == name).map(|(_, value)| value)
}

/// Visits every string value at any depth.
pub fn each_string<'a>(json: &mut Json<'a>, visit: &mut dyn FnMut(&mut Json<'a>)) {
    match json {
        Json::String(_) => visit(json),
        Json::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        _ => members_mut(json).for_each(|(_, value)| each_string(value, visit)),
    }
}

/// The member with this key, which may hold lone surrogates.
pub fn member<'j, 'a>(json: &'j Json<'a>, key: &Text<'_>) -> Option<&'j Json<'a>> {
    members(json).filter(|(name, _)| *name == key).map(|(_, value)| value).last()
}

/// Sets a member, if `json` is an object.
pub fn set<'a>(json: &mut Json<'a>, key: impl Into<Text<'a>>, value: impl Into<Json<'a>>) {
    if let Json::Object(object) = json {
        object.set(key, value);
    }
}

/// Takes a member out, if `json` is an object.
pub fn remove<'a>(json: &mut Json<'a>, key: &str) -> Option<Json<'a>> {
    json.as_object_mut()?.remove(key)
}

/// The string, if this is one and it is not empty.
pub fn non_empty<'j, 'a>(json: &'j Json<'a>) -> Option<&'j Text<'a>> {
    json.as_text().filter(|text| !text.is_empty())
}

/// The decoded string, or an empty one if `json` is no string.
pub fn string<'j>(json: &'j Json<'_>) -> Cow<'j, str> {
    json.as_str_lossy().unwrap_or_default()
}

/// Whether it is `null`, or an empty string, array or object.
pub fn is_blank(json: &Json<'_>) -> bool {
    match json {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(object) => object.is_empty(),
        _ => false,
    }
}

/// A digest for comparing values. It ignores the order of members, and how strings and numbers are spelled.
pub fn canonical_digest(json: &Json<'_>) -> Digest {
    let mut hasher = Hasher::new();
    hash_canonical(json, &mut hasher);
    hasher.finish()
}

fn hash_canonical(json: &Json<'_>, hasher: &mut Hasher) {
    fn tagged(hasher: &mut Hasher, tag: u8, bytes: &[u8]) {
        hasher.update(&[tag]);
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    }
    match json {
        Json::String(text) => tagged(hasher, b's', &text.to_wtf8()),
        Json::Number(_) => tagged(hasher, b'n', &json.as_f64().unwrap_or_default().to_le_bytes()),
        Json::Array(items) => {
            tagged(hasher, b'a', &(items.len() as u64).to_le_bytes());
            items.iter().for_each(|item| hash_canonical(item, hasher));
        }
        Json::Object(object) => {
            let mut members: Vec<_> = object.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            tagged(hasher, b'o', &(members.len() as u64).to_le_bytes());
            for (key, value) in members {
                tagged(hasher, b'k', &key.to_wtf8());
                hash_canonical(value, hasher);
            }
        }
        Json::Null | Json::Bool(_) | Json::Raw(_) => tagged(hasher, b'r', json.to_string().as_bytes()),
    }
}
