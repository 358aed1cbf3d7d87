//! What differs between operating systems. Both modules have the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;

use cap_std::fs::{Metadata, OpenOptions};

pub use self::system::*;

/// Whether [`sync_file_system`] works here.
pub const CAN_SYNC_FILE_SYSTEM: bool = cfg!(target_os = "linux");

/// Whether two handles lead to one file.
pub fn is_same_file(one: &std::fs::File, other: &std::fs::File) -> io::Result<bool> {
    Ok(identity(&Metadata::from_file(one)?) == identity(&Metadata::from_file(other)?))
}

/// The device and the number of a file. On Windows, `metadata` must have been taken from a handle.
fn identity(metadata: &Metadata) -> (u64, u64) {
    use cap_fs_ext::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// Options that create a private file, follow no link, and do not hang on a pipe.
pub fn file_options() -> OpenOptions {
    use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    add_own_options(&mut options);
    options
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
