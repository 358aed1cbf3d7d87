//! Copying, recoding and removing entries.

use std::{fs, io};

use pwarc_core::fs::Call;
use pwarc_format::{Compression, ErrorKind, NewEntry, Options, Package, Writer, remove};
use pwarc_testkit::faults::{scratch, watching};

use crate::support::*;

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// The package after the entry `id` has been removed from its file.
fn without(bytes: &[u8], id: &str) -> pwarc_format::Result<Vec<u8>> {
    let folder = scratch();
    let path = folder.path().join("p.pwarc");
    fs::write(&path, bytes)?;
    let package = Package::open(&path)?;
    remove(&package, [package.find(id)?])?;
    Ok(fs::read(path)?)
}

#[test]
fn unknown_fields_and_exact_times_survive_every_rewrite() {
    let odd = r#"{"b":1E5,"a":"\ud83c"}"#;
    let bytes = with_field(
        &with_field(&pack(&files(), &Compression::default()), 1, "mtimeMs", "1757642400123.456700"),
        1,
        "extra",
        odd,
    );
    let (body, manifest) = split(&bytes);
    let bytes = without(&join(body, &manifest.replacen('{', r#"{"note":[1.0],"#, 1)), "a").unwrap();
    let recode = |bytes: &[u8], to: &Compression| {
        let package = open(bytes);
        build(to, &Options::default(), |writer| {
            writer.inherit(&package);
            writer.recode(&package, package.entries())
        })
    };
    let bytes = recode(&without(&recode(&bytes, &dense()), "e").unwrap(), &Compression::default().codec("zstd"));
    let manifest = split(&bytes).1;
    assert!(
        manifest.starts_with(r#"{"note":[1.0],"version":1,"createdAt":"1970-01-01T00:00:00.000Z","files":["#),
        "{manifest}"
    );
    assert!(manifest.contains(r#""mtimeMs":1757642400123.456700,"#) && manifest.contains(odd), "{manifest}");
}

#[test]
fn recoding_keeps_the_order_given_and_another_writers_duplicate_ids() {
    let bytes = with_field(&pack(&files(), &Compression::default()), 1, "sessionId", "\"a\"");
    let package = open(&bytes);
    let clones: Vec<_> = [3, 1, 0, 3].map(|at| package.entries()[at].clone()).into();
    let bytes = build(&dense(), &Options::default(), |writer| writer.recode(&package, &clones));
    let names: Vec<_> = open(&bytes).entries().iter().map(|entry| [entry.id(), entry.path()].concat()).collect();
    assert_eq!(names, ["d/sessions/d.jsonl", "a/sessions/b.jsonl", "a/sessions/a.jsonl"]);
}

#[test]
fn codecs_mix_and_only_brotli_goes_unnamed() {
    let files = files();
    let bytes = build(&Compression::default(), &Options::default(), |writer| {
        entries(&files).zip(["brotli", "zstd", "deflate", "stored", "jsonl", "brotli"]).try_for_each(
            |(entry, codec)| {
                writer.set_codec(codec, None)?;
                writer.add([entry])
            },
        )
    });
    let package = open(&bytes);
    assert_eq!(contents(&package), files);
    let named: Vec<_> = package.entries().iter().map(|entry| entry.field("codec").is_some()).collect();
    assert_eq!(named, [false, true, true, true, true, false]);
}

#[test]
fn removal_copies_a_block_of_an_unknown_codec_unchanged() {
    let bytes = with_field(&pack(&files(), &Compression::default()), 5, "codec", "\"lz9\"");
    let smaller = without(&bytes, "a").unwrap();
    assert!(split(&bytes).0.ends_with(&split(&smaller).0[7..]) && split(&smaller).1.contains("lz9"));
}

#[test]
fn removal_from_a_shared_block_leaves_no_trace_and_the_other_blocks_alone() {
    let mut files = files();
    let bytes = pack(&files, &dense().codec("stored").level(0));
    let removed = files.remove("e").unwrap();
    let smaller = without(&bytes, "e").unwrap();
    assert!(holds(&bytes, &removed[..16]) && !holds(&smaller, &removed[..16]));
    assert_eq!(contents(&open(&smaller)), files);

    // A damaged block is copied as it is if it keeps all its entries. If it would be compressed anew, it is refused.
    let mut damaged = bytes;
    damaged[10] ^= 1;
    assert_eq!(without(&damaged, "e").unwrap()[..100], damaged[..100]);
    assert_eq!(without(&damaged, "b").unwrap_err().kind(), ErrorKind::Damaged);
    assert!(open(&without(&damaged, "a").unwrap()).verify().unwrap().is_empty());
}

#[test]
fn ids_become_unique_without_displacing_a_real_one() {
    let bytes = build(&Compression::default(), &Options::default(), |writer| {
        writer.add(["a", "a", "a~2"].map(|id| NewEntry::bytes(id, "", id)))
    });
    let package = open(&bytes);
    let merged = build(&Compression::default(), &Options::default(), |writer| {
        writer.copy(&package, package.entries())?;
        writer.copy(&package, &package.entries()[..2])
    });
    let ids: Vec<_> =
        open(&merged).entries().iter().map(|entry| format!("{} {}", entry.id(), entry.original_id())).collect();
    assert_eq!(ids, ["a a", "a~3 a", "a~2 a~2", "a~4 a", "a~3~2 a"]);
}

#[test]
fn a_package_that_changed_meanwhile_is_not_replaced() {
    let folder = scratch();
    let path = folder.path().join("p.pwarc");
    fs::write(&path, pack(&files(), &Compression::default())).unwrap();
    let first = std::sync::Mutex::new(Some(Package::open(&path).unwrap()));
    // The first rewrite is made just before the second takes its lock.
    let overtaken = watching(move |call| {
        if let Call::Lock(_) = call
            && let Some(first) = first.lock().unwrap().take()
        {
            remove(&first, &first.entries()[..1]).unwrap();
        }
        Ok(())
    });
    let second = Package::open_with(&path, &Options::default().control(&overtaken)).unwrap();
    assert_eq!(remove(&second, &second.entries()[1..2]).unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(Package::open(&path).unwrap().entries()[0].id(), "b");
}

#[test]
fn the_old_entries_are_readable_after_a_failed_rewrite_and_not_after_a_finished_one() {
    let folder = scratch();
    let path = folder.path().join("p.pwarc");
    fs::write(&path, pack(&files(), &Compression::default())).unwrap();
    let no_rename = watching(|call| match call {
        Call::Rename(..) => Err(io::ErrorKind::PermissionDenied.into()),
        _ => Ok(()),
    });
    let package = Package::open_with(&path, &Options::default().control(&no_rename)).unwrap();
    assert_eq!(remove(&package, &package.entries()[..1]).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(contents(&package), files());

    let package = Package::open(&path).unwrap();
    remove(&package, &package.entries()[..1]).unwrap();
    assert_eq!(package.verify().unwrap_err().kind(), ErrorKind::Changed);
}

/// NFS refuses to lock a file that is open only for reading, and Windows to replace a file that is open at all.
#[cfg(target_os = "linux")] // It finds open files in `/proc`.
#[test]
fn a_rewrite_neither_locks_the_old_file_nor_holds_it_open_while_replacing_it() {
    use pwarc_testkit::open_files::is_in_use;
    let folder = scratch();
    let path = folder.path().join("p.pwarc");
    fs::write(&path, pack(&files(), &Compression::default())).unwrap();
    let strict = watching(move |call| match call {
        Call::Lock(path) if path.ends_with("p.pwarc") => Err(io::Error::other("it is not open for writing")),
        Call::Rename(_, target) if is_in_use(target) => Err(io::Error::other("it is open")),
        _ => Ok(()),
    });
    let package = Package::open_with(&path, &Options::default().control(&strict)).unwrap();
    assert!(is_in_use(&path));
    remove(&package, &package.entries()[..1]).unwrap();
    assert_eq!(pwarc_testkit::read_tree(folder.path()).len(), 1);
}

#[test]
fn a_chosen_level_outlasts_a_change_of_codec_and_a_presets_does_not() {
    assert_eq!(Compression::default().level(9).codec("zstd"), Compression::default().codec("zstd").level(9));
    assert_eq!(Compression::best().codec("brotli"), Compression::default().shared_blocks(64 << 20));
    assert_eq!(Compression::best().codec("jsonl"), Compression::best());
}

#[test]
fn a_file_is_stored_as_it_was_when_opened() {
    let folder = scratch();
    let path = folder.path().join("live.jsonl");
    fs::write(&path, "one\n").unwrap();
    let entry = NewEntry::file("live", &path).unwrap();
    fs::write(&path, "one\ntwo\n").unwrap();
    assert_eq!(
        contents(&open(&build(&dense(), &Options::default(), |writer| writer.add([entry]))))["live"],
        b"one\ntwo\n"
    );

    let cut = path.clone();
    let shrink = watching(move |call| if call == Call::Read(&cut) { fs::write(&cut, "") } else { Ok(()) });
    let mut writer = Writer::new(Vec::new(), &Compression::default(), &Options::default().control(&shrink)).unwrap();
    assert_eq!(writer.add([NewEntry::file("live", &path).unwrap()]).unwrap_err().kind(), ErrorKind::Changed);
}
