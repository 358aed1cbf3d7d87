//! Archives in a caller's source, which may be slow or may fail.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gunnar_archive::{Archive, Control, ErrorKind, ReadAt};
use pwarc_testkit::gunnar::Server;

use crate::support::*;

/// The code of the error that [`Remote`] fails with. Which error it stands for does not matter.
const OS_CODE: i32 = 110;

/// A source that counts its reads, and fails once it has allowed `allowed` of them.
struct Remote {
    bytes: Vec<u8>,
    reads: AtomicUsize,
    allowed: usize,
}

impl Remote {
    fn new(bytes: Vec<u8>, allowed: usize) -> Arc<Self> {
        Arc::new(Self { bytes, reads: AtomicUsize::new(0), allowed })
    }
}

impl ReadAt for Remote {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.reads.fetch_add(1, Ordering::Relaxed) >= self.allowed {
            return Err(io::Error::from_raw_os_error(OS_CODE));
        }
        self.bytes.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }
}

/// A full archive with a pack of 3 MiB.
fn large_archive() -> Vec<u8> {
    let repo = Repo::missing();
    Server::create(&repo.path).push(3 << 20, 1);
    repo.cut(0)
}

#[test]
fn each_byte_is_fetched_once_and_in_few_reads() {
    // The large one takes a read each for its header, its object format, three pieces of its pack, and all the rest.
    for (bytes, expected_reads) in [(gaf("good/sub-g5.full"), 2), (large_archive(), 6)] {
        let verified = Remote::new(bytes.clone(), usize::MAX);
        assert!(Archive::from_source(verified.clone()).unwrap().verify(&Control::new()).unwrap().is_sound());
        assert_eq!(verified.reads.load(Ordering::Relaxed), expected_reads);

        let restored = Remote::new(bytes, usize::MAX);
        Repo::missing().restore(vec![Archive::from_source(restored.clone()).unwrap()]).unwrap();
        assert_eq!(restored.reads.load(Ordering::Relaxed), expected_reads);
    }
}

#[test]
fn a_failed_read_is_an_error_with_its_cause_and_never_damage() {
    let bytes = large_archive();
    for allowed in 0..6 {
        let opened = Archive::from_source(Remote::new(bytes.clone(), allowed));
        let error = opened.and_then(|archive| archive.verify(&Control::new())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_eq!(error.io_kind(), Some(io::Error::from_raw_os_error(OS_CODE).kind()));
        assert_eq!(error.os_code(), Some(OS_CODE));
        assert!(error.source().unwrap().is::<io::Error>());
    }
}

#[test]
fn damage_is_in_the_verification_under_the_given_name() {
    let verify = |name| archive(&gaf(name)).named("s3://bucket/a.gaf").verify(&Control::new()).unwrap();
    let flipped = verify("malformed/bit-flip");
    assert!(!flipped.is_sound());
    assert!(flipped.damage[0].to_string().starts_with("s3://bucket/a.gaf is damaged"));
    assert_eq!(flipped.damage[0].io_kind(), None);
    assert!(verify("faults/raced.full").damage[0].to_string().contains("past to_generation"));

    let torn = verify("faults/torn-refs.full");
    assert!(torn.is_sound());
    assert_eq!(torn.findings.len(), 1);
}
