//! An open folder that paths cannot leave.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::OpenOptions;

use super::call::run;
use super::file::regular;
use super::sys::Folder;
use super::{File, Kind, Stat, optional, sys};
use crate::hook::Call;
use crate::names::check_below;
use crate::{Control, Limit};

/// What to do when the name to be written is taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Existing {
    /// Fail with [`io::ErrorKind::AlreadyExists`], also if it appears at the last moment.
    #[default]
    Refuse,
    /// Replace it atomically. Close your own handles to it first: Windows may refuse to replace an open file, and the
    /// call then fails after waiting a few seconds for it to be closed.
    Replace,
}

/// An open folder. Clones share one handle.
///
/// Paths given to it are relative and cannot hold `..`. They never pass through a symbolic link, even if another
/// process swaps one in during the call.
#[derive(Debug, Clone)]
pub struct Dir {
    dir: Arc<Folder>,
    path: Arc<Path>,
    control: Control,
}

impl Dir {
    /// Opens a folder that the user named. Links in `path` itself are followed.
    pub fn open(path: impl AsRef<Path>, control: &Control) -> io::Result<Self> {
        let path = path.as_ref();
        let real = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let open = || sys::open_folder(real);
        Ok(Self { dir: Arc::new(run(control, Call::Open(real), open)?), path: path.into(), control: control.clone() })
    }

    /// Like [`open`](Self::open), but first creates any missing folders of `path` and syncs their parents.
    pub fn create(path: impl AsRef<Path>, control: &Control) -> io::Result<Self> {
        let path = path.as_ref();
        match (Self::open(path, control), path.parent(), path.file_name()) {
            (Err(error), Some(parent), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
                Self::create(parent, control)?.create_dir(name)
            }
            (result, ..) => result,
        }
    }

    /// The path it was opened under.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The control that its calls run under.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Opens the folder `path` below this one.
    pub fn open_dir(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        parent.child(name)
    }

    /// Like [`open_dir`](Self::open_dir), but first creates any missing folders of `path` and syncs their parents.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        self.create_dirs(path.as_ref(), &mut Self::sync)
    }

    /// Creates any missing folders of `path`, and calls `changed` with the parent of each.
    pub(super) fn create_dirs(
        &self,
        path: &Path,
        changed: &mut dyn FnMut(&Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        check_below(path)?;
        path.iter().try_fold(self.clone(), |dir, name| {
            if let Some(child) = optional(dir.child(name))? {
                return Ok(child);
            }
            match dir.make_child(name) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => changed(&dir)?,
            }
            dir.child(name)
        })
    }

    /// Opens a regular file for reading.
    pub fn open_file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_with(path.as_ref(), &sys::file_options(), |path| Call::Open(path)).map(File::read_only)
    }

    /// Opens an existing regular file for reading and for writing in place, at its start.
    pub fn open_file_mut(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_with(path.as_ref(), sys::file_options().write(true), |path| Call::Open(path))
    }

    /// Creates a file, and fails if the name is taken. It is durable once it and its folder are synced. To have it
    /// appear whole, use [`atomic`](Self::atomic).
    pub fn create_file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_with(path.as_ref(), sys::file_options().write(true).create_new(true), |path| Call::Create(path))
    }

    /// A file's bytes, or `None` if it does not exist.
    pub fn read(&self, path: impl AsRef<Path>, limit: Limit) -> io::Result<Option<Vec<u8>>> {
        optional(self.open_file(path))?.map(|file| file.read_all(limit)).transpose()
    }

    /// The metadata of `path` itself, never of a link's target, or `None` if it does not exist.
    pub fn stat(&self, path: impl AsRef<Path>) -> io::Result<Option<Stat>> {
        optional(self.call_in_parent(path.as_ref(), |path| Call::Inspect(path), sys::stat_entry))
    }

    /// The names in this folder, sorted.
    pub fn entries(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = run(&self.control, Call::Inspect(&self.path), || sys::entries(&self.dir))?;
        entries.sort_unstable();
        Ok(entries)
    }

    /// Renames a file or folder into `target`, on the same file system. [`sync`](Self::sync) makes that durable.
    pub fn rename(
        &self,
        from: impl AsRef<Path>,
        target: &Dir,
        to: impl AsRef<Path>,
        existing: Existing,
    ) -> io::Result<()> {
        let rename = match existing {
            Existing::Refuse => sys::rename_new,
            Existing::Replace => sys::replace,
        };
        self.rename_with(from.as_ref(), target, to.as_ref(), rename)
    }

    pub(super) fn rename_with(
        &self,
        from: &Path,
        target: &Dir,
        to: &Path,
        rename: fn(&Folder, &OsStr, &Folder, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        let (old, from) = self.parent_of(from)?;
        let (new, to) = target.parent_of(to)?;
        let action = || rename(&old.dir, from, &new.dir, to);
        run(&self.control, Call::Rename(&old.path.join(from), &new.path.join(to)), action)
    }

    /// Removes a file or link, which stays readable for those who have it open. [`sync`](Self::sync) makes that durable.
    pub fn remove_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.call_in_parent(path.as_ref(), |path| Call::Remove(path), sys::remove_file)
    }

    /// Removes an empty folder. Close your own handles to it first, as Windows requires.
    pub fn remove_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.call_in_parent(path.as_ref(), |path| Call::Remove(path), sys::remove_dir)
    }

    /// Removes a folder with all that is in it. Links are removed, not followed.
    pub(super) fn remove_tree(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.call_in_parent(path.as_ref(), |path| Call::Remove(path), sys::remove_tree)
    }

    /// Waits until the names in this folder are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        run(&self.control, Call::Sync(&self.path), || sys::sync_dir(&self.dir))
    }

    /// The folder that holds `path`, and the last name of `path`.
    pub(super) fn parent_of<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        check_below(path)?;
        let mut names = path.iter();
        let last = names.next_back().unwrap_or_default();
        Ok((names.try_fold(self.clone(), |dir, name| dir.child(name))?, last))
    }

    pub(super) fn make_child(&self, name: &OsStr) -> io::Result<()> {
        self.call_in_parent(name.as_ref(), |path| Call::Create(path), sys::create_private_dir)
    }

    fn child(&self, name: &OsStr) -> io::Result<Self> {
        let path = self.path.join(name);
        let open = || sys::open_child(&self.dir, name).map_err(|error| explain_link(&self.dir, name, error));
        let dir = Arc::new(run(&self.control, Call::Open(&path), open)?);
        Ok(Self { dir, path: path.into(), control: self.control.clone() })
    }

    pub(super) fn open_with(
        &self,
        path: &Path,
        options: &OpenOptions,
        call: fn(&Path) -> Call<'_>,
    ) -> io::Result<File> {
        let file = self.call_in_parent(path, call, |dir, name| {
            regular(dir.open_with(name, options).map_err(|error| explain_link(dir, name, error))?.into_std())
        })?;
        Ok(File::new(file, self.path.join(path), &self.control))
    }

    /// Runs `action` with the folder that holds `path` and the last name of `path`. The hook sees it as `call`.
    fn call_in_parent<T>(
        &self,
        path: &Path,
        call: fn(&Path) -> Call<'_>,
        action: impl FnOnce(&Folder, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let (parent, name) = self.parent_of(path)?;
        let full: PathBuf = parent.path.join(name);
        run(&self.control, call(&full), || action(&parent.dir, name))
    }
}

/// Replaces `error` with a clear one if its cause is that `name` is a symbolic link. Systems report that as a loop or
/// as "not a directory".
fn explain_link(dir: &Folder, name: &OsStr, error: io::Error) -> io::Error {
    let is_clear = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists);
    if !is_clear && dir.symlink_metadata(name).is_ok_and(|metadata| metadata.is_symlink()) {
        return io::Error::new(io::ErrorKind::InvalidInput, "it is a symbolic link, which is not followed");
    }
    error
}
