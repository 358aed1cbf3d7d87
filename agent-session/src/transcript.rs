//! A conversation, read page by page.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::num::NonZero;
use std::path::Path;

use pwarc_core::fs::File;
use pwarc_core::json::Text;
use pwarc_core::{Control, ReadAt, Span, SpanReader};

use crate::{Agent, Detail, Error, Line, Lines, Message, Scanner, Summary};

/// Which messages of a session to read. Only Pi's sessions branch; the others are read in the file's order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Branch {
    /// The conversation that Pi would resume: from the last entry back to its root.
    #[default]
    Active,
    /// Every message, in the file's order.
    All,
}

/// Where a session's messages are. It takes some tens of bytes for each, whatever their size.
#[derive(Debug, Clone)]
pub struct Outline {
    summary: Summary,
    /// Pi's entries, and the other agents' messages, in the file's order.
    nodes: Vec<Node>,
    /// Indexes of `nodes`: the active path from its root, the messages on it, and all messages.
    path: Vec<usize>,
    active: Vec<usize>,
    all: Vec<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Node {
    offset: u64,
    len: u64,
}

/// A hash of an entry's id, which stands for it.
type Key = NonZero<u64>;

fn key(id: &Text<'_>) -> Key {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    NonZero::new(hasher.finish()).unwrap_or(Key::MIN)
}

impl Outline {
    /// Reads a session to its end. `path` is only looked at for its name.
    ///
    /// # Errors
    /// Those of the reader.
    pub fn read(reader: impl BufRead, path: &Path) -> Result<Self, Error> {
        let (mut lines, mut scanner) = (Lines::new(reader), Scanner::new(Detail::Text));
        let (mut nodes, mut all, mut ids, mut parents) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while let Some(line) = lines.next_line()? {
            let Some(json) = scanner.parse(&line) else { continue };
            let Some(facts) = scanner.facts(&line, &json) else { continue };
            if facts.link.is_none() && facts.message.is_none() {
                continue;
            }
            all.extend(facts.message.map(|_| nodes.len()));
            let link = facts.link.and_then(|link| Some((key(link.id?), link.parent.map(key))));
            ids.extend(link.map(|(id, _)| (id, nodes.len())));
            parents.push(link.map_or(Parent::Previous, |(_, parent)| parent.map_or(Parent::None, Parent::Id)));
            nodes.push(Node { offset: line.offset, len: line.len });
        }
        let path_nodes = active_path(ids, parents);
        let active = path_nodes.iter().copied().filter(|node| all.binary_search(node).is_ok()).collect();
        Ok(Self { summary: scanner.finish(path), nodes, path: path_nodes, active, all })
    }

    /// The facts of the whole session.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The number of messages of `branch`.
    pub fn count(&self, branch: Branch) -> usize {
        self.of(branch).len()
    }

    /// The index in `branch` of the message whose line starts at `offset`.
    pub fn index_of(&self, branch: Branch, offset: u64) -> Option<usize> {
        self.of(branch).iter().position(|&node| self.nodes[node].offset == offset)
    }

    /// Where the lines on the active path start, from its root, bookkeeping entries included.
    pub fn active_path(&self) -> impl Iterator<Item = u64> {
        self.path.iter().map(|&node| self.nodes[node].offset)
    }

    fn of(&self, branch: Branch) -> &[usize] {
        if branch == Branch::Active { &self.active } else { &self.all }
    }
}

#[derive(Clone, Copy)]
enum Parent {
    None,
    /// Entries without ids follow one another.
    Previous,
    Id(Key),
    /// The walk has passed here, so meeting it again closes a cycle.
    Visited,
}

/// The nodes from a root to the last one. Where an id repeats, the later entry has it.
fn active_path(mut ids: Vec<(Key, usize)>, mut parents: Vec<Parent>) -> Vec<usize> {
    ids.sort_unstable();
    let find = |id| ids[..ids.partition_point(|&(other, _)| other <= id)].last().filter(|(other, _)| *other == id);
    let (mut path, mut next) = (Vec::new(), parents.len().checked_sub(1));
    while let Some(node) = next {
        next = match std::mem::replace(&mut parents[node], Parent::Visited) {
            Parent::Visited => break,
            Parent::None => None,
            Parent::Previous => node.checked_sub(1),
            Parent::Id(id) => find(id).map(|&(_, parent)| parent),
        };
        path.push(node);
    }
    path.reverse();
    path
}

/// A session whose messages can be read in any order, each when it is asked for.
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
        let reader = SpanReader::new(&source, Span::first(source.size()?));
        let outline = Outline::read(BufReader::with_capacity(256 << 10, reader), path)?;
        Ok(Self { source, outline })
    }

    /// Joins `source` to the outline that was read from the same bytes.
    pub fn with_outline(source: S, outline: Outline) -> Self {
        Self { source, outline }
    }

    /// The facts of the whole session.
    pub fn summary(&self) -> &Summary {
        &self.outline.summary
    }

    /// Where its messages are.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// The messages of `branch`, from the one at index `start`.
    pub fn messages(&self, branch: Branch, start: usize) -> impl Iterator<Item = Result<Message, Error>> {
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
