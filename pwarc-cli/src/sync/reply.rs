//! One shape for every answer of `pwarc sync`, so that the Pi extension can show any of them.

use anyhow::Result;
use pwarc_core::names::printable;
use serde_json::{Value, json};
use session_sync::Level;

use super::hints::{Message, with_hint};
use crate::context::{Context, Exit, describe};
use crate::ui;

pub struct Reply {
    pub exit: Exit,
    /// For standard output.
    pub lines: Vec<String>,
    /// For standard error.
    pub notes: Vec<Message>,
    /// The local files that were replaced.
    pub replaced: Vec<String>,
    /// An object with the command's own keys.
    pub details: Value,
}

impl Default for Reply {
    fn default() -> Self {
        Self::new([], json!({}))
    }
}

impl Reply {
    pub fn new(lines: impl IntoIterator<Item = String>, details: Value) -> Self {
        Self { exit: Exit::Done, lines: lines.into_iter().collect(), notes: Vec::new(), replaced: Vec::new(), details }
    }

    pub fn failure(error: &anyhow::Error) -> Self {
        let hint = error.downcast_ref().and_then(session_sync::Error::hint);
        let message = Message::new(Level::Error, with_hint(&describe(error), hint));
        Self { exit: Exit::Failed, notes: vec![message], ..Self::default() }
    }

    /// Drops its text, unless that has a warning or an error.
    pub fn silent_unless_it_warns(self) -> Self {
        if self.level() == Level::Info { Self { lines: Vec::new(), notes: Vec::new(), ..self } } else { self }
    }

    fn level(&self) -> Level {
        self.notes.iter().map(|note| note.level).max().unwrap_or(Level::Info)
    }

    pub fn print(mut self, context: &Context) -> Result<Exit> {
        let level = self.level();
        let notes = self.notes.iter().map(|Message { level, text }| match level {
            Level::Info => format!("note: {text}"),
            level => format!("{level}: {text}"),
        });
        if context.json {
            let lines: Vec<_> =
                self.lines.iter().cloned().chain(notes).map(|line| printable(&line).into_owned()).collect();
            self.details["level"] = json!(level.to_string());
            self.details["lines"] = json!(lines);
            self.details["replaced"] = json!(self.replaced);
            ui::json(&self.details)?;
        } else {
            ui::lines(&self.lines)?;
            notes.for_each(ui::note);
        }
        Ok(self.exit)
    }
}
