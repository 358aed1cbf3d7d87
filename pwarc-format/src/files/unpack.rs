//! Writing entries back to files, below a folder that the user names.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{Batch, Dir, Existing, optional};
use pwarc_core::{Control, ReadAt};

use super::unpack_paths::relative_paths;
use crate::batch::total_size;
use crate::read::control_for_entry;
use crate::{Entry, Error, ErrorKind, Package, Result};

/// What became of one entry in [`Package::unpack`].
#[derive(Debug)]
#[non_exhaustive]
pub struct UnpackedEntry<'a> {
    /// The entry.
    pub entry: &'a Entry,
    /// Its file, relative to the folder.
    pub path: PathBuf,
    /// An error if the entry is damaged, or something else has the name of its file.
    pub result: Result<Unpacked>,
}

/// How an entry came to be in the folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unpacked {
    /// It was written, with its modification time.
    Written,
    /// A file with the same content was there.
    AlreadyThere,
}

impl<S: ReadAt> Package<S> {
    /// Writes `entries` below `folder`, which is created if it is missing, and syncs them.
    ///
    /// Each keeps the part of its path below the deepest folder that all the package's entries share. Whatever those
    /// paths say, nothing is written outside `folder`, through a link, or over a file. A file appears whole and checked
    /// or not at all, so the call can be repeated after a kill. A damaged entry does not stop the others.
    ///
    /// # Errors
    /// If the package cannot be read, the folder cannot be written to, or the work is cancelled.
    pub fn unpack<'a>(
        &'a self,
        entries: impl IntoIterator<Item = &'a Entry>,
        folder: impl AsRef<Path>,
    ) -> Result<Vec<UnpackedEntry<'a>>> {
        let control = &self.options.control;
        let entries = self.own_entries(entries)?;
        let paths = relative_paths(self.entries());
        let path_of = |entry: &Entry| &paths[self.entries().element_offset(entry).unwrap_or_default()];
        let dir = Dir::create(folder, control)?;
        dir.sweep()?;
        let batch = dir.batch()?;
        let total = total_size(entries.iter().map(|entry| entry.size()));
        control.begin("unpacking", total);

        let unpack = |entry| match self.unpack_one(
            entry,
            path_of(entry),
            &dir,
            &batch,
            &control_for_entry(control, entry, total),
        ) {
            Err(error) if !error.is_caused_by_the_bytes() && error.kind() != ErrorKind::Exists => Err(error),
            result => Ok(result.map_err(|error| error.in_entry(entry.id()))),
        };
        let mut outcomes = Vec::new();
        self.visit(entries, unpack, |entry, result| {
            outcomes.push(UnpackedEntry { entry, path: path_of(entry).clone(), result });
            Ok(())
        })?;
        batch.commit()?;
        Ok(outcomes)
    }

    fn unpack_one(&self, entry: &Entry, path: &Path, dir: &Dir, batch: &Batch, control: &Control) -> Result<Unpacked> {
        if let Some(file) = optional(dir.open_file(path)).map_err(name_is_taken)? {
            if file.holds(entry.size(), entry.sha256())? {
                return Ok(Unpacked::AlreadyThere);
            }
            let path = dir.path().join(path);
            let message = format!("{} exists with other content, and is left as it is", path.display());
            return Err(Error::new(ErrorKind::Exists, message));
        }
        let mut file = batch.create(path, Existing::Refuse)?;
        self.copy_to(entry, &mut file, control)?;
        if let Some(modified) = entry.modified() {
            file.file().set_modified(modified)?;
        }
        file.finish();
        Ok(Unpacked::Written)
    }
}

/// Turns the errors that mean "a link, a folder or a file is in the way" into [`ErrorKind::Exists`].
fn name_is_taken(error: io::Error) -> Error {
    use io::ErrorKind::{InvalidInput, IsADirectory, NotADirectory};
    match error.kind() {
        InvalidInput | IsADirectory | NotADirectory => Error::caused_by(ErrorKind::Exists, error),
        _ => error.into(),
    }
}
