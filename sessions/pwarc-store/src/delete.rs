//! Deleting archived sessions for good.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use agent_session::files::Trace;
use archive_record::LocalLock;
use pwarc_core::Control;
use pwarc_core::fs::{self, Dir, File, Kind, optional};
use pwarc_core::ids::Purpose;

use crate::catalog::Catalog;
use crate::companions;
use crate::error::{Error, ErrorKind, Failure, Problem, Result};
use crate::file_row::{FileKey, FileRow};
use crate::mentions::find_any;
use crate::session::Session;
use crate::store::Store;
use crate::sync_record;

/// What a deletion will do. [`Store::apply_delete`] deletes exactly the copies in `deleted`.
pub type DeletePlan = DeleteReport;

/// The answer to [`Store::delete`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DeleteReport {
    /// The archived copies that are gone.
    pub deleted: Vec<Session>,
    /// The live sessions with the same ids, which are never touched.
    pub still_live: Vec<Session>,
    /// How many archived companion files went with them, such as the transcripts of their subagents.
    pub companions: usize,
    /// The folders with a deleted session's name that lie where its file was. They are never touched.
    pub left_behind: Vec<PathBuf>,
    /// The agent's own files and folders that still hold text of a deleted session. They are never touched.
    pub traces: Vec<PathBuf>,
    /// The files of pi-web's index in the store's cache, if it names a deleted session. They are removed, and pi-web
    /// has to rebuild them.
    pub pi_web_index: Vec<PathBuf>,
    /// The ids for which nothing was deleted.
    pub failed: Vec<Failure>,
    /// What could not be read. A package among them may hold another copy of a deleted session.
    pub problems: Vec<Problem>,
}

impl Store {
    /// What [`delete`](Self::delete) would do now. Nothing is written.
    ///
    /// # Errors
    /// As for [`list`](Self::list), and the conflict of [`delete`](Self::delete).
    pub fn plan_delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeletePlan> {
        let catalog = self.catalog_of(&self.agents, false, control)?;
        let plan = self.complete_plan(&catalog, choose(&catalog, ids)?, control)?;
        Ok(DeletePlan { problems: catalog.problems, ..plan })
    }

    /// Deletes archived sessions with all their files, and with everything that the cache has of them:
    /// [`plan_delete`](Self::plan_delete) and [`apply_delete`](Self::apply_delete) in one step. After an error or a
    /// kill, run it again.
    ///
    /// An id takes every archived version of that session; a [key](Session::key) with a tag takes one. Only a UUID may
    /// be cut short, to eight characters at least. A session that another one continues is not deleted without that.
    ///
    /// # Errors
    /// If the store cannot be listed or locked, or the cache cannot be purged. What concerns one session is a
    /// [`Failure`]. [`ErrorKind::Conflict`], before anything is deleted, if pi-web's index would have to go and is the
    /// only record of what is hidden in pi-web.
    pub fn delete(&self, ids: &[impl AsRef<str>], control: &Control) -> Result<DeleteReport> {
        self.delete_chosen(control, |catalog| choose(catalog, ids))
    }

    /// Deletes the copies that `plan` lists, with one rewrite for each package. Whatever has been archived since the
    /// plan was made stays.
    ///
    /// # Errors
    /// As for [`delete`](Self::delete).
    pub fn apply_delete(&self, plan: DeletePlan, control: &Control) -> Result<DeleteReport> {
        self.delete_chosen(control, |catalog| {
            let mut chosen =
                DeleteReport { still_live: plan.still_live, failed: plan.failed, ..DeleteReport::default() };
            for session in plan.deleted {
                let is_same = |now: &&Session| {
                    now.files.own().map(|file| file.key()).eq(session.files.own().map(|file| file.key()))
                };
                match catalog.copies(&session.id).iter().find(is_same) {
                    Some(now) => chosen.deleted.push(now.clone()),
                    None => {
                        let message = format!("session {} has been moved or changed meanwhile", session.id);
                        chosen.failed.push(Failure::new(session.key(), Error::new(ErrorKind::Conflict, message))?);
                    }
                }
            }
            Ok(chosen)
        })
    }

    fn delete_chosen(
        &self,
        control: &Control,
        choose: impl FnOnce(&Catalog) -> Result<DeleteReport>,
    ) -> Result<DeleteReport> {
        let _lock = self.lock(control)?;
        let mut catalog = self.catalog_for_writing(&self.agents, control)?;
        let mut report = self.complete_plan(&catalog, choose(&catalog)?, control)?;
        if !report.deleted.is_empty() {
            self.remove_sessions(&catalog, &mut report, control)?;
            drop(catalog);
            // Refreshing the catalog is what takes their text out of it.
            catalog = self.catalog(control)?;
        }
        catalog.not_purged.map_or(Ok(()), Err)?;
        optional(Dir::open(self.layout.catalog(), control))?.map_or(Ok(()), |dir| dir.sync())?;
        Ok(DeleteReport { problems: catalog.problems, ..report })
    }

    /// Gives up the sessions in `plan` that others need, and adds what goes with the rest and what stays behind.
    fn complete_plan(&self, catalog: &Catalog, mut plan: DeletePlan, control: &Control) -> Result<DeletePlan> {
        spare_what_is_needed(catalog, &mut plan)?;
        if plan.deleted.is_empty() {
            return Ok(plan);
        }
        plan.companions = companions_leaving(catalog, &plan.deleted).len();
        let ids: Vec<_> = plan.deleted.iter().map(|session| &*session.id).collect();
        plan.pi_web_index = self.pi_web_index_of(&ids, control)?;
        plan.traces = self.traces_of(&plan.deleted, control)?;
        let mut folders = BTreeSet::new();
        for session in plan.deleted.iter().filter(|session| session.path.is_absolute()) {
            let Some(folder) = companions::folder_of(&session.files.latest, &session.path) else { continue };
            // The path may be that of another machine, where we may not even look.
            if matches!(fs::link_stat(folder.path(), control), Ok(Some(stat)) if stat.kind != Kind::File) {
                folders.insert(folder.path().to_owned());
            }
        }
        plan.left_behind = folders.into_iter().collect();
        Ok(plan)
    }

    /// The agents' own files that hold text of `sessions`. One that cannot be read is named too, since it may.
    fn traces_of(&self, sessions: &[Session], control: &Control) -> Result<Vec<PathBuf>> {
        let mut traces = BTreeSet::new();
        let mut shared = BTreeSet::new();
        for session in sessions {
            let Some(agent) = session.agent else { continue };
            let places = agent.files().traces(&session.id, &self.environment, control);
            for trace in places.unwrap_or_else(|_| vec![Trace::Own(agent.files().home(&self.environment))]) {
                match trace {
                    Trace::Own(path) if fs::exists(&path, control).unwrap_or(true) => drop(traces.insert(path)),
                    Trace::Shared(path) => drop(shared.insert(path)),
                    _ => {}
                }
            }
        }
        let ids: Vec<_> = sessions.iter().flat_map(Session::own_ids).collect();
        for path in shared {
            let mentions = || match optional(File::open(&path, control))? {
                Some(file) => Ok(find_any(&file, &ids, |_, _| true, control)?.is_some()),
                None => Ok::<_, Error>(false),
            };
            if mentions().or_else(|error| error.unless_cancelled().map(|_| true))? {
                traces.insert(path);
            }
        }
        Ok(traces.into_iter().collect())
    }

    /// Takes the sessions of `report` out of the store. One whose package cannot be rewritten becomes a failure.
    fn remove_sessions(&self, catalog: &Catalog, report: &mut DeleteReport, control: &Control) -> Result<()> {
        let sessions = std::mem::take(&mut report.deleted);
        let companions = companions_leaving(catalog, &sessions);
        let ids: Vec<_> = sessions.iter().map(|session| &*session.id).collect();
        let cached_ids = || ids.iter().copied().chain(companions.iter().map(|file| &*file.id));
        // Clear the cache before the delete, because a rerun could no longer find the session.
        self.purge_extracted(cached_ids(), control)?;
        self.remove_pi_web_index(&report.pi_web_index, control)?;

        // The latest files go last, so that a rerun still finds each session while anything is left of it.
        let parts = parts_leaving(catalog, &sessions);
        let mut problems = self.drop_entries(parts.into_iter().chain(companions.iter().copied()), control)?;
        let unhindered = sessions.iter().filter(|session| obstacle(catalog, session, &problems).is_none());
        let latest: Vec<_> = unhindered.map(|session| &*session.files.latest).collect();
        let changes = sync_record::deletions(catalog, &latest, control)?;
        LocalLock::acquire(&self.environment, control)?.record(self.root(), changes)?;
        problems.extend(self.drop_entries(latest, control)?);

        // Clear the cache again afterwards, because another process may have refilled it.
        self.purge_extracted(cached_ids(), control)?;
        self.remove_pi_web_index(&self.pi_web_index_of(&ids, control)?, control)?;
        for session in &sessions {
            match obstacle(catalog, session, &problems) {
                None => report.deleted.push(session.clone()),
                Some(error) => report.failed.push(Failure::new(session.key(), error.duplicate())?),
            }
        }
        Ok(())
    }
}

/// The archived and the live copies that `ids` name.
fn choose(catalog: &Catalog, ids: &[impl AsRef<str>]) -> Result<DeletePlan> {
    let mut plan = DeletePlan::default();
    let mut seen = HashSet::new();
    for id in ids.iter().map(AsRef::as_ref) {
        match catalog.resolve(id, Purpose::Destroy).and_then(of_one_archived_session) {
            Ok(copies) => {
                // A tag names one copy, but a live copy with the same id is still worth mentioning.
                let live = catalog.copies(&copies[0].id).iter().filter(|copy| copy.archived.is_none());
                for copy in copies.iter().copied().chain(live).filter(|copy| seen.insert(copy.files.latest.key())) {
                    if copy.archived.is_some() { &mut plan.deleted } else { &mut plan.still_live }.push(copy.clone());
                }
            }
            Err(error) => plan.failed.push(Failure::new(id, error)?),
        }
    }
    // The first release archived a thread without its subagents, so their files may still be live.
    let deleted: HashSet<_> = plan.deleted.iter().map(|session| &session.id).collect();
    let has_deleted_parent = |session: &&Session| {
        session.archived.is_none()
            && session.files.latest.content.subagent_of.as_ref().is_some_and(|id| deleted.contains(id))
    };
    plan.still_live.extend(catalog.sessions.iter().filter(has_deleted_parent).cloned());
    Ok(plan)
}

/// `copies`, if those that are archived are versions of one session. A custom id is only unique within its project.
fn of_one_archived_session(copies: Vec<&Session>) -> Result<Vec<&Session>> {
    let id = &copies[0].id;
    let archived = copies.iter().filter(|copy| copy.archived.is_some());
    match archived.clone().map(|copy| copy.distinguishing_path()).collect::<HashSet<_>>().len() {
        0 => Err(Error::new(ErrorKind::NotFound, format!("session {id} is live, and only archived ones are deleted"))),
        1 => Ok(copies),
        _ => {
            let keys: Vec<_> = archived.map(|copy| format!("{} ({})", copy.key(), copy.path.display())).collect();
            let message = format!("several files have the id {id}; name one: {}", keys.join(", "));
            Err(Error::new(ErrorKind::Ambiguous, message))
        }
    }
}

/// Turns the deletion of each session that a remaining one depends on into a failure.
fn spare_what_is_needed(catalog: &Catalog, plan: &mut DeletePlan) -> Result<()> {
    // A session that is spared may itself depend on another, so this goes on until nothing changes.
    loop {
        let leaving = latest_keys(&plan.deleted);
        let mut fork_of = HashMap::new();
        for fork in catalog.sessions.iter().filter(|session| !session.files.ancestors.is_empty()) {
            if !leaving.contains(&fork.files.latest.key()) {
                fork_of.extend(fork.files.ancestors.iter().map(|ancestor| (ancestor.file.key(), fork)));
            }
        }
        let failed_before = plan.failed.len();
        for session in std::mem::take(&mut plan.deleted) {
            let fork =
                session.files.own().chain(&session.files.other_versions).find_map(|file| fork_of.get(&file.key()));
            let Some(fork) = fork else {
                plan.deleted.push(session);
                continue;
            };
            let message = format!(
                "session {} continues {}, and could not be resumed without it; delete both or neither",
                fork.key(),
                session.id
            );
            plan.failed.push(Failure::new(session.key(), Error::new(ErrorKind::Conflict, message))?);
        }
        if plan.failed.len() == failed_before {
            return Ok(());
        }
    }
}

fn latest_keys(sessions: &[Session]) -> HashSet<FileKey> {
    sessions.iter().map(|session| session.files.latest.key()).collect()
}

/// The earlier pages and subagents' files of `sessions`, unless an archived version that stays shares them.
fn parts_leaving<'a>(catalog: &Catalog, sessions: &'a [Session]) -> Vec<&'a FileRow> {
    let leaving = latest_keys(sessions);
    let stays = |copy: &Session| copy.archived.is_some() && !leaving.contains(&copy.files.latest.key());
    let mut seen = HashSet::new();
    let mut parts = Vec::new();
    for Session { id, files, .. } in sessions {
        if !catalog.copies(id).iter().any(stays) {
            let own = files.earlier.iter().chain(&files.subagents).chain(&files.other_versions);
            parts.extend(own.map(|file| &**file).filter(|file| seen.insert(file.key())));
        }
    }
    parts
}

/// Why a file of `session` could not be taken out of its package, if one of `problems` is about such a package.
fn obstacle<'a>(catalog: &Catalog, session: &Session, problems: &'a [Problem]) -> Option<&'a Error> {
    let own = session.files.own().chain(&session.files.other_versions);
    let files = own.chain(catalog.companions.of(&session.files.latest));
    problems.iter().find(|problem| files.clone().any(|file| problem.concerns(file))).map(|problem| &problem.error)
}

/// The archived companion files that belong to no archived session once `sessions` are gone.
fn companions_leaving<'a>(catalog: &'a Catalog, sessions: &[Session]) -> Vec<&'a FileRow> {
    let latest: Vec<_> = sessions.iter().map(|session| &*session.files.latest).collect();
    let mut seen = HashSet::new();
    let owners = catalog.last_copies(&latest).into_iter().filter(|file| seen.insert(file.path_bytes()));
    owners.flat_map(|owner| catalog.companions.of(owner)).map(|file| &**file).collect()
}
