//! What to export.

use std::collections::HashSet;

use pwarc_core::json::Text;

use crate::chat::versions;
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::{Item, Word};

/// What [`export`](crate::export), [`convert`](crate::convert) and [`merge`](crate::merge) write.
///
/// By default that is every chat and copilot, and no settings: Chatbox erases a device's keys when it imports settings
/// without them.
#[derive(Debug, Clone)]
pub struct ExportOptions {
    pub(crate) items: Vec<Item>,
    pub(crate) chats: Vec<String>,
    pub(crate) skip_broken: bool,
    pub(crate) time: Option<i64>,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { items: vec![Item::Conversations, Item::Copilots], chats: Vec::new(), skip_broken: false, time: None }
    }
}

impl ExportOptions {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Exports exactly these items. Without [`Item::Keys`], credentials are removed from all of them.
    #[must_use]
    pub fn items(self, items: &[Item]) -> Self {
        Self { items: Item::ALL.iter().copied().filter(|item| items.contains(item)).collect(), ..self }
    }

    /// Exports only the chats that are picked so: by id, or by a prefix that only one has. The versions that diverged
    /// from a picked chat come with it.
    #[must_use]
    pub fn pick_chat(mut self, id: impl Into<String>) -> Self {
        self.chats.push(id.into());
        self
    }

    /// Leaves out a damaged chat or resource with a warning, where by default the export fails.
    #[must_use]
    pub fn skip_broken(self, skip_broken: bool) -> Self {
        Self { skip_broken, ..self }
    }

    /// Takes this for the current time, in milliseconds since 1970. The output then depends on the input alone.
    #[must_use]
    pub fn at_time(self, millis: i64) -> Self {
        Self { time: Some(millis), ..self }
    }

    pub(crate) fn has(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    /// `result`, with its error inside if that is damage which may be skipped.
    pub(crate) fn tolerate<T>(&self, result: Result<T>) -> Result<Result<T>> {
        match result {
            Err(error) if !(self.skip_broken && error.is_in_the_data()) => Err(error),
            other => Ok(other),
        }
    }
}

/// The chats that a user asked for.
pub struct Picked(HashSet<Text<'static>>);

impl Picked {
    /// Finds each of `wanted` among `ids`. Asking for none picks them all.
    pub fn find<'i>(wanted: &[String], ids: impl Iterator<Item = &'i Text<'static>> + Clone) -> Result<Self> {
        let mut picked = HashSet::new();
        for wanted in wanted.iter().map(String::as_str) {
            let starting = || ids.clone().filter(|id| id.to_str_lossy().starts_with(wanted)).map(versions::family);
            let exact = ids.clone().find(|id| *id == wanted).cloned();
            let matches: HashSet<_> = exact.map_or_else(|| starting().collect(), |id| [id].into());
            let (kind, problem) = match matches.len() {
                1 => {
                    picked.extend(matches);
                    continue;
                }
                0 => (ErrorKind::NotFound, "no chat has".to_owned()),
                count => (ErrorKind::Ambiguous, format!("{count} chats have")),
            };
            return Err(Error::new(kind, format_args!("{problem} an id that starts with {wanted:?}")));
        }
        Ok(Self(picked))
    }

    pub fn has(&self, id: &Text<'static>) -> bool {
        self.0.is_empty() || self.0.contains(id) || self.0.contains(&versions::family(id))
    }
}
