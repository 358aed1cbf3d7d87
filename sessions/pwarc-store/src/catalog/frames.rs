//! The checksummed, compressed frames of which the catalog's files are made.

use pwarc_codec::{Codec, Decoder, Encoder, Zstd, decode_to_vec};
use pwarc_core::Control;
use serde::{Deserialize, Serialize, Serializer};

/// Searches spend their time decoding, which no level slows down. This one still writes quickly.
const LEVEL: i32 = 3;

#[derive(Serialize, Deserialize)]
struct Frame<'a> {
    decoded_len: u64,
    #[serde(serialize_with = "as_bytes")]
    compressed: &'a [u8],
}

/// Writes a slice in one piece, where serde would otherwise go byte by byte.
pub fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// Appends `value` to `out`. `None` if it cannot be encoded.
pub fn append(out: &mut Vec<u8>, value: &impl Serialize) -> Option<()> {
    postcard::to_io(value, out).ok().map(drop)
}

/// Takes a value off the start of `bytes`. `None` if they do not hold one.
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}

/// Takes a frame off the start of `bytes` without decoding it.
pub fn skip(bytes: &mut &[u8]) -> Option<()> {
    take::<Frame<'_>>(bytes).map(drop)
}

/// One thread's encoder and decoder for frames. Each is made when it is first needed.
#[derive(Default)]
pub struct Frames {
    encoder: Option<Box<dyn Encoder>>,
    decoder: Option<Box<dyn Decoder>>,
}

impl Frames {
    /// Appends `bytes` to `out` as one frame. `None` if memory ran out.
    pub fn put(&mut self, out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
        if self.encoder.is_none() {
            self.encoder = Zstd.encoder(LEVEL).ok();
        }
        let decoded_len = bytes.len() as u64;
        let mut compressed = Vec::new();
        let one_thread = Control::new().with_threads(1);
        self.encoder.as_mut()?.encode(&mut &*bytes, decoded_len, &mut compressed, &one_thread).ok()?;
        append(out, &Frame { decoded_len, compressed: &compressed })
    }

    /// Takes a frame off the start of `bytes`, and gives its content if that is whole.
    pub fn take(&mut self, bytes: &mut &[u8]) -> Option<Vec<u8>> {
        if self.decoder.is_none() {
            self.decoder = Zstd.decoder().ok();
        }
        let frame: Frame<'_> = take(bytes)?;
        decode_to_vec(&mut **self.decoder.as_mut()?, frame.compressed, frame.decoded_len).ok()
    }
}
