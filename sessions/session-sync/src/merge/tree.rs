//! The parent links between entries, which are known by their indexes in a list.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::entry::{Entry, Id};

/// Stands for "no entry".
const NONE: u32 = u32::MAX;

/// Entries that are known to form trees: every parent is present, and none descends from itself.
pub(super) struct Tree<'e, 'a> {
    entries: &'e [Entry<'a>],
    parents: Vec<u32>,
}

impl<'e, 'a> Tree<'e, 'a> {
    /// Links `entries`. The error is the index of an entry whose parent is missing, or that is its own ancestor.
    pub fn new(entries: &'e [Entry<'a>], index_by_id: &HashMap<Id, u32>) -> Result<Self, usize> {
        let parent_of = |(index, entry): (usize, &Entry<'_>)| match entry.parent {
            Id::NONE => Ok(NONE),
            parent if index > 0 && entries[index - 1].mark.id == parent => Ok(index as u32 - 1),
            parent => index_by_id.get(&parent).copied().ok_or(index),
        };
        let parents = entries.iter().enumerate().map(parent_of).collect::<Result<Vec<_>, _>>()?;
        // Walk from each entry towards its root, and stop at an entry that has been visited. If this same walk visited
        // it, there is a cycle.
        let mut walked_by = vec![NONE; parents.len()];
        for walk in 0..parents.len() as u32 {
            let mut index = walk;
            while index != NONE && walked_by[index as usize] == NONE {
                walked_by[index as usize] = walk;
                index = parents[index as usize];
            }
            if index != NONE && walked_by[index as usize] == walk {
                return Err(index as usize);
            }
        }
        Ok(Self { entries, parents })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn id(&self, index: u32) -> Id {
        self.entries[index as usize].mark.id
    }

    /// Whether `from` is `to` or one of its ancestors.
    pub fn leads(&self, from: u32, to: u32) -> bool {
        let parent = |&index: &u32| Some(self.parents[index as usize]).filter(|&parent| parent != NONE);
        std::iter::successors(Some(to), parent).any(|index| index == from)
    }

    /// The order that depends only on the set of entries: by time with parents first, except that the end of the
    /// branch with the newest content comes last. Time alone would let a bookkeeping entry hide newer turns.
    pub fn canonical_order(&self) -> Vec<u32> {
        // Entries leave the heap in order of time, each with the time of the newest content on its path.
        let key = |index: u32| (self.entries[index as usize].time, self.id(index), index);
        let mut first_child = vec![NONE; self.len()];
        let mut next_sibling = vec![NONE; self.len()];
        let mut ready = BinaryHeap::new();
        for (index, &parent) in (0..).zip(&self.parents) {
            match first_child.get_mut(parent as usize) {
                Some(first) => next_sibling[index as usize] = std::mem::replace(first, index),
                None => ready.push((Reverse(key(index)), None)),
            }
        }
        let mut order = Vec::with_capacity(self.len());
        let mut resumed_leaf = None;
        while let Some((Reverse((time, _, index)), newest_above)) = ready.pop() {
            let newest = self.entries[index as usize].content.then_some(time).max(newest_above);
            let mut child = first_child[index as usize];
            if child == NONE {
                resumed_leaf = resumed_leaf.max(Some((newest, key(index), order.len())));
            }
            while child != NONE {
                ready.push((Reverse(key(child)), newest));
                child = next_sibling[child as usize];
            }
            order.push(index);
        }
        if let Some((.., position)) = resumed_leaf {
            order[position..].rotate_left(1);
        }
        order
    }
}
