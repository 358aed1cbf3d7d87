//! One group for each library. Name one to run it alone: `cargo bench -p benches -- codec`.

mod base;
mod chatbox;
mod gunnar;
mod package;
mod session;
mod sync;

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};

fn main() {
    let warm_up = Duration::from_millis(500);
    let measure = Duration::from_secs(2);
    let mut criterion =
        Criterion::default().sample_size(10).warm_up_time(warm_up).measurement_time(measure).configure_from_args();
    let groups = [
        base::core,
        base::codec,
        package::format,
        gunnar::gunnar,
        chatbox::chatbox,
        session::session,
        session::store,
        session::server,
        sync::merge,
        sync::sync,
    ];
    groups.iter().for_each(|group| group(&mut criterion));
    criterion.final_summary();
}

/// A group whose benchmarks each handle `bytes`.
fn group<'a>(criterion: &'a mut Criterion, name: &str, bytes: usize) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::BytesDecimal(bytes as u64)).sampling_mode(criterion::SamplingMode::Flat);
    group
}
