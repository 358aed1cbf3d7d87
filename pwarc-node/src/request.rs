//! The parts that many requests have in common.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use pwarc_any::Output;
use serde::Deserialize;
use ts_rs::{Config, TS, TypeVisitor};

use crate::failure::{Failure, Result};
use crate::strings::JsString;

/// The options of a call that has none of its own. Any key is a mistake.
#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(type = "object")]
pub struct NoOptions {}

/// The request of a call that takes only an archive.
#[derive(Deserialize, TS)]
pub struct ArchiveRequest {
    pub archive: PathBuf,
    #[serde(rename = "options")]
    _options: NoOptions,
}

/// The request of a call that takes only an id or a key.
#[derive(Deserialize, TS)]
pub struct IdRequest {
    pub id: JsString,
    #[serde(rename = "options")]
    _options: NoOptions,
}

/// TypeScript's `Partial<T>`, which is the type of settings that all have a default.
pub struct Partial<T>(PhantomData<T>);

impl<T: TS> TS for Partial<T> {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(config: &Config) -> String {
        format!("Partial<{}>", T::name(config))
    }

    fn inline(config: &Config) -> String {
        Self::name(config)
    }

    fn visit_generics(visitor: &mut impl TypeVisitor)
    where
        Self: 'static,
    {
        visitor.visit::<T>();
    }
}

/// One or more age keys. Each is the key itself, or the path of a file of keys.
#[derive(Deserialize, TS)]
#[serde(untagged)]
#[serde(expecting = "expected a key or a path, or an array of them")]
pub enum Keys {
    One(String),
    Many(Vec<String>),
}

impl Keys {
    pub fn into_list(self) -> Vec<OsString> {
        match self {
            Self::One(key) => vec![key.into()],
            Self::Many(keys) => keys.into_iter().map(OsString::from).collect(),
        }
    }
}

/// The output at `address`, encrypted for `encrypt_to`.
pub fn output_to(address: &Path, encrypt_to: Option<Keys>, no_encryption: bool) -> Result<Output> {
    let recipients = encrypt_to.map(Keys::into_list);
    match &recipients {
        Some(keys) if keys.is_empty() => Err(Failure::invalid("options.encryptTo names no key")),
        Some(_) if no_encryption => Err(Failure::invalid("options.encryptTo and noEncryption contradict each other")),
        _ => Ok(Output::to(address).encrypt_to(recipients.unwrap_or_default()).no_encryption(no_encryption)),
    }
}
