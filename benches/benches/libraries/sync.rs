//! session-sync.

use std::fs;
use std::io::Write;

use criterion::{BatchSize, Criterion};
use pwarc_core::Control;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::sessions::{Agent, Sessions};
use session_sync::merge::{Merge, Session};
use session_sync::{Action, Environment, Options, SetUp, Syncer};

/// An entry that starts a branch of its own.
fn turn(id: &str) -> String {
    format!("{{\"type\":\"label\",\"id\":\"{id}\",\"parentId\":null,\"timestamp\":\"2026-01-01T09:00:00Z\"}}\n")
}

pub fn merge(criterion: &mut Criterion) {
    for (name, size) in [("tiny", 2_000), ("ordinary", 1_000_000)] {
        let base = Sessions::new(1).count(1).each_bytes(size).agents(&[Agent::Pi]).plan()[0].bytes();
        let versions = ["one", "other"].map(|id| [&base, turn(id).as_bytes()].concat());
        let merge = || {
            let [local, mirror] = versions.each_ref().map(|bytes| Session::parse(bytes).unwrap());
            Merge::new().run(&local, &mirror).unwrap().to_bytes()
        };
        crate::group(criterion, "sync/merge", 2 * base.len()).bench_function(name, |bencher| bencher.iter(merge));
    }
}

pub fn sync(criterion: &mut Criterion) {
    for (name, count, size) in [("tiny", 1, 2_000), ("ordinary", 100, 8_000_000)] {
        let machine = || {
            let home = scratch();
            let control = Control::new();
            let path = home.path().canonicalize().unwrap();
            let environment = Environment::new(&path, path.join("app"));
            let sessions = Sessions::new(1).count(count).total_bytes(size).agents(&[Agent::Pi]).projects(1);
            let sessions = sessions.cwd(environment.cwd().to_str().unwrap()).write_home(&path).unwrap();
            SetUp::new("~/mirror").git(false).run(&environment, &control).unwrap();
            (Syncer::open(&environment, &control).unwrap(), path.join(Agent::Pi.root()).join(&sessions[0].path), home)
        };
        let sync = |syncer: &Syncer, uploads| {
            assert_eq!(syncer.sync(&Options::new()).unwrap().count(Action::Upload), uploads);
        };
        let mut group = crate::group(criterion, &format!("sync/{name}"), size as usize);
        group.bench_function("first", |bencher| {
            bencher.iter_batched_ref(machine, |(syncer, ..)| sync(syncer, count), BatchSize::PerIteration);
        });
        let (syncer, _, _home) = machine();
        sync(&syncer, count);
        group.bench_function("nothing changed", |bencher| bencher.iter(|| sync(&syncer, 0)));
        group.bench_function("status", |bencher| bencher.iter(|| syncer.status()));
        let grown = || {
            let (syncer, session, home) = machine();
            sync(&syncer, count);
            fs::File::options().append(true).open(session).unwrap().write_all(turn("new").as_bytes()).unwrap();
            (syncer, home)
        };
        group.bench_function("one grew", |bencher| {
            bencher.iter_batched_ref(grown, |(syncer, _)| sync(syncer, 1), BatchSize::PerIteration);
        });
    }
}
