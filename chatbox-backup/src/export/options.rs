//! What to export.

use pwarc_core::json::Text;

use crate::chat::choice::Choice;
use crate::error::Result;
use crate::manifest::{Item, Word};

/// What [`export`](crate::export), [`convert`](crate::convert) and [`merge`](crate::merge) write.
///
/// By default that is every chat and copilot, and no settings: Chatbox erases a device's keys when it imports settings
/// without them.
#[derive(Debug, Clone)]
pub struct ExportOptions {
    pub(crate) items: Vec<Item>,
    pub(crate) chats: Choice,
    pub(crate) skip_broken: bool,
    pub(crate) without_images: bool,
    pub(crate) time: Option<i64>,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self {
            items: vec![Item::Conversations, Item::Copilots],
            chats: Choice::default(),
            skip_broken: false,
            without_images: false,
            time: None,
        }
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

    /// Adds a chat to those that are exported, by its id or by a prefix that only its id has. The versions that
    /// diverged from it come with it. Once this is called, chats that are not picked are left out.
    #[must_use]
    pub fn pick_chat(mut self, id: impl Into<String>) -> Self {
        self.chats.prefixes.push(id.into());
        self
    }

    /// Exports only the chats with exactly these ids, and those of [`pick_chat`](Self::pick_chat). An empty list picks
    /// no chat.
    #[must_use]
    pub fn only_chats<'i>(mut self, ids: impl IntoIterator<Item = &'i Text<'i>>) -> Self {
        self.chats.ids = Some(ids.into_iter().map(|id| id.clone().into_owned()).collect());
        self
    }

    /// Leaves out a damaged chat or resource with a warning, where by default the export fails.
    #[must_use]
    pub fn skip_broken(self, skip_broken: bool) -> Self {
        Self { skip_broken, ..self }
    }

    /// Writes the backup although it lacks images and attachments that stayed on their device, as those of a legacy
    /// backup do. Chatbox then removes them from the chats that it imports. By default such an export fails, and
    /// [`Backup::fill_in_blobs`](crate::Backup::fill_in_blobs) is the way to keep them.
    #[must_use]
    pub fn without_images(self, without_images: bool) -> Self {
        Self { without_images, ..self }
    }

    /// Uses this as the current time, in milliseconds since 1970. The output then depends on the input alone.
    #[must_use]
    pub fn at_time(self, millis: i64) -> Self {
        Self { time: Some(millis), ..self }
    }

    pub(crate) fn has(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    /// Separates damage that may be skipped, which becomes the inner error, from every other error, which is the outer.
    pub(crate) fn tolerate<T>(&self, result: Result<T>) -> Result<Result<T>> {
        match result {
            Err(error) if !(self.skip_broken && error.is_damage()) => Err(error),
            other => Ok(other),
        }
    }
}
