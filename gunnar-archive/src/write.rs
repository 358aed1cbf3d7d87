//! Writes an archive.
//!
//! This takes two passes over the payloads. The first computes the segment digests, which go into the table. The second
//! computes the trailer digest, which covers the table and then the payloads.

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use pwarc_core::fs::AtomicFile;
use pwarc_core::{Control, Crc32, Digest, Hasher, Span, SpanReader, copy_hashing};

use crate::error::{Result, refuse};
use crate::finding::Finding;
use crate::header::{ArchiveHeader, PREFIX_BYTES, Role, Segment, Table};
use crate::payload;
use crate::store::State;
use crate::view::View;

/// What a cut or a fold wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArchiveOutReceipt {
    /// The pack offset where the archive begins; 0 for a full one.
    pub from_generation: u64,
    /// The pack offset where it ends, and where the next increment begins.
    pub to_generation: u64,
    /// The length of all payloads, the logs included.
    pub bytes_out: u64,
    /// The archive's table.
    pub segments: Vec<Segment>,
    /// The trailer: the SHA-256 digest of all but the file's last 32 bytes.
    pub file_sha256: [u8; 32],
    /// What was odd about the source.
    pub findings: Vec<Finding>,
}

impl ArchiveOutReceipt {
    /// Whether the archive has no payload at all. An increment without new pushes still carries the logs.
    pub fn is_empty(&self) -> bool {
        self.bytes_out == 0
    }
}

/// An archive that is about to be written.
pub(crate) struct Draft {
    /// What messages call the store or chain that it is made from.
    source_name: String,
    table: Table,
    payloads: View,
    findings: Vec<Finding>,
}

impl Draft {
    /// The archive of `state` and of `pack` from the offset `from` on.
    pub fn new(store: &str, state: &State, pack: &View, from: u64, findings: Vec<Finding>) -> Result<Self> {
        // Read the start of the pack once and keep it. The fingerprint and the payload then agree even if a push is
        // still filling a gap there.
        let head = pack.head(PREFIX_BYTES)?;
        let fingerprint = Digest::of(&head).into();
        let head_span = Span::first(head.len() as u64);
        let mut pinned = View::new(Arc::new(head), head_span);
        pinned.append(pack.slice(head_span.end(), u64::MAX));
        let new = pinned.slice(from, u64::MAX);

        let mut segments = Vec::new();
        let mut payloads = View::default();
        for role in Role::ALL {
            let bytes = if role == Role::Pack { Some(&new) } else { state.trimmed(role) };
            let from_offset = if role == Role::Pack { from } else { 0 };
            if let Some(bytes) = bytes {
                segments.push(Segment { name: role.path(store), from_offset, len: bytes.len(), sha256: [0; 32] });
                payloads.append(bytes.clone());
            }
        }
        let table = Table::new(ArchiveHeader::new(from, pack.len(), fingerprint, segments), &state.name)?;
        Ok(Self { source_name: state.name.clone(), table, payloads, findings })
    }

    /// Writes to an output that cannot seek, by reading the source twice. If the source changes in between, no trailer
    /// is written, so no reader will accept the output.
    pub fn stream(mut self, out: &mut dyn Write, control: &Control) -> Result<ArchiveOutReceipt> {
        control.begin("archiving", self.table.payload_len().saturating_mul(2));
        let first_crc = self.digest_segments(&mut |_| Ok(()), control)?;
        out.write_all(&self.table.encode())?;
        let trailer = self.digest_trailer(
            &mut self.payloads.reader(),
            first_crc,
            &mut |bytes| Ok(out.write_all(bytes)?),
            control,
        )?;
        out.write_all(trailer.as_bytes())?;
        Ok(self.receipt(trailer))
    }

    /// Writes to a file. The first pass writes the payloads, and the second reads them back from that file.
    pub fn save(mut self, mut out: AtomicFile, control: &Control) -> Result<ArchiveOutReceipt> {
        control.begin("archiving", self.table.payload_len().saturating_mul(2));
        let payloads = Span::new(self.table.header.payload_start, self.table.payload_len())?;
        out.seek(SeekFrom::Start(payloads.start()))?;
        let first_crc = self.digest_segments(&mut |bytes| Ok(out.write_all(bytes)?), control)?;
        let trailer =
            self.digest_trailer(&mut SpanReader::new(out.file(), payloads), first_crc, &mut |_| Ok(()), control)?;
        out.write_all(trailer.as_bytes())?;
        out.rewind()?;
        out.write_all(&self.table.encode())?;
        out.commit()?;
        Ok(self.receipt(trailer))
    }

    /// The first pass: fills in the segment digests, and passes the payloads to `sink`. Returns their CRC-32.
    fn digest_segments(&mut self, sink: &mut dyn FnMut(&[u8]) -> Result<()>, control: &Control) -> Result<u32> {
        let mut offset = 0;
        let mut checksum = Crc32::new();
        let mut sink = |bytes: &[u8]| sink(bytes).map(|()| checksum.update(bytes));
        for segment in &mut self.table.header.segments {
            let payload = self.payloads.slice(offset, offset + segment.len);
            segment.sha256 = payload::digest(&payload, &mut sink, control)?.into();
            offset += segment.len;
        }
        Ok(checksum.finish())
    }

    /// The second pass: computes the trailer digest, and passes `payloads` to `sink`. It fails unless they have the
    /// CRC-32 of the first pass, which is far cheaper than computing the segment digests again.
    fn digest_trailer(
        &self,
        payloads: &mut dyn Read,
        first_crc: u32,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
        control: &Control,
    ) -> Result<Digest> {
        let mut trailer = Hasher::new();
        let mut checksum = Crc32::new();
        let mut sink = |bytes: &[u8]| sink(bytes).map(|()| checksum.update(bytes));
        trailer.update(&self.table.encode());
        let complete = copy_hashing(payloads, self.table.payload_len(), &mut [&mut trailer], &mut sink, control)?;
        if !complete || checksum.finish() != first_crc {
            refuse!(Changed, "the bytes of {} changed while they were being archived; try again", self.source_name);
        }
        Ok(trailer.finish())
    }

    fn receipt(self, trailer: Digest) -> ArchiveOutReceipt {
        ArchiveOutReceipt {
            from_generation: self.table.header.from_generation,
            to_generation: self.table.header.to_generation,
            bytes_out: self.table.payload_len(),
            segments: self.table.header.segments,
            file_sha256: trailer.into(),
            findings: self.findings,
        }
    }
}
