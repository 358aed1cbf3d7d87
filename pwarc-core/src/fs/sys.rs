//! What differs between operating systems.

use std::ffi::OsStr;
use std::io;

use cap_std::fs::{Dir, DirBuilder, Metadata, OpenOptions};

/// Whether [`sync_file_system`] works here.
pub const CAN_SYNC_FILE_SYSTEM: bool = cfg!(target_os = "linux");

/// The device and inode number, and the inode's change time in nanoseconds. All are 0 except on Unix.
pub fn identity_and_change_time(metadata: &Metadata) -> ((u64, u64), i64) {
    #[cfg(unix)]
    {
        use cap_std::fs::MetadataExt;
        let changed = metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
        ((metadata.dev(), metadata.ino()), changed)
    }
    #[cfg(not(unix))]
    {
        let _ = metadata;
        ((0, 0), 0)
    }
}

/// Whether two handles lead to one file.
pub fn is_same_file(one: &std::fs::File, other: &std::fs::File) -> io::Result<bool> {
    use cap_fs_ext::MetadataExt;
    let identity = |file| Metadata::from_file(file).map(|metadata| (metadata.dev(), metadata.ino()));
    Ok(identity(one)? == identity(other)?)
}

/// Options that create a private file, follow no link, and do not hang on a pipe.
pub fn file_options() -> OpenOptions {
    use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Opens a path that the user named: links are followed, but a pipe does not make it hang.
pub fn open_named(path: &std::path::Path) -> io::Result<std::fs::File> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
    options.read(true).open(path)
}

pub fn create_private_dir(parent: &Dir, name: &OsStr) -> io::Result<()> {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    cap_std::fs::DirBuilderExt::mode(&mut builder, 0o700);
    parent.create_dir_with(name, &builder)
}

/// Syncs the names in a folder. Windows and some file systems do not support that, which is not treated as an error.
pub fn sync_dir(dir: &Dir) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    // The folder's own handle may be `O_PATH`, which cannot be synced.
    match dir.open(".")?.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// Syncs the whole file system. It reports write errors since `file` was opened.
pub fn sync_file_system(file: &std::fs::File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(file)?);
    #[cfg(not(target_os = "linux"))]
    return Err(io::Error::new(io::ErrorKind::Unsupported, format!("cannot sync the file system of {file:?}")));
}

/// Asks the system to start writing a range to disk, so that the final sync has less to wait for.
pub fn start_writeback(file: &std::fs::File, offset: u64, len: u64) {
    // On Linux this advice starts writing the dirty pages, and leaves them cached. It is only a hint, so errors are
    // ignored.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, offset, std::num::NonZero::new(len), rustix::fs::Advice::DontNeed);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset, len);
}

/// Renames, unless the new name is taken.
pub fn rename_new(from_dir: &Dir, from: &OsStr, to_dir: &Dir, to: &OsStr) -> io::Result<()> {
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
    match super::optional(to_dir.symlink_metadata(to))? {
        Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
        None => from_dir.rename(from, to_dir, to),
    }
}

pub fn write_at(file: &std::fs::File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, bytes, offset);
}
