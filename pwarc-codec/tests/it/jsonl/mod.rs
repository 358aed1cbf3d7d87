//! The JSON Lines codec.

mod frozen;
mod invalid;
mod round_trip;

use pwarc_codec::{Codec, Jsonl, Result, decode_to_vec};
use pwarc_core::Control;

fn encode(bytes: &[u8]) -> Vec<u8> {
    let mut stream = Vec::new();
    Jsonl.encoder(1).unwrap().encode(&mut &*bytes, bytes.len() as u64, &mut stream, &Control::new()).unwrap();
    stream
}

fn decode(stream: &[u8], size: u64) -> Result<Vec<u8>> {
    decode_to_vec(&mut *Jsonl.decoder()?, stream, size)
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], varint(value >> 7)].concat() }
}

const SKELETON: usize = 0;
const TEXT: usize = 1;
const MARGINS: usize = 2;
const COUNTS: usize = 3;
const NUMBERS: usize = 4;
const TIMES: usize = 5;
const IDS: usize = 6;
const BLOBS: usize = 7;

/// A stream's number and its bytes.
type Part<'a> = (usize, &'a [u8]);

/// A frame that is put together by hand, as the format's page says, so that any part of it can be wrong.
#[derive(Clone, Default)]
struct Frame {
    segments: Vec<(u64, [u64; 8])>,
    compressed: [Vec<u8>; 8],
    trailing: Vec<u8>,
}

impl Frame {
    /// One segment of `size` bytes, with these streams.
    fn of(size: u64, streams: &[Part]) -> Self {
        let mut frame = Self { segments: vec![(size, [0; 8])], ..Self::default() };
        for &(stream, bytes) in streams.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            frame.segments[0].1[stream] = bytes.len() as u64;
            frame.compressed[stream] = zstd::bulk::compress(bytes, 1).unwrap();
        }
        frame
    }

    /// The encoded data that has this frame alone.
    fn stream(&self) -> Vec<u8> {
        let table = self.segments.iter().flat_map(|(size, lens)| std::iter::once(size).chain(lens)).chain(&[0]);
        let mut body: Vec<u8> = table.flat_map(|&value| varint(value)).collect();
        for bytes in &self.compressed {
            body.extend(varint(bytes.len() as u64).iter().chain(bytes));
        }
        body.extend(&self.trailing);
        [&(body.len() as u32).to_le_bytes()[..], &body, &[0; 4]].concat()
    }
}
