//! The result of planning one session, for the index and for the report.

use super::jobs::Job;
use crate::disk::Stamp;
use crate::disk::conflicts::Record;
use crate::disk::state::Row;
use crate::{Action, Level, Note};

/// What becomes of one session.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub file: String,
    /// Its new row. The stamps of files that are only staged are filled in once they are in place.
    pub row: Option<Row>,
    pub action: Option<Action>,
    pub notes: Vec<Note>,
    pub staged_local: Option<Stamp>,
    pub staged_mirror: Option<Stamp>,
    /// Backups that will hold nothing deleted any more.
    pub spent_backups: Vec<String>,
}

impl Outcome {
    pub(super) fn new(job: &Job<'_>, row: Option<Row>) -> Self {
        let (file, notes, spent_backups) = (job.name.clone(), Vec::new(), Vec::new());
        Self { file, row, action: None, notes, staged_local: None, staged_mirror: None, spent_backups }
    }

    /// Whether the user or the index, which has `row`, needs to hear of it.
    pub(super) fn is_news(&self, row: Option<&Row>) -> bool {
        self.action.is_some() || self.row.as_ref() != row
    }

    pub fn is_written(&self) -> bool {
        self.staged_local.is_some() || self.staged_mirror.is_some()
    }

    pub(super) fn report_conflict(&mut self, id: &str, record: &Record) {
        self.action = Some(Action::Conflict);
        self.notes.push(Level::Warning.note(format_args!("conflict {id} in {}: {}", record.file, record.reason)));
    }
}
