//! Takes typed fields out of a JSON object, with errors that name the field.

use std::fmt;

use pwarc_core::json::{Json, Object, Text};

use super::Word;
use crate::error::{Error, Result};
use crate::limits;

/// The path of a value, such as `sessions[3].meta`. It is only turned into text for an error.
#[derive(Clone, Copy)]
pub enum Place<'p> {
    Root,
    Field(&'p Place<'p>, &'p str),
    Element(&'p Place<'p>, usize),
}

impl Place<'_> {
    pub fn error(&self, problem: impl fmt::Display) -> Error {
        match self {
            Self::Root => Error::damaged(problem),
            _ => Error::damaged(format_args!("{self}: {problem}")),
        }
    }

    pub fn expected(&self, what: impl fmt::Display, found: &Json<'_>) -> Error {
        let found = match found {
            Json::Array(_) => "an array".to_owned(),
            Json::Object(_) => "an object".to_owned(),
            other => other.to_string().chars().take(80).collect(),
        };
        self.error(format_args!("expected {what}, found {found}"))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Element(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Reads one value as a `T`.
pub trait Decode<T>: for<'a> Fn(Json<'a>, Place<'_>) -> Result<T> {}

impl<T, F: for<'a> Fn(Json<'a>, Place<'_>) -> Result<T>> Decode<T> for F {}

/// The fields of an object that have not been taken yet.
pub struct Fields<'a, 'p> {
    object: Object<'a>,
    place: Place<'p>,
}

impl<'a, 'p> Fields<'a, 'p> {
    pub fn of(json: Json<'a>, place: Place<'p>) -> Result<Self> {
        match json {
            Json::Object(object) => Ok(Self { object, place }),
            other => Err(place.expected("an object", &other)),
        }
    }

    /// A field that may be absent, but not `null`.
    pub fn optional<T>(&mut self, name: &str, decode: impl Decode<T>) -> Result<Option<T>> {
        self.object.remove(name).map(|value| expand(value, Place::Field(&self.place, name), &decode)).transpose()
    }

    pub fn required<T>(&mut self, name: &str, decode: impl Decode<T>) -> Result<T> {
        self.optional(name, decode)?.ok_or_else(|| Place::Field(&self.place, name).error("is missing"))
    }

    /// A field that has only one allowed value.
    pub fn constant(&mut self, name: &str, value: &str) -> Result<()> {
        self.required(name, |found: Json<'_>, place: Place<'_>| {
            if found == value { Ok(()) } else { Err(place.expected(format_args!("{value:?}"), &found)) }
        })
    }

    /// The fields that were not taken, which are the unknown ones.
    pub fn rest(self) -> Object<'static> {
        if self.object.is_empty() { Object::new() } else { self.object.into_owned() }
    }
}

/// Decodes a value that the shallow parse may have left as text. Parsing the elements one at a time means that the tree
/// of a large manifest is never in memory as a whole.
fn expand<T>(value: Json<'_>, place: Place<'_>, decode: &impl Decode<T>) -> Result<T> {
    match value {
        Json::Raw(raw) => decode(crate::json::parse(raw.as_str().as_bytes())?, place),
        value => decode(value, place),
    }
}

pub fn string(value: Json<'_>, place: Place<'_>) -> Result<Text<'static>> {
    match value {
        Json::String(text) => Ok(text.into_owned()),
        other => Err(place.expected("a string", &other)),
    }
}

pub fn id(value: Json<'_>, place: Place<'_>) -> Result<Text<'static>> {
    match value {
        Json::String(text) if !text.is_empty() => Ok(text.into_owned()),
        other => Err(place.expected("a string that is not empty", &other)),
    }
}

pub fn int(value: Json<'_>, place: Place<'_>) -> Result<u64> {
    value.as_u64().filter(|int| *int < 1 << 53).ok_or_else(|| place.expected("a whole number below 2^53", &value))
}

pub fn word<W: Word>(value: Json<'_>, place: Place<'_>) -> Result<W> {
    W::ALL.iter().copied().find(|known| value == known.word()).ok_or_else(|| {
        let known: Vec<_> = W::ALL.iter().map(|known| known.word()).collect();
        place.expected(format_args!("one of {}", known.join(", ")), &value)
    })
}

pub fn array<T>(element: impl Decode<T>) -> impl Decode<Vec<T>> {
    move |value: Json<'_>, place: Place<'_>| {
        let Json::Array(values) = value else { return Err(place.expected("an array", &value)) };
        let within = limits::ITEMS.check(values.len() as u64);
        within.map_err(|error| Error::new(crate::ErrorKind::Limit, format_args!("{place}: {error}")))?;
        let mut decoded = Vec::with_capacity(values.len());
        for (index, value) in values.into_iter().enumerate() {
            decoded.push(expand(value, Place::Element(&place, index), &element)?);
        }
        Ok(decoded)
    }
}
