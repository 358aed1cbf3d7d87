//! Stages the mirror's records of one session: tombstones, edits, restores and conflicts.

use std::collections::BTreeSet;
use std::io;

use pwarc_core::fs::optional;
use pwarc_core::{Digest, Hasher};

use super::Stage;
use crate::disk::backups::{CONFLICTS, TOMBSTONES};
use crate::disk::conflicts::{ConflictKind, ConflictRecord, Snapshot};
use crate::disk::edits::StoredEdits;
use crate::disk::files::{Content, Format, json_line};
use crate::disk::journal::Area;
use crate::disk::records::{EDIT, RESTORE, TOMBSTONE, record_name};
use crate::disk::tombstones::{Target, Tombstone};
use crate::disk::transaction::{Old, Transaction};
use crate::error::Result;
use crate::merge::{Baseline, Hash, Session};
use crate::plan::load::{Raw, read};
use crate::plan::sides::Side;

/// The content of every restore record. It is for whoever comes across the file.
const RESTORE_TEXT: &[u8] = b"A session was restored from an archive.\n";

impl Stage<'_> {
    pub(super) fn add_tombstone(&mut self, tombstone: Option<Tombstone>) -> io::Result<()> {
        let Some(tombstone) = tombstone else { return Ok(()) };
        let bytes = tombstone.to_bytes(&self.job.name);
        let name = record_name(&self.job.name, Hash::of(&bytes), TOMBSTONE);
        if let Err(position) = self.row.tombstones.binary_search(&name) {
            self.add_record(&name, &bytes)?;
            self.row.tombstones.insert(position, name);
        }
        Ok(())
    }

    /// Removes those of the session's tombstones that `which` picks.
    pub(super) fn remove_tombstones(&mut self, which: impl Fn(&Tombstone) -> bool) -> io::Result<()> {
        for (name, tombstone) in self.job.records.tombstones.iter().zip(&self.inputs.tombstones) {
            if which(tombstone) {
                self.row.tombstones.retain(|kept| kept != name);
                // A file's tombstone goes before the new version appears. After a kill it could otherwise delete that.
                let first = tombstone.target == Target::File;
                self.remove_shared(&self.record_path(name), format!("{TOMBSTONES}/{name}"), first)?;
            }
        }
        Ok(())
    }

    /// Records the restores that the mirror does not know of: this machine's new one, and any that it has lost.
    pub(super) fn add_restores(&mut self) -> io::Result<()> {
        self.row.restores = self.job.restores();
        for restore in self.row.restores.difference(&self.job.records.restores) {
            self.add_record(&record_name(&self.job.name, *restore, RESTORE), RESTORE_TEXT)?;
        }
        Ok(())
    }

    /// Records each line that `session` has in another form than either side or the baseline, so that the other
    /// machines accept the change.
    pub(super) fn add_edits(&self, session: &Session<'_>) -> io::Result<()> {
        let since_baseline = self.inputs.baseline.iter().flat_map(|baseline| baseline.changes_in(session));
        let changed = self.sides.sessions().flat_map(|side| side.compare(session).changed).chain(since_baseline);
        let unrecorded = changed.filter(|line| !self.inputs.edits.explain(line.old, line.new));
        let lines: BTreeSet<_> = unrecorded.map(|line| (line.old, line.new)).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let bytes = StoredEdits::to_bytes(&self.job.name, Vec::from_iter(lines));
        self.add_record(&record_name(&self.job.name, Hash::of(&bytes), EDIT), &bytes)
    }

    /// The digests that a conflict's snapshots of the two sides would have.
    pub fn snapshot_digests(&self) -> io::Result<[Option<String>; 2]> {
        let digest = |side: &Side<'_>| -> io::Result<_> {
            if matches!(side, Side::Absent) {
                return Ok(None);
            }
            let mut hasher = Hasher::new();
            side.write_snapshot(&self.planner.project.uri(), &mut hasher)?;
            Ok(Some(hasher.finish().to_string()))
        };
        Ok([digest(&self.sides.local)?, digest(&self.sides.mirror)?])
    }

    /// Records a conflict with its snapshots, and gives its id.
    pub(super) fn add_conflict(&mut self, kind: ConflictKind, reason: String) -> Result<String> {
        let uri = self.planner.project.uri();
        let baseline = self.inputs.baseline.as_ref().map(Baseline::to_bytes);
        let [local, mirror] = self.snapshot_digests()?;
        let snapshots = [local, mirror, baseline.as_deref().map(|bytes| Digest::of(bytes).to_string())];
        let record = ConflictRecord { format_version: Format, file: self.job.name.clone(), kind, reason, snapshots };
        let id = record.id();
        for snapshot in Snapshot::ALL.into_iter().filter(|&snapshot| record.digest(snapshot).is_some()) {
            self.add_shared(&self.conflict_path(&id, snapshot.ending()), &|out| match snapshot {
                Snapshot::Local => self.sides.local.write_snapshot(&uri, out),
                Snapshot::Mirror => self.sides.mirror.write_snapshot(&uri, out),
                Snapshot::Baseline => out.write_all(baseline.as_deref().unwrap_or_default()),
            })?;
        }
        self.add_shared(&self.conflict_path(&id, "json"), &|out| out.write_all(&json_line(&record)))?;
        // An invalid file stays invalid until it changes. Other conflicts can end through other files or new settings.
        self.row.pending = kind != ConflictKind::Invalid;
        self.outcome.report_conflict(&id, &record);
        Ok(id)
    }

    /// Takes a conflict out of the mirror. The latest snapshots of each session stay among the backups.
    pub fn remove_conflict(&self, id: &str) -> io::Result<()> {
        for ending in ["json"].into_iter().chain(Snapshot::ALL.map(Snapshot::ending)) {
            let backup = format!("{CONFLICTS}/{}/{ending}", self.job.name);
            self.remove_shared(&self.conflict_path(id, ending), backup, false)?;
        }
        Ok(())
    }

    fn record_path(&self, name: &str) -> String {
        format!("{}/{name}", self.planner.records.path)
    }

    fn conflict_path(&self, id: &str, ending: &str) -> String {
        format!("{}/{id}.{ending}", self.planner.conflicts.path)
    }

    fn add_record(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add_shared(&self.record_path(name), &|out| out.write_all(bytes))
    }

    /// Adds a file to the mirror's shared state, unless it is there. Its name follows from its content.
    fn add_shared(&self, path: &str, content: Content<'_>) -> io::Result<()> {
        if self.planner.context.mirror.root.stat(path)?.is_none() {
            self.transaction.put(Area::Mirror, path, None, None, content)?;
        }
        Ok(())
    }

    /// Removes a file of the mirror's shared state, if it is there: `first`, or after the new files are in place.
    fn remove_shared(&self, path: &str, backup: String, first: bool) -> io::Result<()> {
        let mut buffer = Vec::new();
        let file = optional(read(&self.planner.context.mirror.root, path, &mut buffer))?;
        let Some(Raw { bytes, stat: Some(stat) }) = file else { return Ok(()) };
        let remove = if first { Transaction::remove_first } else { Transaction::remove };
        remove(self.transaction, Area::Mirror, path, Old { stat, bytes, backup })
    }
}
