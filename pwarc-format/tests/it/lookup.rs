//! Finding one entry of a large dense package through its lookup table.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use pwarc_core::json::Json;
use pwarc_core::{Digest, ReadAt};
use pwarc_format::{Compression, ErrorKind, Options, SingleEntry};
use pwarc_testkit::Tree;

use crate::support::{build, contents, entries, join, open, pack, split};

/// More entries than a package needs to get a table. One is empty, and one spans blocks of [`small_blocks`].
fn many_files() -> Tree {
    let mut files: Tree = (0..4200).map(|number| (format!("id-{number}"), format!("text {number}").into())).collect();
    files.insert("empty".into(), Vec::new());
    files.insert("id-2000-long".into(), b"long ".repeat(3000));
    files
}

fn small_blocks() -> Compression {
    Compression::dense().level(1).shared_blocks(4000)
}

fn read(package: &[u8], name: &str) -> pwarc_format::Result<Vec<u8>> {
    SingleEntry::new(package, name, &Options::default())?.read()
}

/// A number of the manifest, such as the `offset` of its `index`.
fn manifest_number(package: &[u8], object: &str, field: &str) -> usize {
    let manifest = Json::parse(split(package).1).unwrap();
    manifest.get(object).unwrap().get(field).unwrap().as_u64().unwrap() as usize
}

/// A copy of `package` in which only the table can find an entry.
fn without_whole_index(package: &[u8]) -> Vec<u8> {
    let mut damaged = package.to_vec();
    let start = manifest_number(package, "index", "offset");
    damaged[start..][..manifest_number(package, "index", "storedSize")].fill(0);
    damaged
}

/// A copy of `package` whose table `change` has altered, with a digest that fits the new table.
fn with_table(package: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let (body, manifest) = split(package);
    let (before, table) = body.split_at(manifest_number(package, "lookup", "offset"));
    let mut table = table.to_vec();
    change(&mut table);
    let mut manifest = Json::parse(manifest).unwrap();
    let lookup = manifest.get_mut("lookup").unwrap().as_object_mut().unwrap();
    lookup.set("size", table.len());
    lookup.set("sha256", Digest::of(&table).to_string());
    join(&[before, &table].concat(), &manifest.to_string())
}

#[test]
fn an_exact_id_is_found_without_the_whole_index() {
    let files = many_files();
    let package = without_whole_index(&pack(&files, &small_blocks()));
    for id in ["empty", "id-0", "id-1999", "id-2001", "id-4199", "id-999"] {
        assert_eq!(read(&package, id).unwrap(), files[id], "{id}");
    }
}

#[test]
fn every_other_name_gets_the_answer_of_the_whole_index() {
    let files = many_files();
    let package = pack(&files, &small_blocks());
    assert_eq!(read(&package, "id-2000-long").unwrap(), files["id-2000-long"]);
    assert_eq!(read(&package, "/sessions/id-7.jsonl").unwrap(), files["id-7"]);
    assert_eq!(read(&package, "emp").unwrap(), b"");
    assert_eq!(read(&package, "id-").unwrap_err().kind(), ErrorKind::Ambiguous);
    assert_eq!(read(&package, "missing").unwrap_err().kind(), ErrorKind::NotFound);
    assert!(open(&package).verify().unwrap().is_sound());
}

#[test]
fn a_small_package_has_no_table() {
    let package = pack(&crate::support::files(), &small_blocks());
    assert!(!split(&package).1.contains("lookup"));
    assert_eq!(read(&package, "d").unwrap(), crate::support::files()["d"]);
}

#[test]
fn a_rewrite_makes_a_new_table_that_also_knows_trailing_empty_entries() {
    let files = many_files();
    let bytes = pack(&files, &small_blocks());
    let package = open(&bytes);
    let empty = package.find("empty").unwrap();
    let kept = package.entries_except([package.find("id-5").unwrap(), empty]).unwrap();
    let rewritten = build(&small_blocks(), &Options::default(), |writer| {
        writer.copy(&package, kept)?;
        writer.copy(&package, [empty])
    });
    assert!(open(&rewritten).verify().unwrap().is_sound());
    assert_eq!(read(&rewritten, "id-5").unwrap_err().kind(), ErrorKind::Ambiguous);
    for id in ["id-50", "empty"] {
        assert_eq!(read(&without_whole_index(&rewritten), id).unwrap(), files[id]);
    }
}

#[test]
fn damage_to_the_table_or_a_partial_index_costs_no_entry() {
    let files = many_files();
    let package = pack(&files, &small_blocks());
    let first_index = memchr::memmem::find(&package, b"\nPWARC-INDEX\n").unwrap();
    for position in [manifest_number(&package, "lookup", "offset") + 70, first_index + 30] {
        let mut damaged = package.clone();
        damaged[position] ^= 1;
        assert_eq!(read(&damaged, "id-0").unwrap(), files["id-0"]);
        assert!(open(&damaged).verify().unwrap().is_sound());
    }
}

#[test]
fn verify_refuses_a_table_that_disagrees_with_the_index() {
    let package = pack(&many_files(), &small_blocks());
    let first_key = 64;
    let changes: [fn(&mut Vec<u8>); 3] =
        [|table| table[64] ^= 1, |table| table.clear(), |table| table.truncate(table.len() - 1)];
    for change in changes {
        let error = open(&with_table(&package, change)).verify().unwrap_err();
        assert!(error.to_string().contains("lookup table disagrees"), "{error}");
    }
    // The first row is made to point to the second row's index, which is sound but lists other entries.
    let misdirected = with_table(&package, |table| {
        let count = u64::from_le_bytes(table[24..32].try_into().unwrap()) as usize;
        let second_row = first_key + 4 * count;
        table.copy_within(second_row..second_row + 24, 0);
        table.copy_within(second_row + 32..second_row + 64, 32);
    });
    assert_eq!(open(&misdirected).verify().unwrap_err().kind(), ErrorKind::Manifest);
    assert_eq!(read(&misdirected, "id-0").unwrap(), b"text 0");
}

/// A source whose reads fail from the given one on.
struct FailingSource<'a> {
    bytes: &'a [u8],
    reads_left: AtomicU64,
}

impl ReadAt for FailingSource<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let counted = self.reads_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        counted.map_err(|_| io::Error::other("the disk is gone"))?;
        self.bytes.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }
}

#[test]
fn one_entry_takes_four_reads_and_a_failed_one_is_reported() {
    let bytes = pack(&many_files(), &small_blocks());
    let read_with = |reads| {
        let source = FailingSource { bytes: &bytes, reads_left: AtomicU64::new(reads) };
        SingleEntry::new(source, "id-77", &Options::default())?.read()
    };
    assert_eq!(read_with(4).unwrap(), b"text 77");
    for reads in 0..4 {
        assert_eq!(read_with(reads).unwrap_err().kind(), ErrorKind::Io);
    }
}

#[test]
fn tiny_entries_are_spread_over_blocks_so_that_each_index_stays_short() {
    let files = many_files();
    let bytes = build(&Compression::dense(), &Options::default(), |writer| writer.add(entries(&files)));
    let package = open(&bytes);
    let blocks_of = |id| package.byte_ranges(package.find(id).unwrap());
    assert_ne!(blocks_of("id-0"), blocks_of("id-999"));
    assert_eq!(contents(&package), files);
}

#[test]
fn the_frozen_package_with_a_table_still_opens_whole() {
    let bytes = include_bytes!("../fixtures/v2-lookup.pwarc");
    assert_eq!(read(&without_whole_index(bytes), "4000").unwrap(), b"{}\n");
    assert_eq!(open(bytes).entries().len(), 4096);
    assert!(open(bytes).verify().unwrap().is_sound());
}
