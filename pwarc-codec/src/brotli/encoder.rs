//! The encoder of the `brotli` crate.

use std::io::{BufRead, Write};

use brotli::enc::BrotliEncoderParams;
use pwarc_core::Control;

use super::settings::{PIECE_LEN, SPLIT_ABOVE, encoder_memory, quality, window_bits};
use crate::input::with_whole;
use crate::pieces::{Piece, Pieces};
use crate::{Encoder, Result};

/// A piece never refers to an earlier one. One byte of history only tells whether it is the first.
const PIECES: Pieces = Pieces { len: PIECE_LEN, history_len: 1 };

/// An empty block with the "last" bit. It ends a stream that was joined from pieces.
const LAST_BLOCK: [u8; 1] = [0x03];

pub(super) struct BrotliEncoder {
    pub level: u8,
}

impl Encoder for BrotliEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        let params = BrotliEncoderParams {
            quality: quality(self.level, size).into(),
            lgwin: window_bits(size).into(),
            ..Default::default()
        };
        if size <= SPLIT_ABOVE {
            let stream = with_whole(input, size, |bytes| compress(bytes, params))?;
            return Ok(output.write_all(&stream)?);
        }
        let compress_piece = |piece: &Piece| {
            let params = BrotliEncoderParams {
                bare_stream: true,
                appendable: true,
                // This leaves out the stream's header, which only the first piece has.
                catable: !piece.history.is_empty(),
                // Qualities 0 and 1 ignore the settings above, and would end the stream after each piece.
                quality: params.quality.max(2),
                ..params.clone()
            };
            compress(&piece.bytes, params)
        };
        PIECES.encode(input, size, output, control, encoder_memory(self.level, PIECE_LEN), compress_piece)?;
        Ok(output.write_all(&LAST_BLOCK)?)
    }
}

fn compress(mut bytes: &[u8], params: BrotliEncoderParams) -> Result<Vec<u8>> {
    let params = BrotliEncoderParams { size_hint: bytes.len(), ..params };
    let mut stream = Vec::new();
    brotli::BrotliCompress(&mut bytes, &mut stream, &params)?;
    Ok(stream)
}
