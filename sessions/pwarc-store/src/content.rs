//! The lines of a session file, which the agent may have compressed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use agent_session::files::is_compressed;
use pwarc_codec::{Codec, Decoder, Zstd};
use pwarc_core::fs::File;
use pwarc_core::{Control, Digest, Hasher, ReadAt, Span, SpanReader};

use crate::error::Result;

/// How much of a file is read or written at a time.
pub const BUFFER: usize = 256 << 10;
/// A compressed file may hold this much, or else this many times its size.
const MAX_DECODED: u64 = 256 << 20;
const MAX_RATIO: u64 = 1000;

/// The bytes that `file` holds now, however it grows meanwhile.
pub fn whole_file(file: &File) -> Result<impl BufRead> {
    let size = file.size()?;
    Ok(BufReader::with_capacity(size.clamp(1, BUFFER as u64) as usize, SpanReader::new(file, Span::first(size))))
}

/// The lines in `bytes`, which are those of the session file `path`.
pub fn lines_in<'a>(bytes: impl BufRead + 'a, path: &'a Path) -> Result<Box<dyn BufRead + 'a>> {
    if !is_compressed(path) {
        return Ok(Box::new(bytes));
    }
    let mut decoder = Zstd.decoder().map_err(|error| undecodable(path, error))?;
    // Nothing says how much the stream holds.
    decoder.reset(u64::MAX).map_err(|error| undecodable(path, error))?;
    let frames = Frames { input: bytes, decoder, path, at_boundary: true, consumed: 0, produced: 0 };
    Ok(Box::new(BufReader::with_capacity(BUFFER, frames)))
}

/// The lines that the live `file` holds now.
pub fn lines_of(file: &File) -> Result<Box<dyn BufRead + '_>> {
    lines_in(whole_file(file)?, file.path())
}

/// Copies all of `from` until the work is cancelled, and says how many bytes that were.
pub fn copy(mut from: impl BufRead, to: &mut impl Write, control: &Control) -> Result<u64> {
    let mut size = 0;
    loop {
        let bytes = from.fill_buf()?;
        let len = bytes.len();
        if len == 0 {
            return Ok(size);
        }
        to.write_all(bytes)?;
        from.consume(len);
        size += len as u64;
        control.check()?;
    }
}

/// The digest of the first `len` bytes of `from`, or of all that it has if that is less.
pub fn digest_of_start(from: impl BufRead, len: u64, control: &Control) -> Result<Digest> {
    let mut hasher = Hasher::new();
    copy(from.take(len), &mut hasher, control)?;
    Ok(hasher.finish())
}

/// Decodes one zstd frame after another.
struct Frames<'a, R> {
    input: R,
    decoder: Box<dyn Decoder>,
    path: &'a Path,
    at_boundary: bool,
    consumed: u64,
    produced: u64,
}

impl<R: BufRead> Read for Frames<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.input.fill_buf()?;
            if out.is_empty() || (input.is_empty() && self.at_boundary) {
                return Ok(0);
            }
            let step = self.decoder.step(input, out).map_err(|error| undecodable(self.path, error))?;
            self.input.consume(step.consumed);
            self.at_boundary = step.ended;
            self.consumed += step.consumed as u64;
            self.produced += step.produced as u64;
            if self.produced > MAX_DECODED.max(self.consumed.saturating_mul(MAX_RATIO)) {
                let limits = format!("it holds over {} MiB, and over {MAX_RATIO} times its size", MAX_DECODED >> 20);
                return Err(undecodable(self.path, limits));
            }
            if step.produced > 0 {
                return Ok(step.produced);
            }
            if step.consumed == 0 && !step.ended {
                return Err(undecodable(self.path, "it is cut short"));
            }
        }
    }
}

fn undecodable(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("cannot decode {}: {cause}", path.display()))
}
