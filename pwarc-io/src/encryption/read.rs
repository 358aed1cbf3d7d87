//! Reading an encrypted file at any offset.

use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};

use age::stream::StreamReader;
use pwarc_core::{ReadAt, Span};

use super::keys::{Identity, Recipients, SecretKey};
use super::unlock::{KnownKey, Unlocked, Unlocker, open};
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"age-encryption.org/";
const ARMOR_MAGIC: &[u8] = b"-----BEGIN AGE ENCRYPTED FILE-----";
/// age encrypts in chunks of this size, each of which is checked on its own.
const CHUNK: u64 = 64 << 10;
const TAG_LEN: u64 = 16;
const STORED_CHUNK: u64 = CHUNK + TAG_LEN;
/// This holds the header of a file for nine post-quantum recipients.
const USUAL_HEADER: u64 = 16 << 10;
const LONGEST_HEADER: u64 = 1 << 20;
/// A longer read is cut short at this length, which bounds the memory for its encrypted bytes.
const LONGEST_READ: u64 = 32 << 20;

/// Whether `source` starts like an age file.
///
/// # Errors
/// If it cannot be read.
pub fn is_encrypted(source: &(impl ReadAt + ?Sized)) -> io::Result<bool> {
    let start = read_start(&source, ARMOR_MAGIC.len() as u64)?;
    Ok(start.starts_with(MAGIC) || start == ARMOR_MAGIC)
}

/// The plain text of an encrypted stream, such as a pipe, that can be read only from start to end.
///
/// # Errors
/// As for [`Decrypted::new`]. Damage after the header is an error of the reader.
pub fn decrypt_stream<R: BufRead>(input: R, identity: &Identity) -> Result<impl Read + use<R>> {
    open(input, &Unlocker::new(identity)?)
}

fn read_start(source: &dyn ReadAt, len: u64) -> io::Result<Vec<u8>> {
    source.read_span(Span::first(source.size()?.min(len)))
}

/// The plain text of an age file.
///
/// Each read takes one read of the source, and gives only bytes that are authentic. Damage is an error of the kind
/// [`io::ErrorKind::InvalidData`], and costs the 64 KiB chunk that it is in.
pub struct Decrypted<S> {
    source: S,
    header: Vec<u8>,
    key: KnownKey,
    matching: Vec<SecretKey>,
    has_other_recipients: bool,
    stored_len: u64,
    plain_len: u64,
    zero_damage: bool,
}

impl<S: ReadAt> Decrypted<S> {
    /// Opens `source` with one of the keys of `identity`.
    ///
    /// # Errors
    /// [`ErrorKind::MissingKey`] if `identity` is empty, [`ErrorKind::WrongKey`] if none of its keys fits,
    /// [`ErrorKind::Damaged`] for a damaged header, [`ErrorKind::Unsupported`] for a passphrase or the text form of age,
    /// and those of reading.
    pub fn new(source: S, identity: &Identity) -> Result<Self> {
        let unlocker = Unlocker::new(identity)?;
        let header = read_header(&source, &unlocker)?;
        Self::with_header(source, header, unlocker.found.into_inner())
    }

    pub(super) fn with_key(source: S, key: KnownKey) -> Result<Self> {
        let header = read_header(&source, &key)?;
        Self::with_header(source, header, Unlocked { file_key: Some(key), ..Unlocked::default() })
    }

    fn with_header(source: S, header: Vec<u8>, unlocked: Unlocked) -> Result<Self> {
        let Unlocked { file_key, matching, has_other_recipients } = unlocked;
        let key = file_key.ok_or_else(|| Error::new(ErrorKind::WrongKey, "the secret key does not open it"))?;
        let stored_len = source.size()?;
        let payload = stored_len.saturating_sub(header.len() as u64);
        let plain_len = payload / STORED_CHUNK * CHUNK + (payload % STORED_CHUNK).saturating_sub(TAG_LEN);
        let this =
            Self { source, header, key, matching, has_other_recipients, stored_len, plain_len, zero_damage: false };
        if plain_len == 0 {
            // No read will ever look at this file's only chunk.
            let stored = this.source.read_span(this.stored_span(0, 0)?)?;
            let ended = this.reader(&stored, 0)?.read(&mut [0]);
            ended.map_err(|_| damaged(0, true))?;
        }
        Ok(this)
    }

    /// Makes damaged chunks read as zeros and not as errors, for salvaging an archive whose entries have checksums.
    #[must_use]
    pub fn with_damage_as_zeros(self) -> Self {
        Self { zero_damage: true, ..self }
    }

    /// The public keys that the file is encrypted for, to encrypt its successor with. A header does not show them, so
    /// this is `None` unless the identity holds the secret key of every one.
    pub fn recipients(&self) -> Option<Recipients> {
        (!self.has_other_recipients).then(|| Recipients(self.matching.iter().map(SecretKey::to_public).collect()))
    }

    /// The encrypted source.
    pub fn source(&self) -> &S {
        &self.source
    }

    /// The part of the source that holds the plain text from `start` to `end`.
    fn stored_span(&self, start: u64, end: u64) -> io::Result<Span> {
        let header_len = self.header.len() as u64;
        let from = header_len + start / CHUNK * STORED_CHUNK;
        let to = if end == self.plain_len { self.stored_len } else { header_len + end.div_ceil(CHUNK) * STORED_CHUNK };
        Ok(Span::new(from, to.min(self.stored_len).saturating_sub(from))?)
    }

    /// A reader of `stored`, which are the encrypted bytes from the start of chunk `first_chunk`.
    fn reader<'a>(&'a self, stored: &'a [u8], first_chunk: u64) -> Result<StreamReader<Excerpt<'a>>> {
        let stored_at = self.header.len() as u64 + first_chunk * STORED_CHUNK;
        open(Excerpt { header: &self.header, stored, stored_at, position: 0 }, &self.key)
    }
}

impl<S: ReadAt> ReadAt for Decrypted<S> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.plain_len.saturating_sub(offset).min(buffer.len() as u64).min(LONGEST_READ);
        if len == 0 {
            return Ok(0);
        }
        let end = offset + len;
        let stored = self.source.read_span(self.stored_span(offset, end)?)?;
        let mut reader = self.reader(&stored, offset / CHUNK)?;
        let mut position = offset;
        while position < end {
            let piece_end = (position + 1).next_multiple_of(CHUNK).min(end);
            let piece = &mut buffer[(position - offset) as usize..(piece_end - offset) as usize];
            // The reader works on memory, so each of its errors is damage.
            if read_in_chunk(&mut reader, piece, position, piece_end == self.plain_len).is_err() {
                if !self.zero_damage {
                    let is_last = position / CHUNK == (self.plain_len - 1) / CHUNK;
                    return Err(damaged(position, is_last).into());
                }
                piece.fill(0);
                reader = self.reader(&stored, offset / CHUNK)?;
            }
            position = piece_end;
        }
        Ok(len as usize)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.plain_len)
    }
}

impl<S> std::fmt::Debug for Decrypted<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Decrypted").field("len", &self.plain_len).finish_non_exhaustive()
    }
}

/// Fills `piece`, which lies within one chunk, from `position`.
fn read_in_chunk(reader: &mut (impl Read + Seek), piece: &mut [u8], position: u64, is_end: bool) -> io::Result<()> {
    // A seek straight to the start of a chunk makes age check the file's last chunk, which is not at hand.
    reader.seek(SeekFrom::Start(position | 1))?;
    reader.seek(SeekFrom::Start(position))?;
    reader.read_exact(piece)?;
    // Only a read past the end notices a file that was cut exactly between two chunks.
    if is_end && reader.read(&mut [0])? != 0 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(())
}

fn damaged(position: u64, is_last: bool) -> Error {
    let message = match is_last {
        true => "the encrypted file is cut short, or damaged at its end".to_owned(),
        false => format!("the encrypted file is damaged in the 64 KiB from byte {}", position / CHUNK * CHUNK),
    };
    Error::new(ErrorKind::Damaged, message)
}

/// The header of `source`, once `identity` has opened it.
fn read_header(source: &dyn ReadAt, identity: &dyn age::Identity) -> Result<Vec<u8>> {
    let attempt = |len| {
        let mut start = Cursor::new(read_start(source, len)?);
        if start.get_ref().starts_with(ARMOR_MAGIC) {
            let message = "it is encrypted in the text form of age (armor), so decrypt it with the age program";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        open(&mut start, identity)?;
        Ok(start.get_ref()[..start.position() as usize].to_vec())
    };
    match attempt(USUAL_HEADER) {
        Err(error) if error.kind() == ErrorKind::Damaged => attempt(LONGEST_HEADER),
        result => result,
    }
}

/// The two parts of an encrypted file that one read needs, at their places in the file. All else reads as its end.
struct Excerpt<'a> {
    header: &'a [u8],
    stored: &'a [u8],
    stored_at: u64,
    position: u64,
}

impl BufRead for Excerpt<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let rest = match self.position.checked_sub(self.stored_at) {
            Some(offset) => self.stored.get(offset as usize..),
            None => self.header.get(self.position as usize..),
        };
        Ok(rest.unwrap_or_default())
    }

    fn consume(&mut self, len: usize) {
        self.position += len as u64;
    }
}

impl Read for Excerpt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl Seek for Excerpt<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match to {
            SeekFrom::Start(offset) => self.position = offset,
            SeekFrom::Current(0) => {}
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(self.position)
    }
}
