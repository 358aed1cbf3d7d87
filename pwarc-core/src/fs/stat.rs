//! File metadata.

use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{FileType, Metadata};

/// The type of a directory entry.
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
    /// Its modification time, which any program can set.
    pub modified: SystemTime,
    /// Its device and its inode number, or what Windows has in their place.
    pub identity: (u64, u64),
    /// When its content or metadata last changed, which programs do not set back. The unit depends on the system.
    pub changed: i64,
}

impl Stat {
    pub(super) fn new(metadata: &Metadata, identity: (u64, u64), changed: i64) -> Self {
        Self {
            kind: Kind::of(metadata.file_type()),
            len: metadata.len(),
            modified: metadata.modified().map_or(UNIX_EPOCH, |time| time.into_std()),
            identity,
            changed,
        }
    }
}

/// A summary of a [`Stat`] that can be stored. While a file's stamp stays the same, it need not be read again.
///
/// With the feature `json`, serde writes it as four numbers: the length, the modification time in nanoseconds since
/// 1970, the inode, and the inode's change time. The device is left out, because its number can change at a reboot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Stamp(u64, u64, u64, i64);

impl Stamp {
    /// The stamp of the file that `stat` describes.
    pub fn of(stat: &Stat) -> Self {
        let modified = stat.modified.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
        Self(stat.len, modified, stat.identity.1, stat.changed)
    }

    /// The length of the file in bytes.
    pub fn file_len(self) -> u64 {
        self.0
    }

    /// Whether `stat` describes the same, unchanged file after a rename, which alters only the inode's change time.
    pub fn moved_to(self, stat: &Stat) -> bool {
        let Self(len, modified, inode, _) = Self::of(stat);
        // On FAT, Windows numbers a file by its place in its folder.
        self.0 == len && self.1 == modified && (self.2 == inode || cfg!(windows))
    }

    /// The four numbers in little-endian order, for hashing.
    pub fn to_bytes(self) -> [u8; 32] {
        let numbers = [self.0, self.1, self.2, self.3 as u64].map(u64::to_le_bytes);
        std::array::from_fn(|index| numbers.as_flattened()[index])
    }
}
