//! Strings as JavaScript has them.

use pwarc_core::json::{Json, Text};
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use ts_rs::TS;

/// A string that may hold lone surrogates.
#[derive(TS)]
#[ts(type = "string")]
pub struct JsString(pub Text<'static>);

impl JsString {
    pub fn of(text: &Text<'_>) -> Self {
        Self(text.clone().into_owned())
    }
}

impl<'de> Deserialize<'de> for JsString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::parse(<&RawValue>::deserialize(deserializer)?.get()) {
            Ok(Json::String(text)) => Ok(Self(text.into_owned())),
            _ => Err(D::Error::custom("expected a string")),
        }
    }
}

impl Serialize for JsString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let quoted = ["\"", self.0.spelling(), "\""].concat();
        RawValue::from_string(quoted).map_err(S::Error::custom)?.serialize(serializer)
    }
}
