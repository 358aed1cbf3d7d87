//! Brotli.

mod decoder;
mod encoder;
#[cfg(feature = "fast-brotli")]
mod fast_encoder;
mod settings;

use crate::{Codec, Decoder, Encoder, Levels, Recognition, Result};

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
        let level = self.levels().check(level)? as u8;
        Ok(Box::new(encoder::BrotliEncoder { level }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(decoder::BrotliDecoder::default()))
    }

    fn encoder_memory(&self, level: i32, size: u64) -> u64 {
        settings::encoder_memory(level as u8, size)
    }

    fn decoder_memory(&self, size: u64) -> u64 {
        (1 << 20) + size.min(16 << 20).next_power_of_two()
    }

    fn recognition(&self) -> Recognition {
        // These low four bits announce a window of 4 or 8 MiB, which is what pi-web and this crate write.
        Recognition::Trial { is_usual_first_byte: |byte| matches!(byte & 0x0F, 0x0B | 0x0D) }
    }
}

/// The codec `brotli` with the quicker encoder of the `mbrotli` crate. Register it to use it in place of [`Brotli`].
///
/// That crate is young, so the `brotli` crate still does all decoding, and with that checks every block.
///
/// ```
/// use pwarc_codec::{FastBrotli, Registry};
///
/// let registry = Registry::default().register(FastBrotli);
/// assert_eq!(registry.iter().filter(|codec| codec.name() == "brotli").count(), 1);
/// ```
#[cfg(feature = "fast-brotli")]
#[derive(Debug, Clone, Copy, Default)]
pub struct FastBrotli;

#[cfg(feature = "fast-brotli")]
impl Codec for FastBrotli {
    fn name(&self) -> &str {
        Brotli.name()
    }

    fn levels(&self) -> Levels {
        Brotli.levels()
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        let level = self.levels().check(level)? as u8;
        Ok(Box::new(fast_encoder::FastEncoder::new(level)?))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Brotli.decoder()
    }

    fn encoder_memory(&self, level: i32, size: u64) -> u64 {
        Brotli.encoder_memory(level, size)
    }

    fn decoder_memory(&self, size: u64) -> u64 {
        Brotli.decoder_memory(size)
    }

    fn recognition(&self) -> Recognition {
        Brotli.recognition()
    }
}
