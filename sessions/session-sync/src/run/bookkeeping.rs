//! What this machine writes down after a project's plan has been applied.

use std::collections::BTreeMap;

use archive_record::{Change, LocalLock, Recorded, State};
use pwarc_core::fs::{Dir, Stamp};

use crate::disk::state::{Index, ProjectState};
use crate::error::Result;
use crate::merge::Session;
use crate::plan::{Context, Folder, Plan};
use crate::prune::Backups;
use crate::report::{Level, Note};
use crate::syncer::Project;

pub(super) struct Bookkeeping<'a> {
    pub context: &'a Context<'a>,
    pub project: &'a Project,
    pub folder: &'a Folder,
    pub state: &'a ProjectState,
    pub index: Index,
}

impl Bookkeeping<'_> {
    /// Updates the index and the archive record, and removes old backups. The files are synced by now, so a failure is
    /// only a warning.
    pub fn finish(mut self, plan: &Plan, lock: Option<&mut LocalLock>, had_journal: bool) -> Vec<Note> {
        if let Err(error) = self.update_index(plan) {
            let text = format!("the files are synced, but the next sync must compare them again: {error}");
            return vec![Level::Warning.note(text)];
        }
        let mut errors = Vec::new();
        if let Some(lock) = lock {
            errors.extend(self.update_archive_record(plan, lock).err());
        }
        // The journal of an unfinished sync may name old backups, so they stay for now.
        if !had_journal {
            let mirror = &self.context.mirror;
            let backups = Backups { mirror, project: &self.project.name, state: self.state, index: &self.index };
            errors.extend(backups.expire().err());
        }
        let warn = |error| Level::Warning.note(format_args!("the next sync will try this again: {error}"));
        errors.into_iter().map(warn).collect()
    }

    fn update_index(&mut self, plan: &Plan) -> Result<()> {
        let files = &self.index.files;
        let outcomes = plan.outcomes.iter();
        let changed: Vec<_> = outcomes
            .filter(|outcome| outcome.writes_a_file() || outcome.row.as_ref() != files.get(&outcome.file))
            .collect();
        if changed.is_empty() {
            return Ok(());
        }
        let local_dir = Folder::open(self.context.syncer, &self.folder.path)?;
        let mirror_dir = self.context.mirror.folder(&self.project.name)?;
        for outcome in changed {
            let Some(mut row) = outcome.row.clone() else {
                self.index.files.remove(&outcome.file);
                continue;
            };
            if let Some(staged) = outcome.staged_local {
                row.local = final_stamp(local_dir.as_ref(), &outcome.file, staged)?;
                row.pending |= row.local.is_none();
                if let Some((stamp, id)) = row.local.zip(row.id.as_ref()) {
                    self.folder.note_written(&outcome.file, stamp, id, &self.project.cwd);
                }
            }
            if let Some(staged) = outcome.staged_mirror {
                row.mirror = final_stamp(mirror_dir.as_ref(), &outcome.file, staged)?;
                row.pending |= row.mirror.is_none();
            }
            self.index.files.insert(outcome.file.clone(), row);
        }
        // Pi never syncs its folder to the disk. If a power cut lost a name that the index has, that would look like a
        // deletion.
        local_dir.iter().try_for_each(Dir::sync)?;
        self.state.save(&self.index)?;
        for path in plan.outcomes.iter().flat_map(|outcome| &outcome.used_backups) {
            self.state.create()?.remove_file(path)?;
        }
        Ok(())
    }

    /// Records the sessions that another program has archived, and those that have come back from an archive.
    fn update_archive_record(&self, plan: &Plan, lock: &mut LocalLock) -> Result<()> {
        let mut by_store = BTreeMap::<_, Vec<_>>::new();
        for (name, copy) in &plan.found_in_store {
            let state = if self.has_come_back(name, copy)? { State::Restored } else { State::Archived };
            by_store.entry(&copy.store).or_default().push((self.folder.path.join(name), state, copy));
        }
        for (name, recorded) in
            self.context.archive_record.iter().flat_map(|record| record.in_folder(&self.folder.path))
        {
            if recorded.state != State::Restored && self.has_come_back(name, recorded)? {
                let path = self.folder.path.join(name);
                by_store.entry(&recorded.store).or_default().push((path, State::Restored, recorded));
            }
        }
        for (store, files) in by_store {
            let changes = files.iter().map(|(path, state, copy)| Change {
                path,
                state: *state,
                sha256: copy.sha256,
                size: copy.size,
            });
            lock.record(store, changes)?;
        }
        Ok(())
    }

    /// Whether an archived session is a live, synced file again and has been continued. Removing it is then a deletion.
    ///
    /// A file with nothing new does not count. The archive record serves every sessions root, so the file may be a
    /// second root's copy, and the first root would then take its archiving for a deletion.
    fn has_come_back(&self, name: &str, archived: &Recorded) -> Result<bool> {
        let Some(row) = self.index.files.get(name).filter(|row| row.is_settled()) else { return Ok(false) };
        let has_grown = row.local.is_some_and(|stamp| stamp.file_len() > archived.size);
        // The row can be out of date if the sync had to leave this session alone, so check that the file is there.
        let Some(baseline) = row.baseline.as_ref().filter(|_| has_grown && self.folder.has_file(name)) else {
            return Ok(false);
        };
        // A longer path in the header also makes the file grow, so compare the entries if the copy can be read.
        let baseline = self.state.baseline(name, baseline)?;
        let bytes = self.context.syncer.archives.read(&self.folder.path.join(name), archived);
        let bytes = bytes.ok().flatten().unwrap_or_default();
        Ok(!Session::parse(&bytes).is_ok_and(|old| old.marks().eq(baseline.marks().iter().copied())))
    }
}

/// The stamp of a published file, or `None` if someone has written to it since it was `staged`.
fn final_stamp(dir: Option<&Dir>, name: &str, staged: Stamp) -> Result<Option<Stamp>> {
    let stat = dir.map_or(Ok(None), |dir| dir.stat(name))?;
    Ok(stat.filter(|stat| staged.moved_to(stat)).as_ref().map(Stamp::of))
}
