//! The encoder of the `brotli` crate.

use std::io::{BufRead, Write};

use brotli::enc::BrotliEncoderParams;
use pwarc_core::Control;

use super::{PIECE, SPLIT_ABOVE, quality, window_bits};
use crate::input::with_whole;
use crate::pieces::encode_pieces;
use crate::{Encoder, Result};

/// An empty block with the "last" bit, which ends a run of bare pieces.
const LAST_BLOCK: [u8; 1] = [0x03];

pub(super) struct BrotliEncoder {
    level: u8,
}

impl BrotliEncoder {
    pub(super) fn new(level: u8) -> Result<Self> {
        Ok(Self { level })
    }
}

impl Encoder for BrotliEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        let (quality, lgwin) = (quality(self.level, size).into(), window_bits(size).into());
        let params = BrotliEncoderParams { quality, lgwin, ..Default::default() };
        if size <= SPLIT_ABOVE {
            return Ok(output.write_all(&with_whole(input, size, |whole| compress(whole, params.clone()))?)?);
        }
        // Only the first piece has the stream's header; the others refer to nothing before them.
        let bare = |(): &mut (), history: &[u8], piece: &[u8]| {
            let catable = !history.is_empty();
            // Qualities 0 and 1 end the stream with each piece, whatever they are told.
            let quality = params.quality.max(2);
            compress(
                piece,
                BrotliEncoderParams { bare_stream: true, appendable: true, catable, quality, ..params.clone() },
            )
        };
        encode_pieces(input, size, (1, PIECE as u64), output, control, || (), bare)?;
        Ok(output.write_all(&LAST_BLOCK)?)
    }
}

fn compress(mut bytes: &[u8], params: BrotliEncoderParams) -> Result<Vec<u8>> {
    let (mut stream, size_hint) = (Vec::new(), bytes.len());
    brotli::BrotliCompress(&mut bytes, &mut stream, &BrotliEncoderParams { size_hint, ..params })?;
    Ok(stream)
}
