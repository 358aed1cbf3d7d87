//! gunnar-archive.

use criterion::{BatchSize, Criterion};
use gunnar_archive::{Archive, Control, Cut, restore, verify};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::gunnar::Server;

pub fn gunnar(criterion: &mut Criterion) {
    let (repo, control, mut bytes) = (scratch(), Control::new(), Vec::new());
    let mut server = Server::create(repo.path());
    (0..32).for_each(|seed| server.push(500_000, seed));
    Cut::new(&repo).to_writer(&mut bytes).unwrap();
    let mut group = crate::group(criterion, "gunnar", bytes.len());
    let archive = Archive::from_source("archive", bytes).unwrap();
    group.bench_function("cut", |bencher| bencher.iter(|| Cut::new(&repo).to_writer(std::io::sink()).unwrap()));
    group.bench_function("verify", |bencher| bencher.iter(|| verify([archive.clone()], &control).unwrap()));
    group.bench_function("restore", |bencher| {
        bencher.iter_batched_ref(
            scratch,
            |to| restore([archive.clone()], to, &control).unwrap(),
            BatchSize::PerIteration,
        );
    });
}
