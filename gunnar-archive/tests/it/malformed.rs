//! Archives that break a rule of the format.

use gunnar_archive::ErrorKind::{Damaged, NotAnArchive, Unsupported};
use gunnar_archive::{Archive, Control, ErrorKind, read_header, verify};
use pwarc_testkit::read_tree;

use crate::support::{Repo, Row, assemble, assert_refused, fixture, gaf};

const CASES: [(&str, ErrorKind, &str); 25] = [
    ("short", Damaged, "too short to be an archive"),
    ("bad-magic", NotAnArchive, "not a gunnar repository archive"),
    ("cut-in-table", Damaged, "ends inside its segment table"),
    ("cut-after-table", Damaged, "is truncated"),
    ("cut-in-payload", Damaged, "trailer digest"),
    ("bit-flip", Damaged, "trailer digest"),
    ("bytes-after-trailer", Damaged, "trailer digest"),
    ("version-2", Unsupported, "format version 2"),
    ("name-parent", Damaged, "outside the repository"),
    ("name-absolute", Damaged, "outside the repository"),
    ("name-not-utf8", Damaged, "not UTF-8"),
    ("name-empty", Damaged, "is empty"),
    ("count-huge", Damaged, "segment count of 4294967295"),
    ("len-huge", Damaged, "len 9223372036854775808"),
    ("segment-digest", Damaged, "objects.pack.journal does not match its digest"),
    ("offset-in-full", Damaged, "from_offset 5"),
    ("flags", Unsupported, "unknown flags"),
    ("reserved", Damaged, "reserved field"),
    ("count-zero", Damaged, "segment count of 0"),
    ("bytes-before-trailer", Damaged, "extra bytes"),
    ("duplicate-name", Damaged, "duplicate segment"),
    ("name-foreign", Damaged, "objects.tail"),
    ("to-mismatch", Damaged, "contradicts itself"),
    ("prefix-mismatch", Damaged, "base prefix digest"),
    ("offset-mismatch.inc", Damaged, "from_offset 0"),
];

#[test]
fn every_malformed_file_is_refused_by_name() {
    assert_eq!(read_tree(&fixture("malformed")).len(), CASES.len());
    for (name, kind, phrase) in CASES {
        let repo = if name.ends_with(".inc") { Repo::of("sub-g1") } else { Repo::missing() };
        repo.refuses(&gaf(&format!("malformed/{name}")), kind, phrase);
        let opened = Archive::open(fixture(&format!("malformed/{name}.gaf")), &Control::new());
        let result = opened.and_then(|archive| verify([archive], &Control::new()));
        assert!(result.as_ref().is_err_and(|error| error.to_string().contains(&format!("{name}.gaf"))));
        assert_refused(result, kind, phrase);
    }
}

#[test]
fn tables_that_no_writer_makes_are_refused() {
    let pack = ("objects.pack", 0, &b"x"[..]);
    let cases: [(&[Row], &str); 8] = [
        (&[("refs.log", 0, b"")], "no objects.pack segment"),
        (&[pack, ("a/refs.log", 0, b"")], "more than one store directory"),
        (&[pack, ("refs.log", 3, b"")], "from_offset 3"),
        (&[pack, ("a/OBJECT_FORMAT", 0, b"")], "not a file that archives carry"),
        (&[("a/b/objects.pack", 0, b"x")], "not a file that archives carry"),
        (&[("OBJECT_FORMAT/objects.pack", 0, b"x")], "not a file that archives carry"),
        (&[("./objects.pack", 0, b"x")], "outside the repository"),
        (&[pack, ("\x1b[2J", 0, b"")], "\\u{1b}[2J"),
    ];
    for (segments, phrase) in cases {
        Repo::missing().refuses(&assemble(0, b"x", segments), Damaged, phrase);
    }
}

#[test]
fn the_header_of_a_cut_file_can_be_read() {
    assert_eq!(read_header(&fixture("malformed/cut-in-payload.gaf")).unwrap().to_generation, 485);
}

#[test]
fn every_flipped_byte_and_every_shorter_file_is_refused() {
    let good = gaf("good/small-g1.full");
    let repo = Repo::missing();
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        for bytes in [&flipped, &good[..at]] {
            let opened = Archive::from_source(bytes.to_vec());
            assert!(opened.and_then(|archive| verify([archive], &Control::new())).is_err(), "byte {at}");
            assert!(repo.pipe(bytes).is_err() && !repo.path.exists(), "byte {at}");
        }
    }
}
