//! The merge of two versions of a Pi session. It is pure: bytes in, bytes out, and the same result on every machine.
//!
//! ```
//! use session_sync::merge::{Merge, Session};
//!
//! let header = r#"{"type":"session","version":3,"id":"s","timestamp":"2026-01-01T09:00:00Z","cwd":"/p"}"#;
//! let turn = |id: &str, hour: u8| {
//!     format!(r#"{{"type":"message","id":"{id}","parentId":null,"timestamp":"2026-01-01T{hour}:00:00Z"}}"#)
//! };
//! let (laptop, desktop) = (format!("{header}\n{}\n", turn("a", 11)), format!("{header}\n{}\n", turn("b", 10)));
//!
//! let merged = Merge::new().run(&Session::parse(laptop.as_bytes())?, &Session::parse(desktop.as_bytes())?)?;
//! // Pi resumes at the last line, so the newest turn goes there.
//! assert_eq!(merged.to_bytes(), format!("{header}\n{}\n{}\n", turn("b", 10), turn("a", 11)).as_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod entry;
mod header;
mod legacy;
mod parse;
mod session;
mod tree;

use std::collections::{HashMap, HashSet};

pub use baseline::Baseline;
pub(crate) use baseline::Gaps;
pub(crate) use entry::{Hash, Id, Mark};
pub(crate) use header::Header;
pub use parse::Invalid;
pub use session::Session;

use self::entry::Entry;
use self::tree::Tree;
use crate::{DeletionConflict, SameIdConflict};

/// Why two versions cannot be merged without a guess.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ambiguity {
    /// The headers have different ids.
    #[error("the two files are different sessions")]
    OtherSession,
    /// The headers differ in more than their version and their paths.
    #[error("the two headers differ")]
    Header,
    /// The entry with this id has two contents.
    #[error("entry {0} has two different contents")]
    SameId(String),
    /// The entry with this id was deleted on one side and changed on the other.
    #[error("entry {0} was deleted on one side and changed on the other")]
    DeletedAndChanged(String),
    /// The entry with this id would lose its parent, or be its own ancestor.
    #[error("entry {0} would be cut off from its history by a deletion or an edit on the other side")]
    BrokenTree(String),
    /// The versions share no entry ids, and neither is the start of the other.
    #[error("both sides went on from a session in Pi's first format, whose entries had no ids to merge by")]
    Legacy,
}

/// How to merge. Without a baseline it joins the two trees.
///
/// An entry that one side merely lacks is never taken as deleted, since that side may only be behind.
#[derive(Debug, Clone, Copy, Default)]
pub struct Merge<'r> {
    baseline: Option<&'r Baseline>,
    same_id: SameIdConflict,
    deleted: &'r [Mark],
    deletion: DeletionConflict,
}

impl<'r> Merge<'r> {
    /// A merge with no baseline, in which one id with two contents is ambiguous.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes `baseline` as the common ancestor.
    #[must_use]
    pub fn with_baseline(self, baseline: impl Into<Option<&'r Baseline>>) -> Self {
        Self { baseline: baseline.into(), ..self }
    }

    /// Settles one id with two contents by `policy`.
    #[must_use]
    pub fn with_same_id(self, policy: SameIdConflict) -> Self {
        Self { same_id: policy, ..self }
    }

    /// Leaves out the `deleted` entries, and settles changed versions of them by `policy`.
    pub(crate) fn without(self, deleted: &'r [Mark], policy: DeletionConflict) -> Self {
        Self { deleted, deletion: policy, ..self }
    }

    /// The session that holds the entries of both, each with its bytes.
    ///
    /// The order of the arguments matters in two cases only. What `local` alone has changed since the baseline keeps
    /// its order, and of two equal migrations of a version 1 file `external` is taken.
    ///
    /// # Errors
    /// If the result would need a guess.
    pub fn run<'a>(&self, local: &Session<'a>, external: &Session<'a>) -> Result<Session<'a>, Ambiguity> {
        if local.id() != external.id() {
            return Err(Ambiguity::OtherSession);
        }
        if legacy::applies(local, external) {
            return self.prune(legacy::pick(local, external)?.clone());
        }
        let header = self.header(&local.header, &external.header)?.clone();
        let unchanged = [local, external].map(|side| self.baseline.is_some_and(|base| base.digest() == side.digest));

        let mut entries: Vec<Entry<'a>> = Vec::with_capacity(local.entries.len().max(external.entries.len()));
        let mut places = HashMap::with_capacity(entries.capacity());
        let (mut orders, deleted) = ([Vec::new(), Vec::new()], self.deleted_index());
        let mut ancestors = None;
        for (side, order) in [local, external].into_iter().zip(&mut orders) {
            for entry in &side.entries {
                if !self.survives(entry, &deleted)? {
                    continue;
                }
                let place = *places.entry(entry.mark.id).or_insert(entries.len() as u32);
                match entries.get_mut(place as usize) {
                    None => entries.push(*entry),
                    Some(ours) if ours.mark != entry.mark => {
                        let ancestors = ancestors.get_or_insert_with(|| self.baseline_hashes());
                        *ours = self.version(*ours, *entry, unchanged, ancestors)?;
                    }
                    Some(ours) if ours.old_role => *ours = *entry,
                    Some(_) => {}
                }
                order.push(place);
            }
        }
        let tree = Tree::new(&entries, &places).map_err(|at| Ambiguity::BrokenTree(entries[at].mark.id.to_string()))?;
        drop(places);
        let order = order(&tree, orders, unchanged);
        Ok(Session::new(header, order.into_iter().map(|place| entries[place as usize]).collect()))
    }

    /// `session` without the deleted entries.
    pub(crate) fn prune<'a>(&self, session: Session<'a>) -> Result<Session<'a>, Ambiguity> {
        if self.deleted.is_empty() || !session.has_ids() { Ok(session) } else { self.run(&session, &session) }
    }

    fn header<'h>(&self, local: &'h Header, external: &'h Header) -> Result<&'h Header, Ambiguity> {
        let is_base = |header: &Header| self.baseline.is_some_and(|base| base.header() == header.hash);
        match local.version.cmp(&external.version) {
            std::cmp::Ordering::Greater => Ok(local),
            std::cmp::Ordering::Less => Ok(external),
            _ if local.hash == external.hash || is_base(local) => Ok(external),
            _ if is_base(external) => Ok(local),
            _ => Err(Ambiguity::Header),
        }
    }

    fn deleted_index(&self) -> (HashSet<Hash>, HashSet<Id>) {
        self.deleted.iter().map(|mark| (mark.hash, mark.id)).unzip()
    }

    fn baseline_hashes(&self) -> HashSet<Hash> {
        self.baseline.iter().flat_map(|base| base.marks()).map(|mark| mark.hash).collect()
    }

    fn survives(&self, entry: &Entry<'_>, (hashes, ids): &(HashSet<Hash>, HashSet<Id>)) -> Result<bool, Ambiguity> {
        match self.deletion {
            _ if !ids.contains(&entry.mark.id) => Ok(true),
            _ if hashes.contains(&entry.mark.hash) => Ok(false),
            DeletionConflict::KeepModified => Ok(true),
            DeletionConflict::KeepDeleted => Ok(false),
            DeletionConflict::Conflict => Err(Ambiguity::DeletedAndChanged(entry.mark.id.to_string())),
        }
    }

    /// Which of two contents of one id to keep.
    fn version<'a>(
        &self,
        local: Entry<'a>,
        external: Entry<'a>,
        unchanged: [bool; 2],
        ancestors: &HashSet<Hash>,
    ) -> Result<Entry<'a>, Ambiguity> {
        let age = |entry: &Entry<'_>| (!ancestors.contains(&entry.mark.hash), entry.time);
        match (unchanged, self.same_id) {
            ([true, _], _) => Ok(external),
            ([_, true], _) => Ok(local),
            (_, SameIdConflict::NewerWins) if age(&local) > age(&external) => Ok(local),
            (_, SameIdConflict::NewerWins) if age(&local) < age(&external) => Ok(external),
            _ => Err(Ambiguity::SameId(local.mark.id.to_string())),
        }
    }
}

/// The order of the merged lines, which decides the conversation that Pi resumes.
fn order(tree: &Tree<'_, '_>, [local, external]: [Vec<u32>; 2], unchanged: [bool; 2]) -> Vec<u32> {
    let continues = |side: &[u32], other: &[u32]| {
        side.len() == tree.len() && other.last().zip(side.last()).is_none_or(|(&from, &to)| tree.leads(from, to))
    };
    match (continues(&local, &external), continues(&external, &local)) {
        _ if local == external || (unchanged[1] && local.len() == tree.len()) => local,
        (true, false) => local,
        (false, true) => external,
        (false, false) => tree.canonical_order(),
        (true, true) if unchanged[0] => external,
        // The same conversation in two orders. Any rule will do that all machines share and that later merges keep.
        (true, true) => {
            let canonical = tree.canonical_order();
            let rank = |order: &[u32]| (order != canonical, order.iter().map(|&at| tree.id(at)).collect::<Vec<_>>());
            if rank(&local) < rank(&external) { local } else { external }
        }
    }
}
