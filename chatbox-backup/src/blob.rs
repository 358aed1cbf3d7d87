//! Images, attachments and other content that chats refer to by a storage key.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use pwarc_core::json::Text;
use pwarc_core::{Digest, Hasher};

use crate::error::{Error, Result};

/// The content of a storage key. The app keeps each as a string; this is that string, decoded.
///
/// ```
/// use chatbox_backup::Blob;
///
/// let blob = Blob::from_stored("data:Image/GIF;base64,R0lG\nODlh").unwrap();
/// assert_eq!(blob.as_bytes(), b"GIF89a");
/// assert_eq!(blob.to_stored(), "data:image/gif;base64,R0lGODlh");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Blob {
    /// Any string that is not a base64 data URL.
    Text(String),
    /// A base64 data URL.
    Data {
        /// Such as `image/png`.
        mime_type: String,
        /// The decoded payload.
        bytes: Vec<u8>,
    },
}

impl Blob {
    /// Decodes a string as the app stores it. `None` for a data URL whose base64 is broken.
    pub fn from_stored(stored: &str) -> Option<Self> {
        const LENIENT: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new()
                .with_decode_padding_mode(DecodePaddingMode::Indifferent)
                .with_decode_allow_trailing_bits(true),
        );
        let Some((mime_type, payload)) = split_data_url(stored) else { return Some(Self::Text(stored.to_owned())) };
        let bytes = LENIENT.decode(payload).or_else(|_| LENIENT.decode(payload.replace(char::is_whitespace, "")));
        Some(Self::Data { mime_type, bytes: bytes.ok()? })
    }

    /// The string that the app stores.
    pub fn to_stored(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Data { mime_type, bytes } => {
                let mut url = format!("data:{mime_type};base64,");
                STANDARD.encode_string(bytes, &mut url);
                url
            }
        }
    }

    /// The text as UTF-8, or the decoded payload.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Data { bytes, .. } => bytes,
        }
    }

    /// The type of a data URL. Text has none.
    pub fn mime_type(&self) -> Option<&str> {
        if let Self::Data { mime_type, .. } = self { Some(mime_type) } else { None }
    }

    /// A data URL if there is a `mime_type`, and otherwise text.
    pub(crate) fn from_parts(mime_type: Option<String>, bytes: Vec<u8>) -> Result<Self> {
        match mime_type {
            Some(mime_type) => Ok(Self::Data { mime_type, bytes }),
            None => String::from_utf8(bytes).map(Self::Text).map_err(Error::damaged),
        }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into_bytes(),
            Self::Data { bytes, .. } => bytes,
        }
    }

    /// A digest of the type and the bytes, by which blobs are compared.
    pub(crate) fn identity(&self) -> Digest {
        identity(self.mime_type(), Digest::of(self.as_bytes()))
    }

    /// The file extension for this content. `hint` is the type that the reference states, which is used for text.
    pub(crate) fn extension(&self, hint: Option<&str>, filename: Option<&str>) -> String {
        let fallback = if self.mime_type().is_some() { "bin" } else { "txt" };
        extension(self.mime_type().or(hint).unwrap_or("text/plain"), filename).unwrap_or_else(|| fallback.to_owned())
    }
}

fn split_data_url(stored: &str) -> Option<(String, &str)> {
    let (scheme, rest) = stored.split_at_checked(5)?;
    let (header, payload) = scheme.eq_ignore_ascii_case("data:").then(|| rest.split_once(','))??;
    let (types, encoding) = header.rsplit_once(';')?;
    let mime_type =
        types.split(';').next().filter(|mime| !mime.is_empty() && encoding.eq_ignore_ascii_case("base64"))?;
    Some((mime_type.to_lowercase(), payload))
}

/// Computes [`Blob::identity`] without the bytes, from their digest and their type.
pub(crate) fn identity(mime_type: Option<&str>, content: Digest) -> Digest {
    let mut hasher = Hasher::new();
    hasher.update(content.as_bytes());
    hasher.update(mime_type.unwrap_or_default().as_bytes());
    hasher.finish()
}

fn extension(mime_type: &str, filename: Option<&str>) -> Option<String> {
    let known = match mime_type.strip_prefix("application/vnd.openxmlformats-officedocument.").unwrap_or(mime_type) {
        "application/json" => "json",
        "application/pdf" => "pdf",
        "application/zip" => "zip",
        "image/gif" => "gif",
        "image/jpeg" => "jpg",
        "image/png" => "png",
        "image/svg+xml" => "svg",
        "image/webp" => "webp",
        "text/html" => "html",
        "text/markdown" => "md",
        "text/plain" => "txt",
        "wordprocessingml.document" => "docx",
        "presentationml.presentation" => "pptx",
        "spreadsheetml.sheet" => "xlsx",
        _ => {
            let suffix = filename?.rsplit_once('.')?.1.to_ascii_lowercase();
            let plain = (1..=10).contains(&suffix.len()) && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric());
            return plain.then_some(suffix);
        }
    };
    Some(known.to_owned())
}

/// Chooses the storage key for a blob, since `key` may already hold other content. Also returns whether the blob still
/// has to be written under the chosen key.
///
/// `held` gives the identity of the blob that a key holds, if any. A new key is derived from the old key and the
/// content, so the same collision always gives the same key, and a second import changes nothing.
pub(crate) fn plan_key(
    key: &Text<'_>,
    identity: Digest,
    mut held: impl FnMut(&Text<'_>) -> Result<Option<Digest>>,
) -> Result<(Text<'static>, bool)> {
    let prefixes = ["picture:", "file:", "link:", "parseFile-", "parseUrl-"];
    let prefix = prefixes.into_iter().find(|prefix| key.spelling().starts_with(prefix)).unwrap_or("resource:");
    let mut candidate = key.clone().into_owned();
    loop {
        match held(&candidate)? {
            None => return Ok((candidate, true)),
            Some(other) if other == identity => return Ok((candidate, false)),
            Some(_) => {
                let digest = Digest::of(&[identity.as_bytes(), &*candidate.to_wtf8()].concat());
                candidate = format!("{prefix}imported:{}", uuid(&digest.to_string())).into();
            }
        }
    }
}

/// A version 4 UUID from 32 or more hex digits.
pub(crate) fn uuid(hex: &str) -> String {
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
