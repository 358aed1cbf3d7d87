//! pwarc-format.

use std::path::Path;

use criterion::{BatchSize, Criterion};
use pwarc_codec::{FastBrotli, Registry};
use pwarc_core::fs::Existing;
use pwarc_format::{Compression, NewEntry, Options, Package, Writer};
use pwarc_testkit::sessions::{Session, Sessions};

type Files = Vec<(Vec<u8>, Session)>;

pub fn format(criterion: &mut Criterion) {
    let tiny = |count| Sessions::new(2).count(count).each_bytes(0);
    for (input, sessions) in [("tiny", tiny(1)), ("ordinary", benches::sessions()), ("many", tiny(10_000))] {
        let files: Files = sessions.plan().into_iter().map(|session| (session.bytes(), session)).collect();
        in_memory(criterion, &format!("format/{input}/dense"), &files, &Compression::dense());
        in_memory(criterion, &format!("format/{input}"), &files, &Compression::default());
        on_disk(criterion, &format!("format/{input}"), &files);
    }
}

/// The options that the command uses.
fn options() -> Options {
    Options::default().registry(Registry::default().register(FastBrotli))
}

fn size(files: &Files) -> usize {
    files.iter().map(|(bytes, _)| bytes.len()).sum()
}

fn entries(files: &Files) -> impl Iterator<Item = NewEntry<'_>> {
    files.iter().map(|(bytes, session)| NewEntry::bytes(&session.id, &session.path, bytes))
}

fn in_memory(criterion: &mut Criterion, name: &str, files: &Files, compression: &Compression) {
    let options = options();
    let write = || {
        let mut writer = Writer::new(Vec::new(), compression, &options).unwrap();
        writer.add(entries(files)).unwrap();
        writer.finish().unwrap().0
    };
    let bytes = write();
    let open = || Package::new(&bytes[..], &options).unwrap();
    let mut group = crate::group(criterion, name, size(files));
    group.bench_function("write", |bencher| bencher.iter(write));
    group.bench_function("verify", |bencher| bencher.iter(|| assert!(open().verify().unwrap().is_empty())));
    group.bench_function("find and read each", |bencher| {
        bencher.iter(|| {
            let package = open();
            files.iter().map(|(_, session)| package.read(package.find(&session.id).unwrap()).unwrap().len()).max()
        });
    });
    group.bench_function("salvage", |bencher| {
        bencher.iter(|| Package::salvage(&bytes[..bytes.len() - 8], &options, |_| None).unwrap());
    });
    drop(group);

    let (content, session) = &files[files.len() / 2];
    crate::group(criterion, name, content.len()).bench_function("open and read one", |bencher| {
        bencher.iter(|| {
            let package = open();
            package.read(package.find(&session.id).unwrap()).unwrap()
        });
    });
}

fn on_disk(criterion: &mut Criterion, name: &str, files: &Files) {
    let folder = tempfile::tempdir().unwrap();
    let compression = Compression::default();
    let options = options();
    let create = |path: &Path| {
        pwarc_format::create(path, Existing::Replace, &compression, &options, |writer| writer.add(entries(files)))
    };
    let path = folder.path().join("package");
    let copy = folder.path().join("copy");
    create(&path).unwrap();
    let package = Package::open(&path).unwrap();
    let mut group = crate::group(criterion, name, size(files));
    group.bench_function("create", |bencher| bencher.iter(|| create(&copy).unwrap()));
    group.bench_function("unpack", |bencher| {
        bencher.iter_batched_ref(
            || tempfile::tempdir().unwrap(),
            |target| package.unpack(package.entries(), target).unwrap().len(),
            BatchSize::PerIteration,
        );
    });
    group.bench_function("remove", |bencher| {
        bencher.iter_batched_ref(
            || std::fs::copy(&path, &copy).map(|_| Package::open(&copy).unwrap()).unwrap(),
            |package| pwarc_format::remove(package, &package.entries()[..1]).unwrap(),
            BatchSize::PerIteration,
        );
    });
}
