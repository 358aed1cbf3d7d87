//! The content of a live session file, which Codex may have compressed.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

pub use agent_session::places::is_compressed;
use pwarc_codec::{Codec, Decoder, Zstd};
use pwarc_core::fs::File;

use crate::Result;
use crate::read::{BUFFER, whole_file};

/// A compressed file may hold this much, or else this many times its size.
const MAX_DECODED: u64 = 256 << 20;
const MAX_RATIO: u64 = 1000;

/// The lines that `file` holds now.
pub fn content(file: &File) -> Result<Box<dyn BufRead + '_>> {
    let (input, path) = (whole_file(file)?, file.path());
    if !is_compressed(path) {
        return Ok(Box::new(input));
    }
    let mut decoder = Zstd.decoder().map_err(|error| undecodable(path, error))?;
    // Nothing says how much the stream holds.
    decoder.reset(u64::MAX).map_err(|error| undecodable(path, error))?;
    let frames = Frames { input, decoder, path, at_boundary: true, consumed: 0, produced: 0 };
    Ok(Box::new(BufReader::with_capacity(BUFFER, frames)))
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
