//! Brotli.

mod decoder;
#[cfg_attr(feature = "fast-brotli", path = "fast_encoder.rs")]
mod encoder;

use crate::{Codec, Decoder, Encoder, Levels, Result};

/// The window that pi-web writes with, 4 MiB.
const WINDOW_BITS: u8 = 22;
/// A large input is compressed in pieces of this size.
const PIECE: usize = 4 << 20;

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
