//! Raw deflate.

use std::io::{BufRead, Write};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use pwarc_core::Control;

use crate::input::{SPLIT_ABOVE, with_whole};
use crate::pieces::{Piece, Pieces};
use crate::{Codec, Decoder, Encoder, Error, Levels, Result, Step};

/// A large input is compressed in pieces, each of which may refer to the whole window before it.
const PIECES: Pieces = Pieces { len: 1 << 20, history_len: 32 << 10 };

/// An empty block with the "final" bit. It ends a stream that was joined from pieces.
const FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

/// The codec `deflate`: a raw RFC 1951 stream, as in ZIP files.
///
/// With the feature `libdeflater`, that library compresses inputs of up to 8 MiB. flate2 does everything else.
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
        let level = Compression::new(self.levels().check(level)?.unsigned_abs());
        Ok(Box::new(DeflateEncoder { level, whole: WholeInput::new(level)? }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(DeflateDecoder(Decompress::new(false))))
    }
}

struct DeflateEncoder {
    level: Compression,
    whole: WholeInput,
}

impl Encoder for DeflateEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        if size <= SPLIT_ABOVE {
            let stream = with_whole(input, size, |bytes| self.whole.compress(bytes))?;
            return Ok(output.write_all(&stream)?);
        }
        let level = self.level;
        let compress_piece = |piece: &Piece| {
            let mut context = Compress::new(level, false);
            if !piece.history.is_empty() {
                context.set_dictionary(&piece.history).map_err(Error::encoder)?;
            }
            compress(&mut context, &piece.bytes, FlushCompress::Sync)
        };
        PIECES.encode(input, size, output, control, 2 * PIECES.len, compress_piece)?;
        Ok(output.write_all(&FINAL_BLOCK)?)
    }
}

/// Compresses an input that is in memory as a whole.
#[cfg(feature = "libdeflater")]
struct WholeInput(libdeflater::Compressor);

#[cfg(feature = "libdeflater")]
impl WholeInput {
    fn new(level: Compression) -> Result<Self> {
        let level = libdeflater::CompressionLvl::new(level.level() as i32)
            .map_err(|_| Error::encoder("libdeflater does not have this level"))?;
        Ok(Self(libdeflater::Compressor::new(level)))
    }

    fn compress(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut stream = vec![0; self.0.deflate_compress_bound(bytes.len())];
        let len = self.0.deflate_compress(bytes, &mut stream).map_err(Error::encoder)?;
        stream.truncate(len);
        Ok(stream)
    }
}

/// Compresses an input that is in memory as a whole.
#[cfg(not(feature = "libdeflater"))]
struct WholeInput(Compress);

#[cfg(not(feature = "libdeflater"))]
impl WholeInput {
    fn new(level: Compression) -> Result<Self> {
        Ok(Self(Compress::new(level, false)))
    }

    fn compress(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        self.0.reset();
        compress(&mut self.0, bytes, FlushCompress::Finish)
    }
}

fn compress(context: &mut Compress, bytes: &[u8], flush: FlushCompress) -> Result<Vec<u8>> {
    // No level spends more than nine bits on a byte, so the whole stream fits and one call is enough.
    let mut stream = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 1024);
    context.compress_vec(bytes, &mut stream, flush).map_err(Error::encoder)?;
    if stream.len() == stream.capacity() {
        return Err(Error::encoder("the deflate stream outgrew its bound"));
    }
    Ok(stream)
}

struct DeflateDecoder(Decompress);

impl Decoder for DeflateDecoder {
    fn reset(&mut self, _size: u64) -> Result<()> {
        self.0.reset(false);
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let consumed_before = self.0.total_in();
        let produced_before = self.0.total_out();
        let status = self.0.decompress(input, output, FlushDecompress::None).map_err(Error::corrupt)?;
        Ok(Step {
            consumed: (self.0.total_in() - consumed_before) as usize,
            produced: (self.0.total_out() - produced_before) as usize,
            ended: status == Status::StreamEnd,
        })
    }
}
