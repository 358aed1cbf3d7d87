//! pwarc-core and pwarc-codec.

use criterion::Criterion;
use pwarc_codec::{FastBrotli, Registry, decode_to_vec, encode_checked};
use pwarc_core::json::Json;
use pwarc_core::{Control, Digest};
use pwarc_testkit::sessions::Agent;

pub fn core(criterion: &mut Criterion) {
    let (_, bytes) = benches::session(Agent::Pi);
    let lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    let mut group = crate::group(criterion, "core", bytes.len());
    group.bench_function("sha256", |bencher| bencher.iter(|| Digest::of(&bytes)));
    group.bench_function("json", |bencher| bencher.iter(|| lines.iter().map(Json::parse).collect::<Vec<_>>()));
}

pub fn codec(criterion: &mut Criterion) {
    let (_, bytes) = benches::session(Agent::Pi);
    let control = Control::new();
    let mut group = crate::group(criterion, "codec", bytes.len());
    for codec in Registry::default().register(FastBrotli).iter() {
        let mut encoder = codec.encoder(codec.levels().default).unwrap();
        let mut decoder = codec.decoder().unwrap();
        let mut encode = || encode_checked(&mut *encoder, &mut *decoder, &bytes, &control).unwrap();
        let block = encode();
        group.bench_function(format!("{}/encode and check", codec.name()), |bencher| bencher.iter(&mut encode));
        group.bench_function(format!("{}/decode", codec.name()), |bencher| {
            bencher.iter(|| decode_to_vec(&mut *decoder, &block[..], bytes.len() as u64).unwrap());
        });
    }
    group.finish();
    let tiny = &bytes[..2_000];
    let mut group = crate::group(criterion, "codec/tiny", tiny.len());
    for codec in ["brotli", "jsonl", "zstd"].map(|name| Registry::default().register(FastBrotli).get(name).unwrap()) {
        let mut encoder = codec.encoder(codec.levels().default).unwrap();
        let mut decoder = codec.decoder().unwrap();
        group.bench_function(format!("{}/encode and check", codec.name()), |bencher| {
            bencher.iter(|| encode_checked(&mut *encoder, &mut *decoder, tiny, &control).unwrap());
        });
    }
}
