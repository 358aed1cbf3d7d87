//! Gathers each frame, then decompresses and joins one segment at a time, as its bytes are asked for.

use std::collections::VecDeque;
use std::ops::Range;

use pwarc_core::ByteReader;
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::format::{FRAME_SIZE, PerStream, SEGMENTS, Stream, frame_limit, streams_limit, take_varint, window_log};
use super::join::join;
use crate::zstd::new_decompression_context;
use crate::{Decoder, Error, ErrorKind, Result, Step};

/// A frame starts with the length of its body, in this many bytes.
const HEAD: usize = size_of::<u32>();

/// A buffer grows by at most this much at a time, so that a false length cannot cause a large allocation.
const GROWTH: usize = 1 << 20;

pub(super) struct JsonlDecoder {
    /// How much of the declared size no frame has claimed yet.
    unclaimed: u64,
    /// How many of the next bytes the caller will not look at.
    unwanted: u64,
    /// The bytes of the current frame. They are gathered from the input first, and then decoded.
    frame: Vec<u8>,
    /// The frame's segments that have not been decoded yet.
    segments: VecDeque<Segment>,
    stream_decoders: Vec<StreamDecoder>,
    /// The current segment's part of each stream.
    streams: PerStream<Vec<u8>>,
    /// The current segment's content. It stays empty if the caller wants none of it.
    content: Vec<u8>,
    /// The part of the current segment that has not been produced yet.
    pending: Range<usize>,
}

struct Segment {
    /// The length of its content.
    size: usize,
    /// How many bytes it takes from each stream.
    lens: PerStream<usize>,
}

impl JsonlDecoder {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            unclaimed: 0,
            unwanted: 0,
            frame: Vec::new(),
            segments: VecDeque::new(),
            stream_decoders: Stream::ALL.into_iter().map(StreamDecoder::new).collect::<Result<_>>()?,
            streams: Default::default(),
            content: Vec::new(),
            pending: 0..0,
        })
    }

    /// Takes what the frame still lacks from `input`. Returns whether it is whole.
    fn gather(&mut self, input: &mut &[u8]) -> Result<bool> {
        let mut fill = |frame: &mut Vec<u8>, len: usize| {
            let (taken, rest) = input.split_at(len.saturating_sub(frame.len()).min(input.len()));
            *input = rest;
            frame.extend_from_slice(taken);
            frame.len() >= len
        };
        if !fill(&mut self.frame, HEAD) {
            return Ok(false);
        }
        let limit = frame_limit(self.unclaimed.min(FRAME_SIZE.max()));
        let len = limit.check_len(ByteReader::new(&self.frame).u32()?.into())?;
        Ok(fill(&mut self.frame, HEAD + len))
    }

    /// Reads the table of the gathered frame, and finds its streams.
    fn open_frame(&mut self) -> Result<()> {
        let mut body = ByteReader::at(&self.frame, HEAD as u64)?;
        let mut frame_size = 0;
        let mut totals = PerStream::<u64>::default();
        while let size @ 1.. = take_varint(&mut body)? {
            SEGMENTS.check(self.segments.len() as u64 + 1)?;
            frame_size = FRAME_SIZE.add(frame_size, size)?;
            let mut lens = PerStream::<usize>::default();
            let mut sum = 0;
            for (len, total) in lens.iter_mut().zip(&mut totals) {
                let declared = take_varint(&mut body)?;
                sum = streams_limit(size).add(sum, declared)?;
                *len = declared as usize;
                *total += declared;
            }
            self.segments.push_back(Segment { size: size as usize, lens });
        }
        if self.segments.is_empty() {
            return Err(Error::corrupt("a jsonl frame has no segment"));
        }
        frame_limit(frame_size).check((self.frame.len() - HEAD) as u64)?;
        let too_much = || Error::new(ErrorKind::WrongSize, "the jsonl frames hold more than the declared size");
        self.unclaimed = self.unclaimed.checked_sub(frame_size).ok_or_else(too_much)?;
        for (stream_decoder, total) in self.stream_decoders.iter_mut().zip(totals) {
            let len = take_varint(&mut body)?;
            let start = body.position() as usize;
            stream_decoder.reset(start..start + body.take(len)?.len(), total)?;
        }
        if body.rest().is_empty() { Ok(()) } else { Err(Error::corrupt("bytes follow the streams of a jsonl frame")) }
    }

    /// Decompresses the next segment's part of each stream, and joins them unless the caller wants none of it.
    fn decode(&mut self, segment: &Segment) -> Result<()> {
        // Oversized buffers are freed. If each stream kept the memory of its own largest part, they would together hold
        // far more than any one segment needs.
        for (stream, len) in self.streams.iter_mut().zip(segment.lens) {
            if stream.capacity() > 2 * len.max(GROWTH) {
                *stream = Vec::new();
            }
        }
        for ((stream_decoder, stream), len) in self.stream_decoders.iter_mut().zip(&mut self.streams).zip(segment.lens)
        {
            stream_decoder.read(&self.frame, len, stream)?;
        }
        if self.segments.is_empty() {
            self.stream_decoders.iter_mut().try_for_each(|stream_decoder| stream_decoder.finish(&self.frame))?;
            self.frame.clear();
        }
        self.content.clear();
        if self.unwanted < segment.size as u64 {
            join(&self.streams, segment.size, &mut self.content)?;
        }
        self.pending = 0..segment.size;
        Ok(())
    }
}

impl Decoder for JsonlDecoder {
    fn reset(&mut self, size: u64) -> Result<()> {
        self.unclaimed = size;
        self.unwanted = 0;
        self.pending = 0..0;
        self.frame.clear();
        self.segments.clear();
        Ok(())
    }

    fn ignore_next(&mut self, len: u64) {
        self.unwanted = self.unwanted.max(len);
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let mut rest = input;
        while self.pending.is_empty() {
            if let Some(segment) = self.segments.pop_front() {
                self.decode(&segment).inspect_err(|_| self.segments.clear())?;
                continue;
            }
            let whole = self.gather(&mut rest)?;
            // A frame with an empty body ends the stream.
            if !whole || self.frame.len() == HEAD {
                return Ok(Step { consumed: input.len() - rest.len(), produced: 0, ended: whole });
            }
            self.open_frame().inspect_err(|_| self.segments.clear())?;
        }
        let produced = self.pending.len().min(output.len());
        if let Some(content) = self.content.get(self.pending.start..self.pending.start + produced) {
            output[..produced].copy_from_slice(content);
        }
        self.pending.start += produced;
        self.unwanted = self.unwanted.saturating_sub(produced as u64);
        Ok(Step { consumed: input.len() - rest.len(), produced, ended: false })
    }
}

/// Decompresses one stream of a frame, piece by piece.
struct StreamDecoder {
    stream: Stream,
    context: DCtx<'static>,
    /// Where in the frame the compressed bytes not yet read are.
    input: Range<usize>,
    ended: bool,
}

impl StreamDecoder {
    fn new(stream: Stream) -> Result<Self> {
        let context = new_decompression_context()?;
        Ok(Self { stream, context, input: 0..0, ended: true })
    }

    /// Starts on compressed bytes that are declared to hold `len` bytes.
    fn reset(&mut self, input: Range<usize>, len: u64) -> Result<()> {
        self.input = input;
        self.ended = len == 0;
        self.context.reset(ResetDirective::SessionOnly).map_err(|code| self.invalid(code))?;
        self.context.set_parameter(DParameter::WindowLogMax(window_log(len))).map_err(|code| self.invalid(code))?;
        Ok(())
    }

    /// Fills as much of `output` as the stream can, and says how much that is.
    fn fill(&mut self, frame: &[u8], output: &mut [u8]) -> Result<usize> {
        let mut input = InBuffer::around(&frame[self.input.clone()]);
        let mut output = OutBuffer::around(output);
        while !self.ended && output.pos() < output.capacity() {
            let before = (input.pos(), output.pos());
            self.ended =
                self.context.decompress_stream(&mut output, &mut input).map_err(|code| self.invalid(code))? == 0;
            if !self.ended && before == (input.pos(), output.pos()) {
                return Err(self.stream.corrupt("is cut short"));
            }
        }
        self.input.start += input.pos();
        Ok(output.pos())
    }

    /// Replaces `output` with the next `len` bytes.
    fn read(&mut self, frame: &[u8], len: usize, output: &mut Vec<u8>) -> Result<()> {
        for start in (0..len).step_by(GROWTH) {
            let end = len.min(start + GROWTH);
            output.resize(end, 0);
            if self.fill(frame, &mut output[start..])? < end - start {
                return Err(self.stream.corrupt("is shorter than declared"));
            }
        }
        output.truncate(len);
        Ok(())
    }

    /// Checks that the stream has been read to its very end.
    fn finish(&mut self, frame: &[u8]) -> Result<()> {
        if self.fill(frame, &mut [0])? > 0 || !self.input.is_empty() {
            return Err(self.stream.corrupt("is longer than declared"));
        }
        Ok(())
    }

    fn invalid(&self, code: usize) -> Error {
        self.stream.corrupt(format!("is not valid zstd: {}", zstd_safe::get_error_name(code)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Codec, Jsonl, encode_checked};

    #[test]
    fn a_stream_gives_back_the_memory_of_a_large_segment() {
        let content = [&vec![b'x'; 4 * GROWTH][..], b"\n{}"].concat();
        let mut decoder = JsonlDecoder::new().unwrap();
        encode_checked(&mut *Jsonl.encoder(1).unwrap(), &mut decoder, &content, &Default::default()).unwrap();
        assert!(decoder.streams.iter().map(Vec::capacity).sum::<usize>() < GROWTH);
    }
}
