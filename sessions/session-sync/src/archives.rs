//! The caller's access to archived sessions. This crate knows no archive format.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use archive_record::{Recorded, State};
use pwarc_core::Digest;

type ReadFn = dyn Fn(&Path, &Recorded) -> io::Result<Option<Vec<u8>>> + Send + Sync;
type HoldsFn = dyn Fn(&Path, &OsStr) -> io::Result<Vec<(Digest, u64)>> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Archives {
    pub read: Option<Arc<ReadFn>>,
    /// The root of each store that can be asked what it holds, with the function that asks.
    pub stores: Vec<(PathBuf, Arc<HoldsFn>)>,
}

impl Archives {
    /// The bytes of the archived session that was at `path`, if they are available.
    pub fn read(&self, path: &Path, recorded: &Recorded) -> io::Result<Option<Vec<u8>>> {
        match &self.read {
            Some(read) if recorded.state == State::Archived => read(path, recorded),
            _ => Ok(None),
        }
    }

    /// The largest copy that any store has of the session file called `name`.
    pub fn largest_copy(&self, name: &str) -> io::Result<Option<Recorded>> {
        let mut copies = Vec::new();
        for (root, holds) in &self.stores {
            for (sha256, size) in holds(root, name.as_ref())? {
                copies.push(Recorded::archived(root, sha256, size));
            }
        }
        Ok(copies.into_iter().max_by_key(|copy| copy.size))
    }
}
