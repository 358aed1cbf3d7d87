//! Safe relative paths for unpacked entries, whatever their recorded paths say.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pwarc_core::names;

use crate::Entry;
use crate::fields::PATH_BYTES;

/// A relative path for each entry. No two are equal, and none is a folder of another.
pub(super) fn relative_paths(entries: &[Entry]) -> Vec<PathBuf> {
    let all_names: Vec<_> = entries.iter().map(names_in_path).collect();
    let folders_shared_with_first = |names: &Vec<Vec<u8>>| {
        let folders = &names[..names.len() - 1];
        folders.iter().zip(&all_names[0]).take_while(|(own, first)| own == first).count()
    };
    let shared_folders = all_names.iter().map(folders_shared_with_first).min().unwrap_or(0);
    let to_path = |names: &Vec<Vec<u8>>| names[shared_folders..].iter().map(|name| names::native_name(name)).collect();
    let mut paths: Vec<PathBuf> = all_names.iter().map(to_path).collect();
    make_unique(&mut paths);
    paths
}

/// The names in an entry's path, which any operating system may have written. There is at least one.
fn names_in_path(entry: &Entry) -> Vec<Vec<u8>> {
    let path = exact_path(entry).unwrap_or_else(|| entry.path().into());
    let separators = names::separators(entry.path());
    let parts = path.split(|&byte| separators.contains(&char::from(byte)));
    let names: Vec<_> = parts.filter(|name| !matches!(*name, b"" | b".")).map(Vec::from).collect();
    if names.is_empty() { vec![format!("{}.jsonl", entry.id()).into()] } else { names }
}

/// The bytes of a path that is not Unicode.
fn exact_path(entry: &Entry) -> Option<Vec<u8>> {
    if !entry.path().contains(char::REPLACEMENT_CHARACTER) {
        return None;
    }
    names::percent_decode(&entry.field(PATH_BYTES)?.as_str_lossy()?)
}

/// Adds a number to each path that an earlier one has too, or that is needed as a folder.
fn make_unique(paths: &mut [PathBuf]) {
    let folders: HashSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let mut taken: HashSet<PathBuf> = folders.into_iter().flat_map(Path::ancestors).map(comparable).collect();
    // All paths are claimed before any is changed, so that a numbered one never takes the place of a real one.
    let clashes: Vec<_> = paths.iter_mut().filter(|path| !taken.insert(comparable(path))).collect();
    let mut last_numbers = HashMap::new();
    for path in clashes {
        let wanted = path.clone();
        let number = last_numbers.entry(comparable(&wanted)).or_insert(1);
        while !taken.insert(comparable(path)) {
            *number += 1;
            path.set_file_name(numbered_name(&wanted, *number));
        }
    }
}

/// A form of `path` that is the same for all paths that name one file. Windows and macOS ignore letter case.
fn comparable(path: &Path) -> PathBuf {
    if cfg!(any(windows, target_os = "macos")) { path.to_string_lossy().to_uppercase().into() } else { path.to_owned() }
}

/// The file name of `path` with `~number` before its extension.
fn numbered_name(path: &Path, number: u64) -> OsString {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let extension = &path.file_name().unwrap_or_default().as_encoded_bytes()[stem.len()..];
    names::native_name(&[stem, format!("~{number}").as_bytes(), extension].concat())
}
