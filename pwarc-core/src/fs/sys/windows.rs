//! File calls on Windows, made to behave as those of Unix do wherever that is possible.
//!
//! Windows has rules for open files that Unix lacks:
//!
//! - A file cannot be renamed or removed while a program has it open without allowing that. Virus scanners and indexers
//!   do so for a moment after each write, so these calls are tried again for a while.
//! - On FAT, exFAT and network shares, an open file cannot be replaced, and a removed one keeps its name until its last
//!   handle is closed.
//! - A folder cannot be renamed or removed while it is open, or renamed while anything in it is.
//!
//! `cap_std` opens files through the handle of their folder. For its other calls it builds a path, which it gets wrong
//! on network shares, so this module builds those paths itself.

#![allow(clippy::disallowed_methods, reason = "this module wraps those calls for everyone else")]

#[path = "windows_calls.rs"]
mod calls;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION,
    WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT};

pub use self::calls::{try_lock, try_lock_shared, unlock};
use crate::fs::temp_names::{is_temporary, temporary_name};
use crate::fs::{Kind, Stat};

/// Without this flag, opening a folder fails as if it were forbidden.
const MAY_BE_FOLDER: u32 = FILE_FLAG_BACKUP_SEMANTICS;
/// How long a rename or a removal waits for other programs to close the file.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_millis(20);
/// The errors of a rename whose source or target is open.
const RENAME_IS_BLOCKED: &[WIN32_ERROR] = &[ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED];
/// FAT holds the years 1980 to 2107. These times lie a day inside that range, because it counts in local time.
const FAT_EARLIEST: Duration = Duration::from_secs(315_619_200);
const FAT_LATEST: Duration = Duration::from_secs(4_354_732_800);

/// An open folder, with its real path. That stays true, because Windows renames neither an open folder nor one above it.
#[derive(Debug)]
pub struct Folder {
    dir: Dir,
    path: PathBuf,
}

impl std::ops::Deref for Folder {
    type Target = Dir;

    fn deref(&self) -> &Dir {
        &self.dir
    }
}

pub fn open_folder(path: &Path) -> io::Result<Folder> {
    let path = path.canonicalize()?;
    Ok(Folder { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?, path })
}

pub fn open_child(parent: &Folder, name: &OsStr) -> io::Result<Folder> {
    Ok(Folder { dir: parent.dir.open_dir_nofollow(name)?, path: parent.path.join(name) })
}

pub(super) fn add_own_options(options: &mut OpenOptions) {
    cap_std::fs::OpenOptionsExt::custom_flags(options, MAY_BE_FOLDER);
}

/// Opens a path that the user named. Links are followed.
pub fn open_named(path: &Path) -> io::Result<File> {
    // Windows would drop the last character of such a name, and so open another file.
    if path.file_name().is_some_and(|name| name.to_string_lossy().ends_with(['.', ' '])) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a name cannot end with a dot or a space on Windows"));
    }
    File::options().read(true).custom_flags(MAY_BE_FOLDER).open(path)
}

pub fn stat_file(file: &File) -> io::Result<Stat> {
    let metadata = Metadata::from_file(file)?;
    Ok(Stat::new(&metadata, super::identity(&metadata), calls::change_time(file)?))
}

pub fn stat_path(path: &Path, follow_link: bool) -> io::Result<Stat> {
    let flags = if follow_link { MAY_BE_FOLDER } else { MAY_BE_FOLDER | FILE_FLAG_OPEN_REPARSE_POINT };
    // Only a handle tells a file's number and its change time. One without any access is in nobody's way.
    stat_file(&File::options().access_mode(0).custom_flags(flags).open(path)?)
}

pub fn stat_entry(dir: &Folder, name: &OsStr) -> io::Result<Stat> {
    match stat_path(&dir.path.join(name), false) {
        // This is a removed file that someone still has open: see `remove_file`.
        Err(error) if is_temporary(name) && error.kind() == io::ErrorKind::PermissionDenied => {
            Err(io::ErrorKind::NotFound.into())
        }
        other => other,
    }
}

pub fn entries(dir: &Folder) -> io::Result<Vec<(OsString, Kind)>> {
    let describe = |entry: fs::DirEntry| {
        let kind = Metadata::from_just_metadata(entry.metadata()?).file_type();
        Ok((entry.file_name(), Kind::of(kind)))
    };
    dir.path.read_dir()?.map(|entry| describe(entry?)).collect()
}

/// Creates a folder with the access rules of its parent. Those of a user's profile keep other users out.
pub fn create_private_dir(parent: &Folder, name: &OsStr) -> io::Result<()> {
    fs::create_dir(parent.path.join(name))
}

/// Syncs the names in a folder. Network shares and folders that we may not write to do not allow that, which is not
/// treated as an error.
pub fn sync_dir(dir: &Folder) -> io::Result<()> {
    let not_allowed = [ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED];
    let writable = File::options().write(true).custom_flags(MAY_BE_FOLDER).open(&dir.path);
    match writable.and_then(|folder| folder.sync_all()) {
        Err(error) if is_one_of(&error, &not_allowed) => Ok(()),
        result => result,
    }
}

/// Syncs a file that is open only for reading. Windows syncs only through a handle that may write.
pub fn sync_read_only(_: &File, path: &Path) -> io::Result<()> {
    let path = path.canonicalize()?;
    let former = make_writable(&path)?;
    let writable = File::options().write(true).open(&path);
    former.map(|permissions| fs::set_permissions(&path, permissions)).transpose()?;
    writable?.sync_all()
}

/// Takes the read-only mark off the file at `path`. If it had one, this returns the permissions that put it back.
fn make_writable(path: &Path) -> io::Result<Option<fs::Permissions>> {
    let metadata = crate::fs::optional(path.symlink_metadata())?.filter(fs::Metadata::is_file);
    let Some(former) = metadata.map(|metadata| metadata.permissions()).filter(fs::Permissions::readonly) else {
        return Ok(None);
    };
    let mut writable = former.clone();
    #[allow(clippy::permissions_set_readonly_false, reason = "on Windows this gives nobody any further right")]
    writable.set_readonly(false);
    fs::set_permissions(path, writable)?;
    Ok(Some(former))
}

/// Runs `action`, which replaces or removes the file at `path`. Windows refuses that for a read-only file, so the mark
/// is taken off first, and is put back if the action fails.
fn despite_read_only(path: &Path, action: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let former = make_writable(path)?;
    action().inspect_err(|_| drop(former.map(|permissions| fs::set_permissions(path, permissions))))
}

fn is_one_of(error: &io::Error, codes: &[WIN32_ERROR]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

/// Repeats `action` for a while, as long as it fails with one of the codes `blocked`.
fn patiently(blocked: &[WIN32_ERROR], action: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match action() {
            Err(error) if is_one_of(&error, blocked) && start.elapsed() < PATIENCE => std::thread::sleep(RETRY_AFTER),
            Err(error) if is_one_of(&error, blocked) => {
                let message = format!("{error}; if another program has it open, close that and try again");
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
            }
            result => return result,
        }
    }
}

/// Renames, unless the new name is taken.
pub fn rename_new(from_dir: &Folder, from: &OsStr, to_dir: &Folder, to: &OsStr) -> io::Result<()> {
    let from = from_dir.path.join(from);
    let to = to_dir.path.join(to);
    patiently(RENAME_IS_BLOCKED, || calls::rename_new(&from, &to))
}

pub fn replace(from_dir: &Folder, from: &OsStr, to_dir: &Folder, to: &OsStr) -> io::Result<()> {
    patiently(RENAME_IS_BLOCKED, || replace_without_waiting(from_dir, from, to_dir, to))
}

pub fn replace_without_waiting(from_dir: &Folder, from: &OsStr, to_dir: &Folder, to: &OsStr) -> io::Result<()> {
    let from = from_dir.path.join(from);
    let to = to_dir.path.join(to);
    despite_read_only(&to, || fs::rename(&from, &to))
}

/// Removes a file, and frees its name at once even if the file is open.
///
/// The file first gets a temporary name, which is then the one that lingers. If the process is killed between the two
/// steps, a sweep removes it.
pub fn remove_file(dir: &Folder, name: &OsStr) -> io::Result<()> {
    let path = dir.path.join(name);
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if std::os::windows::fs::FileTypeExt::is_symlink_dir(&metadata.file_type()) {
        return fs::remove_dir(path);
    }
    let doomed = dir.path.join(temporary_name()?);
    patiently(&[ERROR_SHARING_VIOLATION], || calls::rename_new(&path, &doomed))?;
    let remove = || patiently(&[ERROR_SHARING_VIOLATION], || fs::remove_file(&doomed));
    // A sweep in another process may get there first.
    let removed = crate::fs::optional(despite_read_only(&doomed, remove)).map(drop);
    removed.inspect_err(|_| drop(calls::rename_new(&doomed, &path)))
}

pub fn remove_dir(dir: &Folder, name: &OsStr) -> io::Result<()> {
    let path = dir.path.join(name);
    patiently(&[ERROR_SHARING_VIOLATION], || fs::remove_dir(&path))
}

pub fn remove_tree(dir: &Folder, name: &OsStr) -> io::Result<()> {
    let path = dir.path.join(name);
    patiently(&[ERROR_SHARING_VIOLATION], || fs::remove_dir_all(&path))
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

/// Sets a file's time. One that its file system cannot hold becomes the nearest that FAT can, much as on Unix.
pub fn set_modified(file: &File, time: SystemTime) -> io::Result<()> {
    match file.set_modified(time) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            file.set_modified(time.clamp(UNIX_EPOCH + FAT_EARLIEST, UNIX_EPOCH + FAT_LATEST))
        }
        result => result,
    }
}
