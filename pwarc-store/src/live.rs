//! The content of a live session file, which Codex may have compressed.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use pwarc_codec::{Codec, Decoder, Zstd};
use pwarc_core::fs::File;

use crate::Result;
use crate::read::{BUFFER, whole_file};

/// Whether a live file at `path` is a zstd stream.
pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zst")
}

/// The lines that `file` holds now.
pub fn content(file: &File) -> Result<Box<dyn BufRead + '_>> {
    let (input, path) = (whole_file(file)?, file.path());
    if !is_compressed(path) {
        return Ok(Box::new(input));
    }
    let mut decoder = Zstd.decoder().map_err(|error| undecodable(path, error))?;
    // Nothing says how much the stream holds.
    decoder.reset(u64::MAX).map_err(|error| undecodable(path, error))?;
    Ok(Box::new(BufReader::with_capacity(BUFFER, Frames { input, decoder, path, at_boundary: true })))
}

/// Decodes one zstd frame after another.
struct Frames<'a, R> {
    input: R,
    decoder: Box<dyn Decoder>,
    path: &'a Path,
    at_boundary: bool,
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
