//! A conversation, read page by page.

use std::io::BufReader;
use std::path::Path;

use pwarc_core::fs::File;
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::lines::BUFFER;
use crate::outline::{Node, Outline};
use crate::{Agent, Detail, Error, Line, Message, Summary};

/// Which messages of a session to read. Only Pi's sessions branch; the others are read in the file's order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Branch {
    /// The conversation that Pi would resume: from the last entry back to its root.
    #[default]
    Active,
    /// Every message, in the file's order.
    All,
}

/// A session whose messages can be read in any order, each when it is asked for. It keeps some tens of bytes for
/// each message, whatever their size.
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
    /// # Errors
    /// Those of the source.
    pub fn new(source: S, path: &Path) -> Result<Self, Error> {
        let size = source.size()?;
        let reader = SpanReader::new(&source, Span::first(size));
        let outline = Outline::read(BufReader::with_capacity(size.clamp(1, BUFFER as u64) as usize, reader), path)?;
        Ok(Self { source, outline })
    }

    /// The facts of the whole session.
    pub fn summary(&self) -> &Summary {
        &self.outline.summary
    }

    /// The number of messages of `branch`.
    pub fn count(&self, branch: Branch) -> usize {
        self.outline.of(branch).len()
    }

    /// The index in `branch` of the message whose line starts at `offset`.
    pub fn index_of(&self, branch: Branch, offset: u64) -> Option<usize> {
        self.outline.of(branch).iter().position(|&node| self.outline.nodes[node].offset == offset)
    }

    /// Where the lines on the active path start, from its root, bookkeeping entries included.
    pub fn active_path(&self) -> impl Iterator<Item = u64> {
        self.outline.path.iter().map(|&node| self.outline.nodes[node].offset)
    }

    /// The messages of `branch`, from the one at index `start`. Each is read as it is taken, from either end.
    pub fn messages(
        &self,
        branch: Branch,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = Result<Message, Error>> + ExactSizeIterator {
        let nodes = self.outline.of(branch).get(start..).unwrap_or_default();
        nodes.iter().map(|&node| self.message(self.outline.nodes[node]))
    }

    fn message(&self, node: Node) -> Result<Message, Error> {
        let mut bytes = vec![0; Line::kept(node.len) as usize];
        self.source.read_exact_at(&mut bytes, node.offset)?;
        let agent = self.summary().agent.unwrap_or(Agent::Pi);
        Message::of(agent, &Line::start_of(node.offset, node.len, &bytes), Detail::Full)
            .ok_or_else(|| Error::invalid(format!("session {} changed while it was read", self.summary().id)))
    }
}
