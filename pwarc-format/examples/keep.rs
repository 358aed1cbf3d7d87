//! Keeps files in a package, and compresses only those that are new or have changed since the last run.
//!
//! `cargo run -p pwarc-format --example keep -- notes.pwarc FILE...`

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::File;

use pwarc_format::{Compression, Digest, Existing, NewEntry, Options, Package, create, rewrite};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: keep PACKAGE FILE...")?;
    if !std::fs::exists(&path)? {
        create(&path, Existing::Refuse, &Compression::dense(), &Options::default(), |_| Ok(()))?;
    }
    let package = Package::open(&path)?;

    // Each file's id is its name as it was given on the command line.
    let mut changed = BTreeSet::new();
    for file in arguments {
        let (digest, _size) = Digest::of_reader(File::open(&file)?)?;
        if !package.find(&file).is_ok_and(|entry| entry.sha256() == digest) {
            changed.insert(file);
        }
    }
    if changed.is_empty() {
        println!("nothing has changed");
        return Ok(());
    }

    let new = changed.iter().map(|file| NewEntry::file(file, file)).collect::<Result<Vec<_>, _>>()?;
    let summary = rewrite(&package, &Compression::like(&package), |writer| {
        writer.copy(&package, package.entries().iter().filter(|entry| !changed.contains(entry.id())))?;
        writer.add(new)
    })?;
    println!(
        "{} of {} files stored anew; the package has {} bytes",
        changed.len(),
        summary.entries.len(),
        summary.package_size
    );
    Ok(())
}
