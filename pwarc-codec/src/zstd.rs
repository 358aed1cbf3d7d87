//! Zstandard.

use std::io::{self, BufRead, Write};

use pwarc_core::Control;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use crate::input::{SPLIT_ABOVE, copy_exact, with_whole};
use crate::{Codec, Decoder, Encoder, Error, Levels, Recognition, Result, Step};

/// Windows from 8 MiB, which RFC 8878 asks every decoder to take, to the 128 MiB of the highest level.
const WINDOW_BITS: (u32, u32) = (23, 27);

/// The codec `zstd`: one RFC 8878 frame.
#[derive(Debug, Clone, Copy, Default)]
pub struct Zstd;

impl Codec for Zstd {
    fn name(&self) -> &str {
        "zstd"
    }

    fn levels(&self) -> Levels {
        Levels { min: -7, max: 22, default: 2 }
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        let mut context = CCtx::try_create().ok_or(io::Error::from(io::ErrorKind::OutOfMemory))?;
        context.set_parameter(CParameter::CompressionLevel(self.levels().check(level)?)).map_err(failed)?;
        if level <= 8 {
            // These levels would look back 2 MiB at most. Sessions repeat themselves further apart, and this is no slower.
            context.set_parameter(CParameter::WindowLog(22)).map_err(failed)?;
        }
        // The frame's own checksum is what vouches for a block that is salvaged without its manifest.
        context.set_parameter(CParameter::ChecksumFlag(true)).map_err(failed)?;
        Ok(Box::new(ZstdEncoder { context, stream: Vec::new() }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(ZstdDecoder(DCtx::try_create().ok_or(io::Error::from(io::ErrorKind::OutOfMemory))?)))
    }

    fn recognition(&self) -> Recognition {
        Recognition::Signature(&[0x28, 0xB5, 0x2F, 0xFD])
    }
}

pub(crate) fn failed(code: usize) -> Error {
    Error::encoder(format!("zstd failed: {}", zstd_safe::get_error_name(code)))
}

fn corrupt(code: usize) -> Error {
    Error::corrupt(format!("invalid zstd stream: {}", zstd_safe::get_error_name(code)))
}

struct ZstdEncoder {
    context: CCtx<'static>,
    stream: Vec<u8>,
}

impl Encoder for ZstdEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        // zstd writes the same bytes with any number of workers above 0.
        let workers = if size <= SPLIT_ABOVE { 0 } else { control.threads().min(64) as u32 };
        self.context.reset(ResetDirective::SessionOnly).map_err(failed)?;
        self.context.set_parameter(CParameter::NbWorkers(workers)).map_err(failed)?;
        if workers == 0 {
            self.stream.clear();
            self.stream.reserve(zstd_safe::compress_bound(size as usize));
            with_whole(input, size, |whole| self.context.compress2(&mut self.stream, whole).map_err(failed))?;
            return Ok(output.write_all(&self.stream)?);
        }
        self.context.set_pledged_src_size(Some(size)).map_err(failed)?;
        let mut writer = zstd::Encoder::with_context(output, &mut self.context);
        copy_exact(input, size, &mut writer)?;
        writer.finish()?;
        Ok(())
    }
}

struct ZstdDecoder(DCtx<'static>);

impl Decoder for ZstdDecoder {
    fn reset(&mut self, size: u64) -> Result<()> {
        let bits = (u64::BITS - size.leading_zeros()).clamp(WINDOW_BITS.0, WINDOW_BITS.1);
        self.0.reset(ResetDirective::SessionOnly).map_err(corrupt)?;
        self.0.set_parameter(DParameter::WindowLogMax(bits)).map(drop).map_err(corrupt)
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        let wanted = self.0.decompress_stream(&mut output, &mut input).map_err(corrupt)?;
        Ok(Step { consumed: input.pos(), produced: output.pos(), ended: wanted == 0 })
    }
}
