//! The archive record and its lock.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use archive_record::{ArchiveRecord, Change, LocalLock, State};
use proptest::prelude::*;
use pwarc_core::{Control, Digest};
use pwarc_testkit::faults::{every_fault, scratch};

const FROZEN: &[u8] = include_bytes!("../fixtures/archive-record-1");

fn file(home: &Path) -> PathBuf {
    Environment::new(home, home).local_state_dir().join("archive-record")
}

fn record(home: &Path, changes: &[(impl AsRef<Path>, State)], control: &Control) -> io::Result<()> {
    let sha256 = Digest::of(b"{}\n");
    let changes = changes.iter().map(|(path, state)| Change { path: path.as_ref(), state: *state, sha256, size: 3 });
    LocalLock::acquire(&Environment::new(home, home), control)?.record(Path::new("/my store"), changes)
}

fn read(home: &Path) -> io::Result<ArchiveRecord> {
    ArchiveRecord::read(&Environment::new(home, home), &Control::new())
}

fn state(record: &ArchiveRecord, path: impl AsRef<Path>) -> Option<State> {
    record.get(path.as_ref()).map(|recorded| recorded.state)
}

fn home_with(bytes: &[u8]) -> tempfile::TempDir {
    let home = scratch();
    fs::create_dir_all(file(home.path()).parent().unwrap()).unwrap();
    fs::write(file(home.path()), bytes).unwrap();
    home
}

#[test]
fn version_1_opens_under_any_sessions_root() {
    let record = read(home_with(FROZEN).path()).unwrap();
    let recorded = record.get(Path::new("/moved/--a b--/1.jsonl")).unwrap();
    assert_eq!(recorded.state, State::Archived);
    assert_eq!(recorded.sha256, Digest::of(b"{}\n"));
    assert_eq!(recorded.size, 3);
    assert_eq!(&*recorded.store, Path::new("/my store"));
    assert_eq!(state(&record, "/s/--a b--/2.jsonl"), Some(State::Restored));
    assert!(!record.is_away(Path::new("/s/--a b--/2.jsonl")));
    assert!(record.is_away(Path::new("/any flat root/温.jsonl")));
    assert_eq!(state(&record, "/s/--other--/1.jsonl"), None);
    assert_eq!(record.in_folder(Path::new("/s/--a b--")).count(), 2);
}

#[test]
fn every_cut_and_every_changed_byte_is_an_error() {
    let home = home_with(b"");
    for at in 0..FROZEN.len() {
        let mut changed = FROZEN.to_vec();
        changed[at] ^= 1;
        for bytes in [&FROZEN[..at], &changed] {
            fs::write(file(home.path()), bytes).unwrap();
            let error = read(home.path()).unwrap_err();
            assert!(error.to_string().contains("archive-record"), "{error}");
        }
    }
}

#[test]
fn a_later_version_is_neither_read_nor_changed() {
    let home = home_with(b"pwarc-archive-record 2 x\n");
    assert_eq!(read(home.path()).unwrap_err().kind(), ErrorKind::Unsupported);
    let written = record(home.path(), &[("a.jsonl", State::Archived)], &Control::new());
    assert_eq!(written.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_batch_is_recorded_whole_or_not_at_all_at_every_fault() {
    let batch = [("/s/--a--/1.jsonl", State::Archived), ("/s/--b--/2.jsonl", State::Archived)];
    for earlier in [&[][..], &[("/s/--a--/0.jsonl", State::Deleted)]] {
        every_fault(
            |home| record(home, earlier, &Control::new()).unwrap(),
            |home, control| record(home, &batch, control),
            |home, outcome| {
                let away = |record: ArchiveRecord| batch.map(|(path, _)| record.is_away(path.as_ref()));
                let found = away(read(home).unwrap());
                assert!(found == [true; 2] || (found == [false; 2] && !outcome.succeeded));
                record(home, &batch[..1], &Control::new()).unwrap();
                assert_eq!(away(read(home).unwrap()), [true, found[1]]);
                assert!(earlier.iter().all(|(path, was)| state(&read(home).unwrap(), path) == Some(*was)));
            },
        );
    }
}

#[test]
fn the_lock_has_one_holder() {
    let home = scratch();
    let control = Control::new();
    let environment = Environment::new(home.path(), home.path());
    let held = LocalLock::acquire(&environment, &control).unwrap();
    assert!(LocalLock::try_acquire(&environment, &control).unwrap().is_none());
    drop(held);
    assert!(LocalLock::try_acquire(&environment, &control).unwrap().is_some());
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(48))]

    #[test]
    fn the_latest_change_of_any_name_is_read_back(
        batches in prop::collection::vec(prop::collection::vec((
            "/s/--[a %温]{0,1}--/([a %\n温]{1,2}|\nend\n)",
            prop::sample::select(&[State::Archived, State::Deleted, State::Restored][..]),
        ), 0..6), 0..5),
    ) {
        let home = scratch();
        batches.iter().for_each(|batch| record(home.path(), batch, &Control::new()).unwrap());
        let found = read(home.path()).unwrap();
        for (path, latest) in batches.into_iter().flatten().collect::<HashMap<_, _>>() {
            prop_assert_eq!(state(&found, path), Some(latest));
        }
    }
}
