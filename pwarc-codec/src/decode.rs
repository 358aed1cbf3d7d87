//! Decoding that checks that a stream holds exactly its declared size, and ends exactly where its block ends.

use std::io::{self, BufRead, Read};
use std::ops::DerefMut;

use crate::input::fill;
use crate::{Decoder, Error, ErrorKind, Result, Step};

/// A decoder that must produce exactly `size` bytes.
pub(crate) struct ExactDecoder<D> {
    decoder: D,
    size: u64,
    /// How many bytes it has yet to produce.
    remaining: u64,
    ended: bool,
}

impl<D: DerefMut<Target: Decoder>> ExactDecoder<D> {
    pub(crate) fn new(mut decoder: D, size: u64) -> Result<Self> {
        decoder.reset(size)?;
        Ok(Self { decoder, size, remaining: size, ended: false })
    }

    /// Like [`Decoder::step`]. It makes no progress only when `input` is empty and no output is waiting.
    pub(crate) fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        if self.ended {
            if !input.is_empty() {
                return Err(Error::new(ErrorKind::TrailingBytes, "bytes are left over after the end of the stream"));
            }
            return Ok(Step { ended: true, ..Step::default() });
        }
        // When the declared size has been reached, room for one more byte shows whether the stream holds too much.
        let spare = &mut [0];
        let room = self.remaining.min(output.len() as u64) as usize;
        let step = self.decoder.step(input, if room == 0 { spare } else { &mut output[..room] })?;
        let size = self.size;
        let Some(remaining) = self.remaining.checked_sub(step.produced as u64) else {
            return Err(Error::new(ErrorKind::WrongSize, format!("decodes to more than the declared {size} bytes")));
        };
        self.remaining = remaining;
        self.ended = step.ended;
        if step.ended && remaining > 0 {
            let message = format!("decodes to {} bytes, less than the declared {size} bytes", size - remaining);
            return Err(Error::new(ErrorKind::WrongSize, message));
        }
        if step == Step::default() && !input.is_empty() {
            return Err(Error::corrupt("the decoder makes no progress"));
        }
        Ok(step)
    }

    /// Checks that the stream has ended. Call this when the input is used up and no more output comes.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.ended { Ok(()) } else { Err(Error::corrupt("the stream is cut short")) }
    }
}

/// The content of one block, as a [`Read`].
///
/// It never yields more than the declared size. It gives the last bytes only once it has seen that both the stream and
/// the input end there. Its errors convert to [`Error`] and keep their kind, and after one every read fails.
pub struct DecodeReader<D, R> {
    exact: ExactDecoder<D>,
    input: R,
    /// The kind of the first error. After it the position in the content is unknown, so no read may succeed.
    failed: Option<ErrorKind>,
}

impl<D: DerefMut<Target: Decoder>, R: BufRead> DecodeReader<D, R> {
    /// Decodes all of `input`, which is declared to hold `size` bytes. `decoder` may be borrowed or boxed.
    ///
    /// # Errors
    /// Those of [`Decoder::reset`].
    pub fn new(decoder: D, input: R, size: u64) -> Result<Self> {
        Ok(Self { exact: ExactDecoder::new(decoder, size)?, input, failed: None })
    }

    /// Gives the decoder back, for use on another stream.
    pub fn into_decoder(self) -> D {
        self.exact.decoder
    }

    /// Passes over the next `len` bytes, which some codecs do more quickly than they read them.
    ///
    /// # Errors
    /// As for reading, and if fewer bytes are left.
    pub fn skip(&mut self, mut len: u64) -> Result<()> {
        if len > self.exact.remaining {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        self.exact.decoder.ignore_next(len);
        let mut scratch = vec![0; len.min(64 << 10) as usize];
        while len > 0 {
            let room = len.min(scratch.len() as u64) as usize;
            len -= self.decode(&mut scratch[..room])? as u64;
        }
        Ok(())
    }

    fn decode(&mut self, output: &mut [u8]) -> Result<usize> {
        match self.failed {
            Some(kind) => Err(Error::new(kind, "an earlier read of this stream failed")),
            None => self.produce(output).inspect_err(|error| self.failed = Some(error.kind())),
        }
    }

    fn produce(&mut self, output: &mut [u8]) -> Result<usize> {
        let mut produced = 0;
        // Once the last bytes are out, the loop goes on until it has seen the end of the stream and of the input.
        while produced == 0 || self.exact.remaining == 0 {
            let input = fill(&mut self.input)?;
            let step = self.exact.step(input, &mut output[produced..])?;
            if input.is_empty() && step.produced == 0 {
                self.exact.finish()?;
                break;
            }
            self.input.consume(step.consumed);
            produced += step.produced;
        }
        Ok(produced)
    }
}

impl<D: DerefMut<Target: Decoder>, R: BufRead> Read for DecodeReader<D, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if output.is_empty() { Ok(0) } else { Ok(self.decode(output)?) }
    }
}

/// Decodes the `size` bytes that `block` holds. A false size does no harm: beyond the first 16 MiB, the buffer grows
/// only with the bytes that really come.
///
/// # Errors
/// As for [`DecodeReader`].
pub fn decode_to_vec(decoder: &mut dyn Decoder, block: impl BufRead, size: u64) -> Result<Vec<u8>> {
    let mut reader = DecodeReader::new(decoder, block, size)?;
    let mut bytes = vec![0; size.min(16 << 20) as usize];
    let mut filled = 0;
    loop {
        filled += reader.decode(&mut bytes[filled..])?;
        if filled as u64 == size {
            return Ok(bytes);
        }
        if filled == bytes.len() {
            bytes.resize(size.min(2 * filled as u64) as usize, 0);
        }
    }
}
