//! The companion files of the sessions of one pass. They are stored before their session, and removed just before it,
//! so a rerun still finds the session if anything is left to do.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use pwarc_core::Control;
use pwarc_core::fs::Dir;

use super::plan::{Choice, Reason, Skipped};
use super::retire::remove_unchanged;
use super::{ArchiveReport, Pass, changed, open_unchanged};
use crate::catalog::Catalog;
use crate::companions::{Folder, with_folders};
use crate::{Error, Failure, RestoreReport, Result, Session};

/// By the path of their session.
pub struct Folders(BTreeMap<PathBuf, Folder>);

impl Folders {
    /// A session whose folder cannot be read, or has just been written to, is no longer taken.
    pub fn read(
        choice: &mut Choice<'_>,
        catalog: &Catalog,
        failed: &mut Vec<Failure>,
        control: &Control,
    ) -> Result<Self> {
        let (mut folders, mut left) = (BTreeMap::new(), HashSet::new());
        for (session, path) in with_folders(choice.taken.iter().copied(), control)? {
            match Folder::read(session, path, &catalog.companions, control) {
                Ok(folder) if folder.files.iter().any(|file| choice.rules.is_too_recent(file)) => {
                    choice.skipped.push(Skipped { session: session.clone(), reason: Reason::Recent });
                }
                Ok(folder) => {
                    folders.insert(session.path.clone(), folder);
                    continue;
                }
                Err(error) => failed.push(Failure { id: session.key(), error: Error::from(error).unless_cancelled()? }),
            }
            left.insert(&session.path);
        }
        choice.taken.retain(|session| !left.contains(&session.path));
        Ok(Self(folders))
    }

    pub fn files(&self) -> impl Iterator<Item = &Session> {
        self.0.values().flat_map(|folder| &folder.files)
    }

    pub fn staying(&self) -> Vec<PathBuf> {
        self.0.values().flat_map(|folder| folder.staying.clone()).collect()
    }
}

impl<'a> Pass<'a> {
    /// Durably removes the companion files of `live`, and the folders that this empties. `false` if one of them or
    /// the session has changed. `gone` gets each file before its removal is tried.
    pub(super) fn remove_companions(&self, live: &Session, gone: &mut Vec<&'a Session>) -> Result<bool> {
        let (Some(folder), control) = (self.folders.0.get(&live.path), self.control) else { return Ok(true) };
        let Some(root) = folder.folders.first() else { return Ok(true) };
        if open_unchanged(live, control)?.is_none()
            || Folder::read(live, root.clone(), &self.catalog.companions, control)? != *folder
        {
            return Ok(false);
        }
        let parent = |path: &Path| Dir::open(path.parent().unwrap_or(path), control);
        for files in folder.files.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
            let dir = parent(&files[0].path)?;
            for file in files {
                gone.push(file);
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

    /// Brings back those of `files` that are missing, since their session stays after all.
    pub(super) fn return_companions(&self, mut files: Vec<&Session>, failed: &mut Vec<Failure>) -> Result<()> {
        files.retain(|file| !file.path.exists() && file.owner.as_deref().is_some_and(Path::exists));
        if files.is_empty() {
            return Ok(());
        }
        let control = self.control.without_progress();
        let (catalog, mut report) = (self.store.catalog(&control)?, RestoreReport::default());
        let latest = files.into_iter().filter_map(|file| catalog.companions.copies_of(file).first());
        let targets: Vec<_> = latest.map(|copy| (copy, copy.path.clone())).collect();
        self.store.write_files(&targets, &mut report, &control)?;
        failed.append(&mut report.failed);
        Ok(())
    }

    /// Brings the companion files into packages, and gives the new ones. A session with a file that changes meanwhile
    /// is taken out of `sessions`.
    pub(super) fn store_companions(
        &self,
        sessions: &mut Vec<&'a Session>,
        report: &mut ArchiveReport,
    ) -> Result<Vec<(String, u64)>> {
        let mut own = ArchiveReport::default();
        self.run(self.folders.files().collect(), &mut own, |round, _| {
            report.companions += round.len();
            self.drop_superseded(&round)
        })?;
        let unfinished: HashSet<_> = own.skipped.iter().filter_map(|left| left.session.owner.as_deref()).collect();
        report.skipped.extend(sessions.extract_if(.., |session| unfinished.contains(&*session.path)).map(changed));
        Ok(own.packages)
    }
}
