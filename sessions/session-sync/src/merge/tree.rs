//! The parent links between entries, which are known by their places in a list.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::Id;
use super::entry::Entry;

/// Stands for "no entry".
const NONE: u32 = u32::MAX;

/// Entries that are known to form trees: every parent is present, and none descends from itself.
pub(super) struct Tree<'e, 'a> {
    entries: &'e [Entry<'a>],
    parents: Vec<u32>,
}

impl<'e, 'a> Tree<'e, 'a> {
    /// Links `entries`, whose ids `places` indexes, or gives the place of an orphan or of a member of a cycle.
    pub fn new(entries: &'e [Entry<'a>], places: &HashMap<Id, u32>) -> Result<Self, usize> {
        let parent_of = |(at, entry): (usize, &Entry<'_>)| match entry.parent {
            Id::NONE => Ok(NONE),
            parent if at > 0 && entries[at - 1].mark.id == parent => Ok(at as u32 - 1),
            parent => places.get(&parent).copied().ok_or(at),
        };
        let parents = entries.iter().enumerate().map(parent_of).collect::<Result<Vec<_>, _>>()?;
        // Each walk towards a root stops where an earlier one passed. Meeting its own trail is a cycle.
        let mut walked_by = vec![NONE; parents.len()];
        for walk in 0..parents.len() as u32 {
            let mut at = walk;
            while at != NONE && walked_by[at as usize] == NONE {
                walked_by[at as usize] = walk;
                at = parents[at as usize];
            }
            if at != NONE && walked_by[at as usize] == walk {
                return Err(at as usize);
            }
        }
        Ok(Self { entries, parents })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn id(&self, at: u32) -> Id {
        self.entries[at as usize].mark.id
    }

    /// Whether `from` is `to` or one of its ancestors.
    pub fn leads(&self, from: u32, to: u32) -> bool {
        let parent = |&at: &u32| Some(self.parents[at as usize]).filter(|&parent| parent != NONE);
        std::iter::successors(Some(to), parent).any(|at| at == from)
    }

    /// The order that depends only on the set of entries: by time with parents first, except that the end of the
    /// branch with the newest content comes last. Time alone would let a bookkeeping entry hide newer turns.
    pub fn canonical_order(&self) -> Vec<u32> {
        let key = |at: u32| (self.entries[at as usize].time, self.id(at), at);
        let (mut first_child, mut next_sibling) = (vec![NONE; self.len()], vec![NONE; self.len()]);
        let mut ready = BinaryHeap::new();
        for (at, &parent) in (0..).zip(&self.parents) {
            match first_child.get_mut(parent as usize) {
                Some(first) => next_sibling[at as usize] = std::mem::replace(first, at),
                None => ready.push((Reverse(key(at)), None)),
            }
        }
        let (mut order, mut best) = (Vec::with_capacity(self.len()), None);
        while let Some((Reverse((time, _, at)), newest_above)) = ready.pop() {
            let newest = self.entries[at as usize].content.then_some(time).max(newest_above);
            let mut child = first_child[at as usize];
            if child == NONE {
                best = best.max(Some((newest, key(at), order.len())));
            }
            while child != NONE {
                ready.push((Reverse(key(child)), newest));
                child = next_sibling[child as usize];
            }
            order.push(at);
        }
        if let Some((.., position)) = best {
            order[position..].rotate_left(1);
        }
        order
    }
}
