//! Ids that are unique in a package. pi-web removes every entry with the id it is given, so twins would die together.

use std::collections::HashMap;

use pwarc_core::json::{Json, Object};

use crate::entry::{ORIGINAL_ID, text};

/// The ids in use, each with the last number that a twin of it got.
#[derive(Debug, Default)]
pub(super) struct Ids(HashMap<String, u64>);

/// What to do about entries of one call that share an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Twins {
    Rename,
    /// They come from one package, and a rewrite changes nothing that it need not.
    Keep,
}

impl Ids {
    /// Takes the ids of `entries`. The first to ask for an id keeps it, and the others become `id~2`, `id~3` and so on.
    pub fn claim<'a, 'b: 'a>(&mut self, entries: impl Iterator<Item = &'a mut Object<'b>>, twins: Twins) {
        let with_id = |fields: &'a mut Object<'b>| {
            (text(fields, "sessionId").map(ToString::to_string).unwrap_or_default(), fields)
        };
        let (mut clashes, free): (Vec<_>, Vec<_>) = entries.map(with_id).partition(|(id, _)| self.0.contains_key(id));
        // All ids that are asked for go first, so that no invented one takes the place of a real one.
        for (id, fields) in free {
            if self.0.insert(id.clone(), 1).is_some() && twins == Twins::Rename {
                clashes.push((id, fields));
            }
        }
        for (id, fields) in clashes {
            let mut number = self.0[&id] + 1;
            while self.0.contains_key(&format!("{id}~{number}")) {
                number += 1;
            }
            let unique = format!("{id}~{number}");
            self.0.extend([(id, number), (unique.clone(), 1)]);
            let original = fields.get(ORIGINAL_ID).or(fields.get("sessionId")).cloned().unwrap_or(Json::Null);
            fields.set(ORIGINAL_ID, original);
            fields.set("sessionId", unique);
        }
    }
}
