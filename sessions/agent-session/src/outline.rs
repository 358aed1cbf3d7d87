//! Where a session's messages are, and which of them lie on the active branch.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::BufRead;
use std::num::NonZero;
use std::path::Path;

use pwarc_core::json::Text;

use crate::{Branch, Detail, Error, Lines, Scanner, Summary};

/// It takes some tens of bytes for each, whatever their size.
#[derive(Debug)]
pub struct Outline {
    pub summary: Summary,
    /// Pi's entries, and the other agents' messages, in the file's order.
    pub nodes: Vec<Node>,
    /// Indexes of `nodes`: the active path from its root, the messages on it, and all messages.
    pub path: Vec<usize>,
    active: Vec<usize>,
    all: Vec<usize>,
}

#[derive(Debug, Clone, Copy)]
pub struct Node {
    pub offset: u64,
    pub len: u64,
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

    pub fn of(&self, branch: Branch) -> &[usize] {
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
