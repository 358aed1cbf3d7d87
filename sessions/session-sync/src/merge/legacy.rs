//! Sessions of version 1. Their entries have no ids until Pi opens the file, and then get random ones, so copies that
//! were opened on two machines can be matched by position only.

use std::collections::{HashMap, HashSet};

use agent_session::{Line, pi};
use pwarc_core::json::Json;

use super::entry::{Entry, Hash, Id, rename_role};
use super::errors::Ambiguity;
use super::session::Session;

/// Whether the two must be matched by position.
pub(super) fn applies(local: &Session<'_>, mirror: &Session<'_>) -> bool {
    let migrated_twice = |(a, b): (&Entry<'_>, &Entry<'_>)| a.mark.id != b.mark.id && same_but_for_ids(a, b);
    !local.has_ids()
        || !mirror.has_ids()
        || local.entries.first().zip(mirror.entries.first()).is_some_and(migrated_twice)
}

/// The side that has all entries of the other. If both do, it is the migrated one, or else the mirror's.
pub(super) fn pick<'s, 'a>(local: &'s Session<'a>, mirror: &'s Session<'a>) -> Result<&'s Session<'a>, Ambiguity> {
    if !local.entries.iter().zip(&mirror.entries).all(|(a, b)| same_but_for_ids(a, b)) {
        return Err(Ambiguity::Legacy);
    }
    let rank = |side: &Session<'_>| (side.entries.len(), side.has_ids(), side.header.version);
    Ok(if rank(local) > rank(mirror) { local } else { mirror })
}

impl Session<'_> {
    /// Repairs a file that holds its history twice, under different ids. Git makes such a file when it joins the copies
    /// of two machines that each migrated it. `None` for any other file.
    pub(crate) fn without_doubled_history(&self) -> Result<Option<Self>, Ambiguity> {
        let Some((first, rest)) = self.entries.split_first().filter(|_| self.has_ids()) else { return Ok(None) };
        let second_roots: HashSet<_> = rest
            .iter()
            .filter(|entry| entry.parent == Id::NONE && same_but_for_ids(first, entry))
            .map(|entry| entry.mark.id)
            .collect();
        if second_roots.is_empty() {
            return Ok(None);
        }
        let mut history_of = HashMap::new();
        let mut histories = vec![Vec::new()];
        for entry in &self.entries {
            let history = match history_of.get(&entry.parent) {
                Some(&history) => history,
                None if second_roots.contains(&entry.mark.id) => histories.len(),
                None if entry.parent == Id::NONE => 0,
                None => return Err(Ambiguity::Legacy),
            };
            history_of.insert(entry.mark.id, history);
            histories.resize_with(histories.len().max(history + 1), Vec::new);
            histories[history].push(*entry);
        }
        // The order in the file depends on which clone pulled, so sort to make every machine pick the same history.
        histories.sort_by_key(|history| history.first().map(|entry| entry.mark.id));
        let mut sessions = histories.into_iter().map(|entries| Session::new(self.header.clone(), entries));
        sessions.try_fold(None, |best: Option<Self>, next| match best {
            Some(best) => pick(&next, &best).cloned().map(Some),
            None => Ok(Some(next)),
        })
    }
}

/// Whether two entries are the same but for what a migration changes.
fn same_but_for_ids(a: &Entry<'_>, b: &Entry<'_>) -> bool {
    a.mark == b.mark || (a.time == b.time && hash_without_ids(a) == hash_without_ids(b))
}

fn hash_without_ids(entry: &Entry<'_>) -> Hash {
    let mut json = Line::new(0, entry.line).json(pi::DEPTH).unwrap_or(Json::Null);
    rename_role(&mut json);
    if let Some(object) = json.as_object_mut() {
        object.retain(|key, _| ["id", "parentId", "firstKeptEntryId", "firstKeptEntryIndex"].iter().all(|k| key != *k));
    }
    Hash::of(json.to_string().as_bytes())
}
