//! pwarc-format, in memory.

use criterion::Criterion;
use pwarc_format::{Compression, NewEntry, Options, Package, Writer};

pub fn format(criterion: &mut Criterion) {
    let sessions: Vec<_> = benches::sessions().plan().into_iter().map(|session| (session.bytes(), session)).collect();
    let (size, options) = (sessions.iter().map(|session| session.0.len()).sum(), Options::default());
    let zstd = Compression::default().codec("zstd");
    for (name, compression) in [("default", Compression::default()), ("zstd", zstd), ("dense", Compression::dense())] {
        let write = || {
            let mut writer = Writer::new(Vec::new(), &compression, &options).unwrap();
            writer
                .add(sessions.iter().map(|(bytes, session)| NewEntry::bytes(&session.id, &session.path, bytes)))
                .unwrap();
            writer.finish().unwrap().0
        };
        let bytes = write();
        let open = || Package::new(&bytes[..], &options).unwrap();
        let mut group = crate::group(criterion, &format!("format/{name}"), size);
        group.bench_function("write", |bencher| bencher.iter(write));
        group.bench_function("verify", |bencher| bencher.iter(|| assert!(open().verify().unwrap().is_empty())));
        drop(group);

        let (content, session) = &sessions[sessions.len() / 2];
        crate::group(criterion, &format!("format/{name}"), content.len()).bench_function(
            "open and read one",
            |bencher| {
                bencher.iter(|| {
                    let package = open();
                    package.read(package.find(&session.id).unwrap()).unwrap()
                });
            },
        );
    }
}
