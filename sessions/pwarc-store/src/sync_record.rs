//! What the store tells the sync, so that it never takes an archived session for a deleted one. Only Pi's sessions are
//! synced.

use std::collections::HashSet;
use std::path::Path;

use agent_session::Agent;
use archive_record::{Change, State};
use pwarc_core::{Control, fs};

use crate::catalog::Catalog;
use crate::error::Result;
use crate::file_row::FileRow;

/// The row that gives the file at `path` the `state`, where `copy` is its archived copy. `None` if it is not synced.
pub fn change<'a>(copy: &FileRow, path: &'a Path, state: State) -> Option<Change<'a>> {
    let sha256 = copy.sha256().filter(|_| copy.agent == Some(Agent::Pi))?;
    Some(Change { path, state, sha256, size: copy.size })
}

/// The rows for the files whose last archived copies are among `leaving`, and that are not live either. The sync must
/// neither ask the store for their bytes nor delete them on every machine.
pub fn deletions<'a>(catalog: &Catalog, leaving: &[&'a FileRow], control: &Control) -> Result<Vec<Change<'a>>> {
    let mut changes = Vec::new();
    // The preferred version of a file comes first in `leaving`, and the last row for a file is the one that counts.
    for file in catalog.last_copies(leaving).into_iter().rev() {
        if let Some(change) = change(file, &file.path, State::Deleted)
            && !is_live(file, control)?
        {
            changes.push(change);
        }
    }
    Ok(changes)
}

/// Whether there is a file at the path that the archived `file` came from. The path may be that of another machine,
/// where we may not even look.
pub fn is_live(file: &FileRow, control: &Control) -> Result<bool> {
    match fs::exists(&file.path, control) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Ok(false),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => Ok(false),
        other => Ok(other? && file.path.is_absolute()),
    }
}

impl Catalog {
    /// Those of `leaving` from whose path no archived copy stays.
    pub fn last_copies<'a>(&self, leaving: &[&'a FileRow]) -> Vec<&'a FileRow> {
        let keys: HashSet<_> = leaving.iter().map(|file| file.key()).collect();
        let is_last = |file: &&FileRow| self.archived_at(file).iter().all(|copy| keys.contains(&copy.key()));
        leaving.iter().copied().filter(is_last).collect()
    }
}
