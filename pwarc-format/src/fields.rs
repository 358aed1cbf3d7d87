//! Reading and setting the fields of the manifest's JSON objects.

use pwarc_codec::DEFAULT_CODEC;
use pwarc_core::Digest;
use pwarc_core::json::{Json, JsonError, Object, Text};

use crate::options::RECORD;
use crate::{Error, Result};

/// The field that holds an entry's id.
pub(crate) const ID: &str = "sessionId";
/// The field that holds the id that an entry had before it was made unique.
pub(crate) const ORIGINAL_ID: &str = "originalId";
/// The field that holds a path that is not Unicode, percent-encoded.
pub(crate) const PATH_BYTES: &str = "pathBytes";
/// The field that marks an entry which salvage found without its record.
pub(crate) const UNVERIFIED: &str = "unverified";

/// Parses a manifest or an index. Its arrays and objects are left as text.
pub(crate) fn parse_top_level(bytes: &[u8]) -> Result<Object<'_>> {
    let error = match Json::parse_shallow(bytes, 1) {
        Ok(Json::Object(object)) => return Ok(object),
        Ok(_) => Error::manifest("the manifest is not a JSON object"),
        Err(error) => not_json(error),
    };
    // A shallow parse does not notice deep nesting. If that is the real fault, a full parse of the start finds it.
    let start = &bytes[..bytes.len().min(64 << 10)];
    Err(Json::parse(start).err().filter(JsonError::is_too_deep).map_or(error, not_json))
}

/// Parses the record of one entry or block.
pub(crate) fn parse_record(record: &str) -> Result<Object<'_>> {
    RECORD.check(record.len() as u64)?;
    let json = Json::parse(record).map_err(not_json)?;
    json.into_object().ok_or_else(|| Error::manifest(format!("the manifest has {record:.40} in place of an object")))
}

/// The texts of the elements of the array `name`, in an object from [`parse_top_level`].
pub(crate) fn records<'a>(top_level: &'a Object<'_>, name: &str) -> Result<impl Iterator<Item = &'a str> + use<'a>> {
    let elements = match top_level.get(name) {
        Some(Json::Raw(raw)) => raw.elements(),
        _ => None,
    };
    elements.ok_or_else(|| Error::manifest(format!("the manifest's `{name}` is not an array")))
}

pub(crate) fn text<'a>(fields: &'a Object<'a>, name: &str) -> Result<&'a Text<'a>> {
    fields.get(name).and_then(Json::as_text).ok_or_else(|| wrong_field(fields, name, "a string"))
}

/// The string `name`, or an empty one if there is none.
pub(crate) fn text_or_empty(fields: &Object<'_>, name: &str) -> String {
    fields.get(name).and_then(Json::as_text).map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn number(fields: &Object<'_>, name: &str) -> Result<u64> {
    let number = fields.get(name).and_then(Json::as_u64);
    number.ok_or_else(|| wrong_field(fields, name, "a whole number from 0 to 2^64 - 1"))
}

pub(crate) fn digest(fields: &Object<'_>) -> Result<Digest> {
    let hex = text(fields, "sha256")?.to_str_lossy();
    hex.parse().map_err(|_| wrong_field(fields, "sha256", "64 lower-case hex digits"))
}

/// Records the size and digest of an entry's content.
pub(crate) fn set_content(fields: &mut Object<'_>, size: u64, sha256: Digest) {
    fields.set("size", size);
    fields.set("sha256", sha256.to_string());
}

/// Records the codec of a version 1 entry. Brotli goes unnamed, as in the packages that pi-web writes.
pub(crate) fn set_codec(fields: &mut Object<'_>, codec: &str) {
    if codec == DEFAULT_CODEC {
        fields.remove("codec");
    } else {
        fields.set("codec", codec.to_owned());
    }
}

fn not_json(error: JsonError) -> Error {
    Error::manifest(format!("the manifest is not valid: {error}"))
}

fn wrong_field(fields: &Object<'_>, name: &str, expected: &str) -> Error {
    Error::manifest(match fields.get(name) {
        Some(found) => format!("`{name}` is {:.70}, expected {expected}", found.to_string()),
        None => format!("`{name}` is missing"),
    })
}
