//! Finding compressed streams and byte patterns in a package whose manifest cannot be trusted.

use std::io::{self, BufRead, BufReader, Write};

use pwarc_codec::{Decoder, Recognition, Step};
use pwarc_core::{Control, Digest, HashWriter, ReadAt, Span, SpanReader};

use crate::source::read_span;
use crate::{Options, Result};

/// The file is searched in chunks of this size.
const CHUNK_LEN: u64 = 1 << 20;
/// Each chunk is read with this much of the next, so that what starts near its end can be seen whole.
const OVERLAP: u64 = 64 << 10;
/// How much of a stream's content is kept, for the caller to tell its id from.
const CONTENT_START_LEN: usize = 64 << 10;
/// How many bytes a decoder gets when it only has to show how the content starts.
const TRIAL_LEN: usize = 16 << 10;

/// A whole stream that was found.
pub(super) struct Stream {
    pub stored: Span,
    pub codec: String,
    pub size: u64,
    pub sha256: Digest,
    pub content_start: Vec<u8>,
}

/// The bytes of `chunk`, followed by the overlap as far as `span` goes on.
fn read_chunk(source: &impl ReadAt, chunk: Span, span: Span, control: &Control) -> Result<Vec<u8>> {
    control.check()?;
    let len = (chunk.len() + OVERLAP).min(span.end() - chunk.start());
    Ok(read_span(source, Span::new(chunk.start(), len)?)?)
}

/// Calls `found` with each offset of `pattern` in `span`, and with the bytes from there on: at least 64 KiB, unless the
/// span ends sooner.
pub(super) fn find_all(
    source: &impl ReadAt,
    span: Span,
    pattern: &[u8],
    control: &Control,
    mut found: impl FnMut(u64, &[u8]),
) -> Result<()> {
    for chunk in span.chunks(CHUNK_LEN) {
        let bytes = read_chunk(source, chunk, span, control)?;
        for index in memchr::memmem::find_iter(&bytes, pattern).take_while(|&index| (index as u64) < chunk.len()) {
            found(chunk.start() + index as u64, &bytes[index..]);
        }
    }
    Ok(())
}

/// Decodes the stream at the start of `input` into `output`. Gives the stream's length, or `None` if it is not valid,
/// does not end, or holds more than `limit` bytes.
pub(super) fn decode(
    decoder: &mut dyn Decoder,
    mut input: impl BufRead,
    limit: u64,
    output: &mut dyn Write,
    control: &Control,
) -> Result<Option<u64>> {
    decoder.reset(limit)?;
    let mut buffer = vec![0; limit.clamp(1, 64 << 10) as usize];
    let mut consumed = 0;
    let mut produced = 0;
    loop {
        control.check()?;
        let Ok(step) = decoder.step(input.fill_buf()?, &mut buffer) else { return Ok(None) };
        input.consume(step.consumed);
        output.write_all(&buffer[..step.produced])?;
        consumed += step.consumed as u64;
        produced += step.produced as u64;
        if produced > limit || step == Step::default() {
            return Ok(None);
        }
        if step.ended {
            return Ok(Some(consumed));
        }
    }
}

/// A codec whose streams are looked for.
struct Candidate {
    name: String,
    recognition: Recognition,
    decoder: Box<dyn Decoder>,
}

impl Candidate {
    /// Whether `bytes`, which are not empty, start like a stream of this codec.
    fn may_start(&mut self, bytes: &[u8]) -> bool {
        match self.recognition {
            Recognition::Signature(signature) => bytes.starts_with(signature),
            Recognition::Trial { is_usual_first_byte } => is_usual_first_byte(bytes[0]) && self.decodes_to_json(bytes),
            _ => false,
        }
    }

    fn decodes_to_json(&mut self, bytes: &[u8]) -> bool {
        let trial = &bytes[..bytes.len().min(TRIAL_LEN)];
        let mut start = [0; 2];
        self.decoder.reset(0).is_ok() && self.decoder.step(trial, &mut start).is_ok() && start == *b"{\""
    }
}

/// Finds the streams in spans of a file.
pub(super) struct Scanner<'a, S> {
    source: &'a S,
    options: &'a Options,
    /// The codecs that are least likely to accept other bytes come first.
    candidates: Vec<Candidate>,
}

impl<'a, S: ReadAt> Scanner<'a, S> {
    pub fn new(source: &'a S, options: &'a Options) -> Result<Self> {
        let mut candidates = Vec::new();
        for codec in options.registry.iter().filter(|codec| !matches!(codec.recognition(), Recognition::Never)) {
            let name = codec.name().to_owned();
            candidates.push(Candidate { name, recognition: codec.recognition(), decoder: codec.decoder()? });
        }
        candidates.sort_by_key(|candidate| match candidate.recognition {
            Recognition::Signature(_) => 0,
            Recognition::Checksum => 1,
            _ => 2,
        });
        Ok(Self { source, options, candidates })
    }

    /// The streams in `span`, which starts where a stream is expected. After bytes that are no stream, the search goes
    /// on at the next signature, or at the next bytes that decode to JSON.
    pub fn streams(&mut self, mut span: Span) -> Result<Vec<Stream>> {
        let mut found = Vec::new();
        while !span.is_empty() {
            let next_start = match self.stream_at_start(span)? {
                Some(stream) => {
                    let end = stream.stored.end();
                    found.push(stream);
                    end
                }
                None => self.next_likely_start(span.split_first(1)?.1)?,
            };
            span = Span::new(next_start, span.end() - next_start)?;
        }
        Ok(found)
    }

    fn stream_at_start(&mut self, span: Span) -> Result<Option<Stream>> {
        let Options { limits, control, .. } = self.options;
        for candidate in &mut self.candidates {
            let input = BufReader::with_capacity(TRIAL_LEN, SpanReader::new(self.source, span));
            let mut content = HashWriter::new(ContentStart::default());
            if let Some(len @ 1..) = decode(&mut *candidate.decoder, input, limits.entry.max(), &mut content, control)?
            {
                return Ok(Some(Stream {
                    stored: span.split_first(len)?.0,
                    codec: candidate.name.clone(),
                    size: content.written(),
                    sha256: content.digest(),
                    content_start: content.into_inner().0,
                }));
            }
        }
        Ok(None)
    }

    /// The first offset in `span` at which a stream may start, or else the end of the span.
    fn next_likely_start(&mut self, span: Span) -> Result<u64> {
        for chunk in span.chunks(CHUNK_LEN) {
            let bytes = read_chunk(self.source, chunk, span, &self.options.control)?;
            for index in 0..chunk.len() {
                if self.candidates.iter_mut().any(|candidate| candidate.may_start(&bytes[index as usize..])) {
                    return Ok(chunk.start() + index);
                }
            }
        }
        Ok(span.end())
    }
}

/// A writer that keeps only the first bytes.
#[derive(Default)]
struct ContentStart(Vec<u8>);

impl Write for ContentStart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = CONTENT_START_LEN - self.0.len();
        self.0.extend_from_slice(&bytes[..bytes.len().min(room)]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
