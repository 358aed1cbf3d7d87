//! Decides what should become of one session, without reading or writing any file.

use std::collections::HashSet;
use std::fmt::Display;

use super::job::Job;
use super::listing::and_more;
use super::load::Inputs;
use super::sides::{Side, Sides};
use super::unexplained::unexplained_change;
use crate::config::{Config, DeletionConflict, Initialize};
use crate::disk::conflicts::ConflictKind;
use crate::disk::tombstones::{Target, Tombstone, restore_mark};
use crate::merge::{Gaps, Mark, Merge, Session};

pub(super) enum Decision<'a> {
    /// Both sides should hold this session.
    Keep {
        session: Session<'a>,
        /// The tombstone for the entries that the user removed from the local file.
        cut: Option<Tombstone>,
        /// Whether a restore from an archive has overruled the deletion of the file.
        revived: bool,
    },
    /// Neither side should have it. The tombstone is for what the existing ones do not cover.
    Delete(Option<Tombstone>),
    Conflict(ConflictKind, String),
    /// Neither side has it, and there is nothing to tell the other machines.
    Forget,
}

impl<'a> Decision<'a> {
    pub fn keep(session: Session<'a>) -> Self {
        Self::Keep { session, cut: None, revived: false }
    }

    fn conflict(kind: ConflictKind, reason: impl Display) -> Self {
        Self::Conflict(kind, reason.to_string())
    }
}

/// What the user has said of the entries that the local file has lost since the last sync.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LostEntries {
    Unexplained,
    Deleted,
    Wanted,
}

pub(super) fn decide<'a>(
    config: &Config,
    job: &Job<'_>,
    inputs: &Inputs<'_>,
    sides: &Sides<'a>,
    lost: LostEntries,
) -> Decision<'a> {
    if let Some(reason) = invalid_side(sides) {
        return Decision::conflict(ConflictKind::Invalid, reason);
    }
    let Some(id) = sides.sessions().next().map(Session::id) else { return gone_from_both_sides(job, inputs) };
    if let Some(other) = &job.duplicate {
        let reason = format_args!("{other} has the same session id; remove one of the two, or resolve to keep both");
        return Decision::conflict(ConflictKind::Identity, reason);
    }
    if sides.sessions().any(|session| session.id() != id) {
        return Decision::conflict(ConflictKind::Identity, "the local file and the mirror's are different sessions");
    }

    let tombstones: Vec<_> = inputs.tombstones.iter().filter(|tombstone| tombstone.session == id).collect();
    let deletion = FileDeletion::find(job, inputs, &tombstones);
    let revived = deletion.as_ref().is_some_and(|deletion| deletion.predates_a_restore(job));
    let deletion = deletion.filter(|_| !revived);
    if let Some(decision) = deletion.and_then(|deletion| deletion.decide(config.deletion_conflict, job, id, sides)) {
        return decision;
    }

    let of_entries = tombstones.iter().filter(|tombstone| tombstone.target == Target::Entries);
    let mut deleted: Vec<_> = of_entries.flat_map(|tombstone| &tombstone.marks).copied().collect();
    let Gaps { removed, doubtful } = gaps(job, inputs, sides, lost, &deleted);
    deleted.extend(&removed);
    let session = match merge(config, inputs, sides, &deleted) {
        Ok(session) => session,
        Err(reason) => return Decision::conflict(ConflictKind::Diverged, reason),
    };
    if let Some(reason) = unexplained_change(inputs.baseline.as_ref(), &inputs.edits, sides, &session) {
        return Decision::conflict(ConflictKind::Diverged, reason);
    }
    if let Some((first, others)) = doubtful.split_first() {
        let entries = format!("entry {}{}", first.id, and_more(others.len()));
        let reason =
            format_args!("the local file has lost {entries}, by an edit or because another copy was put over it");
        return Decision::conflict(ConflictKind::Missing, reason);
    }
    Decision::Keep { session, cut: Tombstone::of_entries(id, removed), revived }
}

/// What is wrong with a side that is no valid session. An empty file does not count if the other side can replace it.
fn invalid_side(sides: &Sides<'_>) -> Option<String> {
    let has_valid_side = sides.sessions().next().is_some();
    [(&sides.local, "local file"), (&sides.mirror, "mirror's file")].into_iter().find_map(|(side, place)| match side {
        Side::Invalid { reason, empty, .. } if !(*empty && has_valid_side) => Some(format!("{place}: {reason}")),
        _ => None,
    })
}

/// The session that both sides should have, without the `deleted` entries; or the reason why there is none.
fn merge<'a>(config: &Config, inputs: &Inputs<'_>, sides: &Sides<'a>, deleted: &[Mark]) -> Result<Session<'a>, String> {
    let merge = Merge::new()
        .with_baseline(inputs.baseline.as_ref())
        .with_same_id(config.same_id_conflict)
        .without(deleted, config.deletion_conflict);
    let merged = match (sides.local.session(), sides.mirror.session()) {
        (Some(local), Some(mirror)) if !local.same_as(mirror) => match config.initialize {
            _ if inputs.baseline.is_some() => merge.run(local, mirror),
            Initialize::Merge => merge.run(local, mirror),
            Initialize::LocalWins => merge.drop_deleted(local.clone()),
            Initialize::MirrorWins => merge.drop_deleted(mirror.clone()),
            Initialize::Abort => {
                return Err(
                    "the files differ, this machine has never synced them, and the setting initialize is abort".into(),
                );
            }
        },
        (_, Some(only)) | (Some(only), None) => merge.drop_deleted(only.clone()),
        (None, None) => return Err("neither side has the session".into()),
    };
    merged.map_err(|ambiguity| ambiguity.to_string())
}

/// What the local file has lost since the last sync, apart from the entries that are `deleted` already.
fn gaps(job: &Job<'_>, inputs: &Inputs<'_>, sides: &Sides<'_>, lost: LostEntries, deleted: &[Mark]) -> Gaps {
    // A file that was repaired, or that has come out of an archive, may lack entries that nobody deleted.
    let Side::Valid { session: local, needs_rewrite: false } = &sides.local else { return Gaps::default() };
    if !job.is_live() || job.was_archived() {
        return Gaps::default();
    }
    let Some(baseline) = &inputs.baseline else { return Gaps::default() };
    let mut gaps = match lost {
        LostEntries::Deleted => Gaps { removed: baseline.missing_from(local), doubtful: Vec::new() },
        LostEntries::Unexplained => baseline.gaps(local, sides.mirror.session()),
        LostEntries::Wanted => Gaps::default(),
    };
    let deleted: HashSet<_> = deleted.iter().collect();
    gaps.doubtful.retain(|mark| !deleted.contains(mark));
    // A doubtful entry may descend from a removed one, so the user is asked about all of them together.
    if !gaps.doubtful.is_empty() {
        gaps.doubtful.append(&mut gaps.removed);
    }
    gaps
}

/// The decision for a session that neither side has. The mirror may only be behind, so a deletion is still recorded.
fn gone_from_both_sides(job: &Job<'_>, inputs: &Inputs<'_>) -> Decision<'static> {
    let id = job.row.and_then(|row| row.id.as_ref());
    match id.zip(marks_deleted_here(job, inputs)) {
        Some((id, marks)) => Decision::Delete(Some(Tombstone::of_file(id, marks.into_iter(), HashSet::new()))),
        None => Decision::Forget,
    }
}

/// If the user deleted the file on this machine, the entries and restores that it was known to have.
fn marks_deleted_here(job: &Job<'_>, inputs: &Inputs<'_>) -> Option<Vec<Mark>> {
    let baseline = inputs.baseline.as_ref().filter(|_| job.deleted_here)?;
    Some(baseline.marks().iter().copied().chain(job.earlier_restores().map(restore_mark)).collect())
}

/// The deletion of a whole file, on this machine or on others.
struct FileDeletion {
    /// The entries and restores that the file had when this machine deleted it, if it did.
    deleted_here: Vec<Mark>,
    /// Whether the mirror has a tombstone for the file.
    has_tombstone: bool,
    /// The entries and restores that the session's tombstones list.
    covered: HashSet<Mark>,
    /// The entries and restores that any deleting machine knew of: `deleted_here` and `covered` together.
    known: HashSet<Mark>,
}

impl FileDeletion {
    fn find(job: &Job<'_>, inputs: &Inputs<'_>, tombstones: &[&Tombstone]) -> Option<Self> {
        let deleted_here = marks_deleted_here(job, inputs);
        let has_tombstone = tombstones.iter().any(|tombstone| tombstone.target == Target::File);
        if deleted_here.is_none() && !has_tombstone {
            return None;
        }
        let deleted_here = deleted_here.unwrap_or_default();
        let covered: HashSet<_> = tombstones.iter().flat_map(|tombstone| &tombstone.marks).copied().collect();
        let known = covered.iter().chain(&deleted_here).copied().collect();
        Some(Self { deleted_here, has_tombstone, covered, known })
    }

    /// Whether the session was restored from an archive, and whoever deleted it did not know that.
    fn predates_a_restore(&self, job: &Job<'_>) -> bool {
        job.restored_here.is_some() || job.restores().iter().any(|restore| !self.known.contains(&restore_mark(restore)))
    }

    /// What the deletion does to the copies that still exist. `None` if they stay.
    fn decide(self, policy: DeletionConflict, job: &Job<'_>, id: &str, sides: &Sides<'_>) -> Option<Decision<'static>> {
        let present = || sides.sessions().flat_map(Session::marks);
        if present().any(|mark| !self.known.contains(&mark)) {
            match policy {
                DeletionConflict::KeepDeleted => {}
                DeletionConflict::KeepModified => return None,
                DeletionConflict::Conflict => {
                    let reason = "it was deleted on one machine and changed on another";
                    return Some(Decision::conflict(ConflictKind::Deletion, reason));
                }
            }
        }
        let restores = job.restores();
        let marks = self.deleted_here.into_iter().chain(present()).chain(restores.iter().map(restore_mark));
        let tombstone = Tombstone::of_file(id, marks, self.covered);
        let says_something_new = !self.has_tombstone || !tombstone.marks.is_empty();
        Some(Decision::Delete(says_something_new.then_some(tombstone)))
    }
}
