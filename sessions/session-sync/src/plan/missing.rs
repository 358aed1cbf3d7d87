//! Sessions that this machine had at its last sync and has no more. Each was archived, deleted, or lost by accident.

use std::time::SystemTime;

use archive_record::{Recorded, State};

use super::folder::Place;
use super::job::Job;
use super::outcome::Plan;
use super::planner::Planner;
use crate::error::{Hint, Result};
use crate::report::Level;

/// For how many seconds a deletion can still be confirmed after its session was brought back.
const CONFIRMABLE_FOR: u64 = 24 * 60 * 60;

impl Planner<'_> {
    /// Decides why each missing session is missing, and drops the jobs of those that have to wait.
    pub(super) fn explain_missing<'j>(&self, jobs: Vec<Job<'j>>, plan: &mut Plan) -> Result<Vec<Job<'j>>> {
        let mut kept = Vec::with_capacity(jobs.len());
        for mut job in jobs {
            if job.local.is_none() && (job.has_baseline() || job.was_archived()) {
                if self.context.archive_record.is_none() || job.duplicate.is_some() {
                    continue;
                }
                match self.copy_in_store(&job) {
                    Ok(None) => {}
                    Ok(Some(copy)) => {
                        plan.found_in_store.push((job.name.clone(), copy.clone()));
                        job.local = Some(Place::Archived(copy));
                    }
                    Err(error) => {
                        plan.leave_out(&job.name, error.context("it is missing, and may be archived"))?;
                        continue;
                    }
                }
            }
            kept.push(job);
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        if kept.iter().any(looks_deleted) {
            self.delete_or_hold_back(&mut kept, now, plan);
        } else {
            self.revisit_held_back(&mut kept, now);
        }
        Ok(kept)
    }

    /// The copy that a store has of a missing session, although the archive record does not list it as archived.
    fn copy_in_store(&self, job: &Job<'_>) -> Result<Option<Recorded>> {
        let copy = self.context.syncer.archives.largest_copy(&job.name)?;
        // A session that was restored and then continued leaves its old copy in the store. That is no new archiving.
        let synced_size = job.row.and_then(|row| row.local).map_or(0, |stamp| stamp.file_len());
        let recorded = self.context.recorded(&self.folder.path.join(&job.name));
        let restored = recorded.filter(|recorded| recorded.state == State::Restored);
        let is_left_over =
            |copy: &Recorded| restored.is_some_and(|restored| copy.size <= restored.size) && copy.size < synced_size;
        Ok(copy.filter(|copy| !is_left_over(copy)))
    }

    /// Marks the missing sessions as deleted, unless that would be a guess. They then come back from the mirror.
    fn delete_or_hold_back(&self, jobs: &mut [Job<'_>], now: u64, plan: &mut Plan) {
        let doubt = self.doubt(jobs).filter(|_| !self.context.options.confirm_deletions);
        let mut coming_back = 0;
        for job in jobs.iter_mut().filter(|job| looks_deleted(job)) {
            job.deleted_here = doubt.is_none();
            if doubt.is_some() && job.mirror.is_some() {
                job.held_back = Some(now);
                coming_back += 1;
            }
        }
        if let Some(doubt) = doubt.filter(|_| coming_back > 0) {
            let sessions = if coming_back == 1 { "1 session".to_owned() } else { format!("{coming_back} sessions") };
            let text = format!(
                "{} has lost {sessions}. That may be an accident ({doubt}), so nothing is deleted and the mirror's copies \
                 come back",
                self.folder.path.display()
            );
            plan.notes.push(Level::Warning.note(text).with_hint(Hint::ConfirmDeletions));
        }
    }

    /// Why the missing sessions may not have been deleted on purpose.
    fn doubt(&self, jobs: &[Job<'_>]) -> Option<&'static str> {
        let in_other_projects = self.context.other_projects_have_losses(self.project);
        let is_deleted_already = |job: &Job<'_>| job.mirror.is_none() && !job.records.tombstones.is_empty();
        let missing: Vec<_> = jobs.iter().filter(|job| looks_deleted(job) && !is_deleted_already(job)).collect();
        let is_still_held_back =
            |job: &&Job<'_>| job.row.is_some_and(|row| row.held_back.is_some() && row.local.is_none());
        if missing.len() > 1 || in_other_projects || missing.iter().any(is_still_held_back) {
            Some("several are missing at once")
        } else if !jobs.iter().any(|job| job.is_live() && job.has_baseline()) {
            Some("no synced session is left")
        } else if jobs.iter().any(looks_put_back) {
            Some("the other files look like a copy that was put back")
        } else {
            None
        }
    }

    /// Decides which of the sessions that an earlier sync brought back can still be deleted by a confirmation, and
    /// deletes them if this sync has one.
    fn revisit_held_back(&self, jobs: &mut [Job<'_>], now: u64) {
        for job in jobs {
            let Some(row) = job.row.filter(|row| row.held_back.is_some()) else { continue };
            let is_untouched = job.is_live() && job.local_stamp() == row.local;
            let is_recent = row.held_back.is_some_and(|since| now.abs_diff(since) < CONFIRMABLE_FOR);
            // If another project has lost sessions since, this confirmation and any later one are meant for those.
            if is_untouched && is_recent && !self.context.other_projects_have_losses(self.project) {
                job.held_back = row.held_back;
                job.deleted_here = self.context.options.confirm_deletions;
            }
        }
    }
}

/// Whether a synced session's file is gone for no reason that this machine knows of.
fn looks_deleted(job: &Job<'_>) -> bool {
    // Removing the local file of a conflict only chooses the mirror's version.
    let was_in_conflict = job.row.is_some_and(|row| row.conflict.is_some() && row.local.is_some());
    job.local.is_none() && job.has_baseline() && !job.was_archived() && !was_in_conflict
}

/// Whether a synced file has changed without growing. Pi only appends, so something else has rewritten it.
fn looks_put_back(job: &Job<'_>) -> bool {
    let Some((synced, now)) = job.row.and_then(|row| row.local).zip(job.local_stamp()) else { return false };
    now != synced && now.file_len() <= synced.file_len() && !job.cut_confirmed
}
