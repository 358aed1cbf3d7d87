//! The companion files of the sessions of one pass. They are stored before their session, and removed just before it,
//! so a rerun still finds the session if anything is left to do.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::Dir;

use super::retire::remove_unchanged;
use super::{ArchiveReport, Pass, changed, open_unchanged};
use crate::companions::{Folder, with_folders};
use crate::{Error, Failure, Result, Session};

/// By the path of their session.
pub struct Folders(BTreeMap<PathBuf, Folder>);

impl Folders {
    /// A session whose folder cannot be read moves from `sessions` to `failed`.
    pub fn read(sessions: &mut Vec<&Session>, failed: &mut Vec<Failure>, control: &Control) -> Result<Self> {
        let (mut folders, mut unread) = (BTreeMap::new(), HashSet::new());
        for (session, path) in with_folders(sessions.iter().copied(), control)? {
            match Folder::read(session, path, control) {
                Ok(folder) => drop(folders.insert(session.path.clone(), folder)),
                Err(error) => {
                    failed.push(Failure { id: session.key(), error: Error::from(error).unless_cancelled()? });
                    unread.insert(&session.path);
                }
            }
        }
        sessions.retain(|session| !unread.contains(&session.path));
        Ok(Self(folders))
    }

    pub fn files(&self) -> impl Iterator<Item = &Session> {
        self.0.values().flat_map(|folder| &folder.files)
    }

    pub fn staying(&self) -> Vec<PathBuf> {
        self.0.values().flat_map(|folder| folder.staying.clone()).collect()
    }

    /// Durably removes the companion files of `live`, and the folders that this empties. `false` if one of them or
    /// the session has changed.
    pub fn remove(&self, live: &Session, control: &Control) -> Result<bool> {
        let Some(folder) = self.0.get(&live.path) else { return Ok(true) };
        let Some(root) = folder.folders.first() else { return Ok(true) };
        if open_unchanged(live, control)?.is_none() || Folder::read(live, root.clone(), control)? != *folder {
            return Ok(false);
        }
        let parent = |path: &Path| Dir::open(path.parent().unwrap_or(path), control);
        for files in folder.files.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
            let dir = parent(&files[0].path)?;
            for file in files {
                if !remove_unchanged(&dir, file, control)? {
                    return Ok(false);
                }
            }
            dir.sync()?;
        }
        for path in folder.folders.iter().rev() {
            let dir = Dir::open(path, control)?;
            dir.sweep()?;
            if dir.entries()?.is_empty() {
                // Windows does not remove a folder that is open.
                drop(dir);
                parent(path)?.remove_dir(path.file_name().unwrap_or_default())?;
            }
        }
        Ok(true)
    }
}

impl<'a> Pass<'a> {
    /// Brings the companion files into packages. A session with one that changes meanwhile is taken out of `sessions`.
    pub(super) fn store_companions(&self, sessions: &mut Vec<&'a Session>, report: &mut ArchiveReport) -> Result<()> {
        let mut own = ArchiveReport::default();
        self.run(self.folders.files().collect(), &mut own, |round, _| {
            report.companions += round.len();
            self.drop_superseded(&round)
        })?;
        report.packages.append(&mut own.packages);
        let unfinished: HashSet<_> = own.skipped.iter().filter_map(|left| left.session.owner.as_deref()).collect();
        report.skipped.extend(sessions.extract_if(.., |session| unfinished.contains(&*session.path)).map(changed));
        Ok(())
    }
}
