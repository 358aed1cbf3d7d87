//! Encrypting, and reading back without a secret key.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::io::{self, Write};

use age::EncryptError;
use age::stream::StreamWriter;
use age_core::format::{FileKey, Stanza};
use pwarc_core::{Control, Crc32, HashWriter, ReadAt, Span};

use super::keys::Recipients;
use super::read::Decrypted;
use super::unlock::KnownKey;
use crate::{Error, ErrorKind, Result};

/// `plain` encrypted for `recipients`, once it has been read back.
///
/// # Errors
/// As for [`Encryptor::new`].
pub fn encrypt(plain: &[u8], recipients: &Recipients) -> Result<Vec<u8>> {
    let mut encryptor = Encryptor::new(Vec::new(), recipients)?;
    encryptor.write_all(plain)?;
    let (encrypted, receipt) = encryptor.finish()?;
    receipt.verify(&encrypted, &Control::new())?;
    Ok(encrypted)
}

/// Encrypts what is written to it. The output is whole only after [`finish`](Self::finish).
pub struct Encryptor<W: Write> {
    stream: HashWriter<StreamWriter<W>, Crc32>,
    key: KnownKey,
}

impl<W: Write> Encryptor<W> {
    /// Writes the header to `out`.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] if there is no recipient or post-quantum and X25519 ones are mixed, and those of `out`.
    pub fn new(out: W, recipients: &Recipients) -> Result<Self> {
        let file_key = OnceCell::new();
        let watched: Vec<_> =
            recipients.0.iter().map(|key| Watched { key: key.as_age(), file_key: &file_key }).collect();
        let encryptor = age::Encryptor::with_recipients(watched.iter().map(|key| key as _)).map_err(explain)?;
        let key = file_key.into_inner().ok_or_else(|| explain(EncryptError::MissingRecipients))?;
        Ok(Self { stream: HashWriter::with(encryptor.wrap_output(out)?, Crc32::new()), key })
    }

    /// Writes the last chunk, and gives back the output with the means to check it.
    ///
    /// # Errors
    /// Those of the output.
    pub fn finish(self) -> Result<(W, Receipt)> {
        let receipt = Receipt { key: self.key, len: self.stream.written(), crc: self.stream.hasher().finish() };
        Ok((self.stream.into_inner().finish()?, receipt))
    }
}

impl<W: Write> Write for Encryptor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Lets the writer of one file read it back. It holds that file's own key, which is wiped when it is dropped.
pub struct Receipt {
    key: KnownKey,
    len: u64,
    crc: u32,
}

impl Receipt {
    /// Decrypts all of `stored`, and compares it with what was written. It gives the plain text, for further checks.
    ///
    /// # Errors
    /// [`ErrorKind::Damaged`] if it differs, and those of reading.
    pub fn verify<S: ReadAt>(&self, stored: S, control: &Control) -> Result<Decrypted<S>> {
        let plain = Decrypted::with_key(stored, self.key.duplicate())?;
        let mut crc = Crc32::new();
        for span in Span::first(plain.size()?).chunks(1 << 20) {
            control.check()?;
            crc.update(&plain.read_span(span)?);
        }
        if plain.size()? != self.len || crc.finish() != self.crc {
            return Err(Error::new(ErrorKind::Damaged, "the encrypted file does not read back as it was written"));
        }
        Ok(plain)
    }
}

/// A recipient that keeps a copy of the file key which it is asked to wrap.
struct Watched<'a> {
    key: &'a dyn age::Recipient,
    file_key: &'a OnceCell<KnownKey>,
}

impl age::Recipient for Watched<'_> {
    fn wrap_file_key(&self, file_key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), EncryptError> {
        self.file_key.get_or_init(|| KnownKey::copy_of(file_key));
        self.key.wrap_file_key(file_key)
    }
}

fn explain(error: EncryptError) -> Error {
    let message = match error {
        EncryptError::Io(error) => return error.into(),
        EncryptError::MissingRecipients => "there is no public key to encrypt for".to_owned(),
        EncryptError::IncompatibleRecipients { .. } => {
            "one file cannot be encrypted for both post-quantum keys (age1pq1...) and X25519 keys (age1...)".to_owned()
        }
        other => other.to_string(),
    };
    Error::new(ErrorKind::Invalid, message)
}
