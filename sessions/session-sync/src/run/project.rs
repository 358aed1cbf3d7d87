//! One project's part of a run: making its plan, and applying it.

use agent_session::Agent;
use agent_session::open::OpenSessions;

use super::Run;
use super::bookkeeping::Bookkeeping;
use crate::disk::journal::{Area, Journal, Operation};
use crate::disk::locks::{self, LockName};
use crate::disk::transaction::Transaction;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Context, Folder, Plan, Planner, Subject, Task};
use crate::report::{Action, Change};
use crate::syncer::Project;

impl Run<'_> {
    /// Plans `task` for one project, and applies the plan unless this is a dry run.
    pub(super) fn project(&mut self, subject: Subject<'_>, task: &Task) -> Result<()> {
        let Subject { project, folder, .. } = subject;
        let context = &self.context;
        let Context { syncer, mirror, .. } = context;
        self.check_name(project)?;
        let state = syncer.state_of(&project.name)?;
        if folder.is_empty() && state.dir.is_none() && mirror.folder(&project.name)?.is_none() {
            return Ok(());
        }
        let index = state.index()?;
        let journal = Journal::read(state.dir.as_ref())?;
        if context.options.dry_run {
            let plan = Planner::open(context, subject, &state, &index)?.plan(task, &Transaction::dry_run())?;
            self.add_to_report(project, plan);
            return Ok(());
        }

        let _lock = locks::take(mirror, &LockName::Project.folder(&project.name), &syncer.environment.host())?;
        let inherited = journal.as_ref().map_or(Ok(Vec::new()), |journal| journal.in_effect_in(&mirror.root))?;
        let open_area = |area| match area {
            Area::State => state.create(),
            Area::Mirror => Ok(mirror.root.clone()),
            Area::Local => Folder::create(syncer, &folder.path),
        };
        let transaction = Transaction::new(&open_area);
        let mut plan = Planner::open(context, subject, &state, &index)?.plan(task, &transaction)?;
        syncer.control.check()?;

        let has_sessions = plan.unchanged > 0 || plan.outcomes.iter().any(|outcome| outcome.staged_mirror.is_some());
        mirror.add_fixed_files(has_sessions.then_some(&project.name), self.uses_git())?;
        let done = transaction.commit(&inherited, |files| check_closed(context, project, files))?;
        let bookkeeping = Bookkeeping { context, project, folder, state: &state, index };
        let warnings = bookkeeping.finish(&plan, self.machine_lock.as_mut(), journal.is_some());
        plan.notes.extend(warnings);

        if journal.is_some() || !done.is_empty() {
            self.with_journal.push(project.name.clone());
        }
        self.note_writes(project, &inherited, &done);
        self.add_to_report(project, plan);
        Ok(())
    }

    fn check_name(&self, project: &Project) -> Result<()> {
        let Some(other) = self.clashes.get(&project.name) else { return Ok(()) };
        let remedy = "give one of the two projects a label in portableName.extraPrefixes";
        let message = format!("the portable names {} and {other} differ only in case; {remedy}", project.name);
        Err(Error::new(ErrorKind::Name, message))
    }

    /// Notes which files of the mirror may be committed, and which local files were replaced.
    fn note_writes(&mut self, project: &Project, inherited: &[Operation], done: &[Operation]) {
        self.own_changes.projects.insert(project.name.clone());
        self.own_changes.inherited.extend(inherited.iter().map(|operation| operation.path.clone()));
        for operation in done {
            if operation.area == Area::Mirror {
                self.own_changes.written.insert(operation.path.clone());
            } else if operation.new.is_some() && operation.backup.is_some() {
                self.report.replaced.push(project.folder.join(&operation.path));
            }
        }
    }

    fn add_to_report(&mut self, project: &Project, plan: Plan) {
        self.found_cut |= plan.found_cut;
        self.report.unchanged += plan.unchanged;
        self.report.notes.extend(plan.notes);
        for outcome in plan.outcomes {
            self.report.notes.extend(outcome.notes);
            let Some(action) = outcome.action else {
                self.report.unchanged += usize::from(outcome.row.is_some_and(|row| row.mirror.is_some()));
                continue;
            };
            let conflict = outcome.row.and_then(|row| row.conflict).filter(|_| action == Action::Conflict);
            self.report.changes.push(Change { project: project.name.clone(), file: outcome.file, action, conflict });
        }
    }
}

/// Looks for open sessions again, because Pi may have opened one of `files` while the plan was made.
fn check_closed(context: &Context<'_>, project: &Project, files: &[&str]) -> Result<()> {
    let open = OpenSessions::of(Agent::Pi, &context.syncer.environment, &context.syncer.control)?;
    for file in files {
        if let Some(reason) = context.in_use(&open, project, file, true) {
            return Err(Error::refused(format_args!("{file} must stay: {reason}; sync again")));
        }
    }
    Ok(())
}
