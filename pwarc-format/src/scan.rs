//! Finding streams and byte patterns in a package whose manifest cannot be trusted.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use pwarc_codec::{Decoder, Step};
use pwarc_core::{Control, Digest, HashWriter, ReadAt, Span, SpanReader};

use crate::{Options, Result};

/// The file is searched in windows of this size.
const WINDOW: u64 = 1 << 20;
/// The most of a stream that a probe decodes, and of its content that is kept to name it.
const PROBE: u64 = 64 << 10;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// A whole stream that was found.
pub(crate) struct Stream {
    pub stored: Span,
    pub codec: Arc<str>,
    pub size: u64,
    pub sha256: Digest,
    /// The start of its content.
    pub head: Vec<u8>,
}

/// Calls `see` with each window of `span` and its bytes, which go on for `overlap` more where the span does.
fn windows<T>(
    source: &impl ReadAt,
    span: Span,
    overlap: u64,
    control: &Control,
    mut see: impl FnMut(Span, &[u8]) -> Result<Option<T>>,
) -> Result<Option<T>> {
    for window in span.chunks(WINDOW) {
        control.check()?;
        let wide = Span::new(window.start(), window.len() + overlap)?.intersect(span).unwrap_or(window);
        if let Some(found) = see(window, &source.read_span(wide)?)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Calls `see` with each position of `pattern` in `span`, and with at least 64 KiB from there on where there is that.
pub(crate) fn find_all(
    source: &impl ReadAt,
    span: Span,
    pattern: &[u8],
    control: &Control,
    mut see: impl FnMut(u64, &[u8]),
) -> Result<()> {
    let search = |window: Span, bytes: &[u8]| {
        for at in memchr::memmem::find_iter(bytes, pattern).take_while(|&at| (at as u64) < window.len()) {
            see(window.start() + at as u64, &bytes[at..]);
        }
        Ok(None::<()>)
    };
    windows(source, span, PROBE, control, search).map(drop)
}

/// Decodes the stream at the start of `input` into `output`, up to `limit` bytes. Gives the stream's length, or `None`
/// if it is not valid or does not end.
pub(crate) fn decode(
    decoder: &mut dyn Decoder,
    mut input: impl BufRead,
    limit: u64,
    output: &mut dyn Write,
    control: &Control,
) -> Result<Option<u64>> {
    decoder.reset(limit)?;
    let (mut consumed, mut produced, mut buffer) = (0, 0, vec![0; limit.clamp(1, PROBE) as usize]);
    while produced <= limit {
        control.check()?;
        let step = decoder.step(input.fill_buf()?, &mut buffer).unwrap_or_default();
        input.consume(step.consumed);
        output.write_all(&buffer[..step.produced])?;
        (consumed, produced) = (consumed + step.consumed as u64, produced + step.produced as u64);
        if step.ended || step == Step::default() {
            return Ok(Some(consumed).filter(|_| step.ended && produced <= limit));
        }
    }
    Ok(None)
}

/// Finds the streams in spans of a file.
pub(crate) struct Scanner<'a, S> {
    source: &'a S,
    options: &'a Options,
    /// Those with a signature come first, as brotli accepts more by chance.
    decoders: Vec<(Arc<str>, Box<dyn Decoder>)>,
}

impl<'a, S: ReadAt> Scanner<'a, S> {
    pub fn new(source: &'a S, options: &'a Options) -> Result<Self> {
        let codecs = ["zstd", "jsonl", "brotli"].into_iter().filter_map(|name| options.registry.get(name).ok());
        let decoders = codecs.map(|codec| Ok((codec.name().into(), codec.decoder()?))).collect::<Result<_>>()?;
        Ok(Self { source, options, decoders })
    }

    /// The streams in `span`, which starts where one should. After bytes that are none, the search goes on for streams
    /// that hold JSON.
    pub fn streams(&mut self, mut span: Span) -> Result<Vec<Stream>> {
        let mut found = Vec::new();
        while !span.is_empty() {
            if let Some(stream) = self.stream_at(span)? {
                span = span.split_first(stream.stored.len())?.1;
                found.push(stream);
                continue;
            }
            let rest = span.split_first(1)?.1;
            span = rest.split_first(self.next_start(rest)?.unwrap_or(rest.end()) - rest.start())?.1;
        }
        Ok(found)
    }

    fn stream_at(&mut self, span: Span) -> Result<Option<Stream>> {
        for (codec, decoder) in &mut self.decoders {
            let input = BufReader::with_capacity(16 << 10, SpanReader::new(self.source, span));
            let mut content = HashWriter::new(Head(Vec::new()));
            let len =
                decode(&mut **decoder, input, self.options.limits.entry.max(), &mut content, &self.options.control)?;
            if let Some(len) = len.filter(|&len| len > 0) {
                let (stored, size, sha256) = (span.split_first(len)?.0, content.written(), content.digest());
                return Ok(Some(Stream { stored, codec: codec.clone(), size, sha256, head: content.into_inner().0 }));
            }
        }
        Ok(None)
    }

    /// The next place in `span` that starts like a zstd frame, or like a brotli stream of JSON.
    fn next_start(&mut self, span: Span) -> Result<Option<u64>> {
        let mut brotli = self.decoders.iter_mut().find(|(codec, _)| &**codec == "brotli");
        let mut starts_json = |bytes: &[u8]| {
            let (Some((_, decoder)), mut start) = (&mut brotli, [0; 2]) else { return false };
            let probe = &bytes[..bytes.len().min(PROBE as usize / 4)];
            decoder.reset(0).and_then(|()| decoder.step(probe, &mut start)).is_ok() && start == *b"{\""
        };
        windows(self.source, span, PROBE, &self.options.control, |window, bytes| {
            // These four bits announce a window of 4 or 8 MiB, which pi-web and we write with.
            let mut starts = |bytes: &[u8]| {
                bytes.starts_with(&ZSTD_MAGIC) || (matches!(bytes[0] & 0x0F, 0x0B | 0x0D) && starts_json(bytes))
            };
            Ok((0..window.len()).find(|&at| starts(&bytes[at as usize..])).map(|at| window.start() + at))
        })
    }
}

/// Keeps the start of what is written.
struct Head(Vec<u8>);

impl Write for Head {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(&bytes[..bytes.len().min(PROBE as usize - self.0.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
