//! Finding the entries of a package by id or path, and checking that entries belong to it.

use std::collections::HashSet;
use std::sync::OnceLock;

use pwarc_core::ReadAt;
use pwarc_core::ids::{self, IdError, Purpose};
use pwarc_core::json::Text;

use crate::{Entry, Error, ErrorKind, Package, Result};

/// The positions of the entries in the order of one key. They are sorted at the first lookup.
pub(super) struct SortedKeys {
    key: fn(&Entry) -> &str,
    positions: OnceLock<Vec<usize>>,
}

impl SortedKeys {
    pub fn new(key: fn(&Entry) -> &str) -> Self {
        Self { key, positions: OnceLock::new() }
    }

    /// The entries whose key is `first` or sorts after it, in the order of their keys.
    fn starting_at<'a>(&self, entries: &'a [Entry], first: &str) -> impl Iterator<Item = &'a Entry> {
        let positions = self.positions.get_or_init(|| {
            let mut keys: Vec<_> = entries.iter().map(self.key).zip(0..).collect();
            keys.sort_unstable();
            keys.into_iter().map(|(_, position)| position).collect()
        });
        let start = positions.partition_point(|&position| (self.key)(&entries[position]) < first);
        positions[start..].iter().map(|&position| &entries[position])
    }

    fn equal_to<'a>(&self, entries: &'a [Entry], key: &str) -> Vec<&'a Entry> {
        self.starting_at(entries, key).take_while(|entry| (self.key)(entry) == key).collect()
    }
}

impl<S: ReadAt> Package<S> {
    /// The entry with exactly this id. The first lookup sorts the ids, and each later one is a binary search.
    ///
    /// # Errors
    /// If there is none, or another writer gave the id to several.
    pub fn find(&self, id: &str) -> Result<&Entry> {
        self.only_match(id, &self.by_id.equal_to(self.entries(), id))
    }

    /// Like [`find`](Self::find), for an id that may hold lone surrogates, as a JavaScript string can.
    ///
    /// # Errors
    /// As for [`find`](Self::find).
    pub fn find_exact(&self, id: &Text<'_>) -> Result<&Entry> {
        let shown = id.to_str_lossy();
        let mut matches = self.by_id.equal_to(self.entries(), &shown);
        matches.retain(|entry| entry.exact_id() == *id);
        self.only_match(&shown, &matches)
    }

    /// The entry that a user means by `name`: its id, else its path, else the start of its id.
    ///
    /// # Errors
    /// If none matches, or several do; the message then lists them.
    pub fn resolve(&self, name: &str) -> Result<&Entry> {
        self.resolve_for(name, Purpose::Read)
    }

    /// Like [`resolve`](Self::resolve), for an entry that will be removed. The start of an id then counts only if it
    /// is 8 or more characters of a random one, so that removing `run-1` twice does not take `run-10`.
    ///
    /// # Errors
    /// As for [`resolve`](Self::resolve).
    pub fn resolve_for_removal(&self, name: &str) -> Result<&Entry> {
        self.resolve_for(name, Purpose::Destroy)
    }

    fn resolve_for(&self, name: &str, purpose: Purpose) -> Result<&Entry> {
        for keys in [&self.by_id, &self.by_path] {
            let matches = keys.equal_to(self.entries(), name);
            if !matches.is_empty() {
                return self.only_match(name, &matches);
            }
        }
        let later_entries = self.by_id.starting_at(self.entries(), name);
        let matches: Vec<_> = later_entries.take_while(|entry| entry.id().starts_with(name)).collect();
        match ids::select(name, matches.iter().map(|entry| entry.id()), purpose) {
            Ok(_) | Err(IdError::Ambiguous { .. }) => self.only_match(name, &matches),
            Err(IdError::NotFound { .. }) => self.only_match(name, &[]),
            Err(too_short) => Err(Error::new(ErrorKind::NotFound, too_short).in_package(self.name.as_deref())),
        }
    }

    fn only_match<'a>(&self, name: &str, matches: &[&'a Entry]) -> Result<&'a Entry> {
        let error = match matches {
            [entry] => return Ok(entry),
            [] => Error::new(ErrorKind::NotFound, format!("no entry {name:?}")),
            _ => {
                let describe = |entry: &&Entry| format!("{} ({})", entry.id(), entry.path());
                let examples: Vec<_> = matches.iter().take(5).map(describe).collect();
                let message = format!("{name:?} matches {} entries: {}", matches.len(), examples.join(", "));
                Error::new(ErrorKind::Ambiguous, message)
            }
        };
        Err(error.in_package(self.name.as_deref()))
    }

    /// The position in the manifest of `entry`, or of the entry that it is a clone of.
    fn position(&self, entry: &Entry) -> Result<usize> {
        let entries = self.entries();
        let position_of_original = || {
            let original = self.by_id.equal_to(entries, entry.id()).into_iter().find(|own| *own == entry)?;
            entries.element_offset(original)
        };
        let position = entries.element_offset(entry).or_else(position_of_original);
        position.ok_or_else(|| Error::foreign_entry().in_entry(entry.id()))
    }

    /// This package's own values for `entries`, in the order given and without repeats.
    pub(crate) fn own_entries_as_given<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&Entry>> {
        let mut seen = HashSet::new();
        let mut own = Vec::new();
        for entry in entries {
            let position = self.position(entry)?;
            if seen.insert(position) {
                own.push(&self.entries()[position]);
            }
        }
        Ok(own)
    }

    /// Like [`own_entries_as_given`](Self::own_entries_as_given), in the manifest's order.
    pub(crate) fn own_entries<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&Entry>> {
        let mut own = self.own_entries_as_given(entries)?;
        own.sort_unstable_by_key(|entry| self.entries().element_offset(entry));
        Ok(own)
    }

    /// All entries but `unwanted`, in the manifest's order. [Copy](crate::Writer::copy) them to remove the others from
    /// a package that is not a plain file.
    ///
    /// # Errors
    /// If one of `unwanted` belongs to another package.
    pub fn entries_except<'a>(&self, unwanted: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&Entry>> {
        let mut is_kept = vec![true; self.entries().len()];
        for entry in unwanted {
            is_kept[self.position(entry)?] = false;
        }
        Ok(self.entries().iter().zip(is_kept).filter_map(|(entry, is_kept)| is_kept.then_some(entry)).collect())
    }
}
