//! The bytes around the blocks: the head, the footer, and the compressed indexes of version 2.

use std::io;

use pwarc_codec::{Brotli, Codec, decode_to_vec};
use pwarc_core::json::Object;
use pwarc_core::{ByteReader, Digest, ReadAt, Span};

use crate::fields::{digest, number};
use crate::source::read_span;
use crate::{Error, ErrorKind, Limits, Result};

/// The first bytes of a package.
pub(crate) const HEAD: &[u8] = b"PWARC1\n";
/// The last bytes of a package.
const SIGNATURE: &[u8] = b"WARC";
/// The footer is the manifest's length in four bytes, and then the signature.
const FOOTER_LEN: u64 = 8;
/// These bytes stand before each index of version 2, so that salvage can find it.
pub(crate) const INDEX_MARK: &[u8] = b"\nPWARC-INDEX\n";

/// How much of a package's end the first read takes. It holds the manifest of about 400 entries in version 1, and the
/// index of about 2,000 in version 2.
const TAIL_LEN: u64 = 128 << 10;

/// Whether `source` ends or starts like a package, sound or not.
///
/// # Errors
/// If it cannot be read.
pub fn is_package(source: &(impl ReadAt + ?Sized)) -> io::Result<bool> {
    let whole = Span::first(source.size()?);
    if let Ok((_, end)) = whole.split_last(SIGNATURE.len() as u64)
        && read_span(source, end)? == SIGNATURE
    {
        return Ok(true);
    }
    match whole.split_first(HEAD.len() as u64) {
        Ok((start, _)) => Ok(read_span(source, start)? == HEAD),
        Err(_) => Ok(false),
    }
}

/// The footer that follows `manifest`.
pub(crate) fn footer(manifest: &str, limits: &Limits) -> Result<Vec<u8>> {
    let len = limits.manifest.check(manifest.len() as u64)? as u32;
    Ok([&len.to_le_bytes(), SIGNATURE].concat())
}

/// Where an index of version 2 is stored, and what it must decode to.
pub(crate) struct IndexPlace {
    pub stored: Span,
    /// The length of its text.
    pub size: u64,
    /// The digest of its text.
    pub sha256: Digest,
}

impl IndexPlace {
    /// Parses the `index` object of a manifest.
    pub fn parse(description: &Object<'_>) -> Result<Self> {
        Ok(Self {
            stored: Span::new(number(description, "offset")?, number(description, "storedSize")?)?,
            size: number(description, "size")?,
            sha256: digest(description)?,
        })
    }

    /// The `index` object of a manifest.
    pub fn describe(&self) -> Object<'static> {
        Object::new()
            .with("offset", self.stored.start())
            .with("storedSize", self.stored.len())
            .with("size", self.size)
            .with("sha256", self.sha256.to_string())
    }

    /// The text of the index, checked against its size and hash. `fetch` gives the bytes of a span within `body`.
    pub fn read(&self, body: Span, limits: &Limits, fetch: impl FnOnce(Span) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let stored = self.stored.within(body)?;
        let size = limits.manifest.check(self.size)?;
        // No encoder doubles its input, so a longer stream is refused before memory is spent on it.
        if stored.len() > 2 * size + 1024 {
            return Err(Error::manifest("the manifest's index is damaged: its stream is far longer than its content"));
        }
        let json = decode_to_vec(&mut *Brotli.decoder()?, &fetch(stored)?[..], size)
            .map_err(|error| Error::manifest(format!("the manifest's index is damaged: {error}")))?;
        if Digest::of(&json) != self.sha256 {
            return Err(Error::manifest("the manifest's index does not match its checksum"));
        }
        Ok(json)
    }
}

/// A manifest or an index, and the part of the package in which everything that it points to must lie.
pub(crate) struct Listing {
    pub json: Vec<u8>,
    pub body: Span,
}

/// The end of a package, fetched in one read. For most packages, opening them needs nothing else.
pub(crate) struct Tail<'a, S> {
    source: &'a S,
    span: Span,
    bytes: Vec<u8>,
}

impl<'a, S: ReadAt> Tail<'a, S> {
    pub fn fetch(source: &'a S) -> Result<Self> {
        let whole = Span::first(source.size()?);
        let (_, span) = whole.split_last(whole.len().min(TAIL_LEN))?;
        Ok(Self { source, span, bytes: read_span(source, span)? })
    }

    /// The bytes of `span`, from the tail if it holds them all.
    fn read(&self, span: Span) -> Result<Vec<u8>> {
        match span.relative_to(self.span) {
            Ok(inside) => Ok(inside.of(&self.bytes)?.to_vec()),
            Err(_) => Ok(read_span(self.source, span)?),
        }
    }

    pub fn manifest(&self, limits: &Limits) -> Result<Listing> {
        let size = self.span.end();
        if size < HEAD.len() as u64 + FOOTER_LEN || !self.bytes.ends_with(SIGNATURE) {
            return Err(if is_package(self.source)? {
                Error::manifest("the footer is missing: the package is cut short, or has bytes after its end")
            } else {
                let why = if size == 0 { "it is empty" } else { "it has neither the head nor the footer of one" };
                Error::new(ErrorKind::NotAPackage, format!("not a .pwarc package: {why}"))
            });
        }
        let (_, after_head) = Span::first(size).split_first(HEAD.len() as u64)?;
        let (inside, footer) = after_head.split_last(FOOTER_LEN)?;
        let len = u64::from(ByteReader::new(&self.read(footer)?).u32()?);
        if len == 0 || len > inside.len() {
            let room = inside.len();
            let message = format!("the footer gives a manifest length of {len}, in a file with room for {room}");
            return Err(Error::manifest(message));
        }
        let (body, manifest) = inside.split_last(limits.manifest.check(len)?)?;
        Ok(Listing { json: self.read(manifest)?, body })
    }

    /// The whole index, which is at `place` within `body`.
    pub fn index(&self, place: &IndexPlace, body: Span, limits: &Limits) -> Result<Listing> {
        let json = place.read(body, limits, |stored| self.read(stored))?;
        let (before_index, _) = body.split_first(place.stored.start() - body.start())?;
        Ok(Listing { json, body: before_index })
    }
}
