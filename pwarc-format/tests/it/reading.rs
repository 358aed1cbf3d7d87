//! Finding and reading entries.

use pwarc_format::{CancelFlag, Compression, Control, Digest, ErrorKind, NewEntry, Options, Package, Writer};

use crate::support::*;

#[test]
fn packages_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    shared(&open(&pack(&files(), &dense())));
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
fn removal_takes_the_start_of_an_id_only_if_that_is_random() {
    let uuid = "0199c3a2-7d41-7b02-9f6e-5c1d8a34e2b7";
    let bytes = pack(&["a~2", "run-10", uuid].map(|id| (id.to_owned(), Vec::new())).into(), &Compression::default());
    let package = open(&bytes);
    for name in ["a", "run", "run-1", &uuid[..7]] {
        assert!(package.resolve(name).is_ok());
        assert_eq!(package.resolve_for_removal(name).unwrap_err().kind(), ErrorKind::NotFound);
    }
    for name in [uuid, &uuid[..8], &format!("/sessions/{uuid}.jsonl")] {
        assert_eq!(package.resolve_for_removal(name).unwrap().id(), uuid);
    }
}

#[test]
fn a_large_entry_streams_and_is_the_same_for_any_thread_count() {
    let large = files()["d"].repeat(7_500);
    assert!(large.len() > 16 << 20);
    let pack = |threads| {
        let options = with_threads(threads);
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
        let options = with_threads(threads);
        let mut bytes = pack(&files, &compression);
        let folder = tempfile::tempdir().unwrap();
        let package = Package::new(&bytes, &options).unwrap();
        package.unpack(package.entries(), &folder).unwrap();
        assert!(
            files.iter().all(|(id, file)| std::fs::read(folder.path().join(format!("{id}.jsonl"))).unwrap() == *file)
        );

        bytes[3 << 20] ^= 1;
        let package = Package::new(&bytes, &options).unwrap();
        let folder = tempfile::tempdir().unwrap();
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
    let id = "\"é\n";
    let path = "C:\\n\\é.jsonl";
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
