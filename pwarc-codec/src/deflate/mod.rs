//! Raw deflate.

mod block;
mod huffman;
mod quick;
mod repeats;

use std::io::{BufRead, Write};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use pwarc_core::Control;

use self::quick::Quick;
use crate::input::{SPLIT_ABOVE, with_whole};
use crate::pieces::encode_pieces;
use crate::{Codec, Decoder, Encoder, Error, Levels, Result, Step};

/// The window that each piece starts with, and the length of a piece.
const PIECES: (usize, u64) = (32 << 10, 1 << 20);
/// An empty block with the "final" bit, which ends a run of flushed pieces.
const FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

/// The codec `deflate`: a raw RFC 1951 stream, as in ZIP files.
#[derive(Debug, Clone, Copy, Default)]
pub struct Deflate;

impl Codec for Deflate {
    fn name(&self) -> &str {
        "deflate"
    }

    fn levels(&self) -> Levels {
        Levels { min: 0, max: 9, default: 6 }
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        let quick = (level == quick::LEVEL).then(Quick::new);
        let level = Compression::new(self.levels().check(level)?.unsigned_abs());
        Ok(Box::new(DeflateEncoder { level, context: Compress::new(level, false), quick }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(DeflateDecoder(Decompress::new(false))))
    }
}

struct DeflateEncoder {
    level: Compression,
    context: Compress,
    quick: Option<Quick>,
}

impl Encoder for DeflateEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        if let Some(quick) = self.quick.as_mut().filter(|_| quick::SIZES.contains(&size)) {
            return quick.encode(input, size as usize, output);
        }
        if size <= SPLIT_ABOVE {
            let stream =
                with_whole(input, size, |whole| compress(&mut self.context, &[], whole, FlushCompress::Finish))?;
            return Ok(output.write_all(&stream)?);
        }
        let level = self.level;
        let flushed = |context: &mut _, history: &_, piece: &_| compress(context, history, piece, FlushCompress::Sync);
        encode_pieces(input, size, PIECES, output, control, || Compress::new(level, false), flushed)?;
        Ok(output.write_all(&FINAL_BLOCK)?)
    }
}

fn compress(context: &mut Compress, history: &[u8], bytes: &[u8], flush: FlushCompress) -> Result<Vec<u8>> {
    context.reset();
    if !history.is_empty() {
        context.set_dictionary(history).map_err(Error::encoder)?;
    }
    // Nine bits a byte is the worst that any level does, so one call is enough.
    let mut stream = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 1024);
    context.compress_vec(bytes, &mut stream, flush).map_err(Error::encoder)?;
    if stream.len() == stream.capacity() {
        return Err(Error::encoder("the deflate stream outgrew its bound"));
    }
    Ok(stream)
}

struct DeflateDecoder(Decompress);

impl Decoder for DeflateDecoder {
    fn reset(&mut self, _: u64) -> Result<()> {
        self.0.reset(false);
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let before = (self.0.total_in(), self.0.total_out());
        let status = self.0.decompress(input, output, FlushDecompress::None).map_err(Error::corrupt)?;
        Ok(Step {
            consumed: (self.0.total_in() - before.0) as usize,
            produced: (self.0.total_out() - before.1) as usize,
            ended: status == Status::StreamEnd,
        })
    }
}
