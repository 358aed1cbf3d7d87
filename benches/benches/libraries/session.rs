//! agent-session and pwarc-store.

use std::io;
use std::path::Path;

use agent_session::places::Environment;
use agent_session::{Branch, Summary, Transcript};
use criterion::{BatchSize, Criterion};
use pwarc_core::Control;
use pwarc_store::{ArchiveOptions, Filter, Query, Store, StoreOptions};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::sessions::Agent;

pub fn session(criterion: &mut Criterion) {
    for agent in Agent::ALL {
        let (session, bytes) = benches::session(agent);
        let (path, bytes) = (Path::new(&session.path), &bytes[..]);
        let mut group = crate::group(criterion, &format!("session/{agent:?}"), bytes.len());
        group.bench_function("summary", |bencher| bencher.iter(|| Summary::read(bytes, path).unwrap()));
        group.bench_function("markdown", |bencher| {
            bencher.iter(|| Transcript::new(bytes, path).unwrap().write_markdown(Branch::Active, io::sink()).unwrap());
        });
    }
}

pub fn store(criterion: &mut Criterion) {
    let (control, sessions) = (Control::new(), benches::sessions().agents(&[Agent::Pi]));
    let live = || {
        let home = scratch();
        sessions.write_home(home.path()).unwrap();
        (Store::open(&Environment::new(home.path(), home.path()), &StoreOptions::new(), &control).unwrap(), home)
    };
    let archive = |store: &Store| store.archive(&ArchiveOptions::new().age_days(0.0), &control).unwrap();
    let mut group = crate::group(criterion, "store", sessions.plan().iter().map(|session| session.size as usize).sum());
    group.bench_function("archive", |bencher| {
        bencher.iter_batched_ref(live, |(store, _)| archive(store), BatchSize::PerIteration);
    });
    let (store, _home) = live();
    archive(&store);
    group.bench_function("list", |bencher| bencher.iter(|| store.list(&Filter::new(), &control).unwrap()));
    for (name, query) in [("search", Query::new("cache lock")), ("search all", Query::new("cache lock").all(true))] {
        group.bench_function(name, |bencher| bencher.iter(|| store.search(&query, &control).unwrap()));
    }
}
