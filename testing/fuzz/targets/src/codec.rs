//! The codecs.

use std::cell::RefCell;
use std::io::{BufReader, Read};

use pwarc_codec::{
    Codec, DecodeReader, Decoder, Deflate, Encoder, Jsonl, Registry, Zstd, decode_to_vec, encode_checked,
};

use crate::{SEPARATOR, control, fixtures, root, split};

type Contexts = (Box<dyn Encoder>, Box<dyn Decoder>);

fn contexts(codec: &dyn Codec) -> Contexts {
    (codec.encoder(codec.levels().default.min(1)).unwrap(), codec.decoder().unwrap())
}

// These are reused from one input to the next, as real callers reuse them.
thread_local! {
    static ALL: RefCell<Vec<Contexts>> = Registry::default().iter().map(contexts).collect::<Vec<_>>().into();
    static DEFLATE: RefCell<Contexts> = (Deflate.encoder(5).unwrap(), Deflate.decoder().unwrap()).into();
    static JSONL: RefCell<Contexts> = contexts(&Jsonl).into();
    static ZSTD: RefCell<Contexts> = contexts(&Zstd).into();
}

fn encode((encoder, decoder): &mut Contexts, bytes: &[u8]) -> Vec<u8> {
    encode_checked(&mut **encoder, &mut **decoder, bytes, &control()).unwrap()
}

/// Checks that a block decodes to the same bytes at once, in small steps, and after its start has been skipped.
fn decode_three_ways(decoder: &mut dyn Decoder, block: &[u8], size: u64) {
    let whole = decode_to_vec(decoder, block, size).ok();
    assert!(whole.as_ref().is_none_or(|whole| whole.len() as u64 == size));
    for skip in [0, size / 2] {
        let mut reader = DecodeReader::new(&mut *decoder, BufReader::with_capacity(7, block), size).unwrap();
        let mut rest = Vec::new();
        let ok = reader.skip(skip).is_ok() && reader.read_to_end(&mut rest).is_ok();
        match &whole {
            Some(whole) => assert!(ok && rest == whole[skip as usize..]),
            // Damage in what was skipped may go unseen.
            None => assert!(!ok || skip > 0),
        }
    }
}

/// The input is a codec's number, the declared size in two bytes, and a block.
pub fn decoders(input: &[u8]) {
    let [codec, low, high, block @ ..] = input else { return };
    ALL.with_borrow_mut(|all| {
        let index = usize::from(*codec) % all.len();
        decode_three_ways(&mut *all[index].1, block, u16::from_le_bytes([*low, *high]).into());
    });
}

/// What the deflate encoder writes decodes to its input. The first byte says how often the rest is repeated.
pub fn deflate(input: &[u8]) {
    let [times, text @ ..] = input else { return };
    let text = text.repeat(4096 / text.len().max(1) + 1 + usize::from(times % 8));
    DEFLATE.with_borrow_mut(|contexts| assert!(encode(contexts, &text).len() <= text.len() + 1024));
}

pub fn deflate_seeds() -> Vec<Vec<u8>> {
    fixtures("samples", ".jsonl")
}

pub fn decoders_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for content in fixtures("samples", ".jsonl").iter().take(2).chain([&Vec::new()]) {
        for (index, codec) in Registry::default().iter().enumerate() {
            let block = encode(&mut contexts(codec), content);
            seeds.push([&[index as u8][..], &(content.len() as u16).to_le_bytes(), &block].concat());
        }
    }
    seeds
}

/// Checks that the JSON Lines transform gives any input back unchanged.
pub fn jsonl_split(input: &[u8]) {
    JSONL.with_borrow_mut(|(encoder, decoder)| {
        let mut block = Vec::new();
        encoder.encode(&mut &*input, input.len() as u64, &mut block, &control()).unwrap();
        assert_eq!(decode_to_vec(&mut **decoder, &block[..], input.len() as u64).unwrap(), input);
    });
}

pub fn jsonl_split_seeds() -> Vec<Vec<u8>> {
    let every = std::fs::read(root().join("pwarc-codec/tests/fixtures/every-operation.bin")).unwrap();
    every.chunks(8000).take(2).map(Vec::from).chain(crate::session::session_seeds()).collect()
}

/// The input is a segment's size in decimal, then its eight streams before compression.
pub fn jsonl_join(input: &[u8]) {
    let [size, streams @ ..] = split::<9>(input);
    let Some(size) = str::from_utf8(size).ok().and_then(|size| size.parse::<u16>().ok()) else { return };
    let mut frame = varint(size.into());
    frame.extend(streams.iter().flat_map(|stream| varint(stream.len())).chain([0]));
    for stream in streams {
        let packed = if stream.is_empty() { Vec::new() } else { zstd(stream) };
        frame.extend(varint(packed.len()).into_iter().chain(packed));
    }
    let block = [&(frame.len() as u32).to_le_bytes()[..], &frame, &[0; 4]].concat();
    JSONL.with_borrow_mut(|(_, decoder)| decode_three_ways(&mut **decoder, &block, size.into()));
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    ZSTD.with_borrow_mut(|zstd| encode(zstd, bytes))
}

pub fn varint(value: usize) -> Vec<u8> {
    if value < 128 { vec![value as u8] } else { [vec![value as u8 | 128], varint(value >> 7)].concat() }
}

pub fn jsonl_join_seeds() -> Vec<Vec<u8>> {
    let example: [&[u8]; 9] = [
        b"91",
        b"{\"id\":\"\x05\x08\",\"at\":\"\x03\",\"n\":\x02,\"out\":\"\x01\"}\n",
        b"\x02let a;\n\"b\"\nend\0",
        b"\x03\0\\t\0\x02\x01\0",
        b"\x0E",
        b"1.5,",
        b"\xD0\x0F",
        b"\xC0\xFF\xEE\x42",
        b"",
    ];
    let others: [&[u8]; 9] = [
        b"54",
        b"\0\x04\x06\x07\x04\x01",
        b"raw\x05\"\x03\x04\0",
        b"",
        b"\x03\x04\x02",
        b"",
        b"\x02",
        &[7; 19],
        b"blobs",
    ];
    vec![example.join(SEPARATOR), others.join(SEPARATOR)]
}
