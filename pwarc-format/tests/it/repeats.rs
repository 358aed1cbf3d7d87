//! Long stretches that a large entry repeats, such as images.

use proptest::prelude::*;
use pwarc_format::{Compression, ErrorKind, Options, Package};
use pwarc_testkit::{Rng, Tree};

use crate::support::*;

const BLOCK: u64 = 200_000;

/// A session with one line for each of `images`. Equal numbers stand for equal images, of 40 to 300 kB.
fn session(images: &[u64]) -> Vec<u8> {
    let line = |(line, &image): (usize, &u64)| {
        let digits = Rng::new(image).token(40_000 + 65_000 * (image as usize % 5));
        format!("{{\"line\":{},\"url\":\"data:image/png;base64,{digits}\"}}\n", line * 37)
    };
    images.iter().enumerate().map(line).collect::<String>().into_bytes()
}

fn around(large: Vec<u8>) -> Tree {
    let mut files = files();
    files.insert("c2".to_owned(), large);
    files
}

#[test]
fn repeated_images_are_stored_once_and_survive_removal_and_salvage() {
    let compression = dense().shared_blocks(4 * BLOCK);
    let once = pack(&around(session(&[2, 3, 4, 9])), &compression);
    let mut files = around(session(&[2, 3, 4, 9].repeat(4)));
    let bytes = pack(&files, &compression);
    assert!(bytes.len() < once.len() * 11 / 10, "{} bytes, against {} for one copy", bytes.len(), once.len());
    assert!(bytes == build(&compression, &with_threads(5), |writer| writer.add(entries(&files))));

    let salvaged = Package::salvage(&bytes[..bytes.len() - 1], &Options::default(), |_| None).unwrap();
    assert!(contents(&salvaged.package) == files);

    let package = open(&bytes);
    let kept = package.entries_except([package.find("a").unwrap(), package.find("d").unwrap()]).unwrap();
    let smaller = build(&compression, &Options::default(), |writer| writer.copy(&package, kept));
    files.retain(|id, _| id != "a" && id != "d");
    assert!(smaller.len() < bytes.len() && contents(&open(&smaller)) == files);
}

#[test]
fn a_changed_byte_in_a_table_of_repeats_is_damage_to_that_entry_alone() {
    let mut bytes = pack(&around(session(&[2, 1, 0, 1, 0])), &dense().shared_blocks(BLOCK));
    let package = open(&bytes);
    let ranges = package.byte_ranges(package.find("c2").unwrap());
    let table_start = ranges.last().unwrap().start() as usize;
    let table_len = 4 + 16 * usize::from(bytes[table_start]);
    assert!(table_len > 4);
    for index in table_start..table_start + table_len {
        bytes[index] ^= 0x11;
        let package = open(&bytes);
        let damage: Vec<_> =
            package.verify().unwrap().iter().map(|(entry, error)| (entry.id(), error.kind())).collect();
        assert_eq!(damage, [("c2", ErrorKind::Damaged)], "byte {index}");
        bytes[index] ^= 0x11;
    }
}

#[test]
fn a_simple_pattern_is_left_to_the_codec() {
    let files = Tree::from([("zeros".to_owned(), vec![0; 3 << 20])]);
    assert!(pack(&files, &dense().shared_blocks(1 << 20)).len() < 2_000);
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(24))]

    #[test]
    fn any_order_of_images_comes_back(
        images in prop::collection::vec(0..4u64, 2..9),
        period in 100..9_000usize,
        block in 30_000..3 * BLOCK,
    ) {
        let files = around([session(&images), Rng::new(1).token(period).repeat(200_000 / period).into_bytes()].concat());
        let bytes = pack(&files, &Compression::default().codec("stored").shared_blocks(block));
        prop_assert!(contents(&open(&bytes)) == files);
    }
}
