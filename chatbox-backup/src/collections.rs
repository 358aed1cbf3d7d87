//! Joins two devices' lists of copilots or memories.

use std::collections::{HashMap, HashSet};

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

use crate::absorb::Outcome;
use crate::chat::versions;
use crate::data::COPILOT_TOKENS;
use crate::{json, secrets};

/// Adds to a collection what `other` has beyond it. A copilot or memory whose words differ is kept in both versions.
/// Returns remarks on the fields that are left out of `other`, which comes from `origin`.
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
            let mut news: HashMap<_, _> = other.iter().collect();
            for (key, ours) in base.iter_mut().rev() {
                if let Some(theirs) = news.remove(key) {
                    join(ours, theirs, report);
                }
            }
            let news = other.iter().filter(|(key, _)| news.contains_key(key));
            news.for_each(|(key, theirs)| base.push(key.clone(), theirs.clone()));
        }
        (base, _) if json::is_blank(base) => *base = other.clone(),
        (base, _) => {
            let mut outcome = Outcome::default();
            outcome.compare(base, other);
            report(&"a list".into(), outcome);
        }
    }
}

fn add(list: &mut Vec<Json<'static>>, others: &[Json<'static>], report: &mut dyn FnMut(&Text<'_>, Outcome)) {
    let mut families = HashMap::<_, Vec<usize>>::new();
    list.iter().enumerate().for_each(|(at, item)| families.entry(family(item)).or_default().push(at));
    let mut ids: HashSet<_> = list.iter().filter_map(|item| item["id"].as_text().cloned()).collect();
    for item in others {
        let relatives = families.entry(family(item)).or_default();
        let id = item["id"].as_text();
        let fuller = relatives.iter().find(|held| has_words_of(&list[**held], item));
        if let Some(&held) = fuller.or_else(|| relatives.iter().find(|held| has_words_of(item, &list[**held]))) {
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
        relatives.push(list.len());
        list.push(item);
    }
}

/// What tells which items are versions of each other: the original id, or the whole content if there is no id.
fn family(item: &Json<'_>) -> Result<Text<'static>, Digest> {
    item["id"].as_text().map(versions::family).ok_or_else(|| json::meaning(item))
}

/// Whether `held` has the words of `item`, from which an export may have removed credentials.
fn has_words_of(held: &Json<'_>, item: &Json<'_>) -> bool {
    ["prompt", "content"]
        .iter()
        .map(|words| (&held[words], &item[words]))
        .all(|(held, item)| json::meaning(held) == json::meaning(item) || secrets::is_cleaned(item, held))
}
