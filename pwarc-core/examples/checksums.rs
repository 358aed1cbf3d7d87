//! Hashes the files of a folder on every core, and writes the list so that it appears whole or not at all.
//!
//! `cargo run -p pwarc-core --features fs --example checksums -- FOLDER LIST`

use std::io::{self, Write};

use pwarc_core::fs::{AtomicFile, Dir, Existing, Kind, is_temporary};
use pwarc_core::{Control, Digest, Pipeline, names};

fn main() -> io::Result<()> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let [folder, list] = &args[..] else { return Err(io::Error::other("usage: checksums FOLDER LIST")) };
    let control = Control::new();
    let dir = Dir::open(folder, &control)?;
    let mut out = AtomicFile::create(list, Existing::Refuse, &control)?;
    let files = dir.entries()?.into_iter().filter(|(name, kind)| *kind == Kind::File && !is_temporary(name));
    Pipeline::new(&control).run(
        files.map(|(name, _)| Ok(name)),
        |_| 0,
        || (),
        |(), name| Ok((Digest::of_reader(dir.open_file(&name)?)?.0, name)),
        |(digest, name)| writeln!(out, "{digest}  {}", names::printable(&name.to_string_lossy())),
    )?;
    out.commit()
}
