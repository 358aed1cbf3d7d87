//! The constants and integer encodings of the format. Released values never change.

use pwarc_core::{ByteReader, Limit};

use crate::{Error, Result};

/// The most content that one frame holds.
pub(super) const FRAME_SIZE: Limit = Limit::new("the content of a jsonl frame", 64 << 20);

/// The most segments that one frame holds.
pub(super) const SEGMENTS: Limit = Limit::new("the number of segments in a jsonl frame", 4096);

/// The longest body that a frame with `size` bytes of content may have.
pub(super) fn frame_limit(size: u64) -> Limit {
    Limit::new("the length of a jsonl frame", 5 * size + 1024)
}

/// The most bytes that a segment of `size` bytes may take from all streams together.
pub(super) fn streams_limit(size: u64) -> Limit {
    Limit::new("the length of a jsonl segment's streams", 4 * size + 16)
}

/// The greatest zstd window, as a power of two, for a stream of `len` bytes.
pub(super) fn window_log(len: u64) -> u32 {
    len.next_power_of_two().ilog2().clamp(10, 26)
}

/// Times are milliseconds since 1970, and stay below this. It is the first number of 14 digits, in the year 2286.
pub(super) const TIME_END: u64 = 10_000_000_000_000;

/// The streams of a frame, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Skeleton,
    Text,
    Margins,
    Counts,
    Numbers,
    Times,
    Ids,
    Blobs,
}

/// One `T` for each [`Stream`].
pub(super) type PerStream<T> = [T; Stream::ALL.len()];

impl Stream {
    pub(super) const ALL: [Self; 8] =
        [Self::Skeleton, Self::Text, Self::Margins, Self::Counts, Self::Numbers, Self::Times, Self::Ids, Self::Blobs];

    /// The error for this stream. `fault` completes the sentence, as in "is cut short".
    #[cold]
    pub(super) fn corrupt(self, fault: impl std::fmt::Display) -> Error {
        Error::corrupt(format!("the jsonl stream {self:?} {fault}"))
    }
}

/// The operations of the skeleton stream. Every byte from `LITERAL` up stands for itself.
pub(super) mod skeleton_op {
    pub const RAW: u8 = 0;
    pub const TEXT: u8 = 1;
    pub const NUMBER: u8 = 2;
    pub const ISO_TIME: u8 = 3;
    pub const MILLIS: u8 = 4;
    pub const HEX: u8 = 5;
    pub const UUID: u8 = 6;
    pub const WORD: u8 = 7;
    pub const LITERAL: u8 = 8;
}

/// The operations of the text stream.
pub(super) mod text_op {
    pub const END: u8 = 0;
    pub const BACKSLASH: u8 = 1;
    pub const MARGINS: u8 = 2;
    pub const BASE64: u8 = 3;
    pub const BASE64_URL: u8 = 4;
    pub const DEPTH: u8 = 5;
}

/// The operations of the margins stream. Every byte from `LITERAL` up is a margin of its own.
pub(super) mod margin_op {
    pub const OFF: u8 = 0;
    pub const NEXT: u8 = 1;
    pub const JUMP: u8 = 2;
    pub const TEMPLATE: u8 = 3;
    pub const LITERAL: u8 = 0x20;
}

/// Appends `value` as unsigned LEB128.
pub(super) fn put_varint(output: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

/// Reads unsigned LEB128 of at most 8 bytes, so that sums of a few values cannot overflow.
pub(super) fn take_varint(input: &mut ByteReader<'_>) -> Result<u64> {
    let mut value = 0;
    for shift in (0..56).step_by(7) {
        let byte = input.u8()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::corrupt("a jsonl varint is longer than 8 bytes"))
}

/// Appends the difference from `*last` to `value`, with the sign in the lowest bit, and sets `*last` to `value`.
pub(super) fn put_step(output: &mut Vec<u8>, last: &mut u64, value: u64) {
    put_varint(output, if value >= *last { 2 * (value - *last) } else { 2 * (*last - value) - 1 });
    *last = value;
}

/// Reads a difference that [`put_step`] wrote, and adds it to `last`. `None` if the result is negative.
pub(super) fn take_step(input: &mut ByteReader<'_>, last: u64) -> Result<Option<u64>> {
    let step = take_varint(input)?;
    Ok(if step % 2 == 0 { last.checked_add(step / 2) } else { last.checked_sub(step.div_ceil(2)) })
}
