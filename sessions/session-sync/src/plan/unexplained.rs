//! Keeps a merge from spreading damage, or from undoing an edit.
//!
//! Pi never changes a line. One that differs was therefore edited or damaged, and only an edit record says which.

use std::collections::HashMap;

use super::sides::Sides;
use crate::disk::edits::Edits;
use crate::merge::{Baseline, ChangedLine, Hash, Id, Session};

const UNRECORDED: &str = "has changed in the mirror, and no machine recorded that edit, so the mirror may be damaged";
const OUTDATED: &str = "is as it was before an edit, so the local file may be an older copy";

/// Why `merged` must not be written, if it would change a synced line in a way that no edit record explains.
pub(super) fn unexplained_change(
    baseline: Option<&Baseline>,
    edits: &Edits,
    sides: &Sides<'_>,
    merged: &Session<'_>,
) -> Option<String> {
    let baseline = baseline?;
    let mirror = sides.mirror.session()?;
    let local = sides.local.session();
    if local.is_some_and(|local| local.same_as(mirror)) {
        return None;
    }
    let by_id = |lines: Vec<ChangedLine>| -> HashMap<_, _> { lines.iter().map(|line| (line.id, line.old)).collect() };

    // These lines of the mirror give way to the local file's.
    let replaced_in_mirror = mirror.compare(merged).changed;
    let is_undone = |line: &&ChangedLine| edits.explain(line.new, line.old) && !edits.explain(line.old, line.new);
    if let Some(line) = replaced_in_mirror.iter().find(is_undone) {
        return Some(format!("{line} {OUTDATED}"));
    }

    // Every other entry that differs from the baseline is the mirror's. If the local file has it too, nothing is replaced.
    let replaced_in_mirror = by_id(replaced_in_mirror);
    let replaced_here = by_id(local.map(|local| local.compare(merged).changed).unwrap_or_default());
    let mut local_lines = None;
    for line in baseline.changes_in(merged).into_iter().filter(|line| !replaced_in_mirror.contains_key(&line.id)) {
        let explains = |old: &Hash| edits.explain(*old, line.new);
        let local_lines = local_lines.get_or_insert_with(|| local.map(Session::line_hashes).unwrap_or_default());
        if !local_lines.contains(&line.new)
            && !explains(&line.old)
            && !replaced_here.get(&line.id).is_some_and(explains)
        {
            return Some(format!("{line} {UNRECORDED}"));
        }
    }
    // A baseline cannot tell a changed header from one that Pi migrated, so the header is compared with the local one.
    let local = local?;
    if replaced_here.get(&Id::NONE).is_some_and(|&old| !edits.explain(old, merged.header.hash)) {
        return Some(format!("the header {UNRECORDED}"));
    }
    let id = local.entry_renamed_in(mirror)?;
    Some(format!("the id of entry {id} {UNRECORDED}"))
}
