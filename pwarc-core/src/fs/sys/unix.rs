//! File calls on Unix.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::fs::{DirBuilder, DirEntry, Metadata, MetadataExt, OpenOptions};

use crate::fs::{Kind, Stat, optional};

/// An open folder.
pub type Folder = cap_std::fs::Dir;

pub fn open_folder(path: &Path) -> io::Result<Folder> {
    Folder::open_ambient_dir(path, cap_std::ambient_authority())
}

pub fn open_child(parent: &Folder, name: &OsStr) -> io::Result<Folder> {
    parent.open_dir_nofollow(name)
}

pub(super) fn add_own_options(options: &mut OpenOptions) {
    cap_std::fs::OpenOptionsExt::mode(options, 0o600);
}

/// Opens a path that the user named: links are followed, but a pipe does not make it hang.
pub fn open_named(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32).open(path)
}

fn describe(metadata: &Metadata) -> Stat {
    let changed = metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
    Stat::new(metadata, super::identity(metadata), changed)
}

pub fn stat_file(file: &File) -> io::Result<Stat> {
    Ok(describe(&Metadata::from_file(file)?))
}

#[allow(clippy::disallowed_methods, reason = "this wraps those calls for everyone else")]
pub fn stat_path(path: &Path, follow_link: bool) -> io::Result<Stat> {
    let metadata = if follow_link { path.metadata() } else { path.symlink_metadata() };
    Ok(describe(&Metadata::from_just_metadata(metadata?)))
}

pub fn stat_entry(dir: &Folder, name: &OsStr) -> io::Result<Stat> {
    Ok(describe(&dir.symlink_metadata(name)?))
}

pub fn entries(dir: &Folder) -> io::Result<Vec<(OsString, Kind)>> {
    let describe = |entry: DirEntry| match Kind::of(entry.file_type()?) {
        // Some file systems list names without their kinds.
        Kind::Other => Ok((entry.file_name(), Kind::of(entry.metadata()?.file_type()))),
        kind => Ok((entry.file_name(), kind)),
    };
    dir.entries()?.map(|entry| describe(entry?)).collect()
}

pub fn create_private_dir(parent: &Folder, name: &OsStr) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    cap_std::fs::DirBuilderExt::mode(&mut builder, 0o700);
    parent.create_dir_with(name, &builder)
}

/// Syncs the names in a folder. Some file systems do not support that, which is not treated as an error.
pub fn sync_dir(dir: &Folder) -> io::Result<()> {
    // The folder's own handle may be `O_PATH`, which cannot be synced.
    match dir.open(".")?.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

pub fn sync_read_only(file: &File, _: &Path) -> io::Result<()> {
    file.sync_all()
}

/// Renames, unless the new name is taken.
pub fn rename_new(from_dir: &Folder, from: &OsStr, to_dir: &Folder, to: &OsStr) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::io::Errno;
        match rustix::fs::renameat_with(from_dir, from, to_dir, to, rustix::fs::RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            result => return Ok(result?),
        }
    }
    // Without that call, a hard link does the same job: creating it fails if the name is taken.
    if from_dir.hard_link(from, to_dir, to).is_ok() {
        return from_dir.remove_file(from);
    }
    // Folders cannot be hard-linked, and some file systems have no links. All that is left is to look first, which can
    // race.
    match optional(to_dir.symlink_metadata(to))? {
        Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
        None => from_dir.rename(from, to_dir, to),
    }
}

pub fn replace(from_dir: &Folder, from: &OsStr, to_dir: &Folder, to: &OsStr) -> io::Result<()> {
    from_dir.rename(from, to_dir, to)
}

// Only Windows ever has to wait for a file to be closed.
pub use replace as replace_without_waiting;

pub fn remove_file(dir: &Folder, name: &OsStr) -> io::Result<()> {
    dir.remove_file(name)
}

pub fn remove_dir(dir: &Folder, name: &OsStr) -> io::Result<()> {
    dir.remove_dir(name)
}

pub fn remove_tree(dir: &Folder, name: &OsStr) -> io::Result<()> {
    dir.remove_dir_all(name)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::write_at(file, bytes, offset)
}

pub fn set_modified(file: &File, time: SystemTime) -> io::Result<()> {
    file.set_modified(time)
}

pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

pub fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
    file.try_lock_shared()
}

pub fn unlock(file: &File) -> io::Result<()> {
    file.unlock()
}
