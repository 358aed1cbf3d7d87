//! Reading shards from a source that may be cut short or have unreadable sectors.

use std::io;

use pwarc_core::{Control, Crc32, Digest, Hasher, ReadAt, Span};

use super::layout::Layout;
use crate::Result;

/// How much one read takes where shards are read in order. Every shard size divides it.
pub(super) const CHUNK: u64 = 256 << 10;

/// Fills `buffer` from `offset`, and says whether all of it was there. What is cut off or lies on a bad sector is left
/// as zeros. Any other failure to read is an error, because it says nothing about the stored bytes.
pub(super) fn read_or_zero(source: &dyn ReadAt, buffer: &mut [u8], offset: u64) -> io::Result<bool> {
    const SECTOR: usize = 512;
    let mut filled = 0;
    let mut complete = true;
    while filled < buffer.len() {
        let position = offset + filled as u64;
        // After a bad sector, go on in small steps so as to lose nothing that can still be read.
        let sector_end = buffer.len().min(filled + SECTOR - position as usize % SECTOR);
        let end = if complete { buffer.len() } else { sector_end };
        match source.read_at(&mut buffer[filled..end], position) {
            Ok(0) => {
                buffer[filled..].fill(0);
                return Ok(false);
            }
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if !is_bad_sector(&error) => return Err(error),
            Err(_) if complete => complete = false,
            Err(_) => {
                buffer[filled..end].fill(0);
                filled = end;
            }
        }
    }
    Ok(complete)
}

/// Whether the disk itself reported that it cannot read the data.
fn is_bad_sector(error: &io::Error) -> bool {
    // These are ERROR_CRC on Windows, and EIO elsewhere.
    const CODE: i32 = if cfg!(windows) { 23 } else { 5 };
    pwarc_core::os_code(error) == Some(CODE)
}

/// Reads one shard of the protected file into `buffer`, padded with zeros.
pub(super) fn read_shard(data: &dyn ReadAt, layout: &Layout, shard: u64, buffer: &mut [u8]) -> io::Result<bool> {
    let (bytes, padding) = buffer.split_at_mut(layout.bytes_in(shard));
    padding.fill(0);
    read_or_zero(data, bytes, shard * layout.shard_size)
}

/// The checksums of a file, as far as its layout reaches.
pub(super) struct Scan {
    pub digest: Digest,
    /// The CRC-32 of each shard, with its padding.
    pub checksums: Vec<u32>,
    /// Whether every byte could be read.
    pub complete: bool,
}

/// Reads a file once, from start to end. It stops early at the shard in which the file ends.
pub(super) fn scan(data: &dyn ReadAt, layout: &Layout, control: &Control) -> Result<Scan> {
    let shard_size = layout.shard_size as usize;
    let present = data.size()?.next_multiple_of(layout.shard_size).min(layout.file_len);
    let mut hasher = Hasher::new();
    let mut checksums = Vec::new();
    let mut complete = present == layout.file_len;
    let mut buffer = Vec::new();
    for span in Span::first(present).chunks(CHUNK) {
        buffer.resize(span.len() as usize, 0);
        complete &= read_or_zero(data, &mut buffer, span.start())?;
        hasher.update(&buffer);
        buffer.resize(buffer.len().next_multiple_of(shard_size), 0);
        checksums.extend(buffer.chunks(shard_size).map(Crc32::of));
        control.advance(span.len())?;
    }
    if layout.file_len == 0 {
        checksums.push(Crc32::of(&vec![0; shard_size]));
    }
    Ok(Scan { digest: hasher.finish(), checksums, complete })
}

/// A file that lost its first `lost` bytes, with zeros in their place so that the rest stands where it used to.
pub(super) struct Realigned<'a> {
    pub data: &'a dyn ReadAt,
    pub lost: u64,
}

impl ReadAt for Realigned<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.lost {
            return self.data.read_at(buffer, offset - self.lost);
        }
        let len = (self.lost - offset).min(buffer.len() as u64) as usize;
        buffer[..len].fill(0);
        Ok(len)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.data.size()? + self.lost)
    }
}
