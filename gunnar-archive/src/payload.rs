//! Computes the digests of payloads while they are copied.

use std::io::Read;

use pwarc_core::{Control, Digest, Hasher, copy_hashing};

use crate::error::Result;
use crate::header::{Role, Table};
use crate::view::View;

/// The digests of an archive as it was read.
pub(crate) struct Digests {
    pub segments: Vec<Digest>,
    pub trailer: Digest,
}

/// Reads the payloads that `table` describes and passes them to `sink`. The segment digests and the trailer digest are
/// computed in the same pass. Returns `None` if `payloads` ends early.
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
        let mut segment_hasher = Hasher::new();
        if !copy_hashing(
            payloads,
            segment.len,
            &mut [&mut trailer, &mut segment_hasher],
            &mut |bytes| sink(role, bytes),
            control,
        )? {
            return Ok(None);
        }
        segments.push(segment_hasher.finish());
    }
    Ok(Some(Digests { segments, trailer: trailer.finish() }))
}

/// Passes all of `bytes` to `sink`, and returns their digest.
pub(crate) fn digest(bytes: &View, sink: &mut dyn FnMut(&[u8]) -> Result<()>, control: &Control) -> Result<Digest> {
    let mut hasher = Hasher::new();
    copy_hashing(&mut bytes.reader(), bytes.len(), &mut [&mut hasher], sink, control)?;
    Ok(hasher.finish())
}
