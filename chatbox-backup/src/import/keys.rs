//! Where each storage key of a backup goes in the store.

use std::collections::HashMap;

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

use super::{Imported, Job};
use crate::blob::plan_key;
use crate::chat::references::{Action, Walk};
use crate::error::Result;
use crate::{Backup, Blob, Change, Store, limits};

/// The storage keys that the blobs of a backup get in the store.
pub struct KeyPlan<'a> {
    backup: &'a Backup,
    store: &'a dyn Store,
    /// The keys under which the store has other content, and their replacements.
    renamed: HashMap<Text<'static>, Text<'static>>,
    /// The identity of the blob under each replacement key.
    replacements: HashMap<Text<'static>, Digest>,
}

impl KeyPlan<'_> {
    /// Changes the references in `value` to the keys that their blobs have in the store. A reference whose blob the
    /// backup lacks is removed, unless `keep` accepts it. Returns how many were removed. A legacy backup holds no
    /// blobs, so all its references are kept: the device that made it still has them.
    pub fn rewrite(&self, walk: Walk, value: &mut Json<'_>, keep: impl Fn(&Text<'static>) -> bool) -> usize {
        let mut pruned = 0;
        walk(value, &mut |reference| {
            let key = reference.key.into_owned();
            if self.backup.position_of(&key).is_some() {
                return self.renamed.get(&key).cloned().map_or(Action::Keep, Action::Rename);
            }
            if self.backup.manifest().is_none() || keep(&key) {
                return Action::Keep;
            }
            pruned += usize::from(!key.is_empty());
            Action::Prune
        });
        pruned
    }

    /// The identity of the blob that `key` will hold in the store after the import.
    pub fn identity(&self, key: &Text<'_>) -> Result<Option<Digest>> {
        let key = key.clone().into_owned();
        let own = self.backup.position_of(&key).filter(|_| !self.renamed.contains_key(&key));
        match own.map(|index| self.backup.content(index).identity).or_else(|| self.replacements.get(&key).copied()) {
            None if !key.is_empty() => Ok(self.store.blob(&key)?.map(|blob| blob.identity())),
            known => Ok(known),
        }
    }
}

impl<'a> Job<'a> {
    /// Reads and checks every blob, and stages it under each of its keys where the store does not have it yet.
    pub(super) fn stage_blobs(&self, report: &mut Imported) -> Result<KeyPlan<'a>> {
        let backup = self.backup;
        let store = self.store;
        let work = |index: usize| -> Result<_> {
            let content = backup.content(index);
            let blob = backup.read_content(index)?;
            let mut renamed = Vec::new();
            let mut missing = Vec::new();
            for key in content.keys {
                let (planned, is_new) = plan_key(key, content.identity, |candidate| {
                    let identity = |held: Blob| if held == blob { content.identity } else { held.identity() };
                    // The backup itself may use the replacement key. That key then counts as taken, and is written when
                    // its own blob is staged.
                    let in_backup = backup.position_of(candidate).filter(|_| candidate != key);
                    Ok(store.blob(candidate)?.map(identity).or(in_backup.map(|index| backup.content(index).identity)))
                })?;
                renamed.extend((planned != *key).then(|| (key.clone(), planned.clone())));
                missing.extend(is_new.then_some(planned));
            }
            let written = missing.len();
            for (key, blob) in missing.into_iter().zip(std::iter::repeat_n(blob, written)) {
                self.transaction.stage(Change::Blob { key, blob: Some(blob) })?;
            }
            self.control.advance(content.size)?;
            Ok((content.identity, renamed, written))
        };

        let mut plan = KeyPlan { backup, store, renamed: HashMap::new(), replacements: HashMap::new() };
        let note = |(identity, renamed, written): (Digest, Vec<(_, Text<'static>)>, usize)| {
            report.blobs += written;
            report.renamed_keys += renamed.len();
            plan.replacements.extend(renamed.iter().map(|(_, planned)| (planned.clone(), identity)));
            plan.renamed.extend(renamed);
            Ok(())
        };
        let jobs = limits::pipeline(self.control).jobs(0..backup.content_count());
        jobs.weight(|index| backup.content(*index).size).run(work, note)?;
        Ok(plan)
    }
}
