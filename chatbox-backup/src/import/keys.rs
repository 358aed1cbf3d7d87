//! Where each storage key of a backup goes in the store.

use std::collections::HashMap;

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

use super::{Imported, Job};
use crate::blob::plan_key;
use crate::chat::references::{Action, Walk};
use crate::error::Result;
use crate::{Backup, Blob, Change, Store, limits};

pub struct KeyPlan<'a> {
    backup: &'a Backup,
    store: &'a dyn Store,
    /// The keys under which the store has other content, and their replacements.
    renamed: HashMap<Text<'static>, Text<'static>>,
    /// What each replacement holds.
    replacements: HashMap<Text<'static>, Digest>,
}

impl KeyPlan<'_> {
    /// Points the references in `value` at their keys in the store. It prunes those that the backup lacks and `spare`
    /// does not accept, and returns how many. A legacy backup lacks them all, and keeps them: its own device still has
    /// their content.
    pub fn rewrite(&self, walk: Walk, value: &mut Json<'_>, spare: impl Fn(&Text<'static>) -> bool) -> usize {
        let mut pruned = 0;
        walk(value, &mut |reference| {
            let key = reference.key.into_owned();
            if self.backup.position_of(&key).is_some() {
                return self.renamed.get(&key).cloned().map_or(Action::Keep, Action::Rename);
            }
            if self.backup.manifest().is_none() || spare(&key) {
                return Action::Keep;
            }
            pruned += usize::from(!key.is_empty());
            Action::Prune
        });
        pruned
    }

    /// What `key` will hold in the store after the import.
    pub fn identity(&self, key: &Text<'_>) -> Result<Option<Digest>> {
        let key = key.clone().into_owned();
        let own = self.backup.position_of(&key).filter(|_| !self.renamed.contains_key(&key));
        match own.map(|at| self.backup.content(at).identity).or_else(|| self.replacements.get(&key).copied()) {
            None if !key.is_empty() => Ok(self.store.blob(&key)?.map(|blob| blob.identity())),
            known => Ok(known),
        }
    }
}

impl<'a> Job<'a> {
    /// Checks every resource, and stages it under each of its keys that the store does not have it under.
    pub(super) fn stage_blobs(&self, report: &mut Imported) -> Result<KeyPlan<'a>> {
        let backup = self.backup;
        let store = self.store;
        let work = |at: usize| -> Result<_> {
            let content = backup.content(at);
            let blob = backup.read_content(at)?;
            let mut renamed = Vec::new();
            let mut missing = Vec::new();
            for key in content.keys {
                let (planned, is_new) = plan_key(key, content.identity, |candidate| {
                    let identity = |held: Blob| if held == blob { content.identity } else { held.identity() };
                    // A replacement that the backup has too is written for its own sake.
                    let coming = backup.position_of(candidate).filter(|_| candidate != key);
                    Ok(store.blob(candidate)?.map(identity).or(coming.map(|at| backup.content(at).identity)))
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
        jobs.weight(|at| backup.content(*at).size).run(work, note)?;
        Ok(plan)
    }
}
