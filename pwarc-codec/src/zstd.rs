//! Zstandard.

use std::io::{self, BufRead, Write};

use pwarc_core::Control;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use crate::input::{SPLIT_ABOVE, copy_exact, with_whole};
use crate::{Codec, Decoder, Encoder, Error, Levels, Recognition, Result, Step};

/// A window of up to 8 MiB is always accepted, as RFC 8878 asks of every decoder.
const ALWAYS_ACCEPTED_WINDOW_BITS: u32 = 23;
/// No window over 128 MiB is accepted, which is what the highest level uses.
const LARGEST_WINDOW_BITS: u32 = 27;
/// The most threads that one stream gets.
const MAX_WORKERS: usize = 64;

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
        let mut context = new_compression_context()?;
        context.set_parameter(CParameter::CompressionLevel(self.levels().check(level)?)).map_err(failed)?;
        if level <= 8 {
            // By default these levels look back 2 MiB at most. Sessions repeat themselves at greater distances, and a
            // larger window is no slower.
            context.set_parameter(CParameter::WindowLog(window_bits(level))).map_err(failed)?;
        }
        // Without the manifest's hash, this checksum is all that shows a salvaged block to be sound.
        context.set_parameter(CParameter::ChecksumFlag(true)).map_err(failed)?;
        Ok(Box::new(ZstdEncoder { level, context, stream: Vec::new() }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(ZstdDecoder(new_decompression_context()?)))
    }

    fn encoder_memory(&self, level: i32, size: u64) -> u64 {
        let buffers = if size <= SPLIT_ABOVE { 2 * size } else { worker_buffers(level).min(3 * size) };
        context_memory(level, size) + buffers
    }

    fn decoder_memory(&self, size: u64) -> u64 {
        (1 << 20) + size.min(1 << LARGEST_WINDOW_BITS)
    }

    fn recognition(&self) -> Recognition {
        Recognition::Signature(&[0x28, 0xB5, 0x2F, 0xFD])
    }
}

/// The window that the encoder uses at `level` for a large input, as a power of two.
fn window_bits(level: i32) -> u32 {
    match level {
        ..=16 => 22,
        17..=19 => 23,
        20 => 25,
        21 => 26,
        _ => 27,
    }
}

/// The buffers of one of zstd's own worker threads. A job is four windows long, and a worker holds the input of one job
/// and the output of two.
fn worker_buffers(level: i32) -> u64 {
    3 * (4 << window_bits(level))
}

/// About the size of a compression context: the match tables of zstd's settings for `level`, which it shrinks for a
/// small input.
pub(crate) fn context_memory(level: i32, size: u64) -> u64 {
    let tables_in_mib: u64 = match level {
        ..=4 => 2,
        5..=8 => 6,
        9..=11 => 24,
        12..=18 => 64,
        19 => 80,
        20 => 160,
        21 => 320,
        _ => 640,
    };
    (2 << 20) + (tables_in_mib << 20).min(size.saturating_mul(32))
}

pub(crate) fn new_compression_context() -> io::Result<CCtx<'static>> {
    CCtx::try_create().ok_or(io::ErrorKind::OutOfMemory.into())
}

pub(crate) fn new_decompression_context() -> io::Result<DCtx<'static>> {
    DCtx::try_create().ok_or(io::ErrorKind::OutOfMemory.into())
}

/// The error for a zstd call that failed with `code` while encoding.
pub(crate) fn failed(code: usize) -> Error {
    Error::encoder(format!("zstd failed: {}", zstd_safe::get_error_name(code)))
}

fn corrupt(code: usize) -> Error {
    Error::corrupt(format!("invalid zstd stream: {}", zstd_safe::get_error_name(code)))
}

struct ZstdEncoder {
    level: i32,
    context: CCtx<'static>,
    /// The last stream, kept for its memory.
    stream: Vec<u8>,
}

impl ZstdEncoder {
    /// How many worker threads fit into the memory budget. zstd keeps the buffers of two more than it has.
    fn workers(&self, size: u64, control: &Control) -> u32 {
        let left = control.memory().saturating_sub(2 * worker_buffers(self.level)).max(1);
        let control = control.clone().with_memory(left);
        control.workers(Zstd.encoder_memory(self.level, size)).min(MAX_WORKERS) as u32
    }
}

impl Encoder for ZstdEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        // zstd writes the same bytes with any number of workers above 0, so only the size may decide whether it has any.
        let workers = if size <= SPLIT_ABOVE { 0 } else { self.workers(size, control) };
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
        let size_bits = u64::BITS - size.leading_zeros();
        let bits = size_bits.clamp(ALWAYS_ACCEPTED_WINDOW_BITS, LARGEST_WINDOW_BITS);
        self.0.reset(ResetDirective::SessionOnly).map_err(corrupt)?;
        self.0.set_parameter(DParameter::WindowLogMax(bits)).map(drop).map_err(corrupt)
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let mut input = InBuffer::around(input);
        let mut output = OutBuffer::around(output);
        let still_wanted = self.0.decompress_stream(&mut output, &mut input).map_err(corrupt)?;
        Ok(Step { consumed: input.pos(), produced: output.pos(), ended: still_wanted == 0 })
    }
}
