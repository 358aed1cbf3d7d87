//! Failed file calls, kills and power cuts.

use std::fs;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::Existing;
use pwarc_format::{Compression, Options, Package, Result, create, remove};
use pwarc_testkit::faults::every_fault;
use pwarc_testkit::{Tree, read_tree};

use crate::support::*;

/// After any fault in `rewrite` the package is the old one or `new`, and a rerun leaves `new` and no other copy.
fn old_or_new(old: &Compression, new: &Tree, rewrite: impl Fn(&Path, &Options) -> Result<()>) {
    let bytes = pack(&files(), old);
    let path = |root: &Path| root.join("p.pwarc");
    every_fault(
        |root| fs::write(path(root), &bytes).unwrap(),
        |root, control| rewrite(&path(root), &Options::default().control(control)),
        |root, outcome| {
            if !outcome.succeeded && fs::read(path(root)).unwrap() == bytes {
                rewrite(&path(root), &Options::default()).unwrap();
            }
            assert_eq!(contents(&Package::open(path(root)).unwrap()), *new);
            // A lock file of one byte may be left for the next writer to sweep.
            assert_eq!(read_tree(root).values().filter(|bytes| bytes.len() > 1).count(), 1);
        },
    );
}

#[test]
fn replacing_a_package_survives_any_fault() {
    let new: Tree = files().into_iter().take(2).collect();
    old_or_new(&dense(), &new, |path, options| {
        create(path, Existing::Replace, &Compression::default(), options, |writer| writer.add(entries(&new))).map(drop)
    });
}

#[test]
fn removal_survives_any_fault() {
    for compression in [Compression::default(), dense()] {
        old_or_new(&compression, &files().into_iter().skip(1).collect(), |path, options| {
            let package = Package::open_with(path, options)?;
            remove(&package, [package.find("a")?]).map(drop)
        });
    }
}

#[test]
fn unpacking_survives_any_fault() {
    let bytes = pack(&files(), &Compression::default());
    let expected: Tree = files().into_iter().map(|(id, bytes)| (format!("{id}.jsonl"), bytes)).collect();
    let unpack = |root: &Path, control: &Control| {
        let package = Package::new(&bytes, &Options::default().control(control))?;
        package
            .unpack(package.entries(), root.join("out"))?
            .into_iter()
            .try_for_each(|outcome| outcome.result.map(drop))
    };
    every_fault(
        |_| {},
        unpack,
        |root, outcome| {
            if !outcome.succeeded {
                unpack(root, &Control::new()).unwrap();
            }
            let mut found = read_tree(&root.join("out"));
            found.retain(|path, _| !path.ends_with(".tmp/lock"));
            assert_eq!(found, expected);
        },
    );
}
