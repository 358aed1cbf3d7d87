//! One project's part of a run: its plan, the commit of that, and the index afterwards.

use std::collections::BTreeMap;

use agent_session::open::OpenSessions;
use archive_record::{self as record, LocalLock, State};
use pwarc_core::fs::Dir;

use super::Run;
use crate::disk::Stamp;
use crate::disk::journal::{Area, Journal, Operation};
use crate::disk::locks::{self, LockName};
use crate::disk::state::{Index, ProjectState, Row};
use crate::disk::transaction::Transaction;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::Session;
use crate::plan::{Context, Folder, Plan, Project, Shard, Task};
use crate::prune::Backups;
use crate::{Action, Change, Level};

impl Run<'_> {
    /// Plans `task` for one project, and applies the plan.
    pub(super) fn project(&mut self, subject: (&Project, &Folder, bool), task: &Task) -> Result<()> {
        let (context, (project, folder, _)) = (&self.context, subject);
        let (syncer, mirror, writes) = (context.syncer, &context.mirror, !context.options.dry_run);
        if let Some(other) = self.clashes.get(&project.name) {
            let remedy = "give one of the two projects a label in portableName.extraPrefixes";
            let message = format!("the portable names {} and {other} differ only in case; {remedy}", project.name);
            return Err(Error::new(ErrorKind::Name, message));
        }
        let state = syncer.state_of(&project.name)?;
        if folder.is_empty() && state.dir.is_none() && mirror.folder(&project.name)?.is_none() {
            return Ok(());
        }
        let (mut index, journal) = (state.index()?, Journal::read(state.dir.as_ref())?);
        let lock = LockName::Project.folder(&project.name);
        let _lock = writes.then(|| locks::take(mirror, &lock, &syncer.environment.host())).transpose()?;
        let mut earlier = Vec::new();
        for operation in journal.iter().flat_map(|journal| &journal.operations) {
            if operation.area == Area::Mirror && operation.is_in_effect(&mirror.root)? {
                earlier.push(operation.clone());
            }
        }

        let open = |area| match area {
            Area::State => state.create(),
            Area::Mirror => Ok(mirror.root.clone()),
            Area::Local => folder.dir.clone().map_or_else(|| Folder::create(syncer, &folder.path), Ok),
        };
        let transaction = Transaction::new(if writes { Some(&open) } else { None });
        let mut plan = Shard::open(context, subject, &state, &index)?.plan(task, &transaction)?;
        if writes {
            syncer.control.check()?;
            let mirrored = plan.unchanged > 0 || plan.outcomes.iter().any(|it| it.staged_mirror.is_some());
            mirror.furnish(mirrored.then_some(&project.name), self.git.is_some())?;
            let done = transaction.commit(&earlier, |files| still_closed(context, project, files))?;
            if let Err(error) = record(context, (project, folder), &state, &mut index, &plan) {
                let text = format!("the files are synced, but the next sync must compare them again: {error}");
                plan.notes.push(Level::Warning.note(text));
            } else {
                let marked = self
                    .local_lock
                    .iter_mut()
                    .try_for_each(|lock| mark_returned(context, lock, folder, &state, &index));
                // An unfinished journal may name old backups.
                let tidy = || Backups { mirror, project: &project.name, state: &state, index: &index }.expire();
                for error in
                    [marked, if journal.is_none() { tidy() } else { Ok(()) }].into_iter().filter_map(Result::err)
                {
                    plan.notes.push(Level::Warning.note(format_args!("the next sync will try this again: {error}")));
                }
            }
            if journal.is_some() || !done.is_empty() {
                self.journals.extend(state.create().ok());
            }
            self.claim(project, &earlier, &done);
        }
        self.tell(project, plan);
        Ok(())
    }

    fn claim(&mut self, project: &Project, earlier: &[Operation], done: &[Operation]) {
        self.claim.projects.insert(project.name.clone());
        self.claim.inherited.extend(earlier.iter().map(|operation| operation.path.clone()));
        for operation in done {
            match operation.area {
                Area::Mirror => drop(self.claim.written.insert(operation.path.clone())),
                _ if operation.new.is_some() && operation.backup.is_some() => {
                    self.report.replaced.push(project.folder.join(&operation.path));
                }
                _ => {}
            }
        }
    }

    fn tell(&mut self, project: &Project, plan: Plan) {
        self.found_cut |= plan.found_cut;
        self.report.unchanged += plan.unchanged;
        self.report.notes.extend(plan.notes);
        for outcome in plan.outcomes {
            self.report.notes.extend(outcome.notes);
            match outcome.action {
                None => self.report.unchanged += usize::from(outcome.row.is_some_and(|row| row.mirror.is_some())),
                Some(action) => {
                    let conflict = outcome.row.and_then(|row| row.conflict).filter(|_| action == Action::Conflict);
                    self.report.changes.push(Change {
                        project: project.name.clone(),
                        file: outcome.file,
                        action,
                        conflict,
                    });
                }
            }
        }
    }
}

/// Looks again, since Pi may have opened one of `files` while the plan was made.
fn still_closed(context: &Context<'_>, project: &Project, files: &[&str]) -> Result<()> {
    let open = OpenSessions::look(&context.syncer.environment, &context.syncer.control)?;
    let in_use = files.iter().find_map(|file| Some((file, context.in_use(&open, project, file, true)?)));
    in_use.map_or(Ok(()), |(file, reason)| Err(Error::refused(format_args!("{file} must stay: {reason}; sync again"))))
}

/// Tells the archive record of the sessions that it has as away although they are live, synced and have gone on
/// since. They are ordinary files again, so removing one is a deletion.
///
/// A file with nothing new proves no return. The record serves every sessions root, so this may be a second root's
/// copy, and the first would then take its archiving for a deletion.
fn mark_returned(
    context: &Context<'_>,
    lock: &mut LocalLock,
    folder: &Folder,
    state: &ProjectState,
    index: &Index,
) -> Result<()> {
    let mut by_store = BTreeMap::<_, Vec<_>>::new();
    for (name, recorded) in context.record.iter().flat_map(|record| record.in_folder(&folder.path)) {
        let has_grown = |row: &&Row| row.is_settled() && row.local.is_some_and(|local| local.len() > recorded.size);
        // A session that a sync had to leave alone may have been archived since its row was written.
        let row = index.files.get(name).filter(has_grown);
        let row = row.filter(|_| recorded.state != State::Restored && folder.has_file(name));
        let Some(baseline) = row.and_then(|row| row.baseline.as_ref()) else { continue };
        // A longer path in the header is no growth. If the archived copy cannot be read, the size has to do.
        let (path, baseline) = (folder.path.join(name), state.baseline(name, baseline)?);
        let archived = context.syncer.archived(&path, recorded).ok().flatten().unwrap_or_default();
        if !Session::parse(&archived).is_ok_and(|old| old.marks().eq(baseline.marks().iter().copied())) {
            by_store.entry(&recorded.store).or_default().push((path, recorded));
        }
    }
    for (store, files) in by_store {
        let changes = files.iter().map(|(path, recorded)| record::Change {
            path,
            state: State::Restored,
            sha256: recorded.sha256,
            size: recorded.size,
        });
        lock.record(store, changes)?;
    }
    Ok(())
}

/// Brings the index up to the plan, which has been applied.
fn record(
    context: &Context<'_>,
    (project, folder): (&Project, &Folder),
    state: &ProjectState,
    index: &mut Index,
    plan: &Plan,
) -> Result<()> {
    let news: Vec<_> =
        plan.outcomes.iter().filter(|it| it.is_written() || it.row.as_ref() != index.files.get(&it.file)).collect();
    if news.is_empty() {
        return Ok(());
    }
    let (local, external) = (Folder::open(context.syncer, &folder.path)?, context.mirror.folder(&project.name)?);
    for outcome in news {
        let Some(mut row) = outcome.row.clone() else {
            index.files.remove(&outcome.file);
            continue;
        };
        let written =
            [(outcome.staged_local, &local, &mut row.local), (outcome.staged_mirror, &external, &mut row.mirror)];
        for (staged, dir, stamp) in written {
            if let Some((staged, dir)) = staged.zip(dir.as_ref()) {
                *stamp = dir.stat(&outcome.file)?.filter(|now| staged.moved_to(now)).as_ref().map(Stamp::of);
                row.pending |= stamp.is_none();
            }
        }
        if let (Some(_), Some(stamp), Some(id)) = (outcome.staged_local, row.local, &row.id) {
            folder.wrote(&outcome.file, stamp, id, &project.cwd);
        }
        index.files.insert(outcome.file.clone(), row);
    }
    // Pi syncs no folder. If a power cut took a name that the index has, that would look like a deletion.
    local.iter().try_for_each(Dir::sync)?;
    state.save(index)?;
    let mut spent = plan.outcomes.iter().flat_map(|outcome| &outcome.spent_backups);
    Ok(spent.try_for_each(|path| state.create()?.remove_file(path))?)
}
