//! A folder in which to look for sessions.

use std::path::PathBuf;

/// A folder that holds session files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFolder {
    /// Where it is. It need not exist.
    pub path: PathBuf,
    /// How many levels of folders below it hold session files too.
    pub depth: usize,
}
