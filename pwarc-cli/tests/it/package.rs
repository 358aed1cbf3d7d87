//! The commands for `.pwarc` packages.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Tree, read_tree, write_tree};
use tempfile::TempDir;

use crate::run::{command, finish, pwarc};

fn session(id: &str, text: &str) -> Vec<u8> {
    format!("{{\"type\":\"session\",\"version\":3,\"id\":\"{id}\",\"cwd\":\"/work\"}}\n{}\n", text.repeat(50)).into()
}

fn tree() -> Tree {
    [
        ("a/one.jsonl", session("alpha", "first ")),
        ("a/one/copy.jsonl", session("alpha", "second ")),
        ("b/two.jsonl", session("beta", "third ")),
        ("b/empty", Vec::new()),
        ("notes.bin", vec![0, 255, 27]),
    ]
    .into_iter()
    .map(|(path, bytes)| (path.to_owned(), bytes))
    .collect()
}

fn packed(options: &[&str]) -> TempDir {
    let folder = scratch();
    write_tree(&folder.path().join("in"), &tree());
    pwarc(folder.path(), &[&["pack", "in", "-o", "p.pwarc"], options].concat()).exits(0).says("5 entries");
    folder
}

fn ids(folder: &Path, package: &str) -> Vec<String> {
    let list = pwarc(folder, &["list", package, "--json"]).exits(0).json();
    let mut ids: Vec<_> =
        list.as_array().unwrap().iter().map(|entry| entry["sessionId"].as_str().unwrap().into()).collect();
    ids.sort();
    ids
}

#[test]
fn every_codec_and_preset_round_trips_a_folder() {
    for options in [
        &[][..],
        &["--codec", "ZSTD", "--level", "-1"],
        &["--codec", "deflate"],
        &["--codec", "stored"],
        &["--dense"],
        &["--best"],
    ] {
        let folder = packed(options);
        let root = folder.path();
        assert_eq!(ids(root, "p.pwarc"), ["alpha", "alpha~2", "beta", "empty", "notes"]);
        assert_eq!(pwarc(root, &["cat", "p.pwarc", "be"]).exits(0).stdout, tree()["b/two.jsonl"]);
        pwarc(root, &["verify", "p.pwarc"]).exits(0).says("ok, 5 entries");
        pwarc(root, &["repack", "p.pwarc", "-o", "dense.pwarc", "--dense"]).exits(0);
        pwarc(root, &["repack", "dense.pwarc", "-o", "dense.pwarc", "--force"]).exits(0);
        for (package, out) in [("p.pwarc", "out"), ("dense.pwarc", "again")] {
            pwarc(root, &["unpack", package, "-o", out]).exits(0);
            assert_eq!(read_tree(&root.join(out)), tree());
        }
    }
}

#[test]
fn times_come_back_and_files_are_never_replaced() {
    let folder = packed(&[]);
    let root = folder.path();
    let time = UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_500);
    fs::File::options().write(true).open(root.join("in/notes.bin")).unwrap().set_modified(time).unwrap();
    pwarc(root, &["pack", "in", "-o", "p.pwarc"]).exits(2).says("already exists").says("--force");
    pwarc(root, &["pack", "in", "-o", "p.pwarc", "--force"]).exits(0);
    write_tree(&root.join("out"), &[("b/two.jsonl".into(), b"mine".to_vec())].into());
    pwarc(root, &["unpack", "p.pwarc", "-o", "out"]).exits(1).says("other content").says("unpacked 4 files");
    assert_eq!(fs::read(root.join("out/b/two.jsonl")).unwrap(), b"mine");
    assert_eq!(fs::metadata(root.join("out/notes.bin")).unwrap().modified().unwrap(), time);
    pwarc(root, &["unpack", "p.pwarc", "notes", "-o", "out"]).exits(0).says("1 already there");
}

#[test]
fn the_output_is_never_packed_into_itself_nor_written_over_an_input() {
    let folder = packed(&[]);
    let root = folder.path();
    pwarc(root, &["pack", "in", "-o", "in/self.pwarc"]).exits(0);
    pwarc(root, &["pack", "in", "in/a", "-o", "in/self.pwarc", "--force"])
        .exits(0)
        .says("the package being written")
        .says("5 entries");
    pwarc(root, &["pack", "in", "-o", "in/notes.bin", "--force"]).exits(2).says("both an input and the output");
    pwarc(root, &["pack", "in", "-o", "new/"]).exits(2).says("names a folder");
}

#[test]
fn removal_takes_exactly_the_named_entry_and_a_dry_run_nothing() {
    let folder = packed(&[]);
    let root = folder.path();
    pwarc(root, &["remove", "p.pwarc", "al"]).exits(2).says("matches 2 entries");
    pwarc(root, &["remove", "p.pwarc", "beta", "gamma"]).exits(1).says("no entry \"gamma\"");
    pwarc(root, &["remove", "p.pwarc", "beta", "--dry-run"]).exits(0).says("would remove beta");
    pwarc(root, &["remove", "p.pwarc", "alpha"]).exits(0);
    pwarc(root, &["remove", "p.pwarc", "alpha"]).exits(1).says("only the start of");
    assert_eq!(ids(root, "p.pwarc"), ["alpha~2", "beta", "empty", "notes"]);
    assert_eq!(pwarc(root, &["cat", "p.pwarc", "alpha~2"]).stdout, tree()["a/one/copy.jsonl"]);
}

#[test]
fn damage_is_reported_withheld_and_salvaged() {
    let folder = packed(&["--codec", "stored"]);
    let root = folder.path();
    let mut bytes = fs::read(root.join("p.pwarc")).unwrap();
    let third = bytes.windows(5).position(|window| window == b"third").unwrap();
    bytes[third] ^= 1;
    fs::write(root.join("bad.pwarc"), bytes).unwrap();
    let verdicts = pwarc(root, &["verify", "p.pwarc", "bad.pwarc", "--json"]).exits(1).json();
    assert_eq!((&verdicts[0]["ok"], &verdicts[1]["problems"][0]["entry"]), (&true.into(), &"beta".into()));
    assert!(pwarc(root, &["cat", "bad.pwarc", "beta"]).exits(1).says("SHA-256").stdout.is_empty());
    pwarc(root, &["salvage", "bad.pwarc", "-o", "bad.pwarc", "--force"]).exits(2);
    pwarc(root, &["salvage", "bad.pwarc", "-o", "saved.pwarc"]).exits(1).says("lost: entry \"beta\"");
    assert_eq!(ids(root, "saved.pwarc"), ["alpha", "alpha~2", "empty", "notes"]);
    pwarc(root, &["verify", "in/b/empty"]).exits(1).says("is empty");
    pwarc(root, &["verify", "missing"]).exits(2).says("missing");
}

#[test]
fn sessions_get_their_ids_back_when_the_manifest_is_gone() {
    let folder = packed(&[]);
    let bytes = fs::read(folder.path().join("p.pwarc")).unwrap();
    let manifest = bytes.windows(10).position(|window| window == b"{\"version\"").unwrap();
    fs::write(folder.path().join("cut.pwarc"), &bytes[..manifest]).unwrap();
    pwarc(folder.path(), &["list", "cut.pwarc"]).exits(1).says("cut short").says("salvage");
    pwarc(folder.path(), &["salvage", "cut.pwarc", "-o", "saved.pwarc"]).exits(0).says("4 entries were found");
    assert_eq!(pwarc(folder.path(), &["cat", "saved.pwarc", "beta"]).stdout, tree()["b/two.jsonl"]);
}

#[test]
fn the_bytes_do_not_depend_on_threads_or_on_the_kind_of_output() {
    let folder = packed(&[]);
    let pack = |args: &[&str]| {
        finish(command(folder.path(), &[&["pack", "in"], args].concat()).env("SOURCE_DATE_EPOCH", "1")).exits(0)
    };
    pack(&["-o", "one.pwarc", "--threads", "1"]);
    assert_eq!(pack(&["-o", "-", "--threads", "5"]).stdout, fs::read(folder.path().join("one.pwarc")).unwrap());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = scratch();
    fs::write(folder.path().join("big"), vec![b'x'; 1 << 20]).unwrap();
    pwarc(folder.path(), &["pack", "big", "-o", "p.pwarc"]).exits(0);
    let mut cat = command(folder.path(), &["cat", "p.pwarc", "big"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = cat.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn completions_and_manual_pages_come_from_the_binary() {
    let folder = scratch();
    assert!(pwarc(folder.path(), &["completions", "bash"]).exits(0).text().contains("salvage"));
    pwarc(folder.path(), &["manual", "-o", "man"]).exits(0);
    assert!(read_tree(&folder.path().join("man")).contains_key("pwarc-pack.1"));
}

#[cfg(unix)] // Windows allows none of these names.
#[test]
fn odd_names_survive_and_what_is_skipped_is_said() {
    use std::os::unix::ffi::OsStrExt;
    let folder = scratch();
    let root = folder.path();
    let names = [&b"esc\x1b[2J"[..], b"back\\slash", if cfg!(target_os = "linux") { b"caf\xe9" } else { b"cafe" }]
        .map(std::ffi::OsStr::from_bytes);
    fs::create_dir(root.join("in")).unwrap();
    names.iter().for_each(|name| fs::write(root.join("in").join(name), name.as_bytes()).unwrap());
    std::os::unix::fs::symlink("elsewhere", root.join("in/link")).unwrap();
    pwarc(root, &["pack", "in", "-o", "p.pwarc"]).exits(0).says("link: a symbolic link");
    assert!(!pwarc(root, &["list", "p.pwarc"]).exits(0).stdout.contains(&0x1B));
    pwarc(root, &["unpack", "p.pwarc", "-o", "out"]).exits(0);
    names.iter().for_each(|name| assert_eq!(fs::read(root.join("out").join(name)).unwrap(), name.as_bytes()));
}

#[cfg(unix)] // Windows has no signals.
#[test]
fn a_signal_leaves_the_previous_package_whole() {
    let folder = packed(&[]);
    let root = folder.path();
    let previous = fs::read(root.join("p.pwarc")).unwrap();
    let temporaries = || read_tree(root).into_keys().filter(|name| name.starts_with(".pwarc-")).count();
    let mut rng = pwarc_testkit::Rng::new(1);
    write_tree(&root.join("slow"), &(0..400).map(|number| (number.to_string(), rng.bytes(50_000))).collect());
    for (signal, code, left) in [("-INT", Some(130), 0), ("-KILL", None, 1)] {
        let args = ["pack", "slow", "-o", "p.pwarc", "--force", "--level", "11"];
        let mut pack = command(root, &args).stderr(Stdio::null()).spawn().unwrap();
        let started = |entry: fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with(".pwarc-") && entry.metadata().unwrap().len() > 0
        };
        while !fs::read_dir(root).unwrap().flatten().any(started) {
            assert!(pack.try_wait().unwrap().is_none(), "it ended before it could be interrupted");
            std::thread::sleep(Duration::from_millis(2));
        }
        std::process::Command::new("kill").args([signal, &pack.id().to_string()]).status().unwrap();
        assert_eq!((pack.wait().unwrap().code(), temporaries()), (code, left));
        assert_eq!(fs::read(root.join("p.pwarc")).unwrap(), previous);
    }
    pwarc(root, &["pack", "in", "-o", "p.pwarc", "--force"]).exits(0);
    assert_eq!(temporaries(), 0);
}
