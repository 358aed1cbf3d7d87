use std::fmt::Debug;
use std::path::{Path, PathBuf};

use gunnar_archive::{Archive, ArchiveInReceipt, Control, Cut, ErrorKind, Input, Result, check_restore, restore};
use pwarc_core::Digest;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree, write_tree};
use tempfile::TempDir;

pub const PACK: &str = "gunnar-git.znippy/objects.pack";
pub const JOURNAL: &str = "gunnar-git.znippy/objects.pack.journal";
pub const REFS: &str = "gunnar-git.znippy/refs.log";

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// The bytes of an archive such as `good/sub-g1.full`.
pub fn gaf(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("{name}.gaf"))).unwrap()
}

pub fn store(name: &str) -> Tree {
    let tree = read_tree(&fixture("stores").join(name));
    assert!(!tree.is_empty(), "no store {name}");
    tree
}

pub fn archive(bytes: &[u8]) -> Archive {
    Archive::from_source(bytes.to_vec()).unwrap()
}

pub fn archives(names: &[&str]) -> Vec<Archive> {
    names.iter().map(|name| Archive::open(fixture(&format!("{name}.gaf")), &Control::new()).unwrap()).collect()
}

/// A repository in a scratch folder. If it has no files, its folder does not exist.
pub struct Repo {
    pub home: TempDir,
    pub path: PathBuf,
}

impl Repo {
    pub fn with(tree: &Tree) -> Self {
        let home = scratch();
        let path = home.path().join("repo.git");
        write_tree(&path, tree);
        Self { home, path }
    }

    pub fn missing() -> Self {
        Self::with(&Tree::new())
    }

    pub fn of(name: &str) -> Self {
        Self::with(&store(name))
    }

    pub fn tree(&self) -> Tree {
        read_tree(&self.path)
    }

    pub fn cut(&self, from: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        Cut::new(&self.path).from_generation(from).to_writer(&mut bytes).unwrap();
        bytes
    }

    pub fn restore(&self, archives: Vec<Archive>) -> Result<ArchiveInReceipt> {
        restore(archives, &self.path, &Control::new())
    }

    pub fn pipe(&self, bytes: &[u8]) -> Result<ArchiveInReceipt> {
        restore([Input::from_reader(bytes)?], &self.path, &Control::new())
    }

    /// Asserts that a restore, a piped restore and a dry run all refuse `bytes` and leave no trace.
    #[track_caller]
    pub fn refuses(&self, bytes: &[u8], kind: ErrorKind, phrase: &str) {
        let state = || (self.path.exists(), read_tree(self.home.path()));
        let before = state();
        let open = || Archive::from_source(bytes.to_vec());
        assert_refused(open().and_then(|archive| self.restore(vec![archive])), kind, phrase);
        assert_refused(open().and_then(|archive| check_restore([archive], &self.path, &Control::new())), kind, phrase);
        assert_refused(self.pipe(bytes), kind, phrase);
        assert!(state() == before, "the target changed");
    }
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(phrase), "{error}");
}

/// A segment's name, `from_offset` and payload.
pub type Row<'a> = (&'a str, u64, &'a [u8]);

/// Builds an archive that has correct digests, whatever its segments are.
pub fn assemble(from: u64, pack: &[u8], segments: &[Row]) -> Vec<u8> {
    let mut bytes = b"GUNNARAF\x01\0\0\0\0\0\0\0".to_vec();
    bytes.extend([from, pack.len() as u64].map(u64::to_le_bytes).as_flattened());
    bytes.extend(Digest::of(&pack[..pack.len().min(65536)]).as_bytes());
    bytes.extend((segments.len() as u64).to_le_bytes());
    for (name, from_offset, payload) in segments {
        bytes.extend((name.len() as u16).to_le_bytes());
        bytes.extend(name.as_bytes());
        bytes.extend([*from_offset, payload.len() as u64].map(u64::to_le_bytes).as_flattened());
        bytes.extend(Digest::of(payload).as_bytes());
    }
    segments.iter().for_each(|(.., payload)| bytes.extend(*payload));
    bytes.extend(*Digest::of(&bytes).as_bytes());
    bytes
}

/// `tree` with one file edited.
pub fn edited(mut tree: Tree, name: &str, edit: impl FnOnce(&mut Vec<u8>)) -> Tree {
    edit(tree.get_mut(name).unwrap());
    tree
}
