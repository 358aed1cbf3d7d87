//! The writes of one project's sync. They are staged under temporary names, and published in an order in which every
//! prefix is safe: backups, the journal, removals that must go first, new files, other removals. A failed call undoes
//! them from the backups. After a kill nothing is undone, since the files may have been used meanwhile; the next sync
//! completes the work instead.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use pwarc_core::ReadAt;
use pwarc_core::fs::{Batch, Dir, Existing, File, Stat, optional};
use serde::{Deserialize, Serialize};

use super::{Content, Format, Stamp, json_line, read_json};
use crate::error::{Error, ErrorKind, Result};

pub const JOURNAL: &str = "journal.json";
const BUFFER: usize = 256 << 10;
/// Smaller files reach the disk sooner when they go together.
const WORTH_STARTING: u64 = 64 << 10;

/// The three folders that a transaction writes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    /// This machine's state of the project.
    State,
    /// The sync root.
    Mirror,
    /// Pi's folder for the project.
    Local,
}

/// A file that is about to be replaced or removed.
pub struct Old<'a> {
    /// Its metadata when it was read. If that has changed by the commit, the transaction fails.
    pub stat: Stat,
    pub bytes: &'a [u8],
    /// Where its copy goes, in [`Area::State`].
    pub backup: String,
}

/// One line of the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub area: Area,
    pub path: String,
    /// The stamp of the new file; `None` for a removal.
    pub new: Option<Stamp>,
    /// The copy of the old file, if there was one.
    pub backup: Option<String>,
    #[serde(skip)]
    old: Option<Stat>,
    /// Whether it is a removal that comes before the new files.
    #[serde(skip)]
    first: bool,
}

impl Operation {
    /// Whether the file below `root` is as this operation left it.
    pub fn is_in_effect(&self, root: &Dir) -> io::Result<bool> {
        Ok(match (self.new, root.stat(&self.path)?) {
            (Some(new), Some(now)) => new.moved_to(&now),
            (new, now) => new.is_none() && now.is_none(),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    format_version: Format,
    pub operations: Vec<Operation>,
}

impl Journal {
    /// The journal that an unfinished sync left in `state`.
    pub fn read(state: Option<&Dir>) -> Result<Option<Self>> {
        state.map_or(Ok(None), |dir| read_json(dir, JOURNAL, "remove it and sync again; the backups are beside it"))
    }
}

type Opener<'a> = &'a (dyn Fn(Area) -> io::Result<Dir> + Sync);

/// Staging may be called from any thread. Dropping it publishes nothing.
pub struct Transaction<'a> {
    /// Opens an area, and makes it if need be. Without it this is a dry run, which stages nothing.
    open: Option<Opener<'a>>,
    areas: [OnceLock<(Dir, Batch)>; 3],
    operations: Mutex<Vec<Operation>>,
}

impl<'a> Transaction<'a> {
    pub fn new(open: Option<Opener<'a>>) -> Self {
        Self { open, areas: Default::default(), operations: Mutex::default() }
    }

    /// Stages a file of [`Area::State`] that needs no undoing.
    pub fn keep(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.stage(Area::State, path, Existing::Replace, None, &|out| out.write_all(bytes)).map(drop)
    }

    /// Stages the file `path`, in place of `old`, and gives the stamp it will have.
    pub fn put(
        &self,
        area: Area,
        path: &str,
        old: Option<Old<'_>>,
        modified: Option<SystemTime>,
        content: Content<'_>,
    ) -> io::Result<Option<Stamp>> {
        let existing = if old.is_some() { Existing::Replace } else { Existing::Refuse };
        let new = self.stage(area, path, existing, modified, content)?;
        self.log(area, path, old, new, false)?;
        Ok(new)
    }

    /// Stages the removal of `path`.
    pub fn remove(&self, area: Area, path: &str, old: Old<'_>) -> io::Result<()> {
        self.area(area)?;
        self.log(area, path, Some(old), None, false)
    }

    /// Stages the removal of a file that must never be seen beside the new ones.
    pub fn remove_first(&self, area: Area, path: &str, old: Old<'_>) -> io::Result<()> {
        self.area(area)?;
        self.log(area, path, Some(old), None, true)
    }

    fn log(&self, area: Area, path: &str, old: Option<Old<'_>>, new: Option<Stamp>, first: bool) -> io::Result<()> {
        if let Some(old) = &old {
            self.keep(&old.backup, old.bytes)?;
        }
        let (old, backup) = old.map(|old| (old.stat, old.backup)).unzip();
        let operation = Operation { area, path: path.to_owned(), new, backup, old, first };
        self.operations.lock().unwrap_or_else(PoisonError::into_inner).push(operation);
        Ok(())
    }

    fn stage(
        &self,
        area: Area,
        path: &str,
        existing: Existing,
        modified: Option<SystemTime>,
        content: Content<'_>,
    ) -> io::Result<Option<Stamp>> {
        let Some((_, batch)) = self.area(area)? else { return Ok(None) };
        let mut out = BufWriter::with_capacity(BUFFER, batch.create(path, existing)?);
        content(&mut out)?;
        let staged = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        if existing == Existing::Replace {
            read_back(staged.file(), content)?;
        }
        if let Some(time) = modified {
            staged.file().set_modified(time)?;
        }
        let stat = staged.file().stat()?;
        if stat.len >= WORTH_STARTING {
            staged.file().start_writeback();
        }
        staged.finish();
        Ok(Some(Stamp::of(&stat)))
    }

    fn area(&self, area: Area) -> io::Result<Option<&(Dir, Batch)>> {
        let (Some(open), slot) = (self.open, &self.areas[area as usize]) else { return Ok(None) };
        if slot.get().is_none() {
            let _one_at_a_time = self.operations.lock().unwrap_or_else(PoisonError::into_inner);
            if slot.get().is_none() {
                let dir = open(area)?;
                // What a killed sync staged here. Failing to tidy must not stop the work.
                let _ = dir.sweep();
                let batch = dir.batch()?;
                slot.get_or_init(|| (dir, batch));
            }
        }
        Ok(slot.get())
    }

    /// Publishes everything and returns what was done. `earlier` is an unfinished journal, to be carried on, and
    /// `still_closed` is asked about the local files that will be replaced or removed, just before that begins.
    /// The journal stays until the caller removes it.
    pub fn commit(
        mut self,
        earlier: &[Operation],
        still_closed: impl FnOnce(&[&str]) -> Result<()>,
    ) -> Result<Vec<Operation>> {
        let operations = std::mem::take(self.operations.get_mut().unwrap_or_else(PoisonError::into_inner));
        if !operations.is_empty() {
            self.area(Area::State)?;
        }
        let [state, mirror, local] = self.areas.map(OnceLock::into_inner);
        let Some((state, backups)) = state else { return Ok(Vec::new()) };
        backups.commit()?;
        if operations.is_empty() {
            return Ok(operations);
        }
        let journal = Journal { format_version: Format, operations: [earlier, &operations].concat() };
        state.write(JOURNAL, &json_line(&journal), Existing::Replace)?;

        let staged = [(Area::Mirror, mirror), (Area::Local, local)].into_iter();
        let (roots, batches) = staged.filter_map(|(area, open)| open.map(|(dir, batch)| ((area, dir), batch))).unzip();
        let commit = Commit { state, roots, operations };
        match commit.publish(batches, still_closed) {
            Ok(()) => Ok(commit.operations),
            Err(error) => Err(commit.roll_back(error, earlier.is_empty())),
        }
    }
}

struct Commit {
    state: Dir,
    roots: Vec<(Area, Dir)>,
    operations: Vec<Operation>,
}

impl Commit {
    fn of(&self, area: Area) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(move |operation| operation.area == area)
    }

    fn publish(&self, batches: Vec<Batch>, still_closed: impl FnOnce(&[&str]) -> Result<()>) -> Result<()> {
        let displaced: Vec<_> = self.of(Area::Local).filter(|op| op.old.is_some()).map(|op| &*op.path).collect();
        if !displaced.is_empty() {
            still_closed(&displaced)?;
        }
        self.remove(true)?;
        for ((area, root), batch) in self.roots.iter().zip(batches) {
            let old: HashMap<_, _> = self.of(*area).filter_map(|op| Some((Path::new(&op.path), op.old?))).collect();
            batch.commit_if(|path| old.get(path).map_or(Ok(()), |old| unchanged(root, path, old)))?;
        }
        self.remove(false)
    }

    /// Carries out the removals that come `first`, or the others.
    fn remove(&self, first: bool) -> Result<()> {
        for (area, root) in &self.roots {
            let mut folders = BTreeSet::new();
            for operation in self.of(*area).filter(|operation| operation.new.is_none() && operation.first == first) {
                let path = Path::new(&operation.path);
                operation.old.iter().try_for_each(|old| unchanged(root, path, old))?;
                root.remove_file(path)?;
                folders.insert(path.parent().filter(|folder| !folder.as_os_str().is_empty()));
            }
            for folder in folders {
                folder.map_or_else(|| root.sync(), |folder| root.open_dir(folder)?.sync())?;
            }
        }
        Ok(())
    }

    /// Undoes what was published, and gives the error to report.
    fn roll_back(&self, cause: Error, drop_journal: bool) -> Error {
        let mut stuck = Vec::new();
        for (first, (area, root)) in [false, true].into_iter().flat_map(|it| repeat(it).zip(self.roots.iter().rev())) {
            // What went first may come back only if all the new files are gone.
            let barred = first && !stuck.is_empty();
            let operations = self.of(*area).rev().filter(|operation| operation.first == first);
            for operation in operations.filter(|operation| barred || self.undo(root, operation).is_err()) {
                let copy = operation.backup.as_ref().map(|backup| self.state.path().join(backup));
                let was = copy.map_or("which is new".into(), |copy| format!("whose old version is {}", copy.display()));
                stuck.push(format!("{}, {was}", root.path().join(&operation.path).display()));
            }
        }
        if stuck.is_empty() {
            if drop_journal {
                // A journal that stays only makes the next sync look twice.
                let _ = self.state.remove_file(JOURNAL);
            }
            return cause;
        }
        let (count, journal): (_, PathBuf) = (stuck.len(), self.state.path().join(JOURNAL));
        stuck.truncate(10);
        let message = format!(
            "{cause}; and {count} of the changes could not be undone: {}. Nothing is lost, and {} lists every copy. \
             Checkpoints pause until the cause is mended and this project is synced again",
            stuck.join("; "),
            journal.display()
        );
        Error::new(ErrorKind::Recovery, message)
    }

    /// Puts the old file back, unless the operation never took effect or someone has written to the file since.
    fn undo(&self, root: &Dir, operation: &Operation) -> io::Result<()> {
        if !operation.is_in_effect(root)? {
            return Ok(());
        }
        let Some((backup, old)) = operation.backup.as_ref().zip(operation.old) else {
            return optional(root.remove_file(&operation.path)).map(drop);
        };
        let mut file = root.atomic(&operation.path, Existing::Replace)?;
        io::copy(&mut io::BufReader::with_capacity(BUFFER, self.state.open_file(backup)?), &mut file)?;
        file.file().set_modified(old.modified)?;
        file.commit()
    }
}

fn unchanged(root: &Dir, path: &Path, old: &Stat) -> Result<()> {
    if root.stat(path)?.as_ref() == Some(old) {
        return Ok(());
    }
    Err(Error::refused(format_args!("{} changed during the sync; sync again", root.path().join(path).display())))
}

/// Checks that `file` holds `content`.
fn read_back(file: &File, content: Content<'_>) -> io::Result<()> {
    struct Compare<'f> {
        file: &'f File,
        at: u64,
        found: Vec<u8>,
    }

    impl Write for Compare<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let bytes = &bytes[..bytes.len().min(BUFFER)];
            self.found.resize(bytes.len(), 0);
            self.file.read_exact_at(&mut self.found, self.at)?;
            if self.found != bytes {
                let message = format!("{} does not read back as it was written", self.file.path().display());
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            self.at += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut compare = BufWriter::with_capacity(BUFFER, Compare { file, at: 0, found: Vec::new() });
    content(&mut compare)?;
    compare.flush()
}
