//! Adds the next archive to a folder of backups, and checks the whole chain.
//!
//! `cargo run --example nightly -- REPO BACKUPS`

use std::path::PathBuf;

use gunnar_archive::{Archive, Control, Cut, verify};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [repo, backups] = &arguments[..] else { return Err("usage: nightly REPO BACKUPS".into()) };
    let (control, path) = (Control::new(), |number: usize| backups.join(format!("{number:05}.gaf")));

    let existing = (0..).map(path).take_while(|path| path.exists());
    let mut chain = existing.map(|path| Archive::open(path, &control)).collect::<Result<Vec<_>, _>>()?;
    let cut = match chain.last() {
        Some(previous) => Cut::new(repo).base(previous.clone()),
        None => Cut::new(repo),
    };
    let next = path(chain.len());
    let receipt = cut.to_file(&next)?;
    receipt.findings.iter().for_each(|finding| eprintln!("note: {finding}"));

    chain.push(Archive::open(&next, &control)?);
    println!("{}: the chain is sound up to generation {}", next.display(), verify(chain, &control)?.to_generation);
    Ok(())
}
