//! The two decisions that are the user's: resolving a conflict, and undoing a deletion.

use std::collections::HashSet;

use super::decide::{Decision, Missing, decide, entry_tombstone, file_tombstone};
use super::jobs::Job;
use super::load::Buffers;
use super::sides::{Side, Sides};
use super::stage::Stage;
use super::{Outcome, Shard, Task};
use crate::disk::backups::ALTERED;
use crate::disk::conflicts::{Record, SNAPSHOTS};
use crate::disk::transaction::Transaction;
use crate::error::{Error, Result};
use crate::merge::{Baseline, Hash, Merge, Session};
use crate::{Action, ConflictKind, Level};

/// How to settle a conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resolution {
    /// Take this machine's version. If that is a deletion, delete.
    Local,
    /// Take the mirror's version. If that is a deletion, delete.
    External,
    /// Merge the two with the baseline of that moment, under today's `sameIdConflict`.
    Merge,
}

impl Shard<'_> {
    /// Stages `task` for the session of `job`.
    pub(super) fn repair(&self, job: &Job<'_>, task: &Task, transaction: &Transaction<'_>) -> Result<Outcome> {
        let mut buffers = Buffers::default();
        let inputs = self.load(job, &mut buffers)?;
        let sides = self.sides(job, &inputs);
        let mut stage = Stage::new(self, job, &inputs, &sides, transaction);
        let (mut spent_backups, mut notes) = (Vec::new(), Vec::new());
        let backups;
        let decision = if let Task::Resolve(record, resolution) = task {
            let next = "sync, and resolve the record that this machine then has";
            if stage.snapshot_digests()? != record.snapshots[..2] {
                return Err(Error::refused(format_args!("{} is not as this conflict found it; {next}", job.name)));
            }
            if job.row.and_then(|row| row.conflict.as_ref()) != Some(&record.id()) {
                // Only the baseline of the machine that lost the entries says which they are.
                if (record.kind, *resolution) == (ConflictKind::Missing, Resolution::Local) {
                    let why = "it is another machine's file that has lost entries; resolve the conflict there";
                    return Err(Error::refused(format_args!("{}: {why}, or {next}", job.name)));
                }
                stage.retire_conflict(&record.id())?;
            }
            if record.kind == ConflictKind::Missing {
                // An answer to one question, and no new start: earlier deletions stay in force.
                let missing = if *resolution == Resolution::Local { Missing::Deleted } else { Missing::Wanted };
                return match decide(&self.context.syncer.config, job, &inputs, &sides, missing) {
                    Decision::Conflict(_, why) => Err(Error::refused(format_args!("{}: {why}", job.name))),
                    decision => not_deferred(stage.run_ordinary(decision)?),
                };
            }
            self.resolved(record, *resolution, &sides)?
        } else {
            backups = self.state.removed_copies(&job.name)?;
            let mut session = live(&sides)?;
            for (path, bytes) in &backups {
                match self.with_backup(session.as_ref(), bytes) {
                    Ok(fuller) => {
                        session = Some(fuller);
                        spent_backups.push(path.clone());
                    }
                    Err(error) => notes.push(format!("{} was not used: {error}", self.state.path.join(path).display())),
                }
            }
            let session = session.filter(|_| !spent_backups.is_empty());
            let session = session.ok_or_else(|| Error::refused(notes.join("; ")))?;
            // A spent backup may hold the only copy of a torn line, or of an entry as it was before an edit.
            for (_, bytes) in backups.iter().filter(|(path, _)| spent_backups.contains(path)) {
                if !Session::parse(bytes).is_ok_and(|old| old.skipped_lines().is_empty() && !old.losses_in(&session).1)
                {
                    transaction.keep(&format!("{ALTERED}/{}/{}", job.name, Hash::of(bytes)), bytes)?;
                }
            }
            Decision::Keep(session, None)
        };
        let (Decision::Keep(_, tombstone) | Decision::Delete(tombstone)) = &decision else {
            return Err(Error::refused("there is nothing to do"));
        };
        stage.clear_tombstones(tombstone.as_ref())?;
        let mut outcome = not_deferred(stage.run(decision)?)?;
        outcome.notes.extend(notes.into_iter().map(|text| Level::Warning.note(text)));
        let action = outcome.action.map(|action| if spent_backups.is_empty() { action } else { Action::Restore });
        Ok(Outcome { action, spent_backups, ..outcome })
    }

    /// The decision that `resolution` stands for. The live `sides` are known to equal the record's snapshots.
    fn resolved<'a>(&self, record: &Record, resolution: Resolution, sides: &Sides<'a>) -> Result<Decision<'a>> {
        let archived = |which: usize| {
            let (side, name) = ([&sides.local, &sides.external][which], SNAPSHOTS[which]);
            self.conflicts.snapshot(record, which)?;
            match side {
                Side::Valid { session, .. } => Ok(session),
                Side::Invalid { reason, .. } => {
                    Err(Error::refused(format_args!("the {name} version is invalid: {reason}")))
                }
                Side::Absent => Err(Error::refused(format_args!("this conflict has no {name} version"))),
            }
        };
        let deletion = |session: &Session<'_>| {
            let marks = [&sides.local, &sides.external].into_iter().filter_map(Side::session).flat_map(Session::marks);
            Decision::Delete(Some(file_tombstone(session.id(), marks, HashSet::new())))
        };
        match (resolution, &sides.local, &sides.external) {
            (Resolution::Local, Side::Absent, Side::Valid { session, .. })
            | (Resolution::External, Side::Valid { session, .. }, Side::Absent)
                if record.kind == ConflictKind::Deletion =>
            {
                Ok(deletion(session))
            }
            (Resolution::Local, ..) => Ok(Decision::Keep(archived(0)?.clone(), None)),
            (Resolution::External, ..) => Ok(Decision::Keep(archived(1)?.clone(), None)),
            (Resolution::Merge, ..) => {
                let (local, external) = (archived(0)?, archived(1)?);
                let choose = "choose --local or --external";
                let baseline = self.conflicts.snapshot(record, 2)?.and_then(|bytes| Baseline::from_bytes(&bytes));
                let baseline = baseline.ok_or_else(|| {
                    Error::refused(format_args!("this conflict has no baseline to merge from; {choose}"))
                })?;
                let (config, marks) = (&self.context.syncer.config, baseline.gaps(local, Some(external)).removed);
                let merge = Merge::new().with_baseline(&baseline).with_same_id(config.same_id_conflict);
                let merged = (merge.without(&marks, config.deletion_conflict).run(local, external))
                    .map_err(|why| Error::refused(format_args!("the merge is ambiguous: {why}; {choose}")))?;
                Ok(Decision::Keep(merged, entry_tombstone(local.id(), marks)))
            }
        }
    }

    /// `session` with the entries that only `backup` has.
    fn with_backup<'a>(&self, session: Option<&Session<'a>>, backup: &'a [u8]) -> Result<Session<'a>> {
        match (self.external_side(backup), session) {
            (Side::Valid { session: backup, .. }, None) => Ok(backup),
            // As the baseline, the backup loses wherever an entry has been edited since.
            (Side::Valid { session: backup, .. }, Some(session)) => {
                Merge::new().with_baseline(&Baseline::of(&backup)).run(&backup, session).map_err(Error::refused)
            }
            _ => Err(Error::refused("it is not a whole session")),
        }
    }
}

/// A sync may put work off, but what the user asks for is done now or refused.
fn not_deferred(outcome: Outcome) -> Result<Outcome> {
    match (outcome.action, outcome.notes.last()) {
        (Some(Action::Defer), Some(note)) => Err(Error::refused(format_args!("{}; close it and try again", note.text))),
        _ => Ok(outcome),
    }
}

/// All that the two sides hold now.
fn live<'a>(sides: &Sides<'a>) -> Result<Option<Session<'a>>> {
    let first = |why: &dyn std::fmt::Display| Error::refused(format_args!("{why}; sync and resolve that first"));
    match (&sides.local, &sides.external) {
        (Side::Invalid { reason, .. }, _) | (_, Side::Invalid { reason, .. }) => Err(first(reason)),
        (Side::Valid { session: local, .. }, Side::Valid { session: external, .. }) => {
            Merge::new().run(local, external).map(Some).map_err(|why| first(&why))
        }
        (local, external) => Ok(local.session().or(external.session()).cloned()),
    }
}
