//! Cuts the input into frames and segments, and compresses the streams of each frame.

use std::io::{self, BufRead, Write};

use pwarc_core::{Control, Pipeline, Span};
use zstd::zstd_safe::{self, CCtx, CParameter, ResetDirective};

use super::format::{FRAME_SIZE, PerStream, Stream, put_varint, window_log};
use super::split::split;
use crate::input::with_whole;
use crate::zstd::{failed, new_compression_context};
use crate::{Encoder, Result};

/// A segment ends with the line that takes it past this size. Such a segment fits in the processor's cache, and a
/// reader that wants only a part of the content has to join little more than that part.
const SEGMENT_SIZE: usize = 256 << 10;

/// From this level up a stream takes seconds, so zstd gets it in pieces, between which the work can be cancelled.
pub(super) const SLOW_LEVEL: i32 = 13;

/// At the slow levels, a long text stream is compressed in jobs of this size.
const JOB_SIZE: u32 = 8 << 20;
/// The most threads that work on those jobs. Each needs a compression context of its own.
pub(super) const TEXT_THREADS: usize = 2;

pub(super) struct JsonlEncoder {
    /// One for the text, which is most of the work, and one for all the other streams.
    compressors: [Compressor; 2],
    streams: PerStream<Vec<u8>>,
}

impl JsonlEncoder {
    pub(super) fn new(level: i32) -> Result<Self> {
        Ok(Self { compressors: [Compressor::new(level)?, Compressor::new(level)?], streams: Default::default() })
    }

    /// Writes `content` as one frame.
    fn write_frame(&mut self, content: &[u8], output: &mut dyn Write, control: &Control) -> Result<()> {
        let mut parts = vec![self.split_into_streams(content, control)?];
        for compressed in self.compress_streams(control)? {
            let mut len = Vec::new();
            put_varint(&mut len, compressed.len() as u64);
            parts.extend([len, compressed]);
        }
        let body_len: usize = parts.iter().map(Vec::len).sum();
        output.write_all(&(body_len as u32).to_le_bytes())?;
        Ok(parts.iter().try_for_each(|part| output.write_all(part))?)
    }

    /// Fills the streams from `content`, and gives the table of the frame's segments.
    fn split_into_streams(&mut self, content: &[u8], control: &Control) -> Result<Vec<u8>> {
        self.streams.iter_mut().for_each(Vec::clear);
        self.streams[Stream::Text as usize].reserve(content.len());
        let mut table = Vec::new();
        let mut rest = content;
        while !rest.is_empty() {
            control.check()?;
            let line_end = rest.get(SEGMENT_SIZE..).and_then(|tail| memchr::memchr(b'\n', tail));
            let (segment, later) = rest.split_at(line_end.map_or(rest.len(), |index| SEGMENT_SIZE + index + 1));
            rest = later;
            let lens_before = self.streams.each_ref().map(Vec::len);
            split(segment, &mut self.streams);
            put_varint(&mut table, segment.len() as u64);
            for (stream, len_before) in self.streams.iter().zip(lens_before) {
                put_varint(&mut table, (stream.len() - len_before) as u64);
            }
        }
        put_varint(&mut table, 0);
        Ok(table)
    }

    /// Compresses the text on one thread and the other streams on a second, if there is enough text to be worth that.
    fn compress_streams(&mut self, control: &Control) -> Result<PerStream<Vec<u8>>> {
        let mut compressed = PerStream::<Vec<u8>>::default();
        let (text, others): (Vec<_>, Vec<_>) =
            Stream::ALL.into_iter().zip(&mut compressed).partition(|(stream, _)| *stream == Stream::Text);
        let is_small = self.streams[Stream::Text as usize].len() < SEGMENT_SIZE;
        let control = &control.clone().with_threads(if is_small { 1 } else { control.threads() });
        // The memory of both compressors is part of the encoder's own, so the second thread needs no budget.
        Pipeline::new(control).budget_per_thread(1).map(
            self.compressors.iter_mut().zip([text, others]),
            |(compressor, jobs)| {
                jobs.into_iter().try_for_each(|(stream, output)| {
                    compressor.compress(stream, &self.streams[stream as usize], output, control)
                })
            },
            Ok,
        )?;
        Ok(compressed)
    }
}

impl Encoder for JsonlEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        for frame in Span::first(size).chunks(FRAME_SIZE.max()) {
            with_whole(input, frame.len(), |content| self.write_frame(content, output, control))?;
        }
        Ok(output.write_all(&0u32.to_le_bytes())?)
    }
}

/// A zstd context that compresses one stream after another.
struct Compressor {
    level: i32,
    context: CCtx<'static>,
}

impl Compressor {
    fn new(level: i32) -> Result<Self> {
        Ok(Self { level, context: new_compression_context()? })
    }

    fn compress(&mut self, stream: Stream, bytes: &[u8], output: &mut Vec<u8>, control: &Control) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.context.reset(ResetDirective::SessionAndParameters).map_err(failed)?;
        let basics = [
            CParameter::CompressionLevel(self.level),
            CParameter::WindowLog(window_log(bytes.len() as u64)),
            CParameter::ChecksumFlag(true),
        ];
        for &parameter in basics.iter().chain(tuning(stream, self.level)) {
            self.context.set_parameter(parameter).map_err(failed)?;
        }
        output.reserve(zstd_safe::compress_bound(bytes.len()));
        if self.level < SLOW_LEVEL {
            control.check()?;
            return self.context.compress2(output, bytes).map(drop).map_err(failed);
        }
        if stream == Stream::Text && bytes.len() > 2 * JOB_SIZE as usize {
            self.spread_over_threads(control)?;
        }
        self.context.set_pledged_src_size(Some(bytes.len() as u64)).map_err(failed)?;
        let mut writer = zstd::Encoder::with_context(Cancellable { output, control }, &mut self.context);
        for piece in bytes.chunks(SEGMENT_SIZE) {
            control.check()?;
            writer.write_all(piece)?;
        }
        Ok(writer.finish().map(drop)?)
    }

    /// Lets zstd compress the next stream in jobs on threads of its own. The bytes are the same for any number of them.
    fn spread_over_threads(&mut self, control: &Control) -> Result<()> {
        for parameter in [
            CParameter::NbWorkers(control.threads().min(TEXT_THREADS) as u32),
            CParameter::JobSize(JOB_SIZE),
            // A job looks 2 MiB back into the one before it, and the long-distance search finds earlier repeats.
            CParameter::OverlapSizeLog(6),
        ] {
            self.context.set_parameter(parameter).map_err(failed)?;
        }
        Ok(())
    }
}

/// Collects compressed bytes until the work is cancelled. With threads of its own, zstd takes all input at once, so only
/// its output shows that time passes.
struct Cancellable<'a> {
    output: &'a mut Vec<u8>,
    control: &'a Control,
}

impl Write for Cancellable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.control.check()?;
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The settings that suit `stream` better than those which zstd has for `level`.
fn tuning(stream: Stream, level: i32) -> &'static [CParameter] {
    match (stream, level) {
        // An id of eight hex digits packs into four bytes, and a message repeats the id of its parent.
        (Stream::Ids, _) => &[CParameter::MinMatch(4)],
        // Shorter runs of digits repeat by chance, and a match for one takes more space than the digits do.
        (Stream::Numbers, _) => &[CParameter::MinMatch(6)],
        // Sessions quote the same files megabytes apart. A table that remembers more places finds those long matches,
        // and skipping over them pays for its size.
        (Stream::Text, ..=2) => &[CParameter::HashLog(17), CParameter::MinMatch(7)],
        // The slow levels search thoroughly, but only the last few megabytes. This finds what lies further back.
        (Stream::Text, SLOW_LEVEL..) => &[CParameter::EnableLongDistanceMatching(true), CParameter::LdmMinMatch(32)],
        _ => &[],
    }
}
