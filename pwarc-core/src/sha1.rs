//! SHA-1, the checksum at the end of a git pack. It is not collision-resistant; use [`Digest`](crate::Digest) for
//! anything new.

use std::io::{self, BufRead, BufReader, Read};

use sha1::Digest as _;

/// The SHA-1 digest of everything that `reader` yields.
///
/// ```
/// assert_eq!(pwarc_core::sha1::of_reader(&b"abc"[..])?[..4], [0xA9, 0x99, 0x3E, 0x36]);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// Those of the reader.
pub fn of_reader(reader: impl Read) -> io::Result<[u8; 20]> {
    let mut reader = BufReader::with_capacity(128 << 10, reader);
    let mut hasher = sha1::Sha1::new();
    loop {
        let bytes = match reader.fill_buf() {
            Ok([]) => return Ok(hasher.finalize().into()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        hasher.update(bytes);
        let len = bytes.len();
        reader.consume(len);
    }
}
