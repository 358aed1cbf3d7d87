//! The chats that a user asked for.

use std::collections::HashSet;

use pwarc_core::ids::{self, IdError, Purpose};
use pwarc_core::json::Text;

use super::versions::family;
use crate::error::{Error, ErrorKind, Result};

/// A selection of chats. The default selects all of them.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// Ids or their prefixes, as a user types them. Each also selects the versions that diverged from its chat.
    pub prefixes: Vec<String>,
    /// Exact ids, which select no other versions.
    pub ids: Option<Vec<Text<'static>>>,
}

impl Choice {
    pub fn is_all(&self) -> bool {
        self.prefixes.is_empty() && self.ids.is_none()
    }

    /// Checks that everything selected is among `ids`, and returns a function that tells whether an id is selected.
    pub fn among(&self, ids: &[&Text<'static>]) -> Result<impl Fn(&Text<'static>) -> bool + use<>> {
        let exact: HashSet<_> = self.ids.iter().flatten().cloned().collect();
        let present: HashSet<_> = ids.iter().copied().filter(|id| exact.contains(id)).collect();
        if let Some(id) = self.ids.iter().flatten().find(|id| !present.contains(id)) {
            return Err(Error::new(ErrorKind::NotFound, format_args!("no chat has the id {id:?}")));
        }
        let families = self.prefixes.iter().map(|prefix| find(prefix, ids)).collect::<Result<HashSet<_>>>()?;
        let is_all = self.is_all();
        Ok(move |id: &Text<'static>| {
            is_all || exact.contains(id) || families.contains(id) || families.contains(&family(id))
        })
    }
}

/// The id that is `prefix`, or else the original id of the one chat whose versions start with it.
fn find(prefix: &str, ids: &[&Text<'static>]) -> Result<Text<'static>> {
    if let Some(id) = ids.iter().find(|id| **id == prefix) {
        return Ok((*id).clone());
    }
    let families: Vec<_> = ids.iter().filter(|id| id.to_str_lossy().starts_with(prefix)).map(|id| family(id)).collect();
    let names: Vec<_> = families.iter().map(|id| id.to_str_lossy()).collect();
    // A prefix may reach into the suffix of a diverged version, and is then longer than the original id.
    let typed = names.iter().find(|name| prefix.starts_with(&***name)).map_or(prefix, |name| name);
    let selected = ids::select(typed, names.iter().map(|name| &**name), Purpose::Read).map_err(|error| {
        let kind = if matches!(error, IdError::NotFound { .. }) { ErrorKind::NotFound } else { ErrorKind::Ambiguous };
        Error::caused_by(kind, error).context("cannot pick a chat")
    })?;
    Ok(families[names.iter().position(|name| name == selected).unwrap_or_default()].clone())
}
