//! Cuts of stores that are busy or have crashed, and where their output may go.

use std::sync::Mutex;
use std::time::Duration;

use gunnar_archive::{Archive, Check, Control, Cut, ErrorKind, Existing, Finding, archive_out, verify};
use pwarc_core::fs::Call;
use pwarc_testkit::faults::watching;
use pwarc_testkit::gunnar::Server;
use pwarc_testkit::{Tree, read_tree};

use crate::support::*;

fn cut(tree: &Tree) -> gunnar_archive::Result<(Vec<u8>, Vec<Finding>)> {
    let mut bytes = Vec::new();
    Cut::new(&Repo::with(tree).path).to_writer(&mut bytes).map(|receipt| (bytes, receipt.findings))
}

#[test]
fn unjournalled_bytes_and_derived_files_stay_behind() {
    for (name, dropped) in [("orphan-g1", 733), ("hole", 2266)] {
        let mut tree = store(name);
        tree.insert("gunnar-git.znippy/objects.tail".into(), b"an index".into());
        assert!(cut(&tree).unwrap() == (gaf("good/sub-g1.full"), vec![Finding::UnjournalledTail { dropped }]));
    }
}

#[test]
fn a_log_torn_at_any_byte_is_trimmed() {
    let whole = store("small-g2");
    for (path, log, ends) in [(JOURNAL, "objects.pack.journal", &[0, 200, 408][..]), (REFS, "refs.log", &[0, 1544])] {
        let repo = Repo::with(&whole);
        for len in 0..whole[path].len() {
            std::fs::write(repo.path.join(path), &whole[path][..len]).unwrap();
            let receipt = Cut::new(&repo.path).patience(Duration::ZERO).to_writer(std::io::sink()).unwrap();
            let kept = *ends.iter().rfind(|end| **end <= len as u64).unwrap();
            assert_eq!(receipt.segments.iter().find(|segment| segment.name == path).unwrap().len, kept);
            let reported = receipt.findings.contains(&Finding::TornLog { log, dropped: len as u64 - kept });
            assert_eq!(reported, kept < len as u64);
        }
    }
}

#[test]
fn a_store_that_contradicts_itself_is_not_archived() {
    assert_refused(cut(&store("raced")), ErrorKind::DamagedStore, "its pack has only 66291 bytes");
    for (path, at) in [(JOURNAL, 408), (JOURNAL, 413), (REFS, 1544)] {
        let flipped = edited(store("sub-g3"), path, |log| log[at] ^= 0x40);
        assert_refused(cut(&flipped), ErrorKind::DamagedStore, "records behind the tear");
    }
    let pushed_after_a_crash = edited(store("sub-g3"), JOURNAL, |log| drop(log.drain(500..616)));
    assert_refused(cut(&pushed_after_a_crash), ErrorKind::DamagedStore, "records behind the tear");
}

#[test]
fn a_failed_cut_keeps_the_previous_archive() {
    let repo = Repo::of("sub-g1");
    let out = repo.home.path().join("a.gaf");
    std::fs::write(&out, "last night's").unwrap();
    let before = read_tree(repo.home.path());
    let rewritten = ErrorKind::Rewritten(Check::Overlap);
    assert_refused(archive_out(&repo.path, &out, 66292), rewritten, "the base has been rewritten");
    assert_refused(Cut::new(&repo.path).to_file(&out), ErrorKind::Io, "exists");
    assert!(read_tree(repo.home.path()) == before);
}

#[test]
fn the_output_is_never_a_store_file_or_the_base() {
    let repo = Repo::of("sub-g1");
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut outputs = [PACK, JOURNAL, REFS, "OBJECT_FORMAT", "objects.pack", "gunnar-git.znippy/repository.znippy"]
        .map(|name| repo.path.join("../repo.git").join(name))
        .to_vec();
    #[cfg(unix)]
    {
        outputs.push(repo.home.path().join("link.gaf"));
        std::os::unix::fs::symlink(repo.path.join(PACK), repo.home.path().join("link.gaf")).unwrap();
    }
    for out in outputs {
        assert_refused(archive_out(&repo.path, &out, 0), ErrorKind::UnsafeOutput, "a file of the store");
    }
    assert!(repo.tree() == store("sub-g1"));

    let base = repo.path.join("backup.gaf");
    archive_out(&repo.path, &base, 0).unwrap();
    let increment = Cut::new(&repo.path).base(Archive::open(&base, &Control::new()).unwrap());
    assert_refused(increment.existing(Existing::Replace).to_file(&base), ErrorKind::UnsafeOutput, "is the base");
}

#[test]
fn a_cut_waits_for_an_overtaken_push_and_then_reports_it() {
    let repo = Repo::missing();
    let mut server = Server::create(&repo.path);
    let slow = server.reserve(100, 1);
    server.push(50, 2);
    let hasty = Cut::new(&repo.path).patience(Duration::from_millis(5)).to_writer(Vec::new()).unwrap();
    assert_eq!(hasty.findings, [Finding::Gap { offset: 0, len: 100 }]);

    let state = Mutex::new((server, 0));
    let control = watching(move |call| {
        let (server, looks) = &mut *state.lock().unwrap();
        if matches!(call, Call::Open(path) if path.ends_with(REFS)) {
            *looks += 1;
            if *looks == 3 {
                server.finish(&slow);
            }
        }
        Ok(())
    });
    let mut bytes = Vec::new();
    let patient = Cut::new(&repo.path).patience(Duration::from_secs(60)).control(&control);
    assert_eq!(patient.to_writer(&mut bytes).unwrap().findings, []);
    assert!(bytes == repo.cut(0));
}

#[test]
fn a_stream_whose_source_changes_gets_no_trailer() {
    struct SourceChanger<'a>(&'a Repo, Vec<u8>);
    impl std::io::Write for SourceChanger<'_> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            std::fs::write(self.0.path.join("OBJECT_FORMAT"), "SHA1")?;
            self.1.write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let repo = Repo::of("sub-g1");
    let mut out = SourceChanger(&repo, Vec::new());
    assert_refused(Cut::new(&repo.path).to_writer(&mut out), ErrorKind::Changed, "changed while");
    assert_refused(Archive::from_source(out.1), ErrorKind::Damaged, "is truncated");
}

#[test]
fn a_file_that_reads_back_wrongly_is_not_published() {
    let repo = Repo::of("sub-g1");
    let control = watching(|call| match call {
        Call::Read(path) if path.extension().is_some_and(|ending| ending == "tmp") => {
            let mut bytes = std::fs::read(path)?;
            bytes[999] ^= 1;
            std::fs::write(path, bytes)
        }
        _ => Ok(()),
    });
    let out = repo.home.path().join("a.gaf");
    assert_refused(Cut::new(&repo.path).control(&control).to_file(&out), ErrorKind::Changed, "changed while");
    assert!(!out.exists());
}

/// Asserts that no log of the archive points past its pack.
fn assert_consistent(bytes: &[u8]) {
    let verified = verify([archive(bytes)], &Control::new()).unwrap();
    assert_eq!(verified.findings, []);
    let last_ref = bytes.windows(24).rfind(|bytes| bytes.starts_with(b"end=0000")).unwrap();
    assert!(str::from_utf8(&last_ref[4..]).unwrap().parse::<u64>().unwrap() <= verified.to_generation);
}

#[test]
fn a_push_before_every_file_call_leaves_the_cut_consistent() {
    let repo = Repo::missing();
    let server = Mutex::new(Server::create(&repo.path));
    server.lock().unwrap().push(100, 0);
    let control = watching(move |_| {
        let mut server = server.lock().unwrap();
        server.push(100, 1);
        server.compact();
        Ok(())
    });
    let mut bytes = Vec::new();
    Cut::new(&repo.path).control(&control).to_writer(&mut bytes).unwrap();
    assert_consistent(&bytes);
}

#[test]
fn cuts_that_race_with_a_writer_form_a_chain() {
    let repo = Repo::missing();
    let mut server = Server::create(&repo.path);
    server.push(100, 0);
    let mut chain = vec![archive(&repo.cut(0))];
    let mut next = || {
        let mut bytes = Vec::new();
        let cut = Cut::new(&repo.path).base(chain[chain.len() - 1].clone()).patience(Duration::from_secs(60));
        cut.to_writer(&mut bytes).unwrap();
        assert_consistent(&bytes);
        chain.push(archive(&bytes));
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for seed in 1..300 {
                let overtaken = server.reserve(300, seed);
                server.push(2000, seed);
                server.finish(&overtaken);
                if seed % 20 == 0 {
                    server.compact();
                }
                std::thread::sleep(Duration::from_micros(500));
            }
        });
        while !writer.is_finished() {
            next();
        }
    });
    next();
    let copy = Repo::missing();
    copy.restore(chain).unwrap();
    assert!(copy.tree() == repo.tree());
}
