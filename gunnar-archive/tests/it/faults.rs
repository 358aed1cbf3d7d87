//! An error, a kill or a power cut at every file call, and then a rerun.

use std::path::Path;

use gunnar_archive::{Archive, Control, Cut, Existing, Input, Result, fold, restore};
use pwarc_testkit::faults::{Fault, every_fault};
use pwarc_testkit::gunnar::Server;
use pwarc_testkit::{Tree, read_tree, write_tree};

use crate::support::*;

/// The files below `root`, without the temporary ones that a kill may leave.
fn visible(root: &Path) -> Tree {
    read_tree(root).into_iter().filter(|(path, _)| !path.contains(".pwarc-")).collect()
}

/// Restores `chain` onto a repository with the files `before` (`None` for a missing folder) under every fault, and
/// checks that a rerun ends with the files `after`. The last archive comes through a pipe.
fn check_restore(before: Option<Tree>, chain: &[Vec<u8>], after: &Tree) {
    let run = |home: &Path, control: &Control| -> Result<()> {
        let (piped, files) = chain.split_last().unwrap();
        let inputs = files.iter().map(|bytes| archive(bytes).into()).chain([Input::from_reader(&piped[..])?]);
        restore(inputs, home.join("repo"), control).map(drop)
    };
    let set_up = |home: &Path| {
        if let Some(tree) = &before {
            std::fs::create_dir(home.join("repo")).unwrap();
            write_tree(&home.join("repo"), tree);
        }
    };
    let before = before.clone().unwrap_or_default();
    every_fault(set_up, run, |home, outcome| {
        let found = visible(&home.join("repo"));
        if outcome.succeeded {
            assert!(found == *after);
        } else if outcome.fault == Fault::Error {
            assert!(found == before || found == *after);
        } else {
            assert_sound(&before, &found, after);
        }
        run(home, &Control::new()).unwrap();
        assert!(visible(&home.join("repo")) == *after);
        assert!(read_tree(home).iter().all(|(path, bytes)| path.starts_with("repo/") || bytes.is_empty()));
        assert!(read_tree(&home.join("repo")).iter().all(|(path, bytes)| after.contains_key(path) || bytes.is_empty()));
    });
}

/// Asserts that `found` is no store yet, or is a store in which each file is old or new and no new log refers to an old
/// file.
fn assert_sound(before: &Tree, found: &Tree, after: &Tree) {
    let path = |name: &str| after.keys().find(|path| path.ends_with(name)).cloned().unwrap_or_default();
    let pack = path("objects.pack");
    let journal = path(".journal");
    let refs = path("refs.log");
    if !before.contains_key(&pack) {
        return assert!(!found.contains_key(&pack) || found == after);
    }
    assert!(found[&pack].starts_with(&before[&pack]) && after[&pack].starts_with(&found[&pack]));
    let is_new = |path: &String| found.get(path) == after.get(path);
    let is_old = |path: &String| found.get(path) == before.get(path);
    assert!(is_old(&journal) || is_new(&journal) && is_new(&pack));
    assert!(is_old(&refs) || is_new(&refs) && is_new(&journal) && is_new(&pack));
}

#[test]
fn a_chain_into_a_missing_folder() {
    check_restore(None, &[gaf("good/small-g1.full"), gaf("faults/small-g1-g2.inc")], &store("small-g2"));
}

#[test]
fn a_full_archive_into_an_empty_folder() {
    check_restore(Some(Tree::new()), &[gaf("good/small-g1.full")], &store("small-g1"));
    check_restore(Some(Tree::new()), &[gaf("good/root-g1.full")], &store("root-g1"));
}

#[test]
fn a_full_archive_into_an_empty_store() {
    check_restore(Some(store("empty-g0")), &[gaf("good/small-g1.full")], &store("small-g1"));
}

#[test]
fn increments_onto_a_store() {
    let chain = [gaf("faults/small-g2-g3.inc"), gaf("faults/small-g1-g2.inc")];
    check_restore(Some(store("small-g1")), &chain, &store("small-g3"));
}

#[test]
fn an_increment_onto_a_store_without_a_journal() {
    let after = edited(store("packonly-g1"), "objects.pack", |pack| pack.extend(b"more"));
    check_restore(Some(store("packonly-g1")), &[Repo::with(&after).cut(485)], &after);
}

#[test]
fn an_increment_that_is_written_in_place() {
    let source = Repo::missing();
    let mut server = Server::create(&source.path);
    server.push(100, 1);
    let before = source.tree();
    server.push(1 << 20, 2);
    check_restore(Some(before), &[source.cut(100)], &source.tree());
}

fn check_output(old: &[u8], new: &[u8], run: impl Fn(&Path, &Control) -> Result<()>) {
    let set_up = |home: &Path| std::fs::write(home.join("a.gaf"), old).unwrap();
    every_fault(
        set_up,
        |home, control| run(&home.join("a.gaf"), control),
        |home, outcome| {
            let found = std::fs::read(home.join("a.gaf")).unwrap();
            assert!(found == new || found == old && !outcome.succeeded);
            run(&home.join("a.gaf"), &Control::new()).unwrap();
            assert!(visible(home) == [("a.gaf".to_owned(), new.to_vec())].into());
        },
    );
}

#[test]
fn a_cut_over_an_older_file() {
    check_output(b"last night's", &gaf("faults/small-g1-g2.inc"), |out, control| {
        let base = Archive::open(fixture("good/small-g1.full.gaf"), control)?;
        let cut = Cut::new(fixture("stores/small-g2")).base(base).existing(Existing::Replace);
        cut.control(control).to_file(out).map(drop)
    });
}

#[test]
fn a_fold_over_its_own_full_archive() {
    check_output(&gaf("good/small-g1.full"), &Repo::of("small-g2").cut(0), |out, control| {
        let chain = [Archive::open(out, control)?, archive(&gaf("faults/small-g1-g2.inc"))];
        fold(chain, out, Existing::Replace, control).map(drop)
    });
}
