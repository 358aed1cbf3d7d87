//! Packages that users may hold. The files in `fixtures/` are never made anew.

use std::fs;
use std::path::Path;

use pwarc_format::{Digest, Options, Package};
use pwarc_testkit::read_tree;

#[test]
fn every_released_layout_and_codec_still_opens_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let originals = read_tree(&fixtures.join("sessions"));
    for name in ["v1-node", "v1-brotli", "v1-zstd", "v1-deflate", "v1-stored", "v2-dense", "v2-best"] {
        let bytes = fs::read(fixtures.join(name).with_extension("pwarc")).unwrap();
        let mut packages = vec![Package::new(&bytes[..], &Options::default()).unwrap()];
        packages.push(Package::salvage(&bytes[..bytes.len() - 1], &Options::default(), |_| None).unwrap().package);
        for package in packages {
            let file = |entry: &pwarc_format::Entry| {
                (entry.path().rsplit('/').next().unwrap().to_owned(), package.read(entry).unwrap())
            };
            assert_eq!(package.entries().iter().map(file).collect::<pwarc_testkit::Tree>(), originals, "{name}");
        }
    }
}

#[test]
fn the_package_with_repeats_still_opens_whole() {
    let package = Package::from_source(&include_bytes!("../fixtures/v2-repeats.pwarc")[..]).unwrap();
    let entry = &package.entries()[0];
    assert_eq!(package.codec_of(entry), Some("jsonl+repeats"));
    let digest = Digest::of(&package.read(entry).unwrap());
    assert_eq!(digest.to_string(), "d22df054f24f1654800745aa8697297fd3a7a12408460670c0ce6d3a15f519a3");
}
