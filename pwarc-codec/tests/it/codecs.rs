//! What every codec has in common.

use std::io::{self, BufRead, BufReader, Read, Write};

use proptest::prelude::*;
use pwarc_codec::{
    Codec, DecodeReader, Encoder, ErrorKind, Registry, Result, check_codec, decode_to_vec, encode_checked,
    encode_stream_checked,
};
use pwarc_core::{Control, Digest};

fn encode(codec: &dyn Codec, level: i32, bytes: &[u8]) -> Vec<u8> {
    encode_checked(&mut *codec.encoder(level).unwrap(), &mut *codec.decoder().unwrap(), bytes, &Control::new()).unwrap()
}

fn refusal(name: &str, block: &[u8], size: u64) -> pwarc_codec::Error {
    decode_to_vec(&mut *Registry::default().get(name).unwrap().decoder().unwrap(), block, size).unwrap_err()
}

#[test]
fn every_built_in_codec_has_the_codec_properties() {
    for codec in Registry::default().iter() {
        check_codec(codec).unwrap();
    }
}

#[cfg(feature = "fast-brotli")]
#[test]
fn fast_brotli_has_the_codec_properties() {
    check_codec(&pwarc_codec::FastBrotli).unwrap();
}

#[test]
fn each_refusal_has_its_kind() {
    for name in ["brotli", "deflate", "zstd"] {
        let block = encode(&*Registry::default().get(name).unwrap(), 3, &[1; 1000]);
        assert_eq!(refusal(name, &block, 999).kind(), ErrorKind::WrongSize);
        assert_eq!(refusal(name, &block, 1001).to_string(), "decodes to 1000 bytes, less than the declared 1001 bytes");
        assert_eq!(refusal(name, &block.repeat(2), 1000).kind(), ErrorKind::TrailingBytes);
        assert_eq!(refusal(name, &block[..block.len() - 1], 1000).kind(), ErrorKind::Corrupt);
    }
    assert_eq!(Registry::default().get("lz4").err().unwrap().kind(), ErrorKind::UnknownCodec);
    assert_eq!(pwarc_codec::Brotli.encoder(12).err().unwrap().kind(), ErrorKind::Level);
}

/// Fails once, and then has nothing to give.
struct FailsOnce(Option<io::ErrorKind>);

impl Read for FailsOnce {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), |kind| Err(kind.into()))
    }
}

/// A reader of `bytes` that fails once, after `at` of them.
fn failing_once_at(bytes: &[u8], at: usize, kind: io::ErrorKind) -> impl BufRead {
    BufReader::new(bytes[..at].chain(FailsOnce(Some(kind))).chain(&bytes[at..]))
}

#[test]
fn reading_on_after_a_failed_input_gives_no_wrong_content() {
    for codec in Registry::default().iter() {
        let block = encode(codec, codec.levels().default, &[7; 1000]);
        for (at, skip) in [(block.len(), 0), (1, 1000)] {
            let input = failing_once_at(&block, at, io::ErrorKind::TimedOut);
            let mut reader = DecodeReader::new(codec.decoder().unwrap(), input, 1000).unwrap();
            assert!(reader.skip(skip).is_err() || reader.read(&mut [0; 1000]).is_err());
            assert!(reader.read(&mut [0; 1000]).is_err(), "{}", codec.name());
        }
    }
}

#[test]
fn an_interrupted_read_is_tried_again() {
    for (codec, at) in Registry::default().iter().flat_map(|codec| [(codec, 0), (codec, 500)]) {
        let mut input = failing_once_at(&[7; 1000], at, io::ErrorKind::Interrupted);
        let mut block = Vec::new();
        codec.encoder(codec.levels().default).unwrap().encode(&mut input, 1000, &mut block, &Control::new()).unwrap();
        let input = failing_once_at(&block, 1, io::ErrorKind::Interrupted);
        assert_eq!(decode_to_vec(&mut *codec.decoder().unwrap(), input, 1000).unwrap(), [7; 1000]);
    }
}

#[test]
fn oversized_windows_are_refused() {
    // Each is a valid empty stream, but for its window of 1 GiB and of 128 MiB.
    assert!(refusal("brotli", &[0x11, 0xDE], 0).to_string().contains("WINDOW_BITS"));
    assert!(refusal("zstd", &[0x28, 0xB5, 0x2F, 0xFD, 0, 17 << 3, 1, 0, 0], 0).to_string().contains("memory"));
}

#[test]
fn an_encoder_that_writes_other_content_is_caught() {
    struct Faulty;
    impl Encoder for Faulty {
        fn encode(&mut self, input: &mut dyn BufRead, _: u64, output: &mut dyn Write, _: &Control) -> Result<()> {
            input.read_exact(&mut [0; 4])?;
            Ok(output.write_all(b"fake")?)
        }
    }
    let decoder = &mut *pwarc_codec::Stored.decoder().unwrap();
    let control = &Control::new();
    assert_eq!(encode_checked(&mut Faulty, decoder, b"real", control).unwrap_err().kind(), ErrorKind::Encoder);
    let streamed = encode_stream_checked(&mut Faulty, decoder, &mut &b"real"[..], 4, &mut Vec::new(), control);
    assert_eq!(streamed.unwrap_err().kind(), ErrorKind::Encoder);
}

#[test]
fn a_split_input_is_one_stream_at_the_quick_levels() {
    let bytes: Vec<u8> = (0..(16u32 << 20) + 1).map(|at| (at / 7 % 251) as u8).collect();
    for codec in Registry::default().iter() {
        for level in codec.levels().min.max(0)..=codec.levels().max.min(2) {
            let block = encode(codec, level, &bytes);
            assert!(decode_to_vec(&mut *codec.decoder().unwrap(), &block[..], bytes.len() as u64).unwrap() == bytes);
        }
    }
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(48))]

    #[test]
    fn any_bytes_round_trip_at_any_level_and_chunking(
        parts in prop::collection::vec((any::<Vec<u8>>(), 1..20usize), 0..8),
        level: prop::sample::Index,
        chunk in 1..200usize,
    ) {
        let bytes: Vec<u8> = parts.iter().flat_map(|(part, times)| part.repeat(*times)).collect();
        for codec in Registry::default().iter() {
            let levels = codec.levels();
            let level = levels.min + level.index((levels.max - levels.min + 1) as usize) as i32;
            let mut encoder = codec.encoder(level)?;
            let mut decoder = codec.decoder()?;
            let mut block = Vec::new();
            let size = bytes.len() as u64;
            let control = Control::new();
            let digest =
                encode_stream_checked(&mut *encoder, &mut *decoder, &mut &bytes[..], size, &mut block, &control)?;
            prop_assert_eq!(digest, Digest::of(&bytes));
            prop_assert_eq!(&block, &encode(codec, level, &bytes));
            prop_assert_eq!(&decode_to_vec(&mut *decoder, BufReader::with_capacity(chunk, &block[..]), size)?, &bytes);
        }
    }
}
