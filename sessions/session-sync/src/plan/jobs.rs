//! Pairs the two listings with the index, and tells from metadata alone which sessions need a closer look.

use std::collections::BTreeSet;
use std::sync::Arc;

use archive_record::State;
use pwarc_core::fs::{Stamp, Stat};

use super::folder::Place;
use super::identity::{case_clashes, match_identities};
use super::job::Job;
use super::listing::{Head, Listing};
use super::outcome::{Outcome, Plan};
use super::planner::Planner;
use crate::disk::state::Row;
use crate::error::{Error, Result};
use crate::merge::Hash;

impl Planner<'_> {
    /// A job for each session that either side or the index has, and for each of `extra`. A session that must be left
    /// alone gets a note in `plan` instead.
    pub(super) fn jobs(&self, extra: &BTreeSet<String>, plan: &mut Plan) -> Result<Vec<Job<'_>>> {
        let mut mirror = Listing::of(self.mirror_dir.as_ref())?;
        plan.notes.append(&mut mirror.notes);
        let mut names: BTreeSet<_> = self.folder.sessions_of(&self.project.name).cloned().collect();
        if self.takes_strays {
            names.extend(self.folder.strays().cloned());
        }
        names.extend(mirror.files.keys().chain(self.index.files.keys()).chain(extra).cloned());
        let names = Arc::new(names);
        let exists = |name: &&String| self.folder.files.contains_key(*name) || mirror.files.contains_key(*name);
        let clashes = case_clashes(names.iter().filter(exists));

        let mut jobs = Vec::with_capacity(names.len());
        for name in names.iter() {
            if self.folder.blocked.contains(name) || mirror.blocked.contains(name) {
                continue;
            }
            let other_owner =
                self.folder.owner(name).filter(|owner| owner.belongs_here && owner.project != self.project.name);
            let job = if let Some(owner) = other_owner {
                Err(Error::refused(format_args!("the local file is of {}", owner.project)))
            } else if let Some(other) = clashes.get(&**name) {
                Err(Error::refused(format_args!("{other} differs from it only in case; rename one")))
            } else {
                self.job(name, mirror.files.get(name).copied(), &names)
            };
            match job {
                Ok(job) => jobs.push(job),
                Err(error) => plan.leave_out(name, error)?,
            }
        }
        match_identities(self.folder, &mut jobs);
        self.explain_missing(jobs, plan)
    }

    fn job(&self, name: &str, mirror: Option<Stat>, siblings: &Arc<BTreeSet<String>>) -> Result<Job<'_>> {
        let row = self.index.files.get(name);
        let local = self.folder.files.get(name).cloned();
        let restored_here = match &local {
            Some(Place::Live(stat)) => self.new_restore(name, stat, row),
            _ => None,
        };
        Ok(Job {
            name: name.to_owned(),
            local,
            mirror,
            row,
            records: self.records.of(name),
            mirror_id: self.mirror_id(name, mirror, row)?,
            duplicate: None,
            cloud_copies: Vec::new(),
            restored_here,
            deleted_here: false,
            held_back: None,
            cut_confirmed: self.context.refers_to(self.context.options.confirm_cut.as_deref(), self.project, name),
            siblings: siblings.clone(),
        })
    }

    /// The session id of the mirror's file, which is read only if it has changed since the last sync.
    fn mirror_id(&self, name: &str, stat: Option<Stat>, row: Option<&Row>) -> Result<Option<String>> {
        let Some((dir, stat)) = self.mirror_dir.as_ref().zip(stat) else { return Ok(None) };
        match row.filter(|row| row.mirror == Some(Stamp::of(&stat))) {
            Some(row) => Ok(row.id.clone()),
            None => Ok(Head::read(dir, name, &stat)?.map(|head| head.id)),
        }
    }

    /// The id of the restore that put the live file `name` in place, unless a sync has dealt with that already.
    fn new_restore(&self, name: &str, live: &Stat, row: Option<&Row>) -> Option<Hash> {
        let recorded = self.context.archive_record.as_ref()?.get_in(&self.folder.path, name)?;
        let was_archived = row.is_some_and(|row| row.archived.is_some());
        let restored = if recorded.state == State::Restored {
            // A sync also writes this state, for a session that came back because another machine continued it. That is
            // no restore, and shows in a file that was synced at a greater length than the archived copy has.
            let synced_len = row.and_then(|row| row.local).map_or(0, |stamp| stamp.file_len());
            let was_continued = synced_len > recorded.size && live.len >= synced_len;
            !was_continued
        } else {
            // Another program has put the archived copy back without writing the record.
            was_archived && live.len == recorded.size
        };
        if !restored {
            return None;
        }
        let id = Hash::of(format!("{} {}", recorded.number, recorded.sha256).as_bytes());
        (was_archived || row.is_none_or(|row| !row.restores.contains(&id))).then_some(id)
    }

    /// The outcome of `job`, if metadata shows that nothing has happened to it.
    pub(super) fn unchanged(&self, job: &Job<'_>) -> Option<Outcome> {
        let row = job.row.filter(|row| !row.pending)?;
        let now = job.current_row();
        // Pi only appends, so a session that was archived at the length it was synced at has nothing new.
        let archived_as_synced = match (&job.local, row.local) {
            (Some(Place::Archived(recorded)), Some(synced)) => {
                recorded.size == synced.file_len() && row.conflict.is_none()
            }
            _ => false,
        };
        let same_here = archived_as_synced || (row.local == now.local && row.archived == now.archived);
        let same_in_mirror = row.mirror == now.mirror
            && row.tombstones == now.tombstones
            && row.restores == job.records.restores
            && job.cloud_copies.is_empty();
        let user_acted = job.cut_confirmed || job.deleted_here || job.restored_here.is_some();
        if !same_here || !same_in_mirror || user_acted {
            return None;
        }
        let mut outcome = Outcome::new(&job.name, Some(now));
        if let Some(id) = &row.conflict {
            outcome.report_conflict(id, &self.conflicts.record(id).ok()?);
        }
        Some(outcome)
    }
}
