//! Brotli.

mod decoder;
#[cfg_attr(feature = "fast-brotli", path = "fast_encoder.rs")]
mod encoder;

use crate::{Codec, Decoder, Encoder, Levels, Result};

/// A large input is compressed in pieces of this size. Smaller ones would cost several percent of its size.
const PIECE: usize = 8 << 20;
/// An input up to this size is compressed in one call.
const SPLIT_ABOVE: u64 = 2 * PIECE as u64;

/// pi-web's window of 4 MiB where that holds the whole input, and else 8 MiB, which wins back what pieces cost.
fn window_bits(size: u64) -> u8 {
    if size <= 4 << 20 { 22 } else { 23 }
}

/// The quality for `level`. Level 5 is up to 2% larger than pi-web's 6, and saves most of its time on large inputs, so
/// a small one gets the better quality.
fn quality(level: u8, size: u64) -> u8 {
    if level == 5 && size < 1 << 20 { 6 } else { level }
}

/// The codec `brotli`: one RFC 7932 stream, without the large-window extension.
#[derive(Debug, Clone, Copy, Default)]
pub struct Brotli;

impl Codec for Brotli {
    fn name(&self) -> &str {
        "brotli"
    }

    fn levels(&self) -> Levels {
        Levels { min: 0, max: 11, default: 5 }
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(encoder::BrotliEncoder::new(self.levels().check(level)? as u8)?))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(decoder::BrotliDecoder::default()))
    }
}
