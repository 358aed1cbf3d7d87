//! The chats that a user asked for.

use std::collections::HashSet;

use pwarc_core::json::Text;

use super::versions::family;
use crate::error::{Error, ErrorKind, Result};

/// By default, all of them.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// Ids as a user types them. Each brings the versions that diverged from its chat.
    pub prefixes: Vec<String>,
    pub ids: Option<Vec<Text<'static>>>,
}

impl Choice {
    pub fn is_all(&self) -> bool {
        self.prefixes.is_empty() && self.ids.is_none()
    }

    /// Finds everything that was asked for among `ids`, and returns whether an id is chosen.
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

fn find(prefix: &str, ids: &[&Text<'static>]) -> Result<Text<'static>> {
    if let Some(id) = ids.iter().find(|id| **id == prefix) {
        return Ok((*id).clone());
    }
    let starting = ids.iter().filter(|id| id.to_str_lossy().starts_with(prefix));
    let mut matches = starting.map(|id| family(id)).collect::<HashSet<_>>().into_iter();
    let (kind, problem) = match (matches.len(), matches.next()) {
        (1, Some(id)) => return Ok(id),
        (0, _) => (ErrorKind::NotFound, "no chat has".to_owned()),
        (count, _) => (ErrorKind::Ambiguous, format!("{count} chats have")),
    };
    Err(Error::new(kind, format_args!("{problem} an id that starts with {prefix:?}")))
}
