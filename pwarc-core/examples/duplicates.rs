//! Finds the files below a folder that have the same content, and writes them to a new JSON file.
//!
//! `cargo run -p pwarc-core --features fs,json --example duplicates -- FOLDER REPORT.json`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pwarc_core::fs::{AtomicFile, Dir, Existing, Kind};
use pwarc_core::json::{Json, Object};
use pwarc_core::{Control, Digest, Pipeline};

/// Adds the regular files of `dir`, which is at `prefix`, to `files`. Links are not followed.
fn walk(dir: &Dir, prefix: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for (name, kind) in dir.entries()? {
        match kind {
            Kind::File => files.push(prefix.join(name)),
            Kind::Dir => walk(&dir.open_dir(&name)?, &prefix.join(name), files)?,
            _ => {}
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [folder, report] = &arguments[..] else {
        return Err(io::Error::other("usage: duplicates FOLDER REPORT.json"));
    };
    let control = Control::new();
    let dir = Dir::open(folder, &control)?;
    let mut files = Vec::new();
    walk(&dir, Path::new(""), &mut files)?;

    let mut groups = BTreeMap::<Digest, Vec<Json<'_>>>::new();
    Pipeline::new(&control).map(
        &files,
        |path| io::Result::Ok((Digest::of_reader(dir.open_file(path)?)?.0, path)),
        |(digest, path)| {
            groups.entry(digest).or_default().push(path.to_string_lossy().into_owned().into());
            Ok(())
        },
    )?;

    let mut json = Object::new();
    for (digest, paths) in groups.into_iter().filter(|(_, paths)| paths.len() > 1) {
        json.push(digest.to_string(), Json::Array(paths));
    }
    println!("{} files, {} contents that stand more than once", files.len(), json.len());
    let mut file = AtomicFile::create(report, Existing::Refuse, &control)?;
    file.write_all(format!("{}\n", Json::Object(json)).as_bytes())?;
    file.commit()
}
