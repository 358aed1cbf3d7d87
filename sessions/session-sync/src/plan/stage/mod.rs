//! Turns a decision into staged writes, and into the row that the index will have.

mod records;

use std::collections::HashSet;
use std::io;
use std::time::SystemTime;

use pwarc_core::time::from_millis;

use super::decide::{Decision, Missing, decide};
use super::folder::Place;
use super::jobs::Job;
use super::load::{Inputs, Raw};
use super::sides::Sides;
use super::{Outcome, Shard};
use crate::disk::backups::{self, ALTERED, COPIES, REMOVED};
use crate::disk::journal::Area;
use crate::disk::state::{Row, baseline_name, baseline_path};
use crate::disk::tombstones::Tombstone;
use crate::disk::transaction::{Old, Transaction};
use crate::disk::{Content, Stamp};
use crate::error::Result;
use crate::merge::{Baseline, Hash, Session};
use crate::{Action, Initialize, Level};

impl Shard<'_> {
    /// Decides what `job` needs, and stages it.
    pub(super) fn reconcile(
        &self,
        job: &Job<'_>,
        inputs: &Inputs<'_>,
        transaction: &Transaction<'_>,
    ) -> Result<Outcome> {
        let sides = self.sides(job, inputs);
        let missing = if job.cut { Missing::Deleted } else { Missing::Unexplained };
        let decision = decide(&self.context.syncer.config, job, inputs, &sides, missing);
        Stage::new(self, job, inputs, &sides, transaction).run_ordinary(decision)
    }
}

/// The staging of one session.
pub(super) struct Stage<'a> {
    shard: &'a Shard<'a>,
    job: &'a Job<'a>,
    inputs: &'a Inputs<'a>,
    sides: &'a Sides<'a>,
    transaction: &'a Transaction<'a>,
    row: Row,
    outcome: Outcome,
}

impl<'a> Stage<'a> {
    pub fn new(
        shard: &'a Shard<'a>,
        job: &'a Job<'a>,
        inputs: &'a Inputs<'a>,
        sides: &'a Sides<'a>,
        transaction: &'a Transaction<'a>,
    ) -> Self {
        let stamp = |raw: Option<Raw<'_>>| raw.and_then(|raw| raw.stat.as_ref().map(Stamp::of));
        let row = Row { local: stamp(inputs.local), mirror: stamp(inputs.external), ..job.seen() };
        let outcome = Outcome { notes: sides.notes.clone(), ..Outcome::new(job, None) };
        Self { shard, job, inputs, sides, transaction, row, outcome }
    }

    /// Like [`run`](Self::run), for a decision that obeys the session's tombstones.
    pub fn run_ordinary(mut self, decision: Decision<'_>) -> Result<Outcome> {
        let cuts = matches!(decision, Decision::Keep(_, Some(_)));
        if (cuts || matches!(decision, Decision::Delete(_))) && self.shard.context.record.is_none() {
            return Ok(self.postpone("deletions wait until the archive record can be read"));
        }
        if cuts {
            self.clear_file_tombstones()?;
        }
        self.run(decision)
    }

    pub fn run(mut self, decision: Decision<'_>) -> Result<Outcome> {
        let mut conflict = None;
        let kept = match decision {
            Decision::Keep(session, tombstone) => {
                // Pi would write its next turn to a file that it believes to hold the whole session.
                if !self.job.is_live()
                    && let Some(reason) = self.in_use(true)?
                {
                    return Ok(self.postpone(&reason));
                }
                self.add_tombstone(tombstone)?;
                self.keep(&session)?;
                true
            }
            Decision::Delete(tombstone) => {
                if let Some(reason) = self.in_use(false)? {
                    return Ok(self.postpone(&format!("it was deleted, but {reason}")));
                }
                self.delete(tombstone)?;
                self.row.archived.is_some()
            }
            Decision::Conflict(kind, reason) => {
                conflict = Some(self.archive_conflict(kind, reason)?);
                true
            }
            Decision::Forget => self.row.archived.is_some(),
        };
        if let Some(old) = self.row.conflict.take().filter(|old| Some(old) != conflict.as_ref()) {
            self.retire_conflict(&old)?;
        }
        self.row.conflict = conflict;
        Ok(Outcome { row: kept.then_some(self.row), ..self.outcome })
    }

    /// Leaves the session, and its row, for a later sync.
    fn postpone(mut self, reason: &str) -> Outcome {
        self.defer(reason);
        Outcome { row: self.job.row.cloned().map(|row| Row { pending: true, ..row }), ..self.outcome }
    }

    fn defer(&mut self, reason: &str) {
        self.row.pending = true;
        self.outcome.action = Some(Action::Defer);
        self.note(Level::Warning, format_args!("the local file waits for a later sync: {reason}"));
    }

    fn note(&mut self, level: Level, text: impl std::fmt::Display) {
        self.outcome.notes.push(level.note(format_args!("{}: {text}", self.job.name)));
    }

    /// Why the local file must stay as it is. Only a marker can speak for a file that is not there.
    fn in_use(&self, replace: bool) -> Result<Option<String>> {
        let (context, project, name) = (self.shard.context, self.shard.project, &self.job.name);
        let open = context.open()?;
        let may_be_open = self.job.is_live() || open.is_open(&project.folder.join(name));
        Ok(may_be_open.then(|| context.in_use(open, project, name, replace)).flatten())
    }

    fn keep(&mut self, session: &Session<'_>) -> Result<()> {
        let (inputs, sides) = (self.inputs, self.sides);
        let (local, earlier) = (sides.local.session(), inputs.baseline.as_ref());
        let upload = !sides.external.holds(session);
        if upload {
            let own = sides.external.session().map(|it| &it.header).filter(|own| own.hash == session.header.hash);
            let header = own.unwrap_or(&session.header).placed(&self.shard.project.uri(), None);
            let (path, old) = (self.mirror_path(&self.job.name), self.old(Area::Mirror, Some(session)));
            let content: Content<'_> = &|out| session.write_under(&header, out);
            self.outcome.staged_mirror = self.transaction.put(Area::Mirror, &path, old, None, content)?;
        }
        self.remove_copies(Some(session))?;
        self.row.id = Some(session.id().to_owned());

        let download = match self.job.local {
            // It stays in the archive unless someone has gone on with it.
            Some(Place::Archived(_)) => {
                let marks = local.into_iter().flat_map(Session::marks);
                let known: HashSet<_> = marks.chain(earlier.into_iter().flat_map(|it| it.marks()).copied()).collect();
                (local.is_some() || earlier.is_some()) && session.marks().any(|mark| !known.contains(&mark))
            }
            _ => !sides.local.holds(session),
        };
        let mut common = Some(session);
        match if download { self.in_use(true)? } else { None } {
            Some(reason) => {
                self.defer(&reason);
                let first = earlier.is_none() && self.shard.context.syncer.config.initialize != Initialize::Merge;
                common = local.filter(|_| !first);
            }
            None => {
                if download {
                    self.write_local(session)?;
                }
                self.outcome.action = match (upload, download) {
                    (true, true) => Some(Action::Merge),
                    (true, false) => Some(Action::Upload),
                    (false, true) => Some(Action::Download),
                    (false, false) => None,
                };
            }
        }
        if let Some(common) = common {
            let bytes = Baseline::after(earlier, local, common).to_bytes();
            let name = baseline_name(&self.job.name, &bytes);
            if self.row.baseline.as_ref() != Some(&name) {
                self.transaction.keep(&baseline_path(&name), &bytes)?;
                self.row.baseline = Some(name);
            }
        }
        Ok(())
    }

    fn write_local(&mut self, session: &Session<'_>) -> Result<()> {
        let (project, local) = (self.shard.project, self.sides.local.session());
        let own = local.map(|local| &local.header).filter(|own| own.hash == session.header.hash);
        let header = own.unwrap_or(&session.header);
        let parent = header.parent_file.as_ref().filter(|name| self.job.siblings.contains(*name));
        let parent = parent.map(|name| project.folder.join(name));
        let header = header.placed(&project.cwd, parent.as_deref().and_then(|path| path.to_str()));
        // `pi --continue` goes by this time. Another machine's clock may be ahead.
        let modified = from_millis(session.last_activity() as f64).map(|time| time.min(SystemTime::now()));
        let (old, content): (_, Content<'_>) =
            (self.old(Area::Local, Some(session)), &|out| session.write_under(&header, out));
        self.outcome.staged_local = self.transaction.put(Area::Local, &self.job.name, old, modified, content)?;
        self.row.archived = None;

        let mut ends = local.into_iter().chain(self.sides.external.session()).filter_map(|side| side.marks().last());
        if local.is_some() && ends.any(|end| session.branches_off(end.id)) {
            self.note(Level::Info, "it went on in two ways; Pi resumes the newer one, and the other is in /tree");
        }
        Ok(())
    }

    fn delete(&mut self, tombstone: Option<Tombstone>) -> Result<()> {
        let mut changed = tombstone.is_some();
        self.add_tombstone(tombstone)?;
        self.remove_copies(None)?;
        for (area, path) in [(Area::Mirror, self.mirror_path(&self.job.name)), (Area::Local, self.job.name.clone())] {
            if let Some(old) = self.old(area, None) {
                self.transaction.remove(area, &path, old)?;
                changed = true;
            }
        }
        self.outcome.action = changed.then_some(Action::Delete);
        (self.row.id, self.row.baseline, self.row.mirror) = (None, None, None);
        Ok(())
    }

    /// The file in `area`, if there is one, with the place for its backup before `successor` takes its place.
    ///
    /// The latest backup of each side is kept. One that holds anything which the successor lacks is never overwritten.
    fn old(&self, area: Area, successor: Option<&Session<'_>>) -> Option<Old<'a>> {
        let (raw, side, latest) = match area {
            Area::Local => (self.inputs.local?, &self.sides.local, backups::LOCAL),
            _ => (self.inputs.external?, &self.sides.external, backups::MIRROR),
        };
        let lasting = match (side.session(), successor) {
            (Some(_), None) => Some(REMOVED),
            (Some(old), Some(new)) => match old.losses_in(new) {
                (true, _) => Some(REMOVED),
                (_, altered) => (altered || !old.skipped_lines().is_empty()).then_some(ALTERED),
            },
            (None, _) => Some(ALTERED),
        };
        let (name, stat) = (&self.job.name, raw.stat?);
        let backup = lasting.map_or(format!("{latest}/{name}"), |to| format!("{to}/{name}/{}", Hash::of(raw.bytes)));
        Some(Old { stat, bytes: raw.bytes, backup })
    }

    /// Removes the cloud copies that were merged. If `successor` lacks any of the result, `undelete` needs them.
    fn remove_copies(&mut self, successor: Option<&Session<'_>>) -> io::Result<()> {
        let merged = self.sides.external.session().filter(|_| !self.sides.merged_copies.is_empty());
        let lost = merged.is_some_and(|merged| successor.is_none_or(|new| merged.losses_in(new).0));
        for &at in &self.sides.merged_copies {
            let (name, (stat, bytes)) = (&self.job.copies[at], &self.inputs.copies[at]);
            let backup = format!("{}/{}/{}", if lost { REMOVED } else { COPIES }, self.job.name, Hash::of(bytes));
            let old = Old { stat: *stat, bytes, backup };
            self.transaction.remove(Area::Mirror, &self.mirror_path(name), old)?;
            self.note(Level::Info, format_args!("took in the conflict copy {name}"));
        }
        Ok(())
    }

    fn mirror_path(&self, name: &str) -> String {
        format!("{}/{name}", self.shard.project.name)
    }
}
