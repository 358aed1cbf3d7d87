//! The `.pwarc` container.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use pwarc_codec::{Brotli, Codec, decode_to_vec};
use pwarc_core::json::Json;
use pwarc_core::{Digest, ReadAt};
use pwarc_format::{Compression, Entry, ErrorKind, Limits, NewEntry, Options, Package, Writer};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, read_tree};

use crate::{SEPARATOR, control, split};

fn options() -> Options {
    Options::default().control(&control()).limits(Limits::default().entry_bytes(1 << 20).manifest_bytes(1 << 20))
}

/// The input is the blocks, then either a manifest or, as a third part, the index of version 2 before compression.
/// Every way to read an entry gives one answer, a copy keeps the sound ones, and unpacking stays inside its folder.
pub fn manifest(input: &[u8]) {
    let [blocks, manifest, index] = split(input);
    let mut bytes = [b"PWARC1\n", blocks].concat();
    let mut manifest = manifest.to_vec();
    if !index.is_empty() {
        let offset = bytes.len();
        let size = index.len();
        let sha256 = Digest::of(index);
        Brotli.encoder(0).unwrap().encode(&mut &*index, size as u64, &mut bytes, &control()).unwrap();
        let place = format!(r#""offset":{offset},"storedSize":{},"size":{size}"#, bytes.len() - offset);
        manifest = format!(r#"{{"version":2,"index":{{{place},"sha256":"{sha256}"}}}}"#).into();
    }
    bytes.extend([&manifest[..], &(manifest.len() as u32).to_le_bytes(), b"WARC"].concat());
    let Ok(package) = Package::new(bytes, &options()) else { return };

    let damaged = package.verify().unwrap();
    let mut sound = Vec::new();
    for entry in package.entries() {
        let whole = package.read(entry).ok();
        let mut streamed = Vec::new();
        assert_eq!(package.reader(entry).read_to_end(&mut streamed).ok().map(|_| streamed), whole);
        assert_eq!(damaged.iter().any(|bad| std::ptr::eq(bad.0, entry)), whole.is_none());
        if let Some(whole) = whole {
            assert_eq!((whole.len() as u64, Digest::of(&whole)), (entry.size(), entry.sha256()));
            sound.push(entry);
        }
    }
    copies(&package, &sound);

    let outer = scratch();
    let unpacked = package.unpack(package.entries(), outer.path().join("in/here")).unwrap();
    assert_eq!(unpacked.iter().filter(|entry| entry.result.is_ok()).count(), sound.len(), "{unpacked:?}");
    let files = read_tree(&outer.path().join("in/here"));
    assert_eq!(sorted(files.values().map(|bytes| Digest::of(bytes))), sorted(sound.iter().map(|entry| entry.sha256())));
    assert_eq!(read_tree(outer.path()).len(), files.len());
}

fn sorted(digests: impl Iterator<Item = Digest>) -> Vec<Digest> {
    let mut digests: Vec<_> = digests.collect();
    digests.sort();
    digests
}

fn copies<S: ReadAt>(package: &Package<S>, entries: &[&Entry]) {
    let mut writer = Writer::new(Vec::new(), &Compression::like(package), &options()).unwrap();
    writer.inherit(package);
    writer.copy(package, entries.iter().copied()).unwrap();
    let copy = Package::new(writer.finish().unwrap().0, &options()).unwrap();
    let contents = copy.entries().iter().map(|entry| Digest::of(&copy.read(entry).unwrap()));
    assert_eq!(sorted(contents), sorted(entries.iter().map(|entry| entry.sha256())));
}

pub fn manifest_seeds() -> Vec<Vec<u8>> {
    let opened = |bytes: Vec<u8>| {
        let (rest, footer) = bytes.split_at(bytes.len() - 8);
        let (body, manifest) = rest.split_at(rest.len() - u32::from_le_bytes(footer[..4].try_into().unwrap()) as usize);
        let top = Json::parse(manifest).unwrap();
        let Some(offset) = top["index"]["offset"].as_u64() else { return [&body[7..], manifest].join(SEPARATOR) };
        let size = top["index"]["size"].as_u64().unwrap();
        let (blocks, index) = body.split_at(offset as usize);
        [&blocks[7..], &[], &decode_to_vec(&mut *Brotli.decoder().unwrap(), index, size).unwrap()].join(SEPARATOR)
    };
    salvage_seeds().into_iter().map(opened).collect()
}

/// Salvage saves at least what an ordinary reader can read, and what it saves makes a sound package.
pub fn salvage(input: &[u8]) {
    let saved = Package::salvage(input, &options(), |_| None).unwrap().package;
    let readable = |entry: &&Entry| saved.read(entry).is_ok();
    let (entries, unknown): (Vec<_>, Vec<_>) = saved.entries().iter().partition(readable);
    assert!(unknown.iter().all(|entry| saved.read(entry).unwrap_err().kind() == ErrorKind::UnknownCodec));
    copies(&saved, &entries);
    if let Ok(package) = Package::new(input, &options()) {
        for entry in package.entries().iter().filter(|entry| package.read(entry).is_ok()) {
            assert!(entries.iter().any(|kept| kept.sha256() == entry.sha256()), "{} is lost", entry.id());
        }
    }
}

pub fn salvage_seeds() -> Vec<Vec<u8>> {
    let named = ["brotli", "zstd", "deflate", "stored"].map(|codec| Compression::default().codec(codec));
    let package = |compression: Compression| {
        let mut writer = Writer::new(Vec::new(), &compression, &options()).unwrap();
        writer.set_created_at(UNIX_EPOCH);
        for (id, path, times) in [("a", "/s/a.jsonl", 9), ("b", "/s/p/b.jsonl", 0), ("a", r"C:\s\a.jsonl", 2)] {
            let entry = NewEntry::bytes(id, path, "{\"type\":\"session\"}\n".repeat(times));
            writer.add([entry.modified(UNIX_EPOCH + Duration::from_secs(1 << 30))]).unwrap();
        }
        writer.finish().unwrap().0
    };
    let shared = [Compression::dense(), Compression::dense().codec("zstd").shared_blocks(64)];
    named.into_iter().chain(shared).map(package).chain([seed_with_repeats()]).collect()
}

/// A package whose first block repeats some of its own bytes, and whose second repeats bytes of the first.
fn seed_with_repeats() -> Vec<u8> {
    let image = Rng::new(1).token(4 << 10).repeat(12);
    let mut writer = Writer::new(Vec::new(), &Compression::dense().shared_blocks(36 << 10), &options()).unwrap();
    writer.set_created_at(UNIX_EPOCH);
    writer.add([NewEntry::bytes("a", "/s/a.jsonl", format!("{{\"image\":\"{image}\"}}\n"))]).unwrap();
    let bytes = writer.finish().unwrap().0;
    let package = Package::from_source(&bytes).unwrap();
    assert_eq!(package.codec_of(&package.entries()[0]), Some("jsonl+repeats"));
    bytes
}
