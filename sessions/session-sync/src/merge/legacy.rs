//! Sessions of version 1. Their entries have no ids until Pi opens the file, and then get random ones, so copies that
//! were opened on two machines can be matched by position only.

use std::collections::{HashMap, HashSet};

use agent_session::{Line, pi};
use pwarc_core::json::Json;

use super::entry::{Entry, rename_role};
use super::{Ambiguity, Hash, Id, Session};

/// Whether the two must be matched by position.
pub(super) fn applies(local: &Session<'_>, external: &Session<'_>) -> bool {
    let twins = |(a, b): (&Entry<'_>, &Entry<'_>)| a.mark.id != b.mark.id && alike(a, b);
    !local.has_ids() || !external.has_ids() || local.entries.first().zip(external.entries.first()).is_some_and(twins)
}

/// The side that holds all of the other. If both do, the migrated one, or else `external`.
pub(super) fn pick<'s, 'a>(local: &'s Session<'a>, external: &'s Session<'a>) -> Result<&'s Session<'a>, Ambiguity> {
    if !local.entries.iter().zip(&external.entries).all(|(a, b)| alike(a, b)) {
        return Err(Ambiguity::Legacy);
    }
    let rank = |side: &Session<'_>| (side.entries.len(), side.has_ids(), side.header.version);
    Ok(if rank(local) > rank(external) { local } else { external })
}

impl Session<'_> {
    /// The one history in a file that holds it twice, as Git's union of two migrations does. `None` for other files.
    pub(crate) fn undoubled(&self) -> Result<Option<Self>, Ambiguity> {
        let Some((first, rest)) = self.entries.split_first().filter(|_| self.has_ids()) else { return Ok(None) };
        let twins: HashSet<_> =
            rest.iter().filter(|entry| entry.parent == Id::NONE && alike(first, entry)).map(|e| e.mark.id).collect();
        if twins.is_empty() {
            return Ok(None);
        }
        let (mut history_of, mut histories) = (HashMap::new(), vec![Vec::new()]);
        for entry in &self.entries {
            let history = match history_of.get(&entry.parent) {
                Some(&history) => history,
                None if twins.contains(&entry.mark.id) => histories.len(),
                None if entry.parent == Id::NONE => 0,
                None => return Err(Ambiguity::Legacy),
            };
            history_of.insert(entry.mark.id, history);
            histories.resize_with(histories.len().max(history + 1), Vec::new);
            histories[history].push(*entry);
        }
        // Which clone did the union must not decide a tie.
        histories.sort_by_key(|history| history.first().map(|entry| entry.mark.id));
        let mut sessions = histories.into_iter().map(|entries| Session::new(self.header.clone(), entries));
        sessions.try_fold(None, |best: Option<Self>, next| match best {
            Some(best) => pick(&next, &best).cloned().map(Some),
            None => Ok(Some(next)),
        })
    }
}

/// Whether two entries are the same but for what a migration changes.
fn alike(a: &Entry<'_>, b: &Entry<'_>) -> bool {
    a.mark == b.mark || (a.time == b.time && unmigrated(a) == unmigrated(b))
}

fn unmigrated(entry: &Entry<'_>) -> Hash {
    let mut json = Line::new(0, entry.line).json(pi::DEPTH).unwrap_or(Json::Null);
    rename_role(&mut json);
    if let Some(object) = json.as_object_mut() {
        object.retain(|key, _| ["id", "parentId", "firstKeptEntryId", "firstKeptEntryIndex"].iter().all(|k| key != *k));
    }
    Hash::of(json.to_string().as_bytes())
}
