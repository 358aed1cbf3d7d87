//! From what a caller has, a name or an entry, to the entries of a package.

use std::collections::HashSet;
use std::sync::OnceLock;

use pwarc_core::ReadAt;

use crate::{Entry, Error, ErrorKind, Package, Result};

/// The entries' positions in the order of one key. They are sorted when the first is looked up.
pub(crate) struct Index {
    key: fn(&Entry) -> &str,
    sorted: OnceLock<Vec<usize>>,
}

impl Index {
    pub fn by(key: fn(&Entry) -> &str) -> Self {
        Self { key, sorted: OnceLock::new() }
    }

    /// The entries from the first whose key is not below `name`, for as long as their keys match.
    fn from<'a>(&self, entries: &'a [Entry], name: &str, matches: impl Fn(&str) -> bool) -> Vec<&'a Entry> {
        let key = |&at: &usize| (self.key)(&entries[at]);
        let sorted = self.sorted.get_or_init(|| {
            let mut keys: Vec<_> = entries.iter().map(self.key).zip(0..).collect();
            keys.sort_unstable();
            keys.into_iter().map(|(_, at)| at).collect()
        });
        let later = &sorted[sorted.partition_point(|at| key(at) < name)..];
        later.iter().take_while(|at| matches(key(at))).map(|&at| &entries[at]).collect()
    }

    fn equal<'a>(&self, entries: &'a [Entry], name: &str) -> Vec<&'a Entry> {
        self.from(entries, name, |key| key == name)
    }
}

impl<S: ReadAt> Package<S> {
    /// The entry with exactly this id. The first lookup sorts the ids, and each one is then a binary search.
    ///
    /// # Errors
    /// If there is none, or another writer gave it to several.
    pub fn find(&self, id: &str) -> Result<&Entry> {
        self.only(id, &self.by_id.equal(self.entries(), id))
    }

    /// The entry that a user means by `name`: its id, else its path, else the start of its id.
    ///
    /// A name that lacks only a number is not taken for a start: once `a` or `run-1` has been removed, the same command
    /// must not take `a~2` or `run-10`.
    ///
    /// # Errors
    /// If none matches, or several do; the message then lists them.
    pub fn resolve(&self, name: &str) -> Result<&Entry> {
        for index in [&self.by_id, &self.by_path] {
            let found = index.equal(self.entries(), name);
            if !found.is_empty() {
                return self.only(name, &found);
            }
        }
        let starts = |id: &str| !name.is_empty() && id.starts_with(name);
        let entry = self.only(name, &self.by_id.from(self.entries(), name, starts))?;
        if entry.id()[name.len()..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'~') {
            let message = format!("no entry {name:?}, but there is {:?}", entry.id());
            return Err(Error::new(ErrorKind::NotFound, message).in_file(self.path.as_deref()));
        }
        Ok(entry)
    }

    fn only<'a>(&self, name: &str, found: &[&'a Entry]) -> Result<&'a Entry> {
        let error = match found {
            [entry] => return Ok(entry),
            [] => Error::new(ErrorKind::NotFound, format!("no entry {name:?}")),
            _ => {
                let shown: Vec<_> =
                    found.iter().take(5).map(|entry| format!("{} ({})", entry.id(), entry.path())).collect();
                let message = format!("{name:?} matches {} entries: {}", found.len(), shown.join(", "));
                Error::new(ErrorKind::Ambiguous, message)
            }
        };
        Err(error.in_file(self.path.as_deref()))
    }

    /// Where `entry`, or the entry that it is a clone of, stands in the manifest.
    pub(crate) fn position(&self, entry: &Entry) -> Result<usize> {
        let position = |entry| self.entries().element_offset(entry);
        let original = || self.by_id.equal(self.entries(), entry.id()).into_iter().find(|own| *own == entry);
        position(entry).or_else(|| position(original()?)).ok_or_else(|| super::foreign().in_entry(entry.id()))
    }

    /// `entries` in their order and without repeats, once they are known to be this package's.
    pub(crate) fn own_as_given<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&Entry>> {
        let positions = entries.into_iter().map(|entry| self.position(entry)).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        Ok(positions.into_iter().filter(|at| seen.insert(*at)).map(|at| &self.entries()[at]).collect())
    }

    /// Like [`own_as_given`](Self::own_as_given), in the manifest's order.
    pub(crate) fn own<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&Entry>> {
        let mut own = self.own_as_given(entries)?;
        own.sort_unstable_by_key(|entry| self.entries().element_offset(entry));
        Ok(own)
    }
}
