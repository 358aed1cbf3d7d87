//! How the built-in encoders take their input.

#![allow(unused, reason = "which of these a build needs depends on its features")]

use std::io::{self, BufRead, Read, Write};

use crate::Result;

/// An input up to this size is compressed in one call, and a larger one in pieces on several threads.
pub(crate) const SPLIT_ABOVE: u64 = 8 << 20;

/// Calls `encode` with the next `size` bytes as one slice, which is `input`'s own if it holds them all.
pub(crate) fn with_whole<T>(input: &mut dyn BufRead, size: u64, encode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let size = size as usize;
    if let Some(whole) = input.fill_buf()?.get(..size) {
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
        let bytes = input.fill_buf()?;
        let len = bytes.len();
        if len == 0 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        output.write_all(bytes)?;
        input.consume(len);
    }
    Ok(())
}
