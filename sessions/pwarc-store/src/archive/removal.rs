//! Removes the originals of sessions whose files are all in packages.
//!
//! A session's latest file goes last. So after a kill, a rerun still finds the session, and its agent never finds an
//! earlier page without the later ones and takes that for the whole conversation.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_session::Agent;
use archive_record::{LocalLock, State};
use pwarc_core::Control;
use pwarc_core::fs::{self, Dir, Stamp};

use super::choose::{Guard, Reason, Rules};
use super::copies::Copies;
use super::plan::Job;
use crate::catalog::Catalog;
use crate::companions::LiveCompanions;
use crate::error::{Error, Result};
use crate::file_row::FileRow;
use crate::restore::Placement;
use crate::store::Store;
use crate::sync_record;

/// What became of the originals of one session.
pub enum Verdict {
    /// They were never meant to go.
    OnlyCopied,
    Removed,
    Stays(Reason),
    Failed(Error),
}

/// How the live files of one agent depend on one another.
#[derive(Default)]
struct Relations {
    /// For each page, the paths of the files that continue it.
    continued_by: HashMap<String, Vec<PathBuf>>,
    /// For each id, the paths of the pages and subagents' files that belong to it.
    parts: HashMap<String, Vec<PathBuf>>,
}

pub struct Remover<'a> {
    store: &'a Store,
    catalog: &'a Catalog,
    rules: Rules,
    control: &'a Control,
}

impl<'a> Remover<'a> {
    pub fn new(store: &'a Store, catalog: &'a Catalog, rules: Rules, control: &'a Control) -> Self {
        Self { store, catalog, rules, control }
    }

    /// Removes the originals of those of `jobs` that are still closed, unchanged and not needed by a live session.
    pub fn finish<'j>(&mut self, jobs: Vec<&'j Job>, copies: &Copies) -> Result<Vec<(&'j Job, Verdict)>> {
        if self.rules.keep || jobs.is_empty() {
            return Ok(jobs.into_iter().map(|job| (job, Verdict::OnlyCopied)).collect());
        }
        let relations = self.relations(&jobs)?;
        let mut lock = LocalLock::acquire(&self.store.environment, self.control)?;
        let mut verdicts = Vec::new();
        let mut closed = Vec::new();
        let mut guard = Guard::new(self.store, self.rules, self.control);
        for job in jobs {
            match guard.objection(&job.session, job.companions.files.iter().map(|file| &**file)) {
                Ok(None) => closed.push(job),
                Ok(Some(reason)) => verdicts.push((job, Verdict::Stays(reason))),
                Err(error) => verdicts.push((job, Verdict::Failed(error.unless_cancelled()?))),
            }
        }
        let change = |job: &'j Job, state| {
            sync_record::change(&copies.get(&job.session.files.latest)?.row, &job.session.path, state)
        };
        lock.record(self.store.root(), closed.iter().filter_map(|job| change(job, State::Archived)))?;

        let attempted = self.remove_forks_first(closed, &relations, copies)?;
        let removed = attempted.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Removed));
        // The folder itself stays, however empty, because a running Pi fails without it.
        for folder in removed.map(|(job, _)| job.session.files.latest.folder()).collect::<BTreeSet<_>>() {
            Dir::open(folder, self.control)?.sync()?;
        }
        let mut still_there = Vec::new();
        for (job, _) in attempted.iter().filter(|(_, verdict)| !matches!(verdict, Verdict::Removed)) {
            if fs::exists(&job.session.path, self.control)? {
                still_there.extend(change(job, State::Restored));
            }
        }
        lock.record(self.store.root(), still_there)?;
        verdicts.extend(attempted);
        Ok(verdicts)
    }

    /// Looks for the files that have joined or come to depend on the sessions of `jobs` since they were planned.
    fn relations(&self, jobs: &[&Job]) -> Result<Relations> {
        let paged = jobs.iter().filter(|job| job.session.files.latest.content.page.is_some());
        let agents: BTreeSet<Agent> = paged.filter_map(|job| job.session.agent).collect();
        let mut relations = Relations::default();
        for agent in agents {
            for file in self.store.live_files_now(agent, self.catalog, self.control)? {
                if let Some((page, _)) = &file.content.base {
                    relations.continued_by.entry(page.clone()).or_default().push(file.path.clone());
                }
                for id in [&file.id].into_iter().chain(&file.content.subagent_of) {
                    relations.parts.entry(id.clone()).or_default().push(file.path.clone());
                }
            }
        }
        Ok(relations)
    }

    /// Tries to remove each of `jobs`, but only once no live file of another session continues it.
    fn remove_forks_first<'j>(
        &self,
        mut jobs: Vec<&'j Job>,
        relations: &Relations,
        copies: &Copies,
    ) -> Result<Vec<(&'j Job, Verdict)>> {
        let mut verdicts = Vec::new();
        let mut removed = HashSet::<&Path>::new();
        loop {
            let is_free = |job: &mut &Job| {
                let pages = job.files().filter_map(|file| file.content.page.as_ref());
                let mut sequels = pages.filter_map(|page| relations.continued_by.get(page)).flatten();
                sequels.all(|path| removed.contains(&**path) || job.session.paths().any(|own| own == path))
            };
            let free: Vec<_> = jobs.extract_if(.., is_free).collect();
            if free.is_empty() {
                verdicts.extend(jobs.into_iter().map(|job| (job, Verdict::Stays(Reason::Needed))));
                return Ok(verdicts);
            }
            for job in free {
                let verdict = match self.remove_session(job, relations, copies) {
                    Ok(verdict) => verdict,
                    Err(error) => Verdict::Failed(error.unless_cancelled()?),
                };
                if matches!(verdict, Verdict::Removed) {
                    removed.extend(job.session.paths());
                }
                verdicts.push((job, verdict));
            }
        }
    }

    /// Removes all the files of `job`, or none.
    fn remove_session(&self, job: &Job, relations: &Relations, copies: &Copies) -> Result<Verdict> {
        let ids = job.session.own_ids();
        let Some(agent) = job.session.agent else { return Ok(Verdict::Stays(Reason::CopyOnly)) };
        let Some(_hold) = agent.files().hold_closed(&ids, &self.store.environment, self.control)? else {
            return Ok(Verdict::Stays(Reason::Locked));
        };
        let mut parts = ids.iter().filter_map(|id| relations.parts.get(*id)).flatten();
        let known = || job.session.files.own().chain(&job.session.files.other_versions);
        let is_known = |path: &PathBuf| known().any(|file| file.path == *path) || self.is_second_copy(job, path);
        if !parts.all(is_known) || !self.is_unchanged(job)? {
            return Ok(Verdict::Stays(Reason::Changed));
        }
        let mut attempted = Vec::new();
        let outcome = self.remove_files(job, &mut attempted);
        if matches!(outcome, Ok(true)) {
            return Ok(Verdict::Removed);
        }
        let returned = self.put_back(job, &attempted, copies);
        outcome.and(returned).map(|()| Verdict::Stays(Reason::Changed))
    }

    /// Whether `path` was there when the pass began, as a second copy of the session's latest page, such as a
    /// compressed one. That copy is a session of its own.
    fn is_second_copy(&self, job: &Job, path: &Path) -> bool {
        let latest = &job.session.files.latest;
        let is_second_copy =
            |file: &Arc<FileRow>| !file.is_archived() && file.path == path && file.content.page == latest.content.page;
        self.catalog.files_with_id(&latest.id).iter().any(is_second_copy)
    }

    /// Whether a session of several files is still as it was planned. A single file is looked at when it is removed.
    fn is_unchanged(&self, job: &Job) -> Result<bool> {
        let latest = &job.session.files.latest;
        let companions = LiveCompanions::read(latest, &self.catalog.companions, self.control)?;
        let stamps =
            |files: &[Arc<FileRow>]| files.iter().map(|file| (file.path.clone(), file.stamp())).collect::<Vec<_>>();
        if stamps(&companions.files) != stamps(&job.companions.files) {
            return Ok(false);
        }
        if job.files().count() > 1 {
            for file in job.session.files.own() {
                if fs::stat(&file.path, self.control)?.as_ref().map(Stamp::of) != file.stamp() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Removes the files of `job` in their order, and says whether all are gone. `attempted` gets each file but the
    /// latest before its removal is tried.
    fn remove_files<'j>(&self, job: &'j Job, attempted: &mut Vec<&'j FileRow>) -> Result<bool> {
        let mut parts: Vec<_> = job.files().collect();
        parts.pop();
        for files in parts.chunk_by(|a, b| a.folder() == b.folder()) {
            let dir = Dir::open(files[0].folder(), self.control)?;
            for file in files {
                attempted.push(file);
                if !remove_unchanged(&dir, file)? {
                    return Ok(false);
                }
            }
            dir.sync()?;
        }
        for folder in job.companions.folders.iter().rev() {
            self.remove_if_empty(folder)?;
        }
        let latest = &job.session.files.latest;
        remove_unchanged(&Dir::open(latest.folder(), self.control)?, latest)
    }

    fn remove_if_empty(&self, folder: &Path) -> Result<()> {
        let dir = Dir::open(folder, self.control)?;
        dir.sweep()?;
        let is_empty = dir.entries()?.is_empty();
        // Windows does not remove a folder that is open.
        drop(dir);
        if let Some((parent, name)) = folder.parent().zip(folder.file_name()).filter(|_| is_empty) {
            Dir::open(parent, self.control)?.remove_dir(name)?;
        }
        Ok(())
    }

    /// Brings back those of `files` that are missing, since their session stays after all.
    fn put_back(&self, job: &Job, files: &[&FileRow], copies: &Copies) -> Result<()> {
        if files.is_empty() || !fs::exists(&job.session.path, self.control)? {
            return Ok(());
        }
        let mut placements = Vec::new();
        for file in files {
            if let Some(copy) = copies.get(file)
                && !fs::exists(&file.path, self.control)?
            {
                placements.push(Placement::as_it_was(&copy.row));
            }
        }
        self.store
            .write_files(&placements.iter().collect::<Vec<_>>(), &self.control.without_progress())?
            .into_iter()
            .try_for_each(|outcome| outcome.map(drop))
    }
}

/// Removes the `live` file from its folder `dir`, unless it has changed since it was catalogued.
fn remove_unchanged(dir: &Dir, live: &FileRow) -> Result<bool> {
    let name = live.path.file_name().unwrap_or_default();
    match dir.stat(name)? {
        Some(stat) if Some(Stamp::of(&stat)) == live.stamp() => Ok(dir.remove_unchanged(name, &stat)?),
        _ => Ok(false),
    }
}
