//! Saving entries from damaged packages.

use pwarc_format::codec::{Codec, Decoder, Encoder, Levels, Recognition, Result, Zstd};
use pwarc_format::{Compression, Options, Package, Registry};
use pwarc_testkit::Tree;

use crate::support::*;

/// Salvages `bytes` into a sound package. Gives its entries that had a record, and the contents of the others.
fn salvage(bytes: &[u8]) -> (Tree, Vec<Vec<u8>>) {
    let found = Package::salvage(bytes, &Options::default(), |_| None).unwrap().package;
    let sound = build(&Compression::like(&found), &Options::default(), |writer| writer.copy(&found, found.entries()));
    let package = open(&sound);
    let mut recorded = contents(&package);
    let unverified = package.entries().iter().filter(|entry| entry.is_unverified());
    let others = unverified.map(|entry| recorded.remove(entry.id()).unwrap()).collect();
    (recorded, others)
}

#[test]
fn without_a_manifest_brotli_and_zstd_blocks_are_found_also_after_a_damaged_one() {
    let files = files();
    let bytes = build(&Compression::default(), &Options::default(), |writer| {
        entries(&files)
            .zip(["brotli", "zstd"].iter().cycle())
            .try_for_each(|(entry, codec)| writer.set_codec(codec, None).and_then(|()| writer.add([entry])))
    });
    let expected: Vec<_> = files.values().filter(|bytes| !bytes.is_empty()).cloned().collect();
    assert_eq!(salvage(split(&bytes).0).1, expected);

    let package = open(&bytes);
    let d = package.find("d").unwrap().field("offset").unwrap().as_u64().unwrap() as usize;
    let mut body = split(&bytes).0.to_vec();
    body[..20].fill(0xFF);
    body[d + 30] ^= 1;
    assert_eq!(salvage(&body).1, [files["b"].clone(), files["e"].clone(), files["f"].clone()]);
}

#[test]
fn the_streams_of_a_callers_codec_are_found_if_it_says_how() {
    struct Own;
    impl Codec for Own {
        fn name(&self) -> &str {
            "own"
        }
        fn levels(&self) -> Levels {
            Zstd.levels()
        }
        fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
            Zstd.encoder(level)
        }
        fn decoder(&self) -> Result<Box<dyn Decoder>> {
            Zstd.decoder()
        }
        fn recognition(&self) -> Recognition {
            Zstd.recognition()
        }
    }
    let options = Options::default().registry(Registry::empty().register(Own));
    let bytes = build(&Compression::default().codec("own"), &options, |writer| writer.add(entries(&files())));
    let found = Package::salvage(split(&bytes).0, &options, |_| None).unwrap().package;
    let codecs: Vec<_> = found.entries().iter().map(|entry| found.codec_of(entry)).collect();
    assert_eq!(codecs, [Some("own"); 5]);
}

#[test]
fn what_is_left_of_a_manifest_gives_names_and_hashes() {
    let mut files = files();
    let bytes = pack(&files, &Compression::default());
    let last = files.remove("f").unwrap();
    assert_eq!(salvage(&bytes[..bytes.len() - 50]), (files, vec![last]));
}

#[test]
fn a_wrong_record_is_mended_from_its_block() {
    let good = pack(&files(), &Compression::default());
    let hash = open(&good).entries()[1].sha256().to_string();
    for (field, value) in [
        ("offset", "-1"),
        ("offset", "9"),
        ("size", "3"),
        ("brotliSize", "3"),
        ("sha256", &format!("\"x{}\"", &hash[1..])),
    ] {
        let bytes = with_field(&good, 1, field, value);
        assert_eq!(salvage(&bytes), (files(), Vec::new()), "{field}");
        assert!(Package::salvage(&bytes, &Options::default(), |_| None).unwrap().lost.is_empty());
    }
}

#[test]
fn a_cut_version_2_package_keeps_the_entries_before_the_cut() {
    let bytes = pack(&files(), &dense());
    let counts: Vec<_> = (0..bytes.len())
        .step_by(13)
        .map(|cut| salvage(&bytes[..cut]).0)
        .map(|saved| {
            assert!(saved.iter().all(|(id, bytes)| files()[id] == *bytes));
            saved.len()
        })
        .collect();
    assert!(counts.is_sorted() && counts.contains(&3) && counts.last() == Some(&6), "{counts:?}");
}

#[test]
fn one_flipped_byte_costs_at_most_one_block_and_yields_nothing_wrong() {
    let files = files();
    for (compression, most_lost) in [(Compression::default(), 1), (dense(), 2)] {
        let mut bytes = pack(&files, &compression);
        for at in (0..bytes.len()).step_by(5) {
            bytes[at] ^= 1 << (at % 8);
            let (recorded, others) = salvage(&bytes);
            let saved: Vec<_> = recorded.values().chain(&others).collect();
            assert!(saved.iter().all(|bytes| files.values().any(|original| original == *bytes)), "byte {at}");
            assert!(saved.len() + most_lost >= files.len(), "byte {at}");
            bytes[at] ^= 1 << (at % 8);
        }
    }
}

#[test]
fn a_package_inside_the_package_does_not_mislead() {
    for inner in [Compression::default(), dense()] {
        let noise = [("noise".to_owned(), pwarc_testkit::Rng::new(1).bytes(300_000))].into();
        let inner = pack(&noise, &inner.codec("stored").level(0));
        let outer: Tree = [("a".to_owned(), files()["a"].clone()), ("z".to_owned(), inner)].into();
        let bytes = pack(&outer, &Compression::default().codec("zstd").level(-7));
        assert!(salvage(&bytes[..bytes.len() - 3]).0 == outer);
        assert!(salvage(split(&bytes).0).1.iter().eq(outer.values()));
    }
}
