//! Puts archived files at their paths without losing what is there.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use agent_session::Summary;
use agent_session::files::is_compressed;
use pwarc_core::fs::{Batch, Dir, Existing, File, Stamp, Stat, optional};
use pwarc_core::{Control, ReadAt, fs};

use super::report::Outcome;
use crate::content::{copy, digest_of_start, lines_in, lines_of, whole_file};
use crate::error::{Error, ErrorKind, Result};
use crate::file_row::{Content, FileRow};
use crate::store::Store;

/// Up to this many new files in one folder are each synced alone. More share their syncs.
const SINGLY_UP_TO: usize = 16;

/// What is to happen to one archived file.
#[derive(Debug, Clone)]
pub struct Placement {
    pub file: Arc<FileRow>,
    pub target: PathBuf,
    pub outcome: Outcome,
    /// The stamp of the file that was at the target when the outcome was decided.
    pub seen: Option<Stamp>,
    /// The modification time to give it.
    pub modified: Option<SystemTime>,
}

impl Placement {
    /// Writes `file` to the path that it came from, with its old time.
    pub fn as_it_was(file: &Arc<FileRow>) -> Self {
        let modified = pwarc_core::time::from_millis(file.mtime_ms).filter(|_| file.mtime_ms != 0.0);
        Self { file: file.clone(), target: file.path.clone(), outcome: Outcome::Written, seen: None, modified }
    }

    fn folder(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    fn name(&self) -> &Path {
        self.target.file_name().unwrap_or_default().as_ref()
    }

    /// Gives a file that has just been written its time, and reads it back.
    fn finish_file(&self, written: &File) -> Result<()> {
        self.modified.map(|time| written.set_modified(time)).transpose()?;
        self.file.sha256().map(|digest| written.verify(digest)).transpose()?;
        Ok(())
    }
}

impl Store {
    /// What restoring the archived `file` amounts to, where the file `existing` is.
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] if that would lose something.
    pub(super) fn judge(&self, file: &FileRow, existing: &File, control: &Control) -> Result<Outcome> {
        if self.holds_all_of(existing, file, control)? {
            return Ok(Outcome::AlreadyThere);
        }
        let size = existing.size()?;
        // Only a file of lines grows at its end. Any other that is shorter than its copy has been edited.
        let are_lines = file.holds_plain_lines() && !is_compressed(existing.path());
        if are_lines && size > 0 && size < file.size {
            let start = digest_of_start(self.open_file(file, control)?.bytes()?, size, control)?;
            if start == digest_of_start(whole_file(existing)?, size, control)? {
                return Ok(Outcome::Completed);
            }
        }
        if are_lines && (size == 0 || is_sequel(existing, file)?) {
            return Ok(Outcome::Joined);
        }
        let path = existing.path().display();
        Err(Error::new(ErrorKind::Conflict, format!("{path} exists with other content; restore to another folder")))
    }

    /// Whether `existing` starts with everything that the archived `file` holds.
    fn holds_all_of(&self, existing: &File, file: &FileRow, control: &Control) -> Result<bool> {
        if file.companion.is_some() || !(is_compressed(existing.path()) || is_compressed(&file.path)) {
            let start = || digest_of_start(whole_file(existing)?, file.size, control);
            return Ok(existing.size()? >= file.size && Some(start()?) == file.sha256());
        }
        let archived = self.open_file(file, control)?;
        let whole = digest_of_start(lines_in(archived.bytes()?, &file.path)?, u64::MAX, control)?;
        Ok(whole == digest_of_start(lines_of(existing)?, file.content.len, control)?)
    }

    /// Carries out `placements`, and gives the outcome of each in their order. Each file that succeeds is durable.
    pub(crate) fn write_files(&self, placements: &[&Placement], control: &Control) -> Result<Vec<Result<Outcome>>> {
        let mut outcomes = BTreeMap::new();
        let mut new_by_folder = BTreeMap::<_, Vec<_>>::new();
        for (position, placement) in placements.iter().enumerate() {
            let new = new_by_folder.entry(placement.folder()).or_default();
            new.extend((placement.outcome == Outcome::Written).then_some(position));
        }
        for (folder, positions) in new_by_folder {
            // Tidying what a killed restore left must not stop this one.
            let _ = Dir::open(folder, control).and_then(|dir| dir.sweep());
            if positions.len() > SINGLY_UP_TO {
                match self.write_together(folder, &positions, placements, control) {
                    Ok(written) => {
                        outcomes.extend(written.into_iter().map(|position| (position, Ok(Outcome::Written))))
                    }
                    // Writing them singly finishes the work, or tells which of them fails and why.
                    Err(error) => drop(error.unless_cancelled()?),
                }
            }
        }
        let left: Vec<_> = (0..placements.len()).filter(|position| !outcomes.contains_key(position)).collect();
        let files: Vec<_> = left.iter().map(|&position| &*placements[position].file).collect();
        let written = self.read_archived(&files, control, |index, bytes| {
            let placement = placements[left[index]];
            let outcome = self.write_one(placement, bytes, control)?;
            control.advance(placement.file.size)?;
            Ok(outcome)
        })?;
        outcomes.extend(left.into_iter().zip(written));
        Ok(outcomes.into_values().collect())
    }

    /// Durably writes those of the `positions` whose entry is sound and whose name in `folder` is free, and gives them.
    fn write_together(
        &self,
        folder: &Path,
        positions: &[usize],
        placements: &[&Placement],
        control: &Control,
    ) -> Result<Vec<usize>> {
        let batch = Dir::create(folder, control)?.batch()?;
        let files: Vec<_> = positions.iter().map(|&position| &*placements[position].file).collect();
        let staged = self.read_archived(&files, control, |index, bytes| {
            stage(&batch, placements[positions[index]], bytes, control)
        })?;
        batch.commit()?;
        Ok(positions
            .iter()
            .zip(staged)
            .filter_map(|(&position, outcome)| outcome.is_ok().then_some(position))
            .collect())
    }

    fn write_one(&self, placement: &Placement, bytes: &mut dyn BufRead, control: &Control) -> Result<Outcome> {
        let dir = Dir::create(placement.folder(), control)?;
        let name = placement.name();
        let Some(existing) = optional(File::open(&placement.target, control))? else {
            let mut out = dir.atomic(name, Existing::Refuse)?;
            copy(bytes, &mut out, control)?;
            out.commit_if(|written| placement.finish_file(written))?;
            return Ok(Outcome::Written);
        };
        let stat = existing.stat()?;
        let outcome = self.outcome_now(placement, &existing, &stat, control)?;
        match outcome {
            Outcome::Joined => {
                dir.prepend(name, existing, bytes)?;
                // The joined file has the time of the fragment, which may be old enough for the agent's cleanup.
                let joined = dir.open_file(name)?;
                make_durable(&dir, placement, &joined, &joined.stat()?)?;
            }
            Outcome::Completed => {
                drop(existing);
                let mut out = dir.atomic(name, Existing::Replace)?;
                copy(bytes, &mut out, control)?;
                out.commit_over(&stat, |written| placement.finish_file(written))?;
            }
            _ => make_durable(&dir, placement, &existing, &stat)?,
        }
        Ok(outcome)
    }

    /// The planned outcome, checked again if the file at the target has changed since the plan was made.
    fn outcome_now(&self, placement: &Placement, existing: &File, stat: &Stat, control: &Control) -> Result<Outcome> {
        if placement.seen == Some(Stamp::of(stat)) {
            return Ok(placement.outcome);
        }
        match self.judge(&placement.file, existing, control)? {
            Outcome::Completed if placement.outcome != Outcome::Completed => Err(Error::new(
                ErrorKind::Conflict,
                format!("{} changed meanwhile; try again", placement.target.display()),
            )),
            outcome => Ok(outcome),
        }
    }
}

/// Whether `existing` is what the agent wrote to the path of the archived `file` after that had gone.
fn is_sequel(existing: &File, file: &FileRow) -> Result<bool> {
    let summary = Summary::read(whole_file(existing)?, existing.path())?;
    let content = Content { has_start: summary.has_start, created: summary.created, ..Content::default() };
    // The catalog does not read companion files, so for them a missing start has to be enough.
    let continues = if file.companion.is_some() { !content.has_start } else { content.continues(&file.content) };
    Ok(summary.agent.is_some() && summary.agent == file.agent && continues)
}

/// Syncs a file that was there already: whoever wrote it may not have, and it may be about to become the only copy.
/// If its agent deletes old files, it also gets the new time that a written file would have got.
fn make_durable(dir: &Dir, placement: &Placement, existing: &File, stat: &Stat) -> Result<()> {
    // A file that is read-only or a link keeps its time, and is synced as it is open.
    let writable = dir.open_file_mut(placement.name()).ok();
    let is_renewed = placement.modified != Placement::as_it_was(&placement.file).modified;
    if let Some((file, time)) =
        writable.as_ref().zip(placement.modified).filter(|(_, time)| is_renewed && *time > stat.modified)
    {
        file.set_modified(time)?;
    }
    writable.as_ref().unwrap_or(existing).sync()?;
    Ok(dir.sync()?)
}

fn stage(batch: &Batch, placement: &Placement, bytes: &mut dyn BufRead, control: &Control) -> Result<()> {
    let mut out = batch.create(placement.name(), Existing::Refuse)?;
    copy(bytes, &mut out, control)?;
    placement.finish_file(out.file())?;
    out.finish();
    Ok(control.advance(placement.file.size)?)
}

/// Opens the file at `path`, if there is one.
pub fn open_existing(path: &Path, control: &Control) -> Result<Option<File>> {
    Ok(if fs::link_stat(path, control)?.is_some() { Some(File::open(path, control)?) } else { None })
}
