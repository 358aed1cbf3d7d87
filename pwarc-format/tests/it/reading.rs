use std::io::{self, Read};
use std::sync::Mutex;

use pwarc_core::{CancelFlag, Control, Digest, ReadAt};
use pwarc_format::{Compression, ErrorKind, NewEntry, Options, Package, Writer};

use crate::support::*;

/// Bytes that stand at `shift` in a larger source of zeros, and the offsets that were read.
struct Logged {
    bytes: Vec<u8>,
    shift: u64,
    reads: Mutex<Vec<u64>>,
}

impl ReadAt for Logged {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.reads.lock().unwrap().push(offset);
        offset.checked_sub(self.shift).map_or(io::repeat(0).read(buffer), |offset| self.bytes.read_at(buffer, offset))
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.shift + self.bytes.len() as u64)
    }
}

fn logged(bytes: Vec<u8>, shift: u64) -> Package<Logged> {
    let package = Package::new(Logged { bytes, shift, reads: Mutex::default() }, &Options::default()).unwrap();
    package.source().reads.lock().unwrap().clear();
    package
}

#[test]
fn packages_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    shared(&open(&pack(&files(), &dense())));
}

#[test]
fn one_entry_is_one_ranged_read_also_past_4_gib() {
    let one = [("d".to_owned(), files()["d"].clone())].into();
    let shift = (1 << 32) - 20;
    let package =
        logged(with_field(&pack(&one, &Compression::default()), 0, "offset", &(shift + 7).to_string()), shift);
    assert_eq!(contents(&package), one);
    assert_eq!(*package.source().reads.lock().unwrap(), [shift + 7]);
}

#[test]
fn reading_many_entries_decodes_each_block_once() {
    let many = (0..900).map(|number| (format!("{number:03}"), vec![b'x'; 100 + number])).collect();
    let bytes = pack(&many, &dense().shared_blocks(50_000));
    let (in_order, in_parallel) = (logged(bytes.clone(), 0), logged(bytes, 0));
    assert_eq!(contents(&in_order), many);
    assert!(in_parallel.verify().unwrap().is_empty());
    for package in [in_order, in_parallel] {
        assert_eq!(package.source().reads.lock().unwrap().len(), 10);
    }
}

#[test]
fn names_resolve_by_id_then_path_then_prefix() {
    let names = ["ab", "abc", "xyz"].map(|id| (id.to_owned(), Vec::new())).into();
    let bytes = pack(&names, &Compression::default());
    let package = open(&bytes);
    let resolve = |name| package.resolve(name).map(|entry| entry.id()).map_err(|error| error.kind());
    assert_eq!([resolve("ab"), resolve("x"), resolve("/sessions/abc.jsonl")], [Ok("ab"), Ok("xyz"), Ok("abc")]);
    assert_eq!([resolve("a"), resolve("")], [Err(ErrorKind::Ambiguous), Err(ErrorKind::NotFound)]);
}

#[test]
fn a_name_that_lacks_only_a_number_is_no_prefix() {
    let bytes = pack(&["a~2", "run-10"].map(|id| (id.to_owned(), Vec::new())).into(), &Compression::default());
    let package = open(&bytes);
    assert_eq!(["a", "run-1"].map(|name| package.resolve(name).unwrap_err().kind()), [ErrorKind::NotFound; 2]);
    assert_eq!(package.resolve("run").unwrap().id(), "run-10");
}

#[test]
fn a_damaged_block_is_not_decoded_again_for_each_entry() {
    let many = (0..500).map(|number| (format!("{number:03}"), vec![b'x'; 100])).collect();
    let mut bytes = pack(&many, &dense().codec("zstd").shared_blocks(1 << 20));
    bytes[7] ^= 1;
    let package = logged(bytes, 0);
    assert_eq!((package.verify().unwrap().len(), package.source().reads.lock().unwrap().len()), (500, 1));
}

#[test]
fn a_large_entry_streams_and_is_the_same_for_any_thread_count() {
    let large = files()["d"].repeat(7_500);
    assert!(large.len() > 16 << 20);
    let pack = |threads| {
        let options = Options::default().control(&Control::new().with_threads(threads));
        build(&Compression::default().level(2), &options, |writer| writer.add([NewEntry::bytes("large", "", &large)]))
    };
    let bytes = pack(1);
    assert!(bytes == pack(4));
    let package = open(&bytes);
    assert_eq!(Digest::of_reader(package.reader(&package.entries()[0])).unwrap().0, Digest::of(&large));
    assert!(package.read(&package.entries()[0]).unwrap() == large);
}

#[test]
fn a_large_entry_is_checked_and_unpacked_alike_by_any_number_of_threads() {
    let mut files = files();
    files.insert("b".into(), pwarc_testkit::Rng::new(3).token(5 << 20).into_bytes());
    let stored = Compression::default().codec("stored");
    for (compression, threads) in [(stored.clone(), 1), (stored.clone(), 3), (stored.shared_blocks(700_000), 3)] {
        let options = Options::default().control(&Control::new().with_threads(threads));
        let (mut bytes, folder) = (pack(&files, &compression), tempfile::tempdir().unwrap());
        let package = Package::new(&bytes, &options).unwrap();
        package.unpack(package.entries(), &folder).unwrap();
        assert!(
            files.iter().all(|(id, file)| std::fs::read(folder.path().join(format!("{id}.jsonl"))).unwrap() == *file)
        );

        bytes[3 << 20] ^= 1;
        let (package, folder) = (Package::new(&bytes, &options).unwrap(), tempfile::tempdir().unwrap());
        let bad: Vec<_> = package.verify().unwrap().into_iter().map(|(_, error)| error).collect();
        assert!(
            matches!(&bad[..], [error] if (error.entry(), error.kind()) == (Some("b"), ErrorKind::Damaged)),
            "{bad:?}"
        );
        package.unpack(package.entries(), &folder).unwrap();
        assert_eq!(["a", "b", "d"].map(|id| folder.path().join(format!("{id}.jsonl")).exists()), [true, false, true]);
    }
}

#[test]
fn ids_and_paths_that_need_escapes_read_back() {
    let (id, path) = ("\"é\n", "C:\\n\\é.jsonl");
    let bytes = build(&dense(), &Options::default(), |writer| writer.add([NewEntry::bytes(id, path, "text")]));
    let package = open(&bytes);
    let entry = package.resolve(path).unwrap();
    assert_eq!((entry.id(), entry.path(), entry.field("size")), (id, path, Some(4.into())));
}

#[test]
fn a_field_is_found_however_its_name_is_spelled() {
    let bytes = pack(&files(), &Compression::default());
    let (body, manifest) = split(&bytes);
    for (spelled, name) in [("note", "note"), (r"\u006eote", "note"), (r"a\/b", "a/b")] {
        let bytes = join(body, &manifest.replacen(r#""path":"#, &format!(r#""{spelled}":1,"path":"#), 1));
        let package = open(&bytes);
        assert_eq!([0, 1].map(|at| package.entries()[at].field(name)), [Some(1.into()), None]);
    }
}

#[test]
fn cancelling_stops_readers_and_writers() {
    let cancel = CancelFlag::default();
    let options = Options::default().control(&Control::new().with_cancel(cancel.clone()));
    let package = Package::new(pack(&files(), &dense()), &options).unwrap();
    let mut writer = Writer::new(Vec::new(), &dense(), &options).unwrap();
    cancel.cancel();
    assert_eq!(package.verify().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(writer.add(entries(&files())).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(writer.finish().unwrap_err().kind(), ErrorKind::Usage);
}
