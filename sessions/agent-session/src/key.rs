//! Short stand-ins for ids and texts, so that memory does not grow with their length.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash of a value. It is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}
