//! The bytes around the blocks: head, footer, and the compressed indexes of version 2.

use std::io::{self, BufReader};

use pwarc_codec::{Brotli, Codec, decode_to_vec};
use pwarc_core::json::Object;
use pwarc_core::{ByteReader, Digest, ReadAt, Span, SpanReader};

use crate::entry::{digest, number};
use crate::{Error, ErrorKind, Limits, Result};

pub(crate) const HEAD: &[u8] = b"PWARC1\n";
const TAIL: &[u8] = b"WARC";
const FOOTER_LEN: u64 = 8;
/// Stands before each index of version 2, so that salvage can find it.
pub(crate) const INDEX_MARK: &[u8] = b"\nPWARC-INDEX\n";

/// Whether `source` ends or starts like a package, sound or not.
///
/// # Errors
/// If it cannot be read.
pub fn is_package(source: &(impl ReadAt + ?Sized)) -> io::Result<bool> {
    let whole = Span::first(source.size()?);
    let holds =
        |span: Option<Span>, bytes| span.map_or(Ok(false), |span| source.read_span(span).map(|read| read == bytes));
    Ok(holds(whole.split_last(TAIL.len() as u64).ok().map(|parts| parts.1), TAIL)?
        || holds(whole.split_first(HEAD.len() as u64).ok().map(|parts| parts.0), HEAD)?)
}

/// The manifest's bytes, and the span between the head and the manifest.
pub(crate) fn read_manifest(source: &impl ReadAt, limits: &Limits) -> Result<(Vec<u8>, Span)> {
    let whole = Span::first(source.size()?);
    let parts = whole.split_first(HEAD.len() as u64).and_then(|(_, rest)| rest.split_last(FOOTER_LEN)).ok();
    let footer = parts.map(|(_, footer)| source.read_span(footer)).transpose()?.unwrap_or_default();
    let Some((body, _)) = parts.filter(|_| footer.ends_with(TAIL)) else {
        return Err(if is_package(source)? {
            Error::manifest("the footer is missing: the package is cut short, or has bytes after its end")
        } else {
            let why = if whole.is_empty() { "it is empty" } else { "it has neither the head nor the footer of one" };
            Error::new(ErrorKind::NotAPackage, format!("not a .pwarc package: {why}"))
        });
    };
    let len = u64::from(ByteReader::new(&footer).u32()?);
    let Some((blocks, manifest)) = body.split_last(len).ok().filter(|_| len > 0) else {
        let room = body.len();
        return Err(Error::manifest(format!(
            "the footer gives a manifest length of {len}, in a file with room for {room}"
        )));
    };
    limits.manifest.check(len)?;
    Ok((source.read_span(manifest)?, blocks))
}

pub(crate) fn footer(manifest: &str, limits: &Limits) -> Result<Vec<u8>> {
    let len = limits.manifest.check(manifest.len() as u64)? as u32;
    Ok([&len.to_le_bytes(), TAIL].concat())
}

/// The `index` object of a version 2 manifest.
pub(crate) fn describe_index(stored: Span, index: &str) -> Object<'static> {
    Object::new()
        .with("offset", stored.start())
        .with("storedSize", stored.len())
        .with("size", index.len())
        .with("sha256", Digest::of(index.as_bytes()).to_string())
}

/// The index that `description` points to within `body`, checked, and the span before it.
pub(crate) fn read_index(
    source: &impl ReadAt,
    description: &Object<'_>,
    body: Span,
    limits: &Limits,
) -> Result<(Vec<u8>, Span)> {
    let stored = Span::new(number(description, "offset")?, number(description, "storedSize")?)?.within(body)?;
    let size = limits.manifest.check(number(description, "size")?)?;
    let block = BufReader::with_capacity(stored.len().min(1 << 20) as usize, SpanReader::new(source, stored));
    let index = decode_to_vec(&mut *Brotli.decoder()?, block, size).map_err(|error| match Error::from(error) {
        error if error.kind() == ErrorKind::Damaged => {
            Error::manifest(format!("the manifest's index is damaged: {error}"))
        }
        error => error,
    })?;
    if Digest::of(&index) != digest(description)? {
        return Err(Error::manifest("the manifest's index does not match its checksum"));
    }
    Ok((index, body.split_first(stored.relative_to(body)?.start())?.0))
}
