//! The JSON Lines codec: a reversible split into streams, then zstd. `docs/formats/jsonl.md` specifies the bytes.
//!
//! `split` turns one segment of the input into streams, and `join` turns those back. `encoder` and `decoder` put
//! segments into frames, and compress the streams.

mod decoder;
mod encoder;
mod format;
mod join;
mod margin;
mod pack;
mod scan;
mod split;
mod split_text;

use self::format::FRAME_SIZE;
use crate::zstd::context_memory;
use crate::{Codec, Decoder, Encoder, Levels, Recognition, Result};

/// The codec `jsonl`, for JSON Lines. It gives back any input byte for byte, JSON or not.
///
/// It separates the structure of the lines from their text, numbers, times, ids and base64, and compresses each with zstd
/// at the level given. It knows no schema and carries no trained data. It gains most on inputs of a megabyte or more.
///
/// ```
/// use pwarc_codec::{Codec, Jsonl, decode_to_vec, encode_checked};
///
/// let lines = b"{\"id\":\"5e55a0d1\",\"text\":\"one\\ntwo\"}\n{\"id\":\"torn";
/// let mut encoder = Jsonl.encoder(9)?;
/// let mut decoder = Jsonl.decoder()?;
/// let block = encode_checked(&mut *encoder, &mut *decoder, lines, &Default::default())?;
/// assert_eq!(decode_to_vec(&mut *decoder, &block[..], lines.len() as u64)?, lines);
/// # Ok::<(), pwarc_codec::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct Jsonl;

impl Codec for Jsonl {
    fn name(&self) -> &str {
        "jsonl"
    }

    fn levels(&self) -> Levels {
        Levels { min: 1, max: 22, default: 9 }
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(encoder::JsonlEncoder::new(self.levels().check(level)?)?))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(decoder::JsonlDecoder::new()?))
    }

    fn encoder_memory(&self, level: i32, size: u64) -> u64 {
        // A frame is held as streams and as their compressed form, and at the slow levels also in zstd's own window.
        let frame_size = size.min(FRAME_SIZE.max());
        let is_slow = level >= encoder::SLOW_LEVEL;
        let copies = if is_slow { 3 } else { 2 };
        let contexts = if is_slow { 1 + encoder::TEXT_THREADS as u64 } else { 2 };
        copies * frame_size + contexts * context_memory(level, frame_size)
    }

    fn decoder_memory(&self, size: u64) -> u64 {
        // The windows of all streams together are about as large as a frame's content.
        (4 << 20) + size.min(FRAME_SIZE.max())
    }

    fn recognition(&self) -> Recognition {
        Recognition::Checksum
    }
}
