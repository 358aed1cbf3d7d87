//! Entries back to files, below a folder that the user names.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{Batch, Dir, Existing, optional};
use pwarc_core::json::Json;
use pwarc_core::{ReadAt, names};

use crate::entry::PATH_BYTES;
use crate::read::share;
use crate::{Entry, Error, ErrorKind, Package, Result};

/// What became of one entry in [`Package::unpack`].
#[derive(Debug)]
#[non_exhaustive]
pub struct UnpackedEntry<'a> {
    /// The entry.
    pub entry: &'a Entry,
    /// Its file, relative to the folder.
    pub path: PathBuf,
    /// An error if it is damaged, or something else has its name.
    pub result: Result<Unpacked>,
}

/// How an entry came to be in the folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unpacked {
    /// It was written, with its modification time.
    Written,
    /// A file with the same content was there.
    AlreadyThere,
}

impl<S: ReadAt> Package<S> {
    /// Writes `entries` below `folder`, which is made if it is missing, and syncs them.
    ///
    /// Each gets its path below the folder that all the package's entries share. Whatever those paths say, nothing is
    /// written outside `folder`, through a link, or over a file. A file appears whole and checked or not at all, so
    /// the call can be repeated after a kill. An entry that cannot be written does not stop the others.
    ///
    /// # Errors
    /// If the folder cannot be written to, or the work is cancelled.
    pub fn unpack<'a>(
        &'a self,
        entries: impl IntoIterator<Item = &'a Entry>,
        folder: impl AsRef<Path>,
    ) -> Result<Vec<UnpackedEntry<'a>>> {
        let (entries, paths) = (self.own(entries)?, plan_paths(self.entries()));
        let path_of = |entry: &Entry| &paths[self.entries().element_offset(entry).unwrap_or_default()];
        let dir = Dir::create(folder, &self.options.control)?;
        dir.sweep()?;
        let batch = dir.batch()?;
        let total = entries.iter().fold(0, |sum, entry| entry.size().saturating_add(sum));
        self.options.control.begin("unpacking", total);
        let mut outcomes = Vec::new();
        self.visit(
            entries,
            |entry| match self.unpack_one(entry, path_of(entry), &dir, &batch, total) {
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
                result => Ok(result.map_err(|error| error.in_entry(entry.id()))),
            },
            |entry, result| {
                outcomes.push(UnpackedEntry { entry, path: path_of(entry).clone(), result });
                Ok(())
            },
        )?;
        batch.commit()?;
        Ok(outcomes)
    }

    fn unpack_one(&self, entry: &Entry, path: &Path, dir: &Dir, batch: &Batch, total: u64) -> Result<Unpacked> {
        use io::ErrorKind::{InvalidInput, IsADirectory, NotADirectory};
        let in_the_way = |error: io::Error| match error.kind() {
            InvalidInput | IsADirectory | NotADirectory => Error::new(ErrorKind::Exists, error),
            _ => error.into(),
        };
        if let Some(file) = optional(dir.open_file(path)).map_err(in_the_way)? {
            if file.holds(entry.size(), entry.sha256())? {
                return Ok(Unpacked::AlreadyThere);
            }
            let message =
                format!("{} exists with other content, and is left as it is", dir.path().join(path).display());
            return Err(Error::new(ErrorKind::Exists, message));
        }
        let mut file = batch.create(path, Existing::Refuse)?;
        self.pour(entry, &mut file, &share(&self.options.control, entry, total))?;
        if let Some(modified) = entry.modified() {
            file.file().set_modified(modified)?;
        }
        file.finish();
        Ok(Unpacked::Written)
    }
}

/// The names in an entry's path, as any system may have written it. There is at least one.
fn segments(entry: &Entry) -> Vec<Vec<u8>> {
    let exact = || names::percent_decode(&entry.field(PATH_BYTES).as_ref().and_then(Json::as_str_lossy)?);
    let lossy = entry.path().contains(char::REPLACEMENT_CHARACTER);
    let path = lossy.then(exact).flatten().unwrap_or_else(|| entry.path().into());
    // In a Unix path a backslash is an ordinary character.
    let separates = |byte: &u8| *byte == b'/' || (*byte == b'\\' && !path.starts_with(b"/"));
    let names: Vec<_> = path.split(separates).filter(|name| !matches!(*name, b"" | b".")).map(Vec::from).collect();
    if names.is_empty() { vec![format!("{}.jsonl", entry.id()).into()] } else { names }
}

/// A relative path for each entry. No two are equal, and none is a folder of another.
fn plan_paths(entries: &[Entry]) -> Vec<PathBuf> {
    let all: Vec<_> = entries.iter().map(segments).collect();
    let shared =
        |names: &Vec<Vec<u8>>| names.iter().zip(&all[0]).take(names.len() - 1).take_while(|(a, b)| a == b).count();
    let common = all.iter().map(shared).min().unwrap_or(0);
    let mut paths: Vec<PathBuf> =
        all.iter().map(|names| names[common..].iter().map(|name| names::native_name(name)).collect()).collect();

    let folders: HashSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let mut taken: HashSet<PathBuf> = folders.into_iter().flat_map(Path::ancestors).map(Path::to_owned).collect();
    let clashes: Vec<_> = paths.iter_mut().filter(|path| !taken.insert(path.to_path_buf())).collect();
    let mut numbers = HashMap::new();
    for path in clashes {
        let (wanted, number) = (path.clone(), numbers.entry(path.clone()).or_insert(1u64));
        while !taken.insert(path.clone()) {
            *number += 1;
            let stem = wanted.file_stem().unwrap_or_default().as_encoded_bytes();
            let ending = &wanted.file_name().unwrap_or_default().as_encoded_bytes()[stem.len()..];
            path.set_file_name(names::native_name(&[stem, format!("~{number}").as_bytes(), ending].concat()));
        }
    }
    paths
}
