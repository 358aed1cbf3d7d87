//! Agreement with the archives that the original program wrote, tested through its function names.

use gunnar_archive::*;
use pwarc_core::Digest;

use crate::support::{self, Repo, archives, fixture, gaf, store};

/// An archive, the store that it applies to, and the store that it was cut from.
const CASES: [(&str, Option<&str>, &str); 18] = [
    ("good/sub-g1.full", None, "sub-g1"),
    ("good/sub-g2.full", None, "sub-g2"),
    ("good/sub-g5.full", None, "sub-g5"),
    ("good/root-g1.full", None, "root-g1"),
    ("good/small-g1.full", None, "small-g1"),
    ("good/empty-g0.full", None, "empty-g0"),
    ("good/sha256-g1.full", None, "sha256-g1"),
    ("good/packonly-g1.full", None, "packonly-g1"),
    ("good/sub-g1-g2.inc", Some("sub-g1"), "sub-g2"),
    ("good/sub-g2-g3.inc", Some("sub-g2"), "sub-g3"),
    ("good/sub-g1-g3.inc", Some("sub-g1"), "sub-g3"),
    ("good/root-g1-g2.inc", Some("root-g1"), "root-g2"),
    ("good/sub-g2-g2.inc", Some("sub-g2"), "sub-g2"),
    ("good/sub-g3-g3.inc", Some("sub-g3"), "sub-g3"),
    ("good/sub-g3-g4.inc", Some("sub-g3"), "sub-g4"),
    ("good/sub-g4-g5.inc", Some("sub-g4"), "sub-g5"),
    ("faults/small-g1-g2.inc", Some("small-g1"), "small-g2"),
    ("faults/small-g2-g3.inc", Some("small-g2"), "small-g3"),
];

#[test]
fn cuts_have_the_originals_bytes() {
    for (name, base, source) in CASES {
        let repo = Repo::of(source);
        let expected = gaf(name);
        let from = support::archive(&expected).header().from_generation;
        let out = repo.home.path().join("new/a.gaf");
        let receipt = archive_out(&repo.path, &out, from).unwrap();
        assert!(std::fs::read(&out).unwrap() == expected, "{name}");
        assert_eq!(receipt.findings, []);
        assert_eq!(receipt.file_sha256, expected[expected.len() - 32..]);
        assert_eq!(receipt.segments, read_header(&out).unwrap().segments);
        assert_eq!(receipt.bytes_out, expected.len() as u64 - 32 - read_header(&out).unwrap().payload_start);
        assert_eq!(receipt.is_empty(), receipt.segments.iter().all(|segment| segment.len == 0));

        let mut streamed = Vec::new();
        assert_eq!(archive_out_to(&repo.path, &mut streamed, from).unwrap(), receipt);
        assert!(streamed == expected, "{name}");
        if let Some(base) = base {
            let mut on_base = Vec::new();
            Cut::new(&repo.path).base(support::archive(&Repo::of(base).cut(0))).to_writer(&mut on_base).unwrap();
            assert!(on_base == expected, "{name}");
        }
        assert!(repo.tree() == store(source));
    }
}

#[test]
fn restores_give_the_source() {
    for (name, base, source) in CASES {
        let from_file = base.map_or_else(Repo::missing, Repo::of);
        let from_pipe = base.map_or_else(Repo::missing, Repo::of);
        let planned = check_restore(archives(&[name]), &from_file.path, &Control::new()).unwrap();
        assert!(from_file.tree() == base.map(store).unwrap_or_default(), "{name}");
        let receipt = archive_in(&fixture(&format!("{name}.gaf")), &from_file.path).unwrap();
        from_pipe.pipe(&gaf(name)).unwrap();
        assert!(from_file.tree() == store(source) && from_pipe.tree() == store(source), "{name}");

        let header = archives(&[name])[0].header().clone();
        assert_eq!(receipt, planned);
        assert_eq!((receipt.to_generation, receipt.changed), (header.to_generation, base != Some(source)));
        assert_eq!(receipt.bytes_in, header.segments.iter().map(|segment| segment.len).sum::<u64>());
        assert!(receipt.restored.iter().eq(header.segments.iter().map(|segment| &segment.name)));
        assert_eq!(verify(archives(&[name]), &Control::new()).unwrap().findings, []);
        assert_eq!(receipt.findings, []);
    }
}

#[test]
fn the_originals_faulty_archives_restore_and_are_reported() {
    let torn = |log, len: usize, name| {
        let header = archives(&[name])[0].header().clone();
        let segment = header.segments.iter().find(|segment| segment.name.ends_with(log)).unwrap();
        vec![Finding::TornLog { log, dropped: segment.len - len as u64 }]
    };
    let restored = |name, findings: Vec<Finding>| {
        let repo = Repo::missing();
        assert_eq!(repo.restore(archives(&[name])).unwrap().findings, findings);
        assert_eq!(verify(archives(&[name]), &Control::new()).unwrap().findings, findings);
        repo.tree()
    };
    assert!(restored("faults/orphan-g1.full", vec![]) == store("orphan-g1"));
    assert!(restored("faults/hole.full", vec![]) == store("hole"));
    let past_end = Finding::ExtentPastEnd { high_water: 67524, to_generation: 66291 };
    assert!(restored("faults/raced.full", vec![past_end]) == store("raced") && past_end.is_damage());
    for (name, log, path, len) in [
        ("faults/torn-refs.full", REFS, support::REFS, 3088),
        ("faults/torn-journal.full", JOURNAL, support::JOURNAL, 408),
    ] {
        assert_eq!(restored(name, torn(log, len, name))[path].len(), len);
    }
    let dots = restored("faults/dots-in-name.full", vec![]);
    assert!(dots.contains_key("my..store/objects.pack"));
    assert!(Repo::with(&dots).cut(0) == gaf("faults/dots-in-name.full"));
}

#[test]
fn the_next_increment_heals_a_raced_or_interrupted_store() {
    for (base, name) in [("raced", "faults/raced-next.inc"), ("interrupted", "good/sub-g1-g2.inc")] {
        let repo = Repo::of(base);
        assert_eq!(repo.restore(archives(&[name])).unwrap().findings, []);
        assert!(repo.tree()[support::PACK] == store("sub-g2")[support::PACK] && repo.cut(66291) == gaf(name), "{base}");
    }
}

#[test]
fn the_store_and_its_fingerprint_are_found() {
    let sub = fixture("stores/sub-g1");
    let root = fixture("stores/root-g1");
    assert_eq!(find_store_dir(&sub).unwrap(), sub.join("gunnar-git.znippy"));
    assert_eq!(find_store_dir(&root).unwrap(), root);
    assert_eq!(base_prefix(&root).unwrap(), archives(&["good/root-g1.full"])[0].header().base_prefix_sha256);
    assert_eq!(
        Digest::from(base_prefix(&fixture("stores/packonly-g1")).unwrap()),
        Digest::of(&store("packonly-g1")[PACK])
    );
    support::assert_refused(find_store_dir(&fixture("good")), ErrorKind::NoStore, "no objects.pack under");
    support::assert_refused(find_store_dir(&fixture("stores")), ErrorKind::NoStore, "more than one store directory");
}

#[test]
fn calls_written_for_the_original_compile() {
    let repo = support::Repo::of("sub-g1");
    let copy = support::Repo::missing();
    let shared = std::sync::Arc::new(repo.path.clone());
    let file = repo.home.path().join("a.gaf").into_os_string();
    let receipt = archive_out(&shared, file.as_ref(), 0).unwrap();
    assert_eq!(archive_out_to::<Vec<u8>>(&shared, &mut Vec::new(), 0).unwrap(), receipt);
    let store = std::sync::Arc::new(find_store_dir(&shared).unwrap());
    assert_eq!(read_header(file.as_ref()).unwrap().base_prefix_sha256, base_prefix(&store).unwrap());
    assert_eq!(archive_in(file.as_ref(), &copy.path).unwrap().bytes_in, receipt.bytes_out);
}
