//! Joins two devices' lists of copilots or memories.

use std::collections::{HashMap, HashSet};

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

use crate::absorb::Outcome;
use crate::chat::versions;
use crate::data::COPILOT_TOKENS;
use crate::{json, secrets};

/// Adds to the collection `base` the items that only `other` has. A copilot or memory whose text differs is kept in
/// both versions. Returns remarks on the fields of `other` that are left out, in which `origin` names where `other`
/// comes from.
pub fn unite(key: &Text<'_>, base: &mut Json<'static>, other: &Json<'static>, origin: &str) -> Vec<String> {
    let mut remarks = Vec::new();
    join(base, other, &mut |id, outcome| remarks.extend(outcome.remark(format_args!("{id} in {key} of {origin}"))));
    // Differences between tokens do not matter, because an import renews them.
    if key == COPILOT_TOKENS { Vec::new() } else { remarks }
}

fn join(base: &mut Json<'static>, other: &Json<'static>, report: &mut dyn FnMut(&Text<'_>, Outcome)) {
    match (base, other) {
        (Json::Array(list), Json::Array(others)) => add(list, others, report),
        (Json::Object(base), Json::Object(other)) => {
            let mut additions: HashMap<_, _> = other.iter().collect();
            for (key, ours) in base.iter_mut().rev() {
                if let Some(theirs) = additions.remove(key) {
                    join(ours, theirs, report);
                }
            }
            let additions = other.iter().filter(|(key, _)| additions.contains_key(key));
            additions.for_each(|(key, theirs)| base.push(key.clone(), theirs.clone()));
        }
        (base, _) if json::is_blank(base) => *base = other.clone(),
        (base, _) => {
            let mut outcome = Outcome::default();
            outcome.compare(base, other);
            report(&"a list".into(), outcome);
        }
    }
}

/// Adds each of `others` to `list`, or merges its fields into the item that has the same text.
fn add(list: &mut Vec<Json<'static>>, others: &[Json<'static>], report: &mut dyn FnMut(&Text<'_>, Outcome)) {
    let mut families = HashMap::<_, Vec<usize>>::new();
    list.iter().enumerate().for_each(|(index, item)| families.entry(family(item)).or_default().push(index));
    let mut ids: HashSet<_> = list.iter().filter_map(|item| item["id"].as_text().cloned()).collect();
    for item in others {
        let same_family = families.entry(family(item)).or_default();
        let id = item["id"].as_text();
        let with_its_text = same_family.iter().find(|held| has_text_of(&list[**held], item));
        if let Some(&held) = with_its_text.or_else(|| same_family.iter().find(|held| has_text_of(item, &list[**held])))
        {
            let mut outcome = Outcome::default();
            outcome.fields(&mut list[held], item);
            if let Some(id) = id {
                report(id, outcome);
            }
            continue;
        }
        let mut item = item.clone();
        if let Some(id) = id {
            let id = if ids.contains(id) { versions::copy_id(id, |id| !ids.contains(id)) } else { id.clone() };
            versions::rename(&mut item, &id);
            ids.insert(id);
        }
        same_family.push(list.len());
        list.push(item);
    }
}

/// What tells which items are versions of each other: the original id, or the whole content if there is no id.
fn family(item: &Json<'_>) -> Result<Text<'static>, Digest> {
    item["id"].as_text().map(versions::family).ok_or_else(|| json::canonical_digest(item))
}

/// Whether `held` has the prompt or content of `item`, allowing for credentials that an export removed from `item`.
fn has_text_of(held: &Json<'_>, item: &Json<'_>) -> bool {
    ["prompt", "content"].iter().map(|words| (&held[words], &item[words])).all(|(held, item)| {
        json::canonical_digest(held) == json::canonical_digest(item) || secrets::is_cleaned(item, held)
    })
}
