//! What is known of a file without reading it.

use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{FileType, Metadata};

/// What a name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Dir,
    /// A symbolic link.
    Symlink,
    /// A pipe, socket or device.
    Other,
}

impl Kind {
    pub(super) fn of(kind: FileType) -> Self {
        match kind {
            _ if kind.is_symlink() => Self::Symlink,
            _ if kind.is_dir() => Self::Dir,
            _ if kind.is_file() => Self::File,
            _ => Self::Other,
        }
    }
}

/// A file's metadata. If two taken from one name are equal, the file has almost surely not changed between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stat {
    /// What it is.
    pub kind: Kind,
    /// Its length in bytes.
    pub len: u64,
    /// When its content last changed, by the file's own account.
    pub modified: SystemTime,
    /// Device and inode number on Unix; zeros elsewhere.
    pub identity: (u64, u64),
    /// When its inode last changed on Unix, in nanoseconds, which programs cannot set back; 0 elsewhere.
    pub changed: i64,
}

impl Stat {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let (identity, changed) = super::sys::identity_and_change_time(metadata);
        Self {
            kind: Kind::of(metadata.file_type()),
            len: metadata.len(),
            modified: metadata.modified().map_or(UNIX_EPOCH, |time| time.into_std()),
            identity,
            changed,
        }
    }
}
