//! Removing sessions from a backup for good.
//!
//! A tombstone comes first, which hides the session and tells every machine not to store it again. Then each object
//! that holds something of it gets a successor without that, and only then is deleted. Indexes go on naming a pack by
//! its first digest, so a backup that runs meanwhile never refers to anything that is gone.

use std::collections::{BTreeSet, HashMap, HashSet};

use pwarc_core::ids::Purpose as IdPurpose;
use pwarc_core::{Control, Digest, Pipeline};
use pwarc_format::{Compression, Entry};

use crate::contents::BackedUp;
use crate::error::{Error, ErrorKind, Result};
use crate::index::SESSION_FIELD;
use crate::keys::{Key, Purpose};
use crate::layout::{self, Forgotten, Name, Role, Tombstone};
use crate::objects::Opened;
use crate::state::StateFolder;
use crate::vault::Vault;

/// The memory for rewriting one pack, and for all that are rewritten at once.
const MEMORY_PER_PACK: u64 = 150 << 20;
const MEMORY: u64 = 300 << 20;

/// What [`Vault::forget`] will remove.
#[derive(Debug)]
#[non_exhaustive]
pub struct ForgetPlan {
    /// The sessions. Without any, forgetting only finishes what an earlier run has left.
    pub sessions: Vec<BackedUp>,
}

/// The answer to [`Vault::forget`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ForgetReport {
    /// How many packs held forgotten data, and were rewritten without it or deleted.
    pub packs: usize,
    /// The objects that cannot be read, and so may still hold forgotten data.
    pub problems: Vec<Error>,
}

impl Vault<'_> {
    /// Finds the sessions with these ids, of which a UUID may be cut to eight characters. Nothing is changed.
    ///
    /// # Errors
    /// If an id names no session or several, or a session that stays cannot be resumed without one of them.
    pub fn plan_forget(&self, key: &Key, ids: &[impl AsRef<str>], control: &Control) -> Result<ForgetPlan> {
        let contents = self.contents(key, control)?;
        let new_ids = ids.iter().map(AsRef::as_ref).filter(|id| !contents.forgotten.contains(id));
        let whole_ids = new_ids.map(|id| contents.resolve(id, IdPurpose::Destroy)).collect::<Result<BTreeSet<_>>>()?;
        let staying = contents.sessions.values().flatten().map(|copy| &copy.record.about);
        for about in staying.filter(|about| !whole_ids.contains(&*about.id)) {
            if let Some(needed) = about.needs.iter().find(|needed| whole_ids.contains(needed.as_str())) {
                let message =
                    format!("session {} continues {needed} and cannot do without it; forget both or neither", about.id);
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        }
        Ok(ForgetPlan {
            sessions: whole_ids.into_iter().flat_map(|id| contents.with_id(id)).map(BackedUp::of).collect(),
        })
    }

    /// Removes every version of the sessions of `plan` from the place, with their titles and paths, and keeps all
    /// machines from storing them again. Local files are not touched. After an error or a kill, run it again.
    ///
    /// # Errors
    /// If an object cannot be read, written or deleted.
    pub fn forget(&self, key: &Key, plan: &ForgetPlan, control: &Control) -> Result<ForgetReport> {
        self.check_key(key)?;
        for session in &plan.sessions {
            let tag = key.tag_key.tag(&session.id);
            let tombstone = Tombstone { tag, signature: key.own_signer().sign(Purpose::Forget, &tag).signature };
            self.objects.place.put_new(&tombstone.to_string(), &[])?;
        }
        let mut report = ForgetReport::default();
        let forgotten = self.overview()?.forgotten;
        if forgotten.tags.is_empty() {
            return Ok(report);
        }
        self.purge_packs(key, &forgotten, &mut report, control)?;
        // An index is looked at again after it was replaced, because another forget may have replaced it too.
        while self.purge_indexes(key, &mut report, control)? {}
        self.purge_parity()?;

        let folder = StateFolder::lock(self.store.environment(), control)?;
        let mut state = folder.read(&self.settings)?;
        state.sessions.retain(|(id, _), _| !forgotten.contains(id));
        folder.write(&state)?;
        report.problems.sort_by_key(Error::to_string);
        report.problems.dedup_by_key(|error| error.to_string());
        Ok(report)
    }

    /// Looks at every pack, also at those that no index names any more, until a listing shows none that is new.
    fn purge_packs(
        &self,
        key: &Key,
        forgotten: &Forgotten,
        report: &mut ForgetReport,
        control: &Control,
    ) -> Result<()> {
        let bounded = control.clone().with_memory(MEMORY.min(control.memory()));
        let mut seen = BTreeSet::new();
        loop {
            let mut names = self.objects.list_packs()?;
            names.retain(|name| seen.insert(name.digest));
            control.begin("forgetting", names.len() as u64);
            let pipeline = Pipeline::new(&bounded).memory_per_worker(MEMORY_PER_PACK);
            let each = bounded.shared_among(pipeline.workers());
            let purge = |name: &Name| Ok::<_, Error>(self.purge_pack(name, key, forgotten, &each));
            let mut has_changed = false;
            pipeline.jobs(&names).run(purge, |outcome| {
                match outcome {
                    Ok(was_purged) => {
                        report.packs += usize::from(was_purged);
                        has_changed |= was_purged;
                    }
                    // Another forget has put a successor in its place.
                    Err(error) if error.is_missing() => has_changed = true,
                    Err(error) => report.problems.push(error.if_damage()?),
                }
                Ok(control.advance(1)?)
            })?;
            if !has_changed {
                return Ok(());
            }
        }
    }

    /// Takes the forgotten pieces out of one pack, and says whether it had any.
    fn purge_pack(&self, name: &Name, key: &Key, forgotten: &Forgotten, control: &Control) -> Result<bool> {
        let holds_forgotten = |package: &Opened| Ok(!forgotten_entries(package, forgotten).is_empty());
        if !self.objects.read(name, &key.identity, control, holds_forgotten)? {
            return Ok(false);
        }
        let package = self.objects.open_whole(name, &key.identity, control)?;
        let staying = package.entries_except(forgotten_entries(&package, forgotten))?;
        if !staying.is_empty() {
            let role = Role::Rewritten { original: name.original_pack().unwrap_or(name.digest) };
            self.objects.write(role, &Compression::like(&package), &self.recipients, control, |writer| {
                writer.copy(&package, staying)
            })?;
        }
        self.objects.delete(name)?;
        Ok(true)
    }

    /// Deletes parity whose object is gone, since it can rebuild a small one. A backup beside a forget can leave some.
    fn purge_parity(&self) -> Result<()> {
        // Parity is written after its object, so listing it first never takes a new object's for an orphan.
        let parity = self.objects.place.list(layout::PARITY)?;
        let in_use: HashSet<_> = self.objects.list_all()?.iter().map(Name::parity).collect();
        let is_ours = |name: &str| name.rsplit('/').next().is_some_and(|digest| digest.parse::<Digest>().is_ok());
        for orphan in parity.iter().filter(|listed| is_ours(&listed.name) && !in_use.contains(&listed.name)) {
            self.objects.place.delete(&orphan.name)?;
        }
        Ok(())
    }

    /// Replaces each current index that names a forgotten session, deletes the outdated ones, and says whether it
    /// replaced any.
    fn purge_indexes(&self, key: &Key, report: &mut ForgetReport, control: &Control) -> Result<bool> {
        let contents = self.contents(key, control)?;
        report.problems.extend(contents.problems);
        let mut has_replaced = false;
        for (name, _) in contents.indexes.iter().filter(|(_, names_forgotten)| *names_forgotten) {
            has_replaced = true;
            let mut index = match self.read_index(name, key, control) {
                Err(error) if error.is_missing() => continue,
                other => other?,
            };
            index.sessions.retain(|session| !contents.forgotten.contains(&session.about.id));
            if let Some(id) = name.index() {
                index.write(id, &key.own_signer(), &self.recipients, &self.objects, control)?;
                self.objects.delete(name)?;
            }
        }

        // Each index holds all that the earlier ones of its stream do. Those that come after it are not ours to judge.
        let mut latest = HashMap::new();
        for id in contents.indexes.iter().filter_map(|(name, _)| name.index()) {
            let folder = id.base.as_ref().map(ToString::to_string);
            latest.insert((id.position.stream.clone(), folder), id.position.number);
        }
        let is_outdated = |name: &Name| {
            let Some(id) = name.index() else { return false };
            let is_before = |number: u64, folder| {
                latest.get(&(id.position.stream.clone(), folder)).is_some_and(|&latest| number < latest)
            };
            match &id.base {
                None => is_before(id.position.number, None),
                Some(base) => is_before(base.number, None) || is_before(id.position.number, Some(base.to_string())),
            }
        };
        for folder in [layout::CHANGES, layout::INDEX] {
            let outdated = self.objects.list(folder)?.into_iter().filter(is_outdated);
            Pipeline::new(control).jobs(outdated).run(|name| self.objects.delete(&name), |()| Ok(()))?;
        }
        Ok(has_replaced)
    }
}

/// The entries of a pack that belong to forgotten sessions.
pub(crate) fn forgotten_entries<'a>(package: &'a Opened, forgotten: &Forgotten) -> Vec<&'a Entry> {
    let is_forgotten = |entry: &&Entry| {
        entry.field(SESSION_FIELD).is_some_and(|id| id.as_str_lossy().is_some_and(|id| forgotten.contains(&id)))
    };
    package.entries().iter().filter(is_forgotten).collect()
}
