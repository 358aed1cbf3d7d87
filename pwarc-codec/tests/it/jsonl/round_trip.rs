//! Any input comes back as it was, and each kind of value that is split out makes the result smaller.

use std::io::Read;

use proptest::prelude::*;
use pwarc_codec::{DecodeReader, encode_checked};
use pwarc_core::Digest;

use super::*;

/// Returns the encoded size.
#[track_caller]
fn round_trip(bytes: impl AsRef<[u8]>) -> usize {
    let bytes = bytes.as_ref();
    let stream = encode(bytes);
    assert!(decode(&stream, bytes.len() as u64).unwrap() == bytes, "{}", bytes[..bytes.len().min(999)].escape_ascii());
    stream.len()
}

/// 64 hex digits that do not compress.
fn noise(seed: usize) -> String {
    Digest::of(&seed.to_le_bytes()).to_string()
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\t', "\\t"))
}

#[test]
fn every_cut_of_the_fixture_round_trips() {
    let content = &include_bytes!("../../fixtures/every-operation.bin")[..2000];
    for at in 0..content.len() {
        round_trip(&content[..at]);
    }
}

#[test]
fn values_that_only_look_like_times_and_ids_keep_their_spelling() {
    for value in [
        "2026-02-29T00:00:00.000Z",
        "2026-06-30T23:59:60.000Z",
        "2026-01-01T24:00:00.000Z",
        "2026-00-00T00:00:00.000Z",
        "2026-01-01t00:00:00.000z",
        "1969-12-31T23:59:59.999Z",
        "2286-11-20T17:46:39.999Z",
        "2286-11-20T17:46:40.000Z",
        "9999-12-31T23:59:59.999Z",
        "0123456789012",
        "9999999999999",
        "1234567890.12",
        "019CADC6-9A80-71E3-9A2D-473AE25E0766",
        "019cadc6-9a80-71e3-9a2d0473ae25e0766",
        "019cadc6-9a80-71e3-9a2d-473ae25e076-",
    ] {
        round_trip(format!("[\"{value}\",{value},-{value}e{value}]"));
    }
}

#[test]
fn inputs_that_grow_most_stay_within_the_limit_on_streams() {
    for unit in [r"1:\n1-\n\n", r"9999999:\n1 \n", r"+\n\n", r#"","\/"#, r#"",1,""#, "\"\n\0\n{\""] {
        round_trip(format!("[\"{}", unit.repeat(500)));
    }
}

#[test]
fn a_file_that_is_quoted_again_in_another_way_costs_little() {
    let lines: Vec<_> = (0..2000).map(|line| format!("\t\"{}\";\n", &noise(line)[..12])).collect();
    let with =
        |margin: fn(usize) -> String| lines.iter().zip(1..).map(|(line, n)| margin(n) + line).collect::<String>();
    let first = format!("[{}]\n", quote(&lines.concat()));
    let alone = round_trip(&first);
    for again in [
        with(|n| format!("{n:6}\t")),
        with(|n| format!("{n}→")),
        with(|n| format!("+{n:4} ")),
        with(|n| format!("src/my-file.rs:{n}:")),
        format!("@@ -1 +1 @@\n{}", with(|n| ["-", "+", " "][n / 5 % 3].into())),
        quote(&lines.concat()),
        quote(&with(|n| format!("{n}\t"))),
    ] {
        let cost = round_trip(format!("{first}[{}]\n", quote(&again))) - alone;
        assert!(cost < 300, "{cost} bytes for {:?}", &again[..40]);
    }
}

#[test]
fn ids_and_times_cost_little_more_than_their_bits() {
    let cost = |line: fn(usize) -> String| round_trip((0..1000).map(line).collect::<String>()) as f64 / 1000.0;
    assert!(cost(|n| format!("[\"{}\"]\n", &noise(n)[..8])) < 4.2);
    assert!(cost(|n| format!("[\"call_{}\"]\n", noise(n)[..24].to_uppercase() + "ABCDEFGH")) < 24.2);
    assert!(cost(|n| format!("[\"2026-01-01T00:{:02}:{:02}.000Z\",{}000]\n", n / 60, n % 60, 1_767_225_600 + n)) < 0.2);
}

#[test]
fn base64_shares_its_bits_whatever_its_alphabet() {
    let digits: String = (0..200).map(|n| noise(n)[..10].to_uppercase() + "+QUIZ/").collect();
    let first = format!("[\"data:image/png;base64,{digits}=\"]\n");
    let again = format!("[\"{}\"]\n", digits.replace('+', "-").replace('/', "_"));
    let cost = round_trip(first.clone() + &again) - round_trip(first);
    assert!(cost < 50, "{cost} bytes");
}

#[test]
fn content_past_a_frame_goes_on_in_the_next() {
    let mut bytes = vec![b' '; (64 << 20) - 9];
    bytes.extend(b"\n{\"a\":\"cut in\\ntwo\"}\n{\"b\":12}\n");
    round_trip(bytes);
}

#[test]
fn a_long_text_at_a_slow_level_is_the_same_for_any_number_of_threads() {
    // Whatever is not JSON goes to the text stream. This repeats from further back than a job can see by itself.
    let bytes = pwarc_testkit::Rng::new(2).bytes(6 << 20).repeat(3);
    let encode_on = |threads| {
        let control = Control::new().with_threads(threads);
        encode_checked(&mut *Jsonl.encoder(13).unwrap(), &mut *Jsonl.decoder().unwrap(), &bytes, &control).unwrap()
    };
    let alone = encode_on(1);
    assert!(alone == encode_on(3));
    assert!(alone.len() < 7 << 20, "{} bytes", alone.len());
}

#[test]
fn skipping_gives_the_same_bytes_as_reading() {
    let line =
        |n: usize| format!("{{\"at\":{},\"text\":\"{n}: a\\n{}: {}\"}}\n", 1_767_225_600_000 + n, n + 1, noise(n));
    let bytes = (0..8000).map(line).collect::<String>().into_bytes();
    let stream = encode(&bytes);
    let mut decoder = Jsonl.decoder().unwrap();
    let segment = (256 << 10) + bytes[256 << 10..].iter().position(|&byte| byte == b'\n').unwrap() + 1;
    for skip in [0, 1, segment - 1, segment, segment + 1, 2 * segment + 500, bytes.len() - 1] {
        let mut reader = DecodeReader::new(&mut *decoder, &stream[..], bytes.len() as u64).unwrap();
        let mut read = [0];
        reader.skip(skip as u64).unwrap();
        reader.read_exact(&mut read).unwrap();
        assert_eq!(read[0], bytes[skip]);

        let again = (bytes.len() - skip) / 2;
        let mut rest = Vec::new();
        reader.skip(again as u64).unwrap();
        reader.read_to_end(&mut rest).unwrap();
        assert!(rest == bytes[skip + 1 + again..], "after {skip} bytes");
        assert!(reader.skip(1).is_err());
    }
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => Just("\n".to_owned()),
        4 => "\n[-+ ]? {0,3}[0-9]{1,8}[-\t :|→]",
        2 => "\n[a-z/.-]{1,9}[:-][0-9]{1,3}[:-]",
        2 => "\n(@@|[-+ ])",
        4 => "[ -~\té😀]{0,12}",
        1 => "[a-z ]{120,140}",
        1 => "([A-Za-z0-9+/]{60,90}|[A-Za-z0-9_-]{60,90})={0,3}",
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

fn json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        4 => text().prop_map(|text| quote(&text)),
        1 => "-?[0-9]{1,14}(\\.[0-9]{1,18})?([eE][-+]?[0-9])?|true|null",
        1 => "\"([0-9a-f]{7,130}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|([A-Za-z0-9]{1,30}[-_|]?){1,4})\"",
        1 => "\"[12][09][0-9]{2}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9]\\.[0-9]{3}Z\"",
        1 => r#""(\\[bfnrt/\\"]|\\u[0-9a-fA-F]{4}|\\ud83c|\\\\|[ant]){0,9}""#,
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(","))),
            ("[a-z ]{0,5}", inner.clone()).prop_map(|(key, value)| format!("{{\"{key}\":{value}}}")),
            inner.prop_map(|value| quote(&value)),
        ]
    })
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(512))]

    #[test]
    fn any_bytes_round_trip(bytes: Vec<u8>, start in r#"(\{"?)?"#) {
        round_trip([start.as_bytes(), &bytes].concat());
    }

    #[test]
    fn any_mix_of_the_bytes_that_matter_round_trips(
        bytes in prop::collection::vec(prop::sample::select(&b"\\\\\\\\\\nnnt\"\"{\n\0\x01:-+ @019a"[..]), 0..200),
    ) {
        round_trip([&b"[\""[..], &bytes].concat());
    }

    #[test]
    fn json_lines_round_trip_whole_and_damaged(
        lines in prop::collection::vec((json(), "\n|\r\n|"), 1..5),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(b'\\'), any::<u8>()]), 1..4),
    ) {
        let mut bytes = lines.iter().map(|(value, end)| format!("[{value}]{end}")).collect::<String>().into_bytes();
        round_trip(&bytes);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        round_trip(&bytes);
    }
}
