//! Writing entries back to files.

use pwarc_format::{Compression, NewEntry, Options};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::read_tree;

use crate::support::*;

fn with_paths(paths: &[&str]) -> Vec<u8> {
    let entries =
        paths.iter().zip(0..).map(|(path, number)| NewEntry::bytes(format!("../{number}"), path, number.to_string()));
    build(&Compression::default(), &Options::default(), |writer| writer.add(entries))
}

/// The paths below the target that the entries get, in their order.
fn unpacked(paths: &[&str]) -> Vec<String> {
    let folder = scratch();
    let bytes = with_paths(paths);
    let package = open(&bytes);
    assert!(
        package
            .unpack(package.entries(), folder.path().join("a/out"))
            .unwrap()
            .iter()
            .all(|outcome| outcome.result.is_ok())
    );
    let mut files: Vec<_> = read_tree(folder.path()).into_iter().collect();
    files.sort_by(|a, b| a.1.cmp(&b.1));
    files.into_iter().map(|(path, _)| path.strip_prefix("a/out/").unwrap().to_owned()).collect()
}

#[test]
fn the_structure_below_the_common_folder_is_kept() {
    assert_eq!(unpacked(&["/home/a/s/one.jsonl"]), ["one.jsonl"]);
    assert_eq!(unpacked(&["/home/a/s/p/one", "/home/a/s/q/two", "/home/a/s/three"]), ["p/one", "q/two", "three"]);
    assert_eq!(unpacked(&[r"C:\Users\a\p\one", r"C:\Users\a\q\two"]), ["p/one", "q/two"]);
}

#[test]
fn hostile_and_clashing_paths_stay_inside_and_apart() {
    assert_eq!(
        unpacked(&["../../up", "/etc/passwd", "", "/x.jsonl", "/x.jsonl", "/etc", "/nul\0"]),
        ["%2E%2E/%2E%2E/up", "etc/passwd", "%2E%2E%2F2%2Ejsonl", "x.jsonl", "x~2.jsonl", "etc~2", "nul%00"]
    );
}

#[cfg(unix)] // Wine cannot make symbolic links.
#[test]
fn links_in_the_target_are_not_written_through() {
    use pwarc_format::ErrorKind;
    let folder = scratch();
    let outside = scratch();
    let bytes = with_paths(&["/s/link/file", "/s/alias", "/s/free"]);
    std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("new"), folder.path().join("alias")).unwrap();
    let package = open(&bytes);
    let outcomes = package.unpack(package.entries(), folder.path()).unwrap();
    let errors: Vec<_> =
        outcomes.iter().map(|outcome| outcome.result.as_ref().err().map(|error| error.kind())).collect();
    assert_eq!(errors, [Some(ErrorKind::Exists), Some(ErrorKind::Exists), None]);
    assert!(read_tree(outside.path()).is_empty());
}

#[test]
fn names_that_some_systems_confuse_or_forbid_each_get_a_file_of_their_own() {
    let paths = ["a.txt", "A.TXT", "a.txt.", "a.txt ", "a.txt:b", "nul", "Con.txt", "d/x", "D/X", "e", "E/x", "why?"];
    let paths = paths.map(|path| format!("/s/{path}"));
    let bytes = with_paths(&paths.each_ref().map(String::as_str));
    let package = open(&bytes);
    let folder = scratch();
    for _ in 0..2 {
        for outcome in package.unpack(package.entries(), folder.path()).unwrap() {
            outcome.result.unwrap();
            let content = std::fs::read(folder.path().join(&outcome.path)).unwrap();
            assert_eq!(pwarc_core::Digest::of(&content), outcome.entry.sha256());
        }
        assert_eq!(read_tree(folder.path()).len(), paths.len());
    }
}
