//! The two decisions that are the user's: resolving a conflict, and undoing a deletion.

use std::collections::HashSet;
use std::fmt::Display;

use super::decide::{Decision, LostEntries, decide};
use super::job::Job;
use super::load::{Buffers, Inputs};
use super::outcome::Outcome;
use super::planner::Planner;
use super::sides::{Side, Sides};
use super::stage::Stage;
use super::unexplained::unexplained_change;
use crate::config::SameIdConflict;
use crate::disk::backups::ALTERED;
use crate::disk::conflicts::{ConflictKind, ConflictRecord, Snapshot};
use crate::disk::tombstones::{Tombstone, restore_mark};
use crate::disk::transaction::Transaction;
use crate::error::{Error, Hint, Result};
use crate::merge::{Baseline, Hash, Merge, Session};
use crate::options::Resolution;
use crate::report::{Action, Level};

const SYNC_FIRST: &str = "sync, and resolve the record that this machine then has";

impl Planner<'_> {
    /// Stages the `resolution` of the conflict `record`.
    pub(super) fn resolve(
        &self,
        job: &Job<'_>,
        record: &ConflictRecord,
        resolution: Resolution,
        transaction: &Transaction<'_>,
    ) -> Result<Outcome> {
        let mut buffers = Buffers::default();
        let inputs = self.load(job, &mut buffers)?;
        let sides = self.sides(job, &inputs);
        let stage = Stage::new(self, job, &inputs, &sides, transaction);
        if stage.snapshot_digests()? != record.snapshots[..2] {
            return Err(Error::refused(format_args!("{} is not as this conflict found it; {SYNC_FIRST}", job.name)));
        }
        let recorded_here = job.row.and_then(|row| row.conflict.as_ref()) == Some(&record.id());
        if !recorded_here {
            // Only the machine that lost the entries has the baseline that says which they are.
            if record.kind == ConflictKind::Missing && resolution == Resolution::Local {
                let reason = "it is another machine's file that has lost entries; resolve the conflict there";
                return Err(Error::refused(format_args!("{}: {reason}, or {SYNC_FIRST}", job.name)));
            }
            stage.remove_conflict(&record.id())?;
        }
        if record.kind != ConflictKind::Missing {
            return done_now(stage.apply_chosen(self.resolved(job, record, resolution, &inputs, &sides)?)?);
        }
        // This is an ordinary sync in which one question has been answered, so earlier deletions stay in force.
        let lost = if resolution == Resolution::Local { LostEntries::Deleted } else { LostEntries::Wanted };
        match decide(&self.context.syncer.config, job, &inputs, &sides, lost) {
            Decision::Conflict(_, reason) => Err(Error::refused(format_args!("{}: {reason}", job.name))),
            decision => done_now(stage.apply_synced(decision)?),
        }
    }

    /// The decision that `resolution` stands for. The `sides` are known to equal the record's snapshots.
    fn resolved<'a>(
        &self,
        job: &Job<'_>,
        record: &ConflictRecord,
        resolution: Resolution,
        inputs: &Inputs<'_>,
        sides: &Sides<'a>,
    ) -> Result<Decision<'a>> {
        let (chosen, other, snapshot) = match resolution {
            Resolution::Local => (&sides.local, &sides.mirror, Snapshot::Local),
            Resolution::Mirror => (&sides.mirror, &sides.local, Snapshot::Mirror),
            Resolution::Merge => return self.merged(record, inputs, sides),
        };
        if record.kind == ConflictKind::Deletion
            && matches!(chosen, Side::Absent)
            && let Some(session) = other.session()
        {
            let restores = job.restores();
            let marks = session.marks().chain(restores.iter().map(restore_mark));
            return Ok(Decision::Delete(Some(Tombstone::of_file(session.id(), marks, HashSet::new()))));
        }
        Ok(Decision::keep(self.version(record, chosen, snapshot)?.clone()))
    }

    /// The merge of both sides, from the baseline that the conflict recorded.
    fn merged<'a>(&self, record: &ConflictRecord, inputs: &Inputs<'_>, sides: &Sides<'a>) -> Result<Decision<'a>> {
        let config = &self.context.syncer.config;
        let ambiguous = |reason: &dyn Display| {
            Error::refused(format_args!("the merge is ambiguous: {reason}")).with_hint(Hint::ChooseSide)
        };
        let local = self.version(record, &sides.local, Snapshot::Local)?;
        let mirror = self.version(record, &sides.mirror, Snapshot::Mirror)?;
        let baseline =
            self.conflicts.snapshot(record, Snapshot::Baseline)?.and_then(|bytes| Baseline::from_bytes(&bytes));
        let baseline =
            baseline.ok_or_else(|| ambiguous(&"this conflict has no common earlier version to merge from"))?;

        let removed = baseline.gaps(local, Some(mirror)).removed;
        let session = Merge::new()
            .with_baseline(&baseline)
            .with_same_id(config.same_id_conflict)
            .without(&removed, config.deletion_conflict)
            .run(local, mirror)
            .map_err(|ambiguity| ambiguous(&ambiguity).with_source(ambiguity))?;
        if config.same_id_conflict == SameIdConflict::Conflict
            && let Some(reason) = unexplained_change(Some(&baseline), &inputs.edits, sides, &session)
        {
            return Err(ambiguous(&reason));
        }
        Ok(Decision::Keep { session, cut: Tombstone::of_entries(local.id(), removed), revived: false })
    }

    /// The session on `side`, provided that the conflict's snapshot of it is intact.
    fn version<'s, 'a>(&self, record: &ConflictRecord, side: &'s Side<'a>, which: Snapshot) -> Result<&'s Session<'a>> {
        self.conflicts.snapshot(record, which)?;
        let name = if which == Snapshot::Local { "local" } else { "mirror" };
        match side {
            Side::Valid { session, .. } => Ok(session),
            Side::Invalid { reason, .. } => {
                Err(Error::refused(format_args!("the {name} version is invalid: {reason}")))
            }
            Side::Absent => Err(Error::refused(format_args!("this conflict has no {name} version"))),
        }
    }

    /// Stages the session of `job` with all the deleted entries that this machine's backups have.
    pub(super) fn undelete(&self, job: &Job<'_>, transaction: &Transaction<'_>) -> Result<Outcome> {
        let mut buffers = Buffers::default();
        let inputs = self.load(job, &mut buffers)?;
        let sides = self.sides(job, &inputs);
        let backups = self.state.removed_copies(&job.name)?;

        let mut session = union_of(&sides)?;
        let mut used = Vec::new();
        let mut problems = Vec::new();
        for (path, bytes) in &backups {
            match self.merge_backup(session.as_ref(), bytes) {
                Ok(fuller) => {
                    session = Some(fuller);
                    used.push((path, bytes));
                }
                Err(error) => problems.push(format!("{} was not used: {error}", self.state.path.join(path).display())),
            }
        }
        let session = session.filter(|_| !used.is_empty()).ok_or_else(|| Error::refused(problems.join("; ")))?;
        for (_, bytes) in &used {
            // A used backup is removed, but it may hold the only copy of a torn line, or of a line before its edit.
            let is_contained =
                |old: Session<'_>| old.skipped_lines().is_empty() && old.compare(&session).changed.is_empty();
            if !Session::parse(bytes).is_ok_and(is_contained) {
                transaction.put_state(&format!("{ALTERED}/{}/{}", job.name, Hash::of(bytes)), bytes)?;
            }
        }

        let stage = Stage::new(self, job, &inputs, &sides, transaction);
        let mut outcome = done_now(stage.apply_chosen(Decision::keep(session))?)?;
        outcome.notes.extend(problems.into_iter().map(|text| Level::Warning.note(text)));
        outcome.action = outcome.action.and(Some(Action::Restore));
        outcome.used_backups = used.into_iter().map(|(path, _)| path.clone()).collect();
        Ok(outcome)
    }

    /// `session` with the entries that only `backup` has.
    fn merge_backup<'a>(&self, session: Option<&Session<'a>>, backup: &'a [u8]) -> Result<Session<'a>> {
        let Side::Valid { session: backup, .. } = self.mirror_side(backup) else {
            return Err(Error::refused("it is not a whole session"));
        };
        let Some(session) = session else { return Ok(backup) };
        // With the backup as the baseline, an entry that has been edited since keeps its edit.
        Merge::new().with_baseline(&Baseline::of(&backup)).run(&backup, session).map_err(Error::refused)
    }
}

/// Turns a deferral into an error. A sync may put work off, but what the user asks for is done now or refused.
fn done_now(outcome: Outcome) -> Result<Outcome> {
    match (outcome.action, outcome.notes.last()) {
        (Some(Action::Defer), Some(note)) => Err(Error::refused(&note.text)),
        _ => Ok(outcome),
    }
}

/// All that the two sides hold now.
fn union_of<'a>(sides: &Sides<'a>) -> Result<Option<Session<'a>>> {
    let refuse = |reason: &dyn Display| Error::refused(format_args!("{reason}; sync and resolve that first"));
    match (&sides.local, &sides.mirror) {
        (Side::Invalid { reason, .. }, _) | (_, Side::Invalid { reason, .. }) => Err(refuse(reason)),
        (Side::Valid { session: local, .. }, Side::Valid { session: mirror, .. }) => {
            Merge::new().run(local, mirror).map(Some).map_err(|ambiguity| refuse(&ambiguity))
        }
        _ => Ok(sides.sessions().next().cloned()),
    }
}
