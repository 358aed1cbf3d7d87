//! Stages the tombstones and conflict records of one session.

use std::io;

use pwarc_core::fs::optional;
use pwarc_core::{Digest, Hasher};

use super::Stage;
use crate::ConflictKind;
use crate::disk::backups::{CONFLICTS, TOMBSTONES};
use crate::disk::conflicts::{Record, SNAPSHOTS};
use crate::disk::journal::Area;
use crate::disk::tombstones::{Target, Tombstone};
use crate::disk::transaction::{Old, Transaction};
use crate::disk::{Content, Format, json_line};
use crate::error::Result;
use crate::merge::Baseline;
use crate::plan::load::{Raw, read};
use crate::plan::sides::Side;

impl Stage<'_> {
    pub(super) fn add_tombstone(&mut self, tombstone: Option<Tombstone>) -> io::Result<()> {
        let Some((name, bytes)) = tombstone.map(|tombstone| tombstone.encode(&self.job.name)) else { return Ok(()) };
        if let Err(place) = self.row.tombstones.binary_search(&name) {
            self.add_state(&format!("{}/{name}", self.shard.tombstones.path), &|out| out.write_all(&bytes))?;
            self.row.tombstones.insert(place, name);
        }
        Ok(())
    }

    /// Removes the session's tombstones, except for one that is about to be added.
    pub fn clear_tombstones(&mut self, except: Option<&Tombstone>) -> io::Result<()> {
        let except = except.map(|tombstone| tombstone.encode(&self.job.name).0);
        let named = self.job.tombstones.iter().zip(&self.inputs.tombstones);
        let mut others = named.filter(|(name, _)| Some(*name) != except.as_ref());
        others.try_for_each(|(name, it)| self.clear_tombstone(name, it.target))
    }

    /// Removes the file tombstones of a session that has outlived them and is now losing entries. They might cover all
    /// that is left, and so delete what the user chose to keep.
    pub(super) fn clear_file_tombstones(&mut self) -> io::Result<()> {
        let named = self.job.tombstones.iter().zip(&self.inputs.tombstones);
        named
            .filter(|(_, it)| it.target == Target::File)
            .try_for_each(|(name, it)| self.clear_tombstone(name, it.target))
    }

    /// That of a file goes before anything is written, since after a kill it could cover the new version and delete it.
    fn clear_tombstone(&mut self, name: &str, target: Target) -> io::Result<()> {
        self.row.tombstones.retain(|kept| kept != name);
        let path = format!("{}/{name}", self.shard.tombstones.path);
        self.remove_state(&path, format!("{TOMBSTONES}/{name}"), target == Target::File)
    }

    /// The digests of the two sides as the conflict archive would keep them.
    pub fn snapshot_digests(&self) -> io::Result<[Option<String>; 2]> {
        let digest = |side: &Side<'_>| -> io::Result<_> {
            let mut hasher = Hasher::new();
            side.write_snapshot(&self.shard.project.uri(), &mut hasher)?;
            Ok((!matches!(side, Side::Absent)).then(|| hasher.finish().to_string()))
        };
        Ok([digest(&self.sides.local)?, digest(&self.sides.external)?])
    }

    pub(super) fn archive_conflict(&mut self, kind: ConflictKind, reason: String) -> Result<String> {
        let (baseline, uri) = (self.inputs.baseline.as_ref().map(Baseline::to_bytes), self.shard.project.uri());
        let [local, external] = self.snapshot_digests()?;
        let snapshots = [local, external, baseline.as_deref().map(|bytes| Digest::of(bytes).to_string())];
        let record = Record { format_version: Format, file: self.job.name.clone(), kind, reason, snapshots };
        let id = record.id();
        let contents: [Content<'_>; 3] = [
            &|out| self.sides.local.write_snapshot(&uri, out),
            &|out| self.sides.external.write_snapshot(&uri, out),
            &|out| out.write_all(baseline.as_deref().unwrap_or_default()),
        ];
        let path = |ending: &str| format!("{}/{id}.{ending}", self.shard.conflicts.path);
        for which in (0..SNAPSHOTS.len()).filter(|&which| record.snapshots[which].is_some()) {
            self.add_state(&path(SNAPSHOTS[which]), contents[which])?;
        }
        self.add_state(&path("json"), &|out| out.write_all(&json_line(&record)))?;
        // Other files and the policies can settle the other kinds, so those are looked at each time.
        self.row.pending = kind != ConflictKind::Invalid;
        self.outcome.report_conflict(&id, &record);
        Ok(id)
    }

    /// Takes a record out of the mirror. The latest snapshots of each session stay among the backups.
    pub fn retire_conflict(&self, id: &str) -> io::Result<()> {
        ["json"].iter().chain(&SNAPSHOTS).try_for_each(|ending| {
            let backup = format!("{CONFLICTS}/{}/{ending}", self.job.name);
            self.remove_state(&format!("{}/{id}.{ending}", self.shard.conflicts.path), backup, false)
        })
    }

    /// Adds a file to the mirror's state, whose name follows from its content, unless it is there.
    fn add_state(&self, path: &str, content: Content<'_>) -> io::Result<()> {
        if self.shard.context.mirror.root.stat(path)?.is_none() {
            self.transaction.put(Area::Mirror, path, None, None, content)?;
        }
        Ok(())
    }

    fn remove_state(&self, path: &str, backup: String, first: bool) -> io::Result<()> {
        match optional(read(&self.shard.context.mirror.root, path, &mut Vec::new()))? {
            Some(Raw { bytes, stat: Some(stat) }) => {
                let remove = if first { Transaction::remove_first } else { Transaction::remove };
                remove(self.transaction, Area::Mirror, path, Old { stat, bytes, backup })
            }
            _ => Ok(()),
        }
    }
}
