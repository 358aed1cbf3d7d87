//! Secret and public keys, and the files that hold them.

#![allow(deprecated, reason = "age discourages X25519 keys, but users who have one must be able to use it")]

use std::fmt;
use std::path::Path;

use age::secrecy::{ExposeSecret, SecretString};
use age::{pq, x25519};
use pwarc_core::fs::File;
use pwarc_core::{Control, Limit};

use crate::{Error, ErrorKind, Result};

const KEY_FILE: Limit = Limit::new("the size of a key file", 1 << 20);

#[derive(Clone)]
pub(super) enum SecretKey {
    PostQuantum(Box<pq::Identity>),
    Classic(x25519::Identity),
}

impl SecretKey {
    fn parse(line: &str) -> Option<Self> {
        let line = line.to_ascii_uppercase();
        let post_quantum = line.parse().map(|key| Self::PostQuantum(Box::new(key)));
        post_quantum.or_else(|_| line.parse().map(Self::Classic)).ok()
    }

    pub fn to_public(&self) -> PublicKey {
        match self {
            Self::PostQuantum(key) => PublicKey::PostQuantum(Box::new(key.to_public())),
            Self::Classic(key) => PublicKey::Classic(key.to_public()),
        }
    }

    pub fn as_age(&self) -> &dyn age::Identity {
        match self {
            Self::PostQuantum(key) => &**key,
            Self::Classic(key) => key,
        }
    }

    fn to_text(&self) -> SecretString {
        match self {
            Self::PostQuantum(key) => key.to_string(),
            Self::Classic(key) => key.to_string(),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) enum PublicKey {
    PostQuantum(Box<pq::Recipient>),
    Classic(x25519::Recipient),
}

impl PublicKey {
    fn parse(line: &str) -> Option<Self> {
        let line = line.to_ascii_lowercase();
        let post_quantum = line.parse().map(|key| Self::PostQuantum(Box::new(key)));
        post_quantum.or_else(|_| line.parse().map(Self::Classic)).ok()
    }

    pub fn as_age(&self) -> &dyn age::Recipient {
        match self {
            Self::PostQuantum(key) => &**key,
            Self::Classic(key) => key,
        }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PostQuantum(key) => key.fmt(f),
            Self::Classic(key) => key.fmt(f),
        }
    }
}

/// Secret keys, any of which may open a file. The default holds none. No message and no `Debug` output shows a key.
#[derive(Clone, Default)]
pub struct Identity(pub(super) Vec<SecretKey>);

impl Identity {
    /// A new post-quantum key (ML-KEM-768 with X25519).
    pub fn generate() -> Self {
        Self(vec![SecretKey::PostQuantum(Box::new(pq::Identity::generate()))])
    }

    /// Parses an age identity file: one secret key a line, post-quantum or X25519. Blank lines and those that start
    /// with `#` are ignored.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] if it holds no key, or a line that is not one.
    pub fn parse(text: &str) -> Result<Self> {
        parse_lines(text, "secret", SecretKey::parse).map(Self)
    }

    /// Reads and [parses](Self::parse) a file.
    ///
    /// # Errors
    /// Those of reading and parsing.
    pub fn read(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        read_file(path.as_ref(), control, Self::parse)
    }

    /// Adds the keys of `other`.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The public keys that belong to these secret ones.
    pub fn recipients(&self) -> Recipients {
        Recipients(self.0.iter().map(SecretKey::to_public).collect())
    }

    /// The text of an identity file with these keys. Keep it secret.
    pub fn to_file_text(&self) -> String {
        let lines = |key: &SecretKey| format!("# public key: {}\n{}\n", key.to_public(), key.to_text().expose_secret());
        self.0.iter().map(lines).collect()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("keys", &self.0.len()).finish()
    }
}

/// Public keys, for each of which a file is encrypted. The default holds none. It prints as one key a line.
#[derive(Debug, Clone, Default)]
pub struct Recipients(pub(super) Vec<PublicKey>);

impl Recipients {
    /// Parses one public key a line, as [`Identity::parse`] does secret ones. A secret key stands for its public one.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] if it holds no key, or a line that is not one.
    pub fn parse(text: &str) -> Result<Self> {
        let parse = |line: &str| PublicKey::parse(line).or_else(|| Some(SecretKey::parse(line)?.to_public()));
        parse_lines(text, "public", parse).map(Self)
    }

    /// Reads and [parses](Self::parse) a file.
    ///
    /// # Errors
    /// Those of reading and parsing.
    pub fn read(path: impl AsRef<Path>, control: &Control) -> Result<Self> {
        read_file(path.as_ref(), control, Self::parse)
    }

    /// Adds those keys of `other` that are not here yet.
    pub fn extend(&mut self, other: Self) {
        for key in other.0 {
            let text = key.to_string();
            if self.0.iter().all(|known| known.to_string() != text) {
                self.0.push(key);
            }
        }
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Recipients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(PublicKey::to_string).collect::<Vec<_>>().join("\n"))
    }
}

fn read_file<T>(path: &Path, control: &Control, parse: fn(&str) -> Result<T>) -> Result<T> {
    let bytes = File::open(path, control)?.read_all(KEY_FILE)?;
    parse(&String::from_utf8_lossy(&bytes)).map_err(|error| error.about(path.display()))
}

fn parse_lines<K>(text: &str, wanted: &str, parse: impl Fn(&str) -> Option<K>) -> Result<Vec<K>> {
    let mut keys = Vec::new();
    for (index, line) in text.trim_start_matches('\u{FEFF}').lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some(key) = parse(line) else {
            // The line itself is never shown, since it may be a mistyped secret.
            let message = format!("line {} is not a {wanted} age key{}", index + 1, what_it_is_instead(line));
            return Err(Error::new(ErrorKind::Invalid, message));
        };
        keys.push(key);
    }
    if keys.is_empty() {
        return Err(Error::new(ErrorKind::Invalid, format!("it holds no {wanted} key")));
    }
    Ok(keys)
}

fn what_it_is_instead(line: &str) -> &'static str {
    if PublicKey::parse(line).is_some() {
        ": it is a public key, which can encrypt but not decrypt"
    } else if line.starts_with("age-encryption.org/") || line.starts_with("-----BEGIN AGE") {
        ": the file is itself encrypted, so decrypt it with the age program first"
    } else if line.starts_with("ssh-") || line.starts_with("-----BEGIN") || line.starts_with("AGE-PLUGIN-") {
        ": SSH keys and plugins are not supported"
    } else if line.contains('\0') {
        ": the file is not UTF-8 text"
    } else {
        ""
    }
}
