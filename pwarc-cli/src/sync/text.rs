//! The library's results as lines and as JSON.

use std::fmt::Display;
use std::path::Path;

use agent_session::places::Layout;
use serde_json::json;
use session_sync::{Action, Config, Conflict, Level, Pruned, Report, Status};

use super::reply::Reply;
use crate::context::Exit;
use crate::ui;

/// How many changes are listed before the rest are only counted. A dry run lists all.
const LISTED: usize = 20;
const TALLIES: [(Action, &str); 7] = [
    (Action::Upload, "uploaded"),
    (Action::Download, "downloaded"),
    (Action::Merge, "merged"),
    (Action::Delete, "deleted"),
    (Action::Restore, "restored"),
    (Action::Defer, "deferred"),
    (Action::Conflict, "in conflict"),
];

pub fn report(report: &Report, dry_run: bool, done: &str) -> Reply {
    let listed = if dry_run { report.changes.len() } else { report.changes.len().min(LISTED) };
    let mut lines: Vec<_> =
        report.changes[..listed].iter().map(|it| format!("{:8}  {}/{}", it.action, it.project, it.file)).collect();
    if listed < report.changes.len() {
        lines.push(format!("and {} more", report.changes.len() - listed));
    }
    let counts = TALLIES.iter().map(|&(action, word)| (report.count(action), word));
    let counts = counts.chain([(report.unchanged, "unchanged")]).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let counts = if counts.is_empty() { "no sessions".into() } else { counts.join(", ") };
    let commit = report.commit.as_deref().map(|commit| format!("; commit {commit:.10}")).unwrap_or_default();
    lines.push(format!("{}: {counts}{commit}", if dry_run { "Dry run" } else { done }));

    let mut notes: Vec<_> = report.notes.iter().map(|note| (note.level, note.text.clone())).collect();
    let conflicts = report.count(Action::Conflict) > 0;
    for (action, next) in [
        (Action::Conflict, "repair the file and sync again, or run `pwarc sync resolve ID --local` or `--external`"),
        (Action::Delete, "`pwarc sync undelete` brings a deleted session back"),
    ] {
        notes.extend((report.count(action) > 0 && !dry_run).then(|| (Level::Info, next.to_owned())));
    }
    let changes = report.changes.iter().map(|change| {
        json!({"project": change.project, "file": change.file, "action": change.action.to_string(), "conflict": change.conflict})
    });
    let details = json!({
        "dryRun": dry_run,
        "changes": changes.collect::<Vec<_>>(),
        "unchanged": report.unchanged,
        "notes": notes.iter().map(|(level, text)| json!({"level": level.to_string(), "text": text})).collect::<Vec<_>>(),
        "commit": report.commit,
    });
    Reply {
        exit: if report.level() == Level::Error { Exit::Failed } else { Exit::answer(!conflicts) },
        replaced: report.replaced.iter().map(|path| shown(path)).collect(),
        notes,
        ..Reply::new(lines, details)
    }
}

pub fn set_up(path: &Path, config: &Config) -> Reply {
    let (path, root) = (shown(path), shown(&config.sync_root));
    let lines = [format!("The mirror is {root}"), format!("Wrote {path}"), "Now run `pwarc sync` in a project.".into()];
    let secrets = "sessions hold your prompts, files and command output, and so any secret that was in them. The mirror \
                   is not encrypted, and Git keeps what you later delete: keep it and every remote of it private";
    let notes =
        config.warnings.iter().map(String::as_str).chain([secrets]).map(|text| (Level::Warning, text.to_owned()));
    Reply { notes: notes.collect(), ..Reply::new(lines, json!({"config": path, "syncRoot": root})) }
}

pub fn status(config: &Config, status: &Status) -> Reply {
    let layout = if status.sessions.layout() == Layout::Flat { "flat" } else { "per-project" };
    let known = |value: Option<String>| value.unwrap_or("unknown; see below".into());
    let tombstones = status
        .tombstones
        .map(|it| format!("{}, {}", ui::count(it.files, "file", "files"), ui::count(it.entries, "entry", "entries")));
    let checkpoints = match status.uncommitted {
        _ if !config.require_git => "off".into(),
        Some(0) => "all committed".into(),
        Some(files) => {
            format!("skipped until `pwarc sync checkpoint`: {} uncommitted", ui::count(files, "file", "files"))
        }
        None => known(None),
    };
    let rows: [(&str, &dyn Display); 15] = [
        ("Portable name", &known(status.portable_name.clone())),
        ("Sync root", &config.sync_root.display()),
        ("Sessions root", &status.sessions.path().display()),
        ("Layout", &layout),
        ("Backups", &status.state.display()),
        ("scope", &config.scope),
        ("requireGit", &config.require_git),
        ("syncOnStartup", &config.sync_on_startup),
        ("syncOnShutdown", &config.sync_on_shutdown),
        ("sameIdConflict", &config.same_id_conflict),
        ("deletionConflict", &config.deletion_conflict),
        ("initialize", &config.initialize),
        ("Conflicts", &known(status.conflicts.map(|count| count.to_string()))),
        ("Tombstones", &known(tombstones)),
        ("Checkpoints", &checkpoints),
    ];
    let details = json!({
        "portableName": status.portable_name,
        "syncRoot": shown(&config.sync_root),
        "sessionsRoot": shown(status.sessions.path()),
        "layout": layout,
        "state": shown(&status.state),
        "scope": config.scope.to_string(),
        "requireGit": config.require_git,
        "syncOnStartup": config.sync_on_startup,
        "syncOnShutdown": config.sync_on_shutdown,
        "sameIdConflict": config.same_id_conflict.to_string(),
        "deletionConflict": config.deletion_conflict.to_string(),
        "initialize": config.initialize.to_string(),
        "conflicts": status.conflicts,
        "fileTombstones": status.tombstones.map(|count| count.files),
        "entryTombstones": status.tombstones.map(|count| count.entries),
        "uncommitted": status.uncommitted,
        "warnings": config.warnings,
        "problems": status.problems,
    });
    let notes = config.warnings.iter().chain(&status.problems).map(|text| (Level::Warning, text.clone())).collect();
    Reply { notes, ..Reply::new(rows.map(|(name, value)| format!("{:17} {value}", format!("{name}:"))), details) }
}

pub fn conflicts(conflicts: &[Conflict]) -> Reply {
    let mut lines = Vec::new();
    for Conflict { id, file, kind, reason, here, .. } in conflicts {
        let elsewhere = if *here { "" } else { "  (recorded on another machine)" };
        lines.extend([format!("{id}  {kind}  {file}{elsewhere}"), format!("    {reason}")]);
    }
    lines.push(conflicts.first().map_or("No conflicts.".into(), |first| {
        format!("The two versions are ID.local and ID.external in {}", first.folder.display())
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
    let amount = |count, bytes| format!("{}, {}", ui::count(count, "backup", "backups"), ui::bytes(bytes));
    let done = format!("{} {}", if dry_run { "Would remove" } else { "Removed" }, amount(removed, removed_bytes));
    let left = (kept > 0).then(|| {
        format!(
            "Kept {}: each may be the only copy of something. --everything removes those too",
            amount(kept, kept_bytes)
        )
    });
    let details = json!({"dryRun": dry_run, "removed": removed, "removedBytes": removed_bytes, "kept": kept, "keptBytes": kept_bytes});
    Reply::new([done].into_iter().chain(left), details)
}

pub fn checkpoint(commit: Option<String>) -> Reply {
    let line = commit.as_deref().map_or("Nothing to commit.".into(), |commit| format!("Committed {commit:.10}"));
    Reply::new([line], json!({"commit": commit}))
}

pub fn unlocked(removed: bool) -> Reply {
    let line = if removed { "Removed the dead owner of the lock." } else { "The lock is free." };
    Reply::new([line.to_owned()], json!({"removed": removed}))
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
