//! Removing backups. A backup is spare if every line of it is kept elsewhere, and by default no other is removed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use pwarc_core::fs::{Dir, Existing, Kind, Stamp, Stat};

use crate::disk::backups::{ALTERED, CONFLICTS, COPIES, LOCAL, MIRROR, REMOVED, ROOT, TOMBSTONES};
use crate::disk::files::{SESSION_LIMIT, names_in};
use crate::disk::mirror::Mirror;
use crate::disk::state::{Index, ProjectState};
use crate::error::Result;
use crate::merge::{Hash, Session};
use crate::options::Options;
use crate::syncer::Syncer;

/// How long a spare backup stays at least, and how often a sync looks for older ones.
const MONTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// An empty file whose modification time says when a sync last looked for old backups.
const LAST_PRUNED: &str = "pruned";

/// Which backups [`Syncer::prune`] removes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prune {
    /// Those of which every line is also in the mirror, or in a backup that stays for [`Syncer::undelete`].
    Spare,
    /// All of them. What was deleted can then not be brought back on this machine.
    Everything,
}

/// What [`Syncer::prune`] did, or would do under a dry run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// How many backups were removed.
    pub removed: usize,
    /// Their size.
    pub removed_bytes: u64,
    /// How many stay, because each may be the only copy of something.
    pub kept: usize,
    /// Their size.
    pub kept_bytes: u64,
}

impl Syncer {
    /// Removes this machine's backups of the current project, or of all projects, whatever their age. A sync does the
    /// same to the spare ones once they are a month old.
    ///
    /// # Errors
    /// If the mirror or this machine's state cannot be read, a sync is running or unfinished, or a removal fails.
    pub fn prune(&self, which: Prune, options: &Options) -> Result<Pruned> {
        let mirror = self.mirror()?;
        let _lock = (!options.dry_run).then(|| self.lock_machine()).transpose()?;
        let projects = if self.visits_all(options) {
            ProjectState::list(&self.state, &self.control)?
        } else {
            vec![self.project()?.name]
        };
        projects.iter().try_for_each(|project| self.check_finished(project))?;
        let mut pruned = Pruned::default();
        for project in &projects {
            let state = self.state_of(project)?;
            let backups = Backups { mirror: &mirror, project, state: &state, index: &state.index()? };
            backups.prune(which, None, options.dry_run, &mut pruned)?;
        }
        Ok(pruned)
    }
}

/// The backups of one project, with what shows where else their lines are.
pub(crate) struct Backups<'a> {
    pub mirror: &'a Mirror,
    pub project: &'a str,
    pub state: &'a ProjectState,
    pub index: &'a Index,
}

struct Backup {
    path: String,
    stat: Stat,
}

impl Backup {
    fn serves_undelete(&self) -> bool {
        self.path.starts_with(REMOVED)
    }

    /// Whether it is a copy of a state file, which holds no line of a session and serves a rollback only.
    fn is_bookkeeping(&self) -> bool {
        self.path.starts_with(TOMBSTONES)
            || (self.path.starts_with(CONFLICTS) && (self.path.ends_with("/json") || self.path.ends_with("/baseline")))
    }
}

impl Backups<'_> {
    /// Removes the spare backups that are a month old, unless that was done less than a month ago.
    pub fn expire(&self) -> Result<()> {
        let Some(dir) = &self.state.dir else { return Ok(()) };
        let is_recent = |stat: Stat| stat.modified.elapsed().is_ok_and(|age| age < MONTH);
        if dir.stat(ROOT)?.is_none() || dir.stat(LAST_PRUNED)?.is_some_and(is_recent) {
            return Ok(());
        }
        self.prune(Prune::Spare, Some(MONTH), false, &mut Pruned::default())?;
        Ok(dir.write(LAST_PRUNED, b"", Existing::Replace)?)
    }

    fn prune(&self, which: Prune, min_age: Option<Duration>, dry_run: bool, pruned: &mut Pruned) -> Result<()> {
        let Some(dir) = &self.state.dir else { return Ok(()) };
        let is_due =
            |backup: &Backup| min_age.is_none_or(|min| backup.stat.modified.elapsed().is_ok_and(|age| age >= min));
        for (file, mut backups) in self.by_session()?.into_iter().filter(|(_, backups)| backups.iter().any(is_due)) {
            // Judge the backups that an undelete reads first, and the largest first. Each that stays can make others spare.
            backups.sort_by_key(|backup| Reverse((backup.serves_undelete(), backup.stat.len)));
            let mut elsewhere = if which == Prune::Spare { self.mirrored(&file)? } else { HashSet::new() };
            for backup in &backups {
                dir.control().check()?;
                let spare = which == Prune::Everything || is_spare(dir, backup, &mut elsewhere)?;
                if !spare || !is_due(backup) {
                    pruned.kept += 1;
                    pruned.kept_bytes += backup.stat.len;
                    continue;
                }
                pruned.removed += 1;
                pruned.removed_bytes += backup.stat.len;
                if !dry_run {
                    dir.remove_file(&backup.path)?;
                    // Remove the folder too if it is empty now. Otherwise this fails, which is fine.
                    let _ = backup.path.rsplit_once('/').map(|(folder, _)| dir.remove_dir(folder));
                }
            }
        }
        Ok(())
    }

    /// All backups, by the file name of their session.
    fn by_session(&self) -> Result<BTreeMap<String, Vec<Backup>>> {
        let mut folders = Vec::from([LOCAL, MIRROR, TOMBSTONES].map(|folder| (folder.to_owned(), None)));
        for kind in [REMOVED, ALTERED, COPIES, CONFLICTS] {
            let sessions =
                names_in(self.state.folder(kind)?.as_ref())?.into_iter().filter(|(_, kind)| *kind == Kind::Dir);
            folders.extend(sessions.map(|(file, _)| (format!("{kind}/{file}"), Some(file))));
        }
        let mut sessions = BTreeMap::<_, Vec<_>>::new();
        for (folder, file) in folders {
            let Some(dir) = self.state.folder(&folder)? else { continue };
            for (name, _) in names_in(Some(&dir))? {
                if let Some(stat) = dir.stat(&name)?.filter(|stat| stat.kind == Kind::File) {
                    let backup = Backup { path: format!("{folder}/{name}"), stat };
                    sessions.entry(file.clone().unwrap_or(name)).or_default().push(backup);
                }
            }
        }
        Ok(sessions)
    }

    /// The hashes of the lines of the mirror's `file`, if it is still as the last sync left it.
    fn mirrored(&self, file: &str) -> Result<HashSet<Hash>> {
        let Some(row) = self.index.files.get(file).filter(|row| row.is_settled()) else { return Ok(HashSet::new()) };
        let now = self.mirror.root.stat(format!("{}/{file}", self.project))?.as_ref().map(Stamp::of);
        let baseline = row.baseline.as_ref().filter(|_| now == row.mirror);
        let Some(baseline) = baseline.and_then(|name| self.state.baseline(file, name).ok()) else {
            return Ok(HashSet::new());
        };
        Ok(baseline.marks().iter().map(|mark| mark.hash).chain([baseline.header()]).collect())
    }
}

/// Whether every line of `backup` is `elsewhere`. If it has to stay and `undelete` reads it, its lines are added.
fn is_spare(dir: &Dir, backup: &Backup, elsewhere: &mut HashSet<Hash>) -> Result<bool> {
    if backup.is_bookkeeping() || backup.stat.len == 0 {
        return Ok(true);
    }
    let bytes = dir.open_file(&backup.path)?.read_all(SESSION_LIMIT)?;
    let Ok(session) = Session::parse(&bytes) else { return Ok(false) };
    let lines = session.line_hashes();
    let spare = session.skipped_lines().is_empty() && lines.is_subset(elsewhere);
    if !spare && backup.serves_undelete() {
        elsewhere.extend(lines);
    }
    Ok(spare)
}
