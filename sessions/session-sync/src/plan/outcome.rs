//! The results of planning, for the index and for the report. The writes themselves are in the transaction.

use archive_record::Recorded;
use pwarc_core::fs::Stamp;

use crate::disk::conflicts::{ConflictKind, ConflictRecord};
use crate::disk::state::Row;
use crate::error::{Error, Hint, Result};
use crate::report::{Action, Level, Note};

/// What becomes of one project.
#[derive(Default)]
pub(crate) struct Plan {
    pub outcomes: Vec<Outcome>,
    /// How many sessions have no outcome because nothing has happened to them.
    pub unchanged: usize,
    pub notes: Vec<Note>,
    /// Whether the session that the user confirmed a cut of is in this project.
    pub found_cut: bool,
    /// The missing sessions that a store holds and the archive record does not list.
    pub found_in_store: Vec<(String, Recorded)>,
}

impl Plan {
    /// Notes that the session `file` is not synced because of `error`. Only a cancellation ends the work.
    pub(super) fn leave_out(&mut self, file: &str, error: Error) -> Result<()> {
        let error = error.unless_cancelled()?.context(format_args!("{file} was not synced"));
        self.notes.push(Level::Error.note_of(&error));
        Ok(())
    }
}

/// What becomes of one session.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub file: String,
    /// Its new row in the index, or `None` if it leaves the index. The stamps of staged files are filled in later.
    pub row: Option<Row>,
    pub action: Option<Action>,
    pub notes: Vec<Note>,
    pub staged_local: Option<Stamp>,
    pub staged_mirror: Option<Stamp>,
    /// The backups whose deleted entries are all brought back, so that they can be removed.
    pub used_backups: Vec<String>,
}

impl Outcome {
    pub(super) fn new(file: &str, row: Option<Row>) -> Self {
        Self { file: file.to_owned(), row, ..Self::default() }
    }

    pub fn writes_a_file(&self) -> bool {
        self.staged_local.is_some() || self.staged_mirror.is_some()
    }

    pub(super) fn report_conflict(&mut self, id: &str, record: &ConflictRecord) {
        let mut note = Level::Warning.note(format_args!("conflict {id} in {}: {}", record.file, record.reason));
        note.hint = (record.kind == ConflictKind::Missing).then_some(Hint::DeleteOrBringBack);
        self.notes.push(note);
        self.action = Some(Action::Conflict);
    }
}
