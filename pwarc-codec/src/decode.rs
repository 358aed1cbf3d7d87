//! Decoding that holds a stream to its declared size and to the end of its block.

use std::io::{self, BufRead, Read};
use std::ops::DerefMut;

use crate::input::fill;
use crate::{Decoder, Error, ErrorKind, Result, Step};

/// A decoder, and what it still owes.
pub(crate) struct Exact<D> {
    decoder: D,
    size: u64,
    remaining: u64,
    ended: bool,
}

impl<D: DerefMut<Target: Decoder>> Exact<D> {
    pub(crate) fn new(mut decoder: D, size: u64) -> Result<Self> {
        decoder.reset(size)?;
        Ok(Self { decoder, size, remaining: size, ended: false })
    }

    /// One step. It does nothing only when `input` is empty and no output is waiting.
    pub(crate) fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let size = self.size;
        if self.ended {
            let trailing = || Error::new(ErrorKind::TrailingBytes, "bytes are left over after the end of the stream");
            return if input.is_empty() { Ok(Step { ended: true, ..Step::default() }) } else { Err(trailing()) };
        }
        // Once all is delivered, one spare byte shows whether the stream has more.
        let spare = &mut [0];
        let room = self.remaining.min(output.len() as u64) as usize;
        let step = self.decoder.step(input, if room == 0 { spare } else { &mut output[..room] })?;
        let wrong_size =
            |found| Error::new(ErrorKind::WrongSize, format!("decodes to {found} the declared {size} bytes"));
        self.remaining =
            self.remaining.checked_sub(step.produced as u64).ok_or_else(|| wrong_size("more than".into()))?;
        self.ended = step.ended;
        if step.ended && self.remaining > 0 {
            return Err(wrong_size(format!("{} bytes, less than", size - self.remaining)));
        }
        if step == Step::default() && !input.is_empty() {
            return Err(Error::corrupt("the decoder makes no progress"));
        }
        Ok(step)
    }

    /// Call this when the input is over and nothing more comes out.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.ended { Ok(()) } else { Err(Error::corrupt("the stream is cut short")) }
    }
}

/// The content of one block, as a [`Read`].
///
/// It never yields more than the declared size, and gives the last bytes only once the stream is known to end with
/// them and with its input. Its errors convert to [`Error`] with their kind, and after one every read fails.
pub struct DecodeReader<D, R> {
    exact: Exact<D>,
    input: R,
    /// The kind of the error after which the place in the content is not known.
    failed: Option<ErrorKind>,
}

impl<D: DerefMut<Target: Decoder>, R: BufRead> DecodeReader<D, R> {
    /// Decodes all of `input`, which is declared to hold `size` bytes. `decoder` may be borrowed or boxed.
    ///
    /// # Errors
    /// Those of [`Decoder::reset`].
    pub fn new(decoder: D, input: R, size: u64) -> Result<Self> {
        Ok(Self { exact: Exact::new(decoder, size)?, input, failed: None })
    }

    /// The decoder, to use again.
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

/// The `size` bytes that `block` holds. Past the first 16 MiB, memory grows with what really comes out.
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
