//! Streams that break the format's rules, although their compressed parts may be valid.

use std::io::Read;

use proptest::prelude::*;
use pwarc_codec::{DecodeReader, Error, ErrorKind};

use super::*;

#[track_caller]
fn refused(frame: &Frame, because: &str) {
    let error = decode(&frame.stream(), u64::MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert!(error.to_string().contains(because), "{error}");
}

fn valid() -> Frame {
    Frame::of(5, &[(SKELETON, b"[\x01]"), (TEXT, b"abc\0")])
}

fn changed(change: impl FnOnce(&mut Frame)) -> Frame {
    let mut frame = valid();
    change(&mut frame);
    frame
}

#[test]
fn wrong_segment_tables_are_refused() {
    assert_eq!(decode(&valid().stream(), 5).unwrap(), b"[abc]");
    refused(&changed(|frame| frame.segments[0].0 = 4), "more than the declared 4 bytes");
    refused(&changed(|frame| frame.segments[0].0 = 6), "holds 5 bytes, not the declared 6");
    refused(&changed(|frame| frame.segments[0].0 = (64 << 20) + 1), "content of a jsonl frame is 67108865");
    refused(&changed(|frame| frame.segments = vec![(40 << 20, [0; 8]); 2]), "content of a jsonl frame is 83886080");
    refused(&changed(|frame| frame.segments[0].0 = u64::MAX), "longer than 8 bytes");
    refused(&changed(|frame| frame.segments[0].1[TEXT] = 3), "Text is longer than declared");
    refused(&changed(|frame| frame.segments[0].1[TEXT] = 0), "Text is longer than declared");
    refused(&changed(|frame| frame.segments[0].1[TEXT] = 5), "Text is shorter than declared");
    refused(&changed(|frame| frame.segments[0].1[TEXT] = 1 << 50), "over the limit of 36");
    refused(&changed(|frame| frame.segments[0] = (64 << 20, [32 << 20; 8])), "Skeleton is shorter than declared");
    refused(&changed(|frame| frame.segments[0].1[IDS] = 1), "Ids is cut short");
    refused(&changed(|frame| frame.segments.clear()), "no segment");
    refused(&changed(|frame| frame.segments = vec![(1, [0; 8]); 4097]), "number of segments");
    refused(&changed(|frame| frame.trailing.push(0)), "bytes follow the streams");
    refused(&changed(|frame| frame.trailing = vec![0; 1024]), "over the limit of 1049");
}

#[test]
fn lengths_beyond_the_declared_size_are_refused_before_their_bytes_are_read() {
    assert!(decode(&[0xFF; 4], 1000).unwrap_err().to_string().contains("over the limit of 6024"));
    assert_eq!(decode(&valid().stream(), 4).unwrap_err().kind(), ErrorKind::WrongSize);
}

#[test]
fn wrong_zstd_frames_are_refused() {
    let text = |zstd: &[u8]| changed(|frame| frame.compressed[TEXT] = [&[0x28, 0xB5, 0x2F, 0xFD], zstd].concat());
    // One raw block, with a window of 1 KiB and then of 2 KiB.
    assert_eq!(decode(&text(b"\0\x00\x21\0\0abc\0").stream(), 5).unwrap(), b"[abc]");
    refused(&text(b"\0\x08\x21\0\0abc\0"), "too much memory");
    refused(&text(b"\0\x00\x21\0\0abc"), "Text is cut short");
    refused(&text(b"\0\x00\x21\0\0abc\0?"), "Text is longer than declared");

    // The literals `a` and 0, and after the first a match of 3 bytes: from 1 byte back, and then from 4.
    let matching = |offset_bits: u8| {
        let mut frame = text(&[0, 0, 0x4D, 0, 0, 0x10, b'a', 0, 1, 0x54, 1, 2, 0, offset_bits]);
        frame.segments[0] = (6, [3, 5, 0, 0, 0, 0, 0, 0]);
        frame
    };
    assert_eq!(decode(&matching(0b100).stream(), 6).unwrap(), b"[aaaa]");
    refused(&matching(0b111), "Text is not valid zstd");
}

#[test]
fn wrong_operations_are_refused() {
    let huge = varint(1 << 55);
    let past_time = varint(20_000_000_000_000);
    let past_line = varint(20_000_000);
    let margin = [(SKELETON, &b"\x01"[..]), (TEXT, b"\x02\0")];
    let cases: &[(&[Part], &str)] = &[
        (&[(SKELETON, b"\0"), (COUNTS, &huge), (TEXT, b"a")], "but only 1 are there"),
        (&[(SKELETON, b"\0"), (COUNTS, &[0xFF; 9])], "longer than 8 bytes"),
        (&[(SKELETON, b"\x01"), (TEXT, b"no end")], "Text ends too early"),
        (&[(SKELETON, b"\x01"), (TEXT, b"\x1F\0")], "Text has the unknown operation 31"),
        (&[(SKELETON, b"\x01"), (TEXT, b"\x03\0"), (COUNTS, &huge), (BLOBS, b"a")], "but only 1 are there"),
        (&[(SKELETON, b"\x02"), (NUMBERS, b"12")], "Numbers ends too early"),
        (&[(SKELETON, b"\x03"), (TIMES, b"\x01")], "time that is out of range"),
        (&[(SKELETON, b"\x04"), (TIMES, &past_time)], "time that is out of range"),
        (&[(SKELETON, b"\x05")], "needs 1 bytes"),
        (&[(SKELETON, b"\x07\xFF"), (IDS, b"ab")], "needs 192 bytes"),
        (&[(SKELETON, b"\x06"), (IDS, &[0; 15])], "but only 5 are there"),
        (&[(SKELETON, b"a"), (BLOBS, b"hidden")], "Blobs has bytes that nothing uses"),
        (&[margin[0], margin[1], (MARGINS, b"\x02"), (COUNTS, b"\x01")], "line number that is out of range"),
        (&[margin[0], margin[1], (MARGINS, b"\x02"), (COUNTS, &past_line)], "line number that is out of range"),
        (&[margin[0], margin[1], (MARGINS, b"\x03no end")], "needs 1 bytes"),
        (&[margin[0], margin[1], (MARGINS, b"\x04")], "Margins has the unknown operation 4"),
    ];
    for (streams, because) in cases {
        refused(&Frame::of(40, streams), because);
    }
}

#[test]
fn a_margin_that_repeats_without_bound_is_stopped_at_the_declared_size() {
    // A million lines with a margin of a megabyte each.
    let margins = [&[3][..], &[b'x'; 1 << 20], &[0, 0], &[1; 1 << 20]].concat();
    let text = [&[2][..], &[b'\n'; (1 << 20) - 1], &[0]].concat();
    refused(&Frame::of(4 << 20, &[(SKELETON, b"\x01"), (TEXT, &text), (MARGINS, &margins)]), "more than the declared");
}

#[test]
fn a_reader_that_has_failed_neither_panics_nor_goes_on() {
    let mut torn_second = Frame::of(1, &[(SKELETON, b"a\x01c")]);
    torn_second.segments = vec![(1, [1, 0, 0, 0, 0, 0, 0, 0]); 3];
    let bad_table = changed(|frame| frame.segments.push((1, [99; 8])));
    for frame in [torn_second, bad_table] {
        // The decoder has been used on a longer frame.
        let mut decoder = Jsonl.decoder().unwrap();
        let noise = pwarc_testkit::Rng::new(1).bytes(5000);
        decode_to_vec(&mut *decoder, &encode(&noise)[..], 5000).unwrap();
        let stream = frame.stream();
        let mut reader = DecodeReader::new(decoder, &stream[..], 100).unwrap();
        assert!(reader.read_to_end(&mut Vec::new()).is_err());
        assert_eq!(Error::from(reader.read(&mut [0; 9]).unwrap_err()).kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn no_flipped_bit_gives_other_content() {
    let content = br#"{"id":"c0ffee42","n":12,"text":"1\ta\n2\tb"}"#;
    let mut stream = encode(content);
    let mut decoder = Jsonl.decoder().unwrap();
    for bit in 0..8 * stream.len() {
        stream[bit / 8] ^= 1 << (bit % 8);
        if let Ok(decoded) = decode_to_vec(&mut *decoder, &stream[..], content.len() as u64) {
            assert_eq!(decoded, content, "bit {bit}");
        }
        stream[bit / 8] ^= 1 << (bit % 8);
    }
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(1024))]

    #[test]
    fn any_operations_end_in_content_or_an_error(
        streams in prop::array::uniform8(prop::collection::vec(prop_oneof![4 => 0..11u8, 1 => any::<u8>()], 0..24)),
        size in 44..200u64,
    ) {
        let streams: Vec<_> = streams.iter().map(Vec::as_slice).enumerate().collect();
        match decode(&Frame::of(size, &streams).stream(), size) {
            Ok(content) => prop_assert_eq!(content.len() as u64, size),
            Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Corrupt),
        }
    }
}
