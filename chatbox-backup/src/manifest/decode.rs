//! The schema of the manifest.

use pwarc_core::Digest;
use pwarc_core::json::{Json, Object};
use pwarc_core::time::parse_iso;

use super::fields::{Fields, Place, array, id, int, string, word};
use super::{Application, Data, DataEntry, DataFile, Descriptor, Manifest, ResourceEntry, SessionEntry, Warning, Word};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;

/// What a known field of a list record holds.
#[derive(Clone, Copy)]
pub enum Shape {
    String,
    Number,
    Bool,
    Image,
    ChatType,
}

/// The known fields of a list record, and whether each is required.
pub const RECORD_FIELDS: [(&str, Shape, bool); 11] = [
    ("id", Shape::String, true),
    ("name", Shape::String, true),
    ("starred", Shape::Bool, false),
    ("hidden", Shape::Bool, false),
    ("archivedAt", Shape::Number, false),
    ("assistantAvatarKey", Shape::String, false),
    ("picUrl", Shape::String, false),
    ("backgroundImage", Shape::Image, false),
    ("type", Shape::ChatType, false),
    ("sortOrder", Shape::Number, true),
    ("createdAt", Shape::Number, true),
];

/// Checks that `value` has this shape. The error says what was expected.
pub fn fits_record(shape: Shape, value: &Json<'_>) -> Result<(), &'static str> {
    let source = |kind: &str, field: &str| value["type"] == kind && value[field].as_text().is_some();
    let (fits, expected) = match shape {
        Shape::String => (value.as_text().is_some(), "a string"),
        Shape::Number => (value.as_f64().is_some_and(f64::is_finite), "a number"),
        Shape::Bool => (value.as_bool().is_some(), "true or false"),
        Shape::Image => (source("url", "url") || source("storage-key", "storageKey"), "an image source"),
        Shape::ChatType => (["chat", "picture", "guide"].iter().any(|kind| value == kind), "chat, picture or guide"),
    };
    if fits { Ok(()) } else { Err(expected) }
}

pub fn manifest(bytes: &[u8]) -> Result<Manifest> {
    let mut fields = Fields::of(Json::parse_shallow(bytes, 2)?, Place::Root)?;
    fields.constant("format", "chatbox-backup")?;
    let version = fields.required("formatVersion", int)?;
    if version != 2 {
        let reason = format_args!("formatVersion: format {version} is not supported, only format 2 is");
        return Err(Error::new(ErrorKind::Unsupported, reason));
    }
    let mut manifest = Manifest {
        exported_at: fields.required("exportedAt", time)?,
        application: fields.required("application", application)?,
        items: fields.required("exportItems", array(word))?,
        source_config_version: fields.optional("sourceConfigVersion", int)?,
        data: fields.required("data", data)?,
        sessions: fields.required("sessions", array(session))?,
        resources: fields.required("resources", array(resource))?,
        warnings: fields.required("warnings", array(warning))?,
        ..Manifest::default()
    };
    (manifest.deduplicated, manifest.stats_extra) =
        fields.required("stats", |value: Json<'_>, place: Place<'_>| stats(value, place, &manifest))?;
    manifest.extra = fields.rest();
    Ok(manifest)
}

/// Accepts a time with minutes, with seconds, or with a fraction of a second, as Chatbox does.
fn time(value: Json<'_>, place: Place<'_>) -> Result<String> {
    let text = crate::json::string(&value);
    let shaped = |text: &str| {
        let pattern = "0000-00-00T00:00:00.".bytes().chain(std::iter::repeat(b'0'));
        let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        matches!(text.len(), 16 | 19 | 21..) && text.bytes().zip(pattern).all(fits)
    };
    match text.strip_suffix('Z').filter(|text| shaped(text)) {
        Some(local) if parse_iso(&format!("{}Z", local.get(..19).unwrap_or(local))).is_some() => Ok(text.to_string()),
        _ => Err(place.expected("an ISO 8601 time that ends in Z", &value)),
    }
}

fn application(value: Json<'_>, place: Place<'_>) -> Result<Application> {
    let mut fields = Fields::of(value, place)?;
    fields.constant("name", "Chatbox")?;
    let version = fields.required("version", string)?;
    let platform = fields.required("platform", string)?;
    Ok(Application { version, platform, extra: fields.rest() })
}

fn descriptor(fields: &mut Fields<'_, '_>) -> Result<Descriptor> {
    let path = |value: Json<'_>, place: Place<'_>| {
        let path = id(value, place)?.to_string();
        limits::PATH_UNITS.check(path.encode_utf16().count() as u64).map_err(|error| place.error(error))?;
        Ok(path)
    };
    let digest = |value: Json<'_>, place: Place<'_>| {
        crate::json::string(&value).parse::<Digest>().map_err(|_| place.expected("64 lower-case hex digits", &value))
    };
    let checksum = |value: Json<'_>, place: Place<'_>| {
        let mut fields = Fields::of(value, place)?;
        fields.constant("algorithm", "sha256")?;
        fields.required("value", digest)
    };
    Ok(Descriptor {
        path: fields.required("path", path)?,
        size: fields.required("size", int)?,
        checksum: fields.required("checksum", checksum)?,
    })
}

fn data(value: Json<'_>, place: Place<'_>) -> Result<Data> {
    let entry = |value: Json<'_>, place: Place<'_>| {
        let mut fields = Fields::of(value, place)?;
        Ok(DataEntry { file: descriptor(&mut fields)?, extra: fields.rest() })
    };
    let mut fields = Fields::of(value, place)?;
    let mut data = Data::default();
    for file in DataFile::ALL {
        *data.entry_mut(*file) = fields.optional(file.word(), entry)?;
    }
    Ok(Data { extra: fields.rest(), ..data })
}

fn session(value: Json<'_>, place: Place<'_>) -> Result<SessionEntry> {
    let mut fields = Fields::of(value, place)?;
    Ok(SessionEntry {
        file: descriptor(&mut fields)?,
        id: fields.required("id", id)?,
        meta: fields.required("meta", record)?,
        resource_ids: fields.required("resourceIds", array(id))?,
        extra: fields.rest(),
    })
}

fn record(value: Json<'_>, place: Place<'_>) -> Result<Object<'static>> {
    let Json::Object(record) = value else { return Err(place.expected("an object", &value)) };
    for (name, shape, required) in RECORD_FIELDS {
        let place = Place::Field(&place, name);
        match record.get(name) {
            Some(value) => fits_record(shape, value).map_err(|what| place.expected(what, value))?,
            None if required => return Err(place.error("is missing")),
            None => {}
        }
    }
    Ok(compact_record(record))
}

/// An owned copy of a list record that takes little memory, since there can be 50,000. It borrows the known field names
/// from [`RECORD_FIELDS`], and has no spare capacity.
pub fn compact_record(record: Object<'_>) -> Object<'static> {
    let mut members = Vec::with_capacity(record.len());
    for (name, value) in record {
        let known = RECORD_FIELDS.iter().find(|(known, ..)| name == **known);
        members.push((known.map_or_else(|| name.into_owned(), |(known, ..)| (*known).into()), value.into_owned()));
    }
    members.into_iter().collect()
}

fn resource(value: Json<'_>, place: Place<'_>) -> Result<ResourceEntry> {
    let mut fields = Fields::of(value, place)?;
    let entry = ResourceEntry {
        file: descriptor(&mut fields)?,
        id: fields.required("id", id)?,
        keys: fields.required("originalStorageKeys", array(id))?,
        session_ids: fields.required("sessionIds", array(id))?,
        scope: fields.required("scope", word)?,
        encoding: fields.required("encoding", word)?,
        mime_type: fields.required("mimeType", id)?,
        kind: fields.required("kind", word)?,
        filename: fields.optional("filename", string)?,
        extra: fields.rest(),
    };
    if entry.keys.is_empty() { Err(Place::Field(&place, "originalStorageKeys").error("is empty")) } else { Ok(entry) }
}

fn warning(value: Json<'_>, place: Place<'_>) -> Result<Warning> {
    let mut fields = Fields::of(value, place)?;
    Ok(Warning {
        code: fields.required("code", word)?,
        item_type: fields.required("itemType", word)?,
        item_id: fields.optional("itemId", string)?,
        message: fields.required("message", string)?,
        extra: fields.rest(),
    })
}

fn stats(value: Json<'_>, place: Place<'_>, manifest: &Manifest) -> Result<(u64, Object<'static>)> {
    let mut fields = Fields::of(value, place)?;
    for (name, listed) in super::encode::counts(manifest) {
        let count = fields.required(name, int)?;
        if count != listed as u64 {
            return Err(Place::Field(&place, name).error(format_args!("is {count}, but {listed} are listed")));
        }
    }
    Ok((fields.required("deduplicatedResourceCount", int)?, fields.rest()))
}
