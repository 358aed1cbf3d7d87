//! GUNNARAF files, and the two logs inside them.

use std::fs;
use std::time::Duration;

use gunnar_archive::{Archive, Cut, Finding, Input, JOURNAL, PACK, REFS, fold_to, restore, verify};
use pwarc_core::Digest;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::read_tree;

use crate::{SEPARATOR, control, fixtures, root, split};

fn sealed(body: &[u8]) -> Vec<u8> {
    [body, Digest::of(body).as_bytes()].concat()
}

/// The input is an archive without its trailer. Checks that reading it at offsets and as a stream agree.
pub fn archive(input: &[u8]) {
    let bytes = sealed(input);
    let archive = Archive::from_source(bytes.clone());
    let stream = Input::from_reader(&bytes[..]);
    assert!(archive.is_err() || stream.is_ok());
    if archive.as_ref().is_ok_and(|archive| archive.header().from_generation > 0) {
        return drop(verify(archive, &control()));
    }
    let verified = archive.and_then(|archive| verify([archive], &control()));
    let streamed = stream.and_then(|stream| restore([stream], scratch().path().join("repo"), &control()));
    assert_eq!(verified.is_ok(), streamed.is_ok(), "{verified:?} but {streamed:?}");
}

pub fn archive_seeds() -> Vec<Vec<u8>> {
    let files = fixtures("gunnar-archive/tests/fixtures", ".gaf");
    files.iter().map(|file| file[..file.len() - 32].to_vec()).collect()
}

/// An archive of `pack` from the offset `from` on, with right digests.
fn build(pack: &[u8], from: usize, journal: &[u8], refs: &[u8]) -> Archive {
    let segments = [(PACK, from, &pack[from..]), (JOURNAL, 0, journal), (REFS, 0, refs)];
    let number = |number: usize| (number as u64).to_le_bytes();
    let prefix = Digest::of(&pack[..pack.len().min(1 << 16)]);
    let mut body =
        [b"GUNNARAF", &number(1)[..], &number(from), &number(pack.len()), prefix.as_bytes(), &number(3)].concat();
    for (name, from, payload) in segments {
        let len = number(payload.len());
        let digest = Digest::of(payload);
        body.extend([&number(name.len())[..2], name.as_bytes(), &number(from), &len, digest.as_bytes()].concat());
    }
    body.extend(segments.map(|segment| segment.2).concat());
    Archive::from_source(sealed(&body)).unwrap()
}

/// The input is a pack and its two logs, then what is added to the pack and the two logs after that. Verifying,
/// folding and restoring the two archives give one verdict and one repository, and a cut of that is a valid archive.
pub fn logs(input: &[u8]) {
    let [pack, journal, refs, added, new_journal, new_refs] = split(input);
    let chain = [build(pack, 0, journal, refs), build(&[pack, added].concat(), pack.len(), new_journal, new_refs)];
    let control = control();
    let folder = scratch();
    let mut folded = Vec::new();
    let [repo, copy] = ["repo", "copy"].map(|name| folder.path().join(name));
    let verified = verify(chain.clone(), &control);
    let restored = restore(chain.clone(), &repo, &control);
    assert_eq!(verified.is_ok(), restored.is_ok(), "{verified:?} but {restored:?}");
    let sound = verified.is_ok_and(|verified| !verified.findings.iter().any(Finding::is_damage));
    assert_eq!(fold_to(chain, &mut folded, &control).is_ok(), sound);
    if restored.is_err() {
        return assert!(!repo.exists());
    }
    if sound {
        restore([Archive::from_source(folded).unwrap()], &copy, &control).unwrap();
        assert_eq!(read_tree(&repo), read_tree(&copy));
    }

    fs::write(repo.join(JOURNAL), new_journal).unwrap();
    fs::write(repo.join(REFS), new_refs).unwrap();
    let mut cut = Vec::new();
    if Cut::new(&repo).patience(Duration::ZERO).control(&control).to_writer(&mut cut).is_ok() {
        verify([Archive::from_source(cut).unwrap()], &control).unwrap();
    }
}

pub fn logs_seeds() -> Vec<Vec<u8>> {
    let file = |store: &str, name: &str| {
        let tree = read_tree(&root().join("gunnar-archive/tests/fixtures/stores").join(store));
        tree.into_iter().find(|file| file.0.ends_with(name)).unwrap().1
    };
    let seed = |(old, new): (&str, &str)| {
        let added = file(new, PACK).split_off(file(old, PACK).len());
        [file(old, PACK), file(old, JOURNAL), file(old, REFS), added, file(new, JOURNAL), file(new, REFS)]
            .join(SEPARATOR)
    };
    // The second store has a compacted ref log. Its pack is left out, because it is too large for a seed.
    let compacted = [b"pack".into(), vec![], file("sub-g4", REFS), vec![], vec![], file("sub-g5", REFS)];
    vec![seed(("small-g1", "small-g2")), compacted.join(SEPARATOR)]
}
