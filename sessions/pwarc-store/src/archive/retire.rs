//! Removing what new archived copies make redundant: older copies, and the originals.

use std::collections::BTreeMap;
use std::path::Path;

use archive_record::{LocalLock, State};
use pwarc_core::fs::{Dir, File};
use pwarc_core::{Control, ReadAt};

use super::{ArchiveReport, Pass, Skipped, Stored, changed, digest_of_start, open_unchanged};
use crate::read::whole_file;
use crate::restore::write::Target;
use crate::{Failure, Result, Session};

impl<'a> Pass<'a> {
    /// Finishes one round of sessions whose copies are durable.
    pub(super) fn retire(&self, round: Vec<Stored<'a>>, report: &mut ArchiveReport) -> Result<()> {
        self.drop_superseded(&round)?;
        if !self.options.keep && !round.is_empty() {
            self.remove_originals(&round, report)?;
        }
        for Stored { copy, is_new, .. } in round {
            if is_new { &mut report.archived } else { &mut report.unchanged }.push(copy);
        }
        Ok(())
    }

    /// Drops the earlier copies that are only the start of those of `round`.
    pub(super) fn drop_superseded(&self, round: &[Stored<'a>]) -> Result<()> {
        let mut superseded = Vec::new();
        for Stored { live, .. } in round {
            for old in self.catalog.archived_at(live).filter(|old| old.size < live.size && old.id == live.id) {
                if digest_of_start(live, old.size, self.control)?.is_some_and(|start| Some(start) == old.sha256()) {
                    superseded.push(old);
                }
            }
        }
        self.store.drop_entries(superseded, self.control)
    }

    fn remove_originals(&self, round: &[Stored<'a>], report: &mut ArchiveReport) -> Result<()> {
        let (environment, root) = (&self.store.environment, self.store.root());
        let mut lock = LocalLock::acquire(environment, self.control)?;
        let open = self.store.open_sessions(self.control)?;
        let mut closed = Vec::new();
        for stored in round {
            match self.rules.objection(stored.live, &open) {
                Some(reason) => report.skipped.push(Skipped { session: stored.live.clone(), reason }),
                None => closed.push(stored),
            }
        }
        let change = |stored: &&'_ Stored<'a>, state| stored.copy.change(&stored.live.path, state);
        lock.record(root, closed.iter().filter_map(|stored| change(stored, State::Archived)))?;

        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for stored in closed {
            folders.entry(stored.live.path.parent().unwrap_or(Path::new(""))).or_default().push(stored);
        }
        let (mut stayed, mut missed) = (Vec::new(), Vec::new());
        for (folder, files) in folders {
            let dir = Dir::open(folder, self.control)?;
            for stored in files {
                let then_session = |gone| Ok(gone && remove_unchanged(&dir, stored.live, self.control)?);
                let mut companions = Vec::new();
                match self.remove_companions(stored.live, &mut companions).and_then(then_session) {
                    Ok(true) => {
                        report.removed += 1;
                        continue;
                    }
                    Ok(false) => report.skipped.push(changed(stored.live)),
                    Err(error) => report.failed.push(Failure { id: stored.live.key(), error }),
                }
                stayed.push(stored);
                missed.append(&mut companions);
            }
            // The folder stays, however empty: a running Pi fails without it.
            dir.sync()?;
        }
        stayed.retain(|stored| stored.live.path.exists());
        lock.record(root, stayed.iter().filter_map(|stored| change(stored, State::Restored)))?;
        self.return_companions(missed, &mut report.failed)
    }
}

/// Removes the file of `live`, unless it has changed. Says whether it is gone.
pub fn remove_unchanged(dir: &Dir, live: &Session, control: &Control) -> Result<bool> {
    let Some(file) = open_unchanged(live, control)? else { return Ok(false) };
    let name = live.path.file_name().unwrap_or_default();
    dir.remove_file(name)?;
    // No system call removes a file only if it is unchanged. What came in between is still there through this handle.
    if file.size()? == live.size {
        return Ok(true);
    }
    put_back(&file, dir, name.as_ref(), control)?;
    Ok(false)
}

fn put_back(removed: &File, dir: &Dir, name: &Path, control: &Control) -> Result<()> {
    let fragment = pwarc_core::fs::optional(dir.open_file(name))?;
    let modified = removed.stat()?.modified;
    Target { dir, name, control }.write(&mut whole_file(removed)?, Some(modified), fragment.as_ref())
}
