//! One line of a session, reduced to what a merge needs.

use std::fmt;
use std::str::FromStr;

use pwarc_core::Digest;
use pwarc_core::json::Json;
use serde::{Deserialize, Serialize};

/// The first half of a SHA-256 digest. It prints as 32 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Hash(pub u128);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Digest::of(bytes).into()
    }
}

impl From<Digest> for Hash {
    fn from(digest: Digest) -> Self {
        Self(u128::from_be_bytes(std::array::from_fn(|index| digest.as_bytes()[index])))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Hash {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(text, 16).ok().filter(|_| digits).map(Self).ok_or("expected 32 hex digits")
    }
}

impl TryFrom<String> for Hash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

/// An entry's id in 16 bytes: the id itself, padded with zeros, or the start of a longer one and part of its digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub [u8; 16]);

impl Id {
    /// The id of an entry that has none, and the parent of a root.
    pub const NONE: Self = Self([0; 16]);

    pub fn new(id: &[u8]) -> Self {
        let mut short = [0; 16];
        if matches!(id.len(), 1..=16) && id.iter().all(u8::is_ascii_graphic) {
            short[..id.len()].copy_from_slice(id);
        } else {
            let digits = Digest::of(id).to_string();
            let start = id.iter().take(6).take_while(|byte| byte.is_ascii_graphic());
            short.iter_mut().zip(start.chain(digits.as_bytes())).for_each(|(slot, byte)| *slot = *byte);
        }
        Self(short)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

/// One version of one entry: its id, and the hash of its line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mark {
    pub id: Id,
    pub hash: Hash,
}

/// A line of a session other than its header.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<'a> {
    /// Its bytes, without the line end.
    pub line: &'a [u8],
    pub mark: Mark,
    pub parent: Id,
    /// Its timestamp, in milliseconds since 1970.
    pub time: i64,
    /// Its line in the file that it came from, counted from 1.
    pub number: u32,
    /// Whether it adds to the conversation.
    pub content: bool,
    /// Whether it has the role `hookMessage`, which version 3 calls `custom`. Its hash is that of the newer form.
    pub old_role: bool,
}

/// Gives a message its role of version 3, as Pi's migration does.
pub(super) fn rename_role(json: &mut Json<'_>) {
    let role = json.get_mut("message").and_then(|message| message.get_mut("role"));
    if let Some(role) = role.filter(|role| **role == "hookMessage") {
        *role = "custom".into();
    }
}
