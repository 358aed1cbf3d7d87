//! Keeps a standby copy of a repository: cuts what is new into a folder of archives, and applies it to the copy.
//!
//! `cargo run -p gunnar-archive --example standby -- repo.git archives standby.git`

use std::path::PathBuf;

use gunnar_archive::{Archive, Control, Cut, restore};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [repo, folder, standby] = &arguments[..] else { return Err("usage: standby REPO ARCHIVES STANDBY".into()) };
    let control = Control::new();
    let path = |number: usize| folder.join(format!("{number:06}.gaf"));

    let earlier = (0..).map(path).take_while(|path| path.exists());
    let mut chain = earlier.map(|path| Archive::open(path, &control)).collect::<Result<Vec<_>, _>>()?;
    let cut = match chain.last() {
        Some(previous) => Cut::new(repo).base(previous.clone()),
        None => Cut::new(repo),
    };
    let next = path(chain.len());
    let written = cut.to_file(&next)?;
    println!("{}: generations {} to {}", next.display(), written.from_generation, written.to_generation);

    // With the whole chain, every byte that the standby holds already is compared too.
    chain.push(Archive::open(&next, &control)?);
    let restored = restore(chain, standby, &control)?;
    for finding in written.findings.iter().chain(&restored.findings) {
        eprintln!("warning: {finding}");
    }
    println!("{} {}", standby.display(), if restored.changed { "has caught up" } else { "was up to date" });
    Ok(())
}
