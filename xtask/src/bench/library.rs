//! Packs a folder as an app would that depends on pwarc-format with its default features. It is a process of its own, so
//! that it can be timed like the command and the peers.

use std::path::PathBuf;

use anyhow::Result;
use pwarc_format::{Compression, Existing, NewEntry, Options, create};

use crate::project::files_below;

#[derive(clap::Args)]
pub struct Args {
    dir: PathBuf,
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut entries = Vec::new();
    for path in files_below(&args.dir, &[])? {
        entries.push(NewEntry::file(path.file_stem().unwrap_or_default().to_string_lossy(), &path)?);
    }
    create(&args.output, Existing::Refuse, &Compression::default(), &Options::default(), |writer| writer.add(entries))?;
    Ok(true)
}
