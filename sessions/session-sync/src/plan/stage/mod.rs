//! Turns a decision into staged writes, and into the row that the index will have.

mod records;

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::time::SystemTime;

use pwarc_core::fs::Stamp;
use pwarc_core::time::from_millis;

use super::decide::Decision;
use super::folder::Place;
use super::job::Job;
use super::load::{Inputs, Raw};
use super::outcome::Outcome;
use super::planner::Planner;
use super::sides::{Side, Sides};
use crate::config::Initialize;
use crate::disk::backups::{self, ALTERED, COPIES, REMOVED};
use crate::disk::files::Content;
use crate::disk::journal::Area;
use crate::disk::state::{Row, baseline_name, baseline_path};
use crate::disk::tombstones::{Target, Tombstone};
use crate::disk::transaction::{Old, Transaction};
use crate::error::Result;
use crate::merge::{Baseline, Hash, Header, Session};
use crate::report::{Action, Level};

/// The staging of one session.
pub(super) struct Stage<'a> {
    planner: &'a Planner<'a>,
    job: &'a Job<'a>,
    inputs: &'a Inputs<'a>,
    sides: &'a Sides<'a>,
    transaction: &'a Transaction<'a>,
    row: Row,
    outcome: Outcome,
}

impl<'a> Stage<'a> {
    pub fn new(
        planner: &'a Planner<'a>,
        job: &'a Job<'a>,
        inputs: &'a Inputs<'a>,
        sides: &'a Sides<'a>,
        transaction: &'a Transaction<'a>,
    ) -> Self {
        let stamp = |raw: Option<Raw<'_>>| raw.and_then(|raw| raw.stat.as_ref().map(Stamp::of));
        let row = Row {
            local: stamp(inputs.local),
            mirror: stamp(inputs.mirror),
            // A session that was brought back and has changed since can no longer be deleted by a confirmation.
            held_back: job.held_back.filter(|_| job.local.is_none()),
            ..job.current_row()
        };
        let outcome = Outcome { notes: sides.notes.clone(), ..Outcome::new(&job.name, None) };
        Self { planner, job, inputs, sides, transaction, row, outcome }
    }

    /// Stages a decision that a sync came to by itself, and that obeys the session's tombstones.
    pub fn apply_synced(mut self, decision: Decision<'_>) -> Result<Outcome> {
        let cuts_entries = matches!(decision, Decision::Keep { cut: Some(_), .. });
        let deletes = cuts_entries || matches!(decision, Decision::Delete(_));
        if deletes && self.planner.context.archive_record.is_none() {
            return Ok(self.postpone("deletions wait until the archive record can be read"));
        }
        if let Some(reason) = self.reason_to_wait(&decision)? {
            return Ok(self.postpone(&reason));
        }
        // After a cut, an old tombstone of the file might cover all that is left, and delete what the user chose to keep.
        if cuts_entries || matches!(decision, Decision::Keep { revived: true, .. }) {
            self.remove_tombstones(|tombstone| tombstone.target == Target::File)?;
        }
        self.apply(decision)
    }

    /// Stages a decision of the user's, which replaces all the session's tombstones.
    pub fn apply_chosen(mut self, decision: Decision<'_>) -> Result<Outcome> {
        if let Some(reason) = self.reason_to_wait(&decision)? {
            return Ok(self.postpone(&reason));
        }
        self.row.held_back = None;
        let new_tombstone = match &decision {
            Decision::Keep { cut: Some(tombstone), .. } | Decision::Delete(Some(tombstone)) => Some(tombstone),
            _ => None,
        };
        self.remove_tombstones(|tombstone| Some(tombstone) != new_tombstone)?;
        self.apply(decision)
    }

    /// Why nothing of `decision` can be staged now.
    fn reason_to_wait(&self, decision: &Decision<'_>) -> Result<Option<String>> {
        Ok(match decision {
            // If Pi has a session open whose file is gone, it would append to a new file as if it were the old one.
            Decision::Keep { session, .. } => match self.too_large_for_git(session.size()) {
                None if !self.job.is_live() => self.in_use(true)?,
                reason => reason,
            },
            Decision::Delete(_) => self.in_use(false)?.map(|reason| format!("it was deleted, but {reason}")),
            Decision::Conflict(_, conflict) => {
                let size = self.inputs.local.map_or(0, |raw| raw.bytes.len() as u64);
                self.too_large_for_git(size).map(|reason| format!("it is in conflict ({conflict}), and {reason}"))
            }
            Decision::Forget => None,
        })
    }

    /// Why a file of this size must stay out of the mirror. A session that is that large there already may go on.
    fn too_large_for_git(&self, size: u64) -> Option<String> {
        let config = &self.planner.context.syncer.config;
        let size_in_mirror = self.job.mirror.map_or(0, |stat| stat.len);
        config.too_large_for_git(size).filter(|_| config.too_large_for_git(size_in_mirror).is_none())
    }

    fn apply(mut self, decision: Decision<'_>) -> Result<Outcome> {
        let mut conflict = None;
        let stays_in_index = match decision {
            Decision::Keep { session, cut, .. } => {
                self.add_restores()?;
                self.add_tombstone(cut)?;
                self.add_edits(&session)?;
                self.keep(&session)?;
                true
            }
            Decision::Delete(tombstone) => {
                self.add_restores()?;
                self.delete(tombstone)?;
                self.row.archived.is_some()
            }
            Decision::Conflict(kind, reason) => {
                conflict = Some(self.add_conflict(kind, reason)?);
                true
            }
            Decision::Forget => self.row.archived.is_some(),
        };
        if let Some(old) = self.row.conflict.take().filter(|old| Some(old) != conflict.as_ref()) {
            self.remove_conflict(&old)?;
        }
        self.row.conflict = conflict;
        Ok(Outcome { row: stays_in_index.then_some(self.row), ..self.outcome })
    }

    /// Leaves both sides of the session for a later sync.
    fn postpone(mut self, reason: &str) -> Outcome {
        self.defer(reason);
        Outcome { row: self.job.postponed_row(), ..self.outcome }
    }

    fn defer(&mut self, reason: &str) {
        self.row.pending = true;
        self.outcome.action = Some(Action::Defer);
        self.note(Level::Warning, format_args!("the local file has to wait: {reason}"));
    }

    fn note(&mut self, level: Level, text: impl Display) {
        self.outcome.notes.push(level.note(format_args!("{}: {text}", self.job.name)));
    }

    /// Why the local file must stay as it is. A file that does not exist is in use only if a marker names it.
    fn in_use(&self, replacing: bool) -> Result<Option<String>> {
        let Planner { context, project, .. } = self.planner;
        let open = context.open_sessions()?;
        if !self.job.is_live() && !open.is_open(&project.folder.join(&self.job.name)) {
            return Ok(None);
        }
        Ok(context.in_use(open, project, &self.job.name, replacing))
    }

    /// Makes both sides hold `session`.
    fn keep(&mut self, session: &Session<'_>) -> Result<()> {
        let upload = !self.sides.mirror.holds(session);
        if upload {
            self.write_mirror(session)?;
        }
        self.remove_cloud_copies(Some(session))?;
        self.row.id = Some(session.id().to_owned());

        let download = self.needs_download(session);
        if download && let Some(reason) = self.in_use(true)? {
            self.defer(&reason);
            // The mirror now has all of the local file, so that file becomes the baseline. The exception is a first
            // sync in which one side is to win: with a baseline, the next sync would merge instead.
            let one_side_wins = self.planner.context.syncer.config.initialize != Initialize::Merge;
            return match self.sides.local.session() {
                Some(local) if self.inputs.baseline.is_some() || !one_side_wins => self.set_baseline(local),
                _ => Ok(()),
            };
        }
        if download {
            self.write_local(session)?;
        }
        self.outcome.action = match (upload, download) {
            (true, true) => Some(Action::Merge),
            (true, false) => Some(Action::Upload),
            (false, true) => Some(Action::Download),
            (false, false) => None,
        };
        self.set_baseline(session)
    }

    /// Whether the local file has to be written. An archived session comes back only if someone has continued it.
    fn needs_download(&self, session: &Session<'_>) -> bool {
        if !matches!(self.job.local, Some(Place::Archived(_))) {
            return !self.sides.local.holds(session);
        }
        let archived = self.sides.local.session();
        let baseline = self.inputs.baseline.as_ref();
        let mut known: HashSet<_> = archived.into_iter().flat_map(Session::marks).collect();
        known.extend(baseline.into_iter().flat_map(Baseline::marks));
        (archived.is_some() || baseline.is_some()) && session.marks().any(|mark| !known.contains(&mark))
    }

    fn set_baseline(&mut self, common: &Session<'_>) -> Result<()> {
        let bytes = Baseline::after(self.inputs.baseline.as_ref(), self.sides.local.session(), common).to_bytes();
        let name = baseline_name(&self.job.name, &bytes);
        if self.row.baseline.as_ref() != Some(&name) {
            self.transaction.put_state(&baseline_path(&name), &bytes)?;
            self.row.baseline = Some(name);
        }
        Ok(())
    }

    fn write_mirror(&mut self, session: &Session<'_>) -> Result<()> {
        let header = header_for(&self.sides.mirror, session).with_paths(&self.planner.project.uri(), None);
        let content: Content<'_> = &|out| session.write_with_header(&header, out);
        let path = self.mirror_path(&self.job.name);
        let old = self.old_file(Area::Mirror, Some(session));
        self.outcome.staged_mirror = self.transaction.put(Area::Mirror, &path, old, None, content)?;
        Ok(())
    }

    fn write_local(&mut self, session: &Session<'_>) -> Result<()> {
        let project = self.planner.project;
        let header = header_for(&self.sides.local, session);
        let parent = header.parent_file.as_ref().filter(|name| self.job.siblings.contains(*name));
        let parent = parent.map(|name| project.folder.join(name));
        let header = header.with_paths(&project.cwd, parent.as_deref().and_then(|path| path.to_str()));
        // `pi --continue` resumes the file with the latest time, and another machine's clock may be ahead.
        let modified = from_millis(session.last_activity() as f64).map(|time| time.min(SystemTime::now()));
        let content: Content<'_> = &|out| session.write_with_header(&header, out);
        let old = self.old_file(Area::Local, Some(session));
        self.outcome.staged_local = self.transaction.put(Area::Local, &self.job.name, old, modified, content)?;
        self.row.archived = None;

        let sides = self.sides;
        let mut last_entries = sides.sessions().filter_map(|side| side.marks().last());
        if sides.local.session().is_some() && last_entries.any(|last| session.is_on_side_branch(last.id)) {
            self.note(Level::Info, "it went on in two ways; Pi resumes the newer one, and the other is in /tree");
        }
        Ok(())
    }

    fn delete(&mut self, tombstone: Option<Tombstone>) -> Result<()> {
        let mut changed = tombstone.is_some();
        self.add_tombstone(tombstone)?;
        self.remove_cloud_copies(None)?;
        for (area, path) in [(Area::Mirror, self.mirror_path(&self.job.name)), (Area::Local, self.job.name.clone())] {
            if let Some(old) = self.old_file(area, None) {
                self.transaction.remove(area, &path, old)?;
                changed = true;
            }
        }
        self.outcome.action = changed.then_some(Action::Delete);
        self.row.id = None;
        self.row.baseline = None;
        self.row.mirror = None;
        Ok(())
    }

    /// The file in `area`, if there is one, with the place for its backup before `successor` takes its place.
    ///
    /// An ordinary backup is overwritten by the next one. A backup with a line that the successor lacks is named after
    /// its content, so that it stays.
    fn old_file(&self, area: Area, successor: Option<&Session<'_>>) -> Option<Old<'a>> {
        let (raw, side, ordinary_folder) = match area {
            Area::Local => (self.inputs.local?, &self.sides.local, backups::LOCAL),
            _ => (self.inputs.mirror?, &self.sides.mirror, backups::MIRROR),
        };
        let stat = raw.stat?;
        let lasting_folder = match (side.session(), successor) {
            (None, _) => Some(ALTERED),
            (Some(_), None) => Some(REMOVED),
            (Some(old), Some(new)) => match old.compare(new) {
                difference if difference.lost_entries => Some(REMOVED),
                difference if !difference.changed.is_empty() || difference.migrated => Some(ALTERED),
                _ => (!old.skipped_lines().is_empty()).then_some(ALTERED),
            },
        };
        let backup = match lasting_folder {
            Some(folder) => format!("{folder}/{}/{}", self.job.name, Hash::of(raw.bytes)),
            None => format!("{ordinary_folder}/{}", self.job.name),
        };
        Some(Old { stat, bytes: raw.bytes, backup })
    }

    /// Removes the cloud copies that were merged. If `successor` lacks any of their entries, they are backed up where
    /// an undelete looks.
    fn remove_cloud_copies(&mut self, successor: Option<&Session<'_>>) -> io::Result<()> {
        let sides = self.sides;
        let Some(merged) = sides.mirror.session().filter(|_| !sides.merged_copies.is_empty()) else { return Ok(()) };
        let folder = if successor.is_none_or(|new| merged.compare(new).lost_entries) { REMOVED } else { COPIES };
        for &index in &sides.merged_copies {
            let name = &self.job.cloud_copies[index];
            let (stat, bytes) = &self.inputs.cloud_copies[index];
            let backup = format!("{folder}/{}/{}", self.job.name, Hash::of(bytes));
            self.transaction.remove(Area::Mirror, &self.mirror_path(name), Old { stat: *stat, bytes, backup })?;
            self.note(Level::Info, format_args!("took in the conflict copy {name}"));
        }
        Ok(())
    }

    fn mirror_path(&self, name: &str) -> String {
        format!("{}/{name}", self.planner.project.name)
    }
}

/// The header to write on `side`. It keeps its own, with its own paths, unless that of `session` says something else.
fn header_for<'h>(side: &'h Side<'_>, session: &'h Session<'_>) -> &'h Header {
    let own = side.session().map(|own| &own.header);
    own.filter(|own| own.hash == session.header.hash).unwrap_or(&session.header)
}
