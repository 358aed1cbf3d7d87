//! The edits of a tool call, as the lines of a diff.

use std::time::{Duration, Instant};

use agent_session::Edit;
use serde::Serialize;
use similar::TextDiff;

/// A call whose edits have more lines than this is shown as its arguments.
const MAX_LINES: usize = 10_000;
/// How many unchanged lines are shown on each side of a change.
const CONTEXT_LINES: usize = 3;
/// After this long, the search for the shortest diff gives way to a longer one that is just as correct.
const PATIENCE: Duration = Duration::from_millis(50);
/// The line that stands for unchanged lines that are left out.
const GAP: &str = "@";

/// The changes to one file. Each line starts with `+`, `-` or a space, or is a [`GAP`].
#[derive(Debug, Serialize)]
pub struct Diff<'a> {
    path: &'a str,
    lines: Vec<String>,
}

/// One diff for each run of edits to the same file. No edits, or too many lines, give `None`.
pub fn to_diffs(edits: &[Edit]) -> Option<Vec<Diff<'_>>> {
    let line_count: usize = edits.iter().map(|edit| edit.old.lines().count() + edit.new.lines().count()).sum();
    if edits.is_empty() || line_count > MAX_LINES {
        return None;
    }
    let deadline = Instant::now() + PATIENCE;
    let diff_of_file = |edits| {
        let edits: &[Edit] = edits;
        let hunks: Vec<_> = edits.iter().flat_map(|edit| hunks(edit, deadline)).collect();
        Diff { path: &edits[0].path, lines: hunks.join(&GAP.to_owned()) }
    };
    Some(edits.chunk_by(|a, b| a.path == b.path).map(diff_of_file).collect())
}

/// The groups of changed lines in one edit, each with the lines around it.
fn hunks(edit: &Edit, deadline: Instant) -> Vec<Vec<String>> {
    // An edit seldom ends with a line break. The lines are compared without theirs, so that adding a line after the
    // last one does not show that one as changed.
    let old: Vec<_> = edit.old.lines().collect();
    let new: Vec<_> = edit.new.lines().collect();
    let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
    let lines_of = |group: &Vec<_>| {
        let changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
        changes.map(|change| format!("{}{}", change.tag(), change.value())).collect()
    };
    diff.grouped_ops(CONTEXT_LINES).iter().map(lines_of).collect()
}
