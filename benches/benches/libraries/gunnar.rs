//! gunnar-archive, on a full archive and the increment that doubles it.

use std::io::sink;

use criterion::{BatchSize, Criterion};
use gunnar_archive::{Archive, Control, Cut, fold_to, restore, verify};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::gunnar::Server;

fn archive(cut: &Cut) -> Archive {
    let mut bytes = Vec::new();
    cut.to_writer(&mut bytes).unwrap();
    Archive::from_source(bytes).unwrap()
}

pub fn gunnar(criterion: &mut Criterion) {
    for (name, pushes, len) in [("tiny", 1, 500), ("ordinary", 16, 500_000)] {
        let repo = scratch();
        let control = Control::new();
        let mut server = Server::create(repo.path());
        (0..pushes).for_each(|seed| server.push(len, seed));
        let whole = Cut::new(&repo);
        let full = archive(&Cut::new(&repo));
        (pushes..2 * pushes).for_each(|seed| server.push(len, seed));
        let increment = Cut::new(&repo).base(full.clone());
        let chain = [full, archive(&increment)];

        let mut group = crate::group(criterion, &format!("gunnar/{name}"), 2 * pushes as usize * len);
        group.bench_function("cut", |bencher| bencher.iter(|| whole.to_writer(sink()).unwrap()));
        group.bench_function("cut on a base", |bencher| bencher.iter(|| increment.to_writer(sink()).unwrap()));
        group.bench_function("verify", |bencher| bencher.iter(|| verify(chain.clone(), &control).unwrap()));
        group.bench_function("fold", |bencher| bencher.iter(|| fold_to(chain.clone(), sink(), &control).unwrap()));
        group.bench_function("restore", |bencher| {
            let run = |to: &mut _| restore(chain.clone(), to, &control).unwrap();
            bencher.iter_batched_ref(scratch, run, BatchSize::PerIteration);
        });
    }
}
