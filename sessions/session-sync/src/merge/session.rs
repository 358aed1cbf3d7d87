//! One checked version of a session.

use std::collections::HashMap;
use std::io::{self, Write};

use agent_session::{Line, pi};
use pwarc_core::Hasher;

use super::entry::{Entry, Hash, Id, Mark, rename_role};
use super::header::Header;

/// A valid session, which borrows its lines from the bytes it was [parsed](Self::parse) from.
#[derive(Debug, Clone)]
pub struct Session<'a> {
    pub(crate) header: Header,
    pub(super) entries: Vec<Entry<'a>>,
    /// The hash of its entries, in their order.
    pub(super) digest: Hash,
    /// The numbers of the lines that were not JSON.
    pub(super) skipped: Vec<u32>,
}

impl<'a> Session<'a> {
    pub(super) fn new(header: Header, entries: Vec<Entry<'a>>) -> Self {
        Self { digest: digest_of(entries.iter().map(|entry| entry.mark)), header, entries, skipped: Vec::new() }
    }

    /// The id in its header.
    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// The bytes of each entry, in order and without line ends.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.entries.iter().map(|entry| entry.line)
    }

    /// The numbers of the lines that were not JSON, counted from 1.
    pub fn skipped_lines(&self) -> &[u32] {
        &self.skipped
    }

    /// Whether both say the same in the same order, whatever machine's paths their headers hold.
    pub fn same_as(&self, other: &Session<'_>) -> bool {
        self.digest == other.digest && self.header.hash == other.header.hash
    }

    /// Writes it with LF after every line.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        self.write_with_header(&self.header.line, &mut out)
    }

    /// What [`write_to`](Self::write_to) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).expect("a vector takes every write");
        bytes
    }

    /// Writes it with `header` for its first line.
    pub(crate) fn write_with_header(&self, header: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let mut put = |line: &[u8]| out.write_all(line).and_then(|()| out.write_all(b"\n"));
        put(header)?;
        for entry in &self.entries {
            // Pi renames the old role only when it migrates a file, which it never does once the header says version 3.
            let outdated = entry.old_role && self.header.version >= 3;
            match outdated.then(|| Line::new(0, entry.line).json(pi::DEPTH)).flatten() {
                Some(mut json) => {
                    rename_role(&mut json);
                    put(json.to_string().as_bytes())?;
                }
                None => put(entry.line)?,
            }
        }
        Ok(())
    }

    pub(crate) fn marks(&self) -> impl ExactSizeIterator<Item = Mark> {
        self.entries.iter().map(|entry| entry.mark)
    }

    /// Whether every entry has an id, as none has in version 1.
    pub(crate) fn has_ids(&self) -> bool {
        self.marks().all(|mark| mark.id != Id::NONE)
    }

    /// How many bytes it takes as a file.
    pub(crate) fn size(&self) -> u64 {
        self.entries().map(<[u8]>::len).chain([self.header.line.len()]).map(|len| len as u64 + 1).sum()
    }

    /// Whether the path to the entry `id` has turns that are not in the conversation which Pi would resume.
    pub(crate) fn is_on_side_branch(&self, id: Id) -> bool {
        let by_id: HashMap<_, _> = self.entries.iter().map(|entry| (entry.mark.id, entry)).collect();
        let path = |end| std::iter::successors(by_id.get(&end), |entry| by_id.get(&entry.parent));
        let Some(leaf) = self.entries.last().filter(|_| self.has_ids()) else { return false };
        let newest = path(id).find(|entry| entry.content);
        newest.is_some_and(|newest| path(leaf.mark.id).all(|entry| entry.mark.id != newest.mark.id))
    }

    /// When the conversation last went on, in milliseconds since 1970.
    pub(crate) fn last_activity(&self) -> i64 {
        self.entries.iter().filter(|entry| entry.content).map(|entry| entry.time).max().unwrap_or(self.header.time)
    }
}

/// One hash for a list of entries, which depends on their order.
pub(super) fn digest_of(marks: impl Iterator<Item = Mark>) -> Hash {
    let mut hasher = Hasher::new();
    marks.for_each(|mark| hasher.update(&mark.hash.0.to_be_bytes()));
    hasher.finish().into()
}
