//! How encoders and decoders take their input.

#![allow(unused, reason = "which of these a build needs depends on its features")]

use std::io::{self, BufRead, Read, Write};

use crate::Result;

/// An input up to this size is compressed in one call, and a larger one in pieces on several threads.
pub(crate) const SPLIT_ABOVE: u64 = 8 << 20;

/// Like [`BufRead::fill_buf`], but a read that a signal interrupts is tried again.
pub(crate) fn fill(input: &mut (impl BufRead + ?Sized)) -> io::Result<&[u8]> {
    loop {
        match input.fill_buf() {
            Ok([]) => return Ok(&[]),
            // The borrow checker does not let the first result leave the loop. This second call reads nothing more.
            Ok(_) => return input.fill_buf(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Calls `encode` with the next `size` bytes as one slice. They are copied only if `input`'s buffer lacks some.
pub(crate) fn with_whole<T>(input: &mut dyn BufRead, size: u64, encode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let size = size as usize;
    if let Some(whole) = fill(input)?.get(..size) {
        let result = encode(whole);
        input.consume(size);
        return result;
    }
    let mut whole = vec![0; size];
    input.read_exact(&mut whole)?;
    encode(&whole)
}

/// Writes the next `size` bytes to `output`, straight from `input`'s buffer.
pub(crate) fn copy_exact(input: &mut dyn BufRead, size: u64, output: &mut dyn Write) -> Result<()> {
    let mut input = input.take(size);
    while input.limit() > 0 {
        let bytes = fill(&mut input)?;
        let len = bytes.len();
        if len == 0 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        output.write_all(bytes)?;
        input.consume(len);
    }
    Ok(())
}
