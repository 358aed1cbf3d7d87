//! What should become of one session. It reads and writes nothing.

use std::collections::HashSet;
use std::fmt::Display;

use super::jobs::Job;
use super::load::Inputs;
use super::sides::{Side, Sides};
use crate::disk::tombstones::{Target, Tombstone};
use crate::merge::{Gaps, Mark, Merge, Session};
use crate::{Config, ConflictKind, DeletionConflict, Initialize};

pub(super) enum Decision<'a> {
    /// Both sides should hold this session. The tombstone is for the entries that the user removed from the local file.
    Keep(Session<'a>, Option<Tombstone>),
    /// Neither side should have it. The tombstone is for what the existing ones do not cover.
    Delete(Option<Tombstone>),
    Conflict(ConflictKind, String),
    /// Neither side has it, and there is nothing to tell the other machines.
    Forget,
}

/// What the user has said of the entries that the local file has lost since the last sync.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Missing {
    Unexplained,
    Deleted,
    Wanted,
}

fn conflict(kind: ConflictKind, reason: impl Display) -> Decision<'static> {
    Decision::Conflict(kind, reason.to_string())
}

pub(super) fn decide<'a>(
    config: &Config,
    job: &Job<'_>,
    inputs: &Inputs<'_>,
    sides: &Sides<'a>,
    missing: Missing,
) -> Decision<'a> {
    let (local, external) = (sides.local.session(), sides.external.session());
    for (side, other, place) in [(&sides.local, external, "local file"), (&sides.external, local, "mirror's file")] {
        match side {
            Side::Invalid { empty: true, .. } if other.is_some() => {}
            Side::Invalid { reason, .. } => return conflict(ConflictKind::Invalid, format_args!("{place}: {reason}")),
            _ => {}
        }
    }
    let Some(either) = local.or(external) else { return vanished(job, inputs) };
    if let Some(twin) = &job.twin {
        let reason = format_args!("{twin} has the same session id; remove one of the two, or resolve to keep both");
        return conflict(ConflictKind::Identity, reason);
    }
    if external.is_some_and(|external| external.id() != either.id()) {
        return conflict(ConflictKind::Identity, "the local file and the mirror's are different sessions");
    }
    let tombstones: Vec<_> = inputs.tombstones.iter().filter(|tombstone| tombstone.session == either.id()).collect();
    let present: Vec<_> = local.into_iter().chain(external).collect();
    if let Some(decision) = file_deletion(config.deletion_conflict, job, inputs, &tombstones, &present) {
        return decision;
    }

    let listed = tombstones.iter().filter(|tombstone| tombstone.target == Target::Entries);
    let mut deleted: Vec<_> = listed.flat_map(|tombstone| &tombstone.marks).copied().collect();
    let Gaps { removed, doubtful } = gaps(job, inputs, sides, missing, &deleted);
    deleted.extend(&removed);
    let merge = Merge::new().with_baseline(inputs.baseline.as_ref()).with_same_id(config.same_id_conflict);
    let merge = merge.without(&deleted, config.deletion_conflict);
    let merged = match local.zip(external).filter(|(local, external)| !local.same_as(external)) {
        None => merge.prune(external.unwrap_or(either).clone()),
        Some((local, external)) => match config.initialize {
            _ if inputs.baseline.is_some() => merge.run(local, external),
            Initialize::Merge => merge.run(local, external),
            Initialize::LocalWins => merge.prune(local.clone()),
            Initialize::ExternalWins => merge.prune(external.clone()),
            Initialize::Abort => {
                return conflict(ConflictKind::Diverged, "the files differ, have no baseline, and initialize is abort");
            }
        },
    };
    match (merged, doubtful.first()) {
        (Err(why), _) => conflict(ConflictKind::Diverged, why),
        (Ok(session), None) => Decision::Keep(session, entry_tombstone(either.id(), removed)),
        (Ok(_), Some(first)) => {
            let more = if doubtful.len() > 1 { format!(" and {} more", doubtful.len() - 1) } else { String::new() };
            let reason = format_args!(
                "the local file has lost entry {}{more}, by an edit or because another copy was put over it; resolve \
                 with --local to delete what is missing everywhere, or with --external to bring it back",
                first.id
            );
            conflict(ConflictKind::Missing, reason)
        }
    }
}

/// What the local file has lost since the last sync, apart from the entries that are `deleted` already.
fn gaps(job: &Job<'_>, inputs: &Inputs<'_>, sides: &Sides<'_>, missing: Missing, deleted: &[Mark]) -> Gaps {
    // A file that was rejoined, or has come out of an archive, may lack entries for other reasons.
    let (Side::Valid { session: local, sound: true }, Some(baseline), true) =
        (&sides.local, &inputs.baseline, job.is_live() && !job.was_archived())
    else {
        return Gaps::default();
    };
    let mut gaps = match missing {
        Missing::Deleted => Gaps { removed: baseline.missing_from(local), doubtful: Vec::new() },
        Missing::Unexplained => baseline.gaps(local, sides.external.session()),
        Missing::Wanted => Gaps::default(),
    };
    let deleted: HashSet<_> = deleted.iter().collect();
    gaps.doubtful.retain(|mark| !deleted.contains(mark));
    // A doubtful entry may descend from a removed one, so one answer settles both.
    if !gaps.doubtful.is_empty() {
        gaps.doubtful.append(&mut gaps.removed);
    }
    gaps
}

/// A tombstone for these entries of `session`, if there are any.
pub(super) fn entry_tombstone(session: &str, marks: Vec<Mark>) -> Option<Tombstone> {
    (!marks.is_empty()).then(|| Tombstone { target: Target::Entries, session: session.to_owned(), marks })
}

/// The decision for a session that neither side has. The mirror may only be behind, so a deletion is still recorded.
fn vanished(job: &Job<'_>, inputs: &Inputs<'_>) -> Decision<'static> {
    let id = job.row.and_then(|row| row.id.clone());
    match id.zip(inputs.baseline.as_ref()).filter(|_| job.deleted_here) {
        Some((session, baseline)) => {
            Decision::Delete(Some(Tombstone { target: Target::File, session, marks: baseline.marks().to_vec() }))
        }
        None => Decision::Forget,
    }
}

/// What a deletion of the whole file, here or elsewhere, does to the copies that are `present`.
fn file_deletion(
    policy: DeletionConflict,
    job: &Job<'_>,
    inputs: &Inputs<'_>,
    tombstones: &[&Tombstone],
    present: &[&Session<'_>],
) -> Option<Decision<'static>> {
    let deleted_here = inputs.baseline.as_ref().filter(|_| job.deleted_here);
    let deleted_there = tombstones.iter().any(|tombstone| tombstone.target == Target::File);
    if deleted_here.is_none() && !deleted_there {
        return None;
    }
    let covered: HashSet<_> = tombstones.iter().flat_map(|tombstone| &tombstone.marks).copied().collect();
    let known: HashSet<_> = deleted_here.iter().flat_map(|baseline| baseline.marks()).copied().collect();
    let marks = || present.iter().flat_map(|session| session.marks());
    match policy {
        _ if marks().all(|mark| covered.contains(&mark) || known.contains(&mark)) => {}
        DeletionConflict::KeepDeleted => {}
        DeletionConflict::KeepModified => return None,
        DeletionConflict::Conflict => {
            return Some(conflict(ConflictKind::Deletion, "it was deleted on one machine and changed on another"));
        }
    }
    let all = deleted_here.iter().flat_map(|baseline| baseline.marks()).copied().chain(marks());
    let tombstone = file_tombstone(present.first()?.id(), all, covered);
    Some(Decision::Delete(Some(tombstone).filter(|tombstone| !deleted_there || !tombstone.marks.is_empty())))
}

/// A tombstone for the file of `session` that lists each of `marks` once, unless it is `covered` already.
pub(super) fn file_tombstone(
    session: &str,
    marks: impl Iterator<Item = Mark>,
    mut covered: HashSet<Mark>,
) -> Tombstone {
    Tombstone {
        target: Target::File,
        session: session.to_owned(),
        marks: marks.filter(|it| covered.insert(*it)).collect(),
    }
}
