//! The encoding that the catalog's files share: variable-length numbers, and checksummed compressed frames.

use pwarc_codec::{Codec, Decoder, Encoder, Zstd, decode_to_vec};
use pwarc_core::{ByteReader, Control};

/// Searches spend their time decoding, which no level slows down; this one still writes quickly.
const LEVEL: i32 = 3;

pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes back what the `put` functions wrote. `None` means that the bytes are not that.
pub struct Fields<'a>(ByteReader<'a>);

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(ByteReader::new(bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.rest().is_empty()
    }

    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.0.u8().ok()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.0.take(len).ok()
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}

/// One thread's means to write and read frames. Each is made when it is first needed.
#[derive(Default)]
pub struct Frames {
    encoder: Option<Box<dyn Encoder>>,
    decoder: Option<Box<dyn Decoder>>,
}

impl Frames {
    /// Appends `bytes` as one frame. `None` if memory ran out.
    pub fn put(&mut self, out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
        if self.encoder.is_none() {
            self.encoder = Zstd.encoder(LEVEL).ok();
        }
        let (mut stored, size) = (Vec::new(), bytes.len() as u64);
        self.encoder.as_mut()?.encode(&mut &*bytes, size, &mut stored, &Control::new().with_threads(1)).ok()?;
        put_number(out, size);
        put_bytes(out, &stored);
        Some(())
    }

    /// The content of the next frame, if it is whole.
    pub fn take(&mut self, fields: &mut Fields<'_>) -> Option<Vec<u8>> {
        if self.decoder.is_none() {
            self.decoder = Zstd.decoder().ok();
        }
        let size = fields.number()?;
        decode_to_vec(&mut **self.decoder.as_mut()?, fields.bytes()?, size).ok()
    }
}
