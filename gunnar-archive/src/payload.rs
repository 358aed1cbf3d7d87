//! The digests of payloads, taken while they are moved.

use std::io::Read;

use pwarc_core::{Control, Digest, Hasher, copy_hashing};

use crate::Result;
use crate::header::{Role, Table};
use crate::view::View;

/// The digests of an archive as it was read.
pub(crate) struct Digests {
    pub segments: Vec<Digest>,
    pub trailer: Digest,
}

/// Reads the payloads that `table` describes, hands them to `sink`, and takes both digests of each byte in one pass.
/// `None` if `payloads` ends early.
pub(crate) fn digest_all(
    table: &Table,
    payloads: &mut dyn Read,
    sink: &mut dyn FnMut(Role, &[u8]) -> Result<()>,
    control: &Control,
) -> Result<Option<Digests>> {
    let mut trailer = Hasher::new();
    let mut segments = Vec::new();
    trailer.update(&table.encode());
    for (role, segment) in table.segments() {
        let mut own = Hasher::new();
        if !copy_hashing(payloads, segment.len, &mut [&mut trailer, &mut own], &mut |bytes| sink(role, bytes), control)?
        {
            return Ok(None);
        }
        segments.push(own.finish());
    }
    Ok(Some(Digests { segments, trailer: trailer.finish() }))
}

/// Hands all of `bytes` to `sink`, and returns their digest.
pub(crate) fn digest(bytes: &View, sink: &mut dyn FnMut(&[u8]) -> Result<()>, control: &Control) -> Result<Digest> {
    let mut hasher = Hasher::new();
    copy_hashing(&mut bytes.reader(), bytes.len(), &mut [&mut hasher], sink, control)?;
    Ok(hasher.finish())
}
