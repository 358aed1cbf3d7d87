//! Getting the key of one file out of its header.
//!
//! An age header holds one stanza for each recipient, and every stanza wraps the same random file key. Once that key is
//! known, further readers of the file need no public-key cryptography.

use std::cell::RefCell;
use std::io::{self, BufRead};

use age::DecryptError;
use age::secrecy::ExposeSecret;
use age::stream::StreamReader;
use age_core::format::{FileKey, Stanza};

use super::keys::{Identity, SecretKey};
use crate::{Error, ErrorKind, Result};

/// The key of one file, as an identity that opens it at once.
pub(super) struct KnownKey(FileKey);

impl KnownKey {
    pub fn copy_of(key: &FileKey) -> Self {
        Self(FileKey::init_with_mut(|copy| *copy = *key.expose_secret()))
    }

    pub fn duplicate(&self) -> Self {
        Self::copy_of(&self.0)
    }
}

impl age::Identity for KnownKey {
    fn unwrap_stanza(&self, _: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        Some(Ok(self.duplicate().0))
    }
}

/// What the user's keys found in a header.
#[derive(Default)]
pub(super) struct Unlocked {
    pub file_key: Option<KnownKey>,
    /// The user's keys that the file is encrypted for.
    pub matching: Vec<SecretKey>,
    /// Whether it is also encrypted for keys that the user does not hold.
    pub has_other_recipients: bool,
}

/// The user's keys, as an identity that takes notes on the header that it opens.
pub(super) struct Unlocker<'a> {
    identity: &'a Identity,
    pub found: RefCell<Unlocked>,
}

impl<'a> Unlocker<'a> {
    pub fn new(identity: &'a Identity) -> Result<Self> {
        if identity.0.is_empty() {
            return Err(Error::new(ErrorKind::MissingKey, "it is encrypted, and no secret key was given"));
        }
        Ok(Self { identity, found: RefCell::default() })
    }
}

impl age::Identity for Unlocker<'_> {
    fn unwrap_stanza(&self, stanza: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        self.unwrap_stanzas(std::slice::from_ref(stanza))
    }

    fn unwrap_stanzas(&self, stanzas: &[Stanza]) -> Option<Result<FileKey, DecryptError>> {
        let mut found = Unlocked::default();
        // Writers add a meaningless "grease" stanza to keep readers tolerant of kinds that they do not know.
        for stanza in stanzas.iter().filter(|stanza| !stanza.tag.ends_with("-grease")) {
            match self.identity.0.iter().find_map(|key| Some((key, key.as_age().unwrap_stanza(stanza)?))) {
                Some((key, Ok(file_key))) => {
                    found.file_key = Some(KnownKey(file_key));
                    found.matching.push(key.clone());
                }
                Some((_, Err(error))) => return Some(Err(error)),
                None => found.has_other_recipients = true,
            }
        }
        let file_key = found.file_key.as_ref()?.duplicate().0;
        self.found.replace(found);
        Some(Ok(file_key))
    }
}

/// Reads the header at the start of `input`, and gives a reader of the plain text after it.
pub(super) fn open<R: BufRead>(input: R, identity: &dyn age::Identity) -> Result<StreamReader<R>> {
    let decryptor = age::Decryptor::new_buffered(input).map_err(explain)?;
    if decryptor.is_scrypt() {
        let message = "it is encrypted with a passphrase and not with a key, so decrypt it with the age program";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    decryptor.decrypt(std::iter::once(identity)).map_err(explain)
}

fn explain(error: DecryptError) -> Error {
    match error {
        DecryptError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => error.into(),
        DecryptError::NoMatchingKeys => Error::new(
            ErrorKind::WrongKey,
            "the secret key does not open it: it was encrypted for another key, or its first bytes have changed",
        ),
        DecryptError::UnknownFormat => {
            Error::new(ErrorKind::Unsupported, "it is encrypted in an unknown version of the age format")
        }
        _ => Error::new(ErrorKind::Damaged, "the header of the encrypted file is damaged or cut short"),
    }
}
