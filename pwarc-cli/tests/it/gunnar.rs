use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use pwarc_testkit::faults::scratch;
use pwarc_testkit::gunnar::{STORE, Server};
use pwarc_testkit::read_tree;
use tempfile::TempDir;

use crate::run::{Run, command, finish, pwarc};

fn run(folder: &TempDir, line: &str) -> Run {
    pwarc(folder.path(), &line.split(' ').collect::<Vec<_>>())
}

/// A repository `repo`, with the archives `full` up to 1000 and `next` up to 1000 + `len`.
fn backed_up(len: usize) -> (TempDir, Server) {
    let folder = scratch();
    let mut server = Server::create(&folder.path().join("repo"));
    server.push(1000, 1);
    run(&folder, "gunnar cut repo -o full").exits(0).says("wrote full: a full archive up to generation 1000");
    server.push(len, 2);
    run(&folder, "gunnar cut repo --base full -o next").exits(0).says("an increment from generation 1000");
    (folder, server)
}

fn same(folder: &TempDir, one: &str, other: &str) -> bool {
    read_tree(&folder.path().join(one)) == read_tree(&folder.path().join(other))
}

#[test]
fn a_chain_is_cut_verified_folded_and_restored() {
    let (folder, _) = backed_up(500);
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert_eq!(run(&folder, "gunnar cut repo --from-generation 1000 -o -").exits(0).stdout, read("next"));
    assert_eq!(run(&folder, "gunnar verify next full --json").exits(0).json()["toGeneration"], 1500);
    run(&folder, "gunnar verify next").exits(0).says("not every check was made");

    assert_eq!(run(&folder, "gunnar fold next full -o folded --json").exits(0).json()["fromGeneration"], 0);
    assert_eq!(run(&folder, "gunnar cut repo -o -").exits(0).stdout, read("folded"));

    run(&folder, "gunnar restore next full --into copy --dry-run").exits(0).says("would restore");
    assert!(!folder.path().join("copy").exists());
    assert_eq!(run(&folder, "gunnar restore next full --into copy --json").exits(0).json()["changed"], true);
    assert!(same(&folder, "repo", "copy"));
    run(&folder, "gunnar restore next full --into copy").exits(0).says("already holds generation 1500");
}

#[test]
fn list_and_verify_know_an_archive_by_its_content() {
    let (folder, _) = backed_up(500);
    assert!(run(&folder, "list next").exits(0).text().contains("1000    500  gunnar-git.znippy/objects.pack\n"));
    let list = run(&folder, "list next --json").exits(0).json();
    assert_eq!((&list["toGeneration"], &list["segments"][1]["fromOffset"]), (&1500.into(), &1000.into()));
    run(&folder, "verify full next").exits(0).says("full: ok, 4 entries").says("checked alone");

    let mut bytes = fs::read(folder.path().join("full")).unwrap();
    bytes[500] ^= 1;
    fs::write(folder.path().join("full"), bytes).unwrap();
    run(&folder, "verify full next").exits(1).says("objects.pack does not match its digest").says("next: ok");
    run(&folder, "gunnar restore full --into copy").exits(1).says("trailer digest");
}

#[test]
fn a_raced_archive_restores_with_a_warning_but_does_not_verify() {
    let raced = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gunnar-archive/tests/fixtures/faults/raced.full.gaf");
    let folder = scratch();
    fs::copy(raced, folder.path().join("raced")).unwrap();
    for (line, code) in [("verify raced", 1), ("gunnar verify raced", 1), ("gunnar restore raced --into copy", 0)] {
        run(&folder, line).exits(code).says("past to_generation");
    }
}

#[test]
fn refusals_have_their_status_and_change_nothing() {
    let (folder, _) = backed_up(500);
    Server::create(&folder.path().join("other")).push(2000, 9);
    let before = read_tree(folder.path());
    run(&folder, "gunnar cut other --base full -o new").exits(1).says("the base has been rewritten");
    run(&folder, "gunnar cut repo -o full").exits(2).says("--force");
    run(&folder, "gunnar cut repo --base full -o full --force").exits(2).says("is the base");
    run(&folder, &format!("gunnar cut repo -o repo/{STORE}/refs.log --force --dry-run")).exits(2).says("the store");
    run(&folder, "gunnar cut repo --base full --from-generation 1 -o new").exits(2);
    run(&folder, "gunnar cut . -o new").exits(2).says("no objects.pack under");
    run(&folder, "gunnar cut repo -o new --dry-run").exits(0).says("would write new");
    run(&folder, "gunnar fold next -o new").exits(1).says("needs the full archive");
    run(&folder, "gunnar restore full --into other").exits(2).says("is not empty");
    run(&folder, "gunnar restore next --into new").exits(2).says("applied to an existing store");
    run(&folder, "gunnar restore - --into new").exits(1).says("too short to be an archive");
    assert!(read_tree(folder.path()) == before);
}

#[test]
fn a_restore_that_is_killed_is_finished_by_a_rerun() {
    let (folder, _) = backed_up(3 << 20);
    run(&folder, "gunnar fold full next -o whole").exits(0);
    run(&folder, "gunnar restore full --into standby").exits(0);
    let size = || read_tree(folder.path()).values().map(Vec::len).sum::<usize>();
    for (archive, target) in [("whole", "fresh"), ("next", "standby")] {
        let path = folder.path().join(archive);
        let before = size();
        let mut restore = command(folder.path(), &["gunnar", "restore", "-", "--into", target]);
        let mut child = restore.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(&fs::read(&path).unwrap()[..2 << 20]).unwrap();
        let started = Instant::now();
        while size() < before + (1 << 20) {
            assert!(started.elapsed() < Duration::from_secs(60), "nothing was written");
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!folder.path().join("fresh").exists() || target != "fresh");

        finish(restore.stdin(fs::File::open(&path).unwrap())).exits(0).says("restored");
        assert!(same(&folder, "repo", target));
        assert!(read_tree(folder.path()).keys().all(|path| !path.contains(".pwarc-")));
    }
}

/// Runs one of the `sh` blocks of the manual's page.
#[cfg(unix)]
fn documented(folder: &TempDir, block: usize, args: &[&str]) -> Run {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/guides/git-stores.md")).unwrap();
    let script = page.split("```sh\n").nth(block + 1).unwrap().split("```").next().unwrap();
    let bin = Path::new(env!("CARGO_BIN_EXE_pwarc")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    finish(
        std::process::Command::new("sh").args(["-ec", script, "sh"]).args(args).env("PATH", path).current_dir(folder),
    )
}

#[cfg(unix)] // They are written for `sh`.
#[test]
fn the_documented_commands_and_nightly_script_work() {
    let folder = scratch();
    let repo = folder.path().join("repo.git");
    let mut server = Server::create(&repo);
    server.push(1000, 1);
    documented(&folder, 0, &[]).exits(0);
    assert!(same(&folder, "repo.git", "copy.git") && same(&folder, "repo.git", "mirror.git"));

    let night = || {
        // The script names its files by the second.
        std::thread::sleep(Duration::from_secs(1));
        documented(&folder, 1, &["repo.git", "my backups"])
    };
    night().exits(0).says("a full archive up to generation 1000").says("would restore");
    let backups = folder.path().join("my backups");
    let full = backups.join(pwarc_testkit::read_tree(&backups).into_keys().next().unwrap());
    server.push(500, 2);
    night().exits(0).says("an increment from generation 1000 to 1500").says("would restore");
    fs::remove_file(full).unwrap();
    night().exits(1).says("give the full archive too").says("a full archive up to generation 1500");
    fs::remove_dir_all(&repo).unwrap();
    Server::create(&repo).push(2000, 3);
    night().exits(1).says("the base has been rewritten").says("a full archive up to generation 2000");
}
