//! Packages that break the format's rules.

use pwarc_codec::{Brotli, Codec, decode_to_vec, encode_checked};
use pwarc_core::json::Json;
use pwarc_core::{Control, Digest};
use pwarc_format::{Compression, ErrorKind, Limits, Options, Package, Writer};

use crate::support::*;

#[track_caller]
fn refused(bytes: &[u8], kind: ErrorKind, words: &str) {
    let error = Package::new(bytes, &Options::default()).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}

/// Asserts that the entry `id` is the only damaged one.
#[track_caller]
fn only_bad(bytes: &[u8], id: &str, kind: ErrorKind, words: &str) {
    let package = open(bytes);
    let bad = package.verify().unwrap();
    assert_eq!(bad.iter().map(|(entry, error)| (entry.id(), error.kind())).collect::<Vec<_>>(), [(id, kind)]);
    let error = package.read(bad[0].0).unwrap_err();
    assert!(error.entry() == Some(id) && error.to_string().contains(words), "{error}");
}

#[test]
fn a_bad_frame_is_named() {
    let good = pack(&files(), &Compression::default());
    let (body, manifest) = split(&good);
    let with_len = |len: u32| [&good[..good.len() - 8], &len.to_le_bytes(), b"WARC"].concat();
    refused(b"", ErrorKind::NotAPackage, "empty");
    refused(b"just some text, long enough", ErrorKind::NotAPackage, "neither");
    refused(&good[..good.len() - 1], ErrorKind::Manifest, "cut short");
    refused(&with_len(0), ErrorKind::Manifest, "length of 0");
    refused(&with_len(u32::MAX), ErrorKind::Manifest, "length of 4294967295");
    refused(&join(body, "[]"), ErrorKind::Manifest, "not a JSON object");
    refused(&join(body, "{\"version\":1}"), ErrorKind::Manifest, "`files`");
    refused(&join(body, &manifest.replacen(":1,", ":3,", 1)), ErrorKind::UnknownVersion, "version 3");
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    refused(&with_field(&good, 0, "extra", &deep), ErrorKind::Manifest, "nested too deeply");
    refused(
        &join(body, &format!("{{\"version\":1,\"files\":[],\"x\":{deep}}}")),
        ErrorKind::Manifest,
        "nested too deeply",
    );
    refused(&join(body, &deep), ErrorKind::Manifest, "nested too deeply");
    refused(&join(body, &deep[..200_000]), ErrorKind::Manifest, "nested too deeply");
}

#[test]
fn a_bad_range_or_field_names_its_entry() {
    let good = pack(&files(), &Compression::default());
    for (field, value, kind, words) in [
        ("offset", "-1", ErrorKind::Manifest, "entry \"b\": `offset` is -1"),
        ("brotliSize", "1.5", ErrorKind::Manifest, "`brotliSize` is 1.5"),
        ("offset", "18446744073709551615", ErrorKind::Manifest, "overflows"),
        ("brotliSize", "100000", ErrorKind::Manifest, "lie outside"),
        ("offset", "3", ErrorKind::Manifest, "lie outside"),
        ("offset", "8", ErrorKind::Manifest, "overlaps entry \"a\""),
        ("size", "1e15", ErrorKind::Limit, "over the limit"),
        ("sha256", "\"abc\"", ErrorKind::Manifest, "64 lower-case hex digits"),
        ("sessionId", "7", ErrorKind::Manifest, "`sessionId` is 7"),
    ] {
        refused(&with_field(&good, 1, field, value), kind, words);
    }
}

#[test]
fn a_bad_block_costs_only_its_entry() {
    let good = pack(&files(), &Compression::default());
    let other_hash = format!("\"{}\"", Digest::of(b"other"));
    only_bad(&with_field(&good, 1, "codec", "\"lz9\""), "b", ErrorKind::UnknownCodec, "unknown codec \"lz9\"");
    only_bad(&with_field(&good, 1, "size", "10"), "b", ErrorKind::Damaged, "more than");
    only_bad(&with_field(&good, 1, "size", "0"), "b", ErrorKind::Damaged, "more than");
    only_bad(&with_field(&good, 1, "size", "1e12"), "b", ErrorKind::Damaged, "less than");
    only_bad(&with_field(&good, 1, "sha256", &other_hash), "b", ErrorKind::Damaged, "SHA-256");
    only_bad(&with_field(&good, 2, "sha256", &other_hash), "c", ErrorKind::Damaged, "SHA-256");

    let package = open(&good);
    let (body, manifest) = split(&good);
    let longer = (package.stored_size(package.find("f").unwrap()) + 1).to_string();
    only_bad(
        &with_field(&join(&[body, &[0]].concat(), manifest), 5, "brotliSize", &longer),
        "f",
        ErrorKind::Damaged,
        "left over",
    );
}

#[test]
fn limits_hold_for_readers_and_writers() {
    let good = pack(&files(), &Compression::default());
    for limits in [Limits::default().manifest_bytes(100), Limits::default().entry_bytes(100)] {
        let options = Options::default().limits(limits);
        assert_eq!(Package::new(&good, &options).unwrap_err().kind(), ErrorKind::Limit);
        for compression in [Compression::default(), dense()] {
            let mut writer = Writer::new(Vec::new(), &compression, &options).unwrap();
            let added = writer.add(entries(&files()));
            let finished = writer.finish().unwrap_err();
            assert_eq!(added.err().unwrap_or(finished).kind(), ErrorKind::Limit);
        }
    }
}

/// A version 2 package with one field of its index changed, under a right checksum.
fn with_index_field(package: &[u8], list: &str, index: usize, field: &str, value: u64) -> Vec<u8> {
    let (body, manifest) = split(package);
    let manifest = Json::parse(manifest).unwrap();
    let number = |name| manifest["index"][name].as_u64().unwrap();
    let (body, stream) = body.split_at(number("offset") as usize);
    let mut decoder = Brotli.decoder().unwrap();
    let text = decode_to_vec(&mut *decoder, stream, number("size")).unwrap();
    let mut json = Json::parse(&text).unwrap();
    element(&mut json, list, index).set(field, value);
    let text = json.to_string();
    let stream =
        encode_checked(&mut *Brotli.encoder(1).unwrap(), &mut *decoder, text.as_bytes(), &Control::new()).unwrap();
    let offset = body.len();
    let stored = stream.len();
    let size = text.len();
    let sha256 = Digest::of(text.as_bytes());
    let manifest = format!(
        r#"{{"version":2,"index":{{"offset":{offset},"storedSize":{stored},"size":{size},"sha256":"{sha256}"}}}}"#
    );
    join(&[body, &stream].concat(), &manifest)
}

#[test]
fn a_version_2_index_with_a_false_number_is_refused() {
    let good = pack(&files(), &dense());
    for (list, field, value, kind, words) in [
        ("blocks", "offset", 8, ErrorKind::Manifest, "blocks 0 and 1 overlap"),
        ("blocks", "storedSize", 1 << 30, ErrorKind::Manifest, "lie outside"),
        ("blocks", "start", 1, ErrorKind::Manifest, "out of sequence"),
        ("blocks", "size", 1 << 40, ErrorKind::Limit, "shared block"),
        ("files", "offset", 1, ErrorKind::Manifest, "overlaps"),
        ("files", "offset", u64::MAX, ErrorKind::Manifest, "overflows"),
        ("files", "size", 1 << 30, ErrorKind::Manifest, "lie outside"),
    ] {
        refused(&with_index_field(&good, list, 1, field, value), kind, words);
    }
    let (body, manifest) = split(&good);
    let checksum = Json::parse(manifest).unwrap()["index"]["sha256"].as_str_lossy().unwrap().into_owned();
    refused(&join(body, &manifest.replace(&checksum, &"0".repeat(64))), ErrorKind::Manifest, "checksum");
}

#[test]
fn damage_in_a_shared_block_costs_only_that_block() {
    let mut bytes = pack(&files(), &dense());
    bytes[20] ^= 0x40;
    assert_eq!(open(&bytes).verify().unwrap().iter().map(|(entry, _)| entry.id()).collect::<Vec<_>>(), ["a", "b"]);
}
