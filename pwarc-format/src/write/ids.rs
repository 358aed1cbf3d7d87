//! Keeps ids unique within a package. pi-web removes every entry with the id that it is given, so two entries with one
//! id would be removed together.

use std::collections::HashMap;

use pwarc_core::json::{Json, Object, Text};

use crate::fields::{ID, ORIGINAL_ID};

/// The ids in use, each with the last number that a duplicate of it was given.
#[derive(Debug, Default)]
pub(super) struct UsedIds(HashMap<Text<'static>, u64>);

/// What to do about entries of one call that have the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DuplicateIds {
    /// Give all but the first a new id.
    Rename,
    /// Leave them as they are. They come from one package, and a rewrite changes no more than it has to.
    Keep,
}

impl UsedIds {
    /// Takes the ids of `entries`. The first to ask for an id keeps it, and the others become `id~2`, `id~3` and so on.
    pub fn claim<'a, 'b: 'a>(&mut self, entries: impl Iterator<Item = &'a mut Object<'b>>, duplicates: DuplicateIds) {
        let id_in =
            |fields: &Object<'_>| fields.get(ID).and_then(Json::as_text).cloned().unwrap_or_default().into_owned();
        let with_ids = entries.map(|fields| (id_in(fields), fields));
        let (mut clashing, unused): (Vec<_>, Vec<_>) = with_ids.partition(|(id, _)| self.0.contains_key(id));
        // All real ids are taken before any is made up, so that a made-up one never takes the place of a real one.
        for (id, fields) in unused {
            let is_duplicate = self.0.insert(id.clone(), 1).is_some();
            if is_duplicate && duplicates == DuplicateIds::Rename {
                clashing.push((id, fields));
            }
        }
        for (id, fields) in clashing {
            let original = fields.get(ORIGINAL_ID).or(fields.get(ID)).cloned().unwrap_or(Json::Null);
            fields.set(ORIGINAL_ID, original);
            fields.set(ID, Json::String(self.claim_numbered(id)));
        }
    }

    /// Takes the next free id of the form `id~number`.
    fn claim_numbered(&mut self, id: Text<'static>) -> Text<'static> {
        let with_number = |number: u64| id.concat(&format!("~{number}").into());
        let mut number = self.0[&id] + 1;
        while self.0.contains_key(&with_number(number)) {
            number += 1;
        }
        let numbered = with_number(number);
        self.0.insert(id, number);
        self.0.insert(numbered.clone(), 1);
        numbered
    }
}
