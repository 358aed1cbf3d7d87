//! The library's results as lines and as JSON.

use std::fmt::Display;
use std::path::Path;

use serde_json::json;
use session_sync::{Action, Config, Conflict, ConflictKind, Hint, Layout, Level, Pruned, Report, Status};

use super::hints::{Message, with_hint};
use super::reply::Reply;
use crate::context::Exit;
use crate::ui;

/// How many changes are listed before the rest are only counted. A dry run lists all.
const LISTED: usize = 20;
/// How the summary line calls each action.
const COUNTED: [(Action, &str); 7] = [
    (Action::Upload, "uploaded"),
    (Action::Download, "downloaded"),
    (Action::Merge, "merged"),
    (Action::Delete, "deleted"),
    (Action::Restore, "restored"),
    (Action::Defer, "deferred"),
    (Action::Conflict, "in conflict"),
];

/// The reply to a command that changes sessions. `done` starts its summary line.
pub fn report(report: &Report, dry_run: bool, done: &str) -> Reply {
    let listed = if dry_run { report.changes.len() } else { report.changes.len().min(LISTED) };
    let mut lines = Vec::new();
    for change in &report.changes[..listed] {
        lines.push(format!("{:8}  {}/{}", change.action, change.project, change.file));
    }
    if listed < report.changes.len() {
        lines.push(format!("and {} more", report.changes.len() - listed));
    }
    lines.push(format!("{}: {}", if dry_run { "Dry run" } else { done }, summary(report)));

    let has_conflicts = report.count(Action::Conflict) > 0;
    let mut notes: Vec<_> = report.notes.iter().map(Message::of).collect();
    if has_conflicts && !dry_run {
        let text = "repair the file and sync again, or run `pwarc sync resolve ID --local` or `--mirror`";
        notes.push(Message::new(Level::Info, text));
    }
    if report.count(Action::Delete) > 0 && !dry_run {
        notes.push(Message::new(Level::Info, "`pwarc sync undelete` brings a deleted session back"));
    }

    let changes = report.changes.iter().map(|change| {
        let action = change.action.to_string();
        json!({"project": change.project, "file": change.file, "action": action, "conflict": change.conflict})
    });
    let json_notes = notes.iter().map(|note| json!({"level": note.level.to_string(), "text": note.text}));
    let details = json!({
        "dryRun": dry_run,
        "changes": changes.collect::<Vec<_>>(),
        "unchanged": report.unchanged,
        "notes": json_notes.collect::<Vec<_>>(),
        "commit": report.commit,
    });
    Reply {
        exit: if report.level() == Level::Error { Exit::Failed } else { Exit::answer(!has_conflicts) },
        replaced: report.replaced.iter().map(|path| shown(path)).collect(),
        notes,
        ..Reply::new(lines, details)
    }
}

/// The counts of a report and its commit, such as `2 uploaded, 5 unchanged; commit 1f0c3a9b7d`.
fn summary(report: &Report) -> String {
    let counts = COUNTED.iter().map(|&(action, word)| (report.count(action), word));
    let counts = counts.chain([(report.unchanged, "unchanged")]).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let counts = if counts.is_empty() { "no sessions".into() } else { counts.join(", ") };
    match &report.commit {
        Some(commit) => format!("{counts}; commit {commit:.10}"),
        None => counts,
    }
}

pub fn set_up(path: &Path, config: &Config) -> Reply {
    let path = shown(path);
    let root = shown(&config.mirror);
    let lines = [format!("The mirror is {root}"), format!("Wrote {path}"), "Now run `pwarc sync` in a project.".into()];
    let secrets = "sessions hold your prompts, files and command output, and so any secret that was in them. The mirror \
                   is not encrypted, and Git keeps what you later delete: keep it and every remote of it private. \
                   The setting \"exclude\" leaves projects out";
    let notes = config.warnings.iter().map(Message::of).chain([Message::new(Level::Warning, secrets)]);
    Reply { notes: notes.collect(), ..Reply::new(lines, json!({"config": path, "syncRoot": root})) }
}

pub fn status(config: &Config, status: &Status) -> Reply {
    let layout = if status.sessions.layout() == Layout::Flat { "flat" } else { "per-project" };
    let known = |value: Option<String>| value.unwrap_or("unknown; see below".into());
    let deletions = status.tombstones.map(|count| {
        let files = ui::count(count.files, "file", "files");
        let entries = ui::count(count.entries, "entry", "entries");
        format!("{files}, {entries}")
    });
    let excluded: Vec<_> = config.exclude.iter().map(|folder| shown(folder)).collect();
    let exclude = match (excluded.is_empty(), status.excluded) {
        (true, _) => "none".to_owned(),
        (false, true) => format!("{} (this project is not synced)", excluded.join(", ")),
        (false, false) => excluded.join(", "),
    };
    let texts = |notes: &[session_sync::Note]| notes.iter().map(|note| Message::of(note).text).collect::<Vec<_>>();
    let commits = match status.uncommitted {
        _ if !config.require_git => "off".into(),
        Some(0) => "all committed".into(),
        Some(files) => {
            format!("{} waiting for `pwarc sync checkpoint` to commit", ui::count(files, "file", "files"))
        }
        None => known(None),
    };
    let rows: [(&str, &dyn Display); 17] = [
        ("Name in mirror", &known(status.portable_name.clone())),
        ("Mirror", &config.mirror.display()),
        ("Pi's sessions", &status.sessions.path().display()),
        ("Layout", &layout),
        ("Safety copies", &status.state.display()),
        ("scope", &config.scope),
        ("exclude", &exclude),
        ("requireGit", &config.require_git),
        ("gitFileLimitMiB", &config.git_file_limit_mib),
        ("syncOnStartup", &config.sync_on_startup),
        ("syncOnShutdown", &config.sync_on_shutdown),
        ("sameIdConflict", &config.same_id_conflict),
        ("deletionConflict", &config.deletion_conflict),
        ("initialize", &config.initialize),
        ("Conflicts", &known(status.conflicts.map(|count| count.to_string()))),
        ("Deletions", &known(deletions)),
        ("Commits", &commits),
    ];
    let details = json!({
        "portableName": status.portable_name,
        "syncRoot": shown(&config.mirror),
        "sessionsRoot": shown(status.sessions.path()),
        "layout": layout,
        "state": shown(&status.state),
        "scope": config.scope.to_string(),
        "exclude": excluded,
        "excluded": status.excluded,
        "requireGit": config.require_git,
        "gitFileLimitMiB": config.git_file_limit_mib,
        "syncOnStartup": config.sync_on_startup,
        "syncOnShutdown": config.sync_on_shutdown,
        "sameIdConflict": config.same_id_conflict.to_string(),
        "deletionConflict": config.deletion_conflict.to_string(),
        "initialize": config.initialize.to_string(),
        "conflicts": status.conflicts,
        "fileTombstones": status.tombstones.map(|count| count.files),
        "entryTombstones": status.tombstones.map(|count| count.entries),
        "uncommitted": status.uncommitted,
        "warnings": texts(&config.warnings),
        "problems": texts(&status.problems),
    });
    let notes = config.warnings.iter().chain(&status.problems).map(Message::of).collect();
    Reply { notes, ..Reply::new(rows.map(|(name, value)| format!("{:17} {value}", format!("{name}:"))), details) }
}

pub fn conflicts(conflicts: &[Conflict]) -> Reply {
    let mut lines = Vec::new();
    for Conflict { id, file, kind, reason, here, .. } in conflicts {
        let elsewhere = if *here { "" } else { "  (recorded on another machine)" };
        let reason = with_hint(reason, (*kind == ConflictKind::Missing).then_some(Hint::DeleteOrBringBack));
        lines.extend([format!("{id}  {kind}  {file}{elsewhere}"), format!("    {reason}")]);
    }
    lines.push(conflicts.first().map_or("No conflicts.".into(), |first| {
        format!("The local version is ID.local, and the mirror's is ID.external, in {}", first.folder.display())
    }));
    let list = conflicts.iter().map(|Conflict { id, file, kind, reason, here, folder, .. }| {
        json!({"id": id, "file": file, "kind": kind.to_string(), "reason": reason, "here": here, "folder": shown(folder)})
    });
    Reply {
        exit: Exit::answer(conflicts.is_empty()),
        ..Reply::new(lines, json!({"conflicts": list.collect::<Vec<_>>()}))
    }
}

pub fn deleted(files: &[String]) -> Reply {
    let none = files.is_empty().then(|| "This machine has kept nothing deleted of this project.".to_owned());
    Reply::new(files.iter().cloned().chain(none), json!({"deleted": files}))
}

pub fn pruned(pruned: Pruned, dry_run: bool) -> Reply {
    let Pruned { removed, removed_bytes, kept, kept_bytes, .. } = pruned;
    let amount = |count, bytes| format!("{}, {}", ui::count(count, "safety copy", "safety copies"), ui::bytes(bytes));
    let done = format!("{} {}", if dry_run { "Would remove" } else { "Removed" }, amount(removed, removed_bytes));
    let left = (kept > 0).then(|| {
        format!(
            "Kept {}: each may be the only copy of something. --everything removes those too",
            amount(kept, kept_bytes)
        )
    });
    let details = json!({
        "dryRun": dry_run,
        "removed": removed,
        "removedBytes": removed_bytes,
        "kept": kept,
        "keptBytes": kept_bytes,
    });
    Reply::new([done].into_iter().chain(left), details)
}

pub fn checkpoint(commit: Option<String>) -> Reply {
    let line = commit.as_deref().map_or("Nothing to commit.".into(), |commit| format!("Committed {commit:.10}"));
    Reply::new([line], json!({"commit": commit}))
}

pub fn unlocked(removed: bool) -> Reply {
    let line = if removed { "Cleared the lock." } else { "The lock is free." };
    Reply::new([line.to_owned()], json!({"removed": removed}))
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
