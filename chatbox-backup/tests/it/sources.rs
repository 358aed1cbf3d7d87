//! Sources that are slow, that fail, or that hold no open file.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use chatbox_backup::{Backup, Control, DetachedFile, ErrorKind, ReadAt, convert};
use pwarc_testkit::faults::scratch;

use crate::common::*;

/// Bytes that count their reads, and fail the read with the number `failing`.
struct Counted {
    bytes: Vec<u8>,
    reads: AtomicUsize,
    failing: Option<(usize, fn() -> io::Error)>,
}

impl ReadAt for Counted {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let number = self.reads.fetch_add(1, Ordering::Relaxed);
        match self.failing {
            Some((failing, error)) if failing == number => Err(error()),
            _ => self.bytes.read_at(buffer, offset),
        }
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }
}

fn tiny_chats(count: usize) -> Vec<u8> {
    let ids: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    zip_of(&chats(&ids.iter().map(|id| (id.as_str(), "x")).collect::<Vec<_>>()), &KEYLESS)
}

#[test]
fn opening_reads_both_ends_once_and_adjacent_entries_are_fetched_together() {
    let source = Arc::new(Counted { bytes: tiny_chats(600), reads: 0.into(), failing: None });
    let backup = Backup::from_source(Arc::clone(&source)).unwrap();
    assert_eq!(source.reads.load(Ordering::Relaxed), 2);
    assert!(backup.verify(&Control::new().with_threads(4)).unwrap().is_sound());
    assert_eq!(source.reads.load(Ordering::Relaxed), 3);
}

#[test]
fn a_failed_read_is_never_damage() {
    // The directory of this many chats is longer than the part of the file that is read first.
    let bytes = tiny_chats(4000);
    let errors: [fn() -> io::Error; 2] = [|| io::Error::from_raw_os_error(5), || io::ErrorKind::UnexpectedEof.into()];
    let control = Control::new();
    for error in errors {
        for failing in 0.. {
            let source = Counted { bytes: bytes.clone(), reads: 0.into(), failing: Some((failing, error)) };
            let failure = match Backup::salvage(source, &control).and_then(|backup| backup.verify(&control)) {
                Ok(report) => {
                    assert!(report.is_sound() && failing > 4);
                    break;
                }
                Err(failure) => failure,
            };
            assert_eq!(failure.kind(), ErrorKind::Io, "read {failing}: {failure}");
            assert_eq!(failure.io_kind(), Some(error().kind()));
            assert_eq!(failure.os_code(), error().raw_os_error());
            assert!(failure.source().is_some());
        }
    }
}

#[test]
fn a_detached_file_that_changes_is_a_failed_read_with_the_name_of_the_backup() {
    let folder = scratch();
    let path = folder.path().join("backup.zip");
    let control = Control::new();
    fs::copy(fixture("full.zip"), &path).unwrap();
    let backup = Backup::from_source(DetachedFile::open(&path, &control).unwrap()).unwrap().named("the laptop's");
    fs::write(&path, "other").unwrap();
    let error = convert(&backup, Vec::new(), &options(&WITH_KEYS).skip_broken(true), &control).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().starts_with("the laptop's: ") && error.reason().contains("changed"), "{error}");
}
