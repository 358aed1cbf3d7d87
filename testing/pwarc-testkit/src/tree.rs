//! Reads and writes all files of a folder at once, so that tests can compare folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// File contents by `/`-separated relative path.
pub type Tree = BTreeMap<String, Vec<u8>>;

/// The regular files below `root`; none if it does not exist.
pub fn read_tree(root: &Path) -> Tree {
    let mut tree = Tree::new();
    for entry in fs::read_dir(root).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            tree.extend(read_tree(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else if kind.is_file() {
            tree.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    tree
}

/// Writes `tree` below `root`, making folders as needed.
pub fn write_tree(root: &Path, tree: &Tree) {
    for (path, bytes) in tree {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// The existing `path` as an agent would write it: absolute, with its links resolved, and on Windows without `\\?\`.
pub fn real_path(path: &Path) -> PathBuf {
    pwarc_core::fs::canonical(path, &pwarc_core::Control::new()).unwrap().unwrap()
}

/// The `/`-separated path `below` in `folder`, spelled with this system's separator.
pub fn join(folder: &Path, below: &str) -> PathBuf {
    folder.join(below.replace('/', std::path::MAIN_SEPARATOR_STR))
}
