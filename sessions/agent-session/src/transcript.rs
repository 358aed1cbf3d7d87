//! A conversation, read page by page.

use std::io::BufReader;
use std::path::Path;

use pwarc_core::fs::File;
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::branches::Branch;
use crate::error::Error;
use crate::lines::{BUFFER, Line};
use crate::message::{Detail, Message};
use crate::outline::{Outline, Slot};
use crate::record::Record;
use crate::summary::Summary;
use crate::title::one_line;

/// A session whose messages can be read in any order. It holds only their positions, and reads each message from the
/// source when it is asked for.
#[derive(Debug)]
pub struct Transcript<S = File> {
    source: S,
    outline: Outline,
}

impl Transcript {
    /// Opens a session file of any agent.
    ///
    /// # Errors
    /// If it cannot be read. Content is never an error.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(File::open(&path, &Control::new())?, path.as_ref())
    }
}

impl<S: ReadAt> Transcript<S> {
    /// Reads `source` once. `path` is only looked at for its name.
    ///
    /// For a Codex thread of several files, pass them joined: the inherited part of each ancestor, and then each of
    /// the thread's own files, oldest first.
    ///
    /// # Errors
    /// Those of the source.
    pub fn new(source: S, path: &Path) -> Result<Self, Error> {
        let size = source.size()?;
        let reader = SpanReader::new(&source, Span::first(size));
        let outline = Outline::read(BufReader::with_capacity(size.clamp(1, BUFFER as u64) as usize, reader), path)?;
        Ok(Self { source, outline })
    }

    /// Gives the session a name that its agent keeps [elsewhere](crate::files::AgentFiles::session_names).
    #[must_use]
    pub fn titled(mut self, name: &str) -> Self {
        self.outline.summary.name = one_line([name]);
        self
    }

    /// The facts of the whole session.
    pub fn summary(&self) -> &Summary {
        &self.outline.summary
    }

    /// The number of messages of `branch`.
    pub fn count(&self, branch: Branch) -> usize {
        self.outline.slots(branch).len()
    }

    /// The index in `branch` of the message for which [`Scanner::messages`](crate::Scanner::messages) gave `offset`.
    /// The offset of a line finds a message on that line.
    pub fn index_of(&self, branch: Branch, offset: u64) -> Option<usize> {
        let wanted = self.outline.slot_at(offset)?;
        self.outline.slots(branch).iter().position(|&slot| slot == wanted)
    }

    /// Where the lines on the active branch start, from its root, bookkeeping entries included.
    pub fn active_path(&self) -> impl Iterator<Item = u64> {
        self.outline.active_path.iter().map(|&entry| self.outline.entries[entry].offset)
    }

    /// The messages of `branch`, from the one at index `start`. Each is read as it is taken, from either end.
    pub fn messages(
        &self,
        branch: Branch,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = Result<Message, Error>> + ExactSizeIterator {
        let slots = self.outline.slots(branch).get(start..).unwrap_or_default();
        slots.iter().map(|&slot| self.message(slot))
    }

    fn message(&self, slot: Slot) -> Result<Message, Error> {
        let entry = self.outline.entries[slot.entry];
        let mut bytes = vec![0; Line::kept(entry.source_len) as usize];
        self.source.read_exact_at(&mut bytes, entry.source_offset)?;
        let line = Line::start_of(entry.source_offset, entry.source_len, &bytes);
        let decode = || {
            let reader = self.summary().agent?.reader();
            Record::parse(&line, Detail::Full)?.facts(reader).messages.into_iter().nth(slot.part)
        };
        decode().ok_or_else(|| Error::invalid(format!("session {} changed while it was read", self.summary().id)))
    }
}
