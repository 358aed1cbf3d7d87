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
use crate::surrogates::hide_surrogates;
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

    /// The branch and the index of the message at `offset`. The branch is `preferred`, unless the message is on one
    /// that was left.
    pub fn locate(&self, preferred: Branch, offset: u64) -> Option<(Branch, usize)> {
        [preferred, Branch::All].into_iter().find_map(|branch| Some((branch, self.index_of(branch, offset)?)))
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
        slots.iter().map(|&slot| self.message(slot, |bytes| bytes))
    }

    /// Like [`messages`](Self::messages), for a caller that passes them on as JSON. A lone surrogate reads as a
    /// placeholder in place of U+FFFD, and [`restore_surrogates`](crate::restore_surrogates) puts it back into that JSON.
    pub fn messages_with_surrogates(
        &self,
        branch: Branch,
        start: usize,
    ) -> impl Iterator<Item = Result<Message, Error>> {
        let slots = self.outline.slots(branch).get(start..).unwrap_or_default();
        slots.iter().map(|&slot| self.message(slot, hide_surrogates))
    }

    /// `prepare` may change the bytes of the message's line before they are parsed.
    fn message(&self, slot: Slot, prepare: fn(Vec<u8>) -> Vec<u8>) -> Result<Message, Error> {
        let entry = self.outline.entries[slot.entry];
        let mut bytes = vec![0; Line::kept(entry.source_len) as usize];
        self.source.read_exact_at(&mut bytes, entry.source_offset)?;
        let unread = entry.source_len - bytes.len() as u64;
        let bytes = prepare(bytes);
        let line = Line::start_of(entry.source_offset, bytes.len() as u64 + unread, &bytes);
        let decode = || {
            let reader = self.summary().agent?.reader();
            Record::parse(&line, Detail::Full)?.facts(reader).messages.into_iter().nth(slot.part)
        };
        decode().ok_or_else(|| Error::invalid(format!("session {} changed while it was read", self.summary().id)))
    }
}
