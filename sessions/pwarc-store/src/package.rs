//! A package of the store, with its entries seen as rows of the catalog.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex, PoisonError};

use pwarc_core::fs::{self, Dir, File, Kind, Stamp, optional};
use pwarc_core::{Control, Digest};
use pwarc_format::Options;

use crate::content::BUFFER;
use crate::entry_fields::{entry_id, row_of};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::file_row::FileRow;
use crate::store::Store;

pub struct Package {
    name: Arc<str>,
    stamp: Stamp,
    inner: pwarc_format::Package,
}

impl Package {
    pub fn open(dir: &Dir, name: &Arc<str>, options: &Options) -> Result<Self> {
        let file = File::open(dir.path().join(&**name), dir.control())?;
        let stamp = Stamp::of(&file.stat()?);
        Ok(Self { name: name.clone(), stamp, inner: pwarc_format::Package::from_file(file, options)? })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stamp of its file when it was opened.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// What the manifest says of each entry.
    pub fn rows(&self) -> Vec<FileRow> {
        self.inner.entries().iter().map(|entry| row_of(entry, &self.name)).collect()
    }

    /// The index of the entry that `file` is. Another program may have rewritten the package since it was listed.
    pub fn index_of(&self, file: &FileRow) -> Result<usize> {
        Ok(self.indexes_of([file])?[0])
    }

    /// Like [`index_of`](Self::index_of), for many files. Equal files get different entries while there are some.
    pub fn indexes_of<'a>(&self, files: impl IntoIterator<Item = &'a FileRow>) -> Result<Vec<usize>> {
        let entries = self.inner.entries();
        let mut by_content = HashMap::<(Digest, &str), Vec<usize>>::new();
        for (index, entry) in entries.iter().enumerate().rev() {
            by_content.entry((entry.sha256(), entry.path())).or_default().push(index);
        }
        let mut find = |file: &'a FileRow| {
            let stored = file.stored()?;
            let indexes = by_content.get_mut(&(stored.sha256, file.path.to_str()?))?;
            let position = indexes.iter().rposition(|&index| entry_id(&entries[index]) == stored.entry_id)?;
            Some(if indexes.len() > 1 { indexes.remove(position) } else { indexes[position] })
        };
        let gone = |id| Error::new(ErrorKind::NotFound, format!("session {id} is no longer in {}", self.name));
        files.into_iter().map(|file| find(file).ok_or_else(|| gone(&file.id))).collect()
    }

    /// The bytes of an entry. The last of them come only if all are sound.
    pub fn read(&self, index: usize) -> impl BufRead {
        let entry = &self.inner.entries()[index];
        BufReader::with_capacity(entry.size().clamp(1, BUFFER as u64) as usize, self.inner.reader(entry))
    }

    /// Calls `work` on each of the entries `indexes`, from several threads, and gives each index with its outcome.
    /// `new_state` makes a value that later calls may use again.
    pub fn read_each<S: Send, R: Send>(
        &self,
        indexes: &[usize],
        new_state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize, &mut dyn BufRead) -> Result<R> + Sync,
    ) -> Result<Vec<(usize, Result<R>)>> {
        let entries = self.inner.entries();
        let idle_states = Mutex::new(Vec::new());
        let idle_states = || idle_states.lock().unwrap_or_else(PoisonError::into_inner);
        let read_one = |entry| {
            let index = entries.element_offset(entry).unwrap_or_default();
            let idle_state = idle_states().pop();
            let mut state = idle_state.unwrap_or_else(&new_state);
            let outcome = work(&mut state, index, &mut self.read(index));
            idle_states().push(state);
            match outcome {
                Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
                outcome => Ok((index, outcome)),
            }
        };
        let mut outcomes = Vec::new();
        self.inner.visit(indexes.iter().map(|&index| &entries[index]), read_one, |_, outcome| {
            outcomes.push(outcome);
            Ok(())
        })?;
        Ok(outcomes)
    }

    /// Decodes every entry, and gives the first damage as an error.
    pub fn check_entries(&self) -> Result<()> {
        self.inner.verify()?.damage.into_iter().next().map_or(Ok(()), |(_, error)| Err(error.into()))
    }

    /// Durably takes the entries `indexes` out with one rewrite, and says whether any are left. A package that has none
    /// left is removed.
    fn remove(self, dir: &Dir, mut indexes: Vec<usize>) -> Result<bool> {
        indexes.sort_unstable();
        indexes.dedup();
        let Self { name, stamp, inner } = self;
        let is_emptied = indexes.len() == inner.entries().len();
        // Removing only a link would leave the sessions in the file that it leads to.
        let is_link = dir.stat(&*name)?.is_some_and(|stat| stat.kind == Kind::Symlink);
        if !is_emptied || is_link {
            pwarc_format::remove(&inner, indexes.iter().map(|&index| &inner.entries()[index]))?;
        } else if dir.stat(&*name)?.as_ref().map(Stamp::of) != Some(stamp) {
            return Err(Error::new(ErrorKind::Conflict, format!("another program changed {name}; try again")));
        }
        drop(inner);
        if is_emptied {
            dir.remove_file(&*name)?;
            dir.sync()?;
        }
        Ok(!is_emptied)
    }
}

/// Groups `items` by the name of the package that holds the file of each. Those with a live file are left out.
pub fn by_package<T>(
    items: impl IntoIterator<Item = T>,
    file_of: impl Fn(&T) -> &FileRow,
) -> BTreeMap<Arc<str>, Vec<T>> {
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        if let Some(stored) = file_of(&item).stored() {
            packages.entry(stored.package.clone()).or_default().push(item);
        }
    }
    packages
}

impl Store {
    pub(crate) fn open_package(&self, name: &Arc<str>, control: &Control) -> Result<Package> {
        Package::open(&Dir::open(self.layout.packages(), control)?, name, &self.package_options(control))
    }

    pub(crate) fn package_stamp(&self, name: &str, control: &Control) -> Option<Stamp> {
        fs::stat(self.layout.packages().join(name), control).ok()?.as_ref().map(Stamp::of)
    }

    /// Calls `work` with the position and the bytes of each of the archived `files`, from several threads, and gives the
    /// outcomes in their order. A package that cannot be opened fails its own files and no others.
    ///
    /// If a package turns out to be damaged and can be repaired, `work` is called again for the files that failed.
    pub(crate) fn read_archived<R: Send>(
        &self,
        files: &[&FileRow],
        control: &Control,
        work: impl Fn(usize, &mut dyn BufRead) -> Result<R> + Sync,
    ) -> Result<Vec<Result<R>>> {
        let mut outcomes = BTreeMap::new();
        for (name, mut group) in by_package(files.iter().copied().enumerate(), |(_, file)| file) {
            outcomes.extend(self.read_package(&name, &group, control, &work)?);
            group.retain(|(position, _)| outcomes[position].as_ref().is_err_and(Error::may_be_damage));
            if !group.is_empty() && self.try_repair(&name, control) {
                outcomes.extend(self.read_package(&name, &group, control, &work)?);
            }
        }
        Ok(outcomes.into_values().collect())
    }

    /// Does the work of [`read_archived`](Self::read_archived) for `files` of one package, each with its position.
    fn read_package<R: Send>(
        &self,
        name: &Arc<str>,
        files: &[(usize, &FileRow)],
        control: &Control,
        work: &(impl Fn(usize, &mut dyn BufRead) -> Result<R> + Sync),
    ) -> Result<Vec<(usize, Result<R>)>> {
        let read = || {
            let package = self.open_package(name, &control.without_progress())?;
            let indexes = package.indexes_of(files.iter().map(|(_, file)| *file))?;
            let mut positions = BTreeMap::<usize, Vec<usize>>::new();
            for (index, (position, _)) in indexes.into_iter().zip(files) {
                positions.entry(index).or_default().push(*position);
            }
            let indexes: Vec<_> = positions.keys().copied().collect();
            let first_reads =
                package.read_each(&indexes, || (), |(), index, bytes| work(positions[&index][0], bytes))?;
            let mut outcomes: Vec<_> =
                first_reads.into_iter().map(|(index, outcome)| (positions[&index][0], outcome)).collect();
            // An entry that was asked for more than once is read again.
            for (&index, positions) in &positions {
                outcomes.extend(
                    positions[1..].iter().map(|&position| (position, work(position, &mut package.read(index)))),
                );
            }
            Ok::<_, Error>(outcomes)
        };
        read().or_else(|error| {
            let error = error.unless_cancelled()?;
            Ok(files.iter().map(|(position, _)| (*position, Err(error.duplicate()))).collect())
        })
    }

    /// Takes archived files out of their packages, with one rewrite for each. The caller holds the store's lock.
    /// A package that cannot be rewritten does not stop the others, and is given back as a problem.
    pub(crate) fn drop_entries<'a>(
        &self,
        files: impl IntoIterator<Item = &'a FileRow>,
        control: &Control,
    ) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for (name, files) in by_package(files, |file| file) {
            if let Err(error) = self.rewrite_without(&name, &files, &control.without_progress()) {
                problems.push(Problem { path: self.layout.packages().join(&*name), error: error.unless_cancelled()? });
            }
        }
        Ok(problems)
    }

    fn rewrite_without(&self, name: &Arc<str>, files: &[&FileRow], control: &Control) -> Result<()> {
        let dir = Dir::open(self.layout.packages(), control)?;
        let keeps_entries =
            self.open_package(name, control).map_or(true, |package| package.inner.entries().len() > files.len());
        if keeps_entries {
            // The new parity would take any damage for the truth, so now is the last chance to repair it.
            match self.compare_and_repair(name, control) {
                Err(error) if matches!(error.kind(), pwarc_io::ErrorKind::Io | pwarc_io::ErrorKind::Cancelled) => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        let package = self.open_package(name, control)?;
        let indexes = package.indexes_of(files.iter().copied())?;
        self.unprotect(&dir, name)?;
        if package.remove(&dir, indexes)? {
            // The files are gone, so this is no failure of their removal. The next pass makes up for it.
            self.protect(name, control).or_else(|error| error.unless_cancelled().map(drop))?;
        }
        Ok(())
    }

    /// Finishes what a killed writer left: its temporary files go, and its last rename becomes durable.
    pub(crate) fn finish_killed_writes(&self, control: &Control) -> Result<()> {
        if let Some(dir) = optional(Dir::open(self.layout.packages(), control))? {
            dir.sweep()?;
            dir.sync()?;
        }
        Ok(())
    }
}

/// `problems`, if all are about packages that no rerun could rewrite either. Any other is worth another try, and so is
/// turned into an error.
pub fn only_damage(mut problems: Vec<Problem>) -> Result<Vec<Problem>> {
    use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    let is_lasting = |Problem { error, .. }: &Problem| {
        matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
            || matches!(error.io_kind(), Some(PermissionDenied | ReadOnlyFilesystem))
    };
    match problems.iter().position(|problem| !is_lasting(problem)) {
        Some(position) => Err(problems.swap_remove(position).error),
        None => Ok(problems),
    }
}

impl Problem {
    /// Whether this is about the package that holds `file`.
    pub(crate) fn concerns(&self, file: &FileRow) -> bool {
        file.stored().is_some_and(|stored| self.path.file_name().is_some_and(|name| *name == *stored.package))
    }
}
