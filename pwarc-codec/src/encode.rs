//! Encoding that decodes what it wrote before it reports success.

use std::io::{self, BufRead, BufReader, Read, Write};

use pwarc_core::{Control, Digest, Hasher};

use crate::decode::ExactDecoder;
use crate::{Decoder, Encoder, Error, Result};

/// Decoded bytes are compared in steps of this size, which stay in the processor's cache.
const STEP: u64 = 128 << 10;

/// Compresses `bytes`, then decodes the result and compares it with them.
///
/// # Errors
/// Those of the encoder, and [`ErrorKind::Encoder`](crate::ErrorKind::Encoder) if the two differ.
pub fn encode_checked(
    encoder: &mut dyn Encoder,
    decoder: &mut dyn Decoder,
    bytes: &[u8],
    control: &Control,
) -> Result<Vec<u8>> {
    let size = bytes.len() as u64;
    let mut expected = bytes;
    let mut same = true;
    let mut block = Vec::new();
    let mut output = DecodingWriter::new(decoder, size, &mut block, |decoded: &[u8]| {
        same &= expected.split_off(..decoded.len()) == Some(decoded);
    })?;
    encoder.encode(&mut &*bytes, size, &mut output, control)?;
    output.finish()?;
    if same { Ok(block) } else { Err(differs("the content is not the same")) }
}

/// Like [`encode_checked`] for the first `size` bytes of a stream, in bounded memory. Returns their digest, and reports
/// them to `control` as progress. After an error, discard what was written.
///
/// # Errors
/// As for [`encode_checked`].
pub fn encode_stream_checked(
    encoder: &mut dyn Encoder,
    decoder: &mut dyn Decoder,
    input: &mut dyn Read,
    size: u64,
    output: &mut dyn Write,
    control: &Control,
) -> Result<Digest> {
    let input = HashingReader { input: input.take(size), hasher: Hasher::new(), control };
    let mut input = BufReader::with_capacity(1 << 20, input);
    let mut decoded = Hasher::new();
    let mut output = DecodingWriter::new(decoder, size, output, |bytes: &[u8]| decoded.update(bytes))?;
    encoder.encode(&mut input as &mut dyn BufRead, size, &mut output, control)?;
    output.finish()?;
    let digest = input.get_ref().hasher.finish();
    if decoded.finish() == digest { Ok(digest) } else { Err(differs("the content is not the same")) }
}

fn differs(how: impl std::fmt::Display) -> Error {
    Error::encoder(format!("what the encoder wrote does not decode to its input: {how}"))
}

/// Hashes what is read through it, and reports that as progress.
struct HashingReader<'a, R> {
    input: R,
    hasher: Hasher,
    control: &'a Control,
}

impl<R: Read> Read for HashingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.hasher.update(&buffer[..read]);
        self.control.advance(read as u64)?;
        Ok(read)
    }
}

/// Passes a compressed stream on to `output`, and calls `on_decoded` with what the stream decodes to.
struct DecodingWriter<'a, F> {
    exact: ExactDecoder<&'a mut dyn Decoder>,
    buffer: Vec<u8>,
    output: &'a mut dyn Write,
    on_decoded: F,
}

impl<'a, F: FnMut(&[u8])> DecodingWriter<'a, F> {
    fn new(decoder: &'a mut dyn Decoder, size: u64, output: &'a mut dyn Write, on_decoded: F) -> Result<Self> {
        Ok(Self {
            exact: ExactDecoder::new(decoder, size)?,
            buffer: vec![0; size.min(STEP) as usize],
            output,
            on_decoded,
        })
    }

    fn decode(&mut self, mut stream: &[u8]) -> Result<()> {
        loop {
            let step = self.exact.step(stream, &mut self.buffer).map_err(differs)?;
            if stream.is_empty() && step.produced == 0 {
                return Ok(());
            }
            (self.on_decoded)(&self.buffer[..step.produced]);
            stream = &stream[step.consumed..];
        }
    }

    fn finish(mut self) -> Result<()> {
        self.decode(&[])?;
        self.exact.finish().map_err(differs)
    }
}

impl<F: FnMut(&[u8])> Write for DecodingWriter<'_, F> {
    fn write(&mut self, stream: &[u8]) -> io::Result<usize> {
        self.decode(stream)?;
        self.output.write_all(stream)?;
        Ok(stream.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
