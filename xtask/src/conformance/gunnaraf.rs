//! GUNNARAF. The files are the fixtures of gunnar-archive, most of them written by the original.

use anyhow::Result;
use pwarc_testkit::gunnar::STORE;
use pwarc_testkit::{Tree, read_tree};

use super::Format;
use super::vector::{Step, Vectors, digests};
use crate::project::root;

pub const FORMAT: Format = Format {
    name: "gunnaraf",
    vectors,
    tests: ("gunnar-archive", TESTS),
    commands: &[
        ("restore", "gunnar restore {file} --into {dir}"),
        ("cut", "gunnar cut {dir} -o {file} --from-generation {from}"),
    ],
};

/// The rule, the archive, the store that it is applied to, and the store that it gives.
const RESTORED: [(&str, &str, &str, &str); 21] = [
    ("G6", "faults/dots-in-name.full", "", "dots"),
    ("G13", "good/small-g1.full", "", "small-g1"),
    ("G13", "good/sub-g1.full", "", "sub-g1"),
    ("G14", "good/sub-g1-g2.inc", "sub-g1", "sub-g2"),
    ("G14", "good/sub-g2-g3.inc", "sub-g2", "sub-g3"),
    ("G14", "good/sub-g1-g3.inc", "sub-g1", "sub-g3"),
    ("G15", "good/sub-g3-g4.inc", "sub-g3", "sub-g4"),
    ("G16", "good/sub-g5.full", "", "sub-g5"),
    ("G19", "good/root-g1.full", "", "root-g1"),
    ("G19", "good/root-g1-g2.inc", "root-g1", "root-g2"),
    ("G20", "good/empty-g0.full", "", "empty-g0"),
    ("G20", "good/packonly-g1.full", "", "packonly-g1"),
    ("G20", "good/sha256-g1.full", "", "sha256-g1"),
    ("G22", "good/sub-g2.full", "", "sub-g2"),
    ("G26", "good/sub-g2-g2.inc", "sub-g2", "sub-g2"),
    ("L1", "faults/small-g1-g2.inc", "small-g1", "small-g2"),
    ("L1", "faults/small-g2-g3.inc", "small-g2", "small-g3"),
    ("L3", "good/sub-g4-g5.inc", "sub-g4", "sub-g5"),
    // The archives below must be restored, but a correct writer never makes them.
    ("G18", "faults/torn-refs.full", "", "trimmed-refs"),
    ("G18", "faults/torn-journal.full", "", "trimmed-journal"),
    ("G27", "faults/raced.full", "", "raced"),
];
/// A writer must also reproduce this many archives from the start of [`RESTORED`], byte for byte.
const REPRODUCIBLE: usize = 18;

/// The rule, and the files in `malformed/` that break it.
const MALFORMED: [(&str, &[&str]); 13] = [
    ("G1", &["short", "bad-magic"]),
    ("G2", &["version-2"]),
    ("G3", &["flags", "reserved"]),
    ("G4", &["count-zero", "count-huge"]),
    ("G5", &["cut-in-table"]),
    ("G6", &["name-absolute", "name-empty", "name-not-utf8", "name-parent"]),
    ("G7", &["duplicate-name", "name-foreign"]),
    ("G8", &["to-mismatch", "len-huge"]),
    ("G9", &["offset-in-full"]),
    ("G10", &["cut-after-table", "cut-in-payload", "bytes-after-trailer", "bytes-before-trailer"]),
    ("G11", &["bit-flip"]),
    ("G12", &["segment-digest"]),
    ("G13", &["prefix-mismatch"]),
];

/// The rule, the archive, and the store that it must not be applied to.
const WRONG_BASES: [(&str, &str, &str); 10] = [
    ("G8", "malformed/offset-mismatch.inc", "sub-g1"),
    ("G25", "good/small-g1.full", "sub-g1"),
    ("G26", "good/sub-g1-g2.inc", ""),
    ("G26", "good/sub-g2-g3.inc", "sub-g1"),
    ("L1", "faults/foreign-base.inc", "sub-g1"),
    ("L2", "faults/fork-otherlen.inc", "sub-g2"),
    ("L2", "good/sub-g3-g3.inc", "sub-g4"),
    ("L3", "faults/fork-samelen.inc", "sub-g2"),
    ("L4", "faults/orphan-g1-g2.inc", "orphan-g1"),
    ("L4", "good/sub-g3-g3.inc", "hole"),
];

const TESTS: &[(&str, &[&str])] = &[
    ("G10", &["malformed::every_flipped_byte_and_every_shorter_file_is_refused"]),
    ("G11", &["properties::any_flipped_byte_is_refused"]),
    (
        "G14",
        &["chains::a_log_segment_is_written_at_its_offset", "properties::any_history_restores_and_folds_to_its_source"],
    ),
    ("G17", &["lineage::logs_of_plain_text_are_compared_as_bytes"]),
    ("G18", &["cutting::a_log_torn_at_any_byte_is_trimmed", "properties::logs_with_any_damage_cause_no_panic"]),
    ("G21", &["cutting::a_push_before_every_file_call_leaves_the_cut_consistent"]),
    ("G22", &["cutting::a_store_that_contradicts_itself_is_not_archived"]),
    ("G23", &["cutting::a_cut_waits_for_an_overtaken_push_and_then_reports_it"]),
    ("G24", &["cutting::the_output_is_never_a_store_file_or_the_base", "faults::a_cut_over_an_older_file"]),
    ("G25", &["restoring::a_full_archive_fills_an_empty_folder_or_an_empty_store"]),
    ("L3", &["properties::forks_with_equal_sizes_never_mix"]),
    ("G27", &["golden::the_next_increment_heals_a_raced_or_interrupted_store"]),
    ("G28", &["chains::a_chain_restores_in_any_order"]),
    ("G29", &["restoring::an_open_store_is_left_alone"]),
    ("G30", &["faults::a_chain_into_a_missing_folder", "faults::increments_onto_a_store"]),
];

fn vectors() -> Result<Vectors> {
    let mut vectors = Vectors { files: read_tree(&root().join("gunnar-archive/tests/fixtures")), list: Vec::new() };
    vectors.files.remove("README.md");
    // Stores made from those of the fixtures: the new name, the source, the name of the store's folder, and the
    // lengths to which the journal and the ref log are cut.
    let derived = [
        ("dots", "small-g1", "my..store", usize::MAX, usize::MAX),
        ("trimmed-refs", "sub-g2", STORE, usize::MAX, 3088),
        ("trimmed-journal", "sub-g2", STORE, 408, 3088),
    ];
    for (name, source, folder, journal, refs) in derived {
        for (path, mut bytes) in store(&vectors, source) {
            let lengths = [("objects.pack.journal", journal), ("refs.log", refs)];
            bytes.truncate(lengths.iter().find(|log| path.ends_with(log.0)).map_or(usize::MAX, |log| log.1));
            vectors.files.insert(format!("stores/{name}/{}", path.replace(STORE, folder)), bytes);
        }
    }

    let folder = |name: &str| (!name.is_empty()).then(|| format!("stores/{name}"));
    for (index, (rule, file, onto, gives)) in RESTORED.into_iter().enumerate() {
        let restore = Step::Restore { onto: folder(onto), files: Some(digests(&store(&vectors, gives))) };
        let pack = store(&vectors, onto).into_iter().find(|file| file.0.ends_with("objects.pack"));
        let from = pack.map_or(0, |pack| pack.1.len() as u64);
        let cut = folder(gives).filter(|_| index < REPRODUCIBLE).map(|repo| Step::Cut { repo, from });
        vectors.add(rule, format!("{file}.gaf"), [restore].into_iter().chain(cut).collect::<Vec<_>>());
    }
    // A cut leaves out the bytes of a push that was never acknowledged.
    vectors.add("G22", "good/sub-g1.full.gaf", [Step::Cut { repo: "stores/orphan-g1".into(), from: 0 }]);
    for (rule, names) in MALFORMED {
        for name in names {
            vectors.add(rule, format!("malformed/{name}.gaf"), [Step::Restore { onto: None, files: None }]);
        }
    }
    for (rule, file, onto) in WRONG_BASES {
        vectors.add(rule, format!("{file}.gaf"), [Step::Restore { onto: folder(onto), files: None }]);
    }
    Ok(vectors)
}

fn store(vectors: &Vectors, name: &str) -> Tree {
    let folder = format!("stores/{name}/");
    vectors.files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(&folder)?.into(), bytes.clone()))).collect()
}
