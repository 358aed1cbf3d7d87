//! agent-session, pwarc-store and pwarc-server.

use std::io;
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use agent_session::{Branch, Summary, Transcript};
use archive_record::{ArchiveRecord, Change, LocalLock, State};
use criterion::{BatchSize, Criterion, Throughput};
use pwarc_core::{Control, Digest};
use pwarc_server::InProcess;
use pwarc_store::{ArchiveOptions, Filter, Query, Store, StoreOptions};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::sessions::{Agent, Sessions};
use tempfile::TempDir;

pub fn session(criterion: &mut Criterion) {
    let tiny = Sessions::new(1).count(1).each_bytes(0).plan().remove(0);
    let ordinary = Agent::ALL.map(|agent| (format!("{agent:?}"), benches::session(agent).0));
    for (input, session) in [("tiny".to_owned(), tiny)].into_iter().chain(ordinary) {
        let path = Path::new(&session.path);
        let bytes = &session.bytes()[..];
        let mut group = crate::group(criterion, &format!("session/{input}"), bytes.len());
        group.bench_function("summary", |bencher| bencher.iter(|| Summary::read(bytes, path).unwrap()));
        group.bench_function("markdown", |bencher| {
            bencher.iter(|| Transcript::new(bytes, path).unwrap().write_markdown(Branch::Active, io::sink()).unwrap());
        });
    }
    [1, 100_000].into_iter().for_each(|rows| record(criterion, rows));
}

fn record(criterion: &mut Criterion, rows: usize) {
    let home = scratch();
    let control = Control::new();
    let environment = Environment::new(home.path(), home.path());
    let path = |row: usize| PathBuf::from(format!("--p{}--/2026-01-01T00-00-00-000Z_{row:036}.jsonl", row / 1000));
    let paths = (0..rows).map(path).collect::<Vec<_>>();
    let sha256 = Digest::of(b"");
    let mut lock = LocalLock::acquire(&environment, &control).unwrap();
    let mut add = |paths: &[PathBuf]| {
        let changes = paths.iter().map(|path| Change { path, state: State::Archived, sha256, size: 0 });
        lock.record(home.path(), changes).unwrap();
    };
    add(&paths);
    let mut group = crate::group(criterion, &format!("session/record of {rows}"), 0);
    group.throughput(Throughput::Elements(rows as u64));
    group.bench_function("read", |bencher| bencher.iter(|| ArchiveRecord::read(&environment, &control).unwrap()));
    group.throughput(Throughput::Elements(1)).bench_function("add one", |bencher| bencher.iter(|| add(&paths[..1])));
}

/// The sessions of a store.
struct Input {
    name: &'static str,
    sessions: Sessions,
    ids: Vec<String>,
    bytes: usize,
}

impl Input {
    fn all() -> [Self; 2] {
        [("tiny", Sessions::new(1).count(1).each_bytes(0)), ("ordinary", benches::sessions())].map(
            |(name, sessions)| {
                let sessions = sessions.agents(&[Agent::Pi]);
                let plan = sessions.plan();
                let bytes = plan.iter().map(|session| session.size as usize).sum();
                Self { name, sessions, ids: plan.into_iter().map(|session| session.id).collect(), bytes }
            },
        )
    }

    /// A store in a new home folder, with none of the sessions archived.
    fn live(&self) -> (Store, TempDir) {
        let home = scratch();
        self.sessions.write_home(home.path()).unwrap();
        (Store::open(&Environment::new(home.path(), home.path()), &StoreOptions::new(), &Control::new()).unwrap(), home)
    }

    fn archive(&self, store: &Store) {
        let report = store.archive(&ArchiveOptions::new().ids(&self.ids), &Control::new()).unwrap();
        assert_eq!(report.removed, self.ids.len());
    }

    fn archived(&self) -> (Store, TempDir) {
        let (store, home) = self.live();
        self.archive(&store);
        (store, home)
    }
}

pub fn store(criterion: &mut Criterion) {
    let control = Control::new();
    for input in Input::all() {
        let mut group = crate::group(criterion, &format!("store/{}", input.name), input.bytes);
        group.bench_function("archive", |bencher| {
            bencher.iter_batched_ref(|| input.live(), |(store, _)| input.archive(store), BatchSize::PerIteration);
        });
        group.bench_function("restore", |bencher| {
            let restore = |(store, _): &mut (Store, _)| store.restore(&input.ids, None, &control).unwrap();
            bencher.iter_batched_ref(|| input.archived(), restore, BatchSize::PerIteration);
        });
        group.bench_function("delete one", |bencher| {
            let delete = |(store, _): &mut (Store, _)| store.delete(&input.ids[..1], &control).unwrap();
            bencher.iter_batched_ref(|| input.archived(), delete, BatchSize::PerIteration);
        });
        let (store, _home) = input.archived();
        group.bench_function("list", |bencher| bencher.iter(|| store.list(&Filter::new(), &control).unwrap()));
        for (name, query) in [
            ("search", Query::new("cache lock")),
            ("search exact", Query::new("cache lock").exact(true)),
            ("search all", Query::new("cache lock").exact(true).all(true)),
        ] {
            group.bench_function(name, |bencher| bencher.iter(|| store.search(&query, &control).unwrap()));
        }
    }
}

pub fn server(criterion: &mut Criterion) {
    for input in Input::all() {
        let (store, _home) = input.archived();
        let id = &input.ids[0];
        let mut server = InProcess::new(store, "t", &Control::new()).unwrap();
        let mut group = crate::group(criterion, &format!("server/{}", input.name), 0);
        group.throughput(Throughput::Elements(1));
        for (name, route) in [
            ("status", "archive/status?".to_owned()),
            ("sessions", "sessions?".to_owned()),
            ("search", "search?q=cache&".to_owned()),
            ("page", format!("archive/session/{id}?html=1&")),
            ("export", format!("archive/export/{id}?")),
        ] {
            let target = format!("/api/extensions/session-manager/{route}token=t");
            let mut get = || server.request(b"GET", target.as_bytes(), &[(b"host", b"localhost")], b"").unwrap();
            group.bench_function(name, |bencher| bencher.iter(|| assert_eq!(get().0, 200)));
        }
    }
}
