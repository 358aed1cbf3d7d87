//! Blocks that leave out long stretches which the same entry has held before, such as an image that a session repeats.
//!
//! Such a block's codec is named with the suffix `+repeats`. It is stored as a table of the repeats, followed by a
//! stream of the plain codec that holds all its other bytes, the "literals". A repeat is a range of the literals of
//! this or an earlier block, so no repeat depends on another.

use std::io::Read;

use pwarc_core::{ByteReader, Span};

use crate::{Error, ErrorKind, Result};

/// The end of the codec name of a block with repeats.
pub(crate) const SUFFIX: &str = "+repeats";

/// No repeat is shorter. This bounds the table, and the work of decoding a block.
pub(crate) const SHORTEST_REPEAT: u64 = 4 << 10;

/// The stored length of one repeat: four numbers of 32 bits.
const RECORD_LEN: usize = 16;

/// The codec that compresses the literals of a block with the codec `name`.
pub(crate) fn plain_codec(name: &str) -> &str {
    name.strip_suffix(SUFFIX).unwrap_or(name)
}

/// A stretch of a block's content that is not stored again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Repeat {
    /// Where it starts in the block's content.
    pub start: u64,
    /// How many blocks earlier its bytes are stored. 0 is the block itself.
    pub blocks_back: usize,
    /// Its bytes among the literals of that block.
    pub source: Span,
}

impl Repeat {
    /// Where it ends in the block's content.
    pub fn end(&self) -> u64 {
        self.start + self.source.len()
    }
}

/// The stored form of `repeats`, which are in the order of their places.
pub(crate) fn write_table(repeats: &[Repeat]) -> Vec<u8> {
    // A block holds at most 256 MiB, so every number fits into 32 bits.
    let mut table = (repeats.len() as u32).to_le_bytes().to_vec();
    for repeat in repeats {
        for number in [repeat.start, repeat.source.len(), repeat.blocks_back as u64, repeat.source.start()] {
            table.extend((number as u32).to_le_bytes());
        }
    }
    table
}

/// Reads the table at the start of a block that is `stored_len` bytes long and holds `content_len` bytes.
pub(crate) fn read_table(input: &mut impl Read, stored_len: u64, content_len: u64) -> Result<Vec<Repeat>> {
    let too_long = || damaged("the table of repeats is too long for its block");
    let room = stored_len.checked_sub(4).ok_or_else(too_long)?;
    let mut count = [0; 4];
    input.read_exact(&mut count)?;
    let count = u64::from(u32::from_le_bytes(count));
    if count > room / RECORD_LEN as u64 || count > content_len / SHORTEST_REPEAT {
        return Err(too_long());
    }
    let mut table = vec![0; count as usize * RECORD_LEN];
    input.read_exact(&mut table)?;

    let mut numbers = ByteReader::new(&table);
    let mut repeats: Vec<Repeat> = Vec::new();
    for _ in 0..count {
        let start = u64::from(numbers.u32()?);
        let len = u64::from(numbers.u32()?);
        let blocks_back = numbers.u32()? as usize;
        let source = Span::new(numbers.u32()?.into(), len)?;
        if len < SHORTEST_REPEAT || start < repeats.last().map_or(0, Repeat::end) || start + len > content_len {
            return Err(damaged("a repeat is too short, out of order, or outside its block"));
        }
        repeats.push(Repeat { start, blocks_back, source });
    }
    Ok(repeats)
}

pub(crate) fn damaged(message: &str) -> Error {
    Error::new(ErrorKind::Damaged, message)
}
