//! The JSON tree.

use std::borrow::Cow;
use std::fmt;
use std::ops::Index;

use super::{Object, Text};

/// A JSON value. It prints as compact JSON. Indexing gives `Null` where there is no such member.
///
/// Equality respects the order of members and the spelling of numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Json<'a> {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number<'a>),
    /// A string.
    String(Text<'a>),
    /// An array.
    Array(Vec<Json<'a>>),
    /// An object.
    Object(Object<'a>),
    /// An array or object that [`Json::parse_shallow`] checked but left as text.
    Raw(Raw<'a>),
}

/// A number, as it was spelled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Number<'a>(pub(super) Cow<'a, str>);

/// The text of a valid array or object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raw<'a>(pub(super) Cow<'a, str>);

impl Raw<'_> {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'a> Json<'a> {
    /// The member `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.as_object()?.get(key)
    }

    /// The mutable version of [`get`](Self::get).
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.as_object_mut()?.get_mut(key)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value, if this is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The nearest double, if this is a number.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.0.parse().ok() } else { None }
    }

    /// The value, if this is a whole number that fits. Spellings such as `5.0` and `1e3` count below 2^53.
    pub fn as_u64(&self) -> Option<u64> {
        let Self::Number(number) = self else { return None };
        number.0.parse().ok().or_else(|| u64::try_from(self.as_i64()?).ok())
    }

    /// Like [`as_u64`](Self::as_u64), with negative numbers.
    pub fn as_i64(&self) -> Option<i64> {
        let Self::Number(number) = self else { return None };
        let exact = |value: &f64| value.fract() == 0.0 && value.abs() < (1u64 << 53) as f64;
        number.0.parse().ok().or_else(|| self.as_f64().filter(exact).map(|value| value as i64))
    }

    /// The string, if this is one.
    pub fn as_text(&self) -> Option<&Text<'a>> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The value, with U+FFFD for lone surrogates, if this is a string.
    pub fn as_str_lossy(&self) -> Option<Cow<'_, str>> {
        self.as_text().map(Text::to_str_lossy)
    }

    /// The elements, if this is an array.
    pub fn as_array(&self) -> Option<&[Json<'a>]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The mutable version of [`as_array`](Self::as_array).
    pub fn as_array_mut(&mut self) -> Option<&mut Vec<Json<'a>>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The members, if this is an object.
    pub fn as_object(&self) -> Option<&Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The mutable version of [`as_object`](Self::as_object).
    pub fn as_object_mut(&mut self) -> Option<&mut Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The owning version of [`as_object`](Self::as_object).
    pub fn into_object(self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(value),
            Self::Number(number) => Json::Number(Number(number.0.into_owned().into())),
            Self::String(text) => Json::String(text.into_owned()),
            Self::Array(items) => Json::Array(items.into_iter().map(Json::into_owned).collect()),
            Self::Object(object) => Json::Object(object.into_owned()),
            Self::Raw(raw) => Json::Raw(Raw(raw.0.into_owned().into())),
        }
    }

    /// Appends it to `out` as compact JSON.
    pub fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(Number(text)) | Self::Raw(Raw(text)) => out.push_str(text),
            Self::String(text) => text.write(out),
            Self::Object(object) => object.write(out),
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write(out);
                }
                out.push(']');
            }
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}

impl<'a> Index<&str> for Json<'a> {
    type Output = Json<'a>;

    fn index(&self, key: &str) -> &Json<'a> {
        static NULL: Json<'static> = Json::Null;
        self.get(key).unwrap_or(&NULL)
    }
}

impl PartialEq<str> for Json<'_> {
    fn eq(&self, other: &str) -> bool {
        self.as_text().is_some_and(|text| text == other)
    }
}

impl PartialEq<&str> for Json<'_> {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

macro_rules! from {
    ($($source:ty),+ => |$value:ident| $json:expr) => {$(
        impl<'a> From<$source> for Json<'a> {
            fn from($value: $source) -> Self {
                $json
            }
        }
    )+};
}

from!(bool => |value| Json::Bool(value));
from!(&'a str, String => |text| Json::String(Text::new(text)));
from!(Text<'a> => |text| Json::String(text));
from!(Vec<Json<'a>> => |items| Json::Array(items));
from!(Object<'a> => |object| Json::Object(object));
from!(u32, u64, usize, i32, i64 => |value| Json::Number(Number(value.to_string().into())));
// As in JavaScript, a whole double has no `.0`, and one that is not finite becomes `null`.
from!(f64 => |value| if value.is_finite() { Json::Number(Number(value.to_string().into())) } else { Json::Null });
