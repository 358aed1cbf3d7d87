//! Sources that are slow or fail, as an object store can.

use std::error::Error as _;
use std::io::{self, Read};
use std::sync::Mutex;

use pwarc_format::{Compression, Control, ErrorKind, Options, Package, ReadAt, Span};
use pwarc_testkit::{Rng, Tree};

use crate::support::*;

/// Bytes that record each read, and can make the reads of one offset fail.
struct Remote {
    bytes: Vec<u8>,
    /// The bytes start at this offset, after as many zeros.
    start: u64,
    reads: Mutex<Vec<Span>>,
    failure: Option<Failure>,
}

struct Failure {
    offset: u64,
    error: fn() -> io::Error,
}

impl Remote {
    fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, start: 0, reads: Mutex::default(), failure: None }
    }

    fn failing_at(self, offset: u64, error: fn() -> io::Error) -> Self {
        Self { failure: Some(Failure { offset, error }), ..self }
    }

    /// The reads since the last call.
    fn take_reads(&self) -> Vec<Span> {
        std::mem::take(&mut self.reads.lock().unwrap())
    }
}

impl ReadAt for Remote {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let span = Span::new(offset, buffer.len() as u64)?;
        self.reads.lock().unwrap().push(span);
        if let Some(failure) = &self.failure
            && (span.start()..span.end()).contains(&failure.offset)
        {
            return Err((failure.error)());
        }
        match offset.checked_sub(self.start) {
            Some(offset) => self.bytes.read_at(buffer, offset),
            None => io::repeat(0).take(self.start - offset).read(buffer),
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.start + self.bytes.len() as u64)
    }
}

/// `count` files of `len` bytes that do not compress.
fn noise(count: usize, len: usize) -> Tree {
    let mut rng = Rng::new(5);
    (0..count).map(|number| (format!("{number:05}"), rng.bytes(len))).collect()
}

fn stored() -> Compression {
    Compression::default().codec("stored")
}

/// Opens `bytes`, and forgets the reads that this took.
fn opened(bytes: Vec<u8>, threads: usize) -> Package<Remote> {
    let package = Package::new(Remote::new(bytes), &with_threads(threads)).unwrap();
    package.source().take_reads();
    package
}

#[test]
fn one_entry_takes_two_reads_or_three_with_a_large_manifest() {
    let version_2 = stored().shared_blocks(100_000);
    for (count, compression, expected) in
        [(300, stored(), 2), (300, version_2.clone(), 2), (1_000, stored(), 3), (5_000, version_2, 3)]
    {
        let files = noise(count, 100);
        let package = Package::from_source(Remote::new(pack(&files, &compression))).unwrap();
        let entry = package.find("00123").unwrap();
        assert_eq!(package.read(entry).unwrap(), files["00123"]);
        let reads = package.source().take_reads();
        assert_eq!(reads.len(), expected, "{count} entries in version {}", package.version());
        assert_eq!(reads[expected - 1..], package.byte_ranges(entry));
    }
}

#[test]
fn the_blocks_of_one_entry_come_in_one_read() {
    let files = noise(3, 500_000);
    let package = opened(pack(&files, &stored().shared_blocks(100_000)), 1);
    let entry = &package.entries()[1];
    assert_eq!(package.byte_ranges(entry).len(), 5);
    assert!(package.read(entry).unwrap() == files[entry.id()]);
    assert_eq!(package.source().take_reads().len(), 1);
}

#[test]
fn work_on_all_entries_reads_each_byte_once_and_4_mib_at_a_time() {
    let files = noise(300, 45_000);
    for compression in [stored(), stored().shared_blocks(300_000)] {
        let bytes = pack(&files, &compression);
        for threads in [1, 4] {
            let package = opened(bytes.clone(), threads);
            let check_reads = |work: &str| {
                let reads = package.source().take_reads();
                assert_eq!(reads.len(), bytes.len().div_ceil(4 << 20), "{work} with {threads} threads");
                assert_eq!(Span::find_overlap(reads), None);
            };
            assert!(package.verify().unwrap().is_sound());
            check_reads("verify");
            let kept = package.entries_except([&package.entries()[0]]).unwrap();
            let smaller = build(&compression, &with_threads(threads), |writer| writer.copy(&package, kept));
            check_reads("copy");
            assert_eq!(open(&smaller).entries().len(), 299);
        }
    }
}

#[test]
fn distant_entries_are_fetched_without_what_lies_between() {
    let package = opened(pack(&noise(30, 45_000), &stored()), 1);
    let wanted = [&package.entries()[0], &package.entries()[20]];
    package.visit(wanted, |entry| package.read(entry), |_, _| Ok(())).unwrap();
    assert_eq!(package.source().take_reads(), wanted.map(|entry| package.byte_ranges(entry)[0]));
}

#[test]
fn one_entry_is_one_read_also_past_4_gib() {
    let files = Tree::from([("d".to_owned(), files()["d"].clone())]);
    let start = (1 << 32) - 20;
    let bytes = with_field(&pack(&files, &Compression::default()), 0, "offset", &(start + 7).to_string());
    let package = Package::from_source(Remote { start, ..Remote::new(bytes) }).unwrap();
    package.source().take_reads();
    assert_eq!(contents(&package), files);
    let offsets: Vec<_> = package.source().take_reads().iter().map(|read| read.start()).collect();
    assert_eq!(offsets, [start + 7]);
}

#[test]
fn entries_that_are_read_in_order_fetch_their_shared_block_once() {
    let files = (0..900).map(|number| (format!("{number:03}"), vec![b'x'; 100 + number])).collect();
    let package = opened(pack(&files, &dense().shared_blocks(50_000)), 1);
    assert_eq!(contents(&package), files);
    assert_eq!(package.source().take_reads().len(), 10);
}

#[test]
fn a_damaged_block_is_not_fetched_again_for_each_entry() {
    let files = (0..500).map(|number| (format!("{number:03}"), vec![b'x'; 100])).collect();
    let mut bytes = pack(&files, &dense().codec("zstd").shared_blocks(1 << 20));
    bytes[7] ^= 1;
    let package = opened(bytes, 2);
    assert_eq!(package.verify().unwrap().damage.len(), 500);
    assert_eq!(package.source().take_reads().len(), 1);
}

#[test]
fn a_failed_read_is_an_error_and_never_damage() {
    let files = noise(8, 45_000);
    for compression in [stored(), stored().shared_blocks(100_000)] {
        let bytes = pack(&files, &compression);
        let failing_at = |offset| Remote::new(bytes.clone()).failing_at(offset, || io::ErrorKind::TimedOut.into());
        let package = Package::from_source(failing_at(100)).unwrap();
        let mut errors = vec![package.verify().unwrap_err()];
        for offset in [100, bytes.len() as u64 - 1] {
            errors.extend(Package::salvage(failing_at(offset), &Options::default(), |_| None).err());
        }
        let kinds: Vec<_> = errors.iter().map(|error| (error.kind(), error.io_kind())).collect();
        assert_eq!(kinds, [(ErrorKind::Io, Some(io::ErrorKind::TimedOut)); 3]);
    }
}

#[test]
fn a_failed_read_costs_only_the_entry_whose_bytes_it_is() {
    let source = Remote::new(pack(&noise(8, 45_000), &stored())).failing_at(50_000, || io::Error::from_raw_os_error(5));
    let package = Package::new(source, &Options::default().control(&Control::new().with_threads(1))).unwrap();
    let mut errors = Vec::new();
    let read = |entry| Ok::<_, pwarc_format::Error>(package.read(entry).err());
    let keep = |_, error| {
        errors.extend(error);
        Ok(())
    };
    package.visit(package.entries(), read, keep).unwrap();
    let [error] = &errors[..] else { panic!("{errors:?}") };
    assert_eq!(error.entry(), Some("00001"));
    assert_eq!(error.os_code(), Some(5));
    assert!(error.source().unwrap().is::<io::Error>());
}

#[test]
fn bytes_that_the_source_calls_invalid_are_damage() {
    let source = Remote::new(pack(&noise(8, 45_000), &stored()));
    let source = source.failing_at(50_000, || io::ErrorKind::InvalidData.into());
    let package = Package::from_source(source).unwrap().named("s3://bucket/key");
    let damage = package.verify().unwrap().damage;
    let [(_, error)] = &damage[..] else { panic!("{damage:?}") };
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert!(error.to_string().starts_with("s3://bucket/key: entry \"00001\": "), "{error}");
    assert!(error.source().unwrap().is::<io::Error>());
}

#[test]
fn a_manifest_that_the_source_calls_invalid_is_damage() {
    let bytes = pack(&files(), &stored());
    let last = bytes.len() as u64 - 1;
    let source = Remote::new(bytes).failing_at(last, || io::ErrorKind::InvalidData.into());
    assert_eq!(Package::from_source(source).unwrap_err().kind(), ErrorKind::Damaged);
}

/// A source that gives only the start of a long span, as a server that drops the connection may.
#[derive(Debug)]
struct CutsShort {
    bytes: Vec<u8>,
    longest_answer: usize,
}

impl ReadAt for CutsShort {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_span(&self, span: Span) -> io::Result<Vec<u8>> {
        let bytes = span.of(&self.bytes)?;
        Ok(bytes[..bytes.len().min(self.longest_answer)].to_vec())
    }
}

#[test]
fn a_short_answer_is_a_failed_read() {
    let mut bytes = pack(&noise(8, 45_000), &stored());
    let source = CutsShort { bytes: bytes.clone(), longest_answer: 1_000 };
    assert_eq!(Package::from_source(source).unwrap_err().kind(), ErrorKind::Io);

    // Without the footer, salvage has to search the whole source.
    bytes.pop();
    let source = CutsShort { bytes, longest_answer: 200_000 };
    assert_eq!(Package::salvage(source, &Options::default(), |_| None).unwrap_err().kind(), ErrorKind::Io);
}
